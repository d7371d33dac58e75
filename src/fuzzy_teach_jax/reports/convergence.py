"""Distances and measures against the examples shown."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ..core import checks
from ..engine import Status
from . import levels
from .batches import Results
from .cells import is_teaching, measures
from .naming import Names, named, renamed
from .panels import (
    Panels,
    Series,
    all_curves,
    curves_figure,
    curves_of,
    frame_examples,
    in_colours,
    keys_of,
    runs_in_words,
)
from .style import Keys, Picture, Width, add_own_legend, label_narrow_log, paper
from .text import listed, literal, wrapped

_DISTANCES = {"relative_distance": "worst", "relative_mean_distance": "mean"}
RATIO = r"$\Vert w_t − w^{\!*}\Vert \,/\,\Vert w_0 − w^{\!*}\Vert $"
_MOST_NAMED = 4  # bands in a caption
_MOST_WITH_ALL_BANDS = 2  # curves in a panel
_ARRIVED = [Status.CONVERGED.name, Status.AT_PRECISION.name]


def plot_convergence(
    results: Results,
    axes: Axes,
    variable: str = "relative_distance",
    confidence: bool = False,
    *,
    names: Names = None,
) -> None:
    """Draw the median of ‖wₜ − w*‖/‖w₀ − w*‖ for each cell, beside the guarantee ρᵗ.

    A curve ends at the step by which half of its runs have converged, so a level curve is one that
    has stalled. A curve that diverges leaves through the top, and does not set the scale. Bands
    show the spread of the runs: all the sweep's quantiles for one or two curves, and the innermost
    pair for more. If the quantiles lack the median, the nearest one takes its place.

    Args:
        results: up to 40 cells of a sweep, the `Runs` of one call, or a dict of `Runs` by name.
        axes: where to draw.
        variable: `"relative_distance"`; `"relative_mean_distance"` for classrooms; or a recorded
            measure such as `"accuracy"`, whose mean is drawn with its 95% confidence interval.
        confidence: draw the median's 95% confidence interval in place of the spread.
        names: your own words for axes, values and variables. `$…$` is mathematics.
    """
    results = named(results, names)
    curves = curves_of(results)
    with paper(axes):
        keys = _plot([(curves, axes)], _chosen(results, [variable])[0], confidence)
        add_own_legend(axes, keys_of(curves) | keys)


def convergence_figure(
    results: Results,
    confidence: bool = False,
    *,
    variables: Sequence[str] | None = None,
    width: Width = None,
    names: Names = None,
) -> Picture:
    """`plot_convergence` for a whole grid, on shared axes and with a `caption`.

    The teachers, or else the first axis, give up to 8 colours. The other axes give up to 12 panels.

    Args:
        results: a sweep's results, the `Runs` of one call, or a dict of `Runs` by name.
        confidence: draw the median's 95% confidence interval in place of the spread.
        variables: which distances and measures to draw. None is all that were recorded.
        width: `"one-column"`, `"two-column"` or inches. None is one column for a single panel.
        names: your own words for axes, values and variables. `$…$` is mathematics.
    """
    results = named(results, names)
    if not is_teaching(results):
        raise ValueError(f"this plot is for teaching, not for {results.attrs['experiment']!r}")
    chosen = _chosen(results, variables)
    plots = [partial(_plot, variable=name, confidence=confidence) for name in chosen]
    return curves_figure(results, plots, _caption(results, chosen, confidence), width)


def _chosen(results: xr.Dataset, asked: Sequence[str] | None) -> list[str]:
    """The variables that were asked for. A measure of a `Runs` is asked for by its own name."""
    if "relative_distance" not in results:
        raise ValueError('these runs have no curves; simulate them with record="distance"')
    known = {name: name for name in _DISTANCES if name in results}
    known |= {name.removeprefix("measure_"): name for name in measures(results)}
    asked = [asked] if isinstance(asked, str) else asked
    return [known[checks.choice("variable", name, known)] for name in asked or known]


def _caption(results: xr.Dataset, variables: list[str], confidence: bool) -> str:
    chosen, others = in_colours(results)
    middle, lines = levels.middle(results), []
    if {*variables} & {*_DISTANCES}:
        pairs = _pairs(results, chosen["valid"].isel(dict.fromkeys(others, 0)).size)
        spans = [f"{low.percent}–{high.percent}%" for low, high in reversed(pairs)]
        bands = f", with the {listed(spans)} band{'s' * (len(spans) > 1)}" * bool(spans)
        if len(spans) > _MOST_NAMED:
            bands = f", with {len(spans)} bands from {spans[0]} to {spans[-1]}"
        bands = ", with its 95% confidence interval" if confidence else bands
        lines.append(
            f"Distance to the target over the first distance: the {middle.noun} of "
            f"{runs_in_words(results)}{bands}."
        )
        if (
            chosen["status_share"].sel(status_name=_ARRIVED).sum("status_name") >= middle.share
        ).any():
            share = "half" if middle.is_median else middle.word
            lines.append(f"A curve ends where {share} of its runs have converged.")
        if (chosen["status_share"].sel(status_name=Status.DIVERGED.name) > 1 - middle.share).any():
            lines.append("A curve that diverges may leave through the top.")
        if (chosen["rho"] > 0).any():
            lines.append(
                "Dashed: $ρ^t$, where $ρ = (U − L)/(U + L)$ is the best factor per step that a "
                "teacher can guarantee."
            )
    if shown := [_meaning(results, name) for name in variables if name not in _DISTANCES]:
        words = listed(shown)
        lines.append(
            f"{words[:1].upper()}{words[1:]}: means of {runs_in_words(results)}, with 95% "
            "confidence intervals."
        )
    return " ".join(lines)


def _meaning(results: xr.Dataset, name: str) -> str:
    return renamed(results, name.removeprefix("measure_"), literal(measures(results)[name]))


def _pairs(
    results: xr.Dataset, curves: int
) -> list[tuple[levels.QuantileLevel, levels.QuantileLevel]]:
    """The bands to draw. Those of many curves would hide each other."""
    pairs = levels.bands(results)
    return pairs if curves <= _MOST_WITH_ALL_BANDS else pairs[-1:]


class _Drawing(NamedTuple):
    """A curve and its bands, each of which is its steps, its lower edge and its upper edge."""

    step: np.ndarray
    line: np.ndarray
    bands: list[tuple[np.ndarray, np.ndarray, np.ndarray]]


def _plot(panels: Panels, variable: str, confidence: bool) -> Keys:
    if variable in _DISTANCES:
        return _distances(panels, variable, confidence)
    return _measures(panels, variable)


def _distances(panels: Panels, name: str, confidence: bool) -> Keys:
    drawings = [[_of_distance(one, name, confidence) for one in curves] for curves, _ in panels]
    last = _draw(panels, drawings, _log_limits([one for some in drawings for one in some]))
    t, keys = np.linspace(0, last, 200), Keys()
    for curves, axes in panels:
        rhos = [curve.cell["rho"].item() for curve in curves]
        is_one = len({rho for rho in rhos if rho > 0}) == 1
        for rho, curve in dict(zip(rhos, curves, strict=True)).items():
            if rho > 0:
                colour = "black" if is_one or rhos.count(rho) > 1 else curve.colour
                axes.plot(t, rho**t, "--", color=colour)
                keys["$ρ^t$"] = Line2D([], [], color="black", linestyle="--")
    cell = panels[0][0][0].cell
    label = f"{_DISTANCES[name]} student's relative distance"
    label = label if "relative_mean_distance" in cell else RATIO
    frame_examples(panels, last, wrapped(renamed(cell, name, label), 34))
    return keys


def _of_distance(curve: Series, name: str, confidence: bool) -> _Drawing:
    """A run that has stopped keeps its last distance, so each quantile is cut where that shows."""
    cell, middle = curve.cell, levels.middle(curve.cell)
    step, ended = cell["step"].values, cell["steps_histogram"].cumsum("examples") / curve.runs
    arrived = ended.sel(status_name=_ARRIVED).sum("status_name").values[step]
    diverged = ended.sel(status_name=Status.DIVERGED.name).values[step]

    def cut(level: levels.QuantileLevel) -> np.ndarray:
        values = cell[name].sel(quantile=level.share).values
        is_over = (arrived >= level.share) | (diverged > 1 - level.share) | (step >= _end(curve))
        return values[: np.append(is_over, True).argmax() + 1]

    line = cut(middle)
    if confidence:
        low, high = cell[f"{name}_interval"].sel(quantile=middle.share).values[: len(line)].T
        bands = [(step[: len(line)], low, high)] * bool(np.isfinite(high).all())
        return _Drawing(step[: len(line)], line, bands)
    bands = []
    for low, high in ((cut(lower), cut(upper)) for lower, upper in _pairs(cell, curve.among)):
        # An edge that has ended waits there for the other, and for the line between them.
        size = max(len(low), len(high))
        low, high, inner = (
            np.pad(v[:size], (0, size - len(v[:size])), "edge") for v in (low, high, line)
        )
        bands.append((step[:size], np.minimum(low, np.minimum(inner, high)), high))
    return _Drawing(step[: len(line)], line, bands)


def _end(curve: Series) -> float:
    """Past its last example a cell's curves are level, which only a stall makes worth showing."""
    stalls = curve.cell["status_count"].sel(status_name=Status.STALLED.name) > 0
    return np.inf if stalls else curve.last_step


