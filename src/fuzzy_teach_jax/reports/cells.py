"""The cells of a sweep's grid: their names, and the single numbers that sum each one up."""

import json
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from ..sweeps import experiment_statistics
from ..sweeps.experiments import EXPERIMENTS
from ..sweeps.recording import MEASURES
from . import levels
from .batches import Results, as_cells


def is_teaching(results: xr.Dataset) -> bool:
    return results.attrs["experiment"] == "teaching"


def measures(results: xr.Dataset) -> dict[str, str]:
    """The meaning of each measure that was recorded, by its variable."""
    known = json.loads(results.attrs["measures"]) if "measures" in results.attrs else MEASURES
    return {name: meaning for name, meaning in known.items() if name in results}


def has_batches(results: xr.Dataset) -> bool:
    """Whether a step of any of these cells shows several examples."""
    return "batch_size" in results and bool((results["batch_size"] > 1).any())


def lessons(results: xr.Dataset) -> str:
    """What the steps of these cells count."""
    return "mini-batches" if has_batches(results) else "examples"


def run_count(results: xr.Dataset) -> int:
    """The runs that a cell's statistics cover in an experiment's report."""
    return results.sizes.get("run", int(results.attrs["runs"]))


def is_valid(results: xr.Dataset) -> xr.DataArray:
    """The cells that hold results. `Dataset.where` turns flags into floats, and some into NaN."""
    return results["valid"] == 1


def grid_axes(results: xr.Dataset) -> list[str]:
    return [str(dim) for dim in results["valid"].dims]


def members(results: xr.Dataset, axis: str) -> list[str]:
    """An axis's own name, and those of the lists that are tied to it."""
    along = (str(name) for name, values in results.coords.items() if values.dims == (axis,))
    return [axis, *(name for name in along if name != axis)]


def key_columns(results: xr.Dataset) -> list[str]:
    return [name for axis in grid_axes(results) for name in members(results, axis)]


def shown(value: object, digits: int = 6) -> str:
    return f"{value:.{digits}g}" if isinstance(value, float) else str(value)


def digits_apart(values: Iterable[object], least: int = 6) -> int:
    """The fewest digits, from `least` up, at which no two of `values` look alike."""
    apart = set(values)
    enough = (n for n in range(least, 17) if len({shown(v, n) for v in apart}) == len(apart))
    return next(enough, 17)


def valid_places(results: xr.Dataset, axes: Sequence[str], most: int) -> list[dict[str, int]]:
    """Up to `most` places along `axes` that hold a valid cell, evenly spread."""
    valid = is_valid(results).any([axis for axis in grid_axes(results) if axis not in axes])
    found = np.argwhere(valid.transpose(*axes).values)
    if len(found) > most:
        found = found[np.linspace(0, len(found) - 1, most).round().astype(int)]
    return [dict(zip(axes, index, strict=True)) for index in found.tolist()]


def summary(results: Results) -> pd.DataFrame:
    """The numbers that sum up each cell, as in `summary.csv`.

    `NAME_low` and `NAME_high` are the ends of the 95% confidence interval of `NAME`. A run that did
    not converge counts as needing infinitely many steps.

    Args:
        results: a sweep's results, which give a row for each valid cell; the `Runs` of one call,
            which give one row; or a dict of `Runs` by name, which gives a row for each.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> teacher, student = ft.teachers.Minimax(0.25, 0.75), ft.students.SGD(ft.losses.squared)
        >>> rates = {"slow": ft.rates.Constant(0.25), "middle": ft.rates.Constant(0.5)}
        >>> batches = {
        ...     name: ft.simulate(teacher, student, rate, [[1.0], [8.0]], [0.0], steps=4, tol=0.3)
        ...     for name, rate in rates.items()
        ... }
        >>> ft.reports.summary(batches).set_index("name")["median_steps"].to_dict()
        {'slow': 2.0, 'middle': 1.0}
    """
    results = as_cells(results)
    numbers, valid = per_cell(results), is_valid(results)
    names = [*key_columns(results), *map(str, numbers.data_vars)]
    return pd.DataFrame(
        {
            name: numbers[name].broadcast_like(valid).transpose(*valid.dims).values[valid.values]
            for name in names
        }
    )


