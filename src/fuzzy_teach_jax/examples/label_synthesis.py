"""Random rows, whose labels the teacher makes up."""

import math
from typing import ClassVar

import jax.numpy as jnp
from jaxtyping import ArrayLike, Float, PRNGKeyArray

from ..core import checks
from ..core.checks import Number
from ..core.vectors import dot, nonzero, polar
from ..solvers import Solver
from ..solvers.forecast import Forecast
from ..solvers.forecast_line import ForecastLine
from ..solvers.free_labels import best_label
from ..students import Example, MiniBatch
from . import for_models
from .from_rows import FromRows
from .rows import random_row, random_rows, take
from .synthetic import Memory


class LabelSynthesis(FromRows):
    """The set in which x is a random row of a table, and the teacher chooses only its label.

    With the squared loss and linear outputs, the best label is `y = Wx − q*·(W − W*)x/‖x‖²`. For
    any other model, and in a `Batch` for any other student, the labels are a local minimum found by
    descent. The row is shown even if no label helps, so a run never stalls.

    Args:
        x: the table, of shape (rows, features). Each step draws a row uniformly.
        label_bound: the bound on |y| for `"free"` labels.
        labels: `"free"` for any number, or `"either"` for a choice between −1 and +1.
    """

    has_rows: ClassVar[bool] = True
    serves_models = True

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
        forecast = forecast.for_rows(x[None])
        if not student.has_one_score:
            y = for_models.best_labels(self, forecast, solver, x[None])[0]
        elif self.labels == "either":
            plus, minus = (forecast.change(forecast.candidate(x, y)) for y in (1, -1))
            y = jnp.where(minus < plus, -1, 1).astype(x.dtype)
        elif forecast.is_plain and student.closed_form_name == "squared" and solver.takes_shortcuts:
            residual = forecast.score.best_gain * dot(forecast.error, x) / nonzero(dot(x, x))
            y = jnp.clip(dot(forecast.w, x) - residual, -self.label_bound, self.label_bound)
        else:
            length, direction = polar(x)
            line = self.line(state, forecast, forecast.unit, direction)
            # A row is shown even if it does harm, so it is judged by the whole forecast.
            line = ForecastLine.of(line, forecast, direction) if line.has_gain else line
            y = best_label(line, solver.solve, length)
        return forecast.example(x, y, row=row), state

    def best_batch(
        self, state: Memory, forecast: Forecast, solver: Solver, key: PRNGKeyArray, size: int
    ) -> tuple[Example, Memory]:
        if self.labels == "either" or not forecast.is_exact:
            raise ValueError(
                'a Batch from LabelSynthesis needs "free" labels, and a teacher who sees w'
            )
        rows = random_rows(key, len(self.x), size)
        x = take(self.x, rows)
        y = for_models.best_labels(self, forecast, solver, x)
        return forecast.shown(MiniBatch(x, y, row=rows)), state