def _measures(panels: Panels, name: str) -> Keys:
    def of_measure(curve: Series) -> _Drawing:
        cell = curve.cell.sel(step=curve.cell["step"] <= _end(curve))
        step, (low, high) = cell["step"].values, cell[f"{name}_interval"].values.T
        return _Drawing(step, cell[name].values, [(step, low, high)] * (curve.runs > 1))

    def goal(curve: Series) -> float:
        return curve.cell[f"target_{name}"].item() if f"target_{name}" in curve.cell else np.nan

    drawings = [list(map(of_measure, curves)) for curves, _ in panels]
    every, goals = [one for some in drawings for one in some], list(map(goal, all_curves(panels)))
    means = np.concatenate([one.line for one in every])
    is_log = "accuracy" not in name and (means > 0).any() and not (means <= 0).any()
    # One wild run can take a mean's interval to nearly 0, so only the means set the scale.
    limits = _log_limits([one._replace(bands=[]) for one in every], goals) if is_log else None
    last, keys = _draw(panels, drawings, limits), Keys()
    for curves, axes in panels:
        own = list(map(goal, curves))
        for value, curve in dict(zip(own, curves, strict=True)).items():
            if not np.isnan(value):
                colour = "black" if own.count(value) > 1 or len(own) == 1 else curve.colour
                axes.axhline(value, color=colour, linestyle=":")
                keys[r"value at $w^{\!*}$"] = Line2D([], [], color="black", linestyle=":")
    frame_examples(panels, last, wrapped(_meaning(panels[0][0][0].cell, name), 26))
    return keys


