"""Tallying a cell's runs on the device that taught them, so that no curve goes to the host.

Every run counts, however it ended. One that has stopped keeps its last finite distance.
"""

import math
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from ..core.fusion import add_each, computed_once
from ..core.identity import Identity
from ..core.programs import call_compiled
from ..engine.loop import Fields
from ..engine.status import Status, code
from ..runtime.compiling import compiler_options
from . import bins
from .bins import BINS
from .recording import MEASURES
from .statistics import Kept
from .summaries import PER_RUN, Arrays, by_run
from .tallies import Counts, Moments, Tally, merged

Mask = Bool[Array, "runs"]

LANES = 8
"""Sums are quickest if the runs of a batch are a multiple of this."""
MOST_RUNS = 2**31
"""The most runs for one `Tallier`, whose counts have 32 bits."""


@jax.tree_util.register_static
class _Size(int):
    """A number that leaves compiled code as it is, and not as an array."""


Binned = tuple[Int[Array, "*values"], _Size]
"""The bin of each value, and the number of bins. A value that does not count is one past them."""


class Tallier:
    """The totals of `runs` runs of one cell, which arrive in batches."""

    def __init__(self, kept: Kept, runs: int, keeps_runs: bool) -> None:
        self._kept, self._runs, self._keeps_runs = kept, runs, keeps_runs
        self._histograms: dict[str, _Histogram] = {}
        self._moments = Tally()
        self._summaries: list[Arrays] = []
        self._dtypes: dict[str, np.dtype] = {}

    def add(self, fields: Fields, target: Float[Array, "runs d"], rows: range, seen: int) -> None:
        """Count these `rows` of a batch, but for the first `seen`, which an earlier batch had."""
        ends = {name: fields[name] for name in PER_RUN}
        curves = fields.get("measures", {}) | {"distance": fields["distance"]}
        window = np.int32(rows.start), len(rows), np.int32(seen)
        options = compiler_options(len(rows), len(self._kept), steps=-(-self._runs // len(rows)))
        with jax.enable_x64():  # sums are in float64, whatever the runs were taught in
            runs, binned, moments = call_compiled(
                _tallied, ends, curves, target, self._kept, *window,
                identity=Identity(), options=options,
            )  # fmt: skip
            for name, (places, size) in binned.items():
                if name not in self._histograms:
                    expected = places.size * self._runs // len(rows)
                    self._histograms[name] = _Histogram.of(size, expected)
                self._histograms[name].add(places)
        self._moments = merged(self._moments, jax.device_get(moments))
        self._dtypes = {name: values.dtype for name, values in runs.items()}
        if self._keeps_runs:
            found = jax.device_get(runs)
            if "row" in fields:
                found["row"] = np.asarray(fields["row"])[:, rows.start : rows.stop].T
            self._summaries.append({name: values[seen:] for name, values in found.items()})

    def summaries(self) -> Arrays:
        """The variables of each run, if they are kept."""
        names = self._summaries[0] if self._summaries else ()
        return {name: np.concatenate([one[name] for one in self._summaries]) for name in names}

    def tally(self) -> Tally:
        counts = {name: histogram.counts() for name, histogram in self._histograms.items()}
        for name in counts.keys() & self._dtypes.keys():  # the last distances
            counts[name] = counts[name]._replace(
                bins=bins.in_float64(counts[name].bins, self._dtypes[name])
            )
        return {**counts, **self._moments}


@dataclass
class _Histogram:
    """Counts on the device, or a list of the values' bins where that is the smaller of the two."""

    size: int
    table: Int[Array, "size+1"] | None
    listed: list[Int[Array, "*values"]]

    @classmethod
    def of(cls, size: int, values: int) -> "_Histogram":
        return cls(size, jnp.zeros(size + 1, jnp.uint32) if values > size else None, [])

    def add(self, places: Int[Array, "*values"]) -> None:
        if self.table is None:
            self.listed.append(places)
        else:
            self.table = _counted(self.table, places)

    def counts(self) -> Counts:
        if self.table is not None:
            return Counts.of_table(np.asarray(self.table)[: self.size])
        places = np.concatenate(jax.device_get(self.listed), axis=None)
        return Counts.of(places[places < self.size].astype(np.int64))


@partial(jax.jit, donate_argnums=0)
def _counted(table: Int[Array, "bins"], places: Int[Array, "*values"]) -> Int[Array, "bins"]:
    return table.at[places.ravel()].add(1, mode="promise_in_bounds", wrap_negative_indices=False)


def _tallied(
    ends: dict[str, Array],
    curves: dict[str, Float[Array, "steps+1 batch *students"]],
    target: Float[Array, "batch d"],
    kept: Int[Array, "kept"],
    first: Int[Array, ""],
    count: int,
    seen: Int[Array, ""],
) -> tuple[dict[str, Array], dict[str, Binned], dict[str, Moments]]:
    """For `count` runs from the `first`: their variables, their values' bins and their moments."""
    steps, is_new = len(curves["distance"]) - 1, jnp.arange(count) >= seen

    def of_cell(values: Array, axis: int = 0) -> Array:
        return jax.lax.dynamic_slice_in_dim(values, first, count, axis)

    runs, curves = by_run(
        jax.tree.map(of_cell, ends),
        {name: of_cell(c if len(kept) == len(c) else c[kept], 1) for name, c in curves.items()},
    )
    least = _least_distance(runs["final_distance"], of_cell(target))
    endings = runs["status"].astype(jnp.int64) * (steps + 1) + runs["steps_taken"]
    binned = {"endings": _binned(endings, len(Status) * (steps + 1), is_new)}
    moments = {"progress": _moments(is_new, _progress(runs, steps, least))[0]}

    for name, curve in curves.items():
        if name in MEASURES:
            (moments[name],) = _moments(is_new, curve)
            continue
        logs = computed_once(jnp.log(jnp.where(curve > 0, curve, least[None])))
        is_away = computed_once(is_new & (curve[0] > 0))
        bands = jnp.where(curve > 0, bins.of_ratios(logs - logs[:1]), 0)
        bands += BINS * jnp.arange(len(kept), dtype=jnp.int32)[:, None]
        binned[f"relative_{name}"] = _binned(bands, BINS * len(kept), is_away[None])
        binned[f"final_{name}"] = _binned(*bins.of_distances(curve[-1]), is_new)
        if name == "distance":
            both = _moments(is_away, logs, logs - logs[:1])
            moments["log_distance"], moments["log_relative_distance"] = both
    return runs, binned, moments


def _binned(places: Int[Array, "*shape"], size: int, counts: Bool[Array, "*#shape"]) -> Binned:
    return jnp.where(counts, places, size), _Size(size)


def _least_distance(
    final: Float[Array, "runs"], target: Float[Array, "runs d"]
) -> Float[Array, "runs"]:
    """What stands for 0 in a logarithm: a run on its target is one rounding error short of it."""
    info = np.finfo(target.dtype)

    def one_rounding() -> Array:
        return jnp.maximum(jnp.abs(target).max(axis=1) * (info.eps / 2), info.tiny)

    return jax.lax.cond(jnp.any(final == 0), one_rounding, lambda: jnp.ones_like(final))


def _progress(
    runs: dict[str, Array], steps: int, least: Float[Array, "runs"]
) -> Float[Array, "3 runs"]:
    """Each run's log(‖δ_T‖/‖δ₀‖), its steps, and their sum, which gives their covariance."""
    final, first = (
        jnp.log(jnp.where(runs[name] > 0, runs[name], least).astype(float))
        for name in ("final_distance", "initial_distance")
    )
    # A stalled run stands still for the rest of its steps, or its few good ones would flatter it.
    elapsed = jnp.where(runs["status"] == code(Status.STALLED), steps, runs["steps_taken"])
    shrink = computed_once(final - first)
    return jnp.stack([shrink, elapsed.astype(float), shrink + elapsed])


def _moments(counts: Mask, *tables: Float[Array, "rows runs"]) -> list[Moments]:
    """Those of each row of each table, over the runs that count, in one pass.

    The values are summed as differences from one of them, so a large mean costs no digits.
    """
    runs, one = counts.sum(), jnp.argmax(counts)
    origins = [jnp.nan_to_num(t[:, one].astype(float), posinf=0, neginf=0) for t in tables]
    origins, terms = computed_once(origins), []
    for table, origin in zip(tables, origins, strict=True):
        offsets = jnp.where(counts[None], table.astype(float) - origin[:, None], 0)
        terms += [offsets, offsets**2]
    sums = _row_sums(terms)
    return [
        Moments._make((runs, origin + total / runs, jnp.maximum(squares - total**2 / runs, 0)))
        for origin, total, squares in zip(origins, sums[::2], sums[1::2], strict=True)
    ]


def _row_sums(tables: list[Float[Array, "rows runs"]]) -> list[Float[Array, "rows"]]:
    """A CPU adds up several columns at once, but a single row entry by entry."""
    rows, runs = tables[0].shape
    folded = [table.reshape(rows, math.gcd(runs, LANES), -1) for table in tables]
    partial_sums = jax.lax.reduce(folded, [jnp.zeros(())] * len(tables), add_each, (1,))
    return [table.sum(axis=1) for table in partial_sums]
