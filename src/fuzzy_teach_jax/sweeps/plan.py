"""Turning a config into cells of ready parts. Everything is checked here, before any run."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import jax
import numpy as np

from .. import checks, devices
from ..students import SGD, Student
from . import bands, config
from .axes import Axis, cells, find_axes
from .building import Builder
from .catalogue import Catalogue, plain
from .config import Table
from .experiments import EXPERIMENTS, Trial
from .teaching import Cell, make_cell


@dataclass(frozen=True)
class Plan:
    axes: list[Axis]
    cells: list[Any]
    """The valid `Cell`s or `Trial`s; those with low > high are left out."""
    config: Table
    """The config with its defaults filled in."""
    digests: dict[str, str]
    """The SHA-256 of each file that the config names."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis.values) for axis in self.axes)

    @property
    def experiment(self) -> str:
        return self.config["experiment"]

    @property
    def runs(self) -> int:
        return self.cells[0].runs

    @property
    def steps(self) -> int:
        return max(cell.steps for cell in self.cells)


def make_plan(path: Path) -> Plan:
    """The sweep that the config at `path` describes, or a `ValueError` that names the fault."""
    catalogue = Catalogue(path.parent)
    table = config.read(path, catalogue)
    if isinstance(table["runs"], list):
        raise ValueError("runs cannot be an axis; a sweep's first n runs are those of runs = n")
    axes = find_axes(table)
    if any(axis.keys[0] == "record" for axis in axes):
        raise ValueError("[record] cannot hold an axis; set each of its keys to true or false")
    valid: list[Any] = []
    masked = []
    for index, settings in cells(table, axes):
        try:
            valid.append(_make_cell(index, settings, catalogue))
        except checks.EmptyIntervalError as error:
            masked.append(error)
    if not valid:
        raise ValueError(f"no cell is valid: {masked[0]}" if axes else str(masked[0]))
    if len(counts := {cell.runs for cell in valid}) > 1:
        raise ValueError(f"every cell needs the same number of runs, but the files give {counts}")

    resolved = config.with_defaults(table, catalogue) | {"runs": valid[0].runs}
    if table.get("dim", 0) is None and len(dims := {cell.dim for cell in valid}) == 1:
        resolved["dim"] = dims.pop()
    plan = Plan(axes, valid, resolved, catalogue.digests)
    _require_memory(plan)
    return plan


def make_student(tables: dict[str, Table]) -> Student:
    """The plain student with a loss and an activation that are named as in a config."""
    builder = Builder(catalogue := Catalogue(Path()))
    return SGD(
        *(
            builder.build(role, role, config.part(tables[role], role, catalogue))
            for role in ("loss", "activation")
        )
    )


def _make_cell(index: tuple[int, ...], settings: Table, catalogue: Catalogue) -> Cell | Trial:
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
        measure = EXPERIMENTS[settings["experiment"]].prepare(settings, builder, dtype)
        return Trial(index, runs, seed, dtype, measure)


def _require_memory(plan: Plan) -> None:
    count = math.prod(plan.shape)
    if plan.experiment != "teaching":
        way_out = "lower runs, or split the grid"
        return devices.require_memory(3 * 64 * count * plan.runs, way_out, host=True)
    rows = plan.steps * any(cell.keeps_rows for cell in plan.cells)
    # Three times, for their copies while they are joined and saved.
    summaries = 3 * (64 + 4 * rows) * count * plan.runs
    curves = 32 * len(bands.QUANTILES) * count * len(bands.kept_steps(plan.steps))
    one_run = 64 * max((cell.students or 1) * (plan.steps + cell.dim) for cell in plan.cells)
    devices.require_memory(
        summaries + curves + one_run,
        "lower runs, students, dim or steps, or split the grid",
        host=True,
    )
