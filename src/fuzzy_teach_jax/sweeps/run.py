"""Running a plan, cell by cell and chunk by chunk, into a labelled dataset."""

from collections.abc import Callable, Iterator
from operator import itemgetter
from typing import Any

import equinox as eqx
import jax
import numpy as np
import xarray as xr

from .. import devices
from ..engine import Runs, Status, inputs, simulate, teach_classroom
from ..engine.draws import Stream
from . import bands, results
from .experiments import Trial
from .plan import Plan
from .points import Values
from .summaries import by_run
from .teaching import Cell

_MOST_CHUNK_FLOATS = 2**24
_MOST_TRIAL_RUNS = 1024

Advance = Callable[[int], None]


def run_plan(plan: Plan, advance: Advance = lambda runs: None) -> xr.Dataset:
    """The results of every cell. `advance` is told of each finished chunk's number of runs."""
    dataset = results.empty(plan)
    for cell in plan.cells:
        devices.make_room_to_compile()
        # Both words of the seed, where `jax.random.key` would drop the upper one in float32.
        key = inputs.one_key(np.array(divmod(cell.seed, 2**32), np.uint32))
        with jax.enable_x64(cell.dtype == np.float64):
            run = _run_trial if isinstance(cell, Trial) else _run_cell
            for name, values in (run(cell, key, dataset, advance) | {"valid": True}).items():
                # A cell with fewer steps than the longest fills only the start of its bands.
                place: Any = (*cell.index, *map(slice, np.shape(values)))
                dataset[name].values[place] = values
    return dataset


def _chunks(runs: int, most: int) -> Iterator[tuple[range, slice]]:
    """The runs of each chunk, and those of them that are new.

    The last chunk reaches back, so that every chunk has the shape that is compiled.
    """
    chunk = -(-runs // -(-runs // max(1, most)))
    for done in range(0, runs, chunk):
        first = min(done, runs - chunk)
        yield range(first, first + chunk), slice(done - first, None)


def _run_trial(trial: Trial, key: Any, dataset: xr.Dataset, advance: Advance) -> dict[str, Any]:
    pieces = []
    for rows, new in _chunks(trial.runs, _MOST_TRIAL_RUNS):
        found = trial.measure(runs=len(rows), key=key, first_run=rows.start)
        pieces.append({k: np.broadcast_to(v, len(rows))[new] for k, v in found.items()})
        advance(len(rows[new]))
    joined = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
    return {k: v if "run" in dataset[k].dims else v[0].item() for k, v in joined.items()}


def _run_cell(cell: Cell, key: Any, dataset: xr.Dataset, advance: Advance) -> dict[str, Any]:
    kept = dataset["step"].values[dataset["step"].values <= cell.steps]
    floats = (cell.students or 1) * (cell.steps * (1 + len(cell.measures)) + 2 * cell.dim)
    most = 2**14 if devices.on_cpu() else 2**18  # enough to fill the device
    tallies: dict[str, Any] = {"relative_distance": bands.Bands(kept)}
    tallies |= {"relative_mean_distance": bands.Bands(kept)} if cell.students else {}
    tallies |= {name: bands.Means(kept) for name in cell.measures}
    pieces, log_shrink = [], 0.0

    for rows, new in _chunks(cell.runs, min(most, _MOST_CHUNK_FLOATS // floats)):
        target = cell.target.rows(key, Stream.TARGETS, rows, (cell.dim,), cell.dtype)
        runs = _teach(cell, key, rows, target)
        piece, curves = by_run(jax.tree.map(itemgetter(new), jax.device_get(runs)), cell.keeps_rows)
        for name, tally in tallies.items():
            tally.add(curves[name])
        log_shrink += _log_shrink(piece, np.broadcast_to(target, (len(rows), cell.dim))[new])
        pieces.append(piece)
        advance(len(piece["status"]))

    fields = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
    # A stalled run stands still for the rest of its steps, or its few good ones would flatter it.
    stalled = fields["status"] == Status.STALLED
    elapsed = np.where(stalled, cell.steps, fields["steps_taken"]).sum(dtype=np.int64)
    for name, tally in tallies.items():
        if name in cell.measures:
            fields[name], fields[f"{name}_error"] = tally.mean_and_error()
        else:
            fields[name] = tally.quantiles()
    if isinstance(cell.target, Values) and len(cell.target.values) == 1:
        at_target = inputs.in_precision((cell.measures, cell.student, target[0]), cell.dtype)
        fields |= {f"target_{name}": f(*at_target[1:]) for name, f in at_target[0].items()}
    has_rows = hasattr(getattr(cell.teacher, "examples", None), "x")
    can_reach_rho = cell.student.is_plain and not cell.students and not has_rows
    lowest_rate, highest_rate = cell.rates.span
    return fields | {
        "measured_rate": np.exp(log_shrink / elapsed) if elapsed else np.nan,
        "rho": getattr(cell.teacher, "rho", np.nan) if can_reach_rho else np.nan,
        "lowest_rate": lowest_rate,
        "highest_rate": highest_rate,
        "labels": runs.labels or "",
        **({"rows_used": cell.data} if cell.data else {}),
    }


def _teach(cell: Cell, key: Any, rows: range, target: np.ndarray) -> Runs:
    shape = (cell.students, cell.dim) if cell.students else (cell.dim,)
    rates = cell.rates
    if not cell.students and rates.batch_shape(cell.steps) not in ((), (1,)):
        cut = itemgetter(slice(rows.start, rows.stop))
        rates = jax.tree.map(lambda leaf: cut(leaf) if eqx.is_array(leaf) else leaf, rates)
    return (teach_classroom if cell.students else simulate)(
        cell.teacher,
        cell.student,
        rates,
        cell.start.rows(key, Stream.STARTS, rows, shape, cell.dtype),
        target,
        key=key,
        steps=cell.steps,
        tol=cell.tol,
        record="distance",
        runs=len(rows),
        first_run=rows.start,
        measures=cell.measures,
    )


def _log_shrink(piece: dict[str, np.ndarray], target: np.ndarray) -> float:
    """Σ log(‖δ_T‖/‖δ₀‖). A run that rounded onto its target counts as one rounding error short."""
    moved = piece["steps_taken"] > 0
    info = np.finfo(target.dtype)
    least = np.maximum(info.eps / 2 * np.abs(target[moved]).max(axis=1), info.tiny)
    final, initial = (
        piece[name][moved].astype(float) for name in ("final_distance", "initial_distance")
    )
    return float(np.sum(np.log(np.where(final > 0, final, least)) - np.log(initial)))
