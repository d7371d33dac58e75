"""Running a plan, cell by cell and chunk by chunk, into a labelled dataset."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import numpy as np
import xarray as xr

from .. import devices
from ..engine import Status, inputs, simulate
from ..engine.draws import Stream
from . import bands, results
from .plan import Cell, Plan

_MOST_CHUNK_FLOATS = 2**24
_PER_RUN = ("status", "final_distance", "initial_distance", "steps_to_tol", "steps_taken")


def run_plan(plan: Plan, advance: Callable[[int], None] = lambda runs: None) -> xr.Dataset:
    """The results of every cell. `advance` is told of each finished chunk's number of runs."""
    kept = bands.kept_steps(plan.steps)
    dataset = results.empty(plan, kept)
    for cell in plan.cells:
        with jax.enable_x64(cell.dtype == np.float64):
            for name, values in _run_cell(cell, kept[kept <= cell.steps], advance).items():
                # A cell with fewer steps than the longest fills only the start of its bands.
                place: Any = (*cell.index, *map(slice, np.shape(values)))
                dataset[name].values[place] = values
    return dataset


def _run_cell(cell: Cell, kept: np.ndarray, advance: Callable[[int], None]) -> dict[str, Any]:
    # Both words of the seed, where `jax.random.key` would drop the upper one in float32.
    key = inputs.one_key(np.array(divmod(cell.seed, 2**32), np.uint32))
    most = 2**14 if devices.on_cpu() else 2**18  # enough to fill the device
    most = max(1, min(most, _MOST_CHUNK_FLOATS // (cell.steps + 2 * cell.dim)))
    chunk = -(-cell.runs // -(-cell.runs // most))
    histogram, pieces, log_shrink = bands.Bands(kept), [], 0.0

    for done in range(0, cell.runs, chunk):
        # The last chunk reaches back, so that every chunk has the shape that is compiled.
        first = min(done, cell.runs - chunk)
        rows, new = range(first, first + chunk), slice(done - first, None)
        target = cell.target.rows(key, Stream.TARGETS, rows, cell.dim, cell.dtype)
        runs = simulate(
            cell.teacher,
            cell.student,
            _rates_for(cell, rows),
            cell.start.rows(key, Stream.STARTS, rows, cell.dim, cell.dtype),
            target,
            key=key,
            steps=cell.steps,
            tol=cell.tol,
            record="distance",
            runs=chunk,
            first_run=first,
        )
        piece = {name: np.asarray(getattr(runs, name))[new] for name in _PER_RUN}
        histogram.add(np.asarray(runs.distance)[new])
        log_shrink += _log_shrink(piece, np.broadcast_to(target, (chunk, cell.dim))[new])
        pieces.append(piece)
        advance(len(piece["status"]))

    fields = {name: np.concatenate([piece[name] for piece in pieces]) for name in _PER_RUN}
    # A stalled run stands still for the rest of its steps, or its few good ones would flatter it.
    stalled = fields["status"] == Status.STALLED
    elapsed = np.where(stalled, cell.steps, fields["steps_taken"]).sum(dtype=np.int64)
    lowest_rate, highest_rate = cell.rates.span
    return fields | {
        "relative_distance": histogram.quantiles(),
        "measured_rate": np.exp(log_shrink / elapsed) if elapsed else np.nan,
        "rho": getattr(cell.teacher, "rho", np.nan),
        "lowest_rate": lowest_rate,
        "highest_rate": highest_rate,
        "labels": runs.labels or "",
        "valid": True,
    }


def _rates_for(cell: Cell, rows: range) -> Any:
    if cell.rates.count_runs(cell.steps) in (None, 1):
        return cell.rates
    return jax.tree.map(
        lambda leaf: leaf[rows.start : rows.stop] if eqx.is_array(leaf) else leaf, cell.rates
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
