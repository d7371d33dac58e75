"""Decompositions of small matrices that are safe under `vmap`, and differentiable at ties."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from . import hardware
from .vectors import epsilon

_times = partial(jnp.matmul, precision=jax.lax.Precision.HIGHEST)


def eigh(matrix: Float[Array, "k k"]) -> tuple[Float[Array, "k"], Float[Array, "k k"]]:
    """Return `jnp.linalg.eigh(matrix)`, with no derivative."""
    return _one_by_one(jnp.linalg.eigh, matrix)


@jax.custom_jvp
def right_singular(matrix: Float[Array, "m n"]) -> tuple[Float[Array, "r"], Float[Array, "r n"]]:
    """Return the singular values in descending order, and the right singular vectors as rows.

    The values have no derivative. The largest entry of each vector is positive.
    """
    _, values, vectors = _one_by_one(partial(jnp.linalg.svd, full_matrices=False), matrix)
    largest = jnp.take_along_axis(vectors, jnp.argmax(jnp.abs(vectors), 1, keepdims=True), 1)
    return values, vectors * jnp.sign(largest)


@right_singular.defjvp
def _(at: tuple[Array], change: tuple[Array]) -> tuple[Any, Any]:
    """Differentiate by first-order perturbation of MᵀM. JAX's own rule is NaN if values tie."""
    (values, vectors), (m,), (dm,) = right_singular(*at), at, change
    images = _times(vectors, m.T)
    squares = jnp.sum(images * images, axis=1)
    moved = _times(images, dm) + _times(_times(vectors, dm.T), m)
    within = _times(moved, vectors.T)

    def inverse(gaps: Array) -> Array:
        is_apart = jnp.abs(gaps) > 8 * epsilon(gaps) * squares[0]
        return jnp.where(is_apart, 1 / jnp.where(is_apart, gaps, 1), 0)

    turn = _times(within * inverse(squares[:, None] - squares[None]), vectors)
    outside = (moved - _times(within, vectors)) * inverse(squares)[:, None]
    return (values, vectors), (jnp.zeros_like(values), turn + outside)


def least_squares(matrix: Float[Array, "m n"], b: Float[Array, "m k"]) -> Float[Array, "n k"]:
    """Return M⁺·b by the singular values of M, since MᵀM would square its condition number."""
    cut = 2 * max(matrix.shape) * float(jnp.finfo(matrix.dtype).eps)
    inverse = _one_by_one(partial(jnp.linalg.pinv, rtol=cut), matrix)
    solution = _times(inverse, b)
    # One step on the normal equations gives the first derivative in M, and does not move the value.
    slope = _times(matrix.T, b - _times(matrix, solution))
    return solution + _times(inverse, _times(inverse.T, slope - jax.lax.stop_gradient(slope)))


def _one_by_one(decompose: Callable[[Array], Any], matrix: Array) -> Any:
    """Decompose `matrix`. Under `vmap` on a CPU, the runs' matrices are taken one after another.

    Given a batch, JAX makes one of its threads wait for the others. Once several tiles have put
    every thread in that wait, the process hangs.
    """
    in_turn = jax.custom_batching.sequential_vmap(lambda one: decompose(one))
    return (in_turn if hardware.current().is_cpu else decompose)(jax.lax.stop_gradient(matrix))
