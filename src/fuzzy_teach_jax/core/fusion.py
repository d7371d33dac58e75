"""Hints to XLA's CPU compiler: which values share a kernel, and how to compile sooner.

On a CPU, XLA makes a kernel for each value that a step stores, and repeats in each the arithmetic
that they share. Every kernel also takes 10 to 30 ms to compile. On a GPU it fuses them by itself.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jaxtyping import Array

_Tree = TypeVar("_Tree")

QUICK_COMPILING: dict[str, Any] = (
    {"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 11) else {}
)
"""Options for XLA's older CPU kernels, which later versions of JAX lack. They compile in about half
the time, and are as fast on small arrays."""


def computed_once(values: _Tree) -> _Tree:
    """Return `values` unchanged, but make XLA store them and not compute them anew for each use.

    Values of equal size are computed by one kernel. No number and no derivative changes. A value
    that nothing reads is still computed.
    """
    leaves, structure = jax.tree.flatten(values)
    return jax.tree.unflatten(structure, _computed_once.bind(*leaves))


def _on_a_cpu(*values: Array) -> list[Array]:
    places = defaultdict(list)
    for place, value in enumerate(values):
        if value.size > 1 and not jnp.issubdtype(value.dtype, jax.dtypes.extended):
            places[value.size].append(place)
    stored = list(values)
    for group in places.values():
        for place, value in zip(group, _in_one_kernel([values[i] for i in group]), strict=True):
            stored[place] = jax.lax.reshape(value, values[place].shape)
    return stored


def _in_one_kernel(values: list[Array]) -> list[Array]:
    """Make one kernel compute all the `values`, by adding each entry to −0 in a joint reduction.

    A reduction is XLA's only CPU kernel with several outputs.
    """
    if len(values) == 1:  # `runtime.compiling` keeps XLA from dropping this barrier too early
        return jax.lax.optimization_barrier(values)
    zeros = [jnp.asarray(-0.0, value.dtype) for value in values]
    pairs = [
        jax.lax.pad(jax.lax.reshape(value, (value.size, 1)), zero, [(0, 0, 0), (1, 0, 0)])
        for value, zero in zip(values, zeros, strict=True)
    ]
    return jax.lax.reduce(pairs, zeros, add_each, (1,))


def add_each(first: Sequence[Array], second: Sequence[Array]) -> list[Array]:
    """Add two lists entry by entry. Reductions share this, since JAX keeps each reducer's trace."""
    return list(map(jnp.add, first, second))


# This is a primitive because the device, and the sizes after every `vmap`, are known only when the
# program is lowered.
_computed_once = Primitive("computed_once")
_computed_once.multiple_results = True
_computed_once.def_impl(lambda *values: list(map(jnp.asarray, values)))
_computed_once.def_abstract_eval(lambda *values: values)
ad.primitive_jvps[_computed_once] = lambda values, tangents: (computed_once(values), tangents)
batching.primitive_batchers[_computed_once] = lambda values, axes: (computed_once(values), axes)
mlir.register_lowering(_computed_once, lambda _, *values: values)
mlir.register_lowering(_computed_once, mlir.lower_fun(_on_a_cpu), platform="cpu")
