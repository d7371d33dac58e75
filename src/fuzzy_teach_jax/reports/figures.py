"""The convergence figure."""

import itertools
import math
import textwrap
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ..engine import Status
from ..sweeps.recording import MEASURES
from .text import literal

MOST_PANELS, MOST_CURVES = 12, 8
_DISTANCES = {"relative_distance": "worst", "relative_mean_distance": "mean"}

Curves = list[tuple[xr.Dataset, Any]]
"""Cells, each with its colour."""


def convergence_figure(results: xr.Dataset) -> Figure:
    """The first axis as colours and the others as panels, up to 8 colours and 12 panels."""
    first, *others = [str(dim) for dim in results["valid"].dims] or [""]
    names = results[first].values.tolist() if first else [""]
    usable = np.flatnonzero(results["valid"].any(others).values)
    shown = np.unique(usable[np.linspace(0, len(usable) - 1, MOST_CURVES).round().astype(int)])
    colours = dict(zip(shown, colormaps["tab10"](np.arange(len(shown))), strict=True))

    places = itertools.product(*(range(results.sizes[dim]) for dim in others))
    panels = (results.isel(dict(zip(others, place, strict=True))) for place in places)
    quantities = [name for name in (*_DISTANCES, *MEASURES) if name in results]
    most = MOST_PANELS // len(quantities)
    drawn = list(itertools.islice((one for one in panels if one["valid"].any()), most))
    count = len(drawn) * len(quantities)
    columns = 2 if count == 4 else min(count, 3)
    columns = len(quantities) if len(drawn) > 1 and len(quantities) > 1 else columns
    rows = math.ceil(count / columns)

    figure = Figure(figsize=(max(4.4 * columns, 7), 3.3 * rows + 1.3), layout="constrained")
    plotted = 0
    for number, (panel, quantity) in enumerate(itertools.product(drawn, quantities), 1):
        axes = figure.add_subplot(rows, columns, number)
        cells = {i: panel.isel({first: i}) if first else panel for i in shown}
        curves = [(cell, colours[i]) for i, cell in cells.items() if cell["valid"]]
        (_draw_measure if quantity in MEASURES else _draw_distance)(axes, curves, quantity)
        axes.set_title(panel_title(panel, others), fontsize=10)
        plotted += len(curves) * (quantity == quantities[0])

    keys = {
        literal(f"{first} = {names[i]}"): Line2D([], [], color=colours[i]) for i in shown if first
    }
    if results["rho"].max() > 0:
        keys["dashed: ρᵗ for the teacher's interval"] = Line2D(
            [], [], color="black", linestyle="--"
        )
    measured = [name for name in MEASURES if name in results]
    if any(results[f"target_{name}"].notnull().any() for name in measured):
        keys["dotted: the target's own value"] = Line2D([], [], color="black", linestyle=":")
    add_legend(figure, keys)
    total = int(results["valid"].sum())
    figure.suptitle(
        f"Median of {results.sizes['run']:,} runs, with 25–75% and 5–95% bands"
        + (f" ({plotted} of {total} cells shown)" if plotted < total else "")
        + ("\nMeasures are means, with two standard errors either side" if measured else "")
        + "\nA run that has stopped keeps its last distance",
        fontsize=11,
    )
    return figure


def panel_title(panel: xr.Dataset, dims: list[str]) -> str:
    return literal("\n".join(textwrap.fill(f"{dim} = {panel[dim].item()}", 48) for dim in dims))


def add_legend(figure: Figure, keys: dict[str, Line2D]) -> None:
    if keys:
        columns = max(1, int(figure.get_figwidth() * 12 / (max(map(len, keys)) + 8)))
        figure.legend(keys.values(), keys, loc="outside lower center", ncols=columns, frameon=False)


def _draw_distance(axes: Axes, curves: Curves, name: str) -> None:
    heights, last = [1.0], max((_last_step(cell) for cell, _ in curves), default=1)
    # Ever thinner lines, so that cells with the same median all show.
    for (cell, colour), width in zip(curves, np.linspace(2.8, 1.2, len(curves)), strict=True):
        # Past its last example a cell's bands are flat, which only a stall makes worth showing.
        stalls = (cell["status"] == Status.STALLED).any()
        cell = cell.sel(step=cell["step"] <= (last if stalls else _last_step(cell)))
        step, band = cell["step"].values, cell[name].values
        axes.fill_between(step, band[0], band[4], color=colour, alpha=0.15, linewidth=0)
        axes.fill_between(step, band[1], band[3], color=colour, alpha=0.25, linewidth=0)
        axes.plot(step, band[2], color=colour, linewidth=width)
        heights += band[band > 0].tolist()

    rhos = [cell["rho"].item() for cell, _ in curves]
    t = np.linspace(0, last, 200)
    for rho, (_, colour) in zip(rhos, curves, strict=True):
        if rho > 0:
            ink = "black" if rhos.count(rho) > 1 or np.sum(~np.isnan(rhos)) == 1 else colour
            axes.plot(t, rho**t, color=ink, linestyle="--", linewidth=1)
    in_class = any("relative_mean_distance" in cell for cell, _ in curves)
    whose = f"{_DISTANCES[name]} " if in_class else ""
    margin = min(3, (max(heights) / min(heights)) ** 0.1 + 0.05)
    axes.set(ylim=(min(heights) / margin, max(heights) * margin), yscale="log")
    _frame(axes, last, f"{whose}distance / first distance")


def _draw_measure(axes: Axes, curves: Curves, name: str) -> None:
    for cell, colour in curves:
        step, mean, error = (cell[key].values for key in ("step", name, f"{name}_error"))
        axes.fill_between(step, mean - 2 * error, mean + 2 * error, color=colour, alpha=0.25, lw=0)
        axes.plot(step, mean, color=colour)
    goals = [cell[f"target_{name}"].item() for cell, _ in curves]
    for goal, (_, colour) in zip(goals, curves, strict=True):
        axes.axhline(goal, color="black" if goals.count(goal) > 1 else colour, linestyle=":")
    if name != "accuracy" and all(cell[name].min() > 0 for cell, _ in curves):
        axes.set(yscale="log")
    _frame(axes, max((_last_step(cell) for cell, _ in curves), default=1), MEASURES[name])


def _frame(axes: Axes, last: int, label: str) -> None:
    axes.set(xlim=(0, last), xlabel="examples shown", ylabel=label)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], nbins=6))
    axes.grid(alpha=0.25)


def _last_step(cell: xr.Dataset) -> int:
    return max(int(cell["steps_taken"].max()), 1)
