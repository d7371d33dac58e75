"""The step, and the one loop that runs it over time and over runs."""

from .result import Runs
from .simulate import simulate
from .status import Status
from .step import State, init, step

__all__ = ["Runs", "State", "Status", "init", "simulate", "step"]
