"""Teachers who know more about the rate than one interval."""

from typing import Any, ClassVar, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from ..core import checks
from ..core.checks import Number
from ..core.parts import replaced
from ..core.vectors import Vector
from ..examples import ExampleSet
from ..losses import Loss
from ..observations import Observation
from ..rates.base import StepIndex
from ..rates.schedules import ScheduleFunction, as_schedule, value_at, values_at
from ..solvers import Solver, WorstCase
from ..students import Example, Student
from .base import Delegating, Teacher, next_example
from .searching import RAY, SEARCH, Searching


class Oracle(Searching):
    """Knows each η_t before it chooses, and shows the example that minimises ‖w⁺ − w*‖ for it.

    Where q(γ) = 1/η_t has a root, one example is enough. The number of examples that another
    teacher needs beyond this one's is the price of not knowing the rate. An adversary such as
    `ft.rates.Worst` picks the rate after the example, so the two cannot meet.

    Args:
        examples: what it may show.
        solver: how it finds the best of them.
        loss: the loss that it takes the student to have. None is the true one.
        noise: the standard deviation of each entry in its view of w. None is an exact view.
        observation: another view of w, from `ft.observations`.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> parts = ft.teachers.Oracle(), ft.students.SGD(ft.losses.squared)
        >>> runs = ft.simulate(*parts, ft.rates.Uniform(0.1, 0.5), [9.0], [0.0], steps=2, tol=1e-4)
        >>> int(runs.steps_to_tol)
        1
    """

    knows_the_rate: ClassVar[bool] = True
    keeps_its_belief = only_searches = True
    reducible = Searching.sees_exactly

    def __init__(
        self,
        examples: ExampleSet = RAY,
        solver: Solver = SEARCH,
        *,
        loss: Loss | None = None,
        noise: Number | None = None,
        observation: Observation | None = None,
    ) -> None:
        super().__init__(examples, solver, loss, noise, observation=observation)

    @property
    def score(self) -> WorstCase:
        """The score for the rate 1, which each step scales to its own rate."""
        return WorstCase(1.0, 1.0)

    def scaled(self, by: Number) -> Self:
        raise ValueError("an Oracle knows every rate already, so it needs no schedule")

    def choose(  # type: ignore[override]
        self,
        state: Any,
        student: Student,
        w: Vector,
        target: Vector,
        key: PRNGKeyArray,
        *,
        rate: Number,
    ) -> tuple[Example, Any]:
        knowing = replaced(self, rate_scale=jnp.asarray(rate, w.dtype))
        return super(Oracle, knowing).choose(state, student, w, target, key)


class Scheduled(Delegating, Teacher):
    """A teacher who believes that the rate of step t lies in schedule(t)·[L, U].

    If that is so, ρ is unchanged: the schedule costs nothing as long as it is positive.

    Args:
        teacher: the teacher whose belief is scaled, such as `Minimax(L, U)`.
        schedule: a function of the step t = 0, 1, …, such as `ft.rates.Cosine` or one of optax's.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> cosine = ft.rates.Cosine(steps=100)
        >>> teacher = ft.teachers.Scheduled(ft.teachers.Minimax(0.1, 0.5), cosine)
        >>> rates = ft.rates.Schedule(cosine, ft.rates.Uniform(0.1, 0.5))
    """

    schedule: ScheduleFunction

    reducible = True  # The teacher that it holds has its own say.

    def __init__(self, teacher: Teacher, schedule: ScheduleFunction) -> None:
        self.teacher = checks.part("teacher", teacher, Teacher)
        self.schedule = as_schedule(schedule)
        teacher.scaled(1.0)  # This refuses a teacher who cannot follow a schedule.

    @property
    def tracks_its_student(self) -> bool:
        return bool(self.teacher.tracks_its_student)

    @property
    def rho(self) -> Number:
        """ρ of the teacher that it holds, which a positive schedule leaves unchanged."""
        return getattr(self.teacher, "rho", float("nan"))

    @property
    def examples(self) -> ExampleSet | None:
        """What the teacher that it holds may show."""
        return getattr(self.teacher, "examples", None)

    def scaled(self, by: Number) -> Self:
        return replaced(self, teacher=self.teacher.scaled(by))

    def require_steps(self, steps: int) -> None:
        super().require_steps(steps)
        values = values_at(self.schedule, range(steps))
        if len(bad := np.flatnonzero(~np.isfinite(values) | (values < 0))):
            raise ValueError(
                f"the teacher's schedule is {values[bad[0]]:g} at t = {bad[0]}, but it must be "
                "finite and at least 0 at every step, counting from t = 0"
            )

    def search_inputs(self, t: StepIndex) -> Any:
        return self.teacher.scaled(self.schedule(t)).search_inputs(t)

    def without_branches(self) -> Self | None:
        teacher = self.teacher.without_branches()
        return None if teacher is None else replaced(self, teacher=teacher)

    def init(self, student: Student, w: Vector, target: Vector) -> Any:
        return self.teacher.init(student, w, target)

    def choose(  # type: ignore[override]
        self,
        state: Any,
        student: Student,
        w: Vector,
        target: Vector,
        key: PRNGKeyArray,
        *,
        t: StepIndex,
    ) -> tuple[Example, Any]:
        teacher = self.teacher.scaled(value_at(self.schedule, t, w.dtype))
        return next_example(teacher, state, student, w, target, key, t)
