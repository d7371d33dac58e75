"""The Euclidean, entropic and p-norm geometries."""

import math

import jax
import jax.numpy as jnp
import numpy as np

from ..core import checks
from ..core.checks import Number, Scalar
from ..core.vectors import Vector, dot, epsilon, nonzero, shortened
from .base import Geometry
from .domains import Ball, Box, Domain, LpBall, Simplex
from .norms import dual_exponent, l1_norm, max_norm, p_link, p_norm


class Euclidean(Geometry):
    """The geometry F(w) = ‖w‖₂²/2, in which mirror descent is projected gradient descent.

    It has σ = 1, and B² = R²/2 on a ball of radius R.

    Args:
        radius: the radius R of the ball that holds the weights.
        domain: another set, such as a `Box`, an `L1Ball` or the `Simplex`, in place of a radius.

    Example:
        >>> import jax.numpy as jnp
        >>> import fuzzy_teach_jax as ft
        >>> ft.geometry.Euclidean(radius=1.0).project(jnp.array([0.0, 4.0])).tolist()
        [0.0, 1.0]
    """

    sigma = 1.0

    def __init__(self, radius: Number = math.inf, *, domain: Domain | None = None) -> None:
        ball = Ball(radius)
        if domain is not None and (checks.is_traced(radius) or radius != math.inf):
            raise ValueError("give a radius or a domain, not both")
        self.domain = ball if domain is None else checks.part("domain", domain, Domain)

    def potential(self, w: Vector) -> Scalar:
        return dot(w, w) / 2

    def conjugate(self, theta: Vector) -> Scalar:
        return dot(theta, theta) / 2

    def b_squared(self, dim: int) -> Number:
        least: Number = 0.0
        if isinstance(self.domain, Simplex):
            least = 1 / dim
        elif isinstance(self.domain, Box):
            low, high = self.domain.low, self.domain.high
            least = dim * (low * (low > 0) + high * (high < 0)) ** 2
        reach = self.domain.reach(dim)
        return (reach * reach - least) / 2

    def to_dual(self, w: Vector) -> Vector:
        return w

    def from_dual(self, theta: Vector) -> Vector:
        return theta

    def divergence(self, w: Vector, v: Vector) -> Scalar:
        return self.potential(w - v)

    def project(self, w: Vector) -> Vector:
        return self.domain.nearest(w)

    def step(self, theta: Vector, move: Vector) -> tuple[Vector, Vector]:
        w = self.project(theta + move)
        return w, w

    def _downhill(self, w: Vector, slope: Vector) -> Vector:
        return self.domain.nearest(w - slope)


class Entropy(Geometry):
    """The geometry F(w) = Σ wᵢ ln wᵢ + ln d on the simplex, which gives multiplicative updates.

    It has σ = 1 in the ℓ1 norm, and B² = ln d. Every weight must be above 0. The conjugate is taken
    over all w ≥ 0.

    Example:
        >>> import jax.numpy as jnp
        >>> import fuzzy_teach_jax as ft
        >>> ft.geometry.Entropy().project(jnp.array([1.0, 1.0, 2.0])).tolist()
        [0.25, 0.25, 0.5]
    """

    sigma = 1.0

    def __init__(self) -> None:
        self.domain = Simplex()

    def potential(self, w: Vector) -> Scalar:
        return dot(w, jnp.log(nonzero(w))) + math.log(len(w))

    def conjugate(self, theta: Vector) -> Scalar:
        return jnp.sum(jnp.exp(theta - 1)) - math.log(len(theta))

    def b_squared(self, dim: int) -> Number:
        return math.log(dim)

    def norm(self, w: Vector) -> Scalar:
        return l1_norm(w)

    def dual_norm(self, theta: Vector) -> Scalar:
        return max_norm(theta)

    def to_dual(self, w: Vector) -> Vector:
        return jnp.log(w) + 1

    def from_dual(self, theta: Vector) -> Vector:
        return jnp.exp(theta - 1)

    def divergence(self, w: Vector, v: Vector) -> Scalar:
        log_ratio = jnp.log(nonzero(w)) - jnp.log(jnp.where(w == 0, 1, v))
        return jnp.sum(w * log_ratio - w + v)

    def project(self, w: Vector) -> Vector:
        w = w / jax.lax.stop_gradient(jnp.max(w))
        return w / jnp.sum(w)

    def step(self, theta: Vector, move: Vector) -> tuple[Vector, Vector]:
        # θ never passes through w, so a weight that rounds to 0 can come back.
        logs = jax.nn.log_softmax(theta + move)
        return jnp.exp(logs), logs + 1

    def _downhill(self, w: Vector, slope: Vector) -> Vector:
        """Take Newton's step on the simplex, w·(1 − slope), damped so that it stays positive."""
        slope = slope - dot(w, slope)
        new = w * jnp.where(slope > 0, 1 / (1 + jnp.abs(slope)), 1 - slope)
        return jnp.maximum(new / jnp.sum(new), jnp.finfo(w.dtype).tiny)

    def _why_outside(self, w: np.ndarray, slack: float) -> str | None:
        if w.min() <= 0:
            return f"it has the entry {w.min():g}, and entropy needs every weight above 0"
        return super()._why_outside(w, slack)


class PNorm(Geometry):
    """The geometry F(w) = ‖w‖ₚ²/2 on an ℓp ball.

    It has σ = p − 1 in the ℓp norm, and B² = R²/2.

    Args:
        p: the exponent, with 1 < p ≤ 2.
        radius: the radius R of the ℓp ball that holds the weights.
    """

    domain: LpBall

    def __init__(self, p: Number, radius: Number = math.inf) -> None:
        self.domain = LpBall(p, radius)

    @property
    def p(self) -> Number:
        return self.domain.p

    @property
    def radius(self) -> Number:
        return self.domain.radius

    @property
    def sigma(self) -> Number:
        return self.p - 1

    def potential(self, w: Vector) -> Scalar:
        return self.norm(w) ** 2 / 2

    def conjugate(self, theta: Vector) -> Scalar:
        return self.dual_norm(theta) ** 2 / 2

    def b_squared(self, dim: int) -> Number:
        return self.radius * self.radius / 2

    def norm(self, w: Vector) -> Scalar:
        return p_norm(w, self.p)

    def dual_norm(self, theta: Vector) -> Scalar:
        return p_norm(theta, dual_exponent(self.p))

    def to_dual(self, w: Vector) -> Vector:
        return p_link(w, self.p)

    def from_dual(self, theta: Vector) -> Vector:
        return p_link(theta, dual_exponent(self.p))

    def project(self, w: Vector) -> Vector:
        return shortened(w, self.norm(w), self.radius)

    def step(self, theta: Vector, move: Vector) -> tuple[Vector, Vector]:
        # ‖∇F*(θ)‖ₚ = ‖θ‖* and ∇F* is homogeneous, so θ can be shortened in place of w.
        theta = shortened(theta + move, self.dual_norm(theta + move), self.radius)
        return self.from_dual(theta), theta

    def _downhill(self, w: Vector, slope: Vector) -> Vector:
        """Take a step of reweighted least squares, which minimises a quadratic upper bound on F."""
        # An entry at 0 would never move. Below this floor, its part of ∇F is lost in rounding.
        floor = jnp.maximum(epsilon(w) ** (1 / (self.p - 1)), jnp.finfo(w.dtype).tiny)
        shares = jnp.maximum(jnp.abs(w) / nonzero(self.norm(w)), floor)
        return self.project(w - jnp.where(jnp.any(w != 0), shares ** (2 - self.p), 1) * slope)
