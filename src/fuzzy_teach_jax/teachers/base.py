"""What every teacher provides."""

import abc
from typing import Any, ClassVar

import equinox as eqx
from jaxtyping import PRNGKeyArray

from ..students import Example, Student
from ..vectors import Vector


class Teacher(eqx.Module):
    """A teacher of one student. A subclass supplies `choose`."""

    reducible: ClassVar[bool] = False
    """True promises that x is along w − w*, and that neither the choice nor the state depends on
    the coordinates, so a run may be carried out on that line. It is not inherited."""

    def init(self, student: Student, w: Vector, target: Vector) -> Any:
        """The state before the first example. It always sees the full vectors."""
        return None

    @abc.abstractmethod
    def choose(
        self, state: Any, student: Student, w: Vector, target: Vector, key: PRNGKeyArray
    ) -> tuple[Example, Any]:
        """The next example and state. Once a run has stopped, w is `target` and both are unused."""

    def labels_for(self, student: Student) -> str | None:
        """The kind of labels that `student` will be shown, for results to state."""
        return None
