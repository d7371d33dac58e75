"""Cutting a plan into batches, which a device takes at once, and chunks, which are saved.

The cut depends on the plan and a `Cutting` alone, so a resumed sweep makes the same one.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np

from ..core import hardware
from ..core.forms import Flattened
from ..runtime.tiles import largest_tile
from .plan import SweepPlan
from .tallying import LANES

MOST_CHUNKS = 1_000_000

_SMALL_ARRAY = 256  # A longer array than this is never copied for each run.
_LEAST_BATCH = 1024
# A chunk's work, in student-steps, is about a second's for a cheap loss. A small sweep has smaller
# ones, so that all cores get some, and a vast one has larger ones, so that the files stay few.
_CHUNK_WORK, _FEW_CHUNKS, _CHUNKS_OF_A_SLOT, _MANY_CHUNKS = 2**25, 16, 8, 4096


class Cutting(NamedTuple):
    """What decides how a plan is cut. It is stored, so that a resumed sweep keeps its cut."""

    on_cpu: bool
    chunk_runs: int | None
    slots: int = 1
    """The number of chunks that could run at once when the sweep began."""

    @property
    def device(self) -> hardware.Hardware:
        return hardware.CPU if self.on_cpu else hardware.GPU


@dataclass(frozen=True)
class Group:
    """Cells that differ only in numbers, and so go through one compiled loop."""

    cells: list[Any]
    width: int
    """The number of cells that lie side by side in a batch."""
    depth: int
    """The number of each cell's runs in a batch. It is all of them unless `width` is 1."""
    varied: tuple[int, ...] = ()
    """The indices of the leaves in which the cells' settings differ."""

    @property
    def program(self) -> Hashable:
        """A key that is equal for teaching groups that share their compiled loop."""
        cell = self.cells[0]
        own = self.varied if self.width > 1 else ()
        loop = cell.steps, cell.students, cell.sizes.loop_dim, cell.sizes.loop_dim < cell.dim
        form = _form(cell.setting, by_identity=False)
        return form, cell.dtype, loop, own, self.width * self.depth

    def cells_of(self, chunk: "Chunk") -> Iterator[tuple[range, list[Any]]]:
        """Yield the places and the cells of each batch, padded to `width` with its last cell."""
        for places in pieces(chunk.cells[:: self.width]):
            yield places, [self.cells[min(places[0] + i, places[-1])] for i in range(self.width)]

    def runs_of(self, chunk: "Chunk") -> Iterator[tuple[range, int]]:
        """Yield a cell's runs in each batch, and how many of them an earlier batch has had.

        The last batch overlaps the one before, so that all have the shape that is compiled.
        """
        for new in pieces(chunk.runs[:: self.depth]):
            start = min(new.start, self.cells[0].runs - self.depth)
            yield range(start, start + self.depth), new.start - start

    def side_by_side(self, template: Any, cells: list[Any]) -> tuple[Any, Any]:
        """Return the setting of a batch of `cells`, and which leaves have a row for each run.

        `template` is the setting of any cell of the group, in its precision.
        """
        leaves, structure = jax.tree.flatten(template)
        numbers = [jax.tree.leaves(cell.setting) for cell in cells]
        for place in self.varied:
            column = np.array([own[place] for own in numbers], leaves[place].dtype)
            leaves[place] = column.repeat(self.depth, axis=0) if len(cells) > 1 else column[0]
        flags = [len(cells) > 1 and place in self.varied for place in range(len(leaves))]
        return jax.tree.unflatten(structure, leaves), jax.tree.unflatten(structure, flags)


class Chunk(NamedTuple):
    group: int
    cells: range
    runs: range

    @property
    def name(self) -> str:
        cells, runs = (f"{span[0]}to{span[-1]}" for span in (self.cells, self.runs))
        return f"group{self.group}-cells{cells}-runs{runs}"

    @property
    def size(self) -> int:
        """The number of its runs, over all its cells."""
        return len(self.cells) * len(self.runs)


