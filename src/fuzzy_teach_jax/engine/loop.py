"""The compiled work on one tile of runs: the set-up and the scan over time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray, UInt32

from ..checks import Scalar
from ..rates import Rates
from ..students import Student
from ..teachers import Teacher
from ..vectors import Vector
from . import classroom, draws, reduction, stepping
from .draws import Stream
from .inputs import Measures
from .status import Status, code
from .stepping import Lesson, State

Fields = dict[str, Any]
"""Fields of `Runs`, by name."""

_LONGEST_BLOCK = 16
_SHARED = ("x", "y", "row")  # a classroom has one of each for all its students


@dataclass(frozen=True)
class Audience:
    """What differs between teaching one student and teaching a classroom."""

    begin: Callable[..., Any]
    noise: Callable[..., Array]
    advance: Callable[..., tuple[Any, Lesson]]
    students: Callable[[Any], State]
    arrival: Callable[[Any], Array]


SOLO = Audience(
    stepping.begin,
    noise=lambda key, run, t, state: draws.uniform(key, Stream.RATES, run, t),
    advance=stepping.advance,
    students=lambda state: state,
    arrival=lambda state: state.steps_taken,
)
CLASS = Audience(
    classroom.begin,
    noise=classroom.noise,
    advance=classroom.advance,
    students=lambda state: state.students,
    arrival=lambda state: state.arrival,
)


@dataclass(frozen=True)
class Schedule:
    """The settings that a compiled loop is specific to."""

    audience: Audience
    steps: int
    record: str
    axes: tuple[int | None, int | None, int | None]
    """The runs axis of the rates, the starts and the targets."""


def begin_reduced(
    teacher: Teacher,
    student: Student,
    rates: Rates,
    w0: Vector,
    target: Vector,
    tol: Scalar,
    dim: int,
) -> State:
    """One run's first state, in the `dim` coordinates that the loop will use."""
    state = stepping.begin(teacher, student, rates, w0, target, tol)
    return reduction.project(teacher, student, state, dim)


def begin_and_teach(
    teacher: Any,
    student: Student,
    rates: Rates,
    w0: Float[Array, "*runs d"],
    target: Float[Array, "*runs d"],
    tol: Scalar,
    run: UInt32[Array, "runs"],
    *rest: Any,
) -> Fields:
    """`teach` on full vectors. The states, which can be large, exist for one tile at a time."""
    schedule: Schedule = rest[-1]
    begin = partial(schedule.audience.begin, teacher, student, tol=tol)
    start = jax.vmap(begin, schedule.axes, axis_size=len(run))(rates, w0, target)
    return teach(teacher, student, rates, start, run, *rest)


def teach(
    teacher: Any,
    student: Student,
    rates: Rates,
    start: Any,
    run: UInt32[Array, "runs"],
    key: PRNGKeyArray,
    measures: Measures,
    schedule: Schedule,
) -> Fields:
    """Scan `advance` over time for a tile of runs, skipping ahead once all have stopped."""
    audience, steps, record = schedule.audience, schedule.steps, schedule.record
    advance = jax.vmap(
        partial(audience.advance, teacher, student), (schedule.axes[0], 0, None, 0, None, 0)
    )
    noise_at = jax.vmap(partial(audience.noise, key), (0, None, 0))
    block = max(n for n in range(1, _LONGEST_BLOCK + 1) if steps % n == 0)
    Carry = tuple[Any, Int[Array, ""], Float[Array, "runs"]]

    def measured(students: State) -> Fields:
        def of(w: Vector) -> Fields:
            return {name: jnp.asarray(f(student, w), w.dtype) for name, f in measures.items()}

        return jax.vmap(of if students.w.ndim == 2 else jax.vmap(of))(students.w)

    def of_state(state: Any) -> Fields:
        students = audience.students(state)
        if record == "summary":
            return {}
        fields = {"distance": students.distance, "measures": measured(students)}
        return fields | ({"weights": students.w} if record == "full" else {})

    def of_lesson(lesson: Lesson) -> Fields:
        fields = lesson._asdict()
        row = {"row": fields.pop("row")}
        rows = row if teacher.shows_rows and record != "summary" else {}
        return rows | (fields if record == "full" else {})

    def one_step(carry: Carry, _: None) -> tuple[Carry, Fields]:
        state, t, noise = carry
        state, lesson = advance(rates, state, t, noise, key, run)
        # Drawn a step ahead and carried, or XLA would hash again in every kernel that reads it.
        return (state, t + 1, noise_at(run, t + 1, state)), of_state(state) | of_lesson(lesson)

    def run_block(carry: Carry) -> tuple[Carry, Fields]:
        return jax.lax.scan(one_step, carry, length=block)

    def skip_block(carry: Carry) -> tuple[Carry, Fields]:
        fields = of_state(carry[0]) | of_lesson(_no_lesson(student, audience.students(start)))
        return carry, jax.tree.map(
            lambda leaf: jnp.broadcast_to(leaf, (block, *leaf.shape)), fields
        )

    def one_block(carry: Carry, _: None) -> tuple[Carry, Fields]:
        running = jnp.any(audience.students(carry[0]).status == code(Status.RUNNING))
        return jax.lax.cond(running, run_block, skip_block, carry)

    first = (start, jnp.int32(0), noise_at(run, 0, start))
    (last, _, _), blocks = jax.lax.scan(one_block, first, length=steps // block)
    end, before = audience.students(last), of_state(start)

    def by_run(name: str, field: Array, *at_start: Array) -> Array:
        field = jnp.concatenate(
            [*(one[None] for one in at_start), field.reshape(steps, *field.shape[2:])]
        )
        return jnp.moveaxis(field, 0, 1 if name in _SHARED else end.distance.ndim)

    return {
        "status": end.status,
        "final_distance": end.distance,
        "initial_distance": audience.students(start).distance,
        "steps_taken": end.steps_taken,
        "steps_to_tol": jnp.where(end.status == code(Status.CONVERGED), audience.arrival(last), -1),
        "final_measures": measured(end),
        **{
            name: jax.tree.map(
                partial(by_run, name), field, *([before[name]] if name in before else [])
            )
            for name, field in blocks.items()
        },
    }


def _no_lesson(student: Student, students: State) -> Lesson:
    runs, zero = len(students.w), jnp.zeros_like(students.distance)
    x = jnp.zeros((runs, students.w.shape[-1] - student.intercept), zero.dtype)
    return Lesson(x, jnp.zeros(runs, zero.dtype), zero, zero + 1, jnp.full(runs, -1, jnp.int32))
