"""The parts of one cell of a teaching sweep."""

import logging
import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import equinox as eqx
import jax
import numpy as np

from ..core import checks
from ..core.forms import Flattened, user_code
from ..core.identity import Identity
from ..core.printing import described
from ..engine.advice import stored
from ..engine.draws import MOST_SEATS, Stream
from ..engine.setting import Setting
from ..engine.stepping import split_or_share
from ..losses import takes_classes
from ..rates import Rates
from ..runtime import inputs, rounding
from ..runtime.cautions import NO_GUARANTEE, NOT_FINITE, first_overflow, is_never_finite
from ..runtime.identities import first_step, of_parts
from ..runtime.origin import Origin
from ..runtime.sizes import Sizes
from ..students import Mirror, Student
from ..students.identities import loss_identity
from ..teachers import Omniscient, Teacher
from ..teachers.base import Instructor
from ..teachers.classroom import ToFarthest
from . import config
from .building import Builder, blame
from .catalogue import ROLES, plain
from .config import Table
from .datasets import Fitted
from .demands import Demands
from .digests import Traces, traces_of
from .points import FromModel, Init, NearTarget, Normal, Points, Shifted, Values, key_words
from .recording import Record

_OVERFLOW = (
    "The slope of %s stops being finite at scores of about %.0f in %s, so no teacher can use such "
    "examples. If that is an overflow, a stable form of it may need fewer. "
    "fuzzy-teach check-loss says whether it matters for your interval and radius."
)

log = logging.getLogger("fuzzy_teach_jax.sweeps")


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
    """A description of the data set, or an empty string if there is none."""

    @cached_property
    def has_rates_per_run(self) -> bool:
        return not self.students and self.rates.batch_shape(self.steps) not in ((), (1,))

    @cached_property
    def setting(self) -> Setting:
        """The setting of its runs, without their indices, starts and targets."""
        rates, later = self.rates, dict.fromkeys(("run", "w0", "target"), cast(Any, None))
        if not self.students and rates.batch_shape(self.steps) == (1,):
            rates, _ = split_or_share(rates, 1)
        numbers: Any = self.tol, key_words(self.seed)  # still on the host
        return Setting(self.teacher, self.student, rates, self.measures, *numbers, **later)

    @cached_property
    def sizes(self) -> Sizes:
        shape = (self.students, self.dim) if self.students else (self.dim,)
        parts = self.teacher, self.student, self.measures
        return Sizes.of(*parts, shape, self.steps, "curves", reduce=True)

    @cached_property
    def surveyed(self) -> Hashable:
        """The parameters of the loss that is surveyed. Cells share a batch only if these agree."""
        family = self.teacher.curve_family(self.student, self.dtype)
        return () if family is None else family.numbers

    @cached_property
    def demands(self) -> Demands:
        sizes, form = self.sizes, (self.sizes, self.surveyed)
        floats = (sizes.students + 1) * self.dim + sizes.recorded(self.dim)
        # Drawing one entry of a start costs about as much as a cheap step.
        work = sizes.students * (self.steps + self.dim)
        return Demands(form, sizes.in_cache, floats, work, trials=sizes.trials)

    @cached_property
    def traces(self) -> Traces:
        """The digests of the user's code when the sweep was planned."""
        return traces_of(self.identify())

    @property
    def derived(self) -> str:
        """The values that the library reads off the user's parts with no trace, such as L and U."""
        leaves = jax.tree.leaves((self.teacher, self.student, self.rates))
        numbers = [f"{leaf:.12g}" for leaf in leaves if isinstance(leaf, float)]
        return repr((numbers, self.teacher.labels_for(self.student)))

    def identify(self) -> dict[str, Identity]:
        parts = self.teacher, self.student, self.rates, self.measures
        if not user_code(parts):
            return {}
        with jax.enable_x64(self.dtype == np.float64):
            found = of_parts(*inputs.in_precision(parts, self.dtype), self.sizes, self.dtype)
            for role, points in (("start", self.start), ("target", self.target)):
                if isinstance(points, FromModel):
                    found[role] = points.identify()
            return found

    def facts(self, in_batches: bool = False) -> dict[str, Any]:
        """Return the variables of the results that need no run.

        `in_batches` says whether any cell of the sweep shows mini-batches.
        """
        origin = Origin(self.teacher, self.student, self.rates, self.steps, self.dtype)
        at_target = dict.fromkeys(self.measures, np.nan)
        if self.measures and isinstance(self.target, Values) and len(self.target.values) == 1:
            given = self.measures, self.student, self.target.values[0].astype(float)
            with jax.enable_x64(self.dtype == np.float64):
                measures, *arguments = inputs.in_precision(given, self.dtype)
                at_target = {name: float(f.value(*arguments)) for name, f in measures.items()}
        return {
            "rho": np.nan if self.students else origin.rho,
            "conditions": stored(origin.conditions),
            "lowest_rate": origin.span[0],
            "highest_rate": origin.span[1],
            "labels": self.teacher.labels_for(self.student) or "",
            **({"batch_size": math.prod(self.teacher.batch_shape)} if in_batches else {}),
            **{f"target_{name}": value for name, value in at_target.items()},
            **({"rows_used": self.data} if self.data else {}),
        }


