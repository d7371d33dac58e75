"""Teachers who search an example set for the step with the best worst case."""

import abc
from typing import Any, ClassVar

from jaxtyping import PRNGKeyArray

from .. import checks
from ..checks import Number
from ..examples import ExampleSet, Ray
from ..solvers import Search, WorstCase
from ..students import Example, Student
from ..vectors import Vector
from .base import Teacher

_RAY, _SEARCH = Ray(), Search()


class _Searching(Teacher):
    examples: ExampleSet
    solver: Search

    def __init__(self, examples: ExampleSet, solver: Search) -> None:
        self.examples = checks.part("examples", examples, ExampleSet)
        self.solver = checks.part("solver", solver, Search)

    @property
    @abc.abstractmethod
    def score(self) -> WorstCase:
        """How this teacher judges a step."""

    def init(self, student: Student, w: Vector, target: Vector) -> Any:
        return self.examples.init(student, w, target)

    def choose(
        self, state: Any, student: Student, w: Vector, target: Vector, key: PRNGKeyArray
    ) -> tuple[Example, Any]:
        return self.examples.best(state, student, w, target, self.score, self.solver)

    def labels_for(self, student: Student) -> str | None:
        return self.examples.labels_for(student)


class Minimax(_Searching):
    """Shows the example that minimises the largest ‖w⁺ − w*‖ over rates in [low, high] (Eq. 6)."""

    low: Number
    high: Number

    reducible: ClassVar[bool] = True

    def __init__(
        self, low: Number, high: Number, examples: ExampleSet = _RAY, solver: Search = _SEARCH
    ) -> None:
        super().__init__(examples, solver)
        self.low, self.high = checks.interval(low, high)

    @property
    def score(self) -> WorstCase:
        return WorstCase(self.low, self.high)

    @property
    def rho(self) -> Number:
        """ρ = (U − L)/(U + L), the best factor per step that any teacher can guarantee."""
        return self.score.rho


class Omniscient(_Searching):
    """Shows the example that minimises ‖w⁺ − w*‖ if the student's rate is `rate` (Eq. 1)."""

    rate: Number

    reducible: ClassVar[bool] = True

    def __init__(self, rate: Number, examples: ExampleSet = _RAY, solver: Search = _SEARCH) -> None:
        super().__init__(examples, solver)
        self.rate = checks.number("rate", rate)

    @property
    def score(self) -> WorstCase:
        return WorstCase(self.rate, self.rate)
