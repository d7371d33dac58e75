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
from ..vectors import Vector, epsilon, norm
from .forecast import Candidate, Forecast
from .labels import label, sign_label
from .ray_problem import STAND_OFF, Path, RayProblem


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
        if self._sign_can_flip:
            label = self._nudged_sign(length, nudge)
        saved = self.harm - self.change(length, label, nudge)
        return saved / (1 + self.harm + jnp.abs(saved))

    def curve(self, path: Path) -> Curve:
        # This score's progress is the gain itself, up to a root at 1 that is never reached.
        curve = replace(super().curve(path), score=WorstCase(1.0, 1.0))

        def loss(size: Scalar, nudge: Number) -> Scalar:
            """The loss jumps where the sign flips, so |the true score| stands in as the kink."""
            length = path(size)[0]
            sign, other = self._nudged_sign(length, nudge), self._nudged_sign(length, -nudge)
            return jnp.where(sign != other, sign * self._truth(length), curve.loss(size, nudge))

        return replace(curve, loss=loss) if self._sign_can_flip else curve

    @property
    def _sign_can_flip(self) -> bool:
        """With an intercept, the true sign changes along a half-ray."""
        return self.labels == "sign" and self.student.intercept

    def _truth(self, length: Scalar) -> Scalar:
        return length * self.target + self.student.split(self.forecast.target)[1]

    def _nudged_sign(self, length: Scalar, nudge: Number) -> Scalar:
        """The true sign, were ⟨w*, x⟩ + b* moved by `nudge` times the most that rounding could."""
        weights, intercept = self.student.split(self.forecast.target)
        slip = STAND_OFF * epsilon(length) * (jnp.abs(length) * norm(weights) + jnp.abs(intercept))
        slip = jnp.minimum(slip, jnp.abs(intercept) / 4)  # with b* = 0 there is no flip to avoid
        return sign_label(self._truth(length) + nudge * slip)

    def _score(self, length: Scalar, nudge: Number) -> Scalar:
        return super()._score(length, nudge) + self.student.split(self.forecast.w)[1]

    def label(self, length: Scalar, chosen: Number) -> Scalar:
        intercept = self.student.split(self.forecast.target)[1] if self.student.intercept else None
        return label(self.student, self.labels, length, self.target, chosen, intercept)
