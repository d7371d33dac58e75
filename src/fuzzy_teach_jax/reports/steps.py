"""The distribution of the examples that runs needed."""

from functools import partial

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ..engine import Status
from .cells import lessons, of_a_sweep
from .panels import Keys, add_own_legend, curves_figure, curves_of, frame_examples, keys_of

_MOST_BARS = 200


@of_a_sweep
def plot_steps(results: xr.Dataset, axes: Axes, cumulative: bool = False) -> None:
    """For each cell of `results`, the share of all its runs that converged at each step.

    With `cumulative` it is the share that had converged by then, which stays below 100% by the
    runs that never did.
    """
    add_own_legend(axes, _plot(results, axes, cumulative))


@of_a_sweep
def steps_figure(results: xr.Dataset) -> Figure:
    plots = [partial(_plot, cumulative=flag) for flag in (False, True)]
    title = (
        f"The {lessons(results)} needed to converge, as shares of all "
        f"{results.attrs['runs']:,} runs. Runs that never converged keep a curve below 100%."
    )
    return curves_figure(results, plots, title)


def _plot(results: xr.Dataset, axes: Axes, cumulative: bool) -> Keys:
    curves = curves_of(results)
    converged = [c.cell["steps_histogram"].sel(status_name=Status.CONVERGED.name) for c in curves]
    shares = np.array(converged) / results.attrs["runs"]
    if not (needed := np.flatnonzero(shares.any(axis=0))).size:
        axes.text(0.5, 0.5, "no run converged", ha="center", transform=axes.transAxes)
    end = needed[-1] + 1 if needed.size else max(curve.last_step for curve in curves)
    shares = np.pad(shares, ((0, 0), (0, 1)))  # room for the line to level off
    bar = 1 if cumulative else -(-end // _MOST_BARS)
    firsts = np.arange(0, end, bar)
    # Ever thinner lines, so that cells with the same counts all show.
    for curve, share, width in zip(curves, shares, np.linspace(2.4, 1.2, len(curves)), strict=True):
        style = {"color": curve.colour, "linewidth": width}
        if cumulative:
            axes.step(np.arange(end + 1), share[: end + 1].cumsum(), where="post", **style)
        else:
            bars = np.add.reduceat(share[:end], firsts), np.append(firsts, firsts[-1] + bar) - 0.5
            axes.stairs(*bars, fill=True, color=curve.colour, alpha=0.15)
            axes.stairs(*bars, **style)
    when = "by then" if cumulative else "at that step" if bar == 1 else f"in each {bar} steps"
    frame_examples(axes, curves, end, f"runs converged {when}")
    axes.set(ylim=(-0.03, 1.03) if cumulative or not needed.size else (0, None))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return keys_of(curves)
