"""Turning a config into cells of ready parts. Everything is checked here, before any run."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import jax
import numpy as np

from .. import checks, devices
from ..engine import inputs
from ..engine.draws import MOST_SEATS
from ..rates import Rates
from ..students import SGD, Student
from ..teachers import Omniscient, Teacher
from ..teachers.base import Instructor
from ..teachers.classroom import ToFarthest
from . import bands, config
from .axes import Axis, cells, find_axes
from .building import Builder, blame
from .catalogue import ROLES, Catalogue, plain
from .config import Table
from .datasets import Fitted
from .points import Points, Values
from .recording import Record


@dataclass(frozen=True)
class Cell:
    """One point of the grid."""

    index: tuple[int, ...]
    teacher: Any
    student: Student
    rates: Rates
    start: Points
    target: Points
    runs: int
    dim: int
    steps: int
    tol: float
    seed: int
    dtype: np.dtype
    students: int | None
    """The size of a classroom, or None for students who are taught alone."""
    measures: dict[str, Any]
    keeps_rows: bool
    data: str
    """What the [data] table came to, in words."""


@dataclass(frozen=True)
class Plan:
    axes: list[Axis]
    cells: list[Cell]
    """The valid cells; those with low > high are left out."""
    config: Table
    """The config with its defaults filled in."""
    digests: dict[str, str]
    """The SHA-256 of each file that the config names."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis.values) for axis in self.axes)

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
    valid, masked = [], []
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
    if len(dims := {cell.dim for cell in valid}) == 1 and table["dim"] is None:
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


def _make_cell(index: tuple[int, ...], settings: Table, catalogue: Catalogue) -> Cell:
    steps = checks.count("steps", settings["steps"])
    tol = float(checks.number("tol", settings["tol"], zero=True))
    seed = checks.count("seed", settings["seed"])
    precision = plain(str(settings["precision"]))
    dtype = np.dtype(checks.choice("precision", precision, ("float32", "float64")))
    if (students := settings["students"]) is not None:
        students = checks.count("students", students, least=1, most=MOST_SEATS)
    builder = Builder(catalogue, students=students)
    if settings["data"]:
        builder = replace(builder, rows=builder.build("data", "data", settings["data"]))
    with jax.enable_x64(dtype == np.float64):
        teacher, student, rates = _make_parts(settings, builder, dtype)
        start, target = (
            _make_points(role, settings, builder, student, dtype) for role in ("start", "target")
        )
        runs, dim = _agree_on_sizes(
            settings, builder, student, start, target, rates.batch_shape(steps)
        )
        record = (
            builder.build("record", "record", settings["record"])
            if settings["record"]
            else Record()
        )
        with blame("record"):
            measures = catalogue.remembered(
                (record, builder.rows), lambda: record.measures(builder.rows)
            )
            inputs.measures(measures, student, dim, dtype)
    return Cell(
        index, teacher, student, rates, start, target, runs, dim, steps, tol, seed, dtype,
        students, measures, record.rows, builder.rows.description if builder.rows else "",
    )  # fmt: skip


def _make_parts(settings: Table, builder: Builder, dtype: np.dtype) -> inputs.Parts:
    def build(role: str, **fallbacks: Any) -> Any:
        return builder.build(role, role, settings[role], **fallbacks)

    student = build("student", loss={"kind": ROLES["loss"].default})
    with blame("student"):
        inputs.probe_loss(checks.part("student", student, Student), dtype)
    teacher = build("teacher")
    with blame("teacher"):
        if not isinstance(teacher, Instructor):
            checks.part("teacher", teacher, Teacher)
        inputs.probe_losses(teacher, student, dtype)
        teacher.labels_for(student)
        if builder.students and isinstance(teacher, Teacher):
            ToFarthest(teacher)
    # The table comes first, since a teacher may keep only the interval that covers its class.
    told = {
        key: settings["teacher"].get(key, getattr(teacher, key, None)) for key in ("low", "high")
    }
    belief = {key: value for key, value in told.items() if value is not None}
    if isinstance(teacher, Omniscient):
        belief = dict.fromkeys(("low", "high", "rate"), teacher.rate)
    rates = build("rates", **belief)
    # What the engine would refuse later.
    inputs.parts(teacher, student, rates, dtype, Instructor if builder.students else Teacher)
    return teacher, student, rates


def _make_points(
    role: str, settings: Table, builder: Builder, student: Student, dtype: np.dtype
) -> Points:
    points = builder.build(role, role, settings[role])
    if isinstance(fitted := points, Fitted):
        with blame(role):
            if (rows := builder.rows) is None:
                raise ValueError("a fitted target needs a [data] table")
            # One fit for all the cells with this student and these rows.
            key = repr((settings["student"], fitted)), rows
            points = builder.catalogue.remembered(key, lambda: Values(fitted.vector(student, rows)))
    if not isinstance(points, Points):
        raise ValueError(f"[{role}] takes a normal law, values or a file, not {points!r}")
    inputs.require_in_range(f"the largest entry of [{role}]", points.largest, dtype)
    return points


def _agree_on_sizes(
    settings: Table,
    builder: Builder,
    student: Student,
    start: Points,
    target: Points,
    rates_shape: tuple[int, ...],
) -> tuple[int, int]:
    """The number of runs and the dimension, from the config's keys and its given values."""
    rows, dims = {"rates": rates_shape[0] if rates_shape else 1}, {}
    if len(rates_shape) > 1:
        raise ValueError("[rates] takes one row of rates for each run or student")
    if builder.rows:
        name = "data with the intercept" if student.intercept else "data"
        dims[name] = builder.rows.train[0].shape[1] + student.intercept
    for role, points in (("start", start), ("target", target)):
        if isinstance(points, Values):
            rows[role], dims[role] = points.values.shape
    if builder.students:  # their rows are then those of the students, in every run
        for role in ("start", "rates"):
            if (count := rows.pop(role, 1)) not in (1, builder.students):
                raise ValueError(f"[{role}] has {count} rows for {builder.students} students")
    runs = inputs.count_runs(settings["runs"], {role: n for role, n in rows.items() if n != 1})
    if settings["dim"] is not None:
        dims["dim"] = checks.count("dim", settings["dim"], least=1 + student.intercept)
    if len(set(dims.values())) > 1:
        listed = ", ".join(f"{name} has {dim}" for name, dim in dims.items())
        raise ValueError(f"the dimensions do not match: {listed}")
    return runs or config.DEFAULT_RUNS, next(iter(dims.values()), config.DEFAULT_DIM)


def _require_memory(plan: Plan) -> None:
    count = math.prod(plan.shape)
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
