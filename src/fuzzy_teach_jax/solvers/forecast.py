"""What a teacher expects of the step that an example would cause.

A step against D leaves ‖δ⁺‖² = ‖δ‖² + η²T₁ − 2ηT₂, with T₁ = ‖D‖² and T₂ = ⟨δ, D⟩ (Eq. 2).
"""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ..core.checks import Number, Scalar
from ..core.gradients import HARMLESS_LABEL, HARMLESS_SCORE, select
from ..core.parts import Part, declaration
from ..core.tracing import traced_once
from ..core.vectors import Vector, dot, nonzero, norm, products
from ..models.gradients import Column, Gradients
from ..students import Example, Student
from .score import Score


class Candidate(NamedTuple):
    """An example with its inner products, which a pool computes for all its rows at once."""

    x: Vector
    y: Scalar
    square: Scalar  # ‖x‖²
    on_target: Scalar  # ⟨w*, x⟩; this and the next leave out the intercept
    on_probes: tuple[Scalar, ...]  # ⟨p, x⟩ for each of the forecast's probes
    error: Number = 0  # added to ⟨w, x⟩, as rounding might

    def scaled(self, length: Scalar, y: Scalar, error: Number = 0) -> "Candidate":
        """The candidate length·x."""
        on_probes = tuple(length * product for product in self.on_probes)
        square, on_target = length * length * self.square, length * self.on_target
        return Candidate(length * self.x, y, square, on_target, on_probes, error)


class Rows(NamedTuple):
    """Rows of a pool. The last two columns serve a student with one score."""

    x: Float[Array, "rows *features"]
    y: Float[Array, "rows *outputs"]
    squares: Column  # ‖x‖²
    on_target: Column  # ⟨w*, x⟩, without the intercept


