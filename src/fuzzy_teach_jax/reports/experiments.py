"""The figure of an experiment on online learning."""

import textwrap
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..sweeps.experiments import EXPERIMENTS, Experiment
from .cells import described, grid_axes, is_teaching, of_a_sweep, per_cell, run_count, valid_places
from .panels import (
    MOST_COLOURS,
    MOST_PANELS,
    Keys,
    add_legend,
    add_own_legend,
    add_title,
    new_figure,
    panel_title,
)
from .text import literal

_MEASURED_STYLES: tuple[dict[str, Any], ...] = (
    {"marker": "o"},
    {"marker": "s", "markerfacecolor": "white"},
)
_WORST_STYLE: dict[str, Any] = {"marker": "x", "linestyle": "none"}
_REFERENCE_STYLES = {"bound": "--", "forced": ":"}


@of_a_sweep
def plot_experiment(results: xr.Dataset, axes: Axes) -> None:
    """Means with 95% intervals beside their bounds, against the experiment's size if it is an axis.

    Any other axes of `results` give the colours, of which there may be 8.
    """
    others = _size_first(results)[1:]
    if (count := np.prod([results.sizes[axis] for axis in others])) > MOST_COLOURS:
        raise ValueError(
            f"{count:,} curves are too many for one plot, whose limit is {MOST_COLOURS}; "
            f"pick some first, as in results.isel({others[0]}=0)"
        )
    add_own_legend(axes, _plot(results, axes))


@of_a_sweep
def experiment_figure(results: xr.Dataset) -> Figure:
    """The experiment's size along each panel, the next axis as colours and the rest as panels."""
    grid = _size_first(results)
    places = valid_places(results, grid[2:], MOST_PANELS)
    (figure, panels), keys = new_figure(len(places)), Keys()
    for axes, place in zip(panels, places, strict=True):
        keys |= _plot(results.isel(place), axes)
        axes.set_title(panel_title(results, place), fontsize=10)
    add_legend(figure, keys)
    length, hues, *_ = (*(results.sizes[axis] for axis in grid), 1, 1)
    runs = run_count(results)
    title = f"Means of {runs:,} runs, with 95% confidence intervals. " * (runs > 1)
    drawn = len(places) * length * min(hues, MOST_COLOURS)
    add_title(figure, title + _experiment(results).caption, drawn, results)
    return figure


def _plot(results: xr.Dataset, axes: Axes) -> Keys:
    experiment, numbers = _experiment(results), per_cell(results)
    along, *others = _size_first(results) or [""]
    numbers = numbers if along else numbers.expand_dims({"": [""]})
    is_number = numbers[along].dtype.kind in "iuf"
    numbers = numbers.sortby(along) if is_number else numbers
    x = numbers[along].values if is_number else np.arange(numbers.sizes[along])
    keys: Keys = {}
    heights, worst = [], experiment.worst if run_count(results) > 1 else None
    for hue, place in enumerate(valid_places(results, others, MOST_COLOURS)):
        curve, colour = numbers.isel(place), f"C{hue}"
        if place:
            keys[literal(", ".join(described(results, place)))] = Line2D([], [], color=colour)
        joined: dict[str, Any] = {"color": colour, "linestyle": "-" if is_number else "none"}
        for name, style in zip(experiment.measured, _MEASURED_STYLES, strict=False):
            mean, high = curve[f"mean_{name}"].values, curve[f"mean_{name}_high"].values
            errors = high - mean if run_count(results) > 1 else None
            axes.errorbar(x, mean, errors, markersize=4, capsize=2, **joined | style)
            heights += mean.tolist()
        if worst:
            axes.plot(x, curve[f"largest_{worst}"], color=colour, markersize=4, **_WORST_STYLE)
        for name in experiment.references:
            line: dict[str, Any] = {"color": colour, "linestyle": _REFERENCE_STYLES[name]}
            if is_number and len(x) > 1:
                axes.plot(x, curve[name].values, **line)
            else:
                axes.hlines(curve[name].values, x - 0.3, x + 0.3, **line)

    if not is_number:
        axes.set_xticks(x, [literal(textwrap.fill(str(one), 14)) for one in numbers[along].values])
    elif x.min() > 0 and x.max() >= 16 * x.min():
        axes.set_xscale("log")
    if min(heights) > 0:
        axes.set_yscale("log")
    measured = experiment.variables[experiment.measured[0]].meaning
    axes.set(xlabel=literal(along), ylabel=measured if len(experiment.measured) == 1 else "mean")
    axes.grid(alpha=0.25)
    styles = dict(zip(experiment.measured, _MEASURED_STYLES, strict=False))
    styles |= {name: {"linestyle": _REFERENCE_STYLES[name]} for name in experiment.references}
    for name, style in styles.items():
        keys[experiment.variables[name].meaning] = Line2D([], [], color="black", **style)
    if worst:
        keys["worst run"] = Line2D([], [], color="black", **_WORST_STYLE)
    return keys


def _size_first(results: xr.Dataset) -> list[str]:
    size = _experiment(results).size
    return sorted(grid_axes(results), key=lambda axis: axis != size)


def _experiment(results: xr.Dataset) -> Experiment:
    if is_teaching(results):
        raise ValueError("this plot is for the experiments on online learning, not for teaching")
    return EXPERIMENTS[results.attrs["experiment"]]
