"""One step on a line, when no gain q describes it.

Weight decay, an intercept and momentum all move the student off the line of x. The same solvers
still apply, with a number that rises as the forecast improves in the place of q.
"""

from dataclasses import replace
from typing import ClassVar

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

    has_roots: ClassVar[bool] = False

    @classmethod
    def of(cls, problem: RayProblem, forecast: Forecast, direction: Vector) -> "ForecastLine":
        unit = forecast.candidate(direction, 0)
        return cls(**vars(replace(problem, distance=forecast.unit)), forecast=forecast, unit=unit)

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
        harm = self.change(jnp.zeros_like(length), self.idle_label)
        harm = jnp.where(harm > 0, harm, 0)
        saved = harm - self.change(length, label, nudge)
        return saved / (1 + harm + jnp.abs(saved))

    def curve(self, path: Path) -> Curve:
        # This score's progress is the gain itself, up to a root at 1 that is never reached.
        return replace(super().curve(path), score=WorstCase(1.0, 1.0))

    def _score(self, length: Scalar, nudge: Number) -> Scalar:
        return super()._score(length, nudge) + self.student.split(self.forecast.w)[1]

    def label(self, length: Scalar, chosen: Number) -> Scalar:
        intercept = self.student.split(self.forecast.target)[1] if self.student.intercept else None
        return label(self.student, self.labels, length, self.target, chosen, intercept)
