"""Synthetic examples for a model, and synthetic labels for a batch, by closed form or descent.

A descent finds a local minimum. It starts from the best of some random examples.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from ..core.checks import Scalar
from ..core.gradients import without_derivative
from ..core.vectors import Vector, nonzero, norm, polar
from ..models import Model
from ..solvers import Solver, linear_laws
from ..solvers.descent import Point, projected_adam
from ..solvers.forecast import Forecast
from ..solvers.labels import sign_label, truthful
from ..students import Example, MiniBatch, Student
from ..students.outputs import truthful_label

DIRECTIONS, DESCENTS, STEPS = 8, 4, 250
LENGTHS = np.exp2(np.arange(-6.0, 9.0))
# These are shares of the way from f(w, x) to f(w*, x).
_SHARES = np.append(0, np.exp2(np.arange(-14.0, 15.0)))
_LOGIT_STRIDE = 4.0  # The best label is often a single class, whose logits lie far apart.


def require_labels(student: Student, labels: str, is_bounded: bool) -> None:
    """Refuse a kind of synthetic label that makes no sense for a student with a model."""
    if labels == "either":
        student.require_one_score('labels="either"', '"sign" or "free" labels')
    if hasattr(student.loss, "label_for") and (labels == "sign" or is_bounded):
        asked = "label_bound" if is_bounded else 'labels="sign"'
        raise ValueError(
            f"{asked} makes no sense for {student.loss!r}, whose labels are probabilities; use "
            '"value" or "free" labels, with no bound'
        )


def workspace(model: Model) -> int:
    """Return the number of floats in one run's search, which holds a gradient for each start."""
    return 2 * DIRECTIONS * model.size


def labelled(student: Student, labels: str, target: Vector, x: Array) -> Array:
    """Return the truthful labels of the rows x."""
    outputs = student.scores(target, x)
    if truthful(student, labels) == "sign":
        return sign_label(outputs)
    return _labels_for(student, outputs)


def in_ball(ball: Any, forecast: Forecast, solver: Solver, key: PRNGKeyArray, size: int) -> Example:
    """Find the best batch with ‖x‖ ≤ `ball.radius`."""
    if has_closed_form(ball, forecast) and solver.takes_shortcuts:
        return by_closed_form(ball, forecast, size)
    # A local search that finds no progress proves nothing, so the run goes on, with new starts.
    return forecast.shown(MiniBatch(*_descended(ball, forecast, key, size)))


def has_closed_form(ball: Any, forecast: Forecast) -> bool:
    is_signed = ball.labels_for(forecast.student) == "sign"
    return linear_laws.hold_for(forecast) and not (is_signed or ball.bounds_labels)


def by_closed_form(ball: Any, forecast: Forecast, size: int) -> Example:
    student = forecast.student
    if ball.labels_for(student) != "free":
        x = linear_laws.best_inputs(forecast, ball.radius, size)
        return forecast.shown(MiniBatch(x, student.scores(forecast.target, x)))
    # The label makes up for what the radius takes from x.
    whole = linear_laws.best_inputs(forecast, math.inf, size)
    length = jnp.sqrt(size * forecast.score.best_gain)
    share = jnp.minimum(ball.radius, length) / length
    errors = student.scores(forecast.w - forecast.target, whole)
    y = student.scores(forecast.w, share * whole) - errors / share
    return forecast.shown(MiniBatch(share * whole, y))


def best_labels(examples: Any, forecast: Forecast, solver: Solver, x: Array) -> Array:
    """Find the best free labels for the rows x."""
    if has_closed_form(examples, forecast) and solver.takes_shortcuts:
        return linear_laws.best_labels(forecast, x)

    def with_label(point: Point) -> Point:
        return x, _labels_for(forecast.student, point[1])

    z, stride = _first_outputs(examples, forecast, x)
    start = jnp.zeros(1, z.dtype), z
    found = projected_adam(
        lambda *shown: forecast.change_of(MiniBatch(*shown)),
        with_label,
        start,
        with_label(start),
        strides=(0, stride),
        bounds=(math.inf, examples.label_bound),
    )
    return without_derivative(found[1], "a label found by descent")


def _descended(ball: Any, forecast: Forecast, key: PRNGKeyArray, size: int) -> Point:
    student, target, dtype = forecast.student, forecast.target, forecast.w.dtype
    labels, shape = ball.labels_for(student), (size, *student.input_shape(target))
    is_free = labels == "free"

    def cost(x: Array, y: Array) -> Scalar:
        return forecast.change_of(MiniBatch(x, y))

    def with_label(point: Point) -> Point:
        x = point[0].reshape(shape)
        return x, _labels_for(student, point[1]) if is_free else labelled(
            student, labels, target, x
        )

    def start_at(flat: Float[Array, "size features"]) -> tuple[Scalar, Point, Scalar]:
        x = flat.reshape(shape)
        z, stride = _first_outputs(ball, forecast, x) if is_free else (flat[0, 0], flat[0, 0])
        return jnp.nan_to_num(cost(*with_label((flat, z))), nan=jnp.inf), (flat, z), stride

    def best_along(directions: Float[Array, "size features"]) -> Any:
        lengths = jnp.minimum(LENGTHS.astype(dtype), ball.radius)
        starts = jax.lax.map(lambda length: start_at(length * directions), lengths)
        return jax.tree.map(lambda leaf: leaf[jnp.argmin(starts[0])], starts)

    def descend(start: Point, label_stride: Scalar) -> Point:
        strides = norm(start[0][0]) / start[0].shape[1] ** 0.5, label_stride
        bounds = ball.radius, ball.label_bound if is_free else None
        return projected_adam(cost, with_label, start, with_label(start), strides, bounds, STEPS)

    draws = jax.random.normal(jax.random.fold_in(key, 2), (DIRECTIONS, *shape), jnp.float32)
    rows = draws.astype(dtype).reshape(DIRECTIONS, size, -1)
    costs, *starts = jax.vmap(best_along)(jax.vmap(jax.vmap(polar))(rows)[1])
    chosen = jnp.argsort(costs)[:DESCENTS]
    x, y = jax.vmap(descend)(*jax.tree.map(lambda leaf: leaf[chosen], starts))
    best = jnp.argmin(jnp.nan_to_num(jax.vmap(cost)(x, y), nan=jnp.inf))
    return without_derivative((x[best], y[best]), "an example found by descent in the ball")


def _first_outputs(examples: Any, forecast: Forecast, x: Array) -> tuple[Array, Scalar]:
    """Find the outputs on the line through f(w, x) and f(w*, x) that make the best label.

    It returns them with the scale of a step from there.
    """
    student, bound = forecast.student, examples.label_bound
    own, wanted = (
        jax.vmap(student.predict)(student.scores(w, x)) for w in (forecast.w, forecast.target)
    )

    def at(share: Scalar) -> Array:
        return jnp.clip(own + share * (wanted - own), -bound, bound)

    def cost(share: Scalar) -> Scalar:
        return forecast.change_of(MiniBatch(x, _labels_for(student, at(share))))

    shares = jnp.asarray(_SHARES, own.dtype)
    best = at(shares[jnp.argmin(jnp.nan_to_num(jax.lax.map(cost, shares), nan=jnp.inf))])
    if hasattr(student.loss, "label_for"):
        return best, jnp.asarray(_LOGIT_STRIDE, best.dtype)
    return best, nonzero(norm((best - own).ravel())) / own.size**0.5


def _labels_for(student: Student, outputs: Array) -> Array:
    return jax.vmap(lambda one: truthful_label(student.loss, one))(outputs)
