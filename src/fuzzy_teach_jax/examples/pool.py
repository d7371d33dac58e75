"""The rows of a data set, with their own labels."""

from collections.abc import Callable
from typing import ClassVar

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from ..core import checks, hardware
from ..core.vectors import Vector, products, row_squares
from ..models.gradients import Column
from ..solvers import Solver
from ..solvers.forecast import Forecast, Rows
from ..students import Example, MiniBatch, Student
from ..students.labels import require_data
from . import greedy
from .base import ExampleSet
from .rows import Row, least_row, random_row, random_rows, require_rows_for, take

Weigh = Callable[[Callable[[Forecast], Column]], Column]

# A batch stores the rows' gradients for reuse if they hold at most this many floats.
_KEPT_FLOATS = 2**21


class Pool(ExampleSet):
    """The rows of a data set, each shown as it is with its own label.

    The teacher shows the row that scores best, and the first of equally good ones. Rows may be
    shown again. A row is shown even if none helps, so a run never stalls, and no factor is
    guaranteed. Runs record the index of each row shown as `row`.

    Args:
        x: the inputs, of shape (rows, features). For a student with a model, a row may have any
            shape.
        y: their labels, of shape (rows,). For a student with a model, a label is a class index or
            an array like the outputs.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> pool = ft.examples.Pool([[2.0, 0.0], [0.0, 1.0]], [1.0, -1.0])
        >>> ft.teachers.Minimax(0.1, 0.5, pool).shows_rows
        True
    """

    x: Float[Array, "rows *features"]
    y: Float[Array, "rows *outputs"]
    squares: Column = eqx.field(repr=False)
    odd_label: str | None = eqx.field(static=True, repr=False)
    """Why a margin loss cannot take these labels, if it cannot."""

    has_rows: ClassVar[bool] = True

    def __init__(
        self, x: Float[ArrayLike, "rows *features"], y: Float[ArrayLike, "rows *outputs"]
    ) -> None:
        self.x, self.y = checks.examples(x, y)
        self.squares = row_squares(self.x.reshape(len(self.x), -1))
        self.odd_label = checks.why_not_signs(self.y)

    def require_labels(self, student: Student) -> None:
        """Refuse labels that the student's loss cannot take."""
        require_data("the pool", student, self.x, self.y)

    def require_batches_of(self, size: int) -> None:
        require_rows_for(size, len(self.x))

    def labels_for(self, student: Student) -> str:
        if self.odd_label and student.needs_signs and student.has_one_score:
            raise ValueError(self.odd_label)
        return "data"

    def workspace(self, student: Student) -> int:
        # A GPU scores a larger block, but usually within kernels that store only the rows' costs.
        if student.model is None:
            return len(self.x) + (0 if student.follows_gradient else hardware.CPU.block_floats)
        tries = not student.follows_gradient
        each = student.model.size if tries else student.model.floats_per_row
        return each * self._block(student, tries)

    def batch_workspace(self, student: Student, size: int) -> int:
        rows, each = len(self.x), student.predictor.floats_per_row
        kept = rows * each * (rows * each <= _KEPT_FLOATS)
        return self.workspace(student) + kept + 5 * rows + size * (each + self._features)

    def example_floats(self, student: Student, dim: int) -> int:
        return (self.x.size + self.y.size) // len(self.x) + 1

    def init(self, student: Student, w: Vector, target: Vector) -> Column | None:
        """Return the target's scores ⟨w*, xᵢ⟩, which never change; None for a model."""
        self._require_fit(student, target)
        return products(self.x, student.split(target)[0]) if student.has_one_score else None

    def best(
        self, state: Column | None, forecast: Forecast, solver: Solver, key: PRNGKeyArray
    ) -> tuple[Example, Column | None]:
        forecast = forecast.for_rows(self.x)
        student, tries = forecast.student, forecast.needs_vectors
        row = self.best_row(state, student, tries, lambda changes: changes(forecast))
        return forecast.example(take(self.x, row), take(self.y, row), row=row), state

    def best_row(self, state: Column | None, student: Student, tries: bool, weigh: Weigh) -> Row:
        """Find the row of least cost, where `weigh` turns the forecasts' changes into costs."""

        def costs(*columns: Array) -> Column:
            return weigh(lambda forecast: forecast.changes(Rows(*columns)))

        return least_row(costs, self._rows(state), self._block(student, tries))

    def best_batch(
        self, state: Column | None, forecast: Forecast, solver: Solver, key: PRNGKeyArray, size: int
    ) -> tuple[Example, Column | None]:
        forecast = forecast.for_rows(self.x)
        student, rows = forecast.student, self._rows(state)
        block = self._block(student, forecast.needs_vectors)
        if forecast.needs_vectors:
            block = block if student.reads_only_gradient else max(1, block // size)
            chosen = greedy.by_trial(forecast, rows, size, block)
        else:
            kept = _KEPT_FLOATS // student.predictor.floats_per_row
            chosen = greedy.by_terms(forecast, rows, size, block, kept)
        return forecast.shown(MiniBatch(rows.x[chosen], rows.y[chosen], row=chosen)), state

    def draw(self, student: Student, target: Vector, key: PRNGKeyArray) -> Example:
        self._require_fit(student, target)
        row = random_row(key, len(self.x))
        return Example(take(self.x, row), take(self.y, row), row=row)

    def draw_batch(self, student: Student, target: Vector, key: PRNGKeyArray, size: int) -> Example:
        self._require_fit(student, target)
        rows = random_rows(key, len(self.x), size)
        return MiniBatch(take(self.x, rows), take(self.y, rows), row=rows)

    @property
    def _features(self) -> int:
        return self.x.size // len(self.x)

    def _require_fit(self, student: Student, target: Vector) -> None:
        self.labels_for(student)
        student.require_features("the pool", self.x, target)

    def _rows(self, on_target: Column | None) -> Rows:
        x, y, squares = map(jnp.asarray, (self.x, self.y, self.squares))
        return Rows(x, y, squares, jnp.zeros_like(squares) if on_target is None else on_target)

    def _block(self, student: Student, tries: bool) -> int:
        """Return the number of rows to score at once. `tries` says if the step is run on each."""
        device, model = hardware.current(), student.model
        if model is None:
            most = device.block_floats // self._features if tries else device.block_rows
        else:
            each = model.size if tries else model.floats_per_row
            most = min(device.block_rows, device.model_floats // each)
        return min(len(self.x), max(1, most))
