"""Teachers: ways of choosing the next example."""

from .base import Teacher
from .minimax import Minimax, Omniscient

__all__ = ["Minimax", "Omniscient", "Teacher"]
