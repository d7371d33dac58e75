"""Products and norms that keep full precision on every device and at every scale."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from .checks import Scalar

Vector = Float[Array, "d"]


def dot(a: Vector, b: Vector) -> Scalar:
    """⟨a, b⟩. A sum, because a GPU would round the factors of a batched `jnp.dot`."""
    return jnp.sum(a * b)


def norm(v: Vector) -> Scalar:
    """‖v‖, with no overflow or underflow in the squares and a finite gradient at 0."""
    if v.shape == (1,):
        return jnp.abs(v[0])
    scale = nonzero(jax.lax.stop_gradient(jnp.max(jnp.abs(v))))
    squares = dot(v / scale, v / scale)
    return jnp.where(squares == 0, 0, scale * jnp.sqrt(nonzero(squares)))


def polar(v: Vector) -> tuple[Scalar, Vector]:
    """‖v‖ and v/‖v‖; the direction of 0 is 0."""
    length = norm(v)
    return length, jnp.sign(v) if v.shape == (1,) else v / nonzero(length)


def nonzero(value: Scalar) -> Scalar:
    """1 in place of 0, so that a branch that is not taken makes no NaN, even in a gradient."""
    return jnp.where(value == 0, 1, value)


def epsilon(value: Float[Array, "..."]) -> float:
    """The machine epsilon of `value`'s precision."""
    return float(jnp.finfo(value.dtype).eps)
