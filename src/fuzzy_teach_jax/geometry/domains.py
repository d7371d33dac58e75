"""The closed convex sets W that the weights are kept in."""

import math
from abc import abstractmethod
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from ..core import checks
from ..core.checks import Number, Scalar
from ..core.parts import Part
from ..core.vectors import Vector, dot, nonzero, norm, polar, shortened
from .norms import dual_exponent, l1_norm, p_link, p_norm


class Domain(Part):
    """The base class of closed convex sets W, in any dimension.

    A subclass supplies `nearest`, `extreme`, `reach` and `why_outside`.
    """

    @abstractmethod
    def nearest(self, w: Vector) -> Vector:
        """Return the Euclidean projection of w onto the set."""

    @abstractmethod
    def extreme(self, v: Vector) -> Vector:
        """Return a point w of the set that maximises ⟨v, w⟩, if the set is bounded."""

    @abstractmethod
    def reach(self, dim: int) -> Number:
        """Return the largest ‖w‖₂ in the set, in `dim` dimensions."""

    @abstractmethod
    def why_outside(self, w: np.ndarray, slack: float) -> str | None:
        """Say how a row of `w` is outside by more than a relative `slack`, or return None."""

    def support(self, v: Vector) -> Scalar:
        """Return the support function, the largest ⟨v, w⟩ in the set, if the set is bounded."""
        return dot(v, self.extreme(v))

    def tangent(self, v: Vector) -> Vector:
        """Return `v` minus the part that has the same inner product with every point of the set."""
        return v


class Space(Domain):
    """The whole space, which puts no constraint on the weights."""

    def nearest(self, w: Vector) -> Vector:
        return w

    def extreme(self, v: Vector) -> Vector:
        return jnp.where(v == 0, 0, v * math.inf)

    def reach(self, dim: int) -> Number:
        return math.inf

    def why_outside(self, w: np.ndarray, slack: float) -> str | None:
        return None


class _NormBall(Domain):
    """The ball ‖w‖ₚ ≤ radius, for some p in [1, 2]."""

    radius: Number
    p: eqx.AbstractVar[Number]

    def reach(self, dim: int) -> Number:
        return self.radius

    def why_outside(self, w: np.ndarray, slack: float) -> str | None:
        p, radius, scale = float(self.p), float(self.radius), np.abs(w).max() or 1.0
        length = scale * np.linalg.norm(w / scale, p, axis=-1).max()
        if length <= radius * (1 + slack):
            return None
        return f"its ℓ{p:g} norm is {length:.9g}, and the radius is {radius:g}"


class Ball(_NormBall):
    """The Euclidean ball of weights, ‖w‖₂ ≤ radius.

    Args:
        radius: the radius, which may be infinite.
    """

    p = 2.0

    def __init__(self, radius: Number = 1.0) -> None:
        self.radius = checks.number("radius", radius, infinite=True)

    def nearest(self, w: Vector) -> Vector:
        return shortened(w, norm(w), self.radius)

    def extreme(self, v: Vector) -> Vector:
        return self.radius * polar(v)[1]


class L1Ball(_NormBall):
    """The ℓ1 ball of weights, ‖w‖₁ ≤ radius.

    Args:
        radius: the radius, which must be finite.
    """

    p = 1.0

    def __init__(self, radius: Number = 1.0) -> None:
        self.radius = checks.number("radius", radius)

    def nearest(self, w: Vector) -> Vector:
        inside = l1_norm(w) <= self.radius
        sizes = _onto_simplex(jnp.abs(w), self.radius)
        return jnp.where(inside, w, jnp.sign(w) * sizes)

    def extreme(self, v: Vector) -> Vector:
        return self.radius * jnp.sign(v) * Simplex().extreme(jnp.abs(v))


class LpBall(_NormBall):
    """The ball ‖w‖ₚ ≤ radius for 1 < p ≤ 2, which is the set of `PNorm`."""

    p: Number

    def __init__(self, p: Number, radius: Number) -> None:
        self.radius = checks.number("radius", radius, infinite=True)
        self.p = checks.number("p", p, zero=True, negative=True, infinite=True)
        if not checks.is_traced(self.p) and not 1 < self.p <= 2:
            raise ValueError(f"p must be in (1, 2], not {self.p:g}")

    def nearest(self, w: Vector) -> Vector:
        raise ValueError("an ℓp ball has no Euclidean projection here; use PNorm(p, radius)")

    def extreme(self, v: Vector) -> Vector:
        w = p_link(v, dual_exponent(self.p))
        return self.radius * (w / nonzero(p_norm(w, self.p)))


class Box(Domain):
    """The box of weights with low ≤ wᵢ ≤ high in every coordinate.

    Args:
        low: the lower bound, one number for all coordinates.
        high: the upper bound, above `low`.
    """

    low: Number
    high: Number

    def __init__(self, low: Number = -1.0, high: Number = 1.0) -> None:
        self.low = checks.number("low", low, zero=True, negative=True)
        self.high = checks.number("high", high, zero=True, negative=True)
        if not checks.is_traced((low, high)) and self.low >= self.high:
            raise ValueError(f"low ({self.low:g}) must be below high ({self.high:g})")

    def nearest(self, w: Vector) -> Vector:
        return _projections().projection_box(w, self.low, self.high)

    def extreme(self, v: Vector) -> Vector:
        return jnp.where(v > 0, self.high, self.low).astype(v.dtype)

    def reach(self, dim: int) -> Number:
        larger: Any = jnp.maximum if checks.is_traced(self) else max
        return larger(-self.low, self.high) * dim**0.5

    def why_outside(self, w: np.ndarray, slack: float) -> str | None:
        low, high, margin = float(self.low), float(self.high), slack * float(self.reach(1))
        if not len(outside := w[(w < low - margin) | (w > high + margin)]):
            return None
        return f"it has the entry {outside[0]:.9g}, and the box is [{low:g}, {high:g}]"


class Simplex(Domain):
    """The probability simplex: the weights with wᵢ ≥ 0 and Σwᵢ = 1."""

    def nearest(self, w: Vector) -> Vector:
        return _onto_simplex(w, 1.0)

    def extreme(self, v: Vector) -> Vector:
        return jax.nn.one_hot(jnp.argmax(v), len(v), dtype=v.dtype)

    def support(self, v: Vector) -> Scalar:
        return jnp.max(v)

    def reach(self, dim: int) -> Number:
        return 1.0

    def why_outside(self, w: np.ndarray, slack: float) -> str | None:
        if w.min() < -slack:
            return f"it has the entry {w.min():g}, and the simplex has none below 0"
        total = max(w.sum(axis=-1), key=lambda total: abs(total - 1))
        if abs(total - 1) > slack:
            return f"it sums to {total:.9g}, and a point of the simplex sums to 1"
        return None

    def tangent(self, v: Vector) -> Vector:
        return v - jnp.mean(v)


def _onto_simplex(v: Vector, total: Number) -> Vector:
    # A shift changes nothing, and without it a large entry swallows the total. Entries more than
    # the total below the largest end at 0, however low they are.
    shifted = jnp.maximum((v - jax.lax.stop_gradient(jnp.max(v))) / total, -2)
    return (total * _projections().projection_simplex(shifted)).astype(v.dtype)


def _projections() -> Any:
    import optax  # It is imported here because that takes most of a second.

    return optax.projections
