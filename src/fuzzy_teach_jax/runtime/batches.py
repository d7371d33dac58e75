"""Running a batch: checking it, setting it up, and teaching it in tiles."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ..core import checks, hardware
from ..core.identity import Identity
from ..core.precision import full_precision
from ..core.printing import described
from ..core.programs import call_compiled
from ..core.tracing import would_trace
from ..engine import draws, loop
from ..engine.setting import BatchSetting, Setting
from ..engine.stepping import split_or_share
from ..rates import Rates
from ..students import Student
from . import cautions, devices, identities, inputs, memory
from .compiling import compiler_options
from .inputs import Measures, Weights
from .sizes import Sizes
from .stopping import Stop
from .tiles import over_tiles, tile_size

RECORDS = ("summary", "distance", "full")

Tiling = Callable[[int], int | None]
"""A function from one run's floats to the runs of a tile. None means all runs, in this thread."""


def run_request(
    stepper: loop.Stepper,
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
) -> loop.Fields:
    """Check a call of `simulate` or `teach_classroom`, run it, and return the result's fields.

    `lengths` has the number of runs in each of w0, target and rates, or None where it is shared.
    """
    (teacher, student, rates), dtype, dim = parts, w0.dtype, w0.shape[-1]
    checks.choice("record", record, RECORDS)
    if dim == student.intercept:
        raise ValueError("with an intercept, w0 needs an entry for each feature and one more")
    inputs.require_held(student, w0, target)
    tol, key = inputs.tolerance(tol, dtype), draws.words_of(key)
    runs = inputs.count_runs(runs, lengths)
    total = runs or 1
    labels = teacher.labels_for(student)
    inputs.require_losses(teacher, student, dtype)
    measures = inputs.measures(measures, student, dim, dtype)
    start_shape = w0.shape[lengths["w0"] is not None :]
    sizes = Sizes.of(teacher, student, measures, start_shape, steps, record, reduce)
    identity = Identity.of_all(identities.of_parts(*parts, measures, sizes, dtype).values())
    traced = identity.is_traced or would_trace((*parts, w0, target, tol, key, measures))
    if not traced:
        teacher.require_steps(steps)

    def tiling(floats_per_run: int) -> int | None:
        return None if traced else tile_size(total, floats_per_run)

    given = {"w0": w0, "target": target, "rates": rates}
    split = {name: split_or_share(tree, lengths[name]) for name, tree in given.items()}
    w0, target, rates = (tree for tree, _ in split.values())
    own = {name for name, (_, axis) in split.items() if axis is not None}
    # The runs' indices are made after the check of memory, since they may be too many for it.
    later: Any = None
    batch = BatchSetting.of(
        Setting(teacher, student, rates, measures, tol, key, later, w0, target),
        Setting._make(name in own and eqx.is_array for name in Setting._fields),
    )
    memory.require_for(batch, sizes, total, tiling(sizes.in_loop) or total)
    checks.count("steps", steps, most=2**31 - 1)
    run = inputs.run_indices(runs, first_run, jnp if traced else np)
    batch = batch._replace(own=batch.own._replace(run=run))
    with Stop() as stop, full_precision():
        batch = surveyed(batch, dtype, total * steps)
        fields = run_batch(stepper, batch, identity, sizes, tiling, stop, traced)
    found = () if traced else cautions.of_runs(teacher, student, fields)
    if record == "full":
        xp = jnp if traced else devices.array_module()
        fields["target"] = xp.broadcast_to(xp.array(target), (total, dim))
    fields = fields if runs else jax.tree.map(lambda field: field[0], fields)
    return {
        "labels": labels,
        "cautions": found,
        "batch_size": next(iter(teacher.batch_shape), None) if {"x", "row"} & {*fields} else None,
        "has_model": "x" in fields and not student.has_one_score,
        **(fields if traced else jax.device_put(fields)),
    }


def surveyed(batch: BatchSetting, dtype: np.dtype, student_steps: int) -> BatchSetting:
    """Return the batch with its teacher holding the survey of its curves, if it needs one."""
    whole = batch.whole
    teacher = whole.teacher.prepared_for(whole.student, dtype, student_steps)
    return batch if teacher is whole.teacher else batch.with_teacher(teacher)


