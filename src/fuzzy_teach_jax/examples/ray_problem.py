"""One step on the ray, as a problem in two numbers: the example's signed length and its label.

With δ = w − w*, u = δ/‖δ‖ and x = length·u, the step is δ⁺ = (1 − ηq)δ for the gain
q = γ·ℓ′(⟨w, x⟩, y), where γ = length/‖δ‖. Any other line poses the same problem for the
projections of w and w* onto it.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar, NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Bool

from ..checks import Number, Scalar
from ..solvers import Score
from ..solvers.curve import Curve, Found, is_edge, tolerance
from ..students import Student
from ..vectors import epsilon
from .labels import label

# The score is kept this many ε·‖w‖‖x‖ from a jump, so that no d-dimensional replay crosses it.
STAND_OFF = 32
# Losses are expected to have their detail where scores and residuals lie between these.
DETAIL = (2.0**-10, 2.0**12)

Path = Callable[[Scalar], tuple[Scalar, Scalar]]
"""size ↦ (length, label)."""


class Choice(NamedTuple):
    length: Scalar
    label: Scalar
    helps: Bool[Array, ""]
    found: Found
    """How it fared, with ‖x‖ as its size."""


class RayProblem(eqx.Module):
    student: Student
    score: Score
    labels: str = eqx.field(static=True)
    radius: Scalar
    label_bound: Scalar
    weight: Scalar  # ⟨w, u⟩
    target: Scalar  # ⟨w*, u⟩
    distance: Scalar  # ‖δ‖
    weight_norm: Scalar  # at least ‖w‖, in the full dimension

    has_roots: ClassVar[bool] = True
    """Whether the gain is q, so that a root is optimal and closed forms apply."""

    @property
    def stand_off(self) -> Scalar:
        """How far rounding may move the score, per unit of length."""
        return STAND_OFF * epsilon(self.weight) * self.weight_norm

    @property
    def blur(self) -> Scalar:
        """The stand-off as a share of the residual."""
        return jnp.minimum(self.stand_off / self.distance, 2)

    @property
    def tolerance(self) -> Scalar:
        """The relative rounding error of q."""
        return tolerance(self.blur)

    @property
    def scale(self) -> Scalar:
        """The largest score or residual per unit of length."""
        return jnp.maximum(jnp.maximum(jnp.abs(self.weight), jnp.abs(self.target)), self.distance)

    @property
    def reach(self) -> Scalar:
        """The radius, or the length beyond which a score would overflow."""
        largest = float(jnp.finfo(self.weight.dtype).max) / 16
        return jnp.minimum(self.radius, largest / jnp.maximum(self.scale, 1))

    @property
    def extreme_label(self) -> Scalar:
        """The bound on free labels. With none, one sure to give the squared loss a root."""
        best_gain = self.score.best_gain
        ample = 2 * (jnp.sqrt(best_gain) * self.scale + best_gain * self.distance / self.radius)
        return jnp.where(jnp.isinf(self.label_bound), ample, self.label_bound)

    def moving_with_edge(self, length: Scalar) -> Scalar:
        """`length`, or ±`reach` if it is that within rounding, which then gives its derivative."""
        at_edge = is_edge(jnp.abs(length), self.reach, self.tolerance)
        return jnp.where(at_edge, jnp.sign(length) * self.reach, length)

    def gain(self, length: Scalar, label: Scalar, nudge: Number = 0) -> Scalar:
        """q, with the score moved by `nudge` times the most that rounding could."""
        # XLA would merge a division here with one inside the slope, and their product can overflow.
        slope = self.student.slope(self._score(length, nudge), label)
        return length * (slope * (1 / self.distance))

    def _score(self, length: Scalar, nudge: Number) -> Scalar:
        if isinstance(nudge, int) and nudge == 0:
            return length * self.weight
        # The cap leaves a residual near the rounding floor a safe sign.
        return length * (self.weight + nudge * jnp.minimum(self.stand_off, self.distance / 2))

    def prediction(self, length: Scalar) -> Scalar:
        return self.student.predict(self._score(length, 0)).astype(length.dtype)

    def label(self, length: Scalar, chosen: Number) -> Scalar:
        """The truthful label at `length`, or `chosen` where the teacher has the choice."""
        return label(self.student, self.labels, length, self.target, chosen)

    def half_ray(self, sign: Scalar, chosen: Scalar) -> Path:
        """The examples on one side of the origin."""
        return lambda size: (sign * size, self.label(sign * size, chosen))

    def curve(self, path: Path) -> Curve:
        """The gain along a path whose size is ‖x‖."""

        def loss(size: Scalar, nudge: Number) -> Scalar:
            length, label = path(size)
            return self.student.loss_at(self._score(length, nudge), label).astype(size.dtype)

        best_gain = jnp.asarray(self.score.best_gain, self.distance.dtype)
        return Curve(
            gain=lambda size, nudge: self.gain(*path(size), nudge),
            loss=loss,
            score=self.score,
            reach=self.reach,
            unbounded=jnp.isinf(self.radius),
            detail=(DETAIL[0] / self.scale, DETAIL[1] / self.distance),
            guesses=(jnp.sqrt(best_gain), best_gain * self.distance),
            blur=self.blur,
        )

    def residual_curve(self, length: Scalar, path: Path) -> Curve:
        """The gain along a path whose size is the residual, at one length."""
        dtype, bound = length.dtype, self.label_bound
        reach = jnp.minimum(bound + jnp.abs(self.prediction(length)), jnp.finfo(dtype).max / 16)
        detail = (jnp.asarray(DETAIL[0], dtype), jnp.asarray(DETAIL[1], dtype))
        return replace(self.curve(path), reach=reach, unbounded=jnp.isinf(bound), detail=detail)
