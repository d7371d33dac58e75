"""The compiled work on one tile of runs: the set-up and the scan over time."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray, UInt32

from ..checks import Scalar
from ..rates import Rates
from ..students import Student
from ..teachers import Teacher
from . import draws, reduction
from .draws import Stream
from .status import Status, code
from .stepping import State, advance, init

Fields = dict[str, Array]
"""Fields of `Runs`, by name."""

_LONGEST_BLOCK = 16


def begin(
    teacher: Teacher,
    student: Student,
    rates: Rates,
    w0: Float[Array, "d"],
    target: Float[Array, "d"],
    tol: Scalar,
    dim: int,
) -> State:
    """One run's first state, in the `dim` coordinates that the loop will use."""
    state = init(teacher, student, rates, w0, target, tol)
    return state if dim == len(w0) else reduction.project(teacher, student, state, dim)


def teach(
    teacher: Teacher,
    student: Student,
    rates: Rates,
    start: State,
    run: UInt32[Array, "runs"],
    key: PRNGKeyArray,
    steps: int,
    record: str,
) -> Fields:
    """Scan `advance` over time for a tile of runs, skipping ahead once all have stopped."""
    rates_axis = None if rates.count_runs(steps) is None else 0
    advance_all = jax.vmap(partial(advance, teacher, student), in_axes=(rates_axis, 0, None, 0, 0))
    noise_at = jax.vmap(partial(draws.uniform, key, Stream.RATES), in_axes=(0, None))
    keys_at = jax.vmap(partial(draws.part_keys, key), in_axes=(0, None))
    block = max(n for n in range(1, _LONGEST_BLOCK + 1) if steps % n == 0)
    Carry = tuple[State, Int[Array, ""], Float[Array, "runs"]]

    def recorded(state: State, lesson: Fields) -> Fields:
        fields = {} if record == "summary" else {"distance": state.distance}
        return fields | ({"weights": state.w, **lesson} if record == "full" else {})

    def one_step(carry: Carry, _: None) -> tuple[Carry, Fields]:
        state, t, noise = carry
        state, lesson = advance_all(rates, state, t, noise, keys_at(run, t))
        # Drawn a step ahead and carried, or XLA would hash again in every kernel that reads it.
        return (state, t + 1, noise_at(run, t + 1)), recorded(state, lesson._asdict())

    def run_block(carry: Carry) -> tuple[Carry, Fields]:
        return jax.lax.scan(one_step, carry, length=block)

    def skip_block(carry: Carry) -> tuple[Carry, Fields]:
        state, zero = carry[0], jnp.zeros_like(start.distance)
        nothing = {"x": jnp.zeros_like(state.w), "y": zero, "rate": zero, "factor": zero + 1}
        fields = recorded(state, nothing)
        return carry, jax.tree.map(
            lambda leaf: jnp.broadcast_to(leaf, (block, *leaf.shape)), fields
        )

    def one_block(carry: Carry, _: None) -> tuple[Carry, Fields]:
        running = jnp.any(carry[0].status == code(Status.RUNNING))
        return jax.lax.cond(running, run_block, skip_block, carry)

    first = (start, jnp.int32(0), noise_at(run, 0))
    (end, _, _), blocks = jax.lax.scan(one_block, first, length=steps // block)

    before = recorded(start, {})

    def by_run(name: str, field: Any) -> Array:
        field = field.reshape(steps, *field.shape[2:])
        field = jnp.concatenate([before[name][None], field]) if name in before else field
        return jnp.moveaxis(field, 0, 1)

    return {
        "status": end.status,
        "final_distance": end.distance,
        "initial_distance": start.distance,
        "steps_taken": end.steps_taken,
        "steps_to_tol": jnp.where(end.status == code(Status.CONVERGED), end.steps_taken, -1),
        **{name: by_run(name, field) for name, field in blocks.items()},
    }
