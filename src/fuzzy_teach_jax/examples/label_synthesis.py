"""Random rows, whose labels the teacher makes up."""

import math
from dataclasses import replace
from typing import ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import ArrayLike, Float, PRNGKeyArray

from .. import checks, losses
from ..checks import Number, Scalar
from ..gradients import HARMLESS_LABEL, differentiated_as
from ..solvers import Solver
from ..solvers.curve import Curve, Found, best_of
from ..solvers.implicit import differentiable_size
from ..students import Example
from ..vectors import Vector, dot, nonzero, polar
from .forecast import Forecast
from .forecast_line import ForecastLine
from .from_rows import FromRows
from .rows import random_row, take
from .synthetic import Memory


class LabelSynthesis(FromRows):
    """x is a uniformly drawn row of `x`, and the teacher chooses only y. A run never stalls.

    Args:
        label_bound: the largest |y|.
        labels: `"free"`, or `"either"` for a choice between −1 and +1.
    """

    has_rows: ClassVar[bool] = True

    def __init__(
        self,
        x: Float[ArrayLike, "rows features"],
        label_bound: Number = math.inf,
        labels: str = "free",
    ) -> None:
        labels = checks.choice("labels for LabelSynthesis", labels, ("free", "either"))
        super().__init__(x, math.inf, labels, label_bound)

    def best(
        self, state: Memory, forecast: Forecast, solver: Solver, key: PRNGKeyArray
    ) -> tuple[Example, Memory]:
        row = random_row(key, len(self.x))
        x, student = take(self.x, row), forecast.student
        is_squared = type(student.loss) is losses.Squared and student.activation is None
        if self.labels == "either":
            plus, minus = (forecast.change(forecast.candidate(x, y)) for y in (1, -1))
            y = jnp.where(minus < plus, -1, 1).astype(x.dtype)
        elif forecast.is_plain and is_squared and solver.takes_shortcuts:
            residual = forecast.score.best_gain * dot(forecast.error, x) / nonzero(dot(x, x))
            y = jnp.clip(dot(forecast.w, x) - residual, -self.label_bound, self.label_bound)
        else:
            y = self._search(state, forecast, solver, x)
        return forecast.example(x, y, row=row), state

    def _search(self, state: Memory, forecast: Forecast, solver: Solver, x: Vector) -> Scalar:
        """Look both ways from the prediction and from 0, where losses have their detail in y."""
        length, direction = polar(x)
        line = self.line(state, forecast, forecast.unit, direction)
        if not isinstance(line, ForecastLine):
            line = ForecastLine.of(line, forecast, direction)
        bound = line.label_bound
        centres = jnp.array([1, 1, 0, 0], x.dtype) * jnp.clip(
            line.prediction(length), -bound, bound
        )
        signs = jnp.array([1, -1, 1, -1], x.dtype)

        def label(centre: Scalar, sign: Scalar, size: Scalar) -> Scalar:
            return centre + sign * size

        def curve(centre: Scalar, sign: Scalar) -> Curve:
            whole = line.residual_curve(length, lambda size: (length, label(centre, sign, size)))
            room = jnp.clip(bound - sign * centre, jnp.finfo(x.dtype).tiny, whole.reach)
            return replace(whole, reach=room)

        def solve(way: tuple[Scalar, Scalar]) -> Found:
            return jax.lax.stop_gradient(solver.solve(curve(*way)))

        tried = jax.lax.map(solve, (centres, signs))
        index, found = best_of(tried, line.tolerance, (jnp.arange(len(signs)), tried))
        way = centres[index], signs[index]
        y = jnp.clip(label(*way, found.size), -bound, bound)
        y = differentiated_as(y, label(*way, differentiable_size(curve(*way), found)))
        return jnp.where(jnp.isfinite(y), y, jnp.minimum(HARMLESS_LABEL, bound))
