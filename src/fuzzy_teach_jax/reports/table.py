"""One row per cell, and advice on the runs that did not converge."""

from collections.abc import Callable
from functools import partial

import numpy as np
import xarray as xr
from rich import box
from rich.table import Table
from rich.text import Text
from scipy.special import stdtrit

from ..engine import Status
from ..sweeps.recording import MEASURES

_SHARES = {
    Status.CONVERGED: "converged",
    Status.RUNNING: "running",
    Status.STALLED: "stalled",
    Status.AT_PRECISION: "at\nprecision",
    Status.DIVERGED: "diverged",
}


def summary_table(results: xr.Dataset) -> Table:
    """Each cell's share of runs by status, its steps to converge, and its rate beside ρ."""
    axes = [str(dim) for dim in results["valid"].dims]
    seen = [
        kind for kind in _SHARES if kind == Status.CONVERGED or (results["status"] == kind).any()
    ]
    extras = _extra_columns(results)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    for heading in (*axes, "true\nrates", "labels"):
        table.add_column(Text(heading))
    for heading in (
        *map(_SHARES.__getitem__, seen),
        "median\nsteps",
        "95%\nsteps",
        "measured\nrate",
        "ρ",
        *(heading for heading, _ in extras),
    ):
        table.add_column(heading, justify="right")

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
    lines = []
    if "rows_used" in results:
        lines += [
            f"Data: {words}." for words in dict.fromkeys(results["rows_used"].values.flat) if words
        ]
    if any(name in results for name in MEASURES):
        lines.append("± is half the 95% confidence interval of the mean over the runs.")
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
            columns += [(meaning.replace(" ", "\n"), partial(_with_interval, f"final_{name}"))]
    return columns


def _with_interval(name: str, cell: xr.Dataset) -> str:
    values = cell[name].values.astype(float)
    mean = values.mean()
    if len(values) < 2 or not np.isfinite(values).all():
        return f"{mean:#.4g}"
    half = stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / len(values) ** 0.5
    if half <= 1e-7 * abs(mean):  # no more than rounding
        return f"{mean:#.4g} ± 0"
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
