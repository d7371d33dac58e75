"""Turning a config into cells of ready parts. Everything is checked here, before any run."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ..core import checks
from ..core.tracing import reusing_traces
from ..runtime import devices
from ..students import SGD, Student
from . import config
from .axes import Axis, cells, find_axes
from .building import Builder
from .catalogue import Catalogue, plain
from .config import Table
from .experiments import EXPERIMENTS
from .schema import Schema
from .statistics import Kept
from .teaching import Cell, make_cell
from .trials import Trial

COPIES = 3
"""How many times the results are in memory while they are saved."""


@dataclass(frozen=True)
class SweepPlan:
    """A checked config, with the parts of each cell of its grid built and ready to run."""

    axes: list[Axis]
    cells: list[Any]
    """The valid `Cell`s or `Trial`s; those with low > high are left out."""
    config: Table
    """The config with its defaults filled in."""
    digests: dict[str, str]
    """Digests of the files and Python objects that the config names, and of their traces."""
    sources: dict[str, str]
    """The text of each Python file that was run."""
    traced_by: str = jax.__version__
    """The version of JAX that made the traces. A worker with another cannot compare its own."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis.values) for axis in self.axes)

    @property
    def experiment(self) -> str:
        return self.config["experiment"]

    @property
    def runs(self) -> int:
        return self.cells[0].runs

    @cached_property
    def schema(self) -> Schema:
        return Schema.of(self.cells, self.config)

    @property
    def keeps_runs(self) -> bool:
        return "run" in self.schema.coordinates

    @property
    def kept_steps(self) -> Kept:
        return self.schema.coordinates["step"]


@reusing_traces()
def make_plan(source: config.Source) -> SweepPlan:
    """Plan the sweep that a config describes, or raise a `ValueError` that names the fault."""
    table, catalogue = config.read(source)
    for key in ("runs", "keep"):
        if isinstance(table.get(key), list):
            reason = "; a sweep's first n runs are those of runs = n" * (key == "runs")
            raise ValueError(f"{key} cannot be an axis{reason}")
    table["keep"] = checks.choice("keep", plain(str(table["keep"])), ("runs", "statistics"))
    axes = find_axes(table)
    if any(one.keys[0] == "record" for axis in axes for one in axis.members):
        raise ValueError("[record] cannot hold an axis; set each of its keys to true or false")
    count, masked = math.prod(len(axis.values) for axis in axes), None
    valid: list[Any] = []
    for index, settings in cells(table, axes):
        try:
            valid.append(cell_of(index, settings, catalogue))
        except checks.EmptyIntervalError as error:
            masked = masked or error
            continue
        # The first cell gives a lower bound on the memory, so a vast grid is refused before it is
        # built.
        if len(valid) == 1:
            _require_memory(valid, table, count)
    if not valid:
        raise ValueError(f"no cell is valid: {masked}" if axes else str(masked))
    if len(counts := {cell.runs for cell in valid}) > 1:
        raise ValueError(f"every cell needs the same number of runs, but the files give {counts}")
    _require_memory(valid, table, count)

    resolved = config.with_defaults(table, catalogue) | {"runs": valid[0].runs}
    if table.get("dim", 0) is None and len(dims := {cell.dim for cell in valid}) == 1:
        resolved["dim"] = dims.pop()
    catalogue.made.add_cells(valid, cells(table, axes))
    digests = catalogue.digests | catalogue.made.by_name()
    return SweepPlan(axes, valid, resolved, digests, catalogue.sources)


def make_student(tables: dict[str, Table]) -> Student:
    """Return the plain student with a loss and an activation that are named as in a config."""
    builder = Builder(catalogue := Catalogue(Path()))
    return SGD(
        *(
            builder.build(role, role, config.part(tables[role], role, catalogue))
            for role in ("loss", "activation")
        )
    )


def cell_of(index: tuple[int, ...], settings: Table, catalogue: Catalogue) -> Cell | Trial:
    seed = checks.count("seed", settings["seed"])
    precision = plain(str(settings["precision"]))
    dtype = np.dtype(checks.choice("precision", precision, ("float32", "float64")))
    builder = Builder(catalogue)
    if settings.get("data"):
        builder = replace(builder, rows=builder.build("data", "data", settings["data"]))
    with jax.enable_x64(dtype == np.float64):
        if settings["experiment"] == "teaching":
            return make_cell(index, settings, builder, seed, dtype)
        runs = checks.count("runs", settings["runs"], least=1)
        task = EXPERIMENTS[settings["experiment"]].prepare(settings, builder, dtype)
        return Trial(index, runs, seed, dtype, task)


def _require_memory(valid: list[Any], table: Table, count: int) -> None:
    needed = COPIES * Schema.of(valid, table).size(count)
    way_out = "lower runs, or split the grid"
    if table["experiment"] == "teaching":
        needed += 64 * max(cell.sizes.students * (cell.steps + cell.dim) for cell in valid)
        way_out = "lower runs, students, dim or steps, or split the grid"
    way_out += '; with keep = "statistics", runs take no memory' * (table["keep"] == "runs")
    devices.require_memory(needed, way_out, host=True)
    checks.count("runs", valid[0].runs, most=2**32)
