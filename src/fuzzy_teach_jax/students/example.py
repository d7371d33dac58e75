"""What a teacher shows."""

from typing import NamedTuple

import jax
from jaxtyping import Array, Bool, Float, Int

from ..core.checks import Number


class Example(NamedTuple):
    """What a teacher shows, and what it expects of it."""

    x: Float[Array, "*features"]
    y: Number | Float[Array, "*outputs"]
    factor: Number = float("nan")
    """The most that ‖w⁺ − w*‖/‖w − w*‖ can be for the rates the teacher believes in."""
    stalled: bool | Bool[Array, ""] = False
    """No example makes worst-case progress, so the run ends with none shown."""
    row: Int[Array, "*size"] | None = None
    """The row of a pool that x is, or is a multiple of."""

    @property
    def is_batch(self) -> bool:
        return False


class MiniBatch(Example):
    """Several examples, whose gradients one step averages. x, y and row lead with their axis."""

    __slots__ = ()

    @property
    def is_batch(self) -> bool:
        return True


def first_of(batch: Example) -> Example:
    """The example that a mini-batch of one holds."""
    x, y, row = jax.tree.map(lambda leaf: leaf[0], (batch.x, batch.y, batch.row))
    return Example(x, y, batch.factor, batch.stalled, row)


def copies_of(example: Example, size: int) -> Example:
    """The mini-batch whose gradient is that of one example."""
    x, y = (jax.lax.broadcast(one, [size]) for one in (example.x, example.y))
    return MiniBatch(x, y, example.factor, example.stalled)
