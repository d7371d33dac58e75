"""The entry points `simulate` and `teach_classroom`."""

from collections.abc import Sequence
from typing import Any, Literal

from jaxtyping import ArrayLike, Float, PRNGKeyArray

from ..core import checks
from ..core.checks import Number
from ..core.tracing import reusing_traces
from ..engine import loop
from ..engine.draws import MOST_SEATS
from ..rates import Rates
from ..students import Student
from ..teachers import Teacher
from ..teachers.classroom import ClassroomTeacher, ToFarthest
from . import inputs
from .batches import run_request
from .inputs import Measures
from .origin import Origin
from .result import ClassroomRuns, Runs

Record = Literal["summary", "distance", "full"]


@reusing_traces()
def simulate(
    teacher: Teacher,
    student: Student,
    rates: Rates,
    w0: Float[ArrayLike, "*runs d"] | Sequence[Any],
    target: Float[ArrayLike, "*runs d"] | Sequence[Any],
    *,
    key: PRNGKeyArray | None = None,
    steps: int = 50,
    tol: Number = 0.0,
    record: Record = "distance",
    runs: int | None = None,
    first_run: int = 0,
    measures: Measures | None = None,
    reduce: bool = True,
) -> Runs:
    """Teach a batch of students, each until it stops or has seen `steps` examples.

    At each step t the teacher sees the weights wₜ and chooses an example (xₜ, yₜ). The rate ηₜ is
    then drawn, and the student learns. For gradient descent the step is

        wₜ₊₁ = wₜ − ηₜ·∇ℓ(⟨wₜ, xₜ⟩, yₜ).

    The call works under `jit`, `vmap` and `grad`.

    Args:
        teacher: the teacher, who chooses the examples from what it believes about the rate.
        student: the student, who learns from them.
        rates: the process that draws the rates that the student really uses.
        w0: the starting weights, with shape (d,) or (runs, d). Their dtype sets the precision.
        target: the target w*, with shape (d,) or (runs, d).
        key: the source of all random draws. The default is `jax.random.key(0)`.
        steps: the most examples that a run is shown.
        tol: the distance at which a run has converged, that is, once ‖w − w*‖ ≤ tol.
        record: how much to keep. `"summary"` keeps how each run ended, `"distance"` adds each
            step's distance, measures and row, and `"full"` adds the weights, examples, rates and
            worst-case factors.
        runs: the number of runs, for repeating a single start with different draws.
        first_run: the index of the first run, for splitting one batch over several calls.
        measures: functions `(student, w) -> scalar` to record at each step, by name. See
            `ft.measures`.
        reduce: whether to work on the run's line or in its plane, where that is exact. False keeps
            the full vectors, which is slower.

    Returns:
        A `Runs`. Its fields have a leading axis of runs, unless the call is for a single run.

    Raises:
        ValueError: for bad input or a record that would not fit in memory, before any teaching.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> teacher, student = ft.teachers.Minimax(0.1, 0.5), ft.students.SGD(ft.losses.squared)
        >>> runs = ft.simulate(teacher, student, ft.rates.Worst(0.1, 0.5), [9.0], [0.0], steps=2)
        >>> [round(distance, 3) for distance in runs.distance.tolist()]  # each is ρ = ⅔ of the last
        [9.0, 6.0, 4.0]
    """
    steps = checks.count("steps", steps)
    w0, target = inputs.weights(w0, target, batches=True)
    parts = inputs.parts(teacher, student, rates, w0.dtype)
    inputs.require_labels(teacher, student)
    rates_shape = rates.batch_shape(steps)
    if len(rates_shape) > 1:
        raise ValueError("rates has a runs axis and a students axis, which is for teach_classroom")
    lengths = {
        "w0": len(w0) if w0.ndim == 2 else None,
        "target": len(target) if target.ndim == 2 else None,
        "rates": rates_shape[0] if rates_shape else None,
    }
    fields = run_request(
        loop.SOLO, parts, w0, target, lengths, key=key, steps=steps, tol=tol, record=record,
        runs=runs, first_run=first_run, measures=measures, reduce=reduce,
    )  # fmt: skip
    return Runs(**fields).with_origin(_origin(parts, steps, fields))


@reusing_traces()
def teach_classroom(
    teacher: ClassroomTeacher | Teacher,
    student: Student,
    rates: Rates,
    w0: Float[ArrayLike, "*runs students d"] | Sequence[Any],
    target: Float[ArrayLike, "*runs d"] | Sequence[Any],
    *,
    key: PRNGKeyArray | None = None,
    steps: int = 50,
    tol: Number = 0.0,
    record: Record = "distance",
    runs: int | None = None,
    first_run: int = 0,
    measures: Measures | None = None,
) -> ClassroomRuns:
    """Teach a batch of classrooms. In each, all students see the same example at their own rates.

    A class goes on until none of its students is `RUNNING`. Those who have converged keep learning
    meanwhile.

    Args:
        teacher: a classroom teacher. Any other teacher teaches the farthest student at each step.
        student: the kind of student, which all members of a class share.
        rates: the process that draws each student's rates. Its parameters are single numbers, or
            arrays that lead with the axes (students,) or (runs, students).
        w0: the starting weights, with shape (students, d) or (runs, students, d).
        target: each classroom's target w*, with shape (d,) or (runs, d).
        key: the source of all random draws. The default is `jax.random.key(0)`.
        steps: the most examples that a class is shown.
        tol: the distance at which a student has converged.
        record: `"summary"`, `"distance"` or `"full"`, as for `simulate`.
        runs: the number of runs, for repeating a single classroom with different draws.
        first_run: the index of the first run, for splitting one batch over several calls.
        measures: functions `(student, w) -> scalar` to record for each student, by name.

    Returns:
        A `ClassroomRuns`, which has each student's results.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> teacher, student = ft.teachers.Classroom(0.1, 0.5), ft.students.SGD(ft.losses.squared)
        >>> parts = teacher, student, ft.rates.Constant([0.1, 0.3])  # a rate for each student
        >>> runs = ft.teach_classroom(*parts, [[3.0], [3.0]], [0.0], steps=1)
        >>> [round(distance, 3) for distance in runs.final_distance.tolist()]
        [2.0, 0.0]
    """
    steps = checks.count("steps", steps)
    w0, target = inputs.weights(w0, target, batches=True, classroom=True)
    students = checks.count("the number of students", w0.shape[-2], most=MOST_SEATS)
    teacher = ToFarthest(teacher) if isinstance(teacher, Teacher) else teacher
    parts = inputs.parts(teacher, student, rates, w0.dtype, ClassroomTeacher)
    inputs.require_labels(teacher, student)
    rates_shape = rates.batch_shape(steps)
    if rates_shape and rates_shape[-1] not in (1, students):
        raise ValueError(f"rates is for {rates_shape[-1]} students, but w0 has {students}")
    lengths = {
        "w0": len(w0) if w0.ndim == 3 else None,
        "target": len(target) if target.ndim == 2 else None,
        "rates": rates_shape[0] if len(rates_shape) == 2 else None,
    }
    fields = run_request(
        loop.CLASS, parts, w0, target, lengths, key=key, steps=steps, tol=tol, record=record,
        runs=runs, first_run=first_run, measures=measures, reduce=False,
    )  # fmt: skip
    return ClassroomRuns(**fields).with_origin(_origin(parts, steps, fields))


def _origin(parts: tuple[Any, Student, Rates], steps: int, fields: loop.Fields) -> Origin | None:
    distance = fields["final_distance"]
    return None if checks.is_traced(distance) else Origin(*parts, steps, distance.dtype)
