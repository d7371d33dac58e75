"""Teachers who see only the student's outputs ⟨w, x⟩ (Liu et al. 2017), made robust.

They cannot see a momentum or a decay either, so they choose for the plain gradient step.
"""

from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ..core import checks
from ..core.checks import Number, Scalar
from ..core.parts import replaced
from ..core.vectors import Vector, dot, nonzero, products, row_squares
from ..examples import ExampleSet, Forecast
from ..losses import Loss
from ..models.gradients import Column, Gradients
from ..observations import Answers, Exam
from ..solvers import Score, Solver, WorstCase
from ..solvers.forecast import Candidate, Rows
from ..students import Example, Student
from .searching import SEARCH, Searching


class _FromAnswers(Forecast):
    """A forecast that learns about w only from an exam.

    Its `w` is a stand-in that sets scales and signs: the point nearest to w* that agrees with the
    answer on the row which shows the largest error. That error is also its `unit`.
    """

    exam: Exam

    @classmethod
    def by_exam(
        cls, student: Student, exam: Exam, target: Vector, score: Score, *more: Any
    ) -> Self:
        return cls(student, target, target, score, jnp.ones((), target.dtype), exam, *more)

    @property
    def needs_vectors(self) -> bool:
        return False

    @property
    def decay(self) -> None:
        return None

    def for_rows(self, x: Float[Array, "rows *features"]) -> Self:
        if not self.student.has_one_score:
            return self
        x, (goal, goal_intercept) = jnp.asarray(x), self.student.split(self.target)
        shrink = jax.lax.rsqrt(nonzero(row_squares(x)))
        errors = (self.exam.without_intercept(x) - products(x, goal)) * shrink
        errors = jax.lax.stop_gradient(errors)
        row, intercept = jnp.argmax(jnp.abs(errors)), self.exam.intercept()
        w = goal + errors[row] * shrink[row] * x[row]
        w = jnp.append(w, intercept) if self.student.intercept else w
        unit = jnp.maximum(jnp.max(jnp.abs(errors)), jnp.abs(intercept - goal_intercept))
        return replaced(self, w=w, unit=nonzero(jax.lax.stop_gradient(unit)))

    def on_weights(self, x: Vector) -> Scalar:
        return self.exam.without_intercept(x)

    def on_error(self, x: Vector) -> Scalar:
        return self.on_weights(x) - dot(self.student.split(self.target)[0], x)

    def on_probes(self, x: Float[Array, "*rows features"]) -> tuple[Float[Array, "*rows"], ...]:
        return self.exam.without_intercept(x), *super().on_probes(x)[1:]

    def gradients(self, rows: Rows) -> Gradients:
        return self.exam.gradients(self.slope_in_units, rows.x, rows.y)

    def shown(self, example: Example) -> Example:
        return example  # Its factor depends on w, so `Searching.choose` adds that afterwards.


class _ByLoss(_FromAnswers):
    needs_no_gradients = True

    def model_terms(self, rows: Rows) -> tuple[Column, Column]:
        own, least = (
            jax.vmap(self.student.loss_at)(outputs, rows.y)
            for outputs in (self.exam.answers(rows.x), self.student.scores(self.target, rows.x))
        )
        return self.gradients(rows).squares(), (own - least) / self.unit / self.unit

    def terms(self, candidate: Candidate) -> tuple[Scalar, Scalar]:
        wanted, (output,) = self.scores(candidate)
        output += candidate.error
        own, least = (self.student.loss_at(score, candidate.y) for score in (output, wanted))
        t1 = self.step_square(self.slope(output, candidate), candidate)
        return t1, ((own - least) / self.unit / self.unit).astype(t1.dtype)


class _ByCopy(_FromAnswers):
    copy: Vector

    @property
    def probes(self) -> tuple[Vector, ...]:
        return self.w, self.copy

    def terms(self, candidate: Candidate) -> tuple[Scalar, Scalar]:
        wanted, (output, copied) = self.scores(candidate)
        t1 = self.step_square(self.slope(output + candidate.error, candidate), candidate)
        return t1, self.slope(copied, candidate) * ((copied - wanted) / self.unit)


