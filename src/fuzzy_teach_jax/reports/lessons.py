"""What the teacher did in one run: γ, q and η over time, and the rows that it showed."""

from typing import Any, Literal

import numpy as np
import xarray as xr
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ..core import checks
from ..runtime.result import Runs
from .style import (
    COLOURS,
    MARKERS,
    Keys,
    add_own_legend,
    count_along,
    label_narrow_log,
    look,
    paper,
)
from .text import literal

DISTANCE = r"$\Vert w_t − w^{\!*}\Vert $"
_LABELS = {
    "distance": DISTANCE,
    "gamma": "$γ_t$",
    "gain": "gain $q_t$",
    "rate": "rate $η_t$",
    "factor": "worst-case factor",
}
_MOST_MARKED = 40  # steps of a line
_MOST_SCHEDULED = 200  # steps at which a schedule is evaluated
_LEVEL: Any = {"color": "black", "linestyle": "--", "linewidth": 0.6, "zorder": 1}


def one_run(run: Runs, needs: str | None = None) -> Runs:
    """`run` with no runs axis, if it is one run and its record has the field that it `needs`."""
    if not isinstance(run, Runs):
        raise ValueError(
            f"this plot takes one run from ft.simulate, such as runs[0], not a {type(run).__name__}"
        )
    if checks.is_traced(run):
        raise ValueError("this run is traced; plot it outside jit, vmap or grad")
    if (count := int(np.prod(run.shape))) != 1:
        raise ValueError(f"this plot shows one run, not {count:,}; pick one, as in runs[0]")
    if needs and getattr(run, needs) is None:
        raise ValueError(f'this plot needs the run\'s {needs}; simulate it with record="full"')
    return run[(0,) * len(run.shape)] if run.shape else run


def steps_of(run: Runs) -> int:
    """The examples that one run or one class was shown."""
    return int(np.max(run.steps_taken))


def plot_history(run: Runs, axes: Axes, variable: str = "gamma") -> None:
    """Draw one quantity of one run against the step t. A classroom has a line for each student.

    The rates are drawn over the teacher's interval [L, U], and the gain beside q* = 2/(L + U),
    which the minimax teacher aims for. If γ spans a wide range, |γ| is drawn on a log scale, with
    hollow markers where γ < 0.

    Args:
        run: one run, such as `runs[0]`. All but the distance and the measures need the full record.
        axes: where to draw.
        variable: `"gamma"`, `"gain"`, `"rate"`, `"factor"`, `"distance"` or the name of a measure.
            `Runs.to_xarray` defines γ and q.
    """
    run = one_run(run)
    measures = {str(name): name for name in run.final_measures or ()}
    checks.choice("variable", variable, [*_LABELS, *measures])
    one_run(run, "distance" if variable == "distance" or variable not in _LABELS else "target")
    if variable == "gamma" and run.has_model:
        raise ValueError("a student with a model has no γ, since x is no vector like w")
    table = run.to_xarray()
    is_renamed = variable not in _LABELS and f"measure_{variable}" in table
    with paper(axes):
        _history(run, table[f"measure_{variable}" if is_renamed else variable], axes)


def _history(run: Runs, found: xr.DataArray, axes: Axes) -> None:
    name, time = str(found.name), "step" if "step" in found.dims else "lesson"
    steps = steps_of(run) + (time == "step")
    lines = found.transpose(..., time).values.reshape(-1, max(found.sizes[time], 1))[:, :steps]
    label = _LABELS.get(name, literal(found.attrs["long_name"]))
    sizes = np.abs(lines[np.isfinite(lines) & (lines != 0)])
    can_be_log = name in ("distance", "gamma") or (
        name not in ("rate", "factor") and (lines > 0).all()
    )
    is_log = can_be_log and sizes.size and sizes.max() > 20 * sizes.min()
    is_signed = is_log and (lines < 0).any()
    if is_log and name == "gamma":  # x = 0 is a gap, where a distance of 0 leaves by the bottom
        lines = np.where(lines == 0, np.nan, lines)
    for number, line in enumerate(lines):
        is_seat = run.is_classroom and "member" not in found.dims
        style: dict[str, Any] = {
            "color": look(number, len(lines))["color"] if is_seat else COLOURS[0],
            "marker": "o" if steps * len(lines) <= _MOST_MARKED else "none",
            "markersize": 0.75 * rcParams["lines.markersize"],
        }
        # A rate or a row says nothing of the next, so no line joins them.
        if name == "rate" or (name == "gamma" and (run.row is not None or run.batch_size)):
            style |= {"linestyle": "none", "marker": "o" if steps <= _MOST_MARKED else "."}
        axes.plot(np.arange(steps), np.abs(line) if is_signed else line, **style)
        if is_signed:
            hollow: Any = style | {"linestyle": "none", "marker": "o", "markerfacecolor": "white"}
            axes.plot(np.flatnonzero(line < 0), -line[line < 0], **hollow)
    if is_log:
        axes.set_yscale("log")
        label_narrow_log(axes.yaxis)
    _add_references(run, name, axes)
    if name in ("rate", "gain", "factor", "gamma", "distance") and not is_log:
        # With 0 in view, rounding errors in a constant are not drawn as swings.
        low, high = min(axes.dataLim.y0, 0), max(axes.dataLim.y1, 0)
        if 0 < high - low < np.inf:
            axes.set_ylim(1.1 * low, high + 0.1 * (high - low))
    axes.set(xlabel="step $t$", ylabel="$|γ_t|$ (hollow: $γ_t < 0$)" if is_signed else label)
    count_along(axes.xaxis)
    axes.grid(alpha=0.3)


