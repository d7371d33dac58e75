"""What a teacher shows."""

from typing import NamedTuple

import jax
from jaxtyping import Array, Bool, Float, Int

from ..core.checks import Number


class Example(NamedTuple):
    """One example that a teacher shows, with what the teacher expects of it.

    Args:
        x: the input.
        y: its label.
        factor: the most that ‖w⁺ − w*‖/‖w − w*‖ can be for the rates that the teacher believes in,
            or NaN if it promises nothing.
        stalled: whether no example makes worst-case progress. The run then ends, and this example
            is not shown.
        row: the index of the pool's row that x is, or is a multiple of.
    """

    x: Float[Array, "*features"]
    y: Number | Float[Array, "*outputs"]
    factor: Number = float("nan")
    stalled: bool | Bool[Array, ""] = False
    row: Int[Array, "*size"] | None = None

    @property
    def is_batch(self) -> bool:
        return False


class MiniBatch(Example):
    """Several examples that are shown in one step, whose gradients the student averages.

    Args:
        x: the inputs, with a leading axis of examples.
        y: their labels, with the same leading axis.
        factor: the worst-case factor of the whole step, as for `Example`.
        stalled: whether the run ends because nothing helps, as for `Example`.
        row: each example's index in its pool, if they come from one.
    """

    __slots__ = ()

    @property
    def is_batch(self) -> bool:
        return True


def first_of(batch: Example) -> Example:
    """Return the example that a mini-batch of one holds."""
    x, y, row = jax.tree.map(lambda leaf: leaf[0], (batch.x, batch.y, batch.row))
    return Example(x, y, batch.factor, batch.stalled, row)


def copies_of(example: Example, size: int) -> Example:
    """Return a mini-batch of `size` copies of an example, which has that example's gradient."""
    x, y = (jax.lax.broadcast(one, [size]) for one in (example.x, example.y))
    return MiniBatch(x, y, example.factor, example.stalled)
