"""A conditional that stays cheap under `vmap`."""

from collections.abc import Callable
from typing import Any, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool

from ..gradients import select

_Tree = TypeVar("_Tree")


def rarely(
    needed: Bool[Array, ""],
    compute: Callable[[], _Tree],
    otherwise: _Tree,
    group: int | None = None,
) -> _Tree:
    """`compute()` if `needed`, else `otherwise`. No gradient passes through it.

    Under `vmap`, `lax.cond` would run `compute` for every run. This gathers the runs that need
    it, `group` at a time, so the others pay nothing. With no `group`, which suits cheap work, it
    is computed for all runs if any needs it.
    """
    closure, code = eqx.partition(eqx.filter_closure_convert(compute), eqx.is_array)

    def call(closure: Any) -> _Tree:
        return eqx.combine(closure, code)()

    @jax.custom_batching.custom_vmap
    def for_one(needed: Bool[Array, ""], otherwise: _Tree, closure: Any) -> _Tree:
        return jax.lax.cond(needed, lambda: call(closure), lambda: otherwise)

    @for_one.def_vmap
    def for_many(runs: int, batched: Any, needed: Any, otherwise: Any, closure: Any) -> Any:
        needed, otherwise = jax.tree.map(
            lambda leaf, has_runs: (
                leaf if has_runs else jnp.broadcast_to(leaf, (runs, *leaf.shape))
            ),
            (needed, otherwise),
            tuple(batched[:2]),
        )
        own, shared = eqx.partition(closure, batched[2])
        size = min(group or runs, runs)

        def for_each(own: Any, count: int) -> Any:
            return jax.vmap(lambda own: call(eqx.combine(own, shared)), axis_size=count)(own)

        def compute_all() -> Any:
            return jax.vmap(select)(needed, for_each(own, runs), otherwise)

        def gather_and_compute() -> Any:
            # Places past the last needy run point out of range, so their answers are dropped.
            queue = jnp.nonzero(needed, size=runs + -runs % size, fill_value=runs)[0]

            def serve(turn: Any, answers: Any) -> Any:
                rows = jax.lax.dynamic_slice_in_dim(queue, turn * size, size)
                gathered = jax.tree.map(lambda leaf: jnp.take(leaf, rows, 0, mode="clip"), own)
                new = for_each(gathered, size)
                return jax.tree.map(
                    lambda old, new: old.at[rows].set(new, mode="drop"), answers, new
                )

            return jax.lax.fori_loop(0, -(-jnp.sum(needed) // size), serve, otherwise)

        serve_all = compute_all if size == runs else gather_and_compute
        answers = jax.lax.cond(jnp.any(needed), serve_all, lambda: otherwise)
        return answers, jax.tree.map(lambda _: True, answers)

    return for_one(*jax.lax.stop_gradient((needed, otherwise, closure)))


@jax.custom_batching.custom_vmap
def for_any(flag: Bool[Array, ""]) -> Bool[Array, ""]:
    """`flag`, or under `vmap` whether any run has it. A loop on it has one counter for all runs."""
    return flag


for_any.def_vmap(lambda runs, batched, flag: (for_any(jnp.any(flag)), False))
