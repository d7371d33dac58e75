"""One step of one run."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ..core.checks import Number, Scalar
from ..core.fusion import computed_once
from ..core.gradients import HARMLESS_LABEL, HARMLESS_SCORE, differentiated_as, select
from ..core.vectors import Vector, epsilon, norm
from ..rates.base import Outcome, Rates, StepIndex, foreseen_rate, next_rate, takes_key
from ..students import Example, Student, contracts
from ..teachers.base import Teacher, next_example
from . import draws
from .draws import Index, Stream
from .status import Limits, Status, code


class State(NamedTuple):
    """One run between two steps.

    Attributes:
        w: the student's weights.
        distance: ‖w − w*‖.
        status: the value of the run's `Status`.
        steps_taken: the number of examples that the student has learnt from.
        memories: the states of the teacher, the student and the rate process.
        target: the target weights w*.
        limits: the distances at which the run stops.
    """

    w: Vector
    distance: Scalar
    status: Int[Array, ""]
    steps_taken: Int[Array, ""]
    memories: tuple[Any, Any, Any]
    target: Vector
    limits: Limits


class Lesson(NamedTuple):
    """What happened in one step. If nothing did, x, y and the rate are 0 and the factor is 1.

    Attributes:
        x: the features that were shown.
        y: their label.
        rate: the student's rate. One that is negative, NaN or infinite is stated here, but ends
            the run without being used.
        factor: the most that ‖w⁺ − w*‖/‖w − w*‖ could be for the rates the teacher believes in.
        row: the row of the pool that was shown, or −1.
    """

    x: Float[Array, "*features"]
    y: Float[Array, "*outputs"]
    rate: Scalar
    factor: Scalar
    row: Int[Array, "*size"]


class Keys(NamedTuple):
    """The random keys of the student's half of a step."""

    student: PRNGKeyArray
    rates: PRNGKeyArray | None


NO_LESSON = {"x": 0, "y": 0, "rate": 0, "factor": 1, "row": -1}


def begin(
    teacher: Teacher | None,
    student: Student,
    rates: Rates,
    w0: Vector,
    target: Vector,
    tol: Scalar,
    distance: Scalar | None = None,
) -> State:
    """Return the first state, for checked arguments. A student in a classroom has no teacher."""
    distance = norm(w0 - target) if distance is None else distance
    limits = Limits.of(distance, norm(target), tol)
    status = jnp.where(distance <= tol, code(Status.CONVERGED), limits.status(distance, False))
    teacher_memory = None if teacher is None else teacher.init(student, w0, target)
    memories = contracts.first_state((teacher_memory, student.init(w0), rates.init()), w0.dtype)
    return State(w0, distance, status, jnp.int32(0), memories, target, limits)


def advance(
    teacher: Teacher,
    student: Student,
    rates: Rates,
    state: State,
    t: Int[Array, ""],
    noise: Scalar,
    key: PRNGKeyArray,
    run: Index,
) -> tuple[State, Lesson]:
    """Take one step: the teacher chooses, and the student learns at a rate made from `noise`."""
    teacher_memory, student_memory, rates_memory = state.memories
    teacher_key, keys = draws.subkey(key, Stream.TEACHER, run, t), learner_keys(rates, key, run, t)
    rate = None
    if teacher.knows_the_rate:
        rate = foreseen_rate(rates, rates_memory, t, noise.astype(state.w.dtype), keys.rates)
    seen = student.in_state(student_memory), _seen(state), state.target
    example, memory = next_example(teacher, teacher_memory, *seen, teacher_key, t, rate)
    return learn(student, rates, state, example, memory, t, noise, keys)


def learner_keys(
    rates: Rates, key: PRNGKeyArray, run: Index, t: StepIndex, seat: Index = 0
) -> Keys:
    """Return the keys of one step. An unused key would still take time to compile."""
    of_rates = draws.subkey(key, Stream.RATES_KEY, run, t, seat) if takes_key(rates) else None
    return Keys(draws.subkey(key, Stream.STUDENT, run, t, seat), of_rates)


def _seen(state: State) -> Vector:
    """A stopped run poses as one at its target, which gives the teacher nothing to search for."""
    return jnp.where(state.status == code(Status.RUNNING), state.w, state.target)


