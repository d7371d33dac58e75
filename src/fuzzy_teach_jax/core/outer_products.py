"""The squared norm of a function's results, without forming those that are outer products."""

import math
from collections.abc import Callable
from itertools import islice
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import JaxprEqn, Literal
from jaxtyping import Array

from .checks import Scalar

_ONLY_MOVE_ENTRIES = ("transpose", "reshape", "squeeze")


def sum_of_squares(function: Callable[[], list[Array]]) -> Scalar:
    """Return Σ‖r‖² over the arrays r that `function` returns.

    The gradient of a matrix that acts once on one vector is c·aᵀ, whose squared norm is ‖c‖²‖a‖².
    Such a result is found in the jaxpr, and its two factors are computed in its place.
    """
    traced = jax.make_jaxpr(function)()
    made_by = {result: equation for equation in traced.jaxpr.eqns for result in equation.outvars}
    factors = [_factors(result, made_by) for result in traced.jaxpr.outvars]
    of_factors = traced.jaxpr.replace(outvars=[one for some in factors for one in some])
    squares: Any = (jnp.sum(one * one) for one in jax.core.eval_jaxpr(of_factors, traced.consts))
    return jnp.asarray(sum(math.prod(islice(squares, len(some))) for some in factors))


def _factors(result: Any, made_by: dict[Any, JaxprEqn]) -> list[Any]:
    """Return values whose squared norms multiply to that of `result`."""
    equation = None if isinstance(result, Literal) else made_by.get(result)
    if equation is None:
        return [result]
    if equation.primitive.name in _ONLY_MOVE_ENTRIES:
        return _factors(equation.invars[0], made_by)
    return list(equation.invars) if _is_outer_product(equation, result) else [result]


def _is_outer_product(equation: JaxprEqn, result: Any) -> bool:
    """Say whether `equation` is a product that sums over no axis, and so is an outer product."""
    if equation.primitive.name != "dot_general":
        return False
    operands: list[Any] = [one.aval for one in equation.invars]
    is_exact = all(one.dtype == result.aval.dtype for one in operands)
    return is_exact and result.aval.size == math.prod(one.size for one in operands)
