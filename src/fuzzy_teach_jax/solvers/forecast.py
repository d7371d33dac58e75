"""What a teacher expects of the step that an example would cause.

A step against D leaves ‖δ⁺‖² = ‖δ‖² + η²T₁ − 2ηT₂, with T₁ = ‖D‖² and T₂ = ⟨δ, D⟩ (Eq. 2).
"""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ..core.checks import Number, Scalar
from ..core.gradients import HARMLESS_LABEL, HARMLESS_SCORE, select
from ..core.parts import Part, declaration
from ..core.tracing import traced_once
from ..core.vectors import Vector, dot, nonzero, norm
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


class Forecast(Part):
    """The student's real update, judged by `score`. A subclass may guess at T₁ and T₂ instead."""

    student: Student
    w: Vector
    target: Vector
    score: Score
    unit: Scalar
    """Lengths are measured in this, so that their squares neither overflow nor underflow."""

    is_exact: ClassVar[bool] = declaration(True, "change", "terms", "slope")
    """Whether `change` is that of the student's real update."""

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

    def candidate(self, x: Vector, y: Number) -> Candidate:
        on_target, *on_probes = (
            dot(self.student.split(v)[0], x) for v in (self.target, *self.probes)
        )
        return Candidate(x, jnp.asarray(y, x.dtype), dot(x, x), on_target, tuple(on_probes))

    def change(self, candidate: Candidate) -> Scalar:
        """(‖δ⁺‖² − ‖δ‖²)/unit², as the score weighs the rates."""
        rates = self.score.telling_rates
        if self.needs_vectors:
            return self.score.combine(*_tried(self, candidate, jnp.asarray(rates, self.w.dtype)))
        t1, t2 = self.terms(candidate)
        return self.score.combine(*(rate * (rate * t1 - 2 * t2) for rate in rates))

    def terms(self, candidate: Candidate) -> tuple[Scalar, Scalar]:
        """T₁ and T₂ over unit², for D = ℓ′·x + λ·w."""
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
        return self.student.slope(score, candidate.y) * (1 / self.unit)

    def step_square(self, slope: Scalar, candidate: Candidate) -> Scalar:
        """‖slope·x‖², with the 1 that an intercept adds to x."""
        return slope * slope * (candidate.square + int(self.student.intercept))

    def example(self, x: Vector, y: Number, **more: Any) -> Example:
        """The example to show, with the worst factor that the student's real update will have."""
        example, distance = Example(x, y, **more), norm(self.w - self.target)
        # Zero times an infinite derivative is NaN, so a safe step stands in for one not taken.
        taken = (distance > 0) & jnp.logical_not(example.stalled)
        w, x, y = select(taken, (self.w, x, y), (HARMLESS_SCORE / len(self.w), 1, HARMLESS_LABEL))
        ends = jnp.asarray([self.score.low, self.score.high], w.dtype)
        left = jax.vmap(
            lambda rate: norm(self.student.after(w, Example(x, y), rate) - self.target)
        )(ends)
        factor = jnp.where(taken, jnp.max(left) / nonzero(distance), 1)
        return example._replace(factor=factor)


@traced_once  # a search asks in dozens of places, and an optimiser is slow to trace
def _tried(forecast: Forecast, candidate: Candidate, rates: Float[Array, "2"]) -> Float[Array, "2"]:
    """`Forecast.change` at each rate, by really taking the step."""
    student, unit = forecast.student, forecast.unit
    shift = candidate.error / nonzero(candidate.square) * candidate.x
    w = forecast.w + jnp.pad(shift, (0, int(student.intercept)))

    def change(rate: Scalar) -> Scalar:
        step = (student.after(w, Example(candidate.x, candidate.y), rate) - w) / unit
        return dot(step, step + 2 * (forecast.w - forecast.target) / unit)

    return jax.vmap(change)(rates)
