"""Scores for a step, and solvers that find the best-scoring example along a curve."""

from .base import Solver
from .gradient import Gradient
from .score import RootMeanSquare as RootMeanSquare
from .score import Score as Score
from .score import WorstCase as WorstCase
from .search import Search

__all__ = ["Gradient", "Search", "Solver"]
