"""The base class of geometries, which derives the rest from a potential and its conjugate."""

from abc import abstractmethod
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from ..core import checks, vectors
from ..core.checks import Number, Scalar
from ..core.loops import repeat_while
from ..core.parts import Part
from ..core.vectors import Vector, dot, epsilon
from .domains import Domain, Space
from .norms import max_norm

MOST_REFINEMENTS = 2000


class Geometry(Part):
    """The base class of mirror maps: a potential F that is σ-strongly convex on a set W.

    A subclass supplies `potential` and `conjugate`, and gets the rest by autodiff and projected
    gradient descent. For the bounds of `ft.online` it also states `sigma` and `b_squared`, and
    `norm` and `dual_norm` unless they are Euclidean. If ∇F is infinite at the edge of W, it must
    supply `project` too.

    Args:
        domain: the set W; the whole space by default.
    """

    domain: Domain = eqx.field(default=Space(), kw_only=True)

    @abstractmethod
    def potential(self, w: Vector) -> Scalar:
        """Return the potential F(w)."""

    @abstractmethod
    def conjugate(self, theta: Vector) -> Scalar:
        """Return the conjugate F*(θ) = sup ⟨θ, w⟩ − F(w) at the dual point `theta`.

        The supremum is over all of F's domain, and not only over W.
        """

    @property
    def sigma(self) -> Number:
        """The constant σ of strong convexity: Δ(w, v) ≥ σ‖w − v‖²/2 on W."""
        raise ValueError(f"{type(self).__name__} must state sigma, its strong convexity")

    def b_squared(self, dim: int) -> Number:
        """Return B², the largest F on W minus the least, in `dim` dimensions, or a bound on it."""
        raise ValueError(f"{type(self).__name__} must state b_squared(dim), the range of F")

    def norm(self, w: Vector) -> Scalar:
        """Return the norm of w in which F is strongly convex."""
        return vectors.norm(w)

    def dual_norm(self, theta: Vector) -> Scalar:
        """Return the dual norm of `theta`, in which gradients are measured."""
        return vectors.norm(theta)

    def to_dual(self, w: Vector) -> Vector:
        """Return the dual point ∇F(w)."""
        return jax.grad(self.potential)(w)

    def from_dual(self, theta: Vector) -> Vector:
        """Return ∇F*(`theta`), the inverse of `to_dual`. It may lie outside W."""
        return jax.grad(self.conjugate)(theta)

    def divergence(self, w: Vector, v: Vector) -> Scalar:
        """Return the Bregman divergence Δ(w, v) = F(w) − F(v) − ⟨∇F(v), w − v⟩."""
        return self.potential(w) - self.potential(v) - dot(self.to_dual(v), w - v)

    def tangent(self, v: Vector) -> Vector:
        """Return the part of a dual vector v that acts within W.

        On the simplex it is v − mean(v).
        """
        return self.domain.tangent(v)

    def centre(self, dim: int, dtype: Any = float) -> Vector:
        """Return the point of W with the least F, as a vector of that `dim` and `dtype`."""
        zero = jnp.zeros(dim, dtype)
        return self.step(zero, zero)[0]

    def project(self, w: Vector) -> Vector:
        """Return the Bregman projection of w: the point v of W with the least Δ(v, w)."""
        if isinstance(self.domain, Space):
            return w
        return self.argmin(self.to_dual(w), self.domain.nearest(w))

    def step(self, theta: Vector, move: Vector) -> tuple[Vector, Vector]:
        """Take a mirror step.

        Args:
            theta: the dual point θ to step from.
            move: what to add to θ. For descent it is −η times the gradient.

        Returns:
            The projection w of ∇F*(θ + move) onto W, and its dual point ∇F(w).
        """
        free = self.from_dual(theta + move)
        w = self.project(free)
        # Going there and back would lose the entries that ∇F* rounds to 0.
        return w, jnp.where(jnp.all(w == free), theta + move, self.to_dual(w))

    def argmin(self, theta: Vector, start: Vector) -> Vector:
        """Minimise F(w) − ⟨`theta`, w⟩ over W, by descent from `start`. It does not use F*."""

        def moving(carry: tuple[Vector, Scalar, Scalar]) -> Scalar:
            w, change, count = carry
            rounding = 4 * epsilon(w) * (max_norm(theta) + max_norm(self.to_dual(w)))
            return (change > rounding) & (count < MOST_REFINEMENTS)

        def refine(carry: tuple[Vector, Scalar, Scalar]) -> tuple[Vector, Scalar, Scalar]:
            w, _, count = carry
            new = self._downhill(w, self.to_dual(w) - theta)
            return new, max_norm(self.to_dual(new) - self.to_dual(w)), count + 1

        first = start, jnp.array(jnp.inf, start.dtype), jnp.array(0)
        return repeat_while(moving, refine, first)[0]

    def _downhill(self, w: Vector, slope: Vector) -> Vector:
        """Take a projected gradient step, halved until it is short enough for F's curvature."""
        theta = self.to_dual(w)

        def too_long(size: Scalar) -> Scalar:
            new = self.domain.nearest(w - size * slope)
            fits = size * vectors.norm(self.to_dual(new) - theta) <= vectors.norm(new - w)
            return ~fits & (size > 0)

        curvature = vectors.norm(jax.jvp(self.to_dual, (w,), (vectors.polar(slope)[1],))[1])
        size = jnp.where(jnp.isfinite(curvature) & (curvature > 0), 1 / curvature, 1)
        size = repeat_while(too_long, lambda size: size / 2, size)
        return self.domain.nearest(w - size * slope)

    def require_inside(self, name: str, w: Any) -> None:
        """Raise `ValueError` if w, or any row of it, is outside W by more than rounding.

        The message calls w by `name`. Traced values are not checked.
        """
        if checks.is_traced((self, w)):
            return
        w = np.asarray(checks.real_array(name, w))
        if w.ndim == 0 or w.size == 0:
            raise ValueError(f"{name} must be a vector, but has shape {w.shape}")
        if not np.isfinite(w).all():
            raise ValueError(f"{name} has an entry that is NaN or infinite")
        dtype = jax.dtypes.canonicalize_dtype(w.dtype if w.dtype.kind == "f" else float)
        slack = float(np.finfo(dtype).eps) ** 0.5 / 16
        if fault := self._why_outside(w.reshape(-1, w.shape[-1]).astype(float), slack):
            raise ValueError(f"{name} is outside the set of {type(self).__name__}: {fault}")

    def _why_outside(self, w: np.ndarray, slack: float) -> str | None:
        return self.domain.why_outside(w, slack)
