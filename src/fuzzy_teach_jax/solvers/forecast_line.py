"""One step on a line, when no gain q describes it.

Weight decay, an intercept and momentum all move the student off the line of x. The same solvers
still apply, with a number that rises as the forecast improves in the place of q.
"""

from dataclasses import replace
from typing import ClassVar

import jax
import jax.numpy as jnp

from ..core.checks import Number, Scalar
from ..core.vectors import Vector, epsilon, norm
from .curve import Curve, Path
from .forecast import Candidate, Forecast
from .labels import label, sign_label
from .line import ROUNDING_MARGIN, Line
from .score import WorstCase


class ForecastLine(Line):
    """A `Line` whose examples are judged by the student's real update."""

    forecast: Forecast
    unit: Candidate  # This is the example of length 1.
    harm: Scalar  # This is the change that x = 0 would bring, if that is for the worse.

    has_gain: ClassVar[bool] = False

    @classmethod
    def of(cls, line: Line, forecast: Forecast, direction: Vector) -> "ForecastLine":
        line, zero = replace(line, distance=forecast.unit), jnp.zeros_like(forecast.unit)
        new = cls(**vars(line), forecast=forecast, unit=forecast.candidate(direction, 0), harm=zero)
        harm = jax.lax.stop_gradient(new.change(zero, new.idle_label))
        return replace(new, harm=jnp.where(harm > 0, harm, 0))

    def change(self, s: Scalar, y: Scalar, rounding: Number = 0) -> Scalar:
        """Return `Forecast.change` for the example (s·u, y)."""
        error = s * rounding * jnp.minimum(self.rounding_margin, self.distance / 2)
        return self.forecast.change(self.unit.scaled(s, y, error))

    def gain(self, s: Scalar, y: Scalar, rounding: Number = 0) -> Scalar:
        """Return a number in (−1, 1) that is positive if the example helps or lessens a harm."""
        if self._sign_can_flip:
            y = self._true_sign(s, rounding)
        saved = self.harm - self.change(s, y, rounding)
        return saved / (1 + self.harm + jnp.abs(saved))

    def loss(self, s: Scalar, y: Scalar, rounding: Number = 0) -> Scalar:
        loss = super().loss(s, y, rounding)
        if not self._sign_can_flip:
            return loss
        # The loss jumps where the sign flips, so |⟨w*, x⟩ + b*| stands in as the kink.
        sign, other = self._true_sign(s, rounding), self._true_sign(s, -rounding)
        return jnp.where(sign != other, sign * self._truth(s), loss)

    def output(self, s: Scalar, rounding: Number = 0) -> Scalar:
        return super().output(s, rounding) + self.student.split(self.forecast.w)[1]

    def label(self, s: Scalar, chosen: Number) -> Scalar:
        intercept = self.student.split(self.forecast.target)[1] if self.student.intercept else None
        return label(self.student, self.labels, s, self.b, chosen, intercept)

    def curve(self, path: Path) -> Curve:
        # This score's progress is the gain itself, up to a root at 1 that is never reached.
        return replace(super().curve(path), score=WorstCase(1.0, 1.0))

    @property
    def _sign_can_flip(self) -> bool:
        """Whether the true sign can change along a half-line, as it does with an intercept."""
        return self.labels == "sign" and self.student.intercept

    def _truth(self, s: Scalar) -> Scalar:
        return s * self.b + self.student.split(self.forecast.target)[1]

    def _true_sign(self, s: Scalar, rounding: Number) -> Scalar:
        """Return the sign of ⟨w*, x⟩ + b*, moved by `rounding` times its rounding margin."""
        weights, intercept = self.student.split(self.forecast.target)
        error = ROUNDING_MARGIN * epsilon(s) * (jnp.abs(s) * norm(weights) + jnp.abs(intercept))
        error = jnp.minimum(error, jnp.abs(intercept) / 4)  # With b* = 0 there is no flip to avoid.
        return sign_label(self._truth(s) + rounding * error)