def make_cell(
    index: tuple[int, ...], settings: Table, builder: Builder, seed: int, dtype: np.dtype
) -> Cell:
    steps = checks.count("steps", settings["steps"], most=2**31 - 1)
    tol = float(checks.number("tol", settings["tol"], zero=True))
    if (students := settings["students"]) is not None:
        students = checks.count("students", students, least=1, most=MOST_SEATS)
    builder, catalogue = replace(builder, students=students), builder.catalogue
    student = _make_student(settings, builder, dtype)
    if builder.rows and student.model is not None and takes_classes(student.loss):
        builder = replace(builder, rows=builder.rows.as_indices)
    teacher, rates = _make_parts(settings, builder, student, dtype)
    start, target = (builder.build(role, role, settings[role]) for role in ("start", "target"))
    runs, dim = _agree_on_sizes(settings, builder, student, start, target, rates.batch_shape(steps))
    if teacher.batch_shape or not student.has_one_score:
        pair, shape = (teacher, student), (students, dim) if students else (dim,)
        with blame("teacher"):
            form = Flattened.of(inputs.in_precision(pair, dtype)).abstract().exact_form
            catalogue.remembered((form, shape), lambda: _try_a_choice(*pair, shape, dtype))
    record = (
        builder.build("record", "record", settings["record"]) if settings["record"] else Record()
    )
    with blame("record"):
        measures = catalogue.remembered(
            (record, builder.rows), lambda: record.measures(builder.rows)
        )
        catalogue.remembered(
            (record, builder.rows, id(student), dim, dtype),
            lambda: inputs.measures(measures, student, dim, dtype) and None,
        )
        if record.rows and settings["keep"] != "runs":
            raise ValueError('rows are stored for each run, so they need keep = "runs"')
    # These come after the checks above, since a fit may take long.
    target = _make_points("target", target, settings, builder, student, dtype)
    if isinstance(start, NearTarget):
        start = Shifted(Normal(start.scale), target)
    start = _make_points("start", start, settings, builder, student, dtype)
    if dtype == np.float32:
        w0, goal = start.typical(Stream.STARTS, dim), target.typical(Stream.TARGETS, dim)
        goal = goal[:1] if isinstance(start, Shifted) else goal
        # The rows of a classroom's start are its students, and those of its target are the runs.
        if change := rounding.why_changed(w0, goal[:, None] if students else goal):
            catalogue.remembered(
                rounding.warn, lambda: rounding.warn(change, 'set precision = "float64"')
            )
    if isinstance(student, Mirror):
        for role, points in (("start", start), ("target", target)):
            with blame(role):
                _require_held(student, points, dim, dtype)
    return Cell(
        index, teacher, student, rates, start, target, runs, dim, steps, tol, seed, dtype,
        students, measures, record.rows, builder.rows.description if builder.rows else "",
    )  # fmt: skip


def _make_student(settings: Table, builder: Builder, dtype: np.dtype) -> Student:
    def probed_student() -> Student:
        usual = {"kind": ROLES["loss"].default}
        student = builder.build("student", "student", settings["student"], loss=usual)
        with blame("student"):
            checks.part("student", student, Student)
            loss_identity(inputs.in_precision(student, dtype), dtype)
            if is_never_finite(student, dtype):
                log.warning("For %s: %s", described(student), NOT_FINITE)
        if student.has_one_score and (score := first_overflow(student, dtype)):
            loss = settings["student"].get("loss", settings["student"])["kind"]
            builder.catalogue.remembered(
                (log, loss), lambda: log.warning(_OVERFLOW, loss, score, dtype)
            )
        return student

    # A model may take its sizes from the data.
    rows = builder.rows if "model" in settings["student"] else None
    return builder.catalogue.remembered((repr(settings["student"]), rows, dtype), probed_student)


