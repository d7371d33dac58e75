"""Carrying out a checked request: set up, teach and lift, in tiles."""

import math
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from .. import checks, devices
from ..rates import Rates
from ..students import Student
from ..vectors import norm
from . import inputs, loop, reduction
from .inputs import Measures, Weights
from .stepping import split_or_share
from .tiles import over_runs, tile_size

RECORDS = ("summary", "distance", "full")


@dataclass(frozen=True)
class Sizes:
    """What the memory and the tiles depend on."""

    runs: int
    students: int
    dim: int
    steps: int
    record: str
    measures: int
    workspace: int
    """The floats that the teacher and the measures need for one student."""

    def recorded(self, dim: int) -> int:
        """The floats kept of one run."""
        per_step = {"summary": 0, "distance": 1, "full": 2 * dim + 4}[self.record]
        return self.students * (self.steps + 1) * (per_step and per_step + self.measures)

    def in_loop(self, dim: int) -> int:
        """The floats of one run that the loop works on."""
        return self.students * (dim + self.workspace) + self.recorded(dim) // 32


def conduct(
    audience: loop.Audience,
    parts: tuple[Any, Student, Rates],
    w0: Weights,
    target: Weights,
    lengths: dict[str, int | None],
    *,
    key: Any,
    steps: int,
    tol: Any,
    record: str,
    runs: int | None,
    first_run: int,
    measures: Measures | None,
    reduce: bool,
) -> dict[str, Any]:
    """The fields of the result. `lengths` has the runs axis of w0, target and rates, or None."""
    (teacher, student, rates), dtype, dim = parts, w0.dtype, w0.shape[-1]
    checks.choice("record", record, RECORDS)
    if dim == student.intercept:
        raise ValueError("with an intercept, w0 needs an entry for each feature and one more")
    inputs.require_held(student, w0, target)
    tol, key = inputs.tolerance(tol, dtype), inputs.one_key(key)
    runs = inputs.count_runs(runs, lengths)
    total, first_run = runs or 1, checks.count("first_run", first_run)
    labels = teacher.labels_for(student)
    probe = inputs.probe_losses(teacher, student, dtype)
    measures = inputs.measures(measures, student, dim, dtype)

    (start, start_axis), (goal, goal_axis), (rates, rates_axis) = (
        split_or_share(tree, length)
        for tree, length in zip((w0, target, rates), lengths.values(), strict=True)
    )
    students = w0.shape[-2] if audience is loop.CLASS else 1
    workspace = teacher.workspace(student) + _longest(measures)
    sizes = Sizes(total, students, dim, steps, record, len(measures), workspace)
    least = reduction.least_dim(teacher, student) if reduce and not measures else None
    loop_dim = min(dim, least or dim)
    traced = checks.is_traced((teacher, student, rates, w0, target, tol, key, probe, measures))

    def tile(floats_per_run: int) -> int | None:
        return None if traced else tile_size(total, floats_per_run)

    loop_tile = tile(sizes.in_loop(loop_dim))
    _require_memory(sizes, loop_dim, loop_tile or total, dtype)
    checks.count("steps", steps, most=2**31 - 1)
    checks.count("first_run + runs", first_run + total, most=2**32)
    run = (jnp if traced else np).arange(total, dtype=np.uint32) + np.uint32(first_run)
    axes = rates_axis, start_axis, goal_axis
    settings = run, key, measures, loop.Schedule(audience, steps, record, axes)
    setup_tile = tile(
        -(-students * dim // 4)
    )  # one pass over the vectors gains little from the cache
    setup = teacher, student, rates, start, goal, tol
    places: tuple[int | None, ...]  # of the runs axis in each argument

    if loop_dim == dim:
        if not traced:
            distance = over_runs(_distance, (start, goal), axes[1:], total, setup_tile, vmap=True)
            inputs.require_finite(distance, w0, target)
        places = None, None, *axes, None, 0, None, None, None
        fields = over_runs(
            loop.begin_and_teach, (*setup, *settings), places, total, loop_tile, vmap=False
        )
    else:
        places = None, None, *axes, None, None
        state = over_runs(
            loop.begin_reduced, (*setup, loop_dim), places, total, setup_tile, vmap=True
        )
        inputs.require_finite(state.distance, w0, target)
        # The loop no longer sees the starts and targets, so one compilation serves every layout.
        settings = *settings[:3], loop.Schedule(audience, steps, record, (rates_axis, 0, 0))
        places = None, None, rates_axis, 0, 0, None, None, None
        fields = over_runs(
            loop.teach, (*setup[:3], state, *settings), places, total, loop_tile, vmap=False
        )
        if record == "full":
            fields["weights"], fields["x"] = over_runs(
                reduction.lift,
                (start, goal, state.target, fields["weights"], fields["x"]),
                (start_axis, goal_axis, 0, 0, 0),
                total,
                tile(dim * (steps + 1)),
                vmap=True,
            )
    fields = fields if runs else jax.tree.map(lambda field: field[0], fields)
    fields = {name: field for name, field in fields.items() if jax.tree.leaves(field)}
    return {"labels": labels, **(fields if traced else jax.device_put(fields))}


def _distance(w0: Float[Array, "*students d"], target: Float[Array, "d"]) -> Array:
    return jnp.vectorize(norm, signature="(d)->()")(w0 - jnp.broadcast_to(target, w0.shape))


def _longest(tree: Any) -> int:
    return max((math.prod(np.shape(leaf)[:1]) for leaf in jax.tree.leaves(tree)), default=0)


def _require_memory(sizes: Sizes, loop_dim: int, tile: int, dtype: np.dtype) -> None:
    # What is kept exists twice while the tiles are joined, and a step has several temporaries.
    kept = 2 * sizes.runs * (16 * sizes.students + sizes.recorded(sizes.dim))
    at_once = min(sizes.runs, tile * (devices.cores() if devices.on_cpu() else 1))
    working = 4 * at_once * sizes.students * (loop_dim + sizes.workspace)
    smaller = (
        "" if sizes.record == "summary" else 'use record="summary", which keeps no curves, or '
    )
    devices.require_memory(
        (kept + working) * dtype.itemsize,
        f"{smaller}split the runs over several calls with first_run=",
    )
