"""The table and the figure of an experiment on online learning."""

import itertools
import math
import textwrap
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from rich.table import Table
from rich.text import Text

from ..intervals import mean_interval
from ..sweeps.experiments import EXPERIMENTS, Experiment
from .figures import MOST_CURVES, MOST_PANELS, add_legend, panel_title
from .table import INTERVAL_NOTE, data_notes, new_table, with_interval
from .text import literal

_MEASURED_STYLES: tuple[dict[str, Any], ...] = (
    {"marker": "o"},
    {"marker": "s", "markerfacecolor": "white"},
)
_REFERENCE_STYLES = {"bound": "--", "forced": ":"}


def experiment_table(results: xr.Dataset) -> Table:
    """Each cell's means beside its bounds."""
    experiment, axes = _experiment(results), [str(dim) for dim in results["valid"].dims]
    words = axes + ["construction"] * ("construction" in results)
    numbers = [*experiment.measured, *experiment.references]
    table = new_table(words, [textwrap.fill(experiment.variables[n].meaning, 16) for n in numbers])
    for index in np.argwhere(results["valid"].values):
        cell = results.isel(dict(zip(axes, index, strict=True)))
        row = [
            *(str(cell[name].item()) for name in words),
            *(with_interval(name, cell) for name in experiment.measured),
            *(f"{cell[name].item():.4g}".replace("nan", "–") for name in experiment.references),
        ]
        table.add_row(*map(Text, row))
    return table


def experiment_notes(results: xr.Dataset) -> list[str]:
    """What the table means, and whether the solver can be trusted."""
    lines = [*data_notes(results), _experiment(results).caption]
    lines += [INTERVAL_NOTE] * (results.sizes["run"] > 1)
    if "converged" in results:
        failed, gap = int((~results["converged"]).sum()), max(results["gap"].max().item(), 0)
        verdict = f"did NOT converge in {failed:,} run(s)" if failed else "converged in every run"
        lines.append(f"The solver {verdict}. Its largest duality gap is {gap:.1e}.")
    return lines


def experiment_figure(results: xr.Dataset) -> Figure:
    """The experiment's size along each panel, the next axis as colours and the rest as panels."""
    experiment = _experiment(results)
    dims = sorted(map(str, results["valid"].dims), key=lambda dim: dim != experiment.size)
    along, coloured, *others = dims + [""] * (2 - len(dims))
    hues = range(min(results.sizes.get(coloured, 1), MOST_CURVES))
    places = itertools.product(*(range(results.sizes[dim]) for dim in others))
    panels = [
        results.isel(dict(zip(others, place, strict=True)))
        for place in itertools.islice(places, MOST_PANELS)
    ]
    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    rows = math.ceil(len(panels) / columns)

    figure = Figure(figsize=(max(4.4 * columns, 7), 3.3 * rows + 1.5), layout="constrained")
    for number, panel in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, number)
        curves = [panel.isel({coloured: hue}) if coloured else panel for hue in hues]
        _draw(
            axes,
            experiment,
            [one if along else one.expand_dims({"": [""]}) for one in curves],
            along,
        )
        axes.set_title(panel_title(panel, others), fontsize=10)

    def key(colour: str = "black", **style: Any) -> Line2D:
        return Line2D([], [], color=colour, **style)

    meanings = {name: variable.meaning for name, variable in experiment.variables.items()}
    keys = {
        **{
            literal(f"{coloured} = {results[coloured].values[hue]}"): key(f"C{hue}")
            for hue in hues
            if coloured
        },
        **{
            meanings[n]: key(**s)
            for n, s in zip(experiment.measured, _MEASURED_STYLES, strict=False)
        },
        **{
            meanings[name]: key(linestyle=_REFERENCE_STYLES[name]) for name in experiment.references
        },
    }
    add_legend(figure, keys)
    shown, total = len(panels) * len(hues) * results.sizes.get(along, 1), results["valid"].size
    runs = results.sizes["run"]
    title = f"Means of {runs:,} runs, with 95% confidence intervals. " * (runs > 1)
    title += experiment.caption + f" {shown} of {total} cells are shown." * (shown < total)
    figure.suptitle(textwrap.fill(title, int(11 * figure.get_figwidth())), fontsize=11)
    return figure


def _draw(axes: Axes, experiment: Experiment, curves: list[xr.Dataset], along: str) -> None:
    is_number = curves[0][along].dtype.kind in "iuf"
    heights = []
    for hue, curve in enumerate(curve.sortby(along) if is_number else curve for curve in curves):
        x = curve[along].values if is_number else np.arange(curve.sizes[along])
        joined: dict[str, Any] = {"color": f"C{hue}", "linestyle": "-" if is_number else "none"}
        for name, style in zip(experiment.measured, _MEASURED_STYLES, strict=False):
            values = curve[name].transpose(along, "run").values
            mean, (low, high) = values.mean(axis=1), np.transpose([*map(mean_interval, values)])
            errors = (high - low) / 2 if curve.sizes["run"] > 1 else None
            axes.errorbar(x, mean, errors, markersize=4, capsize=2, **joined | style)
            heights += mean.tolist()
        for name in experiment.references:
            line: dict[str, Any] = {"color": f"C{hue}", "linestyle": _REFERENCE_STYLES[name]}
            if is_number and len(x) > 1:
                axes.plot(x, curve[name].values, **line)
            else:
                axes.hlines(curve[name].values, x - 0.3, x + 0.3, **line)
    if not is_number:
        axes.set_xticks(
            x, [literal(textwrap.fill(str(one), 14)) for one in curves[0][along].values]
        )
    elif x.min() > 0 and x.max() >= 16 * x.min():
        axes.set_xscale("log")
    if min(heights) > 0:
        axes.set_yscale("log")
    measured = experiment.variables[experiment.measured[0]].meaning
    axes.set(xlabel=literal(along), ylabel=measured if len(experiment.measured) == 1 else "mean")
    axes.grid(alpha=0.25)


def _experiment(results: xr.Dataset) -> Experiment:
    return EXPERIMENTS[results.attrs["experiment"]]
