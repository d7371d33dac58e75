"""What every teacher provides."""

import abc
from typing import Any, ClassVar, Self

import jax
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from ..core.checks import Number
from ..core.keywords import asked_for
from ..core.parts import Reducible, replaced
from ..core.vectors import Vector
from ..rates.base import StepIndex
from ..solvers.family import Family
from ..students import Example, Student, contracts

_FEW_STEPS = 256


class Instructor(Reducible):
    """What the engine asks of any teacher, whether of one student or of a classroom."""

    knows_the_rate: ClassVar[Any] = False
    """Whether `choose` takes the argument `rate`, which is the student's rate at this step."""

    @property
    def shows_rows(self) -> bool:
        """Whether its examples carry a `row` for runs to record."""
        return False

    @property
    def batch_shape(self) -> tuple[int, ...]:
        """The shape (size,) if its examples are mini-batches, and otherwise ()."""
        return ()

    @property
    def allows_rate_zero(self) -> bool:
        """Whether it believes that a rate can be 0, in which case it can guarantee nothing."""
        low = getattr(self, "low", None)
        return isinstance(low, float | np.ndarray | jax.Array) and bool(np.any(np.equal(low, 0)))

    def require_steps(self, steps: int) -> None:
        """Raise `ValueError` if what it believes makes no sense at one of these steps."""

    def example_floats(self, student: Student, dim: int) -> int:
        """Count the floats of one step's x, y and row, if w has `dim` entries."""
        return dim + 2

    def workspace(self, student: Student) -> int:
        """Count the floats that one run's choice holds beyond a few vectors."""
        return 0

    def state_floats(self, dim: int) -> int:
        """Count the floats that it needs for a state of more than a few vectors of size `dim`."""
        return 0

    def believed(self, student: Student) -> Student:
        """Return the student as this teacher takes it to be."""
        return student

    def labels_for(self, student: Student) -> str | None:
        """Return the kind of labels that a student will be shown, for results to state.

        Args:
            student: the real student. A teacher that cannot teach it raises `ValueError` here.
        """
        return None

    def curve_family(self, student: Student, dtype: np.dtype) -> Family | None:
        """Return the curves that it will search, if one survey of them can serve all its steps."""
        return None

    def search_inputs(self, t: StepIndex) -> Any:
        """Return all that it tells the library's search at step t, if that makes its choice."""
        return None

    def with_survey(self, family: Family) -> Self:
        """Return this teacher with its survey of that `family`."""
        return self

    def without_branches(self) -> Self | None:
        """Return a copy whose steps have no conditional, if any. See `Solver.without_branches`."""
        return None

    def prepared_for(self, student: Student, dtype: np.dtype, student_steps: int) -> Self:
        """Return this teacher, with a survey if it has a `curve_family`.

        A traced loss is surveyed again at every call, which costs more than a few scans do.
        """
        family = self.curve_family(student, dtype)
        if family is None or (student_steps <= _FEW_STEPS and family.is_traced):
            return self
        return self.with_survey(family)


class Teacher(Instructor):
    """A teacher of one student. A subclass supplies `choose`."""

    tracks_its_student: ClassVar[Any] = False
    """Whether its state describes the student, and would be wrong for another."""

    def init(self, student: Student, w: Vector, target: Vector) -> Any:
        """Return the state before the first example.

        Args:
            student: the student.
            w: its first weights.
            target: the target weights.
        """
        return None

    @abc.abstractmethod
    def choose(
        self, state: Any, student: Student, w: Vector, target: Vector, key: PRNGKeyArray
    ) -> tuple[Example, Any]:
        """Return the next example and state.

        A method that adds the argument `t` also gets the step, which counts from 0.

        Args:
            state: what `init` or the last call returned.
            student: the student, whose `after` foresees the step that an example would cause.
            w: its weights. Once a run has stopped they are `target`, and the choice is not used.
            target: the target weights.
            key: a random key, new for each run and step.
        """

    def scaled(self, by: Number) -> Self:
        """Return the teacher who believes in rates `by` times as large. `Scheduled` needs this.

        Args:
            by: the value of the schedule at one step, which may be 0.
        """
        raise ValueError(
            f"{type(self).__name__} has no belief about the rate that a schedule could scale; "
            "a teacher of your own can supply scaled(by), or take the step t in `choose`"
        )


class Delegating(Instructor):
    """A teacher who leaves the choice to another `teacher`, and so shows what that one shows."""

    teacher: Teacher

    @property
    def shows_rows(self) -> bool:
        return self.teacher.shows_rows

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self.teacher.batch_shape

    @property
    def allows_rate_zero(self) -> bool:
        return self.teacher.allows_rate_zero

    def require_steps(self, steps: int) -> None:
        self.teacher.require_steps(steps)

    def example_floats(self, student: Student, dim: int) -> int:
        return self.teacher.example_floats(student, dim)

    def workspace(self, student: Student) -> int:
        return self.teacher.workspace(student)

    def state_floats(self, dim: int) -> int:
        return self.teacher.state_floats(dim)

    def believed(self, student: Student) -> Student:
        return self.teacher.believed(student)

    def labels_for(self, student: Student) -> str | None:
        return self.teacher.labels_for(student)

    def curve_family(self, student: Student, dtype: np.dtype) -> Family | None:
        return self.teacher.curve_family(student, dtype)

    def with_survey(self, family: Family) -> Self:
        return replaced(self, teacher=self.teacher.with_survey(family))


def next_example(
    teacher: Any,
    state: Any,
    student: Student,
    w: Float[Array, "*students d"],
    target: Vector,
    key: PRNGKeyArray,
    t: StepIndex,
    rate: Number | None = None,
) -> tuple[Example, Any]:
    """Call `teacher.choose`, with `t` and `rate` if it takes them, and check what it returns."""
    more = asked_for(teacher, "choose", 5, t=t) | ({"rate": rate} if teacher.knows_the_rate else {})
    return contracts.choice(teacher, teacher.choose(state, student, w, target, key, **more), state)
