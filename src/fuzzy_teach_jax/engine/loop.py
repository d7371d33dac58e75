"""The compiled work on one tile of runs: the set-up and the scan over time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from ..core.hardware import Hardware
from ..core.vectors import norm
from ..examples.synthetic import was_unresolved
from . import classroom, draws, reduction, stepping
from .blocks import Blocks, Shortcut
from .draws import Index, Stream, one_key
from .setting import BatchSetting, Setting
from .status import Status, code
from .stepping import Lesson, State

Fields = dict[str, Any]
"""Fields of `Runs`, by name."""
Switch = Bool[Array, "2"] | None
"""Whether to go on if no run is running, and if some are. The host clears it to end the loop."""

_SHARED = ("x", "y", "row")  # a classroom has one of each for all its students


@dataclass(frozen=True)
class Stepper:
    """What differs between teaching one student and teaching a classroom."""

    begin: Callable[..., Any]
    advance: Callable[..., tuple[Any, Lesson]]
    students: Callable[[Any], State]
    arrival: Callable[[Any], Array]


SOLO = Stepper(
    stepping.begin,
    advance=stepping.advance,
    students=lambda state: state,
    arrival=lambda state: state.steps_taken,
)
CLASS = Stepper(
    classroom.begin,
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
    device: Hardware


def distances(batch: BatchSetting) -> Float[Array, "runs *students"]:
    """‖w₀ − w*‖, which shows whether both are finite."""

    def of(one: Setting) -> Array:
        errors = one.w0 - jnp.broadcast_to(one.target, one.w0.shape)
        return jnp.vectorize(norm, signature="(d)->()")(errors)

    return batch.map(of)


def begin_reduced(batch: BatchSetting, dim: int) -> State:
    """The first states, in the `dim` coordinates that the loop will use."""
    return batch.map(
        lambda one: reduction.project(one.teacher, one.student, _begin(SOLO, one), dim)
    )


def begin_on_line(batch: BatchSetting) -> State:
    """`begin_reduced` for d = 1, in one pass. A distance is NaN where that is not accurate."""

    def begin(one: Setting) -> State:
        w, target, distance = reduction.into_plane(one.w0, one.target)
        state = stepping.begin(one.teacher, one.student, one.rates, w, target, one.tol, distance)
        return reduction.moved(one.teacher, one.student, state, w[:1], target[:1])

    return batch.map(begin)


def lift(batch: BatchSetting, *reduced: Array) -> tuple[Array, Array]:
    """The weights and examples of reduced runs, in the full dimension."""
    return batch.map(lambda one, *rows: reduction.lift(one.w0, one.target, *rows), *reduced)


def begin_and_teach(batch: BatchSetting, loop: Loop, switch: Switch) -> Fields:
    """`teach` on full vectors. The states, which can be large, exist for one tile at a time."""
    return teach(batch, batch.map(partial(_begin, loop.stepper)), loop, switch)


def _begin(stepper: Stepper, one: Setting) -> Any:
    return stepper.begin(one.teacher, one.student, one.rates, one.w0, one.target, one.tol)


def teach(batch: BatchSetting, start: Any, loop: Loop, switch: Switch) -> Fields:
    """Scan `advance` over time for a tile of runs, skipping ahead once all have stopped."""
    stepper, steps, record = loop.stepper, loop.steps, loop.record
    teacher, _, rates, *_ = batch.whole
    has_rows = teacher.shows_rows and record != "summary"
    batch = _with_rates_keys(batch, stepper.students(start).distance.shape[1:])
    # The states, and the invalid rate that each student was refused, or 0.
    Carry = tuple[Any, Float[Array, "runs *students"] | None]

    def advance(t: Index, one: Setting, state: Any) -> tuple[Any, Lesson]:
        parts, key = (one.teacher, one.student, one.rates), one_key(one.key)
        if one.step_draws is None:
            run = one.run
            noise = draws.uniform_under((one.rates_key[0], one.rates_key[1]), run, t)
        else:
            noise, run = one.step_draws.noise[t], one.step_draws.run[t]
        return stepper.advance(*parts, state, t, noise, key, run)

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
        return (row if has_rows else {}) | (fields if record == "full" else {})

    def step(batch: BatchSetting, carry: Carry, t: Int[Array, ""]) -> tuple[Carry, Fields]:
        state, refused = carry
        state, lesson = batch.map(partial(advance, t), state)
        if refused is not None:
            refused = jnp.where(stepping.is_invalid(lesson.rate), lesson.rate, refused)
        return (state, refused), of_state(state) | of_lesson(lesson)

    def idle(carry: Carry) -> Fields:
        return of_state(carry[0]) | no_lesson

    def is_running(carry: Carry) -> Array:
        return stepper.students(carry[0]).status == code(Status.RUNNING)

    def goes_on(carry: Carry) -> Array:
        running = jnp.any(is_running(carry))
        # An index that the loop computes keeps the compiler from reading the switch only once.
        return running if switch is None else switch[running.astype(jnp.int32)]

    def gave_up(before: Carry, after: Carry) -> Array:
        # A step that is not finite is dropped along with the teacher's state, which has the mark.
        has_diverged = stepper.students(after[0]).status == code(Status.DIVERGED)
        return is_running(before) & (has_diverged | jnp.asarray(jax.vmap(was_unresolved)(after[0])))

    quick = None if loop.device.is_cpu or loop.traced else teacher.without_branches()
    shortcut = (
        None if quick is None else Shortcut(partial(step, batch.with_teacher(quick)), gave_up)
    )
    reports_rates = not (rates.draws_valid_rates or loop.traced)
    first = start, jnp.zeros_like(stepper.students(start).distance) if reports_rates else None
    full_step: Any = partial(step, batch)
    no_lesson = {}
    if record == "full" or has_rows:
        # Only the teacher knows the shapes of its examples. With `jit`, one trace serves both uses.
        full_step = jax.jit(full_step, inline=True)
        like = jax.eval_shape(full_step, first, jnp.int32(0))[1]
        blanks = ((name, blank) for name, blank in stepping.NO_LESSON.items() if name in like)
        no_lesson = {name: jnp.full_like(like[name], blank) for name, blank in blanks}
    blocks = Blocks(full_step, shortcut, goes_on, steps, loop.device)
    (last, refused), records = blocks.run(first, idle, differentiable=loop.traced)
    end = stepper.students(last)

    def by_run(name: str, field: Array) -> Array:
        field = field[1:] if name in Lesson._fields else field  # the start had no lesson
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
        **{name: jax.tree.map(partial(by_run, name), field) for name, field in records.items()},
    }


def _with_rates_keys(batch: BatchSetting, seats: tuple[int, ...]) -> BatchSetting:
    """XLA would hash the key again at each step, in a kernel of its own."""

    def derive(key: Array) -> Array:
        seat = jnp.arange(seats[0], dtype=jnp.uint32) if seats else 0
        return jnp.stack(draws.stream_words(jax.random.key_data(one_key(key)), Stream.RATES, seat))

    own, shared = batch
    if own.key is None:
        return BatchSetting(own, shared._replace(rates_key=derive(shared.key)))
    return BatchSetting(own._replace(rates_key=jax.vmap(derive)(own.key)), shared)
