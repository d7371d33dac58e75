"""What the user's code in the parts of a run computes. Each part is traced by itself."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from ..core.checks import Scalar
from ..core.forms import user_code
from ..core.identity import Identity, identify
from ..core.parts import replaced
from ..core.vectors import Vector
from ..engine.setting import Measures
from ..rates.base import Outcome, Rates, StepIndex, next_rate
from ..students import Student, contracts
from ..students.identities import loss_identity, of_step, update_identity
from ..teachers.base import next_example
from .sizes import Sizes


def of_parts(
    teacher: Any,
    student: Student,
    rates: Rates | None,
    measures: Measures,
    sizes: Sizes,
    dtype: np.dtype,
) -> dict[str, Identity]:
    """The identities by role, for parts whose numbers are all in `dtype`."""

    def floats(*shape: int) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct(shape, dtype)

    w, found = floats(sizes.loop_dim), dict.fromkeys(("teacher", "rates", "measures"), Identity())
    found["loss"] = loss_identity(student, dtype)
    found["student"] = update_identity(student, sizes.loop_dim, dtype)
    if (believed := teacher.believed(student)) is not student:
        found["teacher"] = loss_identity(believed, dtype)
    seen, t = floats(*sizes.seats, sizes.loop_dim), jax.ShapeDtypeStruct((), np.int32)
    if not found["teacher"].includes(teacher):
        choice = identify(_choice, teacher, student, seen, w, _key(), t, floats())
        found["teacher"] = Identity.of_all([found["teacher"], choice])
    if _has_other_shapes(teacher, student) and user_code((student, believed)):
        step = identify(first_step, teacher, student, seen, w, _key())
        found["student"] = Identity.of_all([found["student"], step])
    if rates is not None and user_code(rates):
        axes = len(rates.batch_shape(sizes.steps))
        found["rates"] = identify(_draw, rates, axes, t, floats(), floats(), _key())
    if user_code(measures):
        found["measures"] = identify(_measured, measures, student, w)
    return found


def _key() -> jax.ShapeDtypeStruct:
    return jax.eval_shape(jax.random.key, 0)


def _has_other_shapes(teacher: Any, student: Student) -> bool:
    """Whether the user's code in the student may meet more than a vector x and a scalar y."""
    if not student.has_one_score:
        return True
    is_unusual = teacher.batch_shape or any(isinstance(one, type) for one in user_code(teacher))
    return bool(is_unusual and user_code(replaced(student, loss=None, activation=None)))


def first_step(
    teacher: Any,
    student: Student,
    w: Float[Array, "*students d"],
    target: Vector,
    key: PRNGKeyArray,
) -> Any:
    """The first example, and all that the student computes from it."""
    state = contracts.first_state(teacher.init(student, w, target), w.dtype)
    example, _ = next_example(teacher, state, _known(student, w), w, target, key, jnp.int32(0), 1.0)
    return example, of_step(student, w[0] if w.ndim == 2 else w, example, key)


def _known(student: Student, w: Float[Array, "*students d"]) -> Student:
    def first_state(w: Vector) -> Any:
        return contracts.first_state(student.init(w), w.dtype)

    return student.in_state((jax.vmap(first_state) if w.ndim == 2 else first_state)(w))


def _choice(
    teacher: Any,
    student: Student,
    w: Float[Array, "*students d"],
    target: Vector,
    key: PRNGKeyArray,
    t: StepIndex,
    rate: Scalar,
) -> Any:
    state = contracts.first_state(teacher.init(student, w, target), w.dtype)
    # The search takes long to trace, and need not be if none of the user's code runs inside it.
    if (inputs := teacher.search_inputs(t)) is not None and not user_code(inputs):
        return state, inputs, [type(one).__name__ for one in inputs], teacher.shows_rows
    chosen = next_example(teacher, state, _known(student, w), w, target, key, t, rate)
    return state, chosen, teacher.shows_rows


def _draw(
    rates: Rates, axes: int, t: StepIndex, noise: Scalar, rounding: Scalar, key: PRNGKeyArray
) -> Any:
    rates = jax.tree.map(lambda leaf: leaf[(0,) * axes], rates) if axes else rates
    state = contracts.first_state(rates.init(), noise.dtype)
    # Any function will do for the outcome, if the trace shows which rate it was asked about.
    outcome = Outcome(lambda rate: jnp.hypot(jnp.asarray(rate, noise.dtype), rounding), rounding)
    return state, next_rate(rates, state, t, noise, outcome, key)


def _measured(measures: Measures, student: Student, w: Vector) -> Any:
    return {name: measure(student, w) for name, measure in measures.items()}
