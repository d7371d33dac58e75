"""Drawing and scoring the rows of a table, for the example sets that are made from one."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from ..core.checks import Scalar
from ..core.conditionals import for_any

Row = Int[Array, ""]
Table = Float[Array, "rows features"]


def random_row(key: PRNGKeyArray, rows: int) -> Row:
    """Draw a row's index, alike for every set and precision, and apart from `key`'s other uses."""
    return jax.random.randint(jax.random.fold_in(key, 1), (), 0, rows, jnp.int32)


def random_rows(key: PRNGKeyArray, rows: int, size: int) -> Int[Array, "size"]:
    """Draw `size` different rows uniformly, by Floyd's algorithm."""
    tops = jnp.arange(rows - size, rows, dtype=jnp.int32)
    draws = jax.random.randint(jax.random.fold_in(key, 1), (size,), 0, tops + 1, jnp.int32)

    def settle(place: Row, chosen: Int[Array, "size"]) -> Int[Array, "size"]:
        is_taken = jnp.any(chosen == draws[place])
        return chosen.at[place].set(jnp.where(is_taken, tops[place], draws[place]))

    return jax.lax.fori_loop(0, size, settle, jnp.full(size, -1, jnp.int32))


def require_rows_for(size: int, rows: int) -> None:
    if size > rows:
        raise ValueError(
            f"a batch of size {size:,} is larger than its pool of {rows:,} rows, and no row is "
            "shown twice in one batch"
        )


def over_blocks(work: Callable[[Any], Any], columns: Any, block: int) -> Any:
    """Compute `work(columns)`, which returns columns too, for `block` rows at a time."""
    rows = len(columns[0])
    if block >= rows:
        return work(columns)

    def on(start: Row) -> Any:
        return work(jax.tree.map(lambda c: jax.lax.dynamic_slice_in_dim(c, start, block), columns))

    def joined(blocks: Array) -> Array:
        return jnp.concatenate([blocks[:-1].ravel(), blocks[-1, -rows % block :]])

    return jax.tree.map(joined, jax.lax.map(on, _starts(rows, block)))


def _starts(rows: int, block: int) -> Int[Array, "blocks"]:
    """Return each block's first row. The last block overlaps, so that all have one shape."""
    return jnp.minimum(jnp.arange(0, rows, block, dtype=jnp.int32), rows - block)


def take(rows: Any, row: Row) -> Array:
    return jnp.asarray(rows)[row]


def least_row(costs: Callable[..., Float[Array, "block"]], columns: Any, block: int) -> Row:
    """Find the first row of least cost, giving `costs` a `block` of rows of `columns` at a time."""
    rows = len(columns[0])
    block = min(block, rows, 2**24)  # Float32 can count up to 2²⁴.

    def least_in(start: Any) -> tuple[Array, Row]:
        cost = costs(*(jax.lax.dynamic_slice_in_dim(column, start, block) for column in columns))
        cost = jnp.where(jnp.isnan(cost), jnp.inf, jax.lax.stop_gradient(cost))
        least = jnp.min(cost)
        place = jax.lax.platform_dependent(cost, least, cpu=_first_to_reach, default=_argmin)
        return least, start + place

    if block == rows:
        return least_in(0)[1]
    least, places = jax.lax.map(least_in, _starts(rows, block))
    return places[jnp.argmin(least)]


def _argmin(cost: Float[Array, "block"], least: Scalar) -> Row:
    return jax.lax.argmin(cost, 0, jnp.int32)


def _first_to_reach(cost: Float[Array, "block"], least: Scalar) -> Row:
    """Compute `_argmin` as a minimum of floats, which on a CPU is several times faster.

    XLA may compute the costs again for this pass and round them differently, so that none reaches
    the `least`. Then `_argmin` decides.
    """
    places = jnp.where(cost <= least, jnp.arange(len(cost), dtype=jnp.float32), jnp.inf)
    first = jnp.min(places)
    return jax.lax.cond(
        for_any(jnp.isinf(first)), lambda: _argmin(cost, least), lambda: first.astype(jnp.int32)
    )
