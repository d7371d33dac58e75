"""The classroom teacher for any smooth loss."""

from functools import partial
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from ...core import checks
from ...core.checks import Scalar
from ...core.vectors import Vector, dot, norm, polar, products
from ...examples import Ball, Forecast, Pool
from ...examples.rows import take
from ...solvers.descent import STEPS, Point, descend
from ...solvers.labels import label_of
from ...students import Example, Student
from .base import Seats, WithIntervals
from .directions import errors, main_direction

BALL = Ball()

# Lengths to start from, as multiples of √q*: close together near it, and sparser far from it.
_MULTIPLES = np.exp2(np.sinh(np.linspace(-4, 4, 49)))
_ANGLES, _DESCENTS = 10, 4
_CLOSE = 0.97  # the cosine of 14°


class NumericalClassroom(WithIntervals):
    """Minimises Σᵢ max ‖wᵢ⁺ − w*‖², each maximum over that student's own interval.

    Args:
        low, high: one number for all students, or one for each.
        examples: a `Pool`, whose best row it finds, or a `Ball`. There it descends from the best
            examples along a fan of directions, so its answer is a local minimum.
        descent_steps: the length of each descent.
    """

    examples: Ball | Pool
    descent_steps: int = eqx.field(static=True)

    def __init__(
        self,
        low: Float[ArrayLike, "*students"],
        high: Float[ArrayLike, "*students"],
        examples: Ball | Pool = BALL,
        descent_steps: int = STEPS,
    ) -> None:
        super().__init__(low, high)
        if not isinstance(examples, Ball | Pool):
            kind = type(examples).__name__
            raise ValueError(f"NumericalClassroom takes a Ball or a Pool as examples, not {kind}")
        self.examples = examples
        self.descent_steps = checks.count("descent_steps", descent_steps, least=1, most=10**6)

    @property
    def shows_rows(self) -> bool:
        return self.examples.has_rows

    def workspace(self, student: Student) -> int:
        return self.examples.workspace(student) + 12 * len(_MULTIPLES)

    def labels_for(self, student: Student) -> str:
        if not self.examples.has_rows:
            student.require_one_score("NumericalClassroom in a Ball", "a Pool")
        return self.examples.labels_for(student)

    def init(self, student: Student, w: Seats, target: Vector) -> Any:
        super().init(student, w, target)
        return self.examples.init(student, w[0], target)

    def choose(
        self, state: Any, student: Student, w: Seats, target: Vector, key: PRNGKeyArray
    ) -> tuple[Example, Any]:
        def total(change: Any) -> Array:
            return jnp.sum(self.for_each(change, student, w, target), axis=0)

        def cost(x: Vector, y: Scalar) -> Scalar:
            return total(lambda forecast: forecast.change(forecast.candidate(x, y)))

        if isinstance(pool := self.examples, Pool):
            row = pool.best_row(state, student, not student.follows_gradient, total)
            example = Example(take(pool.x, row), take(pool.y, row), row=row)
        else:
            improve = partial(descend, pool, student, target, cost, steps=self.descent_steps)
            xs, ys = jax.vmap(improve)(self._starts(pool, student, w, target, total))
            costs = jax.vmap(cost)(xs, ys)
            best = jnp.nanargmin(costs)
            example = Example(xs[best], ys[best], stalled=~(costs[best] < 0) & student.is_plain)
        return self.with_factors(example, student, w, target), state

    def _starts(self, ball: Ball, student: Student, w: Seats, target: Vector, total: Any) -> Point:
        """The best examples on a grid of lengths along a fan of directions, stacked."""
        sizes = jnp.sqrt(self.covering.best_gain) * _MULTIPLES.astype(w.dtype)
        lengths, labels = self._along_a_line(ball, student, jnp.minimum(sizes, ball.radius))

        def best_along(direction: Vector) -> tuple[Scalar, Scalar, Scalar]:
            def label(length: Scalar, chosen: Scalar) -> Scalar:
                y = label_of(student, kind, length * direction, target, chosen)
                return jnp.clip(y, -ball.label_bound, ball.label_bound)

            ys = jax.vmap(label)(lengths, labels)
            costs = total(partial(_changes_along, direction, lengths, ys))
            best = jnp.nanargmin(costs)
            return costs[best], lengths[best], ys[best]

        # A free label starts as a truthful one, and the descent moves it.
        kind = ball.labels_for(student)
        if kind == "free":
            kind = "either" if student.needs_signs else "value"
        directions = _fan(errors(student, w, target), student.split(target)[0])
        costs, best_lengths, ys = jax.lax.map(best_along, directions)
        best = _least_and_apart(costs, jnp.sign(best_lengths)[:, None] * directions)
        return best_lengths[best, None] * directions[best], ys[best]

    @staticmethod
    def _along_a_line(
        ball: Ball, student: Student, sizes: Float[Array, "n"]
    ) -> tuple[Array, Array]:
        """Both signs of each size, with both labels if the teacher may choose."""
        lengths = jnp.concatenate([sizes, -sizes])
        ones = jnp.ones_like(lengths)
        if ball.labels_for(student) in ("value", "sign"):
            return lengths, ones
        return jnp.tile(lengths, 2), jnp.concatenate([ones, -ones])


def _fan(delta: Float[Array, "students d"], target: Vector) -> Float[Array, "directions d"]:
    """The top eigenvector, the mean error and the largest, and the planes that they and w* span."""
    main, farthest = main_direction(delta), delta[jnp.argmax(jax.vmap(norm)(delta))]
    others = jnp.stack([polar(v)[1] for v in (jnp.mean(delta, axis=0), farthest, target)])
    across = jax.vmap(lambda v: polar(v - dot(v, main) * main)[1])(others)
    # Each plane has its own angles, so that none is wasted where the planes coincide.
    angles = np.pi * (np.arange(3 * _ANGLES).reshape(_ANGLES, 3, 1) + 1) / (3 * _ANGLES + 1)
    cos, sin = (f(angles).astype(main.dtype) for f in (np.cos, np.sin))
    turned = (cos * main[None, None] + sin * across[None]).reshape(-1, len(main))
    return jax.vmap(lambda v: polar(v)[1])(jnp.concatenate([main[None], others[:2], turned]))


def _least_and_apart(costs: Float[Array, "n"], directions: Float[Array, "n d"]) -> Array:
    """The places of the least costs, passing over a direction close to one already taken."""
    taken = []
    for _ in range(_DESCENTS):
        taken.append(best := jnp.nanargmin(costs))
        costs = jnp.where(products(directions, directions[best]) > _CLOSE, jnp.inf, costs)
    return jnp.stack(taken)


def _changes_along(
    direction: Vector, lengths: Float[Array, "n"], labels: Float[Array, "n"], forecast: Forecast
) -> Float[Array, "n"]:
    unit = forecast.candidate(direction, 0)
    return jax.vmap(lambda length, y: forecast.change(unit.scaled(length, y)))(lengths, labels)