def belief_of(run: Runs, t: int | None = None) -> tuple[float, float]:
    """The teacher's L and U at step t or at all steps. They are NaN if they are not known."""
    return run.origin.belief(t) if run.origin else (np.nan, np.nan)


def _add_references(run: Runs, name: str, axes: Axes) -> None:
    is_plain = run.origin and run.origin.student.is_plain
    if not (name == "rate" or (name == "gain" and is_plain)):
        return
    low, high = belief_of(run)
    if high > 0 and name == "rate":
        axes.axhspan(low, high, color=COLOURS[0], alpha=0.1, linewidth=0)
        add_levels(axes, {"$L$": low, "$U$": high} if low < high else {"$L = U$": low})
    elif high > 0:
        add_best_gain(axes, low, high, reached=axes.dataLim.y1)
    elif steps_of(run) and belief_of(run, 0)[1] >= 0:  # the interval follows a schedule
        t = np.unique(np.linspace(0, steps_of(run) - 1, _MOST_SCHEDULED).round().astype(int))
        lows, highs = np.array([belief_of(run, step) for step in t]).T
        if name == "rate":
            axes.fill_between(t, lows, highs, color=COLOURS[0], alpha=0.1, linewidth=0)
        best = 2 / np.where(highs > 0, lows + highs, np.nan)
        for level in (lows, highs) if name == "rate" else (best,):
            axes.plot(t, level, **_LEVEL)


def add_levels(axes: Axes, levels: dict[str, float]) -> None:
    """A dashed line at each height, with its name to the right of the panel."""
    for text, value in levels.items():
        axes.axhline(value, **_LEVEL)
        where: Any = {"xycoords": ("axes fraction", "data"), "textcoords": "offset points"}
        axes.annotate(text, (1, value), (2, 0), va="center", **where)


def add_best_gain(axes: Axes, low: float, high: float, reached: float) -> bool:
    """Draw q* and return True, or only state it if it would squeeze the gains `reached` flat."""
    best, name = 2 / (low + high), r"q^{\!*}"
    if is_drawn := not 0 < reached < best / 4:
        add_levels(axes, {f"${name}$": best})
    else:
        axes.set_title(f"${name}$ = {best:.3g} ↑", loc="right", fontsize="small", pad=2)
    return is_drawn


def plot_rows(run: Runs, axes: Axes, order: Literal["row", "first_shown"] = "row") -> None:
    """Draw which rows of a pool one run was shown, and when.

    With the full record, labels that take up to 8 values give the colours.

    Args:
        run: one run that was taught from a pool, such as `runs[0]`.
        axes: where to draw.
        order: `"row"` puts each row at its index in the pool. `"first_shown"` numbers the rows as
            they first appear, which shows how soon the teacher returns to the same few.
    """
    run = one_run(run)
    checks.choice("order", order, ("row", "first_shown"))
    if run.row is None:
        raise ValueError(
            'this run recorded no rows: that needs a pool, and record="distance" or "full"'
        )
    steps = steps_of(run)
    rows = np.asarray(run.row)[:steps].reshape(steps, run.batch_size or 1)
    times = np.broadcast_to(np.arange(steps)[:, None], rows.shape)[rows >= 0]
    labels = np.zeros(rows.shape)
    if run.y is not None and run.y.shape == run.row.shape:
        labels = np.asarray(run.y)[:steps].reshape(rows.shape)
    labels, rows = labels[rows >= 0], rows[rows >= 0]
    distinct, firsts, which = np.unique(rows, return_index=True, return_inverse=True)
    heights = rows if order == "row" else np.argsort(np.argsort(firsts))[which] + 1
    classes = np.unique(labels)
    is_coloured = 1 < len(classes) <= len(COLOURS) and (classes == classes.round()).all()
    groups = {f"$y = {y:g}$": labels == y for y in classes} if is_coloured else {"": rows >= 0}
    pool = run.origin.pool if run.origin else None
    with paper(axes):
        size, keys = rcParams["lines.markersize"] * (0.8 if len(rows) < 400 else 0.45), Keys()
        for (name, chosen), colour, marker in zip(groups.items(), COLOURS, MARKERS, strict=False):
            style: Any = {"color": colour, "marker": marker, "linestyle": "none", "mew": 0}
            axes.plot(times[chosen], heights[chosen], markersize=size, **style)
            keys |= {name: Line2D([], [], **style)} if name else {}
        if order == "row" and pool is not None:
            axes.set_ylim(-0.5 - len(pool) / 50, len(pool) * (1.02 + 0.14 * is_coloured))
        among = "" if pool is None else f" of {len(pool):,}"
        label = "row" if order == "row" else "row, in order of first use"
        axes.set(xlabel="step $t$", ylabel=f"{label} ({len(distinct):,}{among} shown)")
        for axis in (axes.xaxis, axes.yaxis):
            count_along(axis)
        add_own_legend(axes, keys, loc="upper left", ncols=4, columnspacing=0.6, borderaxespad=0)
