"""Identifying the user's code in a student, by tracing each method that a run calls."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray

from ..core.checks import Scalar
from ..core.forms import Flattened, user_code
from ..core.gradients import has_forward_mode
from ..core.identity import Identity, identify
from ..core.parts import replaced
from ..core.tracing import remembered
from ..core.vectors import Vector
from ..losses import takes_classes
from . import contracts
from .base import Student
from .example import Example


def loss_identity(student: Student, dtype: np.dtype) -> Identity:
    """Identify ℓ(σ(score), label) and its slope. A `ValueError` says why they do not trace."""
    # A model's loss is traced by `of_step`, since it needs a label's shape.
    if not student.has_one_score:
        return Identity()
    key = loss_identity, Flattened.of(student).exact_form, dtype
    return remembered(key, lambda: _loss_identity(student, dtype))


def _loss_identity(student: Student, dtype: np.dtype) -> Identity:
    point, functions = jax.ShapeDtypeStruct((), dtype), (student.loss, student.activation)
    found = Identity()
    if user_code(functions):
        found = identify(_values, *functions, point, point, derivatives=_slopes)
    if student.has_usual_slope:
        return found
    return Identity.of_all([found, identify(_own_slope, student, point, point)])


def update_identity(student: Student, dim: int, dtype: np.dtype) -> Identity:
    """Identify the step, if a user's class, an optax transform or a geometry makes it."""
    if not (student.has_one_score and user_code(replaced(student, loss=None, activation=None))):
        return Identity()
    w, numbers = (jax.ShapeDtypeStruct((size,), dtype) for size in (dim, 3))
    return identify(_step, student, w, numbers, np.int32(0), jax.eval_shape(jax.random.key, 0))


def student_identity(student: Student, dim: int, dtype: np.dtype) -> Identity:
    return Identity.of_all([loss_identity(student, dtype), update_identity(student, dim, dtype)])


def of_step(student: Student, w: Vector, example: Example, key: PRNGKeyArray) -> Any:
    """Call the methods to be traced, for a student whose examples are not a vector and a scalar."""
    state, rate = contracts.first_state(student.init(w), w.dtype), w[0]
    known = student.in_state(state)
    return (
        state,
        student.update(student.draw(state, key), w, example, rate),
        _if_it_works(known.after, w, example, rate),
        _if_it_works(known.after_gradient, w, jnp.flip(w), rate),
        _if_it_works(student.objective, w, example),
        (student.follows_gradient, student.reads_only_gradient, student.needs_signs),
    )


def _values(loss: Any, activation: Any, score: Scalar, label: Scalar) -> tuple[Scalar, Scalar]:
    if activation is not None:
        score = _scalar("activation", "f(score)", activation, score)
    return score, _scalar("loss", "f(prediction, label)", loss, score, label)


def _slopes(loss: Any, activation: Any, score: Scalar, label: Scalar) -> Any:
    def values(score: Scalar, label: Scalar) -> Any:
        return _values(loss, activation, score, label)

    differentiate = jax.jacfwd if has_forward_mode(values, score, label) else jax.jacrev
    return differentiate(values, (0, 1))(score, label)


def _own_slope(student: Student, score: Scalar, label: Scalar) -> Any:
    return student.predict(score), student.loss_at(score, label), student.slope(score, label)


def _step(
    student: Student, w: Vector, numbers: Vector, row: Int[Array, ""], key: PRNGKeyArray
) -> Any:
    y, factor, rate = numbers
    state, x = contracts.first_state(student.init(w), w.dtype), jnp.flip(student.split(w)[0])
    examples = [Example(x, y)]
    if user_code(type(student)):  # Its methods may read the other fields.
        examples.append(Example(x, y, factor, factor > 1, row))

    def uses(example: Example) -> Iterator[Any]:
        yield _if_it_works(student.update, student.draw(state, key), w, example, rate)
        if user_code(type(student)):
            yield _if_it_works(student.in_state(state).after, w, example, rate)
            yield _if_it_works(student.gradient, w, example)

    of_weights = student.coordinates(w), student.scores(w, x[None]), student.penalty(w)
    declared = student.follows_gradient, student.is_mirror, student.is_plain, student.needs_signs
    return state, [list(uses(example)) for example in examples], of_weights, declared


def _if_it_works(method: Callable[..., Any], *arguments: Any) -> Any:
    """Call `method`, ignoring any error. If a run makes the same call, the run reports it."""
    with suppress(Exception):
        return method(*arguments)


def _scalar(name: str, signature: str, function: Callable[..., Any], *arguments: Scalar) -> Scalar:
    try:
        value = function(*arguments)
    except Exception as error:  # The user's own code may raise anything.
        cause = str(error).partition("\n")[0]
        if takes_classes(function):
            raise
        advice = (
            "Import your own modules at the top of its file."
            if isinstance(error, ImportError)
            else "It must use jax.numpy, with jnp.where in place of `if`; its parameters are "
            "traced floats too."
        )
        raise ValueError(
            f"the {name} failed when called as {signature} on traced scalars. {advice} "
            f"{type(error).__name__}: {cause}"
        ) from error
    if not isinstance(value, jax.Array):
        raise ValueError(f"the {name} must return a JAX scalar, but returned {value!r}")
    if value.shape or value.dtype.kind != "f":
        raise ValueError(
            f"the {name} must return a real scalar, but returned shape {value.shape} "
            f"and dtype {value.dtype}"
        )
    return value
