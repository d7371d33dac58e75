"""One row per cell, and the notes that go with it."""

import math
import textwrap
from collections.abc import Callable, Iterable
from functools import partial

import pandas as pd
import xarray as xr

from ..engine import Status
from ..sweeps.experiments import EXPERIMENTS
from . import levels, numbers
from .advice import advice
from .batches import Results, as_cells
from .cells import (
    digits_apart,
    has_batches,
    is_teaching,
    key_columns,
    measures,
    per_cell,
    run_count,
    shown,
    summary,
)
from .sheets import Sheet

_INTERVAL_NOTE = "± is half the 95% confidence interval of the mean over the runs."
_BATCH_NOTE = "A step is one mini-batch. Multiply steps by its size to count examples."
_STATUSES = (Status.CONVERGED, Status.RUNNING, Status.STALLED, Status.AT_PRECISION, Status.DIVERGED)
_IN_WORDS = ("construction", "verdict", "ending")

Columns = dict[str, list[str]]


def summary_table(results: Results, intervals: bool = False) -> pd.DataFrame:
    """The command's table as text in a pandas frame, for reading. `summary` has the numbers.

    Args:
        results: a sweep's results, the `Runs` of one call, or a dict of `Runs` by name.
        intervals: add its 95% confidence interval to each median and rate.
    """
    results = as_cells(results)
    sheet = summary_sheet(results, intervals=intervals)
    frame = pd.DataFrame(sheet.rows, columns=[name.replace("\n", " ") for name in sheet.headings])
    return frame.set_index(keys) if (keys := key_columns(results)) else frame


def summary_sheet(
    results: xr.Dataset, most: int | None = None, intervals: bool = False, aligned: bool = False
) -> Sheet:
    """The first `most` cells.

    `intervals` adds one to each median and rate. `aligned` gives a column's numbers the same
    decimal places, as a printed table has them.
    """
    frame = summary(results)[:most]
    words = _keys(results, frame)
    if not is_teaching(results):
        words |= {name: list(frame[name]) for name in _IN_WORDS if name in frame}
        if "ends_exhausted" in frame:
            words["ends\nexhausted"] = ["yes" if one else "no" for one in frame["ends_exhausted"]]
        return Sheet(words, _experiment_columns(results, frame))
    words["true\nrates"] = list(map(numbers.span, frame["lowest_rate"], frame["highest_rate"]))
    words["labels"] = [kind or numbers.DASH for kind in frame["labels"]]
    return Sheet(words, _teaching_columns(results, frame, intervals, aligned))


def status_sheet(results: xr.Dataset, most: int | None = None) -> Sheet:
    """How many runs of each cell ended in each way, and their share with its interval."""
    frame, columns = summary(results)[:most], Columns()
    for name in (status.name.lower() for status in _seen(results)):
        heading = name.replace("_", " ")
        columns[f"{heading}\nruns"] = [f"{count:,.0f}" for count in frame[f"{name}_runs"]]
        columns[f"{heading}\nshare"] = _estimates(frame, f"{name}_share", numbers.share, True)
    return Sheet(_keys(results, frame), columns)


def notes(results: xr.Dataset) -> list[str]:
    """What the table leaves out, and what to change where runs did not converge."""
    data: Iterable[str] = results["rows_used"].values.flat if "rows_used" in results else []
    lines = [f"Data: {words}." for words in dict.fromkeys(data) if words]
    if not is_teaching(results):
        return lines + _experiment_notes(results)
    lines += [_INTERVAL_NOTE] * bool(measures(results))
    lines += [_BATCH_NOTE] * has_batches(results)
    if masked := int((results["valid"] == 0).sum()):
        total = results["valid"].size
        lines.append(f"{masked:,} of {total:,} cells have low > high and are masked.")
    return lines + [line for status in _seen(results)[1:] for line in advice(results, status)]


def _keys(results: xr.Dataset, frame: pd.DataFrame) -> Columns:
    columns = {}
    for name in key_columns(results):
        values = frame[name].tolist()
        digits = digits_apart(values)
        columns[name] = [shown(value, digits) for value in values]
    return columns


def _count(results: xr.Dataset, status: Status) -> int:
    return int(results["status_count"].sel(status_name=status.name).sum())


def _seen(results: xr.Dataset) -> list[Status]:
    return [one for one in _STATUSES if one == Status.CONVERGED or _count(results, one)]


