"""Tallying a cell's runs on the device that taught them, so that no curve goes to the host.

Every run counts, however it ended. One that has stopped keeps its last finite distance.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from ..core import hardware
from ..core.fusion import add_each, computed_once
from ..core.identity import Identity
from ..core.programs import call_compiled
from ..engine.loop import Fields
from ..engine.status import Status, code
from ..runtime.compiling import compiler_options
from . import bins
from .bins import BINS
from .histograms import Histogram
from .recording import MEASURES
from .statistics import Kept
from .summaries import PER_RUN, Arrays, by_run
from .tallies import Moments, Tally, merged

Mask = Bool[Array, "runs"]

LANES = 8
"""Sums are quickest if the runs of a batch are a multiple of this."""

# The most runs or listed bins that are held before they are added to the tally. This bounds the
# 32-bit counts and the memory.
_MOST_WAITING = 2**22


class Tallier:
    """The totals of a cell's runs, which arrive in batches."""

    def __init__(self, kept: Kept, keeps_runs: bool) -> None:
        self._kept, self._keeps_runs = kept, keeps_runs
        self._waiting: dict[str, Histogram] = {}
        self._runs_waiting, self._tally = 0, Tally()
        self._summaries: list[Arrays] = []
        self._dtypes: dict[str, np.dtype] = {}

    def add(self, fields: Fields, target: Float[Array, "runs d"], rows: range, seen: int) -> None:
        """Count these `rows` of a batch, except the first `seen`, which an earlier batch had."""
        ends = {name: fields[name] for name in PER_RUN}
        curves = fields.get("measures", {}) | {"distance": fields["distance"]}
        arguments = ends, curves, target, self._kept, np.int32(rows.start), np.int32(seen)
        options = compiler_options(len(rows), 1, steps=len(self._kept))
        with jax.enable_x64():  # sums are in float64, whatever the runs were taught in
            runs, *totals = call_compiled(
                _tallied, *arguments, len(rows), identity=Identity(), options=options
            )
        histograms, moments = jax.device_get(totals)
        self._tally = merged(self._tally, moments)
        self._dtypes = {name: values.dtype for name, values in runs.items()}
        for name, more in histograms.items():
            self._waiting[name] = (
                self._waiting[name].joined(more) if name in self._waiting else more
            )
        self._runs_waiting += len(rows)
        listed = sum(one.listed for one in self._waiting.values())
        if max(listed, self._runs_waiting) > _MOST_WAITING:
            self.tally()
        if self._keeps_runs:
            found = jax.device_get(runs)
            if "row" in fields:
                found["row"] = np.asarray(fields["row"])[:, rows.start : rows.stop].swapaxes(0, 1)
            self._summaries.append({name: values[seen:] for name, values in found.items()})

    def summaries(self) -> Arrays:
        """Return the variables of each run, if they are kept."""
        names = self._summaries[0] if self._summaries else ()
        return {name: np.concatenate([one[name] for one in self._summaries]) for name in names}

    def tally(self) -> Tally:
        """Return the totals so far."""
        counts = {name: histogram.counts() for name, histogram in self._waiting.items()}
        for name in counts.keys() & self._dtypes.keys():  # the last distances
            numbered = bins.in_float64(counts[name].bins, self._dtypes[name])
            counts[name] = counts[name]._replace(bins=numbered)
        self._tally = merged(self._tally, {**counts})
        self._waiting, self._runs_waiting = {}, 0
        return self._tally


def _tallied(
    ends: dict[str, Array],
    curves: dict[str, Float[Array, "steps+1 batch *students"]],
    target: Float[Array, "batch d"],
    kept: Int[Array, "kept"],
    first: Int[Array, ""],
    seen: Int[Array, ""],
    count: int,
) -> tuple[dict[str, Array], dict[str, Histogram], dict[str, Moments]]:
    """Return the variables, histograms and moments of `count` runs, starting at `first`."""
    steps, is_new = len(curves["distance"]) - 1, jnp.arange(count) >= seen

    def of_cell(values: Array, axis: int = 0) -> Array:
        return jax.lax.dynamic_slice_in_dim(values, first, count, axis)

    runs, curves = by_run(
        jax.tree.map(of_cell, ends),
        {name: of_cell(c if len(kept) == len(c) else c[kept], 1) for name, c in curves.items()},
    )
    least = _least_distance(runs["final_distance"], of_cell(target))
    endings = runs["status"].astype(jnp.int64) * (steps + 1) + runs["steps_taken"]
    histograms = {"endings": Histogram.of(endings, len(Status) * (steps + 1), is_new)}
    moments_of = _moments_over(is_new)
    moments = {"progress": jax.vmap(moments_of)(_progress(runs, steps, least))[0]}
    # The curves are flat once all runs have stopped.
    has_moved = jnp.append(True, kept[:-1] < runs["steps_taken"].max())

    for name, curve in curves.items():
        if name in MEASURES:
            (moments[name],) = _each(moments_of, curve, has_moved)
            continue
        histograms[f"final_{name}"] = Histogram.of(*bins.of_distances(curve[-1]), is_new)
        histograms[f"relative_{name}"], logs = _of_distances(curve, has_moved, least, is_new)
        if name == "distance":
            moments["log_distance"], moments["log_relative_distance"] = logs
    counted = {name: m._replace(runs=cast(Any, m.runs)[0]) for name, m in moments.items()}
    return runs, histograms, counted


