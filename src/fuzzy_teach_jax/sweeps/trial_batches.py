"""Running a chunk of an experiment on online learning, with its cells side by side."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Shaped, UInt32

from ..core.identity import Identity
from ..engine.draws import Index, one_key
from ..runtime import devices, inputs
from ..runtime.stopping import Stop
from ..runtime.tiles import over_runs
from . import experiment_statistics, tallies
from .chunks import Chunk, Group
from .experiments import Experiment
from .summaries import Arrays
from .tallies import Tally
from .trials import Trial


def run(
    experiment: Experiment,
    group: Group,
    chunk: Chunk,
    keeps_runs: bool,
    identity: Identity,
    stop: Stop,
) -> Iterator[tuple[int, Arrays, Tally]]:
    """Yield, for each cell of the chunk, its place in the group, its kept runs and its tally."""
    first = group.cells[chunk.cells[0]]
    needed = 8 * group.width * group.depth * (first.task.in_loop + first.task.returned)
    devices.require_memory(needed, "ask for fewer rounds or dimensions, or for smaller chunks")
    template = inputs.in_precision(first.setting, first.dtype)
    kept = [name for name, one in experiment.variables.items() if one.per_run and keeps_runs]
    for places, cells in group.cells_of(chunk):
        own, shared = eqx.partition(*group.side_by_side(template, cells))
        totals, pieces = [Tally() for _ in places], {name: list[Any]() for name in kept}
        for runs, seen in group.runs_of(chunk):
            stop.check()
            indices = np.tile(np.arange(runs.start, runs.stop, dtype=np.uint32), len(cells))
            fields = first.task.measure(_Batch(indices, own, shared, identity))
            found = {
                name: _by_cell(name, fields, cells, len(runs))[seen:]
                for name in experiment_statistics.tallied(experiment)
            }
            for i, total in enumerate(totals):
                column = {name: values[:, i, None] for name, values in found.items()}
                totals[i] = tallies.merged(total, experiment_statistics.tally(experiment, column))
            for name in kept:
                pieces[name].append(found[name])
        joined = {name: np.concatenate(pieces[name]) for name in kept}
        for i, place in enumerate(places):
            yield place, {name: values[:, i] for name, values in joined.items()}, totals[i]


def _by_cell(
    name: str, fields: Arrays, cells: list[Trial], runs: int
) -> Shaped[np.ndarray, "runs cells"]:
    """Return a variable of a batch, whether the runs gave it or the cells knew it beforehand."""
    if name in fields:
        return fields[name].reshape(len(cells), runs).T
    return np.broadcast_to([cell.task.facts[name] for cell in cells], (runs, len(cells)))


@dataclass(frozen=True)
class _Batch:
    """The runs of some cells. The leaves of `own` have a row for each run."""

    indices: UInt32[np.ndarray, "runs"]
    own: Any
    shared: Any
    identity: Identity

    @property
    def runs(self) -> int:
        return len(self.indices)

    def __call__(self, work: Callable[..., Any], *tables: Any) -> Any:
        arguments, axes = (self.indices, self.own, self.shared, tables), (0, 0, None, None)
        tile = self.runs  # the batch was cut to be one tile
        found = over_runs(_OneRun(work), arguments, axes, self.runs, tile, known=self.identity)
        return jax.device_get(found)


@dataclass(frozen=True)
class _OneRun:
    """Calls `work` on a setting split into own and shared leaves.

    Equal ones share compiled code.
    """

    work: Callable[..., Any]

    def __call__(self, run: Index, own: Any, shared: Any, tables: tuple[Any, ...]) -> Any:
        words, *arguments = eqx.combine(own, shared)
        return self.work(run, one_key(words), *arguments, *tables)
