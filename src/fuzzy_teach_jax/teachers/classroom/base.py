"""The base classes of classroom teachers, and the adapter for a teacher of one student."""

import abc
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from ...core import checks
from ...core.checks import Number
from ...core.vectors import Vector, nonzero, norm
from ...examples import Forecast
from ...rates.base import StepIndex
from ...solvers import WorstCase
from ...students import Example, Student
from ..base import Delegating, Instructor, Teacher, next_example

Seats = Float[Array, "students d"]
"""The weights of a class, with a row for each student."""


class ClassroomTeacher(Instructor):
    """The base class of teachers who show one example to a whole class, for `ft.teach_classroom`.

    A subclass supplies `choose`, as for `Teacher`, but w has a row for each student. The example's
    `factor` may have an entry for each student.
    """

    def init(self, student: Student, w: Seats, target: Vector) -> Any:
        """Return the teacher's state before the first example. By default it is None.

        Args:
            student: the loss and update rule that the students share.
            w: the starting weights, of shape (students, d).
            target: the target weights.
        """
        return None

    @abc.abstractmethod
    def choose(
        self, state: Any, student: Student, w: Seats, target: Vector, key: PRNGKeyArray
    ) -> tuple[Example, Any]:
        """Choose the next example for the class.

        Args:
            state: what `init` or the last call returned.
            student: the loss and update rule that the students share.
            w: the weights, of shape (students, d). A student who has diverged has `target` as its
                row.
            target: the target weights.
            key: a random key, new for each run and step.

        Returns:
            The example, and the teacher's next state.
        """


class WithIntervals(ClassroomTeacher):
    """A teacher who knows one interval of rates for all students, or one for each."""

    low: Number | Float[Array, "students"]
    high: Number | Float[Array, "students"]

    def __init__(
        self, low: Float[ArrayLike, "*students"], high: Float[ArrayLike, "*students"]
    ) -> None:
        self.low, self.high = checks.intervals(low, high, most_axes=1)

    @property
    def covering(self) -> WorstCase:
        """The score for the [L, U] that covers every student's interval."""
        return WorstCase(jnp.min(self.low), jnp.max(self.high))

    def init(self, student: Student, w: Seats, target: Vector) -> Any:
        if jnp.shape(self.low) not in ((), (1,), (len(w),)):
            raise ValueError(
                f"the teacher has intervals for {jnp.size(self.low)} students, but w0 has {len(w)}"
            )

    def for_each(
        self, ask: Callable[[Forecast], Array], student: Student, w: Seats, target: Vector
    ) -> Float[Array, "students ..."]:
        """Apply `ask` to each student's forecast. They share one unit, so their changes add up."""
        unit = nonzero(jnp.max(jax.vmap(lambda w: norm(w - target))(w)))

        def one(w: Vector, known: Any, low: Number, high: Number) -> Array:
            return ask(Forecast(student.in_state(known), w, target, WorstCase(low, high), unit))

        ends = (jnp.broadcast_to(end, len(w)) for end in (self.low, self.high))
        return jax.vmap(one)(w, student.known_state, *ends)

    def with_factors(self, example: Example, student: Student, w: Seats, target: Vector) -> Example:
        """Return `example` with each student's worst factor over that student's own interval."""

        def factor(forecast: Forecast) -> Array:
            return jnp.asarray(
                forecast.example(example.x, example.y, stalled=example.stalled).factor
            )

        return example._replace(factor=self.for_each(factor, student, w, target))


class ToFarthest(Delegating, ClassroomTeacher):
    """An adapter by which a teacher of one student teaches the farthest one that it can help."""

    def __init__(self, teacher: Teacher) -> None:
        if teacher.tracks_its_student:
            raise ValueError(
                f"{type(teacher).__name__} learns about one student from step to step, so it "
                "cannot teach a classroom; use Minimax or a classroom teacher"
            )
        if teacher.knows_the_rate:
            raise ValueError(
                f"{type(teacher).__name__} knows the rate of one student, so it cannot teach a "
                "classroom; use Minimax or a classroom teacher"
            )
        self.teacher = teacher

    def init(self, student: Student, w: Seats, target: Vector) -> Any:
        return self.teacher.init(student, w[0], target)

    def choose(  # type: ignore[override]
        self,
        state: Any,
        student: Student,
        w: Seats,
        target: Vector,
        key: PRNGKeyArray,
        *,
        t: StepIndex,
    ) -> tuple[Example, Any]:
        def teach(seat: Array) -> tuple[Example, Any]:
            known = jax.tree.map(lambda leaf: leaf[seat], student.known_state)
            one = student.in_state(known), w[seat]
            return next_example(self.teacher, state, *one, target, key, t)

        def try_next(search: tuple[Array, Array]) -> tuple[Array, Array]:
            place = search[1] + 1
            return (place < len(w) - 1) & teach(order[place])[0].stalled, place

        order = jnp.argsort(-jax.vmap(lambda w: norm(w - target))(w))
        first = jnp.bool_(True), jnp.int32(-1)
        seat = order[jax.lax.while_loop(lambda search: search[0], try_next, first)[1]]
        example, state = teach(seat)
        # The teacher's factor holds for that one student only.
        factor = jnp.where(jnp.arange(len(w)) == seat, example.factor, jnp.nan)
        return example._replace(factor=factor), state
