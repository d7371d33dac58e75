"""The parts behind a batch of runs, and what tables, figures and advice read off them."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeGuard

import equinox as eqx
import numpy as np

from ..engine.advice import Obstacle
from ..rates import Rates
from ..students import Student


@dataclass(frozen=True, eq=False)
class Origin:
    """The teacher, student and rates of a call or of a sweep's cell, none of them traced."""

    teacher: Any
    student: Student
    rates: Rates
    steps: int
    dtype: np.dtype

    def __reduce__(self) -> tuple[Any, ...]:
        # Results can be pickled even if a part holds a lambda, so it comes back as None.
        return type(None), ()

    def belief(self, t: int | None = None) -> tuple[float, float]:
        """The lowest and the highest rate that the teacher assumes, or NaN if it states none.

        Args:
            t: the step. With None, a teacher who follows a schedule states no interval.
        """
        teacher, scale = self.teacher, 1.0
        while not hasattr(teacher, "low") and hasattr(teacher, "teacher"):  # it holds another
            if hasattr(teacher, "schedule"):
                scale *= np.nan if t is None else float(teacher.schedule(np.int32(t)))
            teacher = teacher.teacher
        rate = getattr(teacher, "rate", None)
        low, high = (getattr(teacher, name, rate) for name in ("low", "high"))
        if not (_is_number(low) and _is_number(high)):
            return np.nan, np.nan
        return scale * float(np.min(low)), scale * float(np.max(high))

    @cached_property
    def span(self) -> tuple[float, float]:
        """The lowest and the highest true rate over the steps, or NaN if they are not stated."""
        lowest, highest = self.rates.span_at(range(self.steps))
        return float(lowest), float(highest)

    @property
    def radius(self) -> float:
        """The largest ‖x‖ that may be shown."""
        return min(_numbers("radius", self.teacher), default=np.inf)

    @property
    def pool(self) -> Any:
        """The rows x that the teacher chooses from, or None."""
        return next((part.x for part in _parts(self.teacher) if hasattr(part, "x")), None)

    @property
    def rho(self) -> float:
        """The teacher's ρ, or NaN for rows and for a student who is not plain."""
        has_rows = self.teacher.shows_rows or hasattr(getattr(self.teacher, "examples", None), "x")
        can_reach_rho = self.student.is_plain and not has_rows
        return float(getattr(self.teacher, "rho", np.nan)) if can_reach_rho else np.nan

    @property
    def conditions(self) -> frozenset[Obstacle]:
        """Those that can keep its runs from converging."""
        teacher, student = self.teacher, self.student
        (low, high), (lowest, highest) = self.belief(), self.span
        labels, parts = teacher.labels_for(student), list(_parts(teacher))
        chooses = any(hasattr(part, "solver") for part in parts) or hasattr(teacher, "radius")
        guesses = chooses and not teacher.knows_the_rate
        holds = {
            # One interval may have been rounded to float32 and the other not.
            Obstacle.RATES_ABOVE: guesses and highest > high * (1 + 1e-6),
            Obstacle.RATES_BELOW: guesses and lowest < low * (1 - 1e-6),
            Obstacle.RATE_ZERO: teacher.allows_rate_zero,
            Obstacle.RATES_ENDED: lowest == 0
            and self.rates.span_at(range(self.steps)[-1:])[1] == 0,
            Obstacle.RATES_UNCHECKED: guesses and np.isnan(high + highest),
            Obstacle.INTERVAL: _numbers("low", teacher) != _numbers("high", teacher),
            Obstacle.RADIUS: self.radius < np.inf,
            Obstacle.LABEL_BOUND: np.isfinite(_numbers("label_bound", teacher)).any(),
            Obstacle.POOL: labels == "data",
            Obstacle.SPAN: labels != "data" and self.pool is not None,
            Obstacle.NOISE: any(_numbers("noise", teacher) + _numbers("noise", student)),
            Obstacle.WEIGHT_DECAY: student.weight_decay is not None,
            Obstacle.OPTIMISER: not (student.follows_gradient or student.is_mirror),
            Obstacle.OTHER_LOSS: teacher.believed(student) is not student,
            Obstacle.SEARCHED_LOSS: student.closed_form_name is None,
            Obstacle.FIXED_GAMMA: bool(_numbers("gamma", teacher)),
            Obstacle.FLOAT32: self.dtype == np.float32,
        }
        return frozenset(condition for condition, is_met in holds.items() if is_met)


def _parts(part: Any) -> Iterator[Any]:
    """A part and all the parts inside it, such as a teacher's example set."""
    yield part
    for field in dataclasses.fields(part):
        inner = getattr(part, field.name)
        if isinstance(inner, eqx.Module) and field.name != "loss":
            yield from _parts(inner)


def _numbers(name: str, part: Any) -> list[float]:
    """The setting of that name, wherever it occurs in `part`."""
    found = (getattr(one, name, None) for one in _parts(part))
    return [float(np.max(value)) for value in found if _is_number(value)]


def _is_number(value: Any) -> TypeGuard[np.ndarray]:
    return bool(eqx.is_array_like(value) and np.size(value))