def _teaching_columns(
    results: xr.Dataset, frame: pd.DataFrame, intervals: bool, aligned: bool
) -> Columns:
    def places(name: str) -> int | None:
        halves = (frame[f"{name}_high"] - frame[f"{name}_low"]) / 2
        found = numbers.common_places(frame[name], halves, is_factor=name == "measured_rate")
        return found if aligned else None

    def estimates(name: str, form: Callable[[float], str]) -> list[str]:
        if form is not numbers.steps and (common := places(name)) is not None:
            form = partial(numbers.fixed, places=common)
        return _estimates(frame, name, form, intervals)

    columns = {
        **{
            name.replace("_", "\n"): list(map(numbers.share, frame[f"{name}_share"]))
            for name in (status.name.lower() for status in _seen(results))
        },
        **{
            f"{level.word}\nsteps": estimates(level.column("steps"), numbers.steps)
            for level in levels.of_steps(results)
        },
        "measured\nrate": estimates("measured_rate", numbers.factor),
        "ρ": list(map(numbers.factor, frame["rho"])),
    }
    # Runs that do not reach tol are judged by where they end. Direct calls may have no tol.
    middle, distances = levels.middle(results), {}
    if middle.column("final_mean_distance") in frame:
        distances = {"mean\nstudent": "final_mean_distance", "worst\nstudent": "final_distance"}
    elif (
        "rows_used" in frame
        or "config" not in results.attrs
        or (frame["running_share"] > 0.5).any()
    ):
        distances = {"final\ndistance": "final_distance"}
    for heading, name in distances.items():
        level = "" if middle.is_median else f"{middle.word}\n"
        columns[level + heading] = estimates(middle.column(name), numbers.plain)
    for name, meaning in measures(results).items():
        heading = meaning.replace(" ", "\n")
        heading = f"mean\n{heading}" if heading in (*columns, *frame) else heading
        columns[heading] = _means(frame, column := f"mean_final_{name}", places(column))
    return columns


def _estimates(
    frame: pd.DataFrame, name: str, form: Callable[[float], str], intervals: bool
) -> list[str]:
    def entry(value: float, low: float, high: float) -> str:
        if not intervals or form(value) == numbers.DASH:
            return form(value)
        # Rounding a real width away would claim an exact result.
        if form(low) == form(high) and high - low > 1e-5 * abs(value):
            digits = digits_apart([low, high], least=3) + 1
            return f"{value:#.{digits}g} [{low:#.{digits}g}, {high:#.{digits}g}]"
        return f"{form(value)} [{form(low)}, {'∞' if math.isinf(high) else form(high)}]"

    return list(map(entry, frame[name], frame[f"{name}_low"], frame[f"{name}_high"]))


def _means(frame: pd.DataFrame, name: str, places: int | None = None) -> list[str]:
    def entry(value: float, high: float) -> str:
        if places is None or not 10.0**-places / 2 < high - value < math.inf:
            return numbers.mean(value, high)
        return f"{value:.{places}f} ± {high - value:.{places}f}"

    return list(map(entry, frame[name], frame[f"{name}_high"]))


def _experiment_columns(results: xr.Dataset, frame: pd.DataFrame) -> Columns:
    experiment = EXPERIMENTS[results.attrs["experiment"]]
    columns = {name: _means(frame, f"mean_{name}") for name in experiment.measured}
    columns = {textwrap.fill(experiment.variables[n].meaning, 16): v for n, v in columns.items()}
    if experiment.worst and run_count(results) > 1:
        columns["worst\nrun"] = [numbers.plain(v, 4) for v in frame[f"largest_{experiment.worst}"]]
    for name in experiment.references:
        heading = textwrap.fill(experiment.variables[name].meaning, 16)
        columns[heading] = [numbers.plain(v, 4) for v in frame[name]]
    if "unsolved_runs" in frame and frame["unsolved_runs"].any():
        columns["runs not\nsolved"] = [f"{count:,}" for count in frame["unsolved_runs"]]
        columns["largest\ngap"] = [numbers.plain(gap, 2) for gap in frame["largest_gap"]]
    return columns


def _experiment_notes(results: xr.Dataset) -> list[str]:
    """What the table means, and whether the solver can be trusted."""
    lines = [EXPERIMENTS[results.attrs["experiment"]].caption]
    lines += [_INTERVAL_NOTE] * (run_count(results) > 1)
    if "caution" in results:
        lines += _cautions(results)
    if "unsolved_runs" in (cells := per_cell(results)):
        failed, gap = int(cells["unsolved_runs"].sum()), max(cells["largest_gap"].max().item(), 0)
        verdict = f"did NOT converge in {failed:,} run(s)" if failed else "converged in every run"
        lines.append(f"The solver {verdict}. Its largest duality gap is {gap:.1e}.")
    return lines


def _cautions(results: xr.Dataset) -> list[str]:
    """Each caution of a search once, with the first few cells that have it."""
    frame, by_caution = summary(results), dict[str, list[str]]()
    keys = _keys(results, frame)
    for row, caution in enumerate(frame["caution"]):
        cell = ", ".join(f"{name} = {values[row]}" for name, values in keys.items())
        by_caution.setdefault(caution, []).append(cell)
    lines = []
    for caution, cells in by_caution.items():
        where = "; ".join(cells[:3]) + f" and {len(cells) - 3:,} more" * (len(cells) > 3)
        lines += [f"For {where}: {caution}" if keys else caution] * bool(caution)
    return lines
