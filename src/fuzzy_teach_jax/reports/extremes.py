"""The worst sequence of rates beside its distances, and the tail against the steps."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ..extremes import TailProbability, WorstRates
from ..sweeps.experiments import EXPERIMENTS
from ..sweeps.searches import variables_of
from .cells import grid_axes, is_valid, valid_places
from .lessons import DISTANCE
from .naming import Names, described, named
from .panels import (
    MOST_COLOURS,
    MOST_PANELS,
    Series,
    add_caption,
    finish_panels,
    in_colours,
    keys_of,
    new_figure,
)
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
from .text import wrapped

Worst = WorstRates | Mapping[str, WorstRates] | xr.Dataset
Tails = TailProbability | Mapping[str, TailProbability] | xr.Dataset

_EXPERIMENTS = {WorstRates: "worst_rates", TailProbability: "tail_probability"}
_MOST_ROWS = 4
_MOST_MARKED = 60  # steps, beyond which markers would hide the line
_BOUND: dict[str, Any] = {"marker": "v", "linestyle": "none", "markerfacecolor": "white"}


def plot_worst_rates(worst: Worst, axes: Axes) -> None:
    """Draw the worst sequence of rates between the ends of its interval.

    Args:
        worst: what `ft.worst_rates` returns, or one cell of that experiment's results.
        axes: where to draw.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> teacher, student = ft.teachers.Omniscient(0.4), ft.students.SGD(ft.losses.squared)
        >>> worst = ft.worst_rates(teacher, student, 0.2, 0.5, [8.0], [0.0], steps=3)
        >>> figure, (left, right) = ft.reports.subplots(1, 2)
        >>> ft.reports.plot_worst_rates(worst, left)
        >>> ft.reports.plot_worst_distances(worst, right)
    """
    with paper(axes):
        _plot_rates(_one_cell(worst), axes)


def plot_worst_distances(worst: Worst, axes: Axes) -> None:
    """Draw the distance under the worst rates, and under the adversary who looks one step ahead.

    Args:
        worst: what `ft.worst_rates` returns, or one cell of that experiment's results.
        axes: where to draw.
    """
    cell = _one_cell(worst)
    with paper(axes):
        add_own_legend(axes, _plot_distances(cell, axes))
        _scale_distances(cell, axes)


def worst_rates_figure(worst: Worst, *, width: Width = None, names: Names = None) -> Picture:
    """The worst rates beside their distances, with a row for each of up to 4 cells.

    Args:
        worst: what `ft.worst_rates` returns, a dict of those by name, or that experiment's results.
        width: `"one-column"`, `"two-column"` or inches. None is two columns.
        names: your own words for axes and values. `$…$` is mathematics.
    """
    results = named(_as_cells(worst, WorstRates), names)
    places, keys = valid_places(results, grid_axes(results), _MOST_ROWS), Keys()
    with paper():
        figure, panels = new_figure(len(places), 2, width)
        for place, left, right in zip(places, panels[::2], panels[1::2], strict=True):
            _plot_rates(results.isel(place), left)
            keys |= _plot_distances(results.isel(place), right)
        _scale_distances(results, panels[1])
        finish_panels(panels, results, places)
        add_legend(figure, keys)
    caption = (
        "The worst sequence of rates that was found, between the dotted ends of its interval, and "
        "the distance to the target that it leaves. This is a lower bound on the worst case."
    )
    add_caption(figure, caption, len(places), results)
    return figure


def plot_tail(tails: Tails, axes: Axes, *, names: Names = None) -> None:
    """Draw the probability of not having converged against the steps, with its 95% interval.

    A hollow triangle is an upper bound, at the first step whose probability was not found. A
    dashed curve is one whose last value is decided by rounding.

    Args:
        tails: what `ft.tail_probability` returns, a dict of up to 8 of those by name, or up to 8
            cells of that experiment's results.
        axes: where to draw.
        names: your own words for axes and values. `$…$` is mathematics.
    """
    results = named(_as_cells(tails, TailProbability), names)
    if (count := results["valid"].size) > MOST_COLOURS:
        raise ValueError(
            f"{count:,} curves are too many for one plot, whose limit is {MOST_COLOURS}; "
            f"pick some first, as in results.isel({grid_axes(results)[0]}=0)"
        )
    with paper(axes):
        add_own_legend(axes, _plot_tails(results, axes), loc="lower left")


def tail_figure(tails: Tails, *, width: Width = None, names: Names = None) -> Picture:
    """`plot_tail` for a whole grid. One axis gives up to 8 colours, and the rest up to 12 panels.

    Args:
        tails: what `ft.tail_probability` returns, a dict of those by name, or that experiment's
            results.
        width: `"one-column"`, `"two-column"` or inches. None is one column for a single panel.
        names: your own words for axes and values. `$…$` is mathematics.
    """
    results = named(_as_cells(tails, TailProbability), names)
    chosen, others = in_colours(results)
    places, keys = valid_places(chosen, others, MOST_PANELS), Keys()
    with paper():
        figure, panels = new_figure(len(places), width=width)
        for axes, place in zip(panels, places, strict=True):
            keys |= _plot_tails(chosen.isel(place), axes)
        finish_panels(panels, results, places)
        add_legend(figure, keys)
    caption = (
        "The probability that a run has not converged, from one start to one target. Bands are 95% "
        "confidence intervals."
    )
    drawn = sum(int(is_valid(chosen).isel(place).sum()) for place in places)
    add_caption(figure, caption, drawn, results)
    return figure


FIGURES: dict[str, Any] = {"worst_rates": worst_rates_figure, "tail_probability": tail_figure}
"""By experiment."""


def _as_cells(found: Worst | Tails, kind: type) -> xr.Dataset:
    """The results of a sweep as they are, and those of direct calls in the same form."""
    experiment = _EXPERIMENTS[kind]
    if isinstance(found, xr.Dataset) and found.attrs.get("experiment") == experiment:
        if not is_valid(found).any():
            raise ValueError("there is nothing to plot: these cells have low > high and are masked")
        return found
    by_name: Any = found if isinstance(found, Mapping) else {"": found}
    if not by_name or not all(isinstance(one, kind) for one in by_name.values()):
        raise ValueError(
            f"this plot takes what ft.{experiment} returns, a dict of those by name, or the "
            f'results of a sweep with experiment = "{experiment}"'
        )
    cells = [_cell(one, experiment) for one in by_name.values()]
    if isinstance(found, Mapping):
        joined = xr.concat(cells, "name", data_vars="all", join="outer")
        cells = [joined.assign_coords(name=np.array(list(map(str, found)), object))]
    return cells[0].assign_attrs(experiment=experiment, runs=1)


def _cell(found: WorstRates | TailProbability, experiment: str) -> xr.Dataset:
    variables, curves = variables_of(found), []
    for name in EXPERIMENTS[experiment].curves:  # each with its steps: the rates have one fewer
        values = variables.pop(name)
        curves.append(xr.DataArray(values, {"step": np.arange(len(values))}, name=name))
    return xr.merge(curves, join="outer").assign(variables).assign(valid=True)


def _one_cell(worst: Worst) -> xr.Dataset:
    results = _as_cells(worst, WorstRates)
    if (count := results["valid"].size) > 1:
        raise ValueError(
            f"this plot is for one sequence, not {count:,}; pick one first, as in "
            f"results.isel({grid_axes(results)[0]}=0), or use worst_rates_figure"
        )
    return results.squeeze(grid_axes(results))


def _frame(axes: Axes, label: str) -> None:
    axes.set(xlabel="step $t$", ylabel=label)
    count_along(axes.xaxis)
    axes.grid(alpha=0.3)


def _plot_rates(cell: xr.Dataset, axes: Axes) -> None:
    rates = cell["rate"].dropna("step")
    for end in ("lowest_rate", "highest_rate"):
        axes.axhline(float(cell[end]), color="black", linestyle=":", linewidth=0.7)
    marker = "o" if len(rates) <= _MOST_MARKED else "none"
    # The rate of step t stands at the distance that it leads to.
    axes.plot(rates["step"] + 1, rates, drawstyle="steps-mid", marker=marker, color=COLOURS[0])
    _frame(axes, "rate $η_t$")


def _plot_distances(cell: xr.Dataset, axes: Axes) -> Keys:
    keys: Keys = {}
    for name, label, colour, style in (
        ("one_step_distance", "one step ahead", COLOURS[1], "--"),
        ("distance", "worst sequence", COLOURS[0], "-"),
    ):
        if len(curve := cell[name].dropna("step")):
            (keys[label],) = axes.plot(curve["step"], curve, color=colour, linestyle=style)
    _frame(axes, DISTANCE)
    return dict(reversed(keys.items()))


def _scale_distances(results: xr.Dataset, axes: Axes) -> None:
    """A log scale, if the distances span a power of ten and none is 0."""
    distances = results[["distance", "one_step_distance"]].to_dataarray()
    if 0 < 10 * distances.min() < distances.max():
        axes.set_yscale("log")
        # A run that reaches the rounding floor would flatten the others, so it leaves the view.
        others = distances.where(results["ending"] == "all steps")
        if distances.min() < others.min() / 1e4:
            axes.set_ylim(float(others.min()) / 100, 2 * float(distances.max()))
        label_narrow_log(axes.yaxis)


def _plot_tails(results: xr.Dataset, axes: Axes) -> Keys:
    grid, valid = grid_axes(results), is_valid(results).values
    places = [dict(zip(grid, index, strict=True)) for index in np.ndindex(valid.shape)]
    curves = [
        Series(results.isel(at), wrapped(", ".join(described(results, at)), 48), n, valid.size)
        for n, at in enumerate(places)
        if valid.flat[n]
    ]
    keys, last = keys_of(curves), int(results["step"].max())
    axes.set_yscale("log")
    for curve in curves:
        steps, estimate, low, high = (
            curve.cell[name].values for name in ("step", "by_step", "by_step_low", "by_step_high")
        )
        is_rounded = curve.cell["verdict"].item() == "rounding"
        if (found := low > 0).any():
            style = "--" if is_rounded else "-"
            curve.draw(axes, steps[found], estimate[found], last, linestyle=style)
            band = steps[found], low[found], high[found]
            axes.fill_between(*band, color=curve.colour, alpha=0.25, linewidth=0)
        if is_rounded:
            keys["decided by rounding"] = Line2D([], [], color="black", linestyle="--")
        if len(bounded := np.flatnonzero((low == 0) & (high > 0))):
            axes.plot(steps[bounded[0]], high[bounded[0]], color=curve.colour, **_BOUND)
            keys["upper bound"] = Line2D([], [], color="black", **_BOUND)
    _frame(axes, "P(not converged by $t$)")
    label_narrow_log(axes.yaxis)
    return keys
