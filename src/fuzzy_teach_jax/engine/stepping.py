"""One step of one run."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from ..checks import Number, Scalar
from ..gradients import HARMLESS_LABEL, HARMLESS_SCORE, differentiated_as, select
from ..rates import Outcome, Rates
from ..students import Example, Student
from ..teachers import Teacher
from ..vectors import Vector, epsilon, norm
from . import draws, inputs
from .draws import Index, Stream
from .status import Limits, Status, code


class State(NamedTuple):
    """One run between two steps."""

    w: Vector
    distance: Scalar
    status: Int[Array, ""]
    steps_taken: Int[Array, ""]
    memories: tuple[Any, Any, Any]
    """The states of the teacher, the student and the rate process."""
    target: Vector
    limits: Limits


class Lesson(NamedTuple):
    """What happened in one step. If nothing did, x, y and the rate are 0 and the factor is 1."""

    x: Vector
    y: Scalar
    rate: Scalar
    factor: Scalar


def init(
    teacher: Teacher,
    student: Student,
    rates: Rates,
    w0: Float[ArrayLike, "d"] | Sequence[Any],
    target: Float[ArrayLike, "d"] | Sequence[Any],
    tol: Number = 0.0,
) -> State:
    """The state of one run before its first `step`."""
    w, goal = (jnp.asarray(vector) for vector in inputs.weights(w0, target, batches=False))
    teacher, student, rates = inputs.parts(teacher, student, rates, w.dtype)
    tol = inputs.tolerance(tol, w.dtype)
    distance = norm(w - goal)
    inputs.require_finite(distance, w, goal)
    limits = Limits.of(distance, norm(goal), tol)
    status = jnp.where(distance <= tol, code(Status.CONVERGED), limits.status(distance, False))
    memories = (teacher.init(student, w, goal), student.init(w), rates.init())
    return State(w, distance, status, jnp.int32(0), memories, goal, limits)


def step(
    teacher: Teacher,
    student: Student,
    rates: Rates,
    state: State,
    t: Index,
    key: PRNGKeyArray,
    run: Index = 0,
) -> tuple[State, Lesson]:
    """Step t = 0, 1, … of one run: choose an example, draw a rate, update the student.

    Pass the same `key` at every step. The draws are those that `simulate` makes for `run`.
    A run that has stopped is left as it is.
    """
    parts = inputs.parts(teacher, student, rates, state.w.dtype)
    key = inputs.one_key(key)
    noise = draws.uniform(key, Stream.RATES, run, t)
    return advance(*parts, state, jnp.asarray(t), noise, draws.part_keys(key, run, t))


def advance(
    teacher: Teacher,
    student: Student,
    rates: Rates,
    state: State,
    t: Int[Array, ""],
    noise: Scalar,
    keys: tuple[PRNGKeyArray, PRNGKeyArray],
) -> tuple[State, Lesson]:
    """`step`, given its draws."""
    target, limits, dtype = state.target, state.limits, state.w.dtype
    teacher_memory, student_memory, rates_memory = state.memories
    running = state.status == code(Status.RUNNING)
    # A stopped run poses as one at its target, which gives the teacher nothing to search for.
    w = jnp.where(running, state.w, target)

    example, teacher_memory = teacher.choose(teacher_memory, student, w, target, keys[0])
    student_memory = student.draw(student_memory, keys[1])
    _require_shape("the teacher's x", example.x, w.shape)
    _require_shape("the teacher's y", example.y, ())

    def update(w: Vector, example: Example, rate: Number) -> tuple[Vector, Any]:
        w, memory = student.update(student_memory, w, example, jnp.asarray(rate, dtype))
        _require_shape("the student's new w", w, target.shape)
        return w.astype(dtype), memory

    outcome = Outcome(
        lambda rate: norm(update(w, example, rate)[0] - target),
        rounding=2 * limits.floor + 128 * epsilon(w) * state.distance,
    )
    rate, rates_memory = rates.draw(rates_memory, t, noise.astype(dtype), outcome)
    _require_shape("the drawn rate", rate, ())
    moved, moved_memory = update(w, example, rate)
    # This changes no running student. XLA never repeats a division, so it now computes the update
    # once, not again for each field of the state.
    moved = moved / jnp.where(running, 1, 2).astype(dtype)

    distance = jnp.where(example.stalled, state.distance, norm(moved - target))
    status = jnp.where(running, limits.status(distance, example.stalled), state.status)
    taught = running & jnp.logical_not(example.stalled) & jnp.isfinite(distance)

    # Zero times an infinite derivative is NaN, so a step that is dropped is differentiated as a
    # tame one.
    tame = (HARMLESS_SCORE / len(w), 1, HARMLESS_LABEL, 0)
    at, x, y, by = select(taught, (w, example.x, example.y, rate), tame)
    tame_w, tame_memory = update(at, example._replace(x=x, y=y), by)
    moved, distance, moved_memory = differentiated_as(
        (moved, distance, moved_memory), (tame_w, norm(tame_w - target), tame_memory)
    )
    w, distance, memories = select(
        taught,
        (moved, distance, (teacher_memory, moved_memory, rates_memory)),
        (state.w, state.distance, state.memories),
    )
    steps_taken = state.steps_taken + taught.astype(jnp.int32)

    def shown(value: Any, otherwise: float = 0) -> Any:
        return jnp.where(taught, jnp.asarray(value, dtype), otherwise)

    lesson = Lesson(shown(example.x), shown(example.y), shown(rate), shown(example.factor, 1))
    return State(w, distance, status, steps_taken, memories, target, limits), lesson


def _require_shape(name: str, value: Any, shape: tuple[int, ...]) -> None:
    """Broadcasting would otherwise hide this slip in a user's part."""
    if jnp.shape(value) != shape:
        raise ValueError(f"{name} must have shape {shape}, not {jnp.shape(value)}")
