"""The `Runs` of direct calls as the cells of a sweep, so that one set of reports serves both."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from jaxtyping import Float

from ..core import checks
from ..core.intervals import quantile_ranks
from ..engine import Status
from ..engine.advice import stored
from ..runtime.result import Runs
from ..sweeps import statistics
from ..sweeps.config import QUANTILES
from ..sweeps.summaries import PER_RUN, by_run
from ..sweeps.tallies import Counts, Moments

Results = xr.Dataset | Runs | Mapping[str, Runs]
"""A sweep's results, the runs of one call, or those of several calls by name."""

_DIMS = {
    "steps_histogram": ("status_name", "examples"),
    "status_count": ("status_name",),
    "status_share": ("status_name",),
    "steps_quantile": ("quantile",),
    "measured_rate": (),
}


def as_cells(results: Results) -> xr.Dataset:
    """A sweep's results as they are, `Runs` as one cell, and several along the axis `name`."""
    if isinstance(results, xr.Dataset):
        if "experiment" not in results.attrs or "valid" not in results:
            raise ValueError(
                "this Dataset is not a sweep's results; if it comes from runs.to_xarray(), "
                "pass the runs themselves"
            )
        return results
    batches: Mapping[Any, Any] = results if isinstance(results, Mapping) else {"": results}
    if not batches or not all(isinstance(runs, Runs) for runs in batches.values()):
        odd = next((one for one in batches.values() if not isinstance(one, Runs)), results)
        raise ValueError(
            "reports take what ft.sweep, ft.simulate or ft.teach_classroom returns, or a dict of "
            f"Runs by name, not {'an empty' if odd is batches else 'a'} {type(odd).__name__}"
        )
    if len(names := list(dict.fromkeys(map(str, batches)))) < len(batches):
        raise ValueError("two of these batches have the same name")
    has_class = any(runs.is_classroom for runs in batches.values())
    cells = [_cell(runs, has_class) for runs in batches.values()]
    meanings = {
        _variable(name): str(name)
        for runs in batches.values()
        for name in runs.final_measures or ()
    }
    if isinstance(results, Mapping):
        gaps = {"steps_histogram": 0}
        found = xr.concat(cells, "name", data_vars="all", join="outer", fill_value=gaps)
        found = found.assign_coords(name=np.array(names, object))
    else:
        (found,) = cells
    most = int(found["status_count"].sum("status_name").max())
    return found.assign_attrs(experiment="teaching", runs=most, measures=json.dumps(meanings))


def _variable(measure: object) -> str:
    """A prefix keeps a user's measure from replacing one of the sweep's own variables."""
    return f"measure_{measure}"


def _cell(runs: Runs, has_class: bool) -> xr.Dataset:
    """The statistics that a sweep stores for a cell. Its quantiles are exact, with no bins."""
    if checks.is_traced(runs):
        raise ValueError("these runs are traced; report them outside jit, vmap or grad")
    if not runs:
        raise ValueError("there is nothing to report: this batch has no runs")
    ends, curves = _by_run(runs, has_class)
    steps = int(runs.origin.steps if runs.origin else ends["steps_taken"].max())
    steps = steps if runs.distance is None else runs.distance.shape[-1] - 1
    totals = {
        "endings": Counts.of(ends["status"].astype(np.int64) * (steps + 1) + ends["steps_taken"]),
        "progress": Moments.of(_progress(runs, ends, steps)),
    }
    found: dict[str, Any] = {"valid": True, "labels": runs.labels or "", **_facts(runs)}
    for name, values in statistics.variables(totals, np.array([steps])).items():
        plain = name.removesuffix("_interval")
        found[name] = _DIMS[plain] + ("end",) * (name != plain), values

    def add(name: str, dims: tuple[str, ...], estimate: Any, interval: Any) -> None:
        found[name], found[f"{name}_interval"] = (dims, estimate), ((*dims, "end"), interval)

    for name, curve in curves.items():
        if name.startswith(_variable("")):
            total = Moments.of(curve.T)
            add(f"final_{name}_mean", (), total.mean[-1], total.interval[-1])
            if runs.distance is not None:
                add(name, ("step",), total.mean, total.interval)
            continue
        add(f"final_{name}_quantile", ("quantile",), *_quantiles(curve[-1]))
        if runs.distance is not None:
            away = curve[:, curve[0] > 0]  # a run that starts on its target has no ratio
            add(f"relative_{name}", ("quantile", "step"), *_quantiles(away / away[0]))
    coordinates = {
        "quantile": list(QUANTILES),
        "step": np.arange(steps + 1),
        "examples": np.arange(steps + 1),
        "status_name": [status.name for status in Status],
        "end": ["low", "high"],
    }
    return xr.Dataset(found, coordinates)