def run_batch(
    stepper: loop.Stepper,
    batch: BatchSetting,
    identity: Identity,
    sizes: Sizes,
    tiling: Tiling,
    stop: Stop,
    traced: bool = False,
) -> loop.Fields:
    """Teach a batch whose parts are checked, `surveyed` and in one precision. Return its fields."""
    settings = loop.Loop(stepper, sizes.steps, sizes.record, traced, hardware.current())
    switch = None if traced else stop.switch
    whole, is_quick = batch.whole, sizes.loop_dim == 1 < sizes.dim and not traced
    tries = sizes.trials > 0

    def run(work: Any, tile: BatchSetting, *more: Any, dim: int = sizes.dim) -> Any:
        code = identity if tile.shared.student else Identity()  # a tile may hold no parts
        floats = sizes.students * (dim + sizes.workspace)
        options = {} if traced else compiler_options(tile.runs, floats, sizes.steps)
        how: Any = {"identity": code, "options": options}
        with nullcontext() if traced else memory.fitted(work, tile, *more, has_blocks=tries, **how):
            return call_compiled(work, tile, *more, **how)

    def in_tiles(work: Any, size: int | None, batch: BatchSetting, *per_run: Any) -> Any:
        """Call `work(tile, *rows)` for each tile, and join the answers."""
        arguments, axes = (*batch, per_run), (0, None, 0)
        return over_tiles(
            lambda *of: work(BatchSetting(*of[:2]), *of[2]),
            arguments,
            axes,
            batch.runs,
            size,
            sizes.steps,
        )

    def teach_from(state: Any, tile: BatchSetting) -> loop.Fields:
        # The loop does not see the starts and targets, so one compilation serves every layout.
        parts = tile.without("w0", "target")
        fields = run(loop.teach, parts, state, settings, switch, dim=sizes.loop_dim)
        return fields | ({"target": state.target} if sizes.record == "full" else {})

    def teach_reduced(tile: BatchSetting) -> loop.Fields:
        if is_quick:
            fields = devices.awaited(teach_from(run(loop.begin_on_line, tile), tile))
            if not devices.array_module().isnan(fields["initial_distance"]).any():
                return fields
        state = run(loop.begin_reduced, tile, sizes.loop_dim)
        inputs.require_finite(state.distance, whole.w0, whole.target)
        return teach_from(state, tile)

    vectors = batch.without("teacher", "student", "rates", "measures")
    if sizes.loop_dim == sizes.dim:
        # A single pass gains little from the cache, so its tiles are larger.
        one_pass = tiling(-(-sizes.students * sizes.dim // 4))
        distance = in_tiles(partial(run, loop.distances), one_pass, vectors)
        inputs.require_finite(distance, whole.w0, whole.target)
        fields = in_tiles(
            lambda tile: run(loop.begin_and_teach, tile, settings, switch),
            tiling(sizes.in_loop),
            batch,
        )
    else:
        fields = in_tiles(teach_reduced, tiling(sizes.in_loop), batch)
        if sizes.record == "full":
            found = fields.pop("target"), fields["weights"], fields["x"]
            size = tiling(sizes.dim * (sizes.steps + 1))
            fields["weights"], fields["x"] = in_tiles(
                partial(run, loop.lift), size, vectors, *found
            )
    if (refused := fields.pop("refused_rate")) is not None:
        _require_valid_rates(batch, np.asarray(refused), fields["steps_taken"])
    return {name: field for name, field in fields.items() if jax.tree.leaves(field)}


def _require_valid_rates(
    batch: BatchSetting,
    refused: Float[np.ndarray, "runs *students"],
    steps_taken: Int[Array, "runs *students"],
) -> None:
    """Refuse a batch in which a run drew an invalid rate. For other runs `refused` holds 0."""
    if not refused.any():
        return
    row, *seat = place = tuple(np.argwhere(refused)[0])
    rates = eqx.combine(jax.tree.map(lambda leaf: leaf[row], batch.own.rates), batch.shared.rates)
    student = f" for student {seat[0]}" if seat else ""
    raise ValueError(
        f"the rate process {described(rates)} drew the rate {refused[place]:g}{student} at "
        f"t = {steps_taken[place]} of run {batch.own.run[row]}; a rate must be finite and not "
        "negative, so bound it in `draw`, for example with jnp.clip"
    )
