"""Turning a config into cells of ready parts. Everything is checked here, before any run."""

import inspect
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np

from .. import checks, devices
from ..engine import inputs
from ..rates import Rates
from ..students import SGD, Student
from ..teachers import Omniscient, Teacher
from . import bands, config
from .axes import Axis, cells, find_axes
from .catalogue import ARRAY_KEYS, ROLES, Catalogue, parameters, plain
from .config import Table
from .points import Points, Values


class MissingKeyError(ValueError):
    """A part lacks a setting that has no default."""


@dataclass(frozen=True)
class Cell:
    """One point of the grid."""

    index: tuple[int, ...]
    teacher: Teacher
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
    catalogue = Catalogue(Path())
    return SGD(
        *(
            _build(role, role, config.part(tables[role], role, catalogue), catalogue, {})
            for role in ("loss", "activation")
        )
    )


def _make_cell(index: tuple[int, ...], settings: Table, catalogue: Catalogue) -> Cell:
    steps = checks.count("steps", settings["steps"])
    tol = float(checks.number("tol", settings["tol"], zero=True))
    seed = checks.count("seed", settings["seed"])
    precision = plain(str(settings["precision"]))
    dtype = np.dtype(checks.choice("precision", precision, ("float32", "float64")))
    with jax.enable_x64(dtype == np.float64):
        teacher, student, rates = _make_parts(settings, catalogue, dtype)
    start, target = (_make_points(role, settings, catalogue, dtype) for role in ("start", "target"))
    runs, dim = _agree_on_sizes(settings, start, target, rates.count_runs(steps))
    return Cell(index, teacher, student, rates, start, target, runs, dim, steps, tol, seed, dtype)


def _make_parts(settings: Table, catalogue: Catalogue, dtype: np.dtype) -> inputs.Parts:
    def build(role: str, **fallbacks: Any) -> Any:
        return _build(role, role, settings[role], catalogue, fallbacks)

    student = build("student", loss={"kind": ROLES["loss"].default})
    with _blame("student"):
        inputs.probe_loss(checks.part("student", student, Student), dtype)
    teacher = build("teacher")
    with _blame("teacher"):
        inputs.probe_losses(checks.part("teacher", teacher, Teacher), student, dtype)
        teacher.labels_for(student)
    belief = {key: getattr(teacher, key) for key in ("low", "high") if hasattr(teacher, key)}
    if isinstance(teacher, Omniscient):
        belief = dict.fromkeys(("low", "high", "rate"), teacher.rate)
    rates = build("rates", **belief)
    inputs.parts(teacher, student, rates, dtype)  # what `simulate` would refuse later
    return teacher, student, rates


def _make_points(role: str, settings: Table, catalogue: Catalogue, dtype: np.dtype) -> Points:
    points = _build(role, role, settings[role], catalogue, {})
    if not isinstance(points, Points):
        raise ValueError(f"[{role}] takes a normal law, values or a file, not {points!r}")
    inputs.require_in_range(f"the largest entry of [{role}]", points.largest, dtype)
    return points


def _agree_on_sizes(
    settings: Table, start: Points, target: Points, rate_rows: int | None
) -> tuple[int, int]:
    """The number of runs and the dimension, from the config's keys and its given values."""
    rows, dims = {"rates": rate_rows}, {}
    for role, points in (("start", start), ("target", target)):
        if isinstance(points, Values):
            rows[role], dims[role] = points.values.shape
    runs = inputs.count_runs(settings["runs"], {role: n for role, n in rows.items() if n != 1})
    if settings["dim"] is not None:
        dims["dim"] = checks.count("dim", settings["dim"], least=1)
    if len(set(dims.values())) > 1:
        listed = ", ".join(f"{name} has {dim}" for name, dim in dims.items())
        raise ValueError(f"the dimensions do not match: {listed}")
    return runs or config.DEFAULT_RUNS, next(iter(dims.values()), config.DEFAULT_DIM)


def _build(role: str, where: str, table: Table, catalogue: Catalogue, fallbacks: Table) -> Any:
    """The part that `table` describes. `fallbacks` stand in for required keys that it lacks."""
    with _blame(where):
        maker = catalogue.find(role, table["kind"])
        accepted = parameters(role, maker)
        required = [name for name, one in accepted.items() if one.default is one.empty]
        # With a list of kinds, the table also holds keys that are meant for the others.
        given = {key: value for key, value in table.items() if key in accepted}
        given = {key: fallbacks[key] for key in required if key in fallbacks} | given
        if "file" in table and (array := next((k for k in ARRAY_KEYS if k in accepted), None)):
            if array in given:
                raise ValueError(f"give either file or {array}, not both")
            given[array] = catalogue.vectors(table["file"], table.get("decimal"))
        if missing := [name for name in required if name not in given]:
            raise MissingKeyError(f"{table['kind']} needs {' and '.join(missing)}")

    for key, value in given.items():
        if config.is_part(key, where):
            given[key] = _build(key, f"{where}.{key}", value, catalogue, {})
    if isinstance(given.get("labels"), str):
        given["labels"] = plain(given["labels"])
    with _blame(where):
        if role == "optimiser" and inspect.isfunction(maker):
            return catalogue.once(maker, given)
        if inspect.isclass(maker) or (ROLES[role].inputs is None and inspect.isfunction(maker)):
            return maker(**given)
        return jax.tree_util.Partial(maker, **given) if given else maker


@contextmanager
def _blame(where: str) -> Iterator[None]:
    """Say which table of the config an error comes from."""
    try:
        yield
    except ValueError as error:
        error.args = (f"[{where}] {error}",)
        raise


def _require_memory(plan: Plan) -> None:
    count = math.prod(plan.shape)
    summaries = 3 * 32 * count * plan.runs  # and their copies while they are joined and saved
    curves = 8 * len(bands.QUANTILES) * count * len(bands.kept_steps(plan.steps))
    one_run = 64 * (plan.steps + max(cell.dim for cell in plan.cells))
    devices.require_memory(
        summaries + curves + one_run, "lower runs, dim or steps, or split the grid", host=True
    )
