"""Teachers who see only the student's outputs ⟨w, x⟩ (Liu et al. 2017), made robust.

They cannot see a momentum or a decay either, so they choose for the plain gradient step.
"""

from functools import partial
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ..core import checks
from ..core.checks import Number, Scalar
from ..core.vectors import Vector, dot, nonzero
from ..examples import ExampleSet, Forecast
from ..losses import Loss
from ..models.gradients import Column
from ..solvers import Solver, WorstCase
from ..solvers.forecast import Candidate, Rows
from ..students import Example, Student
from .searching import SEARCH, Searching


class _Guess(Forecast):
    @property
    def needs_vectors(self) -> bool:
        return False

    @property
    def decay(self) -> None:
        return None


class _ByLoss(_Guess):
    needs_no_gradients = True

    def model_terms(self, rows: Rows) -> tuple[Column, Column]:
        own, least = (
            jax.vmap(self.student.loss_at)(self.student.scores(w, rows.x), rows.y)
            for w in (self.w, self.target)
        )
        return self.gradients(rows).squares(), (own - least) / self.unit / self.unit

    def terms(self, candidate: Candidate) -> tuple[Scalar, Scalar]:
        wanted, (output,) = self.scores(candidate)
        output += candidate.error
        own, least = (self.student.loss_at(score, candidate.y) for score in (output, wanted))
        t1 = self.step_square(self.slope(output, candidate), candidate)
        return t1, ((own - least) / self.unit / self.unit).astype(t1.dtype)


class _ByCopy(_Guess):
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
    """

    def labels_for(self, student: Student) -> str | None:
        if (labels := super().labels_for(student)) != "data":
            student.require_one_score(f"{type(self).__name__} with made-up labels", "a Pool")
        return labels

    def teach(
        self, state: Any, student: Student, w: Vector, target: Vector, key: PRNGKeyArray
    ) -> tuple[Example, Any]:
        forecast = _ByLoss.of(student, w, target, self.score)
        return self.examples.best(state, forecast, self.solver, key)


class _Memory(NamedTuple):
    search: Any
    copy: Vector
    shown: Float[Array, "*size d"]  # the last x as the student reads it, and 0 before the first


class Imitation(_Querying):
    """`Minimax` with T₂ taken from a copy v of the student, which starts at 0.

    Before each choice it asks for the student's output on the last example x, and steps
    v ← v − η_v·(⟨v, x⟩ − ⟨w, x⟩)·x. `copy_rate` is η_v, which is stable below 2/‖x‖².
    None is 1/‖x‖², which makes the two outputs agree.
    """

    copy_rate: Number | None

    tracks_its_student: ClassVar[bool] = True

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

    def init(self, student: Student, w: Vector, target: Vector) -> _Memory:
        shown = jnp.zeros((*self.batch_shape, len(w)), w.dtype)
        return _Memory(super().init(student, w, target), jnp.zeros_like(w), shown)

    def labels_for(self, student: Student) -> str | None:
        student.require_one_score(type(self).__name__, "Surrogate or Minimax")
        return super().labels_for(student)

    def teach(
        self, state: _Memory, student: Student, w: Vector, target: Vector, key: PRNGKeyArray
    ) -> tuple[Example, _Memory]:
        def imitate(v: Vector, x: Vector) -> tuple[Vector, None]:
            rate = 1 / nonzero(dot(x, x)) if self.copy_rate is None else self.copy_rate
            return v - rate * (dot(v, x) - dot(w, x)) * x, None

        in_turn = partial(jax.lax.scan, imitate) if self.batch_shape else imitate
        v, _ = in_turn(state.copy, state.shown)
        forecast = _ByCopy.of(student, w, target, self.score, v)
        example, search = self.examples.best(state.search, forecast, self.solver, key)
        read = jax.vmap(student.features) if self.batch_shape else student.features
        return example, _Memory(search, v, read(example.x))
