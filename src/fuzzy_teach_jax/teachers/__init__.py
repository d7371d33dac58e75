"""Teachers: ways of choosing the next example."""

from .base import Teacher
from .estimating import RateEstimating
from .fixed import FixedScale
from .searching import MeanSquare, Minimax, Omniscient

__all__ = ["FixedScale", "MeanSquare", "Minimax", "Omniscient", "RateEstimating", "Teacher"]
