"""The cells of a sweep's grid: their names, and the single numbers that sum each one up."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd
import xarray as xr

from ..core.intervals import half_width
from ..sweeps.experiments import EXPERIMENTS
from ..sweeps.recording import MEASURES
from . import levels

_Report = TypeVar("_Report", bound=Callable[..., Any])


def of_a_sweep(report: _Report) -> _Report:
    """`report`, refusing a first argument that is not a sweep's results."""

    @functools.wraps(report)
    def checked(results: Any, *arguments: Any, **options: Any) -> Any:
        if not isinstance(results, xr.Dataset):
            raise ValueError(
                f"{report.__name__} takes the Dataset that ft.sweep or ft.sweeps.load returns, "
                f"not a {type(results).__name__}"
            )
        return report(results, *arguments, **options)

    return cast(_Report, checked)


def is_teaching(results: xr.Dataset) -> bool:
    return results.attrs["experiment"] == "teaching"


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


def described(results: xr.Dataset, place: dict[str, int]) -> list[str]:
    """`name = value` for each axis of `place`, and for each list that is tied to one."""
    return [
        f"{name} = {shown(values[index], digits_apart(values))}"
        for axis, index in place.items()
        for name in members(results, axis)
        for values in [results[name].values.tolist()]
    ]


def valid_places(results: xr.Dataset, axes: Sequence[str], most: int) -> list[dict[str, int]]:
    """Up to `most` places along `axes` that hold a valid cell, evenly spread."""
    valid = is_valid(results).any([axis for axis in grid_axes(results) if axis not in axes])
    found = np.argwhere(valid.transpose(*axes).values)
    if len(found) > most:
        found = found[np.linspace(0, len(found) - 1, most).round().astype(int)]
    return [dict(zip(axes, index, strict=True)) for index in found.tolist()]


@of_a_sweep
def summary(results: xr.Dataset) -> pd.DataFrame:
    """A row for each valid cell, as in `summary.csv`.

    `NAME_low` and `NAME_high` are the ends of the 95% confidence interval of `NAME`.
    """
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
    taken = {*found, "valid", *(f"final_{name}_mean" for name in MEASURES)}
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
        meaning = f"examples needed by {level.percent}% of the runs"
        meaning = "median examples needed" if level.is_median else meaning
        pick(level.column("steps"), meaning, "steps_quantile", quantile=level.share)
    pick("measured_rate", "measured factor per step", "measured_rate")
    middle = levels.middle(results)
    for name in ("final_distance", "final_mean_distance"):
        meaning = f"{middle.noun} {'of the ' * (not middle.is_median)}{name.replace('_', ' ')}"
        pick(middle.column(name), meaning, f"{name}_quantile", quantile=middle.share)
    for name, meaning in MEASURES.items():
        pick(f"mean_final_{name}", f"mean last {meaning}", f"final_{name}_mean")
    return found


def _of_experiment(results: xr.Dataset) -> dict[str, xr.DataArray]:
    found, runs = {}, results.sizes["run"]
    for name in EXPERIMENTS[results.attrs["experiment"]].measured:
        values = results[name].astype(float)
        mean = values.mean("run", skipna=False)
        half = half_width(((values - mean) ** 2).sum("run", skipna=False).values, runs)
        found[f"mean_{name}"] = mean.assign_attrs(long_name=f"mean {results[name].long_name}")
        found |= {f"mean_{name}_low": mean - half, f"mean_{name}_high": mean + half}
    if "converged" in results:
        found["unsolved_runs"] = (results["converged"] == 0).sum("run")
        found["largest_gap"] = results["gap"].max("run", skipna=False)
    return found