class Forecast(Part):
    """The student's real update, judged by `score`. A subclass may guess at T₁ and T₂ instead.

    Attributes:
        student: the student as the teacher believes it to be.
        w: the teacher's view of the weights. One who sees only answers has a stand-in here.
        target: the target weights.
        score: how the teacher judges a step.
    """

    student: Student
    w: Vector
    target: Vector
    score: Score
    unit: Scalar
    """Lengths are measured in this, so that their squares neither overflow nor underflow."""

    is_exact: ClassVar[bool] = declaration(True, "change", "terms", "slope")
    """Whether `change` is that of the student's real update."""
    needs_no_gradients: ClassVar[bool] = declaration(True, "change", "terms", "slope")
    """Whether `model_terms` agrees with `change`, so that a pool need form no row's gradient."""

    @classmethod
    def of(cls, student: Student, w: Vector, target: Vector, score: Score, *more: Any) -> Any:
        """The forecast whose unit is ‖δ‖."""
        return cls(student, w, target, score, nonzero(norm(w - target)), *more)

    @property
    def is_plain(self) -> bool:
        """Whether the step is along x and known, so that one gain q describes it."""
        return self.is_exact and self.student.is_plain

    @property
    def needs_vectors(self) -> bool:
        """Whether `change` reads a candidate's x, and so costs d times as much."""
        return not self.student.follows_gradient

    @property
    def error(self) -> Vector:
        """δ = w − w*, without the intercept."""
        return self.student.split(self.w - self.target)[0]

    @property
    def probes(self) -> tuple[Vector, ...]:
        """The weights whose products with x are needed, w first."""
        return (self.w,)

    def for_rows(self, x: Float[Array, "rows *features"]) -> "Forecast":
        """Return the forecast for examples made from these rows, which a teacher may ask about."""
        return self

    def on_weights(self, x: Vector) -> Scalar:
        """Return ⟨w, x⟩, without the intercept."""
        return dot(self.student.split(self.w)[0], x)

    def on_error(self, x: Vector) -> Scalar:
        """Return ⟨w − w*, x⟩, without the intercept."""
        return dot(self.error, x)

    def on_probes(self, x: Float[Array, "*rows features"]) -> tuple[Float[Array, "*rows"], ...]:
        """Return the product of each of the `probes` with one x or with each row."""
        weights = (self.student.split(v)[0] for v in self.probes)
        return tuple(dot(v, x) if x.ndim == 1 else products(x, v) for v in weights)

    def candidate(self, x: Vector, y: Number) -> Candidate:
        """Return an example in the form that `change` takes.

        Args:
            x: its features.
            y: its label.
        """
        if not self.student.has_one_score:
            return Candidate(x, jnp.asarray(y, x.dtype), jnp.sum(x * x), jnp.zeros((), x.dtype), ())
        on_target = dot(self.student.split(self.target)[0], x)
        return Candidate(x, jnp.asarray(y, x.dtype), dot(x, x), on_target, self.on_probes(x))

    def change(self, candidate: Candidate) -> Scalar:
        """Return (‖δ⁺‖² − ‖δ‖²)/unit², as the score weighs the rates. Less is better.

        Args:
            candidate: the example, from the method `candidate`.
        """
        if not self.needs_vectors:
            return self.weighed(*self.terms(candidate))
        if not self.student.has_one_score:
            return self.change_of(Example(candidate.x, candidate.y))
        rates = jnp.asarray(self.score.telling_rates, self.w.dtype)
        return self.score.combine(*_tried(self, candidate, rates))

    def change_of(self, example: Example) -> Scalar:
        """The real `change` of any example or mini-batch."""
        if self.student.follows_gradient:
            return self.weighed(*self._terms_of(example))
        return self.change_to(lambda rate: self.student.after(self.w, example, rate))

    def change_to(self, after: Callable[[Scalar], Vector]) -> Scalar:
        """The `change` of a step that leaves the weights `after(rate)`."""
        rates = jnp.asarray(self.score.telling_rates, self.w.dtype)
        return self.score.combine(
            *jax.vmap(lambda rate: _change(self, after(rate) - self.w))(rates)
        )

    def changes(self, rows: Rows) -> Column:
        """The `change` of each row."""
        if self._scores_by_layers:
            return self.weighed(*self.model_terms(rows))
        return self._each(self.change, rows)

    def weighed(self, t1: Float[Array, "*n"], t2: Float[Array, "*n"]) -> Float[Array, "*n"]:
        """η²T₁ − 2ηT₂, as the score weighs the rates."""
        return self.score.combine(
            *(rate * (rate * t1 - 2 * t2) for rate in self.score.telling_rates)
        )

    def row_terms(self, rows: Rows) -> tuple[Column, Column]:
        """The `terms` of each row."""
        if self._scores_by_layers:
            return self.model_terms(rows)
        return self._each(self.terms, rows)

    def model_terms(self, rows: Rows) -> tuple[Column, Column]:
        """`row_terms` for a student with a model."""
        gradients, error = self.gradients(rows), (self.w - self.target) / self.unit
        t1, t2 = gradients.squares(), gradients.along(error)
        if (decay := self.decay) is None:
            return t1, t2
        return t1 + 2 * gradients.along(decay) + dot(decay, decay), t2 + dot(error, decay)

    def gradients(self, rows: Rows) -> Gradients:
        """Return the gradients of the rows' losses, over the unit."""
        return self.student.predictor.gradients(self.slope_in_units, self.w, rows.x, rows.y)

    def slope_in_units(self, outputs: Array, label: Array) -> Array:
        """Return the derivative of the loss in the score or in the outputs, over the unit."""
        return self.student.slope(outputs, label) * (1 / self.unit)

    @property
    def decay(self) -> Vector | None:
        """λ·w/unit, which weight decay adds to each of the `gradients`."""
        if self.student.weight_decay is None:
            return None
        return jax.grad(self.student.penalty)(self.w) / self.unit

    @property
    def _scores_by_layers(self) -> bool:
        return self.needs_no_gradients and not (self.student.has_one_score or self.needs_vectors)

    def _each(self, ask: Callable[[Candidate], Any], rows: Rows) -> Any:
        on_probes = self.on_probes(rows.x) if self.student.has_one_score else ()
        return jax.vmap(lambda *fields: ask(Candidate(*fields)))(*rows, on_probes)

    def _terms_of(self, example: Example) -> tuple[Scalar, Scalar]:
        step = self.student.mean_gradient(self.w, example) / self.unit
        return dot(step, step), dot(step, (self.w - self.target) / self.unit)

    def terms(self, candidate: Candidate) -> tuple[Scalar, Scalar]:
        """T₁ and T₂ over unit², for D = g. With one score, that is ℓ′·x + λ·w."""
        if not self.student.has_one_score:
            return self._terms_of(Example(candidate.x, candidate.y))
        wanted, (output, *_) = self.scores(candidate)
        slope = self.slope(output + candidate.error, candidate)
        t1, t2 = self.step_square(slope, candidate), slope * ((output - wanted) / self.unit)
        if self.student.weight_decay is None:
            return t1, t2
        strength = self.student.weight_decay / self.unit
        decay = strength * self.student.split(self.w)[0]
        t1 += 2 * slope * strength * candidate.on_probes[0] + dot(decay, decay)
        return t1, t2 + dot(self.error / self.unit, decay)

    def scores(self, candidate: Candidate) -> tuple[Scalar, list[Scalar]]:
        """The scores that w* and each probe give the candidate, with their intercepts."""
        products = (candidate.on_target, *candidate.on_probes)
        wanted, *outputs = (
            product + self.student.split(v)[1]
            for product, v in zip(products, (self.target, *self.probes), strict=True)
        )
        return wanted, outputs

    def slope(self, score: Scalar, candidate: Candidate) -> Scalar:
        """ℓ′/unit."""
        return self.slope_in_units(score, candidate.y)

    def step_square(self, slope: Scalar, candidate: Candidate) -> Scalar:
        """‖slope·x‖², with the 1 that an intercept adds to x."""
        return slope * slope * (candidate.square + int(self.student.intercept))

    def example(self, x: Vector, y: Number, **more: Any) -> Example:
        """Return the example to show, with the worst factor that the real update will have.

        Args:
            x: its features.
            y: its label.
            **more: other fields of the `Example`, such as `row`.
        """
        return self.shown(Example(x, y, **more))

    def shown(self, example: Example) -> Example:
        """Return an example that is already made, with its worst factor.

        Args:
            example: an `Example` or a `MiniBatch`.
        """
        (x, y, *_), kind, distance = example, type(example), norm(self.w - self.target)
        # Zero times an infinite derivative is NaN, so a safe step stands in for one not taken.
        taken = (distance > 0) & jnp.logical_not(example.stalled)
        w, x, y = select(taken, (self.w, x, y), (HARMLESS_SCORE / len(self.w), 1, HARMLESS_LABEL))
        ends = jnp.asarray([self.score.low, self.score.high], w.dtype)
        left = jax.vmap(lambda rate: norm(self.student.after(w, kind(x, y), rate) - self.target))(
            ends
        )
        factor = jnp.where(taken, jnp.max(left) / nonzero(distance), 1)
        return example._replace(factor=factor)


@traced_once  # a search asks in dozens of places, and an optimiser is slow to trace
def _tried(forecast: Forecast, candidate: Candidate, rates: Float[Array, "2"]) -> Float[Array, "2"]:
    """`Forecast.change` at each rate, by really taking the step."""
    student = forecast.student
    shift = candidate.error / nonzero(candidate.square) * candidate.x
    w = forecast.w + jnp.pad(shift, (0, int(student.intercept)))

    def change(rate: Scalar) -> Scalar:
        return _change(forecast, student.after(w, Example(candidate.x, candidate.y), rate) - w)

    return jax.vmap(change)(rates)


def _change(forecast: Forecast, step: Vector) -> Scalar:
    step /= forecast.unit
    return dot(step, step + 2 * (forecast.w - forecast.target) / forecast.unit)
