"""What every teacher provides."""

import abc
from typing import Any, ClassVar

from jaxtyping import PRNGKeyArray

from ..parts import Reducible
from ..students import Example, Student
from ..vectors import Vector


class Instructor(Reducible):
    """What the engine asks of any teacher, whether of one student or of a classroom."""

    @property
    def shows_rows(self) -> bool:
        """Whether its examples carry a `row` for runs to record."""
        return False

    def workspace(self, student: Student) -> int:
        """The floats that one run's choice holds beyond a few vectors."""
        return 0

    def believed(self, student: Student) -> Student:
        """The student as this teacher takes it to be."""
        return student

    def labels_for(self, student: Student) -> str | None:
        """The kind of labels that `student` will be shown, for results to state."""
        return None


class Teacher(Instructor):
    """A teacher of one student. A subclass supplies `choose`."""

    tracks_its_student: ClassVar[bool] = False
    """Whether its state describes the student, and would be wrong for another."""

    def can_defer_scans(self, student: Student) -> bool:
        """Whether it has a `without_scans()` that acts the same until it stalls."""
        return False

    def init(self, student: Student, w: Vector, target: Vector) -> Any:
        """The state before the first example."""
        return None

    @abc.abstractmethod
    def choose(
        self, state: Any, student: Student, w: Vector, target: Vector, key: PRNGKeyArray
    ) -> tuple[Example, Any]:
        """The next example and state. Once a run has stopped, w is `target` and both are unused."""
