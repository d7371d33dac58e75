"""Distances and measures against the examples shown."""

from functools import partial
from typing import Literal

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from .. import checks
from ..engine import Status
from ..sweeps.recording import MEASURES
from .panels import Curve, Keys, add_own_legend, curves_figure, curves_of, frame_examples, keys_of

_DISTANCES = {"relative_distance": "worst", "relative_mean_distance": "mean"}


def plot_convergence(results: xr.Dataset, axes: Axes, variable: str = "relative_distance") -> None:
    """A curve for each cell of `results`: the median with its bands, beside the theory's ρᵗ.

    `variable` may also be `"relative_mean_distance"` for classrooms, or a recorded measure such as
    `"accuracy"`, whose mean is drawn with its 95% confidence interval.
    """
    add_own_legend(axes, _plot(results, axes, variable))


def convergence_figure(results: xr.Dataset) -> Figure:
    """The first axis as colours and the others as panels, up to 8 colours and 12 panels."""
    title = f"Median of {results.attrs['runs']:,} runs, with 25–75% and 5–95% bands. "
    if any(name in results for name in MEASURES):
        title += "Measures are means, with 95% confidence intervals. "
    plots = [partial(_plot, variable=name) for name in _recorded(results)]
    return curves_figure(results, plots, title + "A run that has stopped keeps its last distance.")


def _recorded(results: xr.Dataset) -> list[str]:
    return [name for name in (*_DISTANCES, *MEASURES) if name in results]


def _plot(results: xr.Dataset, axes: Axes, variable: str) -> Keys:
    curves = curves_of(results)
    is_measure = checks.choice("variable", variable, _recorded(results)) in MEASURES
    return keys_of(curves) | (_measure if is_measure else _distance)(axes, curves, variable)


def _distance(axes: Axes, curves: list[Curve], name: str) -> Keys:
    heights, last = [1.0], max(curve.last_step for curve in curves)
    # Ever thinner lines, so that cells with the same median all show.
    for curve, width in zip(curves, np.linspace(2.8, 1.2, len(curves)), strict=True):
        # Past its last example a cell's bands are flat, which only a stall makes worth showing.
        cell, colour = curve.cell, curve.colour
        stalls = cell["status_count"].sel(status_name=Status.STALLED.name) > 0
        cell = cell.sel(step=cell["step"] <= (last if stalls else curve.last_step))
        step, band = cell["step"].values, cell[name].values
        axes.fill_between(step, band[0], band[4], color=colour, alpha=0.15, linewidth=0)
        axes.fill_between(step, band[1], band[3], color=colour, alpha=0.25, linewidth=0)
        axes.plot(step, band[2], color=colour, linewidth=width)
        heights += band[band > 0].tolist()

    rhos, t = [curve.cell["rho"].item() for curve in curves], np.linspace(0, last, 200)
    for rho, curve in zip(rhos, curves, strict=True):
        if rho > 0:
            is_shared = rhos.count(rho) > 1 or np.sum(~np.isnan(rhos)) == 1
            axes.plot(t, rho**t, "--", color="black" if is_shared else curve.colour, linewidth=1)
    whose = f"{_DISTANCES[name]} " if "relative_mean_distance" in curves[0].cell else ""
    margin = min(3, (max(heights) / min(heights)) ** 0.1 + 0.05)
    axes.set(ylim=(min(heights) / margin, max(heights) * margin), yscale="log")
    frame_examples(axes, last, f"{whose}distance / first distance")
    return _reference("dashed: ρᵗ for the teacher's interval", "--", any(r > 0 for r in rhos))


def _measure(axes: Axes, curves: list[Curve], name: str) -> Keys:
    for cell, colour, _ in curves:
        step, (low, high) = cell["step"].values, cell[f"{name}_interval"].values.T
        axes.fill_between(step, low, high, color=colour, alpha=0.25, linewidth=0)
        axes.plot(step, cell[name].values, color=colour)
    goals = [curve.cell[f"target_{name}"].item() for curve in curves]
    for goal, curve in zip(goals, curves, strict=True):
        axes.axhline(goal, color="black" if goals.count(goal) > 1 else curve.colour, linestyle=":")
    if name != "accuracy" and all(curve.cell[name].min() > 0 for curve in curves):
        axes.set(yscale="log")
    frame_examples(axes, max(curve.last_step for curve in curves), MEASURES[name])
    return _reference("dotted: the target's own value", ":", not np.isnan(goals).all())


def _reference(name: str, style: Literal["--", ":"], is_drawn: bool) -> Keys:
    return {name: Line2D([], [], color="black", linestyle=style)} if is_drawn else {}