class _Querying(Searching):
    low: Number
    high: Number

    usual_observation: ClassVar[Answers] = Answers()

    def __init__(
        self,
        low: Number,
        high: Number,
        examples: ExampleSet,
        solver: Solver = SEARCH,
        *,
        loss: Loss | None = None,
        noise: Number | None = None,
    ) -> None:
        super().__init__(examples, solver, loss, noise)
        if not examples.has_rows:
            raise ValueError(
                f"{type(self).__name__} cannot search a {type(examples).__name__}, whose examples "
                "are made from the w that it does not see; use Pool, RescaledPool or LabelSynthesis"
            )
        self.low, self.high = checks.interval(low, high)

    @property
    def score(self) -> WorstCase:
        return WorstCase(self.low, self.high)


class Surrogate(_Querying):
    """`Minimax` with ℓ(⟨w, x⟩, y) − ℓ(⟨w*, x⟩, y) for T₂, which it bounds below if ℓ is convex.

    For a model it takes T₁ from the true gradients, which the outputs alone give only for `Linear`.

    Args:
        low: the lowest rate that it believes in.
        high: the highest.
        examples: what it may show: a `Pool`, a `RescaledPool` or `LabelSynthesis`.
        solver: how it finds the best of them.
        loss: the loss that it takes the student to have. None is the true one.
        noise: the noise of the answers, as in `ft.observations.Answers`. None is exact.
    """

    can_be_scheduled = True

    def labels_for(self, student: Student) -> str | None:
        if (labels := super().labels_for(student)) != "data":
            student.require_one_score(f"{type(self).__name__} with made-up labels", "a Pool")
        return labels

    def teach(
        self, state: Any, student: Student, view: Exam, target: Vector, key: PRNGKeyArray
    ) -> tuple[Example, Any]:
        forecast = _ByLoss.by_exam(student, view, target, self.scaled_score)
        return self.examples.best(state, forecast, self.solver, key)


class _Memory(NamedTuple):
    search: Any
    copy: Vector
    shown: Float[Array, "*size d"]  # This is the last x with the 1 of an intercept, at first 0.


class Imitation(_Querying):
    """`Minimax` with T₂ taken from a copy v of the student, which starts at 0.

    Before each choice it asks for the student's output on the last example x, and steps
    v ← v − η_v·(⟨v, x⟩ − ⟨w, x⟩)·x.

    Args:
        low: the lowest rate that it believes in.
        high: the highest.
        examples: what it may show: a `Pool`, a `RescaledPool` or `LabelSynthesis`.
        solver: how it finds the best of them.
        copy_rate: η_v, which is stable below 2/‖x‖². None is 1/‖x‖², which makes the two agree.
        loss: the loss that it takes the student to have. None is the true one.
        noise: the noise of the answers, as in `ft.observations.Answers`. None is exact.
    """

    copy_rate: Number | None

    tracks_its_student: ClassVar[bool] = True
    can_be_scheduled = True

    def __init__(
        self,
        low: Number,
        high: Number,
        examples: ExampleSet,
        solver: Solver = SEARCH,
        *,
        copy_rate: Number | None = None,
        loss: Loss | None = None,
        noise: Number | None = None,
    ) -> None:
        super().__init__(low, high, examples, solver, loss=loss, noise=noise)
        self.copy_rate = None if copy_rate is None else checks.number("copy_rate", copy_rate)

    def first_state(self, student: Student, w: Vector, target: Vector) -> _Memory:
        shown = jnp.zeros((*self.batch_shape, len(w)), w.dtype)
        return _Memory(super().first_state(student, w, target), jnp.zeros_like(w), shown)

    def labels_for(self, student: Student) -> str | None:
        student.require_one_score(type(self).__name__, "Surrogate or Minimax")
        return super().labels_for(student)

    def teach(
        self, state: _Memory, student: Student, view: Exam, target: Vector, key: PRNGKeyArray
    ) -> tuple[Example, _Memory]:
        def imitate(v: Vector, x: Vector) -> tuple[Vector, None]:
            rate = 1 / nonzero(dot(x, x)) if self.copy_rate is None else self.copy_rate
            return v - rate * (dot(v, x) - view.product(x)) * x, None

        in_turn = partial(jax.lax.scan, imitate) if self.batch_shape else imitate
        v, _ = in_turn(state.copy, state.shown)
        forecast = _ByCopy.by_exam(student, view, target, self.scaled_score, v)
        example, search = self.examples.best(state.search, forecast, self.solver, key)
        read = jax.vmap(student.features) if self.batch_shape else student.features
        return example, _Memory(search, v, read(example.x))
