"""The statistics of a teaching cell: what is tallied of its runs, and what the tally comes to.

Every run counts, however it ended. One that has stopped keeps its last finite distance.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from ..core.intervals import half_width, quantile_ranks, share_interval
from ..engine import Status
from .config import QUANTILES
from .recording import MEASURES
from .summaries import Arrays
from .tallies import Counts, Moments, Tally

Shares = Collection[float]

# A band's bins are 2.2% wide, so a quantile is within 1.1%. They run from 2⁻¹⁰⁰ (reported as 0) to
# 2⁶⁰, and are 8 times finer from 2⁻⁴ to 1, or a slow curve would be drawn as a staircase.
_OCTAVES = np.array([-100, -4, 0, 60])
_COARSE, _FINE = 32, 256
_PLACES = np.cumsum([0, *(np.diff(_OCTAVES) * [_COARSE, _FINE, _COARSE])])
BINS = int(_PLACES[-1]) + 1
_DROPPED_BITS = 41  # a last distance's bin is its float64, cut to 11 bits of the fraction
_BLOCK = 2**16  # the values tallied at once, which stay in cache

Kept = Int[np.ndarray, "kept"]


def kept_steps(lengths: Collection[int]) -> Kept:
    """Every step up to 512, then steps about 1% apart, and the last of each length."""
    if (steps := max(lengths)) <= 512:
        return np.arange(steps + 1)
    later = np.geomspace(512, steps, 2 + int(np.log(steps / 512) / 0.01)).round().astype(int)
    return np.unique([*range(512), *later, *lengths])


def tally(runs: Arrays, curves: Arrays, kept: Kept, least: Float[np.ndarray, "runs"]) -> Tally:
    """The totals of some runs of a cell. A distance of 0 has the logarithm of `least`."""
    steps, taken = kept[-1], runs["steps_taken"].astype(np.int64)
    # The curves are flat once all runs have stopped, so their ends are tallied only once.
    moving = kept[: np.searchsorted(kept, taken.max()) + 1]
    width, blocks = max(1, _BLOCK // len(taken)), defaultdict(list)
    for name, curve in curves.items():
        for first in range(0, len(moving), width):
            block = curve.T[moving[first : first + width]]
            for key, total in _of_block(name, block, curve[:, 0].copy(), least, first).items():
                blocks[key].append(total)

    totals = {key: _joined(parts, len(moving), len(kept)) for key, parts in blocks.items()}
    for name in curves.keys() - MEASURES:
        bits = curves[name][:, -1].astype(float).view(np.int64)
        totals[f"final_{name}"] = Counts.of(bits >> _DROPPED_BITS)
    endings = Counts.of(runs["status"] * (steps + 1) + taken)
    return totals | {"endings": endings, "progress": _progress(runs, steps, least)}


def _of_block(
    name: str,
    values: Float[np.ndarray, "block runs"],
    initial: Float[np.ndarray, "runs"],
    least: Float[np.ndarray, "runs"],
    first: int,
) -> Tally:
    """The totals of a curve at a few kept steps, from the `first` of them."""
    if name in MEASURES:
        return {name: Moments.of(values.T)}
    if not (away := initial > 0).all():
        values, initial, least = values[:, away], initial[away], least[away]
    with np.errstate(divide="ignore"):
        logs, start = np.log(values), np.log(initial)
    bins, counts = _bands(relative := logs - start)
    totals: Tally = {f"relative_{name}": Counts(bins + BINS * first, counts)}
    if name == "distance":
        if not values[-1].all():
            logs = np.where(np.isinf(logs), np.log(least), logs)
            relative = logs - start
        totals["log_distance"] = Moments.of(logs.T)
        totals["log_relative_distance"] = Moments.of(relative.T)
    return totals


def _bands(logs: Float[np.ndarray, "block runs"]) -> Counts:
    """A histogram for each step, one after another."""
    octaves = (logs * (1 / math.log(2))).clip(*_OCTAVES[[0, -1]].tolist())
    fine = octaves.clip(*_OCTAVES[1:3].tolist())
    places = np.rint(_COARSE * octaves + (_FINE - _COARSE) * fine).astype(np.intp)
    places += _PLACES[2] + BINS * np.arange(len(logs))[:, None]
    return Counts.of(places)


def _joined(parts: list[Any], moving: int, kept: int) -> Counts | Moments:
    """The blocks end to end. The steps after the `moving` ones repeat the last."""
    if isinstance(parts[0], Moments):
        runs, *columns = zip(*parts, strict=True)
        last = np.minimum(np.arange(kept), moving - 1)
        return Moments(runs[0], *(np.concatenate(one)[last] for one in columns))
    bins, counts = map(np.concatenate, zip(*parts, strict=True))
    last, later = bins >= BINS * (moving - 1), BINS * np.arange(1, kept - moving + 1)
    return Counts(
        np.append(bins, later[:, None] + bins[last]),
        np.append(counts, np.tile(counts[last], len(later))),
    )


def _progress(runs: Arrays, steps: int, least: Float[np.ndarray, "runs"]) -> Moments:
    """Each run's log(‖δ_T‖/‖δ₀‖), its steps, and their sum, which gives their covariance."""
    final, first = (
        np.log(np.where(runs[name] > 0, runs[name], least), dtype=float)
        for name in ("final_distance", "initial_distance")
    )
    # A stalled run stands still for the rest of its steps, or its few good ones would flatter it.
    elapsed = np.where(runs["status"] == Status.STALLED, steps, runs["steps_taken"])
    return Moments.of(np.column_stack([final - first, elapsed, final - first + elapsed]))


