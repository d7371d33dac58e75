"""Examples on the ray x = γ·(w − w*)."""

import math
from dataclasses import replace

import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from ..core.checks import Number
from ..core.vectors import dot, nonzero, polar
from ..solvers import Solver
from ..solvers.forecast import Forecast
from ..students import SGD, Example, Student
from ..students.example import first_of
from . import for_models
from .synthetic import Memory, Synthetic


class Ray(Synthetic):
    """The paper's examples x = γ·(w − w*), for any γ of either sign with ‖x‖ ≤ `radius`.

    Such an example rescales a plain student's error: δ⁺ = (1 − ηq)·δ, with the gain
    q = γ·ℓ′(⟨w, x⟩, y). So the teacher searches over one number.

    For a `Linear` model with the squared loss, the ray runs along the top singular vector of
    W − W*. No other model has a ray.

    Args:
        radius: the bound R on ‖x‖.
        labels: the kind of labels. `"value"` is the target's prediction `σ(⟨w*, x⟩)`, and `"sign"`
            is the sign of `⟨w*, x⟩`. `"either"` lets the teacher choose −1 or +1, and `"free"` any
            number. None is `"sign"` for the hinge and logistic losses, a loss's own
            `default_labels` if it has them, and otherwise `"value"`.
        label_bound: the bound on |y| for `"free"` labels.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> ft.examples.Ray(radius=10, labels="free", label_bound=1)
        Ray(radius=10, labels='free', label_bound=1)
    """

    reducible = searches_lines = searches_one_line = serves_models = True
    permitted_x = "ray"

    def __init__(
        self, radius: Number = math.inf, labels: str | None = None, label_bound: Number = math.inf
    ) -> None:
        super().__init__(radius, labels, label_bound)

    def searches_gain_curves(self, student: Student) -> bool:
        return self.searches_lines and (student.is_plain or student.is_mirror)

    def best(
        self, state: Memory, forecast: Forecast, solver: Solver, key: PRNGKeyArray
    ) -> tuple[Example, Memory]:
        student = forecast.student
        if not student.has_one_score:
            return first_of(self._for_model(forecast, 1)), state
        if not student.is_mirror:
            return self.best_along(state, forecast, solver, *polar(forecast.error))
        # Along Δ it has a plain student's scores, and the gains of one whose rates are rescaled.
        dual = student.coordinates(forecast.w) - student.coordinates(forecast.target)
        # A noisy view can lie outside the set, where there is no Δ and nothing to show.
        size, direction = polar(jnp.where(jnp.isfinite(dual).all(), dual, 0))
        distance = dot(forecast.error, direction)
        distance = jnp.where(distance > 0, distance, 0)
        score = forecast.score.scaled(nonzero(distance) / nonzero(size))
        plain = replace(forecast, student=SGD(student.loss, student.activation), score=score)
        return self.best_along(state, plain, solver, distance, direction)

    def best_batch(
        self, state: Memory, forecast: Forecast, solver: Solver, key: PRNGKeyArray, size: int
    ) -> tuple[Example, Memory]:
        if forecast.student.has_one_score:
            return self.copies_of_best(state, forecast, solver, key, size)
        return self._for_model(forecast, size), state

    def _for_model(self, forecast: Forecast, size: int) -> Example:
        if not for_models.has_closed_form(self, forecast):
            raise ValueError(
                f"a Ray cannot teach this student with the model {forecast.student.model!r}: it "
                "serves only plain SGD on a Linear model with the squared loss and no intercept, "
                'with "value" or unbounded "free" labels. Give the teacher a Pool or a Ball'
            )
        return for_models.by_closed_form(self, forecast, size)