def _by_run(runs: Runs, has_class: bool) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """How each run ended, and its curves with the steps first. A summary has only the last step."""

    def flat(field: Any) -> np.ndarray:
        return np.asarray(field).reshape(-1, *np.shape(field)[len(runs.shape) :])

    if runs.distance is None:
        last = {_variable(name): one for name, one in (runs.final_measures or {}).items()}
        curves = {n: flat(v)[None] for n, v in (last | {"distance": runs.final_distance}).items()}
    else:
        whole = {_variable(name): one for name, one in (runs.measures or {}).items()}
        whole["distance"] = runs.distance
        curves = {name: np.moveaxis(flat(curve), -1, 0) for name, curve in whole.items()}
    ends, joined = by_run({name: flat(getattr(runs, name)) for name in PER_RUN}, curves)
    if has_class:
        joined.setdefault("mean_distance", joined["distance"])
    return (
        {name: np.asarray(values) for name, values in ends.items()},
        {name: np.asarray(curve, float) for name, curve in joined.items()},
    )


def _facts(runs: Runs) -> dict[str, Any]:
    """What a sweep reads off a cell's parts."""
    origin = runs.origin
    lowest, highest = origin.span if origin else (np.nan, np.nan)
    return {
        "rho": origin.rho if origin and not runs.is_classroom else np.nan,
        "lowest_rate": lowest,
        "highest_rate": highest,
        "conditions": stored(origin.conditions) if origin else "",
        "batch_size": int(np.prod(origin.teacher.batch_shape)) if origin else runs.batch_size or 1,
    }


def _progress(runs: Runs, ends: dict[str, np.ndarray], steps: int) -> Float[np.ndarray, "runs 3"]:
    """Each run's log(‖δ_T‖/‖δ₀‖), its steps and their sum, as `sweeps/tallying.py` has them."""
    # A run on its target is one rounding error short of it. Only a full record knows the target.
    size = ends["initial_distance"] if runs.target is None else np.abs(runs.target).max(axis=-1)
    info = np.finfo(runs.dtype)
    least = np.maximum(np.ravel(size).astype(float) * info.eps / 2, info.tiny)
    final, first = (
        np.log(np.where(ends[name] > 0, ends[name], least))
        for name in ("final_distance", "initial_distance")
    )
    elapsed = np.where(ends["status"] == Status.STALLED, steps, ends["steps_taken"])
    return np.stack([final - first, elapsed, final - first + elapsed], axis=1)


def _quantiles(
    values: Float[np.ndarray, "*rows runs"],
) -> tuple[Float[np.ndarray, "quantile *rows"], Float[np.ndarray, "quantile *rows 2"]]:
    """Order statistics and their 95% intervals. With too few runs, an end is 0 or infinite."""
    if not (runs := values.shape[-1]):
        unknown = np.full((len(QUANTILES), *values.shape[:-1], 2), np.nan)
        return unknown[..., 0], unknown
    widths = [(0, 0)] * (values.ndim - 1) + [(1, 1)]
    ranked = np.pad(np.sort(values), widths, constant_values=(0, np.inf))
    found = np.stack([ranked[..., list(quantile_ranks(share, runs))] for share in QUANTILES])
    return found[..., 1], found[..., ::2]
