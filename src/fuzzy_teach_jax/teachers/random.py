"""The baseline: ordinary SGD."""

from typing import Any, Self

from jaxtyping import PRNGKeyArray

from ..core import checks
from ..core.checks import Number
from ..core.parts import replaced
from ..core.vectors import Vector
from ..examples import ExampleSet, Forecast
from ..solvers import WorstCase
from ..solvers.labels import truthful
from ..students import Example, Student
from .base import Teacher


class Random(Teacher):
    """Shows a uniformly drawn row with its truthful label, or a uniform point of a `Ball`.

    Args:
        examples: the set that it draws from.
        low: the lowest rate for which each step's `factor` is recorded. It changes no choice.
        high: the highest.
    """

    examples: ExampleSet
    low: Number | None
    high: Number | None

    def __init__(
        self, examples: ExampleSet, low: Number | None = None, high: Number | None = None
    ) -> None:
        self.examples = checks.part("examples", examples, ExampleSet)
        self.examples.require_drawable()
        no_interval = low is None and high is None
        self.low, self.high = (None, None) if no_interval else checks.interval(low, high)

    @property
    def shows_rows(self) -> bool:
        return self.examples.has_rows

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self.examples.batch_shape

    @property
    def allows_rate_zero(self) -> bool:
        return False  # It promises nothing in any case.

    def scaled(self, by: Number) -> Self:
        if self.low is None or self.high is None:
            return self
        return replaced(self, low=self.low * by, high=self.high * by)

    def example_floats(self, student: Student, dim: int) -> int:
        return self.examples.example_floats(student, dim)

    def labels_for(self, student: Student) -> str | None:
        labels = self.examples.labels_for(student)
        return labels and truthful(student, labels)

    def choose(
        self, state: Any, student: Student, w: Vector, target: Vector, key: PRNGKeyArray
    ) -> tuple[Example, Any]:
        example = self.examples.draw(student, target, key)
        if self.low is None or self.high is None:
            return example, state
        forecast = Forecast.of(student, w, target, WorstCase(self.low, self.high))
        return forecast.shown(example), state
