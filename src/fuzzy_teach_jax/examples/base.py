"""What every example set provides."""

import abc
from typing import Any, ClassVar

from ..parts import Reducible
from ..solvers import Score, Solver
from ..students import Example, Student
from ..vectors import Vector


class ExampleSet(Reducible):
    """A set of examples that can be searched. A subclass supplies `best`."""

    reduced_dim: ClassVar[int] = 1
    """What `reducible` promises: 1 if x is along w − w*, 2 if it is in the plane of w and w*."""

    def init(self, student: Student, w: Vector, target: Vector) -> Any:
        """The state before the first search."""
        return None

    @abc.abstractmethod
    def best(
        self,
        state: Any,
        student: Student,
        w: Vector,
        target: Vector,
        score: Score,
        solver: Solver,
    ) -> tuple[Example, Any]:
        """The example that scores best, and the next state."""

    def labels_for(self, student: Student) -> str | None:
        """The kind of labels that `student` will be shown."""
        return None
