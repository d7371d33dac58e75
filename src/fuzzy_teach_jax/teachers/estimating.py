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
from ..observations import Observation
from ..solvers import Solver, WorstCase
from ..students import Example, Student
from .observing import Observing
from .searching import RAY, SEARCH, Searching


class _Memory(NamedTuple):
    search: Any
    w: Vector  # These are the weights as last seen, in the student's coordinates.
    gradient: Vector  # This is the last example's step for each unit of rate.
    estimate: Scalar  # This is 0 until the student has been seen to move.


class RateEstimating(Searching):
    """Probes with an example that cannot overshoot, then teaches for the rate that it last saw.

    The estimate is η̂ = ⟨w − w⁺, g⟩/‖g‖², kept within [low, high]. A fixed rate is thus taught
    in two examples. A changing one is always a step ahead, and can diverge if high > 2·low.

    Args:
        low: L, the lowest rate that it believes in. If it is 0, nothing is guaranteed.
        high: U, the highest.
        examples: what it may show.
        solver: how it finds the best of them.
        loss: the loss that it takes the student to have. None is the true one.
        noise: the standard deviation of each entry in its view of w. None is an exact view.
        observation: another view of w, from `ft.observations`.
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
        observation: Observation | None = None,
    ) -> None:
        super().__init__(examples, solver, loss, noise, observation=observation)
        self.low, self.high = checks.interval(low, high)

    reducible = Observing.sees_exactly
    keeps_its_belief = can_be_scheduled = True

    @property
    def score(self) -> WorstCase:
        """The score of the probe, which seeks the most progress with q ≤ 1/high."""
        return WorstCase(self.low, self.high, cap=1 / self.high)

    def first_state(self, student: Student, w: Vector, target: Vector) -> _Memory:
        zeros = jnp.zeros_like(w)
        return _Memory(super().first_state(student, w, target), zeros, zeros, zeros[0])

    def teach(
        self, state: _Memory, student: Student, view: Vector, target: Vector, key: PRNGKeyArray
    ) -> tuple[Example, _Memory]:
        w, (size, direction) = view, polar(state.gradient)
        here = student.coordinates(w)
        seen = jnp.clip(dot(state.w - here, direction) / nonzero(size), self.low, self.high)
        estimate = jnp.where(size > 0, seen, state.estimate)

        # Under a schedule, the estimate is of the rate before the schedule scales it.
        scale = 1 if self.search_scale is None else self.search_scale
        known = WorstCase(estimate * scale, estimate * scale, jnp.inf)
        forecast = Forecast.of(student, w, target, select(estimate > 0, known, self.scaled_score))
        example, search = self.examples.best(state.search, forecast, self.solver, key)
        gradient = self._step_per_rate(student, w, example, self.high * scale)
        gradient = gradient if self.rate_scale is None else gradient * self.rate_scale
        return example, _Memory(search, here, gradient, estimate)

    def _step_per_rate(self, student: Student, w: Vector, example: Example, rate: Number) -> Vector:
        if not student.is_plain or example.is_batch:
            after = student.coordinates(student.after(w, example, rate))
            return (student.coordinates(w) - after) / rate
        shown = jnp.logical_not(example.stalled)
        point = select(shown, (dot(w, example.x), example.y), (HARMLESS_SCORE, HARMLESS_LABEL))
        return student.slope(*point) * example.x
