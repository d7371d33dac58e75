"""What every teacher provides."""

import abc
from typing import Any, ClassVar, Self

import numpy as np
from jaxtyping import PRNGKeyArray

from ..core.parts import Reducible
from ..core.vectors import Vector
from ..solvers.family import Family
from ..students import Example, Student

_FEW_STEPS = 256


class Instructor(Reducible):
    """What the engine asks of any teacher, whether of one student or of a classroom."""

    @property
    def shows_rows(self) -> bool:
        """Whether its examples carry a `row` for runs to record."""
        return False

    @property
    def batch_shape(self) -> tuple[int, ...]:
        """(size,) if its examples are mini-batches."""
        return ()

    def example_floats(self, student: Student, dim: int) -> int:
        """The floats of one step's x, y and row, if w has `dim` entries."""
        return dim + 2

    def workspace(self, student: Student) -> int:
        """The floats that one run's choice holds beyond a few vectors."""
        return 0

    def believed(self, student: Student) -> Student:
        """The student as this teacher takes it to be."""
        return student

    def labels_for(self, student: Student) -> str | None:
        """The kind of labels that `student` will be shown, for results to state."""
        return None

    def curve_family(self, student: Student, dtype: np.dtype) -> Family | None:
        """The curves that it will search, if one survey of them can serve all its steps."""
        return None

    def search_inputs(self) -> Any:
        """If the library's search makes its choice: all that it tells that search. Else None."""
        return None

    def with_survey(self, family: Family) -> Self:
        """This teacher, with its survey of that `family`."""
        return self

    def without_branches(self) -> Self | None:
        """A copy whose steps have no conditional, if it has one. See `Solver.without_branches`."""
        return None

    def prepared_for(self, student: Student, dtype: np.dtype, student_steps: int) -> Self:
        """This teacher, `with_survey` if it has a `curve_family`.

        A traced loss is surveyed again at every call, which costs more than a few scans do.
        """
        family = self.curve_family(student, dtype)
        if family is None or (student_steps <= _FEW_STEPS and family.is_traced):
            return self
        return self.with_survey(family)


class Teacher(Instructor):
    """A teacher of one student. A subclass supplies `choose`."""

    tracks_its_student: ClassVar[bool] = False
    """Whether its state describes the student, and would be wrong for another."""

    def init(self, student: Student, w: Vector, target: Vector) -> Any:
        """The state before the first example."""
        return None

    @abc.abstractmethod
    def choose(
        self, state: Any, student: Student, w: Vector, target: Vector, key: PRNGKeyArray
    ) -> tuple[Example, Any]:
        """The next example and state. Once a run has stopped, w is `target` and both are unused."""
