"""Distances and measures against the examples shown."""

from functools import partial
from typing import Literal

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..core import checks
from ..engine import Status
from ..sweeps.recording import MEASURES
from . import levels
from .cells import is_teaching, of_a_sweep
from .panels import (
    Keys,
    Series,
    add_own_legend,
    curves_figure,
    curves_of,
    frame_examples,
    keys_of,
    label_narrow_log,
)

_DISTANCES = {"relative_distance": "worst", "relative_mean_distance": "mean"}
_MOST_NAMED = 4  # bands in a title


@of_a_sweep
def plot_convergence(
    results: xr.Dataset, axes: Axes, variable: str = "relative_distance", confidence: bool = False
) -> None:
    """A curve for each cell of `results`: the median with its bands, beside the theory's ρᵗ.

    The bands show the spread of the runs, or with `confidence` the median's 95% confidence
    interval. `variable` may also be `"relative_mean_distance"` for classrooms, or a recorded
    measure such as `"accuracy"`, whose mean is always drawn with its confidence interval.
    If the sweep's quantiles lack the median, the nearest one takes its place.
    """
    add_own_legend(axes, _plot(results, axes, variable, confidence))


@of_a_sweep
def convergence_figure(results: xr.Dataset, confidence: bool = False) -> Figure:
    """The teachers or else the first axis as up to 8 colours, and the rest as up to 12 panels."""
    title = _title(results, confidence) if is_teaching(results) else ""
    if any(name in results for name in MEASURES):
        title += "Measures are means, with 95% confidence intervals. "
    plots = [partial(_plot, variable=name, confidence=confidence) for name in _recorded(results)]
    return curves_figure(results, plots, title + "A run that has stopped keeps its last distance.")


def _title(results: xr.Dataset, confidence: bool) -> str:
    line = f"{levels.middle(results).noun.capitalize()} of {results.attrs['runs']:,} runs"
    if confidence:
        return f"{line}, with its 95% confidence interval. "
    spans = [f"{low.percent}–{high.percent}%" for low, high in reversed(levels.bands(results))]
    if len(spans) > _MOST_NAMED:
        return f"{line}, with {len(spans)} bands from {spans[0]} to {spans[-1]}. "
    if len(spans) > 1:
        return f"{line}, with {', '.join(spans[:-1])} and {spans[-1]} bands. "
    return f"{line}, with the {spans[0]} band. " if spans else f"{line}. "


def _recorded(results: xr.Dataset) -> list[str]:
    return [name for name in (*_DISTANCES, *MEASURES) if name in results]


def _plot(results: xr.Dataset, axes: Axes, variable: str, confidence: bool) -> Keys:
    curves = curves_of(results)
    if checks.choice("variable", variable, _recorded(results)) in MEASURES:
        return keys_of(curves) | _measure(axes, curves, variable)
    return keys_of(curves) | _distance(axes, curves, variable, confidence)


def _distance(axes: Axes, curves: list[Series], name: str, confidence: bool) -> Keys:
    heights, last = [1.0], max(curve.last_step for curve in curves)
    middle, pairs = levels.middle(curves[0].cell), levels.bands(curves[0].cell)
    # Bands lie on top of each other, so each of many must be fainter.
    alphas = np.linspace(0.15, 0.25, len(pairs)) * 2 / max(len(pairs), 2)
    # Ever thinner lines, so that cells with the same median all show.
    for curve, width in zip(curves, np.linspace(2.8, 1.2, len(curves)), strict=True):
        # Past its last example a cell's bands are flat, which only a stall makes worth showing.
        cell, colour = curve.cell, curve.colour
        stalls = cell["status_count"].sel(status_name=Status.STALLED.name) > 0
        cell = cell.sel(step=cell["step"] <= (last if stalls else curve.last_step))
        step, line = cell["step"].values, cell[name].sel(quantile=middle.share).values
        bands = [
            (alpha, *cell[name].sel(quantile=[low.share, high.share]).values)
            for alpha, (low, high) in zip(alphas, pairs, strict=True)
        ]
        if confidence:
            bands = [(0.3, *cell[f"{name}_interval"].sel(quantile=middle.share).values.T)]
        for alpha, low, high in bands:
            axes.fill_between(step, low, high, color=colour, alpha=alpha, linewidth=0)
        axes.plot(step, line, color=colour, linewidth=width)
        drawn = np.concatenate([line, *(edge for _, *edges in bands for edge in edges)])
        heights += drawn[(drawn > 0) & np.isfinite(drawn)].tolist()

    rhos, t = [curve.cell["rho"].item() for curve in curves], np.linspace(0, last, 200)
    for rho, curve in zip(rhos, curves, strict=True):
        if rho > 0:
            is_shared = rhos.count(rho) > 1 or np.sum(~np.isnan(rhos)) == 1
            axes.plot(t, rho**t, "--", color="black" if is_shared else curve.colour, linewidth=1)
    whose = f"{_DISTANCES[name]} " if "relative_mean_distance" in curves[0].cell else ""
    margin = min(3, (max(heights) / min(heights)) ** 0.1 + 0.05)
    axes.set(ylim=(min(heights) / margin, max(heights) * margin), yscale="log")
    label_narrow_log(axes.yaxis)
    frame_examples(axes, curves, last, f"{whose}distance / first distance")
    dashed = _reference("dashed: ρᵗ for the teacher's interval", "--", any(r > 0 for r in rhos))
    return _reference(f"solid: the {middle.noun}", "-", not middle.is_median) | dashed


def _measure(axes: Axes, curves: list[Series], name: str) -> Keys:
    for cell, colour, _ in curves:
        step, (low, high) = cell["step"].values, cell[f"{name}_interval"].values.T
        axes.fill_between(step, low, high, color=colour, alpha=0.25, linewidth=0)
        axes.plot(step, cell[name].values, color=colour)
    goals = [curve.cell[f"target_{name}"].item() for curve in curves]
    for goal, curve in zip(goals, curves, strict=True):
        axes.axhline(goal, color="black" if goals.count(goal) > 1 else curve.colour, linestyle=":")
    if name != "accuracy" and all(curve.cell[name].min() > 0 for curve in curves):
        axes.set(yscale="log")
        # One wild run can take a mean's interval to nearly 0, and the whole scale with it.
        least = np.nanmin([*goals, *(curve.cell[name].min() for curve in curves)])
        axes.set_ylim(bottom=max(axes.get_ylim()[0], least / 2))
        label_narrow_log(axes.yaxis)
    frame_examples(axes, curves, max(curve.last_step for curve in curves), MEASURES[name])
    return _reference("dotted: the target's own value", ":", not np.isnan(goals).all())


def _reference(name: str, style: Literal["-", "--", ":"], is_drawn: bool) -> Keys:
    return {name: Line2D([], [], color="black", linestyle=style)} if is_drawn else {}
