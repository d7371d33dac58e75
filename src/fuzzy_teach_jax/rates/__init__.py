"""Rate processes: the learning rates that students really use, whatever the teacher believes.

In place of each rate, a built-in process takes an array with an entry per run or per student.
"""

from .base import Outcome, Rates
from .composed import PerRun, Schedule
from .in_interval import Markov, TwoPoint, Uniform, Worst
from .schedules import Cosine, StepDecay, WarmUp
from .sequences import Constant, Decaying, Given

__all__ = [
    "Constant",
    "Cosine",
    "Decaying",
    "Given",
    "Markov",
    "Outcome",
    "PerRun",
    "Rates",
    "Schedule",
    "StepDecay",
    "TwoPoint",
    "Uniform",
    "WarmUp",
    "Worst",
]