def _make_parts(
    settings: Table, builder: Builder, student: Student, dtype: np.dtype
) -> tuple[Any, Rates]:
    """Build the teacher and the rates. By default the rates follow the teacher's belief."""

    def build(role: str, **fallbacks: Any) -> Any:
        return builder.build(role, role, settings[role], **fallbacks)

    teacher = build("teacher")
    with blame("teacher"):
        if not isinstance(teacher, Instructor):
            checks.part("teacher", teacher, Teacher)
        if teacher.believed(student) is not student:
            inputs.require_losses(teacher, student, dtype)
        teacher.labels_for(student)
        teacher.require_steps(settings["steps"])
        shown = [
            repr(settings["teacher"].get(key)) for key in ("kind", "examples", "loss", "teacher")
        ]
        builder.catalogue.remembered(
            (inputs.require_labels, id(student), builder.rows, *shown),
            lambda: inputs.require_labels(teacher, student),
        )
        is_lone = isinstance(teacher, Teacher)
        seated = ToFarthest(teacher) if builder.students and is_lone else teacher
    if teacher.allows_rate_zero:
        builder.catalogue.remembered(NO_GUARANTEE, lambda: log.warning(NO_GUARANTEE))
    rates = build("rates", **_belief(settings["teacher"], teacher, settings["rates"], builder))
    inputs.require_parts(
        teacher, student, rates, dtype, Instructor if builder.students else Teacher
    )
    return seated, rates


def _belief(table: Table, teacher: Any, rates: Table, builder: Builder) -> Table:
    """What the teacher believes of the rates, which stands in for keys that [rates] leaves out."""
    if {"teacher", "schedule"} <= table.keys() and hasattr(teacher, "teacher"):
        if plain(str(rates["kind"])) != "schedule":
            return {}  # Its interval alone would be a belief that it does not hold.
        held = _belief(table["teacher"], teacher.teacher, rates, builder)
        return held | {"schedule": table["schedule"]}
    if isinstance(teacher, Omniscient):
        return dict.fromkeys(("low", "high", "rate"), teacher.rate)
    # The table comes first, since a teacher may keep only the interval that covers its class.
    told = {key: table.get(key, getattr(teacher, key, None)) for key in ("low", "high")}
    belief = {key: value for key, value in told.items() if value is not None}
    if (centre := builder.centre_of("teacher", table)) and "low" in belief:
        belief["centre"] = centre
    return belief


def _try_a_choice(teacher: Any, student: Student, shape: tuple[int, ...], dtype: np.dtype) -> None:
    """Trace one choice. Some parts refuse a model or a mini-batch only when they are asked."""
    points = (jax.ShapeDtypeStruct(one, dtype) for one in (shape, shape[-1:]))
    parts = inputs.in_precision((teacher, student), dtype)
    eqx.filter_eval_shape(first_step, *parts, *points, jax.random.key(0))


def _make_points(
    role: str, points: Any, settings: Table, builder: Builder, student: Student, dtype: np.dtype
) -> Points:
    """Turn the `[start]` or `[target]` table into points, given the student and the data."""
    if isinstance(law := points, Init):  # one object, so that cells in a batch draw it once
        points = builder.catalogue.remembered((law, id(student)), lambda: law.of(student.model))
    if isinstance(fitted := points, Fitted):
        with blame(role):
            if (rows := builder.rows) is None:
                raise ValueError("a fitted target needs a [data] table")
            # All the cells with this student and these rows share one fit.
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
    start: Any,
    target: Any,
    rates_shape: tuple[int, ...],
) -> tuple[int, int]:
    """Return the number of runs and the dimension, from the config's keys and its given values."""
    rows, dims = {"rates": rates_shape[0] if rates_shape else 1}, {}
    if len(rates_shape) > 1:
        raise ValueError("[rates] takes one row of rates for each run or student")
    if student.model is not None:
        dims["the model"] = student.model.size
    elif builder.rows:
        name = "data with the intercept" if student.intercept else "data"
        dims[name] = builder.rows.train[0].shape[1] + student.intercept
    for role, points in (("start", start), ("target", target)):
        if isinstance(points, Values):
            rows[role], dims[role] = points.values.shape
    if builder.students:  # In a classroom these have a row for each student, which all runs share.
        for role in ("start", "rates"):
            if (count := rows.pop(role, 1)) not in (1, builder.students):
                raise ValueError(f"[{role}] has {count} rows for {builder.students} students")
    runs = inputs.count_runs(settings["runs"], {role: n for role, n in rows.items() if n != 1})
    if settings["dim"] is not None:
        dims["dim"] = checks.count("dim", settings["dim"], least=1 + student.intercept)
    if len(set(dims.values())) > 1:
        listed = ", ".join(f"{name} has {dim}" for name, dim in dims.items())
        hint = "; dim counts a model's weights, so leave it out" * ({"dim", "the model"} <= {*dims})
        raise ValueError(f"the dimensions do not match: {listed}{hint}")
    return runs or config.DEFAULT_RUNS, next(iter(dims.values()), config.DEFAULT_DIM)


def _require_held(student: Student, points: Points, dim: int, dtype: np.dtype) -> None:
    """Check that the student can hold these weights, by one draw. The rest are checked later."""
    drawn = points.rows(0, Stream.STARTS, range(1), (dim,), dtype)
    try:
        student.require_weights("a point", points.values if isinstance(points, Values) else drawn)
    except ValueError as error:
        raise ValueError(
            f'{error}; use kind = "simplex", a smaller scale or other values'
        ) from None
