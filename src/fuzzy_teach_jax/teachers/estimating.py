"""The teacher who learns the rate by watching the student (§1.2)."""

from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from ..core import checks
from ..core.checks import Number, Scalar
from ..core.gradients import HARMLESS_LABEL, HARMLESS_SCORE, select
from ..core.vectors import Vector, dot, nonzero, polar
from ..examples import ExampleSet, Forecast
from ..losses import Loss
from ..solvers import Solver, WorstCase
from ..students import Example, Student
from .fallible import Fallible
from .searching import RAY, SEARCH, Searching


class _Memory(NamedTuple):
    search: Any
    w: Vector  # as last seen, in the student's coordinates
    gradient: Vector  # of the last example: the step per unit of rate
    estimate: Scalar  # 0 until the student has been seen to move


class RateEstimating(Searching):
    """Probes with an example that cannot overshoot, then teaches for the rate that it last saw.

    The estimate is η̂ = ⟨w − w⁺, g⟩/‖g‖², kept within [low, high]. A fixed rate is thus taught
    in two examples. A changing one is always a step ahead, and can diverge if high > 2·low.
    The other arguments are those of `Minimax`.
    """

    low: Number
    high: Number

    tracks_its_student: ClassVar[bool] = True

    def __init__(
        self,
        low: Number,
        high: Number,
        examples: ExampleSet = RAY,
        solver: Solver = SEARCH,
        *,
        loss: Loss | None = None,
        noise: Number | None = None,
    ) -> None:
        super().__init__(examples, solver, loss, noise)
        self.low, self.high = checks.interval(low, high)

    reducible = Fallible.sees_exactly
    keeps_its_belief = True

    @property
    def score(self) -> WorstCase:
        """The probe's: the most progress with q ≤ 1/high."""
        return WorstCase(self.low, self.high, cap=1 / self.high)

    def init(self, student: Student, w: Vector, target: Vector) -> _Memory:
        zeros = jnp.zeros_like(w)
        return _Memory(super().init(student, w, target), zeros, zeros, zeros[0])

    def teach(
        self, state: _Memory, student: Student, w: Vector, target: Vector, key: PRNGKeyArray
    ) -> tuple[Example, _Memory]:
        (size, direction), here = polar(state.gradient), student.coordinates(w)
        seen = jnp.clip(dot(state.w - here, direction) / nonzero(size), self.low, self.high)
        estimate = jnp.where(size > 0, seen, state.estimate)

        score = select(estimate > 0, WorstCase(estimate, estimate, jnp.inf), self.score)
        forecast = Forecast.of(student, w, target, score)
        example, search = self.examples.best(state.search, forecast, self.solver, key)

        if not student.is_plain or example.is_batch:
            heading = (here - student.coordinates(student.after(w, example, self.high))) / self.high
            return example, _Memory(search, here, heading, estimate)
        shown = jnp.logical_not(example.stalled)
        point = select(shown, (dot(w, example.x), example.y), (HARMLESS_SCORE, HARMLESS_LABEL))
        gradient = student.slope(*point) * example.x
        return example, _Memory(search, here, gradient, estimate)
