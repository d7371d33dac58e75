"""Running a chunk of an experiment on online learning, with its cells side by side."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import equinox as eqx
import jax
import numpy as np
from jaxtyping import UInt32

from ..core.identity import Identity
from ..engine.draws import Index, one_key
from ..runtime import devices, inputs
from ..runtime.stopping import Stop
from ..runtime.tiles import over_runs
from . import experiment_statistics
from .chunks import Chunk, Group
from .experiments import Experiment
from .summaries import Arrays
from .tallies import Tally


def run(
    experiment: Experiment, group: Group, chunk: Chunk, identity: Identity, stop: Stop
) -> Iterator[tuple[int, int, Arrays, Tally]]:
    """For each batch and each cell in it: its place in the group, its count, runs and tally."""
    first = group.cells[chunk.cells[0]]
    needed = 8 * group.width * group.depth * (first.task.in_loop + first.task.returned)
    devices.require_memory(needed, "ask for fewer rounds or dimensions, or for smaller chunks")
    template = inputs.in_precision(first.setting, first.dtype)
    per_run = [name for name, variable in experiment.variables.items() if variable.per_run]
    for cells, runs, new_rows in group.batches(chunk):
        stop.check()
        indices = np.tile(np.arange(runs.start, runs.stop, dtype=np.uint32), len(cells))
        own, shared = eqx.partition(*group.side_by_side(template, cells))
        fields = first.task.measure(_Batch(indices, own, shared, identity))
        for place, rows in new_rows.items():
            facts, count = group.cells[place].task.facts, rows.stop - rows.start
            found = {
                name: np.full(count, facts[name]) if name in facts else fields[name][rows]
                for name in experiment_statistics.tallied(experiment)
            }
            column = {name: values[:, None] for name, values in found.items()}
            tally = experiment_statistics.tally(experiment, column)
            yield place, count, {name: found[name] for name in per_run}, tally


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
    """`work` on a setting that comes in two halves. Equal ones share their compiled code."""

    work: Callable[..., Any]

    def __call__(self, run: Index, own: Any, shared: Any, tables: tuple[Any, ...]) -> Any:
        words, *arguments = eqx.combine(own, shared)
        return self.work(run, one_key(words), *arguments, *tables)
