"""Which cells of a sweep did not converge, and what to change for just those cells."""

from collections import defaultdict

import numpy as np
import xarray as xr
from jaxtyping import Bool

from ..core.printing import counted
from ..engine import Status
from ..engine.advice import NOTICEABLE, Obstacle, restored
from .cells import digits_apart, grid_axes, is_valid, shown
from .text import listed

_MOST_NAMED = 4


def advice(results: xr.Dataset, status: Status) -> list[str]:
    """A paragraph for each group of cells whose runs ended as `status` for the same reasons."""
    valid = is_valid(results)

    def of_cells(name: str) -> np.ndarray:
        """Results from before the conditions were stored have none."""
        return (
            results.get(name, xr.DataArray("")).broadcast_like(valid).transpose(*valid.dims).values
        )

    counts = results["status_count"].sel(status_name=status.name).transpose(*valid.dims).values
    labels, conditions = of_cells("labels"), of_cells("conditions")
    trends = _trends(results) if status is Status.RUNNING else np.full(valid.shape, "")
    groups = defaultdict[str, np.ndarray](lambda: np.zeros(valid.shape, bool))
    for cell in map(tuple, np.argwhere(valid.values & (counts > 0))):
        known = restored(conditions[cell] and f"{conditions[cell]} {trends[cell]}")
        groups[status.advice(labels[cell], known)][cell] = True
    totals = results["status_count"].sum("status_name").transpose(*valid.dims).values
    return [
        f"{int(counts[cells].sum()):,} of {counted(int(totals[cells].sum()), 'run')} ended as "
        f"{status.name}{_where(results, cells)}. {text}"
        for text, cells in groups.items()
    ]


def _trends(results: xr.Dataset) -> np.ndarray:
    """For each cell, how the runs that ran out of steps were moving: an `Obstacle`, or ""."""
    grid = grid_axes(results)
    trends = np.full(is_valid(results).shape, "", object)
    if "relative_distance" not in results:
        return trends
    curves = results["relative_distance"].transpose(*grid, "quantile", "step").values
    ended = results["steps_histogram"].transpose(*grid, "status_name", "examples").values
    levels, steps = results["quantile"].values, results["step"].values
    for cell in map(tuple, np.argwhere(ended[..., Status.RUNNING, :].sum(axis=-1) > 0)):
        share = ended[cell].sum(axis=-1) / ended[cell].sum()
        # In order of distance, these runs lie above those that arrived and below the diverged.
        below, above = (
            share[[Status.CONVERGED, Status.AT_PRECISION]].sum(),
            1 - share[Status.DIVERGED],
        )
        among = np.flatnonzero((below < levels) & (levels <= above))
        last = np.flatnonzero(ended[cell][Status.RUNNING])[-1]
        if not among.size or share[Status.STALLED] > share[Status.RUNNING] / 4 or last < 4:
            continue
        ends = np.searchsorted(steps, [int(0.75 * last), last]).clip(max=len(steps) - 1)
        before, after = curves[cell][among[len(among) // 2], ends]
        with np.errstate(divide="ignore", invalid="ignore"):
            change, overall = np.log(after / before), np.log(after)
        if overall > NOTICEABLE:
            trends[cell] = Obstacle.GROWING
        # A slow run has not levelled off if it keeps up a good part of its earlier pace.
        elif change < -NOTICEABLE or change < min(overall / 8, 0):
            trends[cell] = Obstacle.FALLING
        elif np.isfinite(change):
            trends[cell] = Obstacle.LEVEL
    return trends


def _where(results: xr.Dataset, cells: Bool[np.ndarray, "*grid"]) -> str:
    """These cells, named by no more axes than it takes to tell them from the other valid ones."""
    axes, others = grid_axes(results), is_valid(results).values & ~cells
    if not others.any():
        return ", across all the cells" * bool(cells.sum() > 1)
    count = int(cells.sum())
    for number in reversed(range(len(axes))):
        here, there = (np.asarray(mask.any(axis=number)) for mask in (cells, others))
        if not (here & there).any():
            cells, others, axes = here, there, axes[:number] + axes[number + 1 :]

    def values(axis: str, indices: np.ndarray) -> str:
        every = results[axis].values.tolist()
        words = [shown(every[index], digits_apart(every, 3)) for index in indices]
        more = f" and {len(words) - _MOST_NAMED} more" * (len(words) > _MOST_NAMED + 1)
        return f"{axis} = {' or '.join(words[:_MOST_NAMED] if more else words)}{more}"

    places = np.argwhere(cells)
    used = [np.unique(along) for along in places.T]
    if np.prod(list(map(len, used))) == len(places):  # every combination of these values
        return f" where {' and '.join(map(values, axes, used))}"
    most = 2 if len(places) > _MOST_NAMED else len(places)
    named = [", ".join(map(values, axes, place[:, None])) for place in places[:most]]
    lead = f" in {count:,} cells, among them" if len(places) > len(named) else " at"
    return f"{lead} {listed([f'({one})' for one in named])}"
