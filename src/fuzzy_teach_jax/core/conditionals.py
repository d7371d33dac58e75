"""A conditional whose costly branch stays cheap under `vmap` when few runs need it."""

from collections.abc import Callable
from typing import Any, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool

from .fusion import computed_once
from .gradients import select

Flag = Bool[Array, ""]
_Tree = TypeVar("_Tree")


def sparse_cond(
    needed: Flag,
    compute: Callable[[Flag], _Tree],
    otherwise: _Tree,
    share: float,
    limits: tuple[int, int] = (16, 2**31),
) -> _Tree:
    """Return `compute(True)` if `needed`, and else `otherwise`. No gradient passes through.

    Under `vmap`, `lax.cond` would compute both branches for every run. This gathers the runs that
    need `compute` into groups, and the others pay nothing.

    Args:
        needed: whether this run needs the costly branch.
        compute: the costly branch. It is given False in a group's padding, whose answers are
            dropped.
        otherwise: the answer for a run that does not need it.
        share: the size of a group, as a share of the batch.
        limits: the least and the greatest size of a group. A small group is slow per run, and a
            large one takes memory.
    """
    # With `jit` the branch is traced once, however deeply conditionals are nested.
    converted = eqx.filter_closure_convert(jax.jit(compute), needed)
    closure, code = eqx.partition(converted, eqx.is_array)

    def call(closure: Any, needed: Flag) -> _Tree:
        return eqx.combine(closure, code)(needed)

    @jax.custom_batching.custom_vmap
    def for_one(needed: Flag, otherwise: _Tree, closure: Any) -> _Tree:
        return jax.lax.cond(needed, lambda: call(closure, needed), lambda: otherwise)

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
        group = min(max(int(runs * share), limits[0]), limits[1], runs)
        for_each = jax.vmap(lambda own, needed: call(eqx.combine(own, shared), needed))

        if group == runs:
            answers = jax.lax.cond(
                for_any(jnp.any(needed)),
                lambda: jax.vmap(select)(needed, for_each(own, needed), otherwise),
                lambda: otherwise,
            )
        else:
            answers = _in_groups(for_each, own, needed, otherwise, group)
        return answers, jax.tree.map(lambda _: True, answers)

    return for_one(*jax.lax.stop_gradient((needed, otherwise, closure)))


def _in_groups(
    for_each: Callable[[Any, Array], _Tree], own: Any, needed: Array, answers: _Tree, group: int
) -> _Tree:
    """Update `answers` for the runs that are `needed`, at most `group` runs at a time.

    Place i of the group serves those of the runs i, i + group, i + 2·group, … that need it, in
    turn. Packing the runs tightly would take a cumulative sum, which costs more than most steps do.
    """
    runs = len(needed)
    waiting = jnp.where(needed, jnp.arange(runs, dtype=jnp.int32), runs)
    waiting = jnp.pad(waiting, (0, -runs % group), constant_values=runs).reshape(-1, group)

    def serve(turn: tuple[Array, _Tree]) -> tuple[Array, _Tree]:
        rows, answers = turn
        gathered = jax.tree.map(lambda leaf: jnp.take(leaf, rows, 0, mode="clip"), own)
        new = computed_once(for_each(computed_once(gathered), rows < runs))
        answers = jax.tree.map(lambda old, new: old.at[rows].set(new, mode="drop"), answers, new)
        return jnp.min(jnp.where(waiting > rows[None], waiting, runs), axis=0), answers

    first = jnp.min(waiting, axis=0), answers
    return jax.lax.while_loop(lambda turn: for_any(jnp.min(turn[0]) < runs), serve, first)[1]


@jax.custom_batching.custom_vmap
def for_any(flag: Flag) -> Flag:
    """Return `flag`, or under `vmap` whether it is true for any run.

    A loop with this as its test has one counter for all runs.
    """
    return flag


for_any.def_vmap(lambda runs, batched, flag: (for_any(jnp.any(flag)), False))
