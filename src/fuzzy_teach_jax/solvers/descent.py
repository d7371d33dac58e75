"""Improving an example anywhere in the ball, when no plane is known to hold the best one."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from ..core.checks import Number, Scalar
from ..core.gradients import select, without_derivative
from ..core.vectors import Vector, nonzero, norm, shortened
from ..students import Student
from .labels import label_of

Point = tuple[Float[Array, "*size d"], Float[Array, "..."]]

STEPS = 100


class Permitted(Protocol):
    """The examples that may be shown: ‖x‖ ≤ `radius`, with one kind of label."""

    radius: Number
    label_bound: Number

    def labels_for(self, student: Student) -> str: ...


def descend(
    ball: Permitted,
    student: Student,
    target: Vector,
    cost: Callable[[Vector, Scalar], Scalar],
    start: Point,
    steps: int = STEPS,
) -> Point:
    """Return the example of least `cost` that projected Adam meets on its way from `start`."""
    labels = ball.labels_for(student)
    x, y = start
    length = jnp.where(norm(x) > 0, norm(x), jnp.minimum(ball.radius, 1))
    residual = nonzero(jnp.abs(y - label_of(student, "value", x, target, 0)))
    # Adam moves each entry by about its step, so these make a step a share of the example.
    strides = length / len(x) ** 0.5, residual

    def labelled(point: Point) -> Point:
        return point[0], label_of(student, labels, point[0], target, point[1])

    bounds = ball.radius, ball.label_bound if labels == "free" else None
    best = projected_adam(cost, labelled, start, start, strides, bounds, steps)
    return without_derivative(best, "an example found by descent in the ball")


def projected_adam(
    cost: Callable[[Array, Array], Scalar],
    labelled: Callable[[Point], Point],
    start: Point,
    first: Point,
    strides: tuple[Number, Number],
    bounds: tuple[Number, Number | None],
    steps: int = STEPS,
) -> Point:
    """Return the example of least `cost` among `first` and Adam's iterates from `start`.

    Args:
        cost: the function of x and y to minimise.
        labelled: a function from an iterate to the example that it stands for.
        start: the first iterate: x, or a row for each x of a batch, and what sets the label.
        first: the example to beat.
        strides: the scale of a step in each of the iterate's two parts.
        bounds: the radius for each x, and the bound on the label, or None if the label is fixed.
        steps: the number of Adam's steps.
    """
    (radius, label_bound), scale = bounds, nonzero(jnp.abs(cost(*first)))
    optimiser = optax.adam(optax.exponential_decay(0.3, steps, 1e-3), b1=0.8, b2=0.9)

    @partial(jnp.vectorize, signature="(d),(d)->(d)")
    def permitted(slope: Vector, x: Vector) -> Vector:
        """Return the slope, but at the edge only its part along the sphere."""
        outward = x / nonzero(norm(x))
        pressed = jnp.where(norm(x) >= 0.999 * radius, jnp.sum(slope * outward), 0)
        return slope - jnp.minimum(pressed, 0) * outward

    inside = jnp.vectorize(lambda x: shortened(x, norm(x), radius), signature="(d)->(d)")

    def step(_: int, carry: tuple[Point, Any, tuple[Scalar, Point]]) -> Any:
        point, state, best = carry
        value, slopes = jax.value_and_grad(lambda point: cost(*labelled(point)) / scale)(point)
        best = select(value < best[0], (value, labelled(point)), best)
        slope_x, slope_y = jax.tree.map(
            lambda g, by: jnp.nan_to_num(g * by, False, 0, 0, 0), slopes, strides
        )
        (move_x, move_y), state = optimiser.update((permitted(slope_x, point[0]), slope_y), state)
        x, y = point[0] + strides[0] * move_x, point[1]
        if label_bound is not None:
            y = jnp.clip(y + strides[1] * move_y, -label_bound, label_bound)
        return (inside(x), y), state, best

    carry = (start, optimiser.init(start), (cost(*first) / scale, first))
    return jax.lax.fori_loop(0, steps + 1, step, carry)[2][1]
