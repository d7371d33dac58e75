"""Models: the function f(w, x) whose weights a student learns."""

from .base import Model
from .dense import MLP, Linear
from .function import Function

__all__ = ["MLP", "Function", "Linear", "Model"]