def learn(
    student: Student,
    rates: Rates,
    state: State,
    example: Example,
    teacher_memory: Any,
    t: Int[Array, ""],
    noise: Scalar,
    keys: Keys,
) -> tuple[State, Lesson]:
    """Take the student's half of a step: draw a rate, update, and see whether the run goes on."""
    w, target, limits, dtype = _seen(state), state.target, state.limits, state.w.dtype
    _, student_memory, rates_memory = state.memories
    running = state.status == code(Status.RUNNING)
    stalled = jnp.asarray(example.stalled)
    student_memory = student.draw(student_memory, keys.student)

    def update(w: Vector, example: Example, rate: Number) -> tuple[Vector, Any]:
        updated = student.update(student_memory, w, example, jnp.asarray(rate, dtype))
        w, memory = contracts.answer(student, "update", "w", updated, state.memories[1])
        contracts.require_shape("the student's new w", jnp.shape(w), target.shape)
        return w.astype(dtype), memory

    outcome = Outcome(
        lambda rate: norm(update(w, example, rate)[0] - target),
        rounding=2 * limits.floor + 128 * epsilon(w) * state.distance,
    )
    noise = computed_once(noise).astype(dtype)
    rate, rates_memory = next_rate(rates, rates_memory, t, noise, outcome, keys.rates)
    moved, moved_memory = update(w, example, rate)
    if len(w) > 1:  # the norm is then a kernel of its own, which would repeat the update
        moved = computed_once(moved)

    distance = jnp.where(stalled, state.distance, norm(moved - target))
    if not rates.draws_valid_rates:
        refused = running & jnp.logical_not(stalled) & is_invalid(jnp.asarray(rate, dtype))
        distance = jnp.where(refused, jnp.nan, distance)
    status = jnp.where(running, limits.status(distance, stalled), state.status)
    taught = running & jnp.logical_not(stalled) & jnp.isfinite(distance)

    # Zero times an infinite derivative is NaN, so a step that is dropped is differentiated as a
    # safe one.
    safe = (HARMLESS_SCORE / len(w), 1, HARMLESS_LABEL, 0)
    at, x, y, by = select(taught, (w, example.x, example.y, rate), safe)
    safe_w, safe_memory = update(at, example._replace(x=x, y=y), by)
    moved, distance, moved_memory = differentiated_as(
        (moved, distance, moved_memory), (safe_w, norm(safe_w - target), safe_memory)
    )
    w, distance = select(taught, (moved, distance), (state.w, state.distance))
    steps_taken = state.steps_taken + taught.astype(jnp.int32)
    w, distance, status, steps_taken = computed_once((w, distance, status, steps_taken))
    # The same flag, read from the stored count, so that later kernels do not repeat the update.
    taught = steps_taken > state.steps_taken
    memories = (
        # A teacher keeps what it found when it stalled, such as that its search was too coarse.
        select(taught | (running & stalled), teacher_memory, state.memories[0]),
        *select(taught, (moved_memory, rates_memory), state.memories[1:]),
    )

    def shown(value: Any, otherwise: float = 0) -> Any:
        return jnp.where(taught, jnp.asarray(value, dtype), otherwise)

    row = jnp.where(taught, -1 if example.row is None else example.row, -1).astype(jnp.int32)
    lesson = Lesson(shown(example.x), shown(example.y), shown(rate), shown(example.factor, 1), row)
    if not rates.draws_valid_rates:
        lesson = lesson._replace(rate=jnp.where(refused, jnp.asarray(rate, dtype), lesson.rate))
    return State(w, distance, status, steps_taken, memories, target, limits), lesson


def is_invalid(rate: Float[Array, "*runs"]) -> Bool[Array, "*runs"]:
    return (rate < 0) | ~jnp.isfinite(rate)


def split_or_share(tree: Any, length: int | None) -> tuple[Any, int | None]:
    """`tree` and the axis to map over. An axis of length 1 is dropped, which broadcasts it."""
    if length == 1:
        return jax.tree.map(lambda leaf: leaf[0], tree), None
    return tree, None if length is None else 0
