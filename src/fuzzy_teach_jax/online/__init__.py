"""Online learning: learners, and adversaries who choose examples to slow them down."""

from .adversaries import (
    Adversary,
    HadamardAdversary,
    L1Adversary,
    L2Adversary,
    LogarithmicAdversary,
    ProductAdversary,
)
from .convex.descent import mirror_descent, regret_experiment
from .convex.erm import erm_experiment, regularised_erm
from .convex.objectives import OnRows
from .convex.problems import PROBLEMS, SEQUENCES, LossSequence, Problem
from .convex.results import ERM, ExcessRisk, Regret, Separation
from .convex.separation import separation_experiment
from .fitting import Fit, fit
from .games import Game, SeparatorError, play
from .learners import Learner, Perceptron, Winnow

__all__ = [
    "ERM",
    "PROBLEMS",
    "SEQUENCES",
    "Adversary",
    "ExcessRisk",
    "Fit",
    "Game",
    "HadamardAdversary",
    "L1Adversary",
    "L2Adversary",
    "Learner",
    "LogarithmicAdversary",
    "LossSequence",
    "OnRows",
    "Perceptron",
    "Problem",
    "ProductAdversary",
    "Regret",
    "Separation",
    "SeparatorError",
    "Winnow",
    "erm_experiment",
    "fit",
    "mirror_descent",
    "play",
    "regret_experiment",
    "regularised_erm",
    "separation_experiment",
]
