"""One step of one classroom: a single example, from which every student learns."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from ..core.checks import Scalar
from ..core.gradients import select
from ..core.vectors import Vector
from ..rates import Rates
from ..students import Student, contracts
from ..teachers.base import next_example
from ..teachers.classroom import ClassroomTeacher
from . import draws, stepping
from .draws import Index, Stream
from .status import Status, code
from .stepping import Lesson, State


class ClassState(NamedTuple):
    students: State
    """Each leaf leads with the students. They hold no state of the teacher's."""
    teacher: Any
    arrival: Int[Array, "students"]
    """The steps after which each student last came within tol."""


def begin(
    teacher: ClassroomTeacher,
    student: Student,
    rates: Rates,
    w0: Float[Array, "students d"],
    target: Vector,
    tol: Scalar,
) -> ClassState:
    rates, axis = _by_student(rates)

    def seat(rates: Rates, w: Vector) -> State:
        return stepping.begin(None, student, rates, w, target, tol)

    students = jax.vmap(seat, (axis, 0))(rates, w0)
    memory = contracts.first_state(teacher.init(student, w0, target), w0.dtype)
    return ClassState(students, memory, students.steps_taken)


def advance(
    teacher: ClassroomTeacher,
    student: Student,
    rates: Rates,
    state: ClassState,
    t: Int[Array, ""],
    noise: Float[Array, "students"],
    key: PRNGKeyArray,
    run: Index,
) -> tuple[ClassState, Lesson]:
    """The class goes on while anyone is running, and only a student who diverges leaves it."""
    before, target = state.students, state.students.target[0]
    going = jnp.any(before.status == code(Status.RUNNING))
    present = going & (before.status != code(Status.DIVERGED))
    w = jnp.where(present[:, None], before.w, target[None])
    known = student.in_state(before.memories[1])
    teacher_key = draws.subkey(key, Stream.TEACHER, run, t)
    example, memory = next_example(teacher, state.teacher, known, w, target, teacher_key, t)
    factors = jnp.broadcast_to(example.factor, len(w))

    def learn(rates: Rates, state: State, noise: Scalar, seat: Index, factor: Scalar) -> Any:
        keys = stepping.learner_keys(rates, key, run, t, seat)
        shown = example._replace(factor=factor)
        return stepping.learn(student, rates, state, shown, None, t, noise, keys)

    rates, axis = _by_student(rates)
    seated = before._replace(status=jnp.where(present, code(Status.RUNNING), before.status))
    after, lessons = jax.vmap(learn, (axis, 0, 0, 0, 0))(
        rates, seated, noise, _seats(state), factors
    )

    # A start within a tol that lies below the floor stays converged until it is moved away.
    had_arrived = before.status == code(Status.CONVERGED)
    after = after._replace(
        status=jnp.where(
            had_arrived & (after.distance <= before.distance), before.status, after.status
        )
    )
    arrival = jnp.where(had_arrived, state.arrival, after.steps_taken)
    taught = after.steps_taken > before.steps_taken
    first = jnp.argmax(taught)
    lesson = lessons._replace(x=lessons.x[first], y=lessons.y[first], row=lessons.row[first])
    return ClassState(after, select(jnp.any(taught), memory, state.teacher), arrival), lesson


def _seats(state: ClassState) -> Array:
    return jnp.arange(len(state.arrival), dtype=jnp.uint32)


def _by_student(rates: Rates) -> tuple[Rates, int | None]:
    return stepping.split_or_share(rates, next(iter(rates.batch_shape(0)), None))
