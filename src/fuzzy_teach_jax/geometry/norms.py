"""ℓp norms that work at every scale and have finite derivatives at 0."""

import jax
import jax.numpy as jnp

from ..core.checks import Number, Scalar
from ..core.vectors import Vector, nonzero


def l1_norm(v: Vector) -> Scalar:
    return jnp.sum(jnp.sign(v) * v)


def max_norm(v: Vector) -> Scalar:
    return jnp.max(jnp.sign(v) * v)


def p_norm(v: Vector, p: Number) -> Scalar:
    scale = nonzero(jax.lax.stop_gradient(max_norm(v)))
    return scale * _power(jnp.sum(_power(jnp.abs(v / scale), p)), 1 / p)


def p_link(v: Vector, p: Number) -> Vector:
    """Return the gradient of ‖v‖ₚ²/2, which is vᵢ·(|vᵢ|/‖v‖ₚ)^(p−2)."""
    return v * _power(jnp.abs(v) / nonzero(p_norm(v, p)), p - 2)


def dual_exponent(p: Number) -> Number:
    """Return the q with 1/p + 1/q = 1."""
    return p / (p - 1)


def _power(size: Vector, exponent: Number) -> Vector:
    """Return size^exponent, taking 0⁰ as 1 and any other power of 0 as 0."""
    return jnp.where(size == 0, exponent == 0, nonzero(size) ** exponent)
