"""Products and norms that keep full precision on every device and at every scale."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from .checks import Number, Scalar

Vector = Float[Array, "d"]


def dot(a: Vector, b: Vector) -> Scalar:
    """Return ⟨a, b⟩ as a sum, because a GPU would round the factors of a batched `jnp.dot`."""
    if a.shape == b.shape == (1,):  # on a GPU, arrays of shape (runs, 1) get kernels of their own
        return a[0] * b[0]
    terms = a * b
    return terms[0] + terms[1] if terms.shape == (2,) else jnp.sum(terms)  # a reduction is slower


def products(rows: Float[Array, "n d"], v: Vector) -> Float[Array, "n"]:
    """Return ⟨row, v⟩ for each row. Under `vmap` it is one matrix product."""
    return jnp.einsum("d,nd->n", v, rows, precision=jax.lax.Precision.HIGHEST)


def row_squares(rows: Float[Array, "n d"]) -> Float[Array, "n"]:
    """Return ‖row‖² for each row. A NumPy table is summed in float64, without a copy."""
    if isinstance(rows, np.ndarray):
        return np.einsum("nd,nd->n", rows, rows, dtype=np.float64)
    return jnp.sum(rows * rows, axis=1)


def norm(v: Vector) -> Scalar:
    """Return ‖v‖, with no overflow or underflow in the squares and a finite gradient at 0."""
    if v.shape == (1,):
        return jnp.abs(v[0])
    sizes = jax.lax.stop_gradient(jnp.abs(v))
    scale = nonzero(jnp.maximum(sizes[0], sizes[1]) if v.shape == (2,) else jnp.max(sizes))
    squares = dot(v / scale, v / scale)
    return jnp.where(squares == 0, 0, scale * jnp.sqrt(nonzero(squares)))


def polar(v: Vector) -> tuple[Scalar, Vector]:
    """Return ‖v‖ and v/‖v‖. The direction of the zero vector is the zero vector."""
    length = norm(v)
    return length, jnp.sign(v) if v.shape == (1,) else v / nonzero(length)


def shortened(v: Vector, length: Scalar, radius: Number) -> Vector:
    """Scale `v` down to `radius` if its `length` is above that. Optax's clipping would overflow."""
    # An infinite radius must not meet v even in the branch not taken, or gradients are NaN.
    inside = length <= radius
    return jnp.where(inside, v, v / nonzero(length) * jnp.where(inside, 0, radius))


def orthogonal_part(w: Vector, target: Vector, direction: Vector) -> tuple[Scalar, Vector]:
    """Return the norm and direction of the component of w that is orthogonal to w − w*.

    w* has the same component. `direction` is the unit vector along w − w*.
    """
    # The shorter of the two loses less to rounding, and a second pass removes what the first left.
    v = jnp.where(jnp.abs(dot(w, direction)) < jnp.abs(dot(target, direction)), w, target)
    for _ in range(2):
        v = v - dot(v, direction) * direction
    return polar(v)


def gaussian_like(key: PRNGKeyArray, v: Vector) -> Vector:
    """Draw from N(0, I) in float32, so that both precisions see the same numbers."""
    return jax.random.normal(key, v.shape, jnp.float32).astype(v.dtype)


def nonzero(value: Scalar) -> Scalar:
    """Replace 0 by 1, so that a branch that is not taken makes no NaN, even in a gradient."""
    return jnp.where(value == 0, 1, value)


def epsilon(value: Float[Array, "..."]) -> float:
    """Return the machine epsilon of `value`'s precision."""
    return float(jnp.finfo(value.dtype).eps)


def to_bits(value: Float[Array, "..."]) -> Int[Array, "..."]:
    """Return a positive float's bits as an integer, a piecewise linear form of its log₂."""
    return jax.lax.bitcast_convert_type(value, np.dtype(f"i{value.dtype.itemsize}"))


def from_bits(bits: Int[Array, "..."]) -> Float[Array, "..."]:
    """Return the inverse of `to_bits`."""
    return jax.lax.bitcast_convert_type(bits, np.dtype(f"f{bits.dtype.itemsize}"))
