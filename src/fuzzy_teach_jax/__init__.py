"""Machine teaching when the student's learning rate is known only to lie in [L, U]."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import examples, losses, rates, solvers, students, teachers
    from .engine import Runs, State, Status, init, simulate, step

__version__ = "0.1.0"
__all__ = [
    "Runs",
    "State",
    "Status",
    "examples",
    "init",
    "losses",
    "rates",
    "simulate",
    "solvers",
    "step",
    "students",
    "teachers",
]

_MODULES = {"examples", "losses", "rates", "solvers", "students", "teachers"}


def __getattr__(name: str) -> Any:
    # Names load on first use, so that the command's --help does not wait for JAX.
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    if name in __all__:
        return getattr(import_module(f"{__name__}.engine"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
