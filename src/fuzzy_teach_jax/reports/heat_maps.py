"""One number of each cell, over two axes of the grid. The bright end is always the better one."""

import json
import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import xarray as xr
from matplotlib import colormaps, rcParams
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.colors import ListedColormap, LogNorm, Normalize, to_rgb
from matplotlib.text import Text
from matplotlib.ticker import PercentFormatter

from ..core import checks
from ..core.printing import counted
from ..sweeps.axes import axis_name
from ..sweeps.experiments import EXPERIMENTS
from . import levels
from .batches import Results
from .cells import (
    grid_axes,
    is_search,
    is_teaching,
    is_valid,
    measures,
    members,
    per_cell,
    valid_places,
)
from .naming import Names, axis_label, described, named, renamed, value_labels
from .panels import MOST_PANELS, add_caption
from .style import NEVER, Picture, Width, inches, is_narrow, label_narrow_log, new_picture, paper
from .text import as_plain, listed, literal, wrapped

Better = Literal["lower", "higher"]

_MOST_TICKS, _MOST_WRITTEN = 12, 16
_SMALLEST_TYPE = 5.5  # points
_HIGHER_IS_BETTER = ("converged", "accuracy", "margin")


def plot_heat_map(
    results: Results,
    axes: Axes,
    variable: str | None = None,
    x: str | None = None,
    y: str | None = None,
    *,
    better: Better | None = None,
    names: Names = None,
) -> None:
    """Draw one number of each cell over two axes of a sweep, with a colour bar.

    Brighter is always better. An infinite value, as where most runs never converged, is grey, and
    a masked cell is white. The numbers are written in the cells if they fit.

    Args:
        results: a sweep's results, with one value left along every other axis.
        axes: where to draw.
        variable: a column of `summary`, or a variable that you add with a value for each cell.
            None is the median of the examples needed, or another experiment's first mean.
        x: the horizontal axis. None is the longest.
        y: the vertical axis. None is the next longest.
        better: which values are bright. None is `"higher"` for the share converged, accuracies
            and margins, and `"lower"` for all else.
        names: your own words for axes, values and variables. `$…$` is mathematics.
    """
    results = named(results, names)
    x, y = two_axes(results, x, y)
    others = [axis for axis in grid_axes(results) if axis not in (x, y)]
    if long := [axis for axis in others if results.sizes[axis] > 1]:
        raise ValueError(
            f"a heat map has two axes, so pick one value of {' and '.join(long)} first, "
            f"as in results.isel({long[0]}=0)"
        )
    numbers = _numbers(results, x, y).squeeze(others)
    (name,) = _chosen(numbers, [variable or _usual(results)[0]])
    if better is not None:
        checks.choice("better", better, ("lower", "higher"))
    with paper(axes):
        mesh = _plot(numbers, name, axes, (x, y), _scale(numbers[name].values, name), better)
        _add_bar(numbers, name, mesh, [axes], "right")


