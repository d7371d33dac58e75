"""The search for the best example along a curve of candidates."""

from .score import WorstCase
from .search import Search

__all__ = ["Search", "WorstCase"]