def variables(totals: dict[str, Any], kept: Kept, shares: Shares = QUANTILES) -> dict[str, Any]:
    """The statistics of a whole cell, each with its 95% confidence interval."""
    found = _of_endings(totals["endings"], kept[-1], shares) | _rate(totals["progress"])
    for name in totals.keys() - {"endings", "progress"}:
        total = totals[name]
        if isinstance(total, Moments):
            found |= {name: total.mean, f"{name}_interval": total.interval}
        elif name.startswith("final_"):
            found |= _quantiles(f"{name}_quantile", total, shares, _distance_of)
        else:
            found |= _quantiles(name, total, shares, _ratio_of, len(kept))
        if name in MEASURES:
            found[f"final_{name}_mean"] = found[name][-1]
            found[f"final_{name}_mean_interval"] = found[f"{name}_interval"][-1]
    return found


def _of_endings(endings: Counts, steps: int, shares: Shares) -> dict[str, Any]:
    histogram = np.zeros((len(Status), steps + 1), np.int64)
    histogram.flat[endings.bins] = endings.counts
    counts = histogram.sum(axis=1)
    # A run that did not converge, for whatever reason, needs infinitely many steps.
    unconverged = counts.sum() - counts[Status.CONVERGED]
    needed = Counts(np.arange(steps + 2), np.append(histogram[Status.CONVERGED], unconverged))
    return {
        "steps_histogram": histogram,
        "status_count": counts,
        "status_share": counts / counts.sum(),
        "status_share_interval": share_interval(counts, counts.sum()),
        **_quantiles("steps_quantile", needed, shares, lambda n, _: np.where(n > steps, np.inf, n)),
    }


def _quantiles(
    name: str,
    total: Counts,
    shares: Shares,
    value_of: Callable[..., np.ndarray],
    rows: int | None = None,
) -> dict[str, Any]:
    """For each share, the least value that at least that share of the runs do not exceed.

    `value_of(bin, side)` is a bin's lower edge, middle or upper edge for the sides −½, 0 and ½.
    """
    if not (runs := int(total.counts.sum()) // (rows or 1)):  # all started on their targets
        unknown = np.full((len(shares), rows or 1, 2), np.nan)
        return {name: unknown[..., 0], f"{name}_interval": unknown}
    ranks = np.array([quantile_ranks(share, runs) for share in shares])[:, None]
    row = np.arange(rows or 1)[:, None]
    bins = total.at(np.clip(ranks, 1, runs) + runs * row) - BINS * row
    values = value_of(bins, np.array([-0.5, 0, 0.5]))
    values = np.where(ranks < 1, 0, np.where(ranks > runs, np.inf, values))
    values = values if rows else values[:, 0]
    return {name: values[..., 1], f"{name}_interval": values[..., ::2]}


def _ratio_of(bins: np.ndarray, side: np.ndarray) -> np.ndarray:
    return np.where(bins + side > 0, np.exp2(np.interp(bins + side, _PLACES, _OCTAVES)), 0)


def _distance_of(bins: np.ndarray, side: np.ndarray) -> np.ndarray:
    bits = (bins << _DROPPED_BITS) + ((side + 0.5) * 2**_DROPPED_BITS).astype(np.int64)
    return np.where(bins > 0, bits.view(float), 0)


def _rate(progress: Moments) -> dict[str, Any]:
    """The geometric mean factor per step. Its logarithm is a ratio of means: the delta method."""
    (shrink, elapsed, _), (of_shrink, of_elapsed, of_sum) = progress.mean, progress.squares
    elapsed = elapsed or np.nan
    slope = shrink / elapsed
    residual = of_shrink - slope * (of_sum - of_shrink - of_elapsed) + slope**2 * of_elapsed
    half = half_width(max(residual, 0), progress.runs) / elapsed
    with np.errstate(over="ignore"):
        ends = np.exp([slope - half, slope + half])
    return {"measured_rate": np.exp(slope), "measured_rate_interval": ends}
