"""The statistics of a teaching cell, computed from the tally of its runs."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from jaxtyping import Int

from ..core.intervals import half_width, quantile_ranks, share_interval
from ..engine import Status
from .bins import BINS, distance_of, ratio_of
from .config import QUANTILES
from .recording import MEASURES
from .tallies import Counts, Moments

Shares = Collection[float]

Kept = Int[np.ndarray, "kept"]


def kept_steps(lengths: Collection[int]) -> Kept:
    """List the steps whose statistics are kept: all to 512, then about 1% apart, and each end."""
    if (steps := max(lengths)) <= 512:
        return np.arange(steps + 1)
    later = np.geomspace(512, steps, 2 + int(np.log(steps / 512) / 0.01)).round().astype(int)
    return np.unique([*range(512), *later, *lengths])


def variables(totals: dict[str, Any], kept: Kept, shares: Shares = QUANTILES) -> dict[str, Any]:
    """Return the statistics of a whole cell, each with its 95% confidence interval."""
    found = _of_endings(totals["endings"], kept[-1], shares) | _rate(totals["progress"])
    for name in totals.keys() - {"endings", "progress"}:
        total = totals[name]
        if isinstance(total, Moments):
            found |= {name: total.mean, f"{name}_interval": total.interval}
        elif name.startswith("final_"):
            found |= _quantiles(f"{name}_quantile", total, shares, distance_of)
        else:
            found |= _quantiles(name, total, shares, ratio_of, len(kept))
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
    """Find for each share the least value that at least that share of the runs do not exceed.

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


def _rate(progress: Moments) -> dict[str, Any]:
    """Return the geometric mean factor per step, with its confidence interval.

    Its logarithm is a ratio of two means, so the interval comes from the delta method.
    """
    (shrink, elapsed, _), (of_shrink, of_elapsed, of_sum) = progress.mean, progress.squares
    elapsed = elapsed or np.nan
    slope = shrink / elapsed
    residual = of_shrink - slope * (of_sum - of_shrink - of_elapsed) + slope**2 * of_elapsed
    half = half_width(max(residual, 0), progress.runs) / elapsed
    with np.errstate(over="ignore"):
        ends = np.exp([slope - half, slope + half])
    return {"measured_rate": np.exp(slope), "measured_rate_interval": ends}
