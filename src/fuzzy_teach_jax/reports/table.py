"""One row per cell, and advice on the runs that did not converge."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import xarray as xr
from rich import box
from rich.table import Table
from rich.text import Text

from ..engine import Status
from ..intervals import mean_interval
from ..sweeps.recording import MEASURES

INTERVAL_NOTE = "± is half the 95% confidence interval of the mean over the runs."

_SHARES = {
    Status.CONVERGED: "converged",
    Status.RUNNING: "running",
    Status.STALLED: "stalled",
    Status.AT_PRECISION: "at\nprecision",
    Status.DIVERGED: "diverged",
}


def new_table(words: list[str], numbers: list[str]) -> Table:
    """An empty table with these headings, whose numbers are aligned to the right."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    for heading in words:
        table.add_column(Text(heading))
    for heading in numbers:
        table.add_column(heading, justify="right")
    return table


def data_notes(results: xr.Dataset) -> list[str]:
    described: Iterable[str] = results["rows_used"].values.flat if "rows_used" in results else []
    return [f"Data: {words}." for words in dict.fromkeys(described) if words]


def summary_table(results: xr.Dataset) -> Table:
    """Each cell's share of runs by status, its steps to converge, and its rate beside ρ."""
    axes = [str(dim) for dim in results["valid"].dims]
    seen = [
        kind for kind in _SHARES if kind == Status.CONVERGED or (results["status"] == kind).any()
    ]
    extras = _extra_columns(results)
    table = new_table(
        [*axes, "true\nrates", "labels"],
        [
            *map(_SHARES.__getitem__, seen),
            *("median\nsteps", "95%\nsteps", "measured\nrate", "ρ"),
            *(heading for heading, _ in extras),
        ],
    )

    for index in np.argwhere(results["valid"].values):
        cell = results.isel(dict(zip(axes, index, strict=True)))
        status, steps = cell["status"].values, cell["steps_to_tol"].values
        row = [
            *(str(cell[name].item()) for name in axes),
            _span(cell["lowest_rate"].item(), cell["highest_rate"].item()),
            cell["labels"].item() or "–",
            *(_share(np.mean(status == kind)) for kind in seen),
            *(_steps_quantile(steps, share) for share in (0.5, 0.95)),
            *(_factor(cell[name].item()) for name in ("measured_rate", "rho")),
            *(entry(cell) for _, entry in extras),
        ]
        table.add_row(*map(Text, row))  # as Text, brackets in a user's name are not markup
    return table


def notes(results: xr.Dataset) -> list[str]:
    """What the table leaves out, and what to change where runs did not converge."""
    lines = data_notes(results) + [INTERVAL_NOTE] * any(name in results for name in MEASURES)
    if masked := int((~results["valid"]).sum()):
        lines.append(f"{masked} of {results['valid'].size} cells have low > high and are masked.")
    for kind in _SHARES:
        count = int((results["status"].values == kind).sum())
        if count and kind != Status.CONVERGED:
            lines.append(f"{count:,} run(s) ended as {kind.name}. {kind.message}")
    return lines


def _extra_columns(results: xr.Dataset) -> list[tuple[str, Callable[[xr.Dataset], str]]]:
    """Where data and classrooms end up, since such runs often never reach tol."""

    def median(name: str) -> Callable[[xr.Dataset], str]:
        return lambda cell: f"{np.median(cell[name].values):.3g}"

    columns = []
    if "final_mean_distance" in results:
        columns += [("mean\nstudent", median("final_mean_distance"))]
        columns += [("worst\nstudent", median("final_distance"))]
    elif "rows_used" in results:
        columns += [("final\ndistance", median("final_distance"))]
    for name, meaning in MEASURES.items():
        if name in results:
            columns += [(meaning.replace(" ", "\n"), partial(with_interval, f"final_{name}"))]
    return columns


def with_interval(name: str, cell: xr.Dataset) -> str:
    values = cell[name].values.astype(float)
    mean = values.mean()
    shown = f"{mean:.0f}" if cell[name].dtype.kind == "i" else f"{mean:#.4g}"
    if len(values) < 2 or not np.isfinite(values).all():
        return shown
    half = mean_interval(values)[1] - mean
    if half <= 1e-7 * abs(mean):  # no more than rounding
        return f"{shown} ± 0"
    if not 1e-9 < half < 1e5:
        return f"{mean:.3e} ± {half:.1e}"
    places = max(0, 1 - int(np.floor(np.log10(half))))
    return f"{mean:.{places}f} ± {half:.{places}f}"


def _span(low: float, high: float) -> str:
    if np.isnan(low) or np.isnan(high):
        return "–"
    return f"{low:.3g}" if low == high else f"{low:.3g}–{high:.3g}"


def _share(share: float) -> str:
    """A percentage that is 0 or 100 only if that is exact."""
    if share in (0, 1):
        return f"{share:.0%}"
    return "<0.1%" if share < 0.001 else ">99.9%" if share > 0.999 else f"{share:.1%}"


def _steps_quantile(steps_to_tol: np.ndarray, share: float) -> str:
    """The steps by which `share` of all the runs had converged; a dash if they never did."""
    needed = np.quantile(
        np.where(steps_to_tol < 0, np.inf, steps_to_tol), share, method="inverted_cdf"
    )
    return f"{needed:.0f}" if np.isfinite(needed) else "–"


def _factor(factor: float) -> str:
    """Three digits of whichever is smaller, the factor or its gap to 1."""
    if np.isnan(factor):
        return "–"
    if 0 < abs(1 - factor) < 0.01:
        return f"{factor:.{min(2 - int(np.floor(np.log10(abs(1 - factor)))), 10)}f}"
    return f"{factor:#.3g}" if factor else "0"