def heat_map_figure(
    results: Results,
    x: str | None = None,
    y: str | None = None,
    *,
    variables: Sequence[str] | None = None,
    width: Width = None,
    names: Names = None,
) -> Picture:
    """`plot_heat_map` for a whole grid, with a `caption`. Further axes give up to 12 panels.

    The panels of one variable share a colour bar.

    Args:
        results: a sweep's results, with two axes or more.
        x: the horizontal axis. None is the longest.
        y: the vertical axis. None is the next longest.
        variables: the columns of `summary` to draw. None is the main ones that differ between the
            cells: one of them in one column, and up to three in two.
        width: `"one-column"`, `"two-column"` or inches. None is one column for a single panel.
        names: your own words for axes, values and variables. `$…$` is mathematics.
    """
    results = named(results, names)
    x, y = two_axes(results, x, y)
    numbers = _numbers(results, x, y)
    if variables:
        chosen = _chosen(numbers, [variables] if isinstance(variables, str) else variables)
    else:
        usual = _usual(results)
        finite = [name for name in usual if np.isfinite(numbers[name]).any()]
        varied = [name for name in finite if numbers[name].min() < numbers[name].max()]
        # Shares of all or none say no more than the grey cells do.
        if "converged_share" in varied[1:] and not (numbers["converged_share"] % 1).max():
            varied.remove("converged_share")
        most = 1 if is_narrow(inches(width, 2)) else 3 if numbers.sizes[x] < 7 else 2
        chosen = (varied or finite or usual)[:most]
    others = [axis for axis in grid_axes(results) if axis not in (x, y)]
    places = valid_places(results, others, max(MOST_PANELS // len(chosen), 1))
    with paper():
        figure, panels, columns = _new_figure(len(places), len(chosen), numbers.sizes[y], width)
        for number, name in enumerate(chosen):
            # A variable's panels share one scale, so that equal colours are equal numbers.
            scale = _scale(np.array([numbers[name].isel(one) for one in places]), name)
            for place, axes in zip(places, own := panels[number :: len(chosen)], strict=True):
                mesh = _plot(numbers.isel(place), name, axes, (x, y), scale)
                title = wrapped(", ".join(described(results, place)), int(14 * _width_of(axes)))
                axes.set_title(title)
            _add_bar(numbers, name, mesh, own, "top" if len(chosen) > 1 else "right")
        for number, axes in enumerate(panels):
            if number % columns:
                axes.set_ylabel("")
                axes.tick_params(labelleft=False)
            if number + columns < len(panels):
                axes.set_xlabel("")
                axes.tick_params(labelbottom=False)
    drawn = sum(int(is_valid(results).isel(place).sum()) for place in places)
    add_caption(figure, _caption(results, numbers, chosen, (x, y)), drawn, results)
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
    if not (x or y) and results[long[0]].dtype.kind not in "iuf":
        y = long[0]  # words are read more easily beside a map than below it
    free = (axis for axis in long if axis not in (x, y))
    return x or next(free), y or next(free)


def _numbers(results: xr.Dataset, x: str, y: str) -> xr.Dataset:
    """The values of each cell, with numeric axes in rising order."""
    numbers = per_cell(results).where(is_valid(results)).assign_attrs(results.attrs)
    return numbers.sortby([axis for axis in (x, y) if numbers[axis].dtype.kind in "iuf"])


def _chosen(numbers: xr.Dataset, asked: Sequence[str]) -> list[str]:
    known = [str(name) for name, one in numbers.data_vars.items() if one.dtype.kind == "f"]
    return [checks.choice("variable", name, known) for name in asked]


def _usual(results: xr.Dataset) -> list[str]:
    if not is_teaching(results):
        experiment = EXPERIMENTS[results.attrs["experiment"]]
        return [f"mean_{name}" for name in experiment.measured] or [experiment.references[0]]
    column, means = levels.middle(results).column, [f"mean_final_{n}" for n in measures(results)]
    if "rows_used" in results:  # such runs seldom reach tol, and are judged by where they end
        return [column("steps"), column("final_distance"), *means, "converged_share"]
    return [column("steps"), "converged_share", "measured_rate", column("final_distance")]


def _meaning(numbers: xr.Dataset, name: str) -> str:
    return renamed(numbers, name, literal(str(numbers[name].attrs.get("long_name", name))))


def _caption(
    results: xr.Dataset, numbers: xr.Dataset, chosen: list[str], sides: tuple[str, str]
) -> str:
    shown = listed([_meaning(numbers, name) for name in chosen])
    over = " and ".join(axis_label(results, axis) for axis in sides)
    runs = counted(int(results.attrs["runs"]), "run")
    caption = f"{shown[:1].upper()}{shown[1:]}, by {over}"
    caption += "." if is_search(results) else f", with {runs} in each cell."
    caption += " Brighter is better."
    infinite = [name for name in chosen if np.isinf(numbers[name]).any()]
    if is_teaching(results) and _usual(results)[0] in infinite:
        middle = levels.middle(results)
        share = "half" if middle.is_median else middle.word
        caption += f" Grey: fewer than {share} of the runs converged."
    elif infinite:
        caption += " Grey: not reached." if "steps" in infinite[0] else " Grey: infinite."
    if "probability" in chosen and (_upper_bounds(numbers) > 0).any():
        caption += " A cell with $<$ has only an upper bound."
    return caption + " White: $L > U$." * (not is_valid(results).all())


def _new_figure(
    places: int, variables: int, cells_up: int, width: Width
) -> tuple[Picture, list[Axes], int]:
    """The figure, a panel for each variable at each place, and how many of them make a row."""
    count = places * variables
    across = inches(width, count)
    columns = variables if variables > 1 else 1 if is_narrow(across) else min(count, 3)
    columns = 2 if variables == 1 and count == 4 and columns > 1 else columns
    rows = math.ceil(count / columns)
    height = float(
        np.clip(
            0.3 * cells_up,
            1.5 if count == 1 else 0.9,
            min(0.75 * across / columns, max(7 / rows, 1)),
        )
    )
    margins = 0.45 + 0.5 * (variables > 1) + 0.22 * rows * (places > 1)
    figure = new_picture(across, rows * height + margins)
    return figure, [figure.add_subplot(rows, columns, n + 1) for n in range(count)], columns


def _width_of(axes: Axes) -> float:
    """In inches, before the layout has made room for the labels."""
    return axes.bbox.width / axes.figure.dpi


def _scale(values: np.ndarray, name: str) -> Normalize:
    finite = values[np.isfinite(values)]
    if name.endswith("_share") or not finite.size:
        return Normalize(0, 1)
    low, high = finite.min(), finite.max()
    if name == "probability" and 0 < 10 * (least := finite[finite > 0].min(initial=1)) < high:
        return LogNorm(least, high, clip=True)  # an event that was not reached has 0
    if high - low <= 1e-5 * abs(high):  # rounding would be stretched over all the colours
        return Normalize(low - (abs(low) / 20 or 1), high + (abs(high) / 20 or 1))
    return (LogNorm if 0 < 10 * low < high else Normalize)(low, high)


def _add_bar(numbers: xr.Dataset, name: str, mesh: QuadMesh, panels: list[Axes], side: str) -> None:
    figure, label = panels[0].figure, wrapped(_meaning(numbers, name), 32)
    if np.isinf(numbers[name]).any() and not any(axes.texts for axes in panels):
        label += "\n(grey: not reached)" if "steps" in name else "\n(grey: infinite)"
    shape = {"shrink": 0.85, "aspect": 25} if side == "top" else {"aspect": 22}
    bar = figure.colorbar(mesh, ax=panels, label=label, location=side, pad=0.03, **shape)
    bar.ax.spines[:].set_visible(False)
    axis = bar.ax.xaxis if side == "top" else bar.ax.yaxis
    label_narrow_log(axis)
    if name.endswith("_share"):
        axis.set_major_formatter(PercentFormatter(1))


def _plot(
    numbers: xr.Dataset,
    name: str,
    axes: Axes,
    sides: tuple[str, str],
    scale: Normalize,
    better: Better | None = None,
) -> QuadMesh:
    """Each value of an axis gets the same room, however the values are spaced."""
    grid = numbers[name].transpose(*sides[::-1]).values
    is_higher = better == "higher" if better else any(word in name for word in _HIGHER_IS_BETTER)
    colours = colormaps["viridis" if is_higher else "viridis_r"]
    edges = [np.arange(size + 1) - 0.5 for size in grid.shape[::-1]]
    is_coarse = max(grid.shape) <= _MOST_WRITTEN
    # PDF viewers draw seams between squares, so these get a rule of their own or become an image.
    style: Any = {"edgecolors": "white", "linewidth": 0.5} if is_coarse else {"rasterized": True}
    mesh = axes.pcolormesh(*edges, np.ma.masked_invalid(grid), cmap=colours, norm=scale, **style)
    if np.isinf(grid).any():
        infinite = np.ma.masked_equal(np.isinf(grid), False)
        axes.pcolormesh(*edges, infinite, cmap=ListedColormap([NEVER]), **style)
    if is_coarse:
        never = _never(numbers) if "steps" in name else "∞"
        texts = {
            (column, row): never if np.isinf(value) else _written(value, name)
            for (row, column), value in np.ndenumerate(grid)
            if not np.isnan(value)
        }
        if name == "probability":
            bounds = _upper_bounds(numbers).transpose(*sides[::-1]).values
            for row, column in np.argwhere((bounds > 0) & ~np.isnan(grid)).tolist():
                texts[column, row] = f"<{_written(bounds[row, column], name)}"
        longest = max(map(len, texts.values()), default=1)
        for (column, row), text in texts.items():
            value = grid[row, column]
            shade = to_rgb(NEVER if np.isinf(value) else colours(float(scale(value))))
            ink = "black" if np.dot(shade, [0.299, 0.587, 0.114]) > 0.45 else "white"
            axes.add_artist(_CellText(column, row, text, ink, longest))
    _label(numbers, axes, sides)
    return mesh


def _upper_bounds(numbers: xr.Dataset) -> xr.DataArray:
    """The upper bound of each tail that has no estimate, and 0 for the others."""
    return numbers["probability_high"].where(numbers["probability_low"] == 0, 0)


def _never(numbers: xr.Dataset) -> str:
    """What stands for the steps needed where they ran out."""
    steps = json.loads(numbers.attrs.get("config", "{}")).get("steps")
    return f">{steps}" if isinstance(steps, int) and steps < 10**4 else "–"


def _written(value: float, name: str) -> str:
    if name.endswith("_share"):
        return "<1%" if 0 < value < 0.01 else ">99%" if 0.99 < value < 1 else f"{value:.0%}"
    if abs(value) < 1e5 and (abs(value) >= 100 or (value.is_integer() and "rate" not in name)):
        return f"{value:.0f}".replace("-", "−")
    if not 1e-3 <= abs(value) < 1e5 and value:
        mantissa, power = f"{value:.1e}".split("e")
        return f"{mantissa}e{int(power)}".replace("-", "−")
    text = f"{value:#.3g}" if abs(value) >= 0.1 else f"{value:#.2g}"
    # 1 itself means no progress.
    return "≈1" if float(text) == 1 and value != 1 else text.replace("-", "−")


class _CellText(Text):
    """A number that takes the size which its cell has room for, and is left out if none reads."""

    def __init__(self, x: int, y: int, text: str, ink: str, longest: int) -> None:
        super().__init__(x, y, text, color=ink, ha="center", va="center_baseline", in_layout=False)
        self._longest, self._largest = longest, min(rcParams["font.size"] - 1, 9)
        self._letter_width = 0.5 if "STIXGeneral" in self.get_fontfamily() else 0.64

    def draw(self, renderer: Any) -> None:
        corners = self.get_transform().transform([(0, 0), (1, 1)])
        wide, tall = np.abs(corners[1] - corners[0]) / renderer.points_to_pixels(1)
        size = min(self._largest, 0.9 * wide / (self._letter_width * self._longest), 0.8 * tall)
        if size >= _SMALLEST_TYPE:
            self.set_fontsize(size)
            super().draw(renderer)


def _label(numbers: xr.Dataset, axes: Axes, sides: tuple[str, str]) -> None:
    for side, axis in zip((axes.xaxis, axes.yaxis), sides, strict=True):
        tied, size = members(numbers, axis), numbers.sizes[axis]
        is_numeric = numbers[axis].dtype.kind in "iuf"
        lists = [value_labels(numbers, name) for name in tied]
        labels = [", ".join(values) for values in zip(*lists, strict=True)]
        letters = max(len(as_plain(label)) for label in labels) + 1
        room = _width_of(axes) * 72 / (0.52 * rcParams["font.size"]) if side is axes.xaxis else 1e9
        # Ordered numbers can be thinned out, but every word must be there.
        most = _MOST_TICKS if is_numeric else 40
        ticks = range(0, size, -(-size // most))
        side.set_ticks(ticks, [wrapped(labels[tick], 30) for tick in ticks])
        if letters * len(ticks) > room:
            for label in side.get_ticklabels():
                label.set(rotation=40, horizontalalignment="right", rotation_mode="anchor")
        if side is axes.yaxis and not is_numeric:
            axes.yaxis.set_inverted(True)  # in the order of the table
        side.set_label_text(", ".join(axis_label(numbers, name) for name in tied))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
