"""Building a mini-batch from a pool greedily, one row at a time.

Each of the k rows is the unused one that scores best with the rows so far, for the step (1/k)·Σg.
The k best single rows, in contrast, can all be copies of one direction.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from ..core.checks import Scalar
from ..core.vectors import Vector, dot
from ..models.gradients import Column, Gradients
from ..solvers.forecast import Forecast, Rows
from ..students import Example, MiniBatch
from .rows import Row, least_row, over_blocks

Chosen = Int[Array, "size"]
Used = Bool[Array, "rows"]


def by_terms(forecast: Forecast, rows: Rows, size: int, block: int, kept: int) -> Chosen:
    """Choose the rows for a gradient step, from inner products of their gradients alone.

    ‖Σg‖² = ΣT₁ + 2Σ⟨gᵢ, gⱼ⟩ over the pairs, and T₂ adds up. The rows are scored `block` at a time,
    and their gradients are stored if there are at most `kept` rows.
    """
    t1, t2 = over_blocks(forecast.row_terms, rows, block)
    gradients = forecast.gradients(rows) if len(t1) <= kept else None

    def for_all(product: Callable[[Gradients], Column]) -> Column:
        if gradients is not None:
            return product(gradients)
        return over_blocks(lambda some: product(forecast.gradients(some)), rows, block)

    decay = forecast.decay
    on_decay = None if decay is None else for_all(lambda g: g.along(decay)) + dot(decay, decay) / 2
    # These are T₁ and T₂ of the rows so far, and each row's ⟨g, Σg⟩.
    Sums = tuple[Scalar, Scalar, Column]

    def pick(sums: Sums, used: Used, chosen: Chosen, place: Row) -> tuple[Row, Sums]:
        with_t1, with_t2 = sums[0] + 2 * sums[2] + t1, sums[1] + t2
        costs = forecast.weighed(with_t1 / size**2, with_t2 / size)
        row = least_row(lambda costs: costs, (_unused(costs, used),), len(costs))
        one = forecast.gradients(jax.tree.map(lambda column: column[row][None], rows))
        crosses = sums[2] + for_all(lambda g: g.against(one))
        if on_decay is not None:
            crosses += on_decay + on_decay[row]
        return row, (with_t1[row], with_t2[row], crosses)

    zero = jnp.zeros((), t1.dtype)
    return _one_at_a_time(pick, (zero, zero, jnp.zeros_like(t1)), len(t1), size)


def by_trial(forecast: Forecast, rows: Rows, size: int, block: int) -> Chosen:
    """Choose the rows for any other update rule, by trying the step with each row.

    If the rule needs the examples and not just their gradient, the row that is tried fills all the
    places left in the batch.
    """
    student, w = forecast.student, forecast.w

    def share(x: Array, y: Array) -> Vector:
        return student.gradient(w, Example(x, y)) / size

    def pick(so_far: Any, used: Used, chosen: Chosen, place: Row) -> tuple[Row, Any]:
        def cost(x: Array, y: Array) -> Scalar:
            if student.reads_only_gradient:
                gradient = so_far + share(x, y)
                return forecast.change_to(lambda rate: student.after_gradient(w, gradient, rate))
            fill = jax.vmap(lambda is_set, old, new: jnp.where(is_set, old, new), (0, 0, None))
            is_set = jnp.arange(size) < place
            batch = MiniBatch(fill(is_set, rows.x[chosen], x), fill(is_set, rows.y[chosen], y))
            return forecast.change_of(batch)

        def costs(x: Array, y: Array, used: Used) -> Column:
            return _unused(jax.vmap(cost)(x, y), used)

        row = least_row(costs, (rows.x, rows.y, used), block)
        return row, None if so_far is None else so_far + share(rows.x[row], rows.y[row])

    first = jnp.zeros_like(w) if student.reads_only_gradient else None
    return _one_at_a_time(pick, first, len(rows.x), size)


def _unused(costs: Column, used: Used) -> Column:
    """Give used rows an infinite cost, and keep that of a row that overflows just below it."""
    largest = jnp.finfo(costs.dtype).max
    return jnp.where(used, jnp.inf, jnp.where(costs < largest, costs, largest))


def _one_at_a_time(
    pick: Callable[..., tuple[Row, Any]], first: Any, rows: int, size: int
) -> Chosen:
    def turn(carry: tuple[Any, Used, Chosen], place: Row) -> tuple[Any, None]:
        _, used, chosen = carry
        row, sums = pick(*carry, place)
        used |= jnp.arange(rows, dtype=jnp.int32) == row
        return (sums, used, chosen.at[place].set(row)), None

    start = first, jnp.zeros(rows, bool), jnp.zeros(size, jnp.int32)
    return jax.lax.scan(turn, start, jnp.arange(size, dtype=jnp.int32))[0][2]
