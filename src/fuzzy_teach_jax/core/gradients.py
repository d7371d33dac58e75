"""Custom derivatives for values found by a search, steps not taken, and reverse-only code."""

from collections.abc import Callable
from typing import Any, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Bool

from .checks import Scalar
from .vectors import Vector, nonzero

_Tree = TypeVar("_Tree")

HARMLESS_SCORE, HARMLESS_LABEL = 0.37, 1.0
"""A point at which losses are smooth. Many are singular at the (0, 0) of an example not shown."""


def implicit(condition: Callable[[Scalar], Scalar], solution: Scalar) -> Scalar:
    """Give `solution` the derivatives that hold `condition(solution)` fixed as parameters change.

    The parameters are whatever `condition` closes over. By the implicit function theorem the first
    derivative is that of a Newton step, and a second step makes the second derivative right too.
    `lax.custom_root` would lose the second inside a scan. If the condition does not depend on the
    solution, the derivatives are 0.
    """
    solution = jax.lax.stop_gradient(solution)
    miss, slope = jax.jvp(condition, (solution,), (jnp.ones_like(solution),))
    stride = jax.lax.stop_gradient(jnp.where(slope == 0, 0, 1 / nonzero(slope)))
    moved = solution - stride * _change(miss)
    return differentiated_as(solution, moved - stride * _change(condition(moved)))


def has_forward_mode(function: Callable[..., Scalar], *arguments: Scalar) -> bool:
    """Say whether `function` can be differentiated in forward mode, which a `custom_vjp` cannot."""
    return "custom_vjp" not in str(jax.make_jaxpr(function)(*arguments))


def by_reverse_mode(function: Callable[..., Scalar], *arguments: Scalar) -> Scalar:
    """Return `function(*arguments)`, with all its derivatives computed in reverse mode."""
    call = eqx.filter_closure_convert(function, *arguments), arguments
    numbers, rest = eqx.partition(call, eqx.is_inexact_array)
    vector, unravel = ravel_pytree(numbers)

    def evaluate(vector: Vector) -> Scalar:
        function, arguments = eqx.combine(unravel(vector), rest)
        return function(*arguments)

    return _with_jacobian(evaluate)(vector)


def _with_jacobian(function: Callable[[Vector], Array]) -> Callable[[Vector], Array]:
    @jax.custom_jvp
    def wrapped(vector: Vector) -> Array:
        # Under `vmap` a value must be batched if its tangent is, even where it is a constant.
        value = function(vector)
        return jnp.where(vector[0] > 0, value, value)

    @wrapped.defjvp
    def _(at: tuple[Vector], change: tuple[Vector]) -> tuple[Array, Array]:
        jacobian = _with_jacobian(jax.jacrev(function))(*at)
        return wrapped(*at), jnp.sum(jacobian * jnp.broadcast_to(*change, jacobian.shape), -1)

    return wrapped


def without_derivative(value: _Tree, name: str) -> _Tree:
    """Return `value`, but raise an error if it is differentiated. `stop_gradient` would give 0."""

    @jax.custom_jvp
    def same(value: _Tree) -> _Tree:
        return value

    @same.defjvp
    def _(at: Any, change: Any) -> Any:
        raise ValueError(f"{name} cannot be differentiated")

    return same(value)


def select(chosen: Bool[Array, ""], tree: _Tree, otherwise: Any) -> _Tree:
    """Apply `jnp.where` to every leaf. In reverse mode this blocks a NaN in the side not chosen."""
    return jax.tree.map(lambda one, other: jnp.where(chosen, one, other), tree, otherwise)


def differentiated_as(value: _Tree, stand_in: _Tree) -> _Tree:
    """Return `value` with the derivatives of `stand_in`, which is computed only if they are."""
    return jax.tree.map(
        lambda one, other: (
            _swap(jax.lax.stop_gradient(one), other) if eqx.is_inexact_array(one) else one
        ),
        value,
        stand_in,
    )


@jax.custom_jvp
def _swap(value: Array, stand_in: Array) -> Array:
    return value


@_swap.defjvp
def _swap_jvp(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
    value, stand_in = primals
    return value + _change(stand_in), tangents[1]


def _change(value: Array) -> Array:
    """Return 0, with the derivatives of `value`."""
    return jnp.where(jnp.isfinite(value), value - jax.lax.stop_gradient(value), 0)
