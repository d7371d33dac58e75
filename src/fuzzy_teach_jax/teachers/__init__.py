"""Teachers: ways of choosing the next example."""

from .base import Teacher
from .classroom import BlindClassroom, Classroom, ClassroomTeacher, NumericalClassroom
from .estimating import RateEstimating
from .examining import Examining
from .fixed import FixedScale
from .informed import Oracle, Scheduled
from .observing import Observing
from .querying import Imitation, Surrogate
from .random import Random
from .searching import MeanSquare, Minimax, Omniscient, Searching

__all__ = [
    "BlindClassroom",
    "Classroom",
    "ClassroomTeacher",
    "Examining",
    "FixedScale",
    "Imitation",
    "MeanSquare",
    "Minimax",
    "NumericalClassroom",
    "Observing",
    "Omniscient",
    "Oracle",
    "Random",
    "RateEstimating",
    "Scheduled",
    "Searching",
    "Surrogate",
    "Teacher",
]