def _log_limits(drawings: list[_Drawing], goals: Sequence[float] = ()) -> tuple[float, float]:
    """The bottom and the top of a log scale. What rises far above its start leaves by the top."""

    def usable(*arrays: np.ndarray) -> np.ndarray:
        values = np.concatenate([np.empty(0), *arrays])
        return values[(values > 0) & np.isfinite(values)]

    lines = [line for one in drawings if len(line := usable(one.line))]
    edges = [edge for one in drawings for _, *both in one.bands for edge in both]
    heights = usable(np.array(goals, float), *lines, *edges)
    if not lines:
        return 0.1, 2
    start, bottom, top = max(line[0] for line in lines), heights.min(), heights.max()
    if falling := [line for line in lines if line[-1] < line[0]]:
        room = max((start / bottom) ** 0.25, 3)
        top = min(top, max(start * room, *(line.max() for line in falling)))
    if any((one.line == 0).any() for one in drawings):  # it leaves through the bottom
        bottom = min(bottom, start / 1e3)
    margin = min(2, (top / bottom) ** 0.04 + 0.02)
    return bottom / margin, top * margin


def _draw(
    panels: Panels, drawings: list[list[_Drawing]], limits: tuple[float, float] | None
) -> float:
    """Draw on a log scale with these limits, or a linear one. Returns the last step in view."""
    top, last = limits[1] if limits else np.inf, 1.0
    for one in (one for some in drawings for one in some):
        if (in_view := np.flatnonzero(one.line <= top)).size:
            ends = [step[-1] for step, *_ in one.bands if in_view[-1] + 1 == len(one.line)]
            last = max(last, one.step[min(in_view[-1] + 1, len(one.step) - 1)], *ends)
    for (curves, axes), some in zip(panels, drawings, strict=True):
        if limits:
            axes.set(ylim=limits, yscale="log")
            label_narrow_log(axes.yaxis)
        for curve, one in zip(curves, some, strict=True):
            # Bands lie on top of each other, so each of many must be fainter.
            alpha = (0.2 if len(curves) <= 3 else 0.14) / max(len(one.bands), 1) ** 0.6
            for band in one.bands:
                axes.fill_between(*band, color=curve.colour, alpha=alpha, linewidth=0)
            curve.draw(axes, one.step, one.line, last)
    return last