def _of_distances(
    curve: Float[Array, "kept runs"],
    has_moved: Bool[Array, "kept"],
    least: Float[Array, "runs"],
    is_new: Mask,
) -> tuple[Histogram, list[Moments]]:
    """Return each step's histogram of ‖δₜ‖/‖δ₀‖, and the moments of log ‖δₜ‖ and of the log ratio.

    A run that starts on its target has no ratio, and is left out.
    """

    def log(distance: Float[Array, "runs"]) -> Float[Array, "runs"]:
        return computed_once(jnp.log(jnp.where(distance > 0, distance, least)))

    start, is_away = log(curve[0]), computed_once(is_new & (curve[0] > 0))
    moments_of = _moments_over(is_away)

    def at_step(distance: Float[Array, "runs"]) -> tuple[Histogram, list[Moments]]:
        logs = log(distance)
        places = jnp.where(distance > 0, bins.of_ratios(logs - start), 0)
        return Histogram.of(places, BINS, is_away), moments_of(logs, logs - start)

    return _each(at_step, curve, has_moved)


def _each(
    work: Callable[[Array], Any], table: Float[Array, "rows runs"], has_moved: Bool[Array, "rows"]
) -> Any:
    """Apply `work` to each row. A row that `has_moved` does not mark equals the one before it.

    A CPU takes long rows one at a time, so that they stay in its cache, and skips repeated ones.
    """
    if table.size <= hardware.current().tile_floats:
        return jax.vmap(work)(table)

    def of_row(before: Any, row: Int[Array, ""]) -> tuple[Any, Any]:
        answer = jax.lax.cond(has_moved[row], lambda: work(table[row]), lambda: before)
        return answer, answer

    blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(work, table[0]))
    return jax.lax.scan(of_row, blank, jnp.arange(len(table)))[1]


def _least_distance(
    final: Float[Array, "runs"], target: Float[Array, "runs d"]
) -> Float[Array, "runs"]:
    """Return the distance to use in place of 0 in a logarithm: one rounding error of the target."""
    info = np.finfo(target.dtype)

    def one_rounding() -> Array:
        return jnp.maximum(jnp.abs(target).max(axis=1) * (info.eps / 2), info.tiny)

    return jax.lax.cond(jnp.any(final == 0), one_rounding, lambda: jnp.ones_like(final))


def _progress(
    runs: dict[str, Array], steps: int, least: Float[Array, "runs"]
) -> Float[Array, "3 runs"]:
    """Return each run's log(‖δ_T‖/‖δ₀‖), its steps, and their sum, which gives their covariance."""
    final, first = (
        jnp.log(jnp.where(runs[name] > 0, runs[name], least).astype(float))
        for name in ("final_distance", "initial_distance")
    )
    # A stalled run counts as standing still for its remaining steps. Otherwise its few good steps
    # would give it too good a rate.
    elapsed = jnp.where(runs["status"] == code(Status.STALLED), steps, runs["steps_taken"])
    shrink = computed_once(final - first)
    return jnp.stack([shrink, elapsed.astype(float), shrink + elapsed])


def _moments_over(counts: Mask) -> Callable[..., list[Moments]]:
    """Bind `_moments` to a mask of runs, so that XLA does not count them again at every step."""
    return partial(_moments, counts, counts.sum(), jnp.argmax(counts))


def _moments(
    counts: Mask, runs: Int[Array, ""], one: Int[Array, ""], *samples: Float[Array, "runs"]
) -> list[Moments]:
    """Return the moments of each sample over the runs that `counts` marks, in one pass.

    The values are summed as differences from that of run `one`, so a large mean costs no digits.
    """
    origins = [jnp.nan_to_num(v[one].astype(float), posinf=0, neginf=0) for v in samples]
    origins, terms = computed_once(origins), []
    for values, origin in zip(samples, origins, strict=True):
        offsets = jnp.where(counts, values.astype(float) - origin, 0)
        terms += [offsets, offsets**2]
    sums = _sums(terms)
    return [
        Moments._make((runs, origin + total / runs, jnp.maximum(squares - total**2 / runs, 0)))
        for origin, total, squares in zip(origins, sums[::2], sums[1::2], strict=True)
    ]


def _sums(terms: list[Float[Array, "runs"]]) -> list[Float[Array, ""]]:
    """Sum each vector in several columns, which a CPU adds at once and not entry by entry."""
    folded = [term.reshape(math.gcd(len(term), LANES), -1) for term in terms]
    columns = jax.lax.reduce(folded, [jnp.zeros(())] * len(terms), add_each, (0,))
    return [column.sum() for column in columns]
