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

# Descents start from these multiples of √q*, which are dense near 1 and sparse far from it.
_MULTIPLES = np.exp2(np.sinh(np.linspace(-4, 4, 49)))
_ANGLES, _DESCENTS = 10, 4
_CLOSE = 0.97  # Two directions count as close within 14°, whose cosine this is.


class NumericalClassroom(WithIntervals):
    """A teacher of a class with any smooth loss, who optimises each example numerically.

    It minimises Σᵢ max ‖wᵢ⁺ − w*‖², where each maximum is over that student's own interval of
    rates. One student may be harmed for the sake of the sum.

    Args:
        low: the lowest rate L, as one number for all students or one for each.
        high: the highest rate U, in the same form.
        examples: a `Pool`, whose best row it finds, or a `Ball`. In a ball it runs projected Adam
            from the best examples along several directions, so it finds a local minimum, which
            cannot be differentiated.
        descent_steps: the number of steps in each such descent.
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
        """Return the best examples on a grid of lengths and directions, stacked."""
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
        """Return both signs of each size, with both labels if the teacher may choose the label."""
        lengths = jnp.concatenate([sizes, -sizes])
        ones = jnp.ones_like(lengths)
        if ball.labels_for(student) in ("value", "sign"):
            return lengths, ones
        return jnp.tile(lengths, 2), jnp.concatenate([ones, -ones])


def _fan(delta: Float[Array, "students d"], target: Vector) -> Float[Array, "directions d"]:
    """Return directions to try: the top eigenvector, the mean error and the largest error.

    More directions fill the planes that the eigenvector spans with those two and with w*.
    """
    main, farthest = main_direction(delta), delta[jnp.argmax(jax.vmap(norm)(delta))]
    others = jnp.stack([polar(v)[1] for v in (jnp.mean(delta, axis=0), farthest, target)])
    across = jax.vmap(lambda v: polar(v - dot(v, main) * main)[1])(others)
    # Each plane has its own angles, so that none is wasted where the planes coincide.
    angles = np.pi * (np.arange(3 * _ANGLES).reshape(_ANGLES, 3, 1) + 1) / (3 * _ANGLES + 1)
    cos, sin = (f(angles).astype(main.dtype) for f in (np.cos, np.sin))
    turned = (cos * main[None, None] + sin * across[None]).reshape(-1, len(main))
    return jax.vmap(lambda v: polar(v)[1])(jnp.concatenate([main[None], others[:2], turned]))


def _least_and_apart(costs: Float[Array, "n"], directions: Float[Array, "n d"]) -> Array:
    """Return the indices of the least costs, skipping a direction close to one already taken."""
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
