"""Several examples a step."""

from typing import Any

import equinox as eqx
from jaxtyping import PRNGKeyArray

from ..core import checks
from ..core.vectors import Vector
from ..solvers import Solver
from ..solvers.forecast import Forecast
from ..students import Example, Student
from .base import ExampleSet

MOST = 2**16


class Batch(ExampleSet):
    """Mini-batch teaching: several examples at each step, whose gradients the student averages.

    The examples are chosen together, so that they do not repeat one another. From a `Pool`, each is
    the unused row that leaves the least ‖δ − (η/size)·Σg‖ with the rows so far. With the `Random`
    teacher this is ordinary mini-batch SGD. The recorded x, y and row gain an axis after the steps.

    Args:
        examples: the set to choose from, such as a `Pool`, a `Ball` or `LabelSynthesis`.
        size: the number of examples in a step, at most 65,536 and at most a pool's rows.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> pool = ft.examples.Pool([[2.0, 0.0], [2.0, 0.0], [0.0, 1.0]], [0.0, 0.0, 0.0])
        >>> teacher = ft.teachers.Minimax(0.4, 0.6, ft.examples.Batch(pool, 2))
        >>> parts = teacher, ft.students.SGD(ft.losses.squared), ft.rates.Constant(0.5)
        >>> ft.simulate(*parts, [1.0, 1.0], [0.0, 0.0], steps=1).row.tolist()  # not the copy
        [[0, 2]]
    """

    examples: ExampleSet
    size: int = eqx.field(static=True)

    def __init__(self, examples: ExampleSet, size: int) -> None:
        self.examples = checks.part("examples", examples, ExampleSet)
        self.size = checks.count("size", size, least=1, most=MOST)
        if examples.batch_shape:
            raise ValueError("a Batch cannot hold a Batch; multiply their sizes")
        examples.require_batches_of(self.size)

    @property
    def has_rows(self) -> bool:
        return self.examples.has_rows

    @property
    def batch_shape(self) -> tuple[int]:
        return (self.size,)

    def init(self, student: Student, w: Vector, target: Vector) -> Any:
        return self.examples.init(student, w, target)

    def best(
        self, state: Any, forecast: Forecast, solver: Solver, key: PRNGKeyArray
    ) -> tuple[Example, Any]:
        return self.examples.best_batch(state, forecast, solver, key, self.size)

    def draw(self, student: Student, target: Vector, key: PRNGKeyArray) -> Example:
        return self.examples.draw_batch(student, target, key, self.size)

    def require_drawable(self) -> None:
        self.examples.require_drawable()

    def labels_for(self, student: Student) -> str | None:
        return self.examples.labels_for(student)

    def searches_gain_curves(self, student: Student) -> bool:
        return self.examples.searches_gain_curves(student)

    def workspace(self, student: Student) -> int:
        return self.examples.batch_workspace(student, self.size)

    def example_floats(self, student: Student, dim: int) -> int:
        return self.size * self.examples.example_floats(student, dim)
