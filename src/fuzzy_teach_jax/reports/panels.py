"""What the figures of a sweep share: cells as coloured curves, and a grid of panels."""

import io
import itertools
import math
import textwrap
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib import colormaps, rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from .cells import described, grid_axes, has_batches, is_teaching, is_valid, lessons, valid_places
from .text import literal

MOST_PANELS, MOST_COLOURS = 12, 8
_MOST_CURVES = 40

Keys = dict[str, Artist]
"""A legend's entries."""
Plot = Callable[[xr.Dataset, Axes], Keys]


class Picture(Figure):
    """A figure that a notebook shows even if pyplot was never used, and that publishers accept."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):  # many refuse the default, Type 3
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        self.savefig(content := io.BytesIO(), format="png")
        return content.getvalue()


class Series(NamedTuple):
    cell: xr.Dataset
    colour: Any
    name: str

    @property
    def last_step(self) -> int:
        """The most examples that any of its runs was shown, and at least 1."""
        runs = self.cell["steps_histogram"].sum("status_name").values
        return max(int(np.flatnonzero(runs)[-1]), 1)


def curves_of(results: xr.Dataset) -> list[Series]:
    """The valid cells. A masked one keeps its colour unused, so that all panels agree."""
    if not is_teaching(results):
        raise ValueError(f"this plot is for teaching, not for {results.attrs['experiment']!r}")
    axes, valid = grid_axes(results), is_valid(results).values
    if valid.size > _MOST_CURVES:
        raise ValueError(
            f"{valid.size:,} cells are too many for one plot, whose limit is {_MOST_CURVES}; "
            f"pick some first, as in results.isel({axes[0]}=0)"
        )
    if not valid.any():
        raise ValueError("there is nothing to plot: these cells have low > high and are masked")
    shades = colormaps["viridis"](np.linspace(0, 0.9, valid.size))
    places = (dict(zip(axes, index, strict=True)) for index in np.ndindex(valid.shape))
    return [
        Series(
            results.isel(place),
            f"C{number}" if valid.size <= 10 else shades[number],
            literal(", ".join(described(results, place))),
        )
        for number, place in enumerate(places)
        if valid.flat[number]
    ]


def keys_of(curves: Sequence[Series]) -> Keys:
    return {curve.name: Line2D([], [], color=curve.colour) for curve in curves if curve.name}


def frame_examples(axes: Axes, curves: Sequence[Series], last: float, label: str) -> None:
    shown = next((curve.cell for curve in curves if has_batches(curve.cell)), curves[0].cell)
    axes.set(xlim=(0, last), xlabel=f"{lessons(shown)} shown", ylabel=label)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], nbins=6))
    axes.grid(alpha=0.25)


def label_narrow_log(axis: Axis) -> None:
    """Plain numbers on a log axis that spans too few powers of ten to be read by them."""
    low, high = axis.get_view_interval()
    if axis.get_scale() == "log" and high < 300 * low:
        ticks = (
            MaxNLocator(6, steps=[1, 2, 5, 10]) if high < 8 * low else LogLocator(subs=(1, 2, 5))
        )
        axis.set(major_locator=ticks, major_formatter="{x:g}", minor_locator=NullLocator())


def curves_figure(results: xr.Dataset, plots: Sequence[Plot], title: str) -> Figure:
    """The teachers or else the first axis as colours, and panels for the places along the rest."""
    grid = sorted(grid_axes(results), key=lambda axis: axis not in ("teacher", "teacher_kind"))
    hues = [place[grid[0]] for place in valid_places(results, grid[:1], MOST_COLOURS) if place]
    chosen = results.isel({grid[0]: hues}) if grid else results
    places = valid_places(chosen, grid[1:], MOST_PANELS // len(plots))
    figure, panels = new_figure(len(places), len(plots))
    keys: Keys = {}
    for axes, (place, plot) in zip(panels, itertools.product(places, plots), strict=True):
        keys |= plot(chosen.isel(place), axes)
        axes.set_title(panel_title(results, place), fontsize=10)
    add_legend(figure, keys)
    drawn = sum(int(is_valid(chosen).isel(place).sum()) for place in places)
    add_title(figure, title, drawn, results)
    return figure


def new_figure(places: int, plots: int = 1) -> tuple[Figure, list[Axes]]:
    """A panel for each plot at each place. With several of both, a place has a row."""
    count = places * plots
    columns = plots if places > 1 and plots > 1 else 2 if count == 4 else min(count, 3)
    rows = math.ceil(count / columns)
    figure = Picture(figsize=(max(4.4 * columns, 7), 3.3 * rows + 1.4), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def panel_title(results: xr.Dataset, place: dict[str, int]) -> str:
    return literal("\n".join(textwrap.fill(line, 48) for line in described(results, place)))


def add_title(figure: Figure, title: str, drawn: int, results: xr.Dataset) -> None:
    total = int(is_valid(results).sum())
    title += f" {drawn:,} of {total:,} cells are shown." * (drawn < total)
    figure.suptitle(textwrap.fill(title, int(11 * figure.get_figwidth())), fontsize=11)


def add_legend(figure: Figure, keys: Keys) -> None:
    if keys:
        room = int(figure.get_figwidth() * 12)
        names = [textwrap.fill(name, room - 12) for name in keys]
        columns = max(1, room // (max(map(len, names)) + 8))
        figure.legend(
            keys.values(), names, loc="outside lower center", ncols=columns, frameon=False
        )


def add_own_legend(axes: Axes, keys: Keys) -> None:
    if keys:
        axes.legend(keys.values(), keys, fontsize="small")
