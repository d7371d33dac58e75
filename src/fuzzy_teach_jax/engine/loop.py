"""The compiled work on one tile of runs: the set-up and the scan over time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from ..core.vectors import norm
from ..examples.synthetic import was_unresolved
from ..students import Student
from . import classroom, draws, reduction, stepping
from .draws import Index, Stream, one_key
from .setting import Batch, Setting
from .status import Status, code
from .stepping import Lesson, State

Fields = dict[str, Any]
"""Fields of `Runs`, by name."""
Switch = Bool[Array, "2"] | None
"""Whether to go on if no run is running, and if some are. The host clears it to end the loop."""

_LONGEST_BLOCK = 16
_SHARED = ("x", "y", "row")  # a classroom has one of each for all its students


@dataclass(frozen=True)
class Stepper:
    """What differs between teaching one student and teaching a classroom."""

    begin: Callable[..., Any]
    noise: Callable[..., Array]
    advance: Callable[..., tuple[Any, Lesson]]
    students: Callable[[Any], State]
    arrival: Callable[[Any], Array]


SOLO = Stepper(
    stepping.begin,
    noise=lambda key, run, t, state: draws.uniform(key, Stream.RATES, run, t),
    advance=stepping.advance,
    students=lambda state: state,
    arrival=lambda state: state.steps_taken,
)
CLASS = Stepper(
    classroom.begin,
    noise=classroom.noise,
    advance=classroom.advance,
    students=lambda state: state.students,
    arrival=lambda state: state.arrival,
)


@dataclass(frozen=True)
class Loop:
    """The settings that a compiled loop is specific to."""

    stepper: Stepper
    steps: int
    record: str
    """That of `simulate`, or "curves": as "distance", but left with the steps as the first axis."""
    traced: bool
    """Under an outer trace the loop may be differentiated, which a `while_loop` cannot be."""


def distances(batch: Batch) -> Float[Array, "runs *students"]:
    """‖w₀ − w*‖, which shows whether both are finite."""

    def of(one: Setting) -> Array:
        errors = one.w0 - jnp.broadcast_to(one.target, one.w0.shape)
        return jnp.vectorize(norm, signature="(d)->()")(errors)

    return batch.map(of)


def begin_reduced(batch: Batch, dim: int) -> State:
    """The first states, in the `dim` coordinates that the loop will use."""
    return batch.map(
        lambda one: reduction.project(one.teacher, one.student, _begin(SOLO, one), dim)
    )


def begin_on_line(batch: Batch) -> State:
    """`begin_reduced` for d = 1, in one pass. A distance is NaN where that is not accurate."""

    def begin(one: Setting) -> State:
        w, target, distance = reduction.into_plane(one.w0, one.target)
        state = stepping.begin(one.teacher, one.student, one.rates, w, target, one.tol, distance)
        return reduction.moved(one.teacher, one.student, state, w[:1], target[:1])

    return batch.map(begin)


def lift(batch: Batch, *reduced: Array) -> tuple[Array, Array]:
    """The weights and examples of reduced runs, in the full dimension."""
    return batch.map(lambda one, *rows: reduction.lift(one.w0, one.target, *rows), *reduced)


def begin_and_teach(batch: Batch, loop: Loop, switch: Switch) -> Fields:
    """`teach` on full vectors. The states, which can be large, exist for one tile at a time."""
    return teach(batch, batch.map(partial(_begin, loop.stepper)), loop, switch)


def _begin(stepper: Stepper, one: Setting) -> Any:
    return stepper.begin(one.teacher, one.student, one.rates, one.w0, one.target, one.tol)


def teach(batch: Batch, start: Any, loop: Loop, switch: Switch) -> Fields:
    """Scan `advance` over time for a tile of runs, skipping ahead once all have stopped."""
    stepper, steps, record = loop.stepper, loop.steps, loop.record
    teacher, student, rates, *_ = batch.whole
    block = max(n for n in range(1, _LONGEST_BLOCK + 1) if steps % n == 0)
    # The states, the step, and the invalid rate that each student was refused, or 0.
    Carry = tuple[Any, Int[Array, ""], Float[Array, "runs *students"] | None]

    def advance(t: Index, one: Setting, state: Any) -> tuple[Any, Lesson]:
        parts, key = (one.teacher, one.student, one.rates), one_key(one.key)
        return stepper.advance(
            *parts, state, t, stepper.noise(key, one.run, t, state), key, one.run
        )

    def measure(one: Setting, w: Float[Array, "*students d"]) -> Fields:
        if w.ndim == 2:
            return jax.vmap(partial(measure, one))(w)
        return {name: jnp.asarray(f(one.student, w), w.dtype) for name, f in one.measures.items()}

    def of_state(state: Any) -> Fields:
        students = stepper.students(state)
        if record == "summary":
            return {}
        fields = {"distance": students.distance, "measures": batch.map(measure, students.w)}
        return fields | ({"weights": students.w} if record == "full" else {})

    def of_lesson(lesson: Lesson) -> Fields:
        fields = lesson._asdict()
        row = {"row": fields.pop("row")}
        rows = row if teacher.shows_rows and record != "summary" else {}
        return rows | (fields if record == "full" else {})

    def one_step(carry: Carry, _: None) -> tuple[Carry, Fields]:
        state, t, refused = carry
        state, lesson = batch.map(partial(advance, t), state)
        if refused is not None:
            refused = jnp.where(stepping.is_invalid(lesson.rate), lesson.rate, refused)
        return (state, t + 1, refused), of_state(state) | of_lesson(lesson)

    def run_block(carry: Carry) -> tuple[Carry, Fields]:
        return jax.lax.scan(one_step, carry, length=block)

    def skip_block(carry: Carry) -> tuple[Carry, Fields]:
        fields = of_state(carry[0]) | of_lesson(_no_lesson(student, stepper.students(start)))
        return carry, jax.tree.map(
            lambda leaf: jnp.broadcast_to(leaf, (block, *leaf.shape)), fields
        )

    def goes_on(carry: Carry) -> Array:
        running = jnp.any(stepper.students(carry[0]).status == code(Status.RUNNING))
        # An index that the loop computes keeps the compiler from reading the switch only once.
        return running if switch is None else switch[running.astype(jnp.int32)]

    def one_block(carry: Carry, _: None) -> tuple[Carry, Fields]:
        if block == steps:  # there is nothing to skip ahead to, and the branch would be compiled
            return run_block(carry)
        return jax.lax.cond(goes_on(carry), run_block, skip_block, carry)

    def short_block(carry: Carry) -> Carry:
        length = jnp.minimum(_LONGEST_BLOCK, steps - carry[1])
        return jax.lax.fori_loop(0, length, lambda _, carry: one_step(carry, None)[0], carry)

    reports_rates = not (rates.draws_valid_rates or loop.traced)
    refused = jnp.zeros_like(stepper.students(start).distance) if reports_rates else None
    first = (start, jnp.int32(0), refused)
    if record == "summary" and not loop.traced:  # nothing is left to fill in, so it can end
        last, _, refused = jax.lax.while_loop(
            lambda at: goes_on(at) & (at[1] < steps), short_block, first
        )
        blocks: Fields = {}
    else:
        (last, _, refused), blocks = jax.lax.scan(one_block, first, length=steps // block)
    end, before = stepper.students(last), of_state(start)

    def by_run(name: str, field: Array, *at_start: Array) -> Array:
        field = jnp.concatenate(
            [*(one[None] for one in at_start), field.reshape(steps, *field.shape[2:])]
        )
        if record == "curves":
            return field
        return jnp.moveaxis(field, 0, 1 if name in _SHARED else end.distance.ndim)

    return {
        "status": end.status,
        "final_distance": end.distance,
        "initial_distance": stepper.students(start).distance,
        "steps_taken": end.steps_taken,
        "steps_to_tol": jnp.where(end.status == code(Status.CONVERGED), stepper.arrival(last), -1),
        "unresolved": jax.vmap(was_unresolved, axis_size=batch.runs)(last),
        "refused_rate": refused,
        "final_measures": batch.map(measure, end.w),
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