def per_cell(results: xr.Dataset) -> xr.Dataset:
    """Every variable with one value for each cell, and those picked from the larger ones."""
    grid = set(grid_axes(results))
    found = _of_teaching(results) if is_teaching(results) else _of_experiment(results)
    taken = {*found, "valid", *(f"final_{name}_mean" for name in measures(results))}
    for name, variable in results.data_vars.items():
        if set(variable.dims) <= grid and name not in taken:
            found[str(name)] = variable
    return xr.Dataset(found, is_valid(results).coords)


def _of_teaching(results: xr.Dataset) -> dict[str, xr.DataArray]:
    found = {}

    def pick(name: str, meaning: str, source: str, **place: object) -> None:
        if source in results:
            found[name] = results[source].sel(place, drop=True).assign_attrs(long_name=meaning)
            for end in ("low", "high"):
                ends = results[f"{source}_interval"]
                found[f"{name}_{end}"] = ends.sel(place | {"end": end}, drop=True)

    for status in results["status_name"].values.tolist():
        name = status.lower()
        found[f"{name}_runs"] = results["status_count"].sel(status_name=status, drop=True)
        pick(f"{name}_share", f"share of runs {name}", "status_share", status_name=status)
    for level in levels.of_steps(results):
        meaning = f"{lessons(results)} needed by {level.percent}% of the runs"
        meaning = f"median {lessons(results)} needed" if level.is_median else meaning
        pick(level.column("steps"), meaning, "steps_quantile", quantile=level.share)
    pick("measured_rate", "measured factor per step", "measured_rate")
    middle = levels.middle(results)
    for name in ("final_distance", "final_mean_distance"):
        meaning = f"{middle.noun} {'of the ' * (not middle.is_median)}{name.replace('_', ' ')}"
        pick(middle.column(name), meaning, f"{name}_quantile", quantile=middle.share)
    for name, meaning in measures(results).items():
        pick(f"mean_final_{name}", f"mean last {meaning}", f"final_{name}_mean")
    return found


def _of_experiment(results: xr.Dataset) -> dict[str, xr.DataArray]:
    """Runs that were kept are tallied afresh: they may be a selection, or all that a file has."""
    experiment, found = EXPERIMENTS[results.attrs["experiment"]], {}
    statistics = _tallied(results) if "run" in results.dims else results
    meanings = experiment_statistics.meanings(experiment)
    # Columns keep their places in summary.csv, so those that were released first come first.
    first = [f"mean_{name}" for name in experiment.measured] + ["unsolved_runs", "largest_gap"]
    facts = [name for name, variable in experiment.variables.items() if not variable.per_run]
    for name in dict.fromkeys([*first, *facts, *meanings]):
        if name in facts:
            found[name] = results[name]
        elif name in meanings and not name.endswith("_interval"):
            found[name] = statistics[name].assign_attrs(long_name=meanings[name])
            for end in ("low", "high") if f"{name}_interval" in meanings else ():
                ends = statistics[f"{name}_interval"].sel(end=end, drop=True)
                found[f"{name}_{end}"] = ends.drop_attrs()
    return found


def _tallied(results: xr.Dataset) -> xr.Dataset:
    """The statistics of an experiment, from its runs."""
    experiment, valid = EXPERIMENTS[results.attrs["experiment"]], results["valid"]
    sizes = {"run": results.sizes["run"], **valid.sizes}
    runs = {
        name: results[name].variable.set_dims(sizes).values.reshape(sizes["run"], valid.size)
        for name in experiment_statistics.tallied(experiment)
    }
    tally = experiment_statistics.tally(experiment, runs)
    found = xr.Dataset(coords={"end": ["low", "high"]})
    for name, values in experiment_statistics.variables(experiment, tally).items():
        dims = (*valid.dims, "end")[: valid.ndim + values.ndim - 1]
        found[name] = dims, values.reshape(valid.shape + values.shape[1:])
    return found
