"""The teacher who cannot see w, and learns it from the student's answers to its questions."""

from functools import partial
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from ..core import checks
from ..core.checks import Number, Scalar
from ..core.gradients import HARMLESS_LABEL, select
from ..core.vectors import Vector, dot, epsilon, norm, polar
from ..examples import ExampleSet
from ..observations import Answers, Exam
from ..solvers import Solver, WorstCase
from ..students import Example, Student
from . import kalman
from .searching import RAY, SEARCH, Searching

MOST_FILTERED = 4096
"""The largest dimension for noisy answers, for which each run keeps a d × d covariance."""


class _Memory(NamedTuple):
    search: Any
    has_begun: Bool[Array, ""]
    w: Vector  # This is what it took w to be when it chose the last example.
    doubt: Array  # This is the covariance of that, or with exact answers its rounding error.
    x: Float[Array, "size d"]  # These are the last examples, with the 1 that an intercept adds.
    y: Float[Array, "size"]
    rate_scale: Scalar  # This is the value of its schedule at the last step.


class Examining(Searching):
    """`Minimax` for a teacher who sees only the student's answers ⟨w, x⟩ to its questions x.

    It first asks d questions, which give w₀. The student then moves along the example x, so one
    more question gives the rate and the new weights: w⁺ = w + (⟨w⁺, u⟩ − ⟨w, u⟩)·u for u = x/‖x‖.
    With exact answers it thus teaches as `Minimax` does. It asks all d questions again once
    rounding could matter, and at every step if w can move in another direction than x.

    With noisy answers it keeps a Kalman belief about w, in which the rates are uniform on
    [low, high], and teaches the belief's mean. It asks one question a step: along the last step,
    or along the axis that it is least sure of.

    Args:
        low: the lowest rate that it believes in.
        high: the highest.
        examples: what it may show. Its questions are not limited to these.
        noise: the standard deviation of the answer to a question of length 1. None is exact.
        solver: how it finds the best example.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> parts = ft.teachers.Examining(0.1, 0.5), ft.students.SGD(ft.losses.squared)
        >>> runs = ft.simulate(*parts, ft.rates.Worst(0.1, 0.5), [9.0], [0.0], steps=2)
        >>> [round(distance, 3) for distance in runs.distance.tolist()]
        [9.0, 6.0, 4.0]
    """

    low: Number
    high: Number

    usual_observation: ClassVar[Answers] = Answers()
    tracks_its_student: ClassVar[bool] = True
    keeps_its_belief = can_be_scheduled = True
    reducible = Searching.sees_exactly

    def __init__(
        self,
        low: Number,
        high: Number,
        examples: ExampleSet = RAY,
        *,
        noise: Number | None = None,
        solver: Solver = SEARCH,
    ) -> None:
        super().__init__(examples, solver, None, noise)
        self.low, self.high = checks.interval(low, high)

    @property
    def score(self) -> WorstCase:
        return WorstCase(self.low, self.high)

    @property
    def rho(self) -> Number:
        """ρ = (U − L)/(U + L), the factor per step that it guarantees if the answers are exact."""
        return self.score.rho

    def labels_for(self, student: Student) -> str | None:
        student.require_one_score(type(self).__name__, "Surrogate")
        if not student.follows_gradient:
            raise ValueError(
                f"{type(self).__name__} needs a student whose step is −η·g, since answers do not "
                f"show the state of {type(student).__name__}; use SGD, or Surrogate or Imitation"
            )
        return super().labels_for(student)

    def state_floats(self, dim: int) -> int:
        if self.noise is None:
            return 0
        if dim > MOST_FILTERED:
            raise ValueError(
                f"with noisy answers, {type(self).__name__} keeps a d × d covariance for each run, "
                f"so d can be at most {MOST_FILTERED:,}, not {dim:,}"
            )
        return 4 * dim**2

    def first_state(self, student: Student, w: Vector, target: Vector) -> _Memory:
        self.labels_for(student)
        size, dim, zeros = *(self.batch_shape or (1,)), len(w), partial(jnp.zeros, dtype=w.dtype)
        doubt = zeros(() if self.noise is None else (dim, dim))
        last = zeros((size, dim)), jnp.full(size, HARMLESS_LABEL, w.dtype), zeros(())
        search = super().first_state(student, w, target)
        return _Memory(search, jnp.bool_(False), zeros(dim), doubt, *last)

    def teach(
        self, state: _Memory, student: Student, view: Exam, target: Vector, key: PRNGKeyArray
    ) -> tuple[Example, _Memory]:
        if self.noise is None:
            w, doubt = self._deduced(state, student, view, target)
            taught = w
        else:
            w, doubt = belief = self._filtered(state, student, view, self.noise)
            taught = kalman.off_target(belief, target)
        taught = jnp.where(view.is_over, target, taught)
        example, search = super().teach(state.search, student, taught, target, key)

        y = jnp.where(example.stalled, HARMLESS_LABEL, example.y).astype(w.dtype).reshape(-1)
        x = jax.vmap(student.features)(example.x.reshape(len(y), -1))
        scale = jnp.asarray(1 if self.rate_scale is None else self.rate_scale, w.dtype)
        return example, _Memory(search, jnp.bool_(True), w, doubt, x, y, scale)

    def _deduced(
        self, state: _Memory, student: Student, exam: Exam, target: Vector
    ) -> tuple[Vector, Scalar]:
        """Return w from exact answers, and a bound on the rounding error that has built up."""
        if self.batch_shape or not (student.only_descends and student.is_deterministic):
            return exam.on_axes(), state.doubt
        _, u = polar(state.x[0])
        w = state.w + (exam.product(u) - dot(state.w, u)) * u
        error = state.doubt + epsilon(w) * jnp.maximum(norm(state.w), norm(w))
        # Rounding moves w off the line of x, where the one question cannot see it.
        is_trusted = state.has_begun & (8 * error < norm(w - target))
        return select(is_trusted, (w, error), (exam.on_axes(), jnp.zeros_like(error)))

    def _filtered(
        self, state: _Memory, student: Student, exam: Exam, noise: Number
    ) -> kalman.Belief:
        """Return the belief about w, after one noisy answer or the first d."""
        low, high = state.rate_scale * self.low, state.rate_scale * self.high
        moments = (low + high) / 2, (high - low) ** 2 / 12
        before = kalman.Belief(state.w, state.doubt)
        prediction = kalman.predicted(before, student, state.x, state.y, *moments)
        u = kalman.best_question(prediction)
        belief = kalman.corrected(prediction, u, exam.product(u), noise)
        return select(state.has_begun, belief, kalman.examined(exam, noise))