def cut(plan: SweepPlan, cutting: Cutting) -> tuple[list[Group], list[Chunk]]:
    """Cut a plan into groups, and into chunks that cover every run of every cell once."""
    groups, sizes = zip(*_groups(plan, cutting), strict=True)
    spans = [
        (range(0, len(group.cells), max(1, size // plan.runs)), range(0, plan.runs, size))
        for group, size in zip(groups, sizes, strict=True)
    ]
    if (count := sum(len(cells) * len(runs) for cells, runs in spans)) > MOST_CHUNKS:
        raise ValueError(
            f"the sweep would have {count:,} chunks and the limit is {MOST_CHUNKS:,}; "
            "make the chunks larger, or lower runs"
        )
    chunks = [
        Chunk(number, cells, runs)
        for number, (cell_starts, run_starts) in enumerate(spans)
        for cells in pieces(cell_starts)
        for runs in pieces(run_starts)
    ]
    return list(groups), chunks


def pieces(starts: range) -> Iterator[range]:
    """Yield the ranges from each start to the next, or to the end."""
    return (range(first, min(first + starts.step, starts.stop)) for first in starts)


def _groups(plan: SweepPlan, cutting: Cutting) -> Iterator[tuple[Group, int]]:
    """Yield each group with the number of runs in one of its chunks.

    A chunk holds whole batches, and whole cells if it holds several.
    """
    alike = defaultdict(list)
    for cell in plan.cells:
        alike[_form(cell.setting, by_identity=True), cell.dtype, cell.demands.form].append(cell)
    total = plan.runs * sum(cell.demands.work for cell in plan.cells)
    few = max(_FEW_CHUNKS, _CHUNKS_OF_A_SLOT * cutting.slots)
    chunk_work = max(min(total // few, _CHUNK_WORK), total // _MANY_CHUNKS)

    for cells in alike.values():
        _, in_loop, floats, work, is_slow, trials = cells[0].demands
        tile = max(1, largest_tile(cutting.device.load(in_loop, trials), cutting.device))
        least = min(tile, _LEAST_BATCH) if is_slow else _LEAST_BATCH
        wanted = cutting.chunk_runs or max(chunk_work // work, least)
        fitting = cutting.device.batch_floats // floats
        most = min(tile, max(fitting, min(128, 8 * fitting)))
        most = max(1, min(most, wanted) if cutting.on_cpu or cutting.chunk_runs else most)
        # A batch is limited so that every GPU gets some of the work.
        if not (cutting.on_cpu or cutting.chunk_runs):
            most = min(most, max(total // cutting.slots // work, _LEAST_BATCH))
        side_by_side = 1 if any(cell.has_rates_per_run for cell in cells) else most // plan.runs
        width, depth = _even(len(cells), max(1, side_by_side)), _even(plan.runs, most)
        if _LEAST_BATCH < depth < plan.runs:
            depth = min(depth + -depth % LANES, plan.runs)
        size = width * depth * max(1, wanted // (width * depth))
        if size > plan.runs and depth < plan.runs:
            size = size // plan.runs * plan.runs
        yield Group(cells, width, depth, _varied(cells)), size


def _even(count: int, most: int) -> int:
    """Return the size of the fewest equal pieces, none above `most`, that cover `count`."""
    return -(-count // -(-count // most))


def _form(setting: Any, by_identity: bool) -> Hashable:
    """Return a key of a setting's structure and shapes, which ignores its numbers.

    With `by_identity`, large arrays count as equal only if they are the same object.
    """

    def form(leaf: Any) -> tuple[Any, ...]:
        if not (isinstance(leaf, float) or eqx.is_array(leaf)):
            return (Flattened.of(leaf).exact_form,)
        if jax.dtypes.issubdtype(getattr(leaf, "dtype", float), jax.dtypes.prng_key):
            return (id(leaf),)  # NumPy can neither compare nor stack a part's random keys
        is_large = by_identity and np.size(leaf) > _SMALL_ARRAY
        return np.shape(leaf), np.result_type(leaf).kind, id(leaf) if is_large else None

    leaves, structure = jax.tree.flatten(setting)
    return structure, *map(form, leaves)


def _varied(cells: list[Any]) -> tuple[int, ...]:
    columns = zip(*(jax.tree.leaves(cell.setting) for cell in cells), strict=True)
    return tuple(
        place
        for place, (first, *others) in enumerate(columns)
        if any(other is not first and not np.array_equal(other, first) for other in others)
    )
