"""Scores for a step, and solvers that find the best-scoring example along a curve."""

from .base import Solver
from .gradient import Gradient
from .score import RootMeanSquare, Score, WorstCase
from .search import Search

__all__ = ["Gradient", "RootMeanSquare", "Score", "Search", "Solver", "WorstCase"]
