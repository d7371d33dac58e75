"""What the figures of a sweep share: cells as coloured curves, and a grid of panels."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ..core.printing import counted
from .cells import grid_axes, has_batches, is_teaching, is_valid, lessons, valid_places
from .naming import described
from .style import (
    COLOURS,
    Keys,
    Picture,
    Width,
    add_legend,
    count_along,
    inches,
    is_narrow,
    look,
    new_picture,
    panel_height,
    paper,
)
from .text import wrapped

MOST_PANELS, MOST_COLOURS = 12, len(COLOURS)
_MOST_CURVES = 40
_MARKS = 5  # on a curve as long as its panel
_LETTERS_PER_INCH = 16


class Series(NamedTuple):
    """One cell as a curve."""

    cell: xr.Dataset
    name: str
    number: int
    among: int
    """How many curves its panel has, with those that are masked."""

    @property
    def look(self) -> dict[str, Any]:
        return look(self.number, self.among)

    @property
    def colour(self) -> Any:
        return self.look["color"]

    @property
    def runs(self) -> int:
        return int(self.cell["status_count"].sum())

    @property
    def last_step(self) -> int:
        """The most examples that any of its runs was shown, and at least 1."""
        runs = self.cell["steps_histogram"].sum("status_name").values
        return max(int(np.flatnonzero(runs)[-1]), 1)

    def draw(self, axes: Axes, x: np.ndarray, y: np.ndarray, right: float, **options: Any) -> None:
        """Its line, with a few markers, in a panel that ends at `right`."""
        # The curves' markers take turns, so that curves which coincide all show.
        places = (np.arange(_MARKS) + (self.number + 1) / (self.among + 1)) * right / _MARKS
        marks = np.unique(np.searchsorted(x, places).clip(max=len(x) - 1)).tolist()
        axes.plot(x, y, markevery=marks, **self.look, **options)


Panels = Sequence[tuple[list[Series], Axes]]
"""Panels that show the same quantity on the same scales, each with its curves."""
Plot = Callable[[Panels], Keys]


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
    places = (dict(zip(axes, index, strict=True)) for index in np.ndindex(valid.shape))
    return [
        Series(
            results.isel(place),
            wrapped(", ".join(described(results, place)), 48),
            number,
            valid.size,
        )
        for number, place in enumerate(places)
        if valid.flat[number]
    ]


def all_curves(panels: Panels) -> list[Series]:
    return [curve for curves, _ in panels for curve in curves]


def keys_of(curves: Sequence[Series]) -> Keys:
    return {curve.name: Line2D([], [], **curve.look) for curve in curves if curve.name}


def frame_examples(panels: Panels, last: float, label: str) -> None:
    """Label the panels, whose horizontal axis counts the examples up to `last`."""
    cells = [curve.cell for curve in all_curves(panels)]
    shown = lessons(next(filter(has_batches, cells), cells[0]))
    for _, axes in panels:
        axes.set(xlim=(0, last), xlabel=f"{shown} shown", ylabel=label)
        count_along(axes.xaxis)
        axes.grid(alpha=0.3)


def runs_in_words(results: xr.Dataset) -> str:
    """How many runs a cell has. Batches that are compared by name may differ."""
    counts = results["status_count"].sum("status_name").values[is_valid(results).values]
    most = counted(int(counts.max()), "run")
    return most if counts.min() == counts.max() else f"{int(counts.min()):,} to {most}"


def in_colours(results: xr.Dataset) -> tuple[xr.Dataset, list[str]]:
    """Up to 8 of the teachers, or else of the first axis's values, and the other axes."""
    grid = sorted(grid_axes(results), key=lambda axis: axis not in ("teacher", "teacher_kind"))
    hues = [place[grid[0]] for place in valid_places(results, grid[:1], MOST_COLOURS) if place]
    return (results.isel({grid[0]: hues}) if grid else results), grid[1:]


def curves_figure(
    results: xr.Dataset, plots: Sequence[Plot], caption: str, width: Width = None
) -> Picture:
    """The teachers or else the first axis as colours, and panels for the places along the rest."""
    chosen, others = in_colours(results)
    places = valid_places(chosen, others, max(MOST_PANELS // len(plots), 1))
    curves = [curves_of(chosen.isel(place)) for place in places]
    with paper():
        figure, panels = new_figure(len(places), len(plots), width)
        keys = keys_of([curve for some in curves for curve in some])
        for number, plot in enumerate(plots):
            keys |= plot(list(zip(curves, panels[number :: len(plots)], strict=True)))
        finish_panels(panels, results, places)
        add_legend(figure, keys)
    drawn = sum(int(is_valid(chosen).isel(place).sum()) for place in places)
    add_caption(figure, caption, drawn, results)
    return figure


def new_figure(places: int, plots: int = 1, width: Width = None) -> tuple[Picture, list[Axes]]:
    """A panel for each plot at each place. The panels of one plot share their scales."""
    count = places * plots
    across = inches(width, count)
    if places > 1 and plots > 1:  # a place has a row
        columns = plots if across / plots > 1.5 else 1
    elif is_narrow(across):
        columns = 1 if count <= 3 else 2
    else:
        columns = 2 if count == 4 else min(count, 3)
    rows = math.ceil(count / columns)
    height = min(panel_height(across / columns) + 0.15 * (places > 1), max(7.6 / rows, 1.1))
    figure, panels = new_picture(across, rows * height + 0.2), list[Axes]()
    with paper():
        for number in range(count):
            first = panels[number % plots] if number >= plots else None
            panels.append(figure.add_subplot(rows, columns, number + 1, sharex=first, sharey=first))
    return figure, panels


def finish_panels(panels: list[Axes], results: xr.Dataset, places: list[dict[str, int]]) -> None:
    """Name each place once, and leave labels only where a neighbour does not give them."""
    plots, figure = len(panels) // len(places), panels[0].figure
    columns = panels[0].get_gridspec().ncols  # type: ignore[union-attr]
    room = int(_LETTERS_PER_INCH * figure.bbox.width / figure.dpi / columns) - 6
    for number, axes in enumerate(panels):
        if number % plots == 0:
            title = wrapped(", ".join(described(results, places[number // plots])), max(room, 14))
            axes.set_title(title, loc="center" if plots == 1 else "left")
        if plots == 1 and number % columns:
            axes.set_ylabel("")
            axes.tick_params(which="both", labelleft=False)
        below = panels[number + columns : number + columns + 1]
        if below and axes.get_shared_x_axes().joined(axes, below[0]):
            axes.set_xlabel("")
            axes.tick_params(which="both", labelbottom=False)


def add_caption(figure: Picture, caption: str, drawn: int, results: xr.Dataset) -> None:
    """Give the figure its caption, which says so if only `drawn` of the cells are in it."""
    total = int(is_valid(results).sum())
    omitted = f" {drawn:,} of the {total:,} cells are shown." * (drawn < total)
    figure.marked_caption = caption.strip() + omitted
