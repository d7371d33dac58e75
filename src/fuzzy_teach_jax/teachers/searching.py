"""Teachers who search an example set for the step that scores best."""

import abc
from typing import Any, ClassVar, Self

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from ..core import checks
from ..core.checks import Number
from ..core.parts import declaration, replaced
from ..core.tracing import reusing_traces
from ..core.vectors import Vector
from ..examples import ExampleSet, Forecast, Ray
from ..losses import Loss
from ..observations import Observation
from ..rates.base import Rates, StepIndex, require_process
from ..solvers import RootMeanSquare, Score, Search, Solver, WorstCase
from ..solvers.closed_forms import has_formula
from ..solvers.family import Family
from ..students import Example, Student
from .observing import Observing

RAY, SEARCH = Ray(), Search()


class Searching(Observing):
    """A teacher who shows the example that its `score` likes best. A subclass supplies that score.

    Args:
        examples: what it may show.
        solver: how it finds the best of them.
        loss: the loss that it takes the student to have. None is the true one.
        noise: the standard deviation of each entry in its view of w. None is an exact view.
        observation: another view of w, from `ft.observations`.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> class NeverOvershoots(ft.teachers.Searching):
        ...     @property
        ...     def score(self):
        ...         return ft.solvers.WorstCase(0.125, 0.25, cap=1 / 0.25)
        >>> parts = NeverOvershoots(), ft.students.SGD(ft.losses.squared), ft.rates.Constant(0.125)
        >>> float(ft.simulate(*parts, [3.0], [1.0], steps=1).final_distance)  # q = 4
        1.0
    """

    examples: ExampleSet
    solver: Solver
    rate_scale: Number | None = eqx.field(default=None, kw_only=True, repr=False)
    """What the rates of its `score` are multiplied by at this step. None stands for 1."""

    needs_weights: ClassVar[bool] = True
    reducible = Observing.sees_exactly
    keeps_its_belief: ClassVar[bool] = declaration(True, "choose", "teach")
    """Whether it searches for the `believed` student at every step, so that one survey serves."""
    only_searches: ClassVar[bool] = declaration(True, "choose", "teach")
    """Whether its choice depends on nothing but its `search_inputs` and the `believed` student."""
    can_be_scheduled: ClassVar[bool] = declaration(True, "choose", "teach")
    """Whether it judges examples by its `scaled_score`, so that `Scheduled` can hold it."""

    def __init__(
        self,
        examples: ExampleSet = RAY,
        solver: Solver = SEARCH,
        loss: Loss | None = None,
        noise: Number | None = None,
        *,
        observation: Observation | None = None,
    ) -> None:
        super().__init__(loss, noise, observation=observation)
        self.examples = checks.part("examples", examples, ExampleSet)
        self.solver = checks.part("solver", solver, Solver)

    @property
    @abc.abstractmethod
    def score(self) -> Score:
        """How this teacher judges a step."""

    @property
    def search_scale(self) -> Number | None:
        """`rate_scale`, but 1 where that is 0, since every example is then as good as any other."""
        if self.rate_scale is None:
            return None
        return jnp.where((self.rate_scale > 0) & jnp.isfinite(self.rate_scale), self.rate_scale, 1)

    @property
    def scaled_score(self) -> Score:
        """Its `score` for the rates of this step."""
        return self.score if (scale := self.search_scale) is None else self.score.scaled(scale)

    def scaled(self, by: Number) -> Self:
        if not self.can_be_scheduled:
            raise ValueError(
                f"{type(self).__name__} has a `choose` or `teach` of its own, so it can follow a "
                "schedule only if that uses `scaled_score` and it declares can_be_scheduled = True"
            )
        return replaced(self, rate_scale=by if self.rate_scale is None else by * self.rate_scale)

    def choose(
        self, state: Any, student: Student, w: Vector, target: Vector, key: PRNGKeyArray
    ) -> tuple[Example, Any]:
        example, state = super().choose(state, student, w, target, key)
        if not self.observes.reveals_weights:  # It cannot know the factor that goes on record.
            real = Forecast.of(self.believed(student), w, target, self.scaled_score)
            example = real.shown(example)
        if self.rate_scale is not None:
            unscaled = jnp.where(self.rate_scale == 0, 1, jnp.nan)
            is_scaled = self.rate_scale == self.search_scale
            example = example._replace(factor=jnp.where(is_scaled, example.factor, unscaled))
        return example, state

    def first_state(self, student: Student, w: Vector, target: Vector) -> Any:
        return self.examples.init(self.believed(student), w, target)

    @reusing_traces()
    def teach(
        self, state: Any, student: Student, view: Any, target: Vector, key: PRNGKeyArray
    ) -> tuple[Example, Any]:
        forecast = Forecast.of(student, view, target, self.scaled_score)
        return self.examples.best(state, forecast, self.solver, key)

    def labels_for(self, student: Student) -> str | None:
        self.examples.labels_for(student)  # This refuses labels that the real loss cannot take.
        return self.examples.labels_for(self.believed(student))

    @property
    def shows_rows(self) -> bool:
        return self.examples.has_rows

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self.examples.batch_shape

    def example_floats(self, student: Student, dim: int) -> int:
        return self.examples.example_floats(student, dim)

    def workspace(self, student: Student) -> int:
        return self.examples.workspace(student)

    def curve_family(self, student: Student, dtype: np.dtype) -> Family | None:
        believed = self.believed(student)
        is_steady = self.keeps_its_belief and self.examples.searches_gain_curves(believed)
        if not (is_steady and self.solver.takes_shortcuts):
            return None
        labels = self.examples.labels_for(believed)
        if labels in (None, "free") or has_formula(believed, labels):
            return None
        return Family(believed.without_noise(), labels, dtype)

    def search_inputs(self, t: StepIndex) -> Any:
        view = self.noise if self.observation is None else self.observation
        return (self.scaled_score, self.examples, self.solver, view) if self.only_searches else None

    def with_survey(self, family: Family) -> Self:
        return replaced(self, solver=self.solver.prepared(family))

    def without_branches(self) -> Self | None:
        is_simple = self.only_searches and self.examples.searches_one_line
        solver = self.solver.without_branches() if is_simple else None
        return None if solver is None else replaced(self, solver=solver)


