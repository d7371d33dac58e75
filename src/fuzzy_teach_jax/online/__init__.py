"""Online learning: learners, and adversaries who choose examples to slow them down."""

from .adversaries import (
    Adversary,
    HadamardAdversary,
    L1Adversary,
    L2Adversary,
    LogarithmicAdversary,
    ProductAdversary,
)
from .fitting import Fit, fit
from .games import Game, SeparatorError, play
from .learners import Learner, Perceptron, Winnow

__all__ = [
    "Adversary",
    "Fit",
    "Game",
    "HadamardAdversary",
    "L1Adversary",
    "L2Adversary",
    "Learner",
    "LogarithmicAdversary",
    "Perceptron",
    "ProductAdversary",
    "SeparatorError",
    "Winnow",
    "fit",
    "play",
]
