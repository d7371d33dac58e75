"""One step on the ray, as a problem in two numbers: the example's signed length and its label.

With δ = w − w*, u = δ/‖δ‖ and x = length·u, the step is δ⁺ = (1 − ηq)δ for the gain
q = γ·ℓ′(⟨w, x⟩, y), where γ = length/‖δ‖.
"""

from collections.abc import Callable
from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Bool

from ..checks import Number, Scalar
from ..solvers import WorstCase
from ..solvers.curve import Curve
from ..students import Student
from ..vectors import epsilon

LABELS = ("value", "sign", "either", "free")

# The score is kept this many ε·‖w‖‖x‖ from a jump, so that no d-dimensional replay crosses it.
_STAND_OFF = 32
# Losses are expected to have their detail where scores and residuals lie between these.
DETAIL = (2.0**-10, 2.0**12)

Path = Callable[[Scalar], tuple[Scalar, Scalar]]
"""size ↦ (length, label)."""


class Choice(NamedTuple):
    length: Scalar
    label: Scalar
    helps: Bool[Array, ""]


class RayProblem(eqx.Module):
    student: Student
    score: WorstCase
    labels: str = eqx.field(static=True)
    radius: Scalar
    label_bound: Scalar
    weight: Scalar  # ⟨w, u⟩
    target: Scalar  # ⟨w*, u⟩
    distance: Scalar  # ‖δ‖
    weight_norm: Scalar  # at least ‖w‖, in the full dimension

    @property
    def stand_off(self) -> Scalar:
        """How far rounding may move the score, per unit of length."""
        return _STAND_OFF * epsilon(self.weight) * self.weight_norm

    @property
    def blur(self) -> Scalar:
        """The stand-off as a share of the residual."""
        return jnp.minimum(self.stand_off / self.distance, 2)

    @property
    def scale(self) -> Scalar:
        """The largest score or residual per unit of length."""
        return jnp.maximum(jnp.maximum(jnp.abs(self.weight), jnp.abs(self.target)), self.distance)

    @property
    def reach(self) -> Scalar:
        """The radius, or the length beyond which a score would overflow."""
        largest = float(jnp.finfo(self.weight.dtype).max) / 16
        return jnp.minimum(self.radius, largest / jnp.maximum(self.scale, 1))

    def gain(self, length: Scalar, label: Scalar, nudge: Number = 0) -> Scalar:
        """q, with the score moved by `nudge` times the most that rounding could."""
        # The cap leaves a residual near the rounding floor a safe sign.
        shift = nudge * jnp.minimum(self.stand_off, self.distance / 2)
        score = length * (self.weight + shift if nudge else self.weight)
        # XLA would merge a division here with one inside the slope, and their product can overflow.
        return length * (self.student.slope(score, label) * (1 / self.distance))

    def label(self, length: Scalar, chosen: Number) -> Scalar:
        """The truthful label at `length`, or `chosen` where the teacher has the choice."""
        if self.labels == "value":
            return self.student.predict(length * self.target).astype(length.dtype)
        if self.labels == "sign":
            negative = jnp.sign(length) * self.target < 0  # length·target could underflow to 0
            return jnp.where(negative, -1, 1).astype(length.dtype)
        return jnp.asarray(chosen, length.dtype)

    def half_ray(self, sign: Scalar, chosen: Scalar) -> Path:
        """The examples on one side of the origin."""
        return lambda size: (sign * size, self.label(sign * size, chosen))

    def curve(self, path: Path) -> Curve:
        """The gain along a path whose size is ‖x‖."""
        return Curve(
            gain=lambda size, nudge: self.gain(*path(size), nudge),
            score=self.score,
            reach=self.reach,
            unbounded=jnp.isinf(self.radius),
            detail=(DETAIL[0] / self.scale, DETAIL[1] / self.distance),
            blur=self.blur,
        )
