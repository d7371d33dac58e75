"""The distribution of the examples that runs needed."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from ..engine import Status
from .batches import Results
from .cells import is_teaching, lessons
from .naming import Names, named
from .panels import (
    Panels,
    Series,
    all_curves,
    curves_figure,
    curves_of,
    frame_examples,
    keys_of,
    runs_in_words,
)
from .style import Keys, Picture, Width, add_own_legend, paper

_MOST_BARS = 100


def plot_steps(
    results: Results, axes: Axes, cumulative: bool = False, *, names: Names = None
) -> None:
    """Draw the share of each cell's runs that converged at each step.

    Args:
        results: up to 40 cells of a sweep, the `Runs` of one call, or a dict of `Runs` by name.
        axes: where to draw.
        cumulative: draw the share that had converged by each step. Runs that never converged keep
            it below 100%.
        names: your own words for axes and values. `$…$` is mathematics.
    """
    curves = curves_of(named(results, names))
    with paper(axes):
        _plot([(curves, axes)], cumulative)
        add_own_legend(axes, keys_of(curves))


def steps_figure(results: Results, *, width: Width = None, names: Names = None) -> Picture:
    """Both forms of `plot_steps` for a whole grid, on shared axes and with a `caption`.

    Args:
        results: a sweep's results, the `Runs` of one call, or a dict of `Runs` by name.
        width: `"one-column"`, `"two-column"` or inches. None is two columns.
        names: your own words for axes and values. `$…$` is mathematics.
    """
    results = named(results, names)
    if not is_teaching(results):
        raise ValueError(f"this plot is for teaching, not for {results.attrs['experiment']!r}")
    caption = (
        f"The {lessons(results)} needed to converge: the share of {runs_in_words(results)} that "
        "converged at each step, and by each step. Runs that never converged keep a curve below "
        "100%."
    )
    plots = [partial(_plot, cumulative=flag) for flag in (False, True)]
    return curves_figure(results, plots, caption, width)


def _shares(curve: Series) -> np.ndarray:
    """Those that converged at each step, and a 0 that lets the line level off."""
    converged = curve.cell["steps_histogram"].sel(status_name=Status.CONVERGED.name).values
    return np.append(converged / curve.runs, 0)


def _plot(panels: Panels, cumulative: bool) -> Keys:
    every = all_curves(panels)
    needed = np.flatnonzero(np.any(list(map(_shares, every)), axis=0))
    end = needed[-1] + 1 if needed.size else max(curve.last_step for curve in every)
    bar = 1 if cumulative else -(-end // _MOST_BARS)
    firsts = np.arange(0, end, bar)
    for curves, axes in panels:
        if not np.any(list(map(_shares, curves))):
            axes.text(0.5, 0.5, "no run converged", ha="center", transform=axes.transAxes)
        for curve in curves:
            share = _shares(curve)
            if cumulative:
                by_then = share[: end + 1].cumsum()
                curve.draw(axes, np.arange(end + 1), by_then, end, drawstyle="steps-post")
            else:
                edges = np.append(firsts, firsts[-1] + bar) - 0.5
                bars = np.add.reduceat(share[:end], firsts), edges
                axes.stairs(*bars, fill=True, color=curve.colour, alpha=0.15)
                axes.stairs(*bars, color=curve.colour)
    when = "by then" if cumulative else "at that step" if bar == 1 else f"per {bar} steps"
    frame_examples(panels, end, f"converged {when}")
    for _, axes in panels:
        axes.set(ylim=(-0.03, 1.03) if cumulative or not needed.size else (0, None))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    return {}
