"""One number of each cell, over two axes of the grid."""

import itertools
import textwrap
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm, Normalize
from matplotlib.figure import Figure

from ..core import checks
from ..core.printing import counted
from ..sweeps.axes import axis_name
from ..sweeps.experiments import EXPERIMENTS
from . import levels
from .cells import (
    digits_apart,
    grid_axes,
    is_teaching,
    is_valid,
    members,
    of_a_sweep,
    per_cell,
    shown,
    valid_places,
)
from .panels import MOST_PANELS, add_title, label_narrow_log, new_figure, panel_title
from .text import literal

_MOST_TICKS, _MOST_WRITTEN = 12, 8


@of_a_sweep
def plot_heat_map(
    results: xr.Dataset,
    axes: Axes,
    variable: str | None = None,
    x: str | None = None,
    y: str | None = None,
) -> None:
    """A column of `summary` over the two axes that `results` has left, with a colour bar.

    The default is `"median_steps"` for teaching, or the nearest of the sweep's quantiles, and else
    the experiment's first mean. A masked cell is white. An infinite value, as where most runs never
    converged, is grey.
    """
    x, y = two_axes(results, x, y)
    others = [axis for axis in grid_axes(results) if axis not in (x, y)]
    if long := [axis for axis in others if results.sizes[axis] > 1]:
        raise ValueError(
            f"a heat map has two axes, so pick one value of {' and '.join(long)} first, "
            f"as in results.isel({long[0]}=0)"
        )
    numbers = per_cell(results).where(is_valid(results)).squeeze(others)
    known = [str(name) for name, one in numbers.data_vars.items() if one.dtype.kind == "f"]
    name = checks.choice("variable", variable or _usual(results)[0], known)
    _plot(numbers[name], axes, x, y, _scale(numbers[name].values, name))


@of_a_sweep
def heat_map_figure(results: xr.Dataset, x: str | None = None, y: str | None = None) -> Figure:
    """The main numbers side by side, with a row for each place along the other axes."""
    x, y = two_axes(results, x, y)
    numbers, usual = per_cell(results).where(is_valid(results)), _usual(results)
    names = [name for name in usual if np.isfinite(numbers[name]).any()][:3] or usual[:1]
    others = [axis for axis in grid_axes(results) if axis not in (x, y)]
    places = valid_places(results, others, MOST_PANELS // len(names))
    figure, panels = new_figure(len(places), len(names))
    figure.set_layout_engine("constrained", wspace=0.08)
    for axes, (place, name) in zip(panels, itertools.product(places, names), strict=True):
        # A column's panels share one scale, so that equal colours are equal numbers.
        scale = _scale(np.array([numbers[name].isel(one) for one in places]), name)
        _plot(numbers[name].isel(place), axes, x, y, scale)
        axes.set_title(panel_title(results, place), fontsize=10)
    title = f"{counted(int(results.attrs['runs']), 'run')} in each cell."
    if is_teaching(results) and usual[0] in names and np.isinf(numbers[usual[0]]).any():
        middle = levels.middle(results)
        share = "half" if middle.is_median else middle.word
        title += f" Grey: fewer than {share} of the runs converged."
    title += " White: low > high." * (not is_valid(results).all())
    add_title(figure, title, sum(int(is_valid(results).isel(p).sum()) for p in places), results)
    return figure


def long_axes(results: xr.Dataset) -> list[str]:
    """Those with more than one value, the longest first."""
    long = [axis for axis in grid_axes(results) if results.sizes[axis] > 1]
    return sorted(long, key=lambda axis: -results.sizes[axis])


def two_axes(results: xr.Dataset, x: str | None, y: str | None) -> tuple[str, str]:
    """Those asked for, by any of their tied names, and else the longest."""
    if len(long := long_axes(results)) < 2:
        raise ValueError(f"a heat map needs two axes, and these results have {len(long)}")
    homes = {name: axis for axis in long for name in members(results, axis)}
    x, y = (
        name and homes[checks.choice("axis", name if name in homes else axis_name(name), homes)]
        for name in (x, y)
    )
    if x and x == y:
        raise ValueError(f"x and y are both the axis {x}")
    free = (axis for axis in long if axis not in (x, y))
    return x or next(free), y or next(free)


def _usual(results: xr.Dataset) -> list[str]:
    if is_teaching(results):
        column = levels.middle(results).column
        return [column("steps"), "converged_share", "measured_rate", column("final_distance")]
    return [f"mean_{name}" for name in EXPERIMENTS[results.attrs["experiment"]].measured]


def _scale(values: np.ndarray, name: str) -> Normalize:
    finite = values[np.isfinite(values)]
    if name.endswith("_share") or not finite.size:
        return Normalize(0, 1)
    low, high = finite.min(), finite.max()
    if high - low <= 1e-5 * abs(high):  # rounding would be stretched over all the colours
        return Normalize(low - (abs(low) / 20 or 1), high + (abs(high) / 20 or 1))
    return (LogNorm if 0 < 30 * low < high else Normalize)(low, high)


def _plot(values: xr.DataArray, axes: Axes, x: str, y: str, scale: Normalize) -> None:
    """Each value of an axis gets the same room, however the values are spaced."""
    values = values.sortby([axis for axis in (x, y) if values[axis].dtype.kind in "iuf"])
    grid, colours = values.transpose(y, x).values, colormaps["viridis"]
    edges = [np.arange(size + 1) - 0.5 for size in grid.shape[::-1]]
    style: dict[str, Any] = {"rasterized": True}  # PDF viewers draw seams between the squares
    mesh = axes.pcolormesh(*edges, np.ma.masked_invalid(grid), cmap=colours, norm=scale, **style)
    meaning = textwrap.fill(str(values.attrs.get("long_name", values.name)), 36)
    if np.isinf(grid).any():
        meaning += "\n(grey: not reached)" if "steps" in str(values.name) else "\n(grey: infinite)"
        infinite = np.ma.masked_equal(np.isinf(grid), False)
        axes.pcolormesh(*edges, infinite, cmap=ListedColormap(["lightgrey"]), **style)
    label_narrow_log(axes.figure.colorbar(mesh, ax=axes, label=literal(meaning)).ax.yaxis)
    if max(grid.shape) <= _MOST_WRITTEN:
        for row, column in np.argwhere(np.isfinite(grid)):
            value = grid[row, column]
            text = f"{value:.0f}" if 100 <= value < 1e5 else f"{value:.3g}"
            if text == "1" and value != 1:  # 1 itself means all, or no progress
                text = "≈1"
            ink = "black" if scale(value) > 0.6 else "white"
            axes.text(column, row, text, ha="center", va="center", color=ink, fontsize=6.5)
    for side, axis in ((axes.xaxis, x), (axes.yaxis, y)):
        names = members(values.to_dataset(), axis)
        ticks = range(0, values.sizes[axis], -(-values.sizes[axis] // _MOST_TICKS))
        lists = [values[name].values.tolist() for name in names]
        digits = digits_apart(lists[0], least=3)
        labels = [", ".join(shown(one[i], digits) for one in lists) for i in ticks]
        side.set_ticks(ticks, [literal(textwrap.fill(label, 20)) for label in labels], fontsize=8)
        side.set_label_text(literal(", ".join(names)))
        if axis == x and max(map(len, labels)) * len(labels) > 40:
            for label in side.get_ticklabels():
                label.set(rotation=40, horizontalalignment="right", rotation_mode="anchor")
