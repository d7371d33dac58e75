"""The figure of an experiment on online learning."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ..sweeps.experiments import EXPERIMENTS, Experiment
from .batches import Results
from .cells import grid_axes, is_teaching, per_cell, run_count, valid_places
from .naming import Names, axis_label, described, named, renamed, value_labels
from .panels import MOST_COLOURS, MOST_PANELS, add_caption, finish_panels, new_figure
from .style import (
    COLOURS,
    Keys,
    Picture,
    Width,
    add_legend,
    add_own_legend,
    count_along,
    label_narrow_log,
    paper,
)
from .text import literal, wrapped

_MEASURED_STYLES: tuple[dict[str, Any], ...] = (
    {"marker": "o"},
    {"marker": "s", "markerfacecolor": "white"},
)
_WORST_STYLE: dict[str, Any] = {"marker": "x", "linestyle": "none"}
_REFERENCE_STYLES = {"bound": "--", "forced": ":"}


def plot_experiment(results: Results, axes: Axes, *, names: Names = None) -> None:
    """Draw an online experiment's means, with 95% confidence intervals, beside their bounds.

    Args:
        results: a sweep's results. The experiment's size runs along the panel if it is an axis.
            Any other axes give the colours, of which there may be 8.
        axes: where to draw.
        names: your own words for axes, values and variables. `$…$` is mathematics.
    """
    results = named(results, names)
    others = _size_first(results)[1:]
    if (count := np.prod([results.sizes[axis] for axis in others])) > MOST_COLOURS:
        raise ValueError(
            f"{count:,} curves are too many for one plot, whose limit is {MOST_COLOURS}; "
            f"pick some first, as in results.isel({others[0]}=0)"
        )
    with paper(axes):
        add_own_legend(axes, _plot(results, axes))
        _set_scale(results, axes)


def experiment_figure(results: Results, *, width: Width = None, names: Names = None) -> Picture:
    """`plot_experiment` for a whole grid, on shared axes and with a `caption`.

    The experiment's size runs along each panel, the next axis gives up to 8 colours, and the rest
    give up to 12 panels.

    Args:
        results: the results of a sweep of an experiment on online learning.
        width: `"one-column"`, `"two-column"` or inches. None is one column for a single panel.
        names: your own words for axes, values and variables. `$…$` is mathematics.
    """
    results = named(results, names)
    grid = _size_first(results)
    places, keys = valid_places(results, grid[2:], MOST_PANELS), Keys()
    with paper():
        figure, panels = new_figure(len(places), width=width)
        for axes, place in zip(panels, places, strict=True):
            keys |= _plot(results.isel(place), axes)
        _set_scale(results, panels[0])
        finish_panels(panels, results, places)
        add_legend(figure, keys)
    length, hues, *_ = (*(results.sizes[axis] for axis in grid), 1, 1)
    runs = run_count(results)
    means = f"Means of {runs:,} runs, with 95% confidence intervals. " * (runs > 1)
    drawn = len(places) * length * min(hues, MOST_COLOURS)
    add_caption(figure, means + literal(_experiment(results).caption), drawn, results)
    return figure


def _set_scale(results: xr.Dataset, axes: Axes) -> None:
    """A log scale, if every mean that shares it is positive."""
    numbers = per_cell(results)
    if all(numbers[f"mean_{name}"].min() > 0 for name in _experiment(results).measured):
        axes.set_yscale("log")
        label_narrow_log(axes.yaxis)


def _plot(results: xr.Dataset, axes: Axes) -> Keys:
    experiment, numbers = _experiment(results), per_cell(results).assign_attrs(results.attrs)
    along, *others = _size_first(results) or [""]
    numbers = numbers if along else numbers.expand_dims({"": [""]})
    is_number = numbers[along].dtype.kind in "iuf"
    numbers = numbers.sortby(along) if is_number else numbers
    x = numbers[along].values if is_number else np.arange(numbers.sizes[along])
    keys: Keys = {}
    worst = experiment.worst if run_count(results) > 1 else None
    for hue, place in enumerate(valid_places(results, others, MOST_COLOURS)):
        curve, colour = numbers.isel(place), COLOURS[hue]
        if place:
            keys[wrapped(", ".join(described(results, place)), 48)] = Line2D([], [], color=colour)
        joined: dict[str, Any] = {"color": colour, "linestyle": "-" if is_number else "none"}
        for name, style in zip(experiment.measured, _MEASURED_STYLES, strict=False):
            mean, high = curve[f"mean_{name}"].values, curve[f"mean_{name}_high"].values
            errors = high - mean if run_count(results) > 1 else None
            axes.errorbar(x, mean, errors, capsize=2, **joined | style)
        if worst:
            axes.plot(x, curve[f"largest_{worst}"], color=colour, **_WORST_STYLE)
        for name in experiment.references:
            line: dict[str, Any] = {"color": colour, "linestyle": _REFERENCE_STYLES[name]}
            if is_number and len(x) > 1:
                axes.plot(x, curve[name].values, **line)
            else:
                axes.hlines(curve[name].values, x - 0.3, x + 0.3, **line)

    if not is_number:
        axes.set_xticks(x, [wrapped(label, 14) for label in value_labels(numbers, along)])
    elif x.min() > 0 and x.max() >= 16 * x.min():
        axes.set_xscale("log")
    elif x.dtype.kind in "iu":
        count_along(axes.xaxis)

    def meaning(name: str) -> str:
        return renamed(results, name, experiment.variables[name].meaning)

    # Two means get the word that they begin with, such as "risk".
    starts = {meaning(name).split(" ")[0] for name in experiment.measured}
    label = starts.pop() if len(starts) == 1 else "mean"
    label = meaning(experiment.measured[0]) if len(experiment.measured) == 1 else label
    axes.set(xlabel=axis_label(results, along), ylabel=label)
    axes.grid(alpha=0.3)
    styles = dict(zip(experiment.measured, _MEASURED_STYLES, strict=False))
    styles |= {name: {"linestyle": _REFERENCE_STYLES[name]} for name in experiment.references}
    for name, style in styles.items():
        keys[meaning(name)] = Line2D([], [], color="black", **style)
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
