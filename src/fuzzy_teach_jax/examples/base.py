"""What every example set provides."""

import abc
from typing import Any, ClassVar

from jaxtyping import PRNGKeyArray

from ..parts import Reducible
from ..solvers import Solver
from ..students import Example, Student
from ..vectors import Vector
from .forecast import Forecast


class ExampleSet(Reducible):
    """A set of examples that can be searched. A subclass supplies `best`."""

    reduced_dim: ClassVar[int] = 1
    """What `reducible` promises: 1 if x is along w − w*, 2 if it is in the plane of w and w*."""
    has_rows: ClassVar[bool] = False
    """Whether each example is a row or a multiple of one, and carries that `row`."""

    def init(self, student: Student, w: Vector, target: Vector) -> Any:
        """The state before the first search."""
        return None

    @abc.abstractmethod
    def best(
        self, state: Any, forecast: Forecast, solver: Solver, key: PRNGKeyArray
    ) -> tuple[Example, Any]:
        """The example whose forecast is best, and the next state."""

    def draw(self, student: Student, target: Vector, key: PRNGKeyArray) -> Example:
        """A uniformly drawn example with a truthful label."""
        raise NotImplementedError

    def require_drawable(self) -> None:
        """Refuse a set that `draw` does not work on."""
        if type(self).draw is ExampleSet.draw:
            raise ValueError(
                f"Random cannot draw from a {type(self).__name__}; use a Pool or a Ball"
            )

    def labels_for(self, student: Student) -> str | None:
        """The kind of labels that `student` will be shown."""
        return None

    def workspace(self, student: Student) -> int:
        """The floats that one run's search holds beyond a few vectors."""
        return 0
