"""The parts of one cell of a teaching sweep."""

from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np

from .. import checks
from ..engine import inputs
from ..engine.draws import MOST_SEATS, Stream
from ..rates import Rates
from ..students import Mirror, Student
from ..teachers import Omniscient, Teacher
from ..teachers.base import Instructor
from ..teachers.classroom import ToFarthest
from . import config
from .building import Builder, blame
from .catalogue import ROLES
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


def make_cell(
    index: tuple[int, ...], settings: Table, builder: Builder, seed: int, dtype: np.dtype
) -> Cell:
    steps = checks.count("steps", settings["steps"])
    tol = float(checks.number("tol", settings["tol"], zero=True))
    if (students := settings["students"]) is not None:
        students = checks.count("students", students, least=1, most=MOST_SEATS)
    builder, catalogue = replace(builder, students=students), builder.catalogue
    teacher, student, rates = _make_parts(settings, builder, dtype)
    start, target = (
        _make_points(role, settings, builder, student, dtype) for role in ("start", "target")
    )
    runs, dim = _agree_on_sizes(settings, builder, student, start, target, rates.batch_shape(steps))
    record = (
        builder.build("record", "record", settings["record"]) if settings["record"] else Record()
    )
    with blame("record"):
        measures = catalogue.remembered(
            (record, builder.rows), lambda: record.measures(builder.rows)
        )
        inputs.measures(measures, student, dim, dtype)
    if isinstance(student, Mirror):
        for role, points in (("start", start), ("target", target)):
            with blame(role):
                _require_held(student, points, dim, dtype)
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


def _require_held(student: Student, points: Points, dim: int, dtype: np.dtype) -> None:
    """Of a law only one draw is tried here. The engine checks the rest as it meets them."""
    drawn = points.rows(jax.random.key(0), Stream.STARTS, range(1), (dim,), dtype)
    try:
        student.require_weights("a point", points.values if isinstance(points, Values) else drawn)
    except ValueError as error:
        raise ValueError(
            f'{error}; use kind = "simplex", a smaller scale or other values'
        ) from None
