"""The step, and the one loop that runs it over time and over runs."""

from .result import ClassroomRuns, Runs
from .simulation import simulate, teach_classroom
from .status import Status
from .stepping import Lesson, State, init, step

__all__ = [
    "ClassroomRuns",
    "Lesson",
    "Runs",
    "State",
    "Status",
    "init",
    "simulate",
    "step",
    "teach_classroom",
]
