"""Looking ahead: a whole sequence of examples, optimised for a known rate."""

from .planner import plan
from .result import Plan

__all__ = ["Plan", "plan"]
