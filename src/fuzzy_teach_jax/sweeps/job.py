"""Running one chunk into bytes, and putting all chunks together. Every sweep goes this way."""

import io
import json
import zlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
import xarray as xr

from ..core.identity import Identity
from ..core.tracing import reusing_traces
from ..runtime.stopping import Stop
from . import batches, experiment_statistics, results, statistics, tallies, trial_batches
from .chunks import Chunk, Group
from .digests import traces_of
from .experiments import EXPERIMENTS
from .plan import SweepPlan
from .summaries import Arrays
from .tallies import Tally
from .trials import Trial

Piece = tuple[int, dict[str, Any], Tally]


@dataclass(frozen=True)
class Job:
    """All that a worker needs for any chunk."""

    plan: SweepPlan
    groups: list[Group]
    _traces: dict[Hashable, Any] = field(default_factory=dict)
    """Traces of the user's code, which serve all the chunks that this process runs."""

    def run(self, chunk: Chunk, stop: Stop | None = None) -> bytes:
        """Run a chunk, and return a compressed NumPy archive with a row for each of its cells.

        The archive holds the variables of each run under `run/`. If the chunk has all the runs of
        its cells, their statistics are under `cell/`; otherwise its tally is under `tally/`.
        Setting `stop` abandons the chunk.
        """
        with reusing_traces(self._traces):
            return self._archive(chunk, stop or Stop())

    def _archive(self, chunk: Chunk, stop: Stop) -> bytes:
        group, rows = self.groups[chunk.group], defaultdict(list)
        for place, runs, tally in self._cells(group, chunk, stop):
            is_whole = len(chunk.runs) == self.plan.runs
            rest = self._finish(group.cells[place], tally) if is_whole else tallies.as_arrays(tally)
            for section, arrays in (("run", runs), ("cell" if is_whole else "tally", rest)):
                for name, value in arrays.items():
                    rows[f"{section}/{name}"].append(value)
        archive: dict[str, Any] = {"origin": json.dumps(results.origin()), **rows}
        np.savez(content := io.BytesIO(), **archive)
        return zlib.compress(content.getbuffer(), level=1)

    def gather(self, chunks: list[Chunk], read: Callable[[Chunk], bytes]) -> xr.Dataset:
        """Put the chunks together. Tallies are added in the chunks' order, not as they finished."""
        dataset, origins, tally = results.empty(self.plan), set(), Tally()
        arrays = {name: variable.values for name, variable in dataset.data_vars.items()}

        def store(cell: Any, found: dict[str, Any], first_run: int = 0) -> None:
            for name, value in found.items():
                dims = dataset.variables[name].dims[len(cell.index) :]
                # A cell that shows single rows needs an axis of length 1 if other cells show
                # mini-batches.
                if 0 < np.ndim(value) < len(dims):
                    value = value[..., None]
                # A cell with fewer steps than the longest fills only the start of its curves.
                spans = [
                    slice(first := first_run * (dim == "run"), first + length)
                    for dim, length in zip(dims, np.shape(value), strict=False)
                ]
                arrays[name][*cell.index, *spans] = value if dims else np.ravel(value)[0].item()

        for chunk in chunks:
            sections: dict[str, Arrays] = defaultdict(dict)
            with np.load(io.BytesIO(zlib.decompress(read(chunk))), allow_pickle=False) as archive:
                origins.add(archive["origin"].item())
                for key in set(archive) - {"origin"}:
                    section, name = key.split("/")
                    sections[section][name] = archive[key]
            for row, place in enumerate(chunk.cells):
                cell = self.groups[chunk.group].cells[place]
                runs, whole, part = (
                    {name: values[row] for name, values in sections[section].items()}
                    for section in ("run", "cell", "tally")
                )
                store(cell, runs | whole | {"valid": True}, chunk.runs.start)
                tally = tallies.merged(tally, tallies.from_arrays(part))
                if tally and chunk.runs.stop == self.plan.runs:
                    store(cell, self._finish(cell, tally))
                    tally = {}
        return dataset.assign_attrs(results.origins(map(json.loads, origins)))

    def _cells(self, group: Group, chunk: Chunk, stop: Stop) -> Iterator[Piece]:
        """Run a chunk, and yield each cell's place in its group, its runs and its tally."""
        first, keeps_runs = group.cells[chunk.cells[0]], self.plan.keeps_runs
        with jax.enable_x64(first.dtype == np.float64):
            if isinstance(first, Trial):
                experiment, identity = EXPERIMENTS[self.plan.experiment], self._identity(first)
                yield from trial_batches.run(experiment, group, chunk, keeps_runs, identity, stop)
            else:
                kept, identity = self._kept(first), self._identity(group.cells[0])
                yield from batches.teach(group, chunk, kept, keeps_runs, identity, stop)

    def _identity(self, cell: Any) -> Identity:
        """Identify the cell's code in this process, and refuse it if it is not what was planned."""
        found = cell.identify()
        changed = [role for role, it in traces_of(found).items() if it != cell.traces.get(role)]
        if changed and self.plan.traced_by == jax.__version__:
            raise ValueError(
                f"the {changed[0]} no longer computes what it did when the sweep was planned. "
                "Something that it reads has changed since, or differs on a worker, or it draws "
                "random numbers without JAX. What was saved is kept"
            )
        return Identity.of_all(found.values())

    def _kept(self, cell: Any) -> statistics.Kept:
        return self.plan.kept_steps[self.plan.kept_steps <= cell.steps]

    def _finish(self, cell: Any, tally: Tally) -> dict[str, Any]:
        if isinstance(cell, Trial):
            found = experiment_statistics.variables(EXPERIMENTS[self.plan.experiment], tally)
            return {name: columns[0] for name, columns in found.items()} | cell.task.facts
        shares = self.plan.config["quantiles"]
        facts = tally and cell.facts(in_batches="batch_size" in self.plan.schema.variables)
        return tally and statistics.variables(tally, self._kept(cell), shares) | facts
