"""The entry point: check the request, then set up, teach and lift in tiles."""

from collections.abc import Sequence
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike, Float, PRNGKeyArray

from .. import checks, devices
from ..checks import Number
from ..rates import Rates
from ..students import Student
from ..teachers import Teacher
from . import inputs, loop, reduction
from .result import Runs
from .tiles import over_runs, tile_size

RECORDS = ("summary", "distance", "full")


def simulate(
    teacher: Teacher,
    student: Student,
    rates: Rates,
    w0: Float[ArrayLike, "*runs d"] | Sequence[Any],
    target: Float[ArrayLike, "*runs d"] | Sequence[Any],
    *,
    key: PRNGKeyArray | None = None,
    steps: int = 50,
    tol: Number = 0.0,
    record: Literal["summary", "distance", "full"] = "distance",
    runs: int | None = None,
    first_run: int = 0,
    reduce: bool = True,
) -> Runs:
    """Teach a batch of students, each until it stops or has seen `steps` examples.

    Args:
        teacher: chooses the examples, from what it believes about the rate.
        student: learns from them.
        rates: the rates that the student really uses.
        w0: the starts, (d,) or (runs, d). Its dtype sets the precision.
        target: the targets, which broadcast with `w0`.
        key: the source of all draws; `jax.random.key(0)` if None.
        steps: the most examples that a run is shown.
        tol: a run has converged once ‖w − target‖ ≤ tol.
        record: `"summary"` keeps how each run ended, `"distance"` adds the distance at each step,
            and `"full"` adds the weights, examples, rates and worst-case factors.
        runs: repeats a single start this many times, with different draws.
        first_run: the index of the first run, for splitting one batch over several calls.
        reduce: False keeps to full vectors even where the reduction to d = 1 or 2 is exact.

    Raises:
        ValueError: for bad input or a record that would not fit in memory, before any teaching.
    """
    steps = checks.count("steps", steps)
    checks.choice("record", record, RECORDS)
    w0, target = inputs.weights(w0, target, batches=True)
    dtype, dim = w0.dtype, w0.shape[-1]
    teacher, student, rates = inputs.parts(teacher, student, rates, dtype)
    tol, key = inputs.tolerance(tol, dtype), inputs.one_key(key)
    lengths = {
        "w0": len(w0) if w0.ndim == 2 else None,
        "target": len(target) if target.ndim == 2 else None,
        "rates": rates.count_runs(steps),
    }
    runs = inputs.count_runs(runs, lengths)
    total = runs or 1
    first_run = checks.count("first_run", first_run)
    labels = teacher.labels_for(student)
    probe = inputs.probe_losses(teacher, student, dtype)

    loop_dim = min(dim, reduction.least_dim(teacher, student) or dim) if reduce else dim
    _require_memory(total, steps, dim, loop_dim, record, dtype)
    checks.count("steps", steps, most=2**31 - 1)
    checks.count("first_run + runs", first_run + total, most=2**32)
    traced = checks.is_traced((teacher, student, rates, w0, target, tol, key, probe))

    def tile(floats_per_run: int) -> int | None:
        return None if traced else tile_size(total, floats_per_run)

    (start, start_axis), (goal, goal_axis), (rates, rates_axis) = (
        _split_or_share(tree, length)
        for tree, length in zip((w0, target, rates), lengths.values(), strict=True)
    )
    state = over_runs(
        loop.begin,
        (teacher, student, rates, start, goal, tol, loop_dim),
        (None, None, rates_axis, start_axis, goal_axis, None, None),
        total,
        tile(-(-dim // 4)),  # one pass over the vectors gains little from the cache
        vmap=True,
    )
    inputs.require_finite(state.distance, w0, target)

    run = (jnp if traced else np).arange(total, dtype=np.uint32) + np.uint32(first_run)
    fields = over_runs(
        loop.teach,
        (teacher, student, rates, state, run, key, steps, record),
        (None, None, rates_axis, 0, 0, None, None, None),
        total,
        tile(loop_dim + _recorded_floats(steps, loop_dim, record) // 32),
        vmap=False,
    )
    if loop_dim < dim and record == "full":
        fields["weights"], fields["x"] = over_runs(
            reduction.lift,
            (start, goal, state.target, fields["weights"], fields["x"]),
            (start_axis, goal_axis, 0, 0, 0),
            total,
            tile(dim * (steps + 1)),
            vmap=True,
        )
    fields = {name: field if runs else field[0] for name, field in fields.items()}
    return Runs(labels=labels, **(fields if traced else jax.device_put(fields)))


def _split_or_share(tree: Any, length: int | None) -> tuple[Any, int | None]:
    """`tree` and its runs axis. An axis of length 1 is dropped, which broadcasts it."""
    if length == 1:
        return jax.tree.map(lambda leaf: leaf[0], tree), None
    return tree, None if length is None else 0


def _recorded_floats(steps: int, dim: int, record: str) -> int:
    return {"summary": 0, "distance": steps + 1, "full": (steps + 1) * (2 * dim + 4)}[record]


def _require_memory(
    runs: int, steps: int, dim: int, loop_dim: int, record: str, dtype: np.dtype
) -> None:
    # Everything exists twice while the tiles are joined.
    floats = 2 * runs * (16 + 2 * loop_dim + _recorded_floats(steps, dim, record))
    smaller = "" if record == "summary" else 'use record="summary", which keeps no curves, or '
    devices.require_memory(
        floats * dtype.itemsize, f"{smaller}split the runs over several calls with first_run="
    )
