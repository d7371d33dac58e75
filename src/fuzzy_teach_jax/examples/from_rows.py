"""The base class of example sets that make their examples from the rows of a table."""

import jax
from jaxtyping import ArrayLike, Float, PRNGKeyArray

from ..core import checks
from ..core.checks import Number
from ..core.vectors import Vector
from ..students import Example, MiniBatch, Student
from .rows import Row, Table, random_row, random_rows, require_rows_for, take
from .synthetic import Memory, Synthetic


class FromRows(Synthetic):
    """A set of synthetic examples made from the rows `x`. A subclass says how."""

    x: Table

    def __init__(
        self,
        x: Float[ArrayLike, "rows features"],
        radius: Number,
        labels: str | None,
        label_bound: Number,
    ) -> None:
        super().__init__(radius, labels, label_bound)
        self.x = checks.rows(x)

    def init(self, student: Student, w: Vector, target: Vector) -> Memory:
        student.require_features(type(self).__name__, self.x, target)
        return super().init(student, w, target)

    def draw(self, student: Student, target: Vector, key: PRNGKeyArray) -> Example:
        return self._truthful(student, target, random_row(key, len(self.x)))

    def draw_batch(self, student: Student, target: Vector, key: PRNGKeyArray, size: int) -> Example:
        require_rows_for(size, len(self.x))
        rows = random_rows(key, len(self.x), size)
        drawn = jax.vmap(lambda row: self._truthful(student, target, row))(rows)
        return MiniBatch(drawn.x, drawn.y, row=drawn.row)

    def require_batches_of(self, size: int) -> None:
        if self.has_rows:
            require_rows_for(size, len(self.x))

    def _truthful(self, student: Student, target: Vector, row: Row) -> Example:
        student.require_features(type(self).__name__, self.x, target)
        return self.labelled(student, target, take(self.x, row), row=row if self.has_rows else None)
