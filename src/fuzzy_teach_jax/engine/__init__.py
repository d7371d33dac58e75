"""The step, and the one loop that runs it over time and over runs."""

from .result import Runs
from .simulation import simulate
from .status import Status
from .stepping import State, init, step

__all__ = ["Runs", "State", "Status", "init", "simulate", "step"]
