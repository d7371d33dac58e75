"""What every example set provides."""

import abc
from typing import Any, ClassVar

import equinox as eqx

from ..solvers import Search, WorstCase
from ..students import Example, Student
from ..vectors import Vector


class ExampleSet(eqx.Module):
    """A set of examples that can be searched. A subclass supplies `best`."""

    reducible: ClassVar[bool] = False
    """True promises that x is along w − w*, whatever the coordinates. It is not inherited."""

    def init(self, student: Student, w: Vector, target: Vector) -> Any:
        """The state before the first search. It always sees the full vectors."""
        return None

    @abc.abstractmethod
    def best(
        self,
        state: Any,
        student: Student,
        w: Vector,
        target: Vector,
        score: WorstCase,
        solver: Search,
    ) -> tuple[Example, Any]:
        """The example that scores best, and the next state."""

    def labels_for(self, student: Student) -> str | None:
        """The kind of labels that `student` will be shown."""
        return None
