"""Machine teaching when the student's learning rate is known only to lie in [L, U]."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import (
        data,
        examples,
        geometry,
        losses,
        measures,
        models,
        observations,
        online,
        rates,
        reports,
        solvers,
        students,
        sweeps,
        teachers,
        theory,
    )
    from .engine import Lesson, State, Status
    from .planning import Plan, plan
    from .runtime.own_loop import init, step
    from .runtime.result import ClassroomRuns, Runs
    from .runtime.simulation import simulate, teach_classroom
    from .sweeps import sweep
    from .theory.diagnosis import teachability
    from .theory.verdict import Teachability

__version__ = "0.1.0"
__all__ = [
    "ClassroomRuns",
    "Lesson",
    "Plan",
    "Runs",
    "State",
    "Status",
    "Teachability",
    "data",
    "examples",
    "geometry",
    "init",
    "losses",
    "measures",
    "models",
    "observations",
    "online",
    "plan",
    "rates",
    "reports",
    "simulate",
    "solvers",
    "step",
    "students",
    "sweep",
    "sweeps",
    "teach_classroom",
    "teachability",
    "teachers",
    "theory",
]

_HOMES = {
    **dict.fromkeys(("Lesson", "State", "Status"), "engine"),
    **dict.fromkeys(("init", "step"), "runtime.own_loop"),
    **dict.fromkeys(("ClassroomRuns", "Runs"), "runtime.result"),
    **dict.fromkeys(("simulate", "teach_classroom"), "runtime.simulation"),
    **dict.fromkeys(("Plan", "plan"), "planning"),
    "sweep": "sweeps",
    "Teachability": "theory.verdict",
    "teachability": "theory.diagnosis",
}


def __getattr__(name: str) -> Any:
    # Names load on first use, so that the command's --help does not wait for JAX.
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