class Minimax(Searching):
    """Shows the example that minimises the largest ‖w⁺ − w*‖ over rates in [low, high] (Eq. 6).

    On the ray x = γ·(w − w*), a step multiplies w − w* by 1 − η·q(γ). The best γ solves
    q(γ) = 2/(L + U) where it can (Eq. 14), which guarantees the factor ρ = (U − L)/(U + L).

    Args:
        low: L, the lowest rate that it believes in. If it is 0, nothing is guaranteed.
        high: U, the highest.
        examples: what it may show.
        solver: how it finds the best of them.
        loss: the loss that it takes the student to have. None is the true one.
        noise: the standard deviation of each entry in its view of w. None is an exact view.
        observation: another view of w, from `ft.observations`.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> teacher = ft.teachers.Minimax(0.25, 0.75, ft.examples.Ray(radius=10))
        >>> teacher, teacher.rho
        (Minimax(low=0.25, high=0.75, examples=Ray(radius=10)), 0.5)
    """

    low: Number
    high: Number

    def __init__(
        self,
        low: Number,
        high: Number,
        examples: ExampleSet = RAY,
        solver: Solver = SEARCH,
        *,
        loss: Loss | None = None,
        noise: Number | None = None,
        observation: Observation | None = None,
    ) -> None:
        super().__init__(examples, solver, loss, noise, observation=observation)
        self.low, self.high = checks.interval(low, high)

    @property
    def score(self) -> WorstCase:
        return WorstCase(self.low, self.high)

    @property
    def rho(self) -> Number:
        """ρ = (U − L)/(U + L), the best factor per step that any teacher can guarantee."""
        return self.score.rho


class Omniscient(Searching):
    """Shows the example that minimises ‖w⁺ − w*‖ if the student's rate is `rate` (Eq. 1).

    Args:
        rate: the one rate that it believes in. `Oracle` knows the real rate of each step.
        examples: what it may show.
        solver: how it finds the best of them.
        loss: the loss that it takes the student to have. None is the true one.
        noise: the standard deviation of each entry in its view of w. None is an exact view.
        observation: another view of w, from `ft.observations`.
    """

    rate: Number

    def __init__(
        self,
        rate: Number,
        examples: ExampleSet = RAY,
        solver: Solver = SEARCH,
        *,
        loss: Loss | None = None,
        noise: Number | None = None,
        observation: Observation | None = None,
    ) -> None:
        super().__init__(examples, solver, loss, noise, observation=observation)
        self.rate = checks.number("rate", rate)

    @property
    def score(self) -> WorstCase:
        return WorstCase(self.rate, self.rate)


class MeanSquare(Searching):
    """Shows the example that minimises E‖w⁺ − w*‖² if the rate follows `law`: q = E[η]/E[η²].

    Args:
        law: a rate process that has `moments`, such as `ft.rates.Uniform`.
        examples: what it may show.
        solver: how it finds the best of them.
        loss: the loss that it takes the student to have. None is the true one.
        noise: the standard deviation of each entry in its view of w. None is an exact view.
        observation: another view of w, from `ft.observations`.
    """

    low: Number
    high: Number
    mean: Number
    variance: Number

    def __init__(
        self,
        law: Rates,
        examples: ExampleSet = RAY,
        solver: Solver = SEARCH,
        *,
        loss: Loss | None = None,
        noise: Number | None = None,
        observation: Observation | None = None,
    ) -> None:
        super().__init__(examples, solver, loss, noise, observation=observation)
        if (moments := require_process("law", law).moments) is None:
            raise ValueError(
                f"MeanSquare cannot take {type(law).__name__} as its law, since that has no "
                "moments; use Uniform, TwoPoint, Constant, or Given with a sample of rates"
            )
        self.low, self.high = law.span
        self.mean = checks.number("the law's mean", moments[0])
        self.variance = checks.number("the law's variance", moments[1], zero=True)

    @property
    def score(self) -> RootMeanSquare:
        return RootMeanSquare(self.low, self.high, self.mean, self.variance)
