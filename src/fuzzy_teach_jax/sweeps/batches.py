"""Teaching a chunk's cells, side by side along the engine's runs axis."""

from collections.abc import Iterator
from functools import cache
from operator import itemgetter
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from ..core.identity import Identity
from ..core.printing import described
from ..engine import loop
from ..engine.draws import Stream
from ..engine.setting import BatchSetting
from ..runtime import cautions, devices, inputs
from ..runtime.batches import run_batch, surveyed
from ..runtime.stopping import Stop
from ..students import Mirror
from .chunks import Chunk, Group
from .points import Points
from .statistics import Kept
from .summaries import Arrays
from .tallies import Tally
from .tallying import Tallier
from .teaching import Cell


def teach(
    group: Group, chunk: Chunk, kept: Kept, keeps_runs: bool, identity: Identity, stop: Stop
) -> Iterator[tuple[int, Arrays, Tally]]:
    """Yield, for each cell of the chunk, its place in the group, its kept runs and its tally."""
    first = group.cells[0]
    # Tables go to the device once for the chunk, not with each batch.
    template = jax.tree.map(
        lambda leaf: jnp.asarray(leaf) if np.ndim(leaf) > 1 else leaf,
        inputs.in_precision(first.setting, first.dtype),
    )
    stepper = loop.CLASS if first.students else loop.SOLO
    warned = False
    for places, cells in group.cells_of(chunk):
        talliers = [Tallier(kept, keeps_runs) for _ in places]
        parts = BatchSetting.of(*group.side_by_side(template, cells))
        parts = surveyed(parts, first.dtype, len(cells) * group.depth * first.steps)
        for runs, seen in group.runs_of(chunk):
            batch = _with_runs(parts, cells, runs)
            fields = run_batch(stepper, batch, identity, first.sizes, lambda _: None, stop)
            devices.awaited(fields)
            stop.check()
            if not warned and cautions.is_unresolved(fields):
                cautions.log.warning("For %s: %s", described(first.student), cautions.UNRESOLVED)
                warned = True
            if not first.keeps_rows:
                fields.pop("row", None)
            for number, tallier in enumerate(talliers):
                rows = range(number * group.depth, (number + 1) * group.depth)
                tallier.add(fields, batch.own.target, rows, seen=seen)
        for place, tallier in zip(places, talliers, strict=True):
            yield place, tallier.summaries(), tallier.tally()


def _with_runs(parts: BatchSetting, cells: list[Cell], runs: range) -> BatchSetting:
    """Fill a batch with the `runs` of each cell, one cell after another."""
    (own, shared), (w0, target) = parts, _points(cells, runs)
    if cells[0].has_rates_per_run:
        arrays, rest = eqx.partition(parts.whole.rates, eqx.is_array)
        own = own._replace(rates=jax.tree.map(itemgetter(slice(runs.start, runs.stop)), arrays))
        shared = shared._replace(rates=rest)
    run: Any = np.tile(np.arange(runs.start, runs.stop, dtype=np.uint32), len(cells))
    return BatchSetting(own._replace(run=run, w0=w0, target=target), shared)


def _points(cells: list[Cell], runs: range) -> tuple[Any, Any]:
    """Draw the starts and targets. Cells with the same distribution and seed share one draw."""
    first, xp = cells[0], devices.array_module()
    seats = (first.students,) if first.students else ()

    @cache
    def rows(points: Points, seed: int, stream: Stream) -> Any:
        shape = (*seats, first.dim) if stream == Stream.STARTS else (first.dim,)
        drawn = points.rows(seed, stream, runs, shape, first.dtype)
        # NumPy would wait for the draws, while the loop can be queued behind them.
        return drawn if len(drawn) == len(runs) else xp.broadcast_to(drawn, (len(runs), *shape))

    starts = [rows(cell.start, cell.seed, Stream.STARTS) for cell in cells]
    targets = [rows(cell.target, cell.seed, Stream.TARGETS) for cell in cells]
    for cell, start, target in zip(cells, starts, targets, strict=True):
        if isinstance(cell.student, Mirror):
            inputs.require_held(cell.student, start, target)
    return tuple(xp.concatenate(one) if len(one) > 1 else one[0] for one in (starts, targets))
