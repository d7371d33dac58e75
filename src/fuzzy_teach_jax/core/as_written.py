"""Arithmetic that rounds in compiled code as it does outside `jit`.

XLA turns t/n into t·(1/n), and fuses a product with the next sum. Then 1 − t/n is about ±2·10⁻⁸ at
t = n. That is harmless in most code, but a schedule which ends at 0 would end above or below it.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Literal
from jaxtyping import Array, Int


def as_written(function: Callable[[Int[Array, ""]], Any], t: Int[Array, ""]) -> Array:
    """Return the number `function(t)`, with every product and quotient rounded by itself."""
    traced = jax.make_jaxpr(lambda t: function(t))(t)  # JAX would reuse a trace of `function`
    # For t ≥ 0 this is 0, which the compiler cannot know. Adding it hides a number's origin.
    zero = jnp.minimum(t, 0)
    return _evaluated(traced, [t], zero)[0]


def _evaluated(traced: Any, arguments: Sequence[Any], zero: Int[Array, ""]) -> list[Any]:
    jaxpr = traced.jaxpr
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*traced.consts, *arguments], strict=True))

    def read(atom: Any) -> Any:
        return atom.val if isinstance(atom, Literal) else values[atom]

    for equation in jaxpr.eqns:
        primitive, inputs = equation.primitive, list(map(read, equation.invars))
        if primitive.name == "div":
            inputs[1] = inputs[1] + zero.astype(equation.invars[1].aval.dtype)
        if primitive.name == "jit":
            outputs: Any = _evaluated(equation.params["jaxpr"], inputs, zero)
        else:
            outputs = primitive.bind(*inputs, **primitive.get_bind_params(equation.params))
        if primitive.name == "mul":
            outputs = outputs + zero.astype(equation.outvars[0].aval.dtype)
        values.update(zip(equation.outvars, jax.tree.leaves(outputs), strict=True))
    return list(map(read, jaxpr.outvars))
