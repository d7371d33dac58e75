"""One step on a line, when no gain q describes it.

Weight decay, an intercept and momentum all move the student off the line of x. The same solvers
still apply, with a number that rises as the forecast improves in the place of q.
"""

from dataclasses import replace
from typing import ClassVar

import jax
import jax.numpy as jnp

from ..checks import Number, Scalar
from ..gradients import HARMLESS_LABEL
from ..solvers import WorstCase
from ..solvers.curve import Curve
from ..vectors import Vector
from .forecast import Candidate, Forecast
from .labels import label
from .ray_problem import Path, RayProblem


class ForecastLine(RayProblem):
    forecast: Forecast
    unit: Candidate  # the example of length 1
    harm: Scalar  # the change that x = 0 would bring, if that is for the worse

    has_roots: ClassVar[bool] = False

    @classmethod
    def of(cls, problem: RayProblem, forecast: Forecast, direction: Vector) -> "ForecastLine":
        problem, zero = replace(problem, distance=forecast.unit), jnp.zeros_like(forecast.unit)
        line = cls(
            **vars(problem), forecast=forecast, unit=forecast.candidate(direction, 0), harm=zero
        )
        harm = jax.lax.stop_gradient(line.change(zero, line.idle_label))
        return replace(line, harm=jnp.where(harm > 0, harm, 0))

    @property
    def idle_label(self) -> Scalar:
        """The label of x = 0, which is shown if nothing is better."""
        zero = jnp.zeros_like(self.weight)
        return self.label(zero, jnp.minimum(HARMLESS_LABEL, self.label_bound))

    def change(self, length: Scalar, label: Scalar, nudge: Number = 0) -> Scalar:
        slip = length * nudge * jnp.minimum(self.stand_off, self.distance / 2)
        return self.forecast.change(self.unit.scaled(length, label, slip))

    def gain(self, length: Scalar, label: Scalar, nudge: Number = 0) -> Scalar:
        """A number in (−1, 1), which is positive if the example helps or lessens a harm."""
        saved = self.harm - self.change(length, label, nudge)
        return saved / (1 + self.harm + jnp.abs(saved))

    def curve(self, path: Path) -> Curve:
        # This score's progress is the gain itself, up to a root at 1 that is never reached.
        return replace(super().curve(path), score=WorstCase(1.0, 1.0))

    def _score(self, length: Scalar, nudge: Number) -> Scalar:
        return super()._score(length, nudge) + self.student.split(self.forecast.w)[1]

    def label(self, length: Scalar, chosen: Number) -> Scalar:
        intercept = self.student.split(self.forecast.target)[1] if self.student.intercept else None
        return label(self.student, self.labels, length, self.target, chosen, intercept)
