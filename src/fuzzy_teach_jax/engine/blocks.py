"""The loop over time, in blocks of steps. It tests whether to go on only between blocks.

A GPU waits for the host at every conditional, and at every turn of a loop whose length is not a
constant. So there a block has a fixed length, and is first tried with steps that have no branch.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from ..core.gradients import select
from ..core.hardware import Hardware

Record = Any
"""A pytree of arrays with a leading axis of runs. A block's has an axis of steps before that."""
Step = Callable[[Any, Int[Array, ""]], tuple[Any, Record]]
"""A function from the states of all runs and the time t to their next states and their record."""
Idle = Callable[[Any], Record]
"""A function from the states to what is recorded of them when no step is taken."""


class Shortcut(NamedTuple):
    """A step with no branch, which is right for most runs."""

    step: Step
    has_failed: Callable[[Any, Any], Bool[Array, "runs"]]
    """A function of the states before and after a block, which marks the runs it got wrong."""


class _At(NamedTuple):
    state: Any
    t: Int[Array, ""]


@dataclass(frozen=True)
class Blocks:
    """A loop of `steps` steps, which ends early once `goes_on(state)` is false."""

    step: Step
    shortcut: Shortcut | None
    goes_on: Callable[[Any], Bool[Array, ""]]
    steps: int
    device: Hardware

    @property
    def length(self) -> int:
        """The steps of one block. On a GPU the last block may reach past the end."""
        usual = self.device.block_steps
        if self.device.is_cpu:
            return max(n for n in range(1, usual + 1) if self.steps % n == 0)
        if self.steps < 2 * usual:
            return max(self.steps, 1)
        return min(range(usual, 2 * usual), key=lambda n: self.steps % n > 0)

    def run(self, state: Any, idle: Idle, differentiable: bool) -> tuple[Any, Record]:
        """Run the loop, and return the last state and steps + 1 records.

        The first record, and any after an early end, are made by `idle`.
        """
        if self.device.is_cpu and not differentiable:
            return self._in_place(state, idle)
        if differentiable or jax.tree.leaves(idle(state)) or self.length == self.steps:
            return self._scanned(state, idle)
        first = _At(state, jnp.int32(0))
        return jax.lax.while_loop(self._is_open, lambda at: self._block(at)[0], first).state, {}

    def _is_open(self, at: _At) -> Array:
        return self.goes_on(at.state) & (at.t < self.steps)

    def _in_place(self, state: Any, idle: Idle) -> tuple[Any, Record]:
        """Run with each step writing straight into the record, in loops of variable length."""

        def write(tables: Record, record: Record, t: Array) -> Record:
            put = partial(jax.lax.dynamic_update_index_in_dim, index=t + 1, axis=0)
            return jax.tree.map(put, tables, record)

        def step(t: Array, done: tuple[Any, Record]) -> tuple[Any, Record]:
            state, record = self.step(done[0], t)
            return state, write(done[1], record, t)

        def block(done: tuple[_At, Record]) -> tuple[_At, Record]:
            (state, t), tables = done
            end = t + jnp.minimum(self.device.block_steps, self.steps - t)
            state, tables = jax.lax.fori_loop(t, end, step, (state, tables))
            return _At(state, end), tables

        first = _At(state, jnp.int32(0)), _copies(idle(state), self.steps + 1)
        (state, t), tables = jax.lax.while_loop(lambda done: self._is_open(done[0]), block, first)
        if jax.tree.leaves(rest := idle(state)):
            end = jnp.int32(self.steps)
            tables = jax.lax.fori_loop(t, end, lambda t, tables: write(tables, rest, t), tables)
        return state, tables

    def _scanned(self, state: Any, idle: Idle) -> tuple[Any, Record]:
        length = self.length
        count = -(-self.steps // length)

        def skip(at: _At) -> tuple[_At, Record]:
            return at, _copies(idle(at.state), length)

        def block(at: _At, _: None) -> tuple[_At, Record]:
            if count == 1:  # there is nothing to skip ahead to, and the branch would be compiled
                return self._block(at)
            return jax.lax.cond(self.goes_on(at.state), self._block, skip, at)

        def joined(first: Array, blocks: Array) -> Array:
            later = blocks.reshape(count * length, *first.shape)[: self.steps]
            return jnp.concatenate([first[None], later])

        last, records = jax.lax.scan(block, _At(state, jnp.int32(0)), length=count)
        return last.state, jax.tree.map(joined, idle(state), records)

    def _block(self, at: _At) -> tuple[_At, Record]:
        if self.shortcut is None:
            state, record = self._repeated(self.step, at)
        else:
            tried = self._repeated(self.shortcut.step, at)
            failed = self.shortcut.has_failed(at.state, tried[0])

            def redone() -> tuple[Any, Record]:
                # Only the failed runs take the new answer, so that no run's rounding depends on its
                # batch.
                again, for_runs = self._repeated(self.step, at), jax.vmap(select)
                records = jax.vmap(for_runs, (None, 0, 0), axis_size=self.length)
                return for_runs(failed, again[0], tried[0]), records(failed, again[1], tried[1])

            state, record = jax.lax.cond(failed.any(), redone, lambda: tried)
        return _At(state, at.t + jnp.minimum(self.length, self.steps - at.t)), record

    def _repeated(self, step: Step, start: _At) -> tuple[Any, Record]:
        def turn(flat: _At, _: None) -> tuple[_At, Record]:
            at = in_shape(flat)
            if self.steps % self.length == 0:
                state, record = step(*at)
            else:  # past the end, the last step is taken again and dropped
                state, record = step(at.state, jnp.minimum(at.t, self.steps - 1))
                state = select(at.t < self.steps, state, at.state)
            return squeezed(_At(state, at.t + 1)), record

        # On a line, w has the shape (runs, 1). A GPU gives such arrays kernels of their own.
        squeezed = partial(jax.tree.map, jnp.squeeze)

        def in_shape(flat: _At) -> _At:
            return jax.tree.map(lambda leaf, like: leaf.reshape(jnp.shape(like)), flat, start)

        end, record = jax.lax.scan(turn, squeezed(start), length=self.length)
        return in_shape(end).state, record


def _copies(record: Record, count: int) -> Record:
    return jax.tree.map(lambda leaf: jax.lax.broadcast(leaf, [count]), record)
