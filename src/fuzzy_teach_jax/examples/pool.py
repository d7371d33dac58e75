"""The rows of a data set, with their own labels."""

from collections.abc import Callable
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from ..core import checks, hardware
from ..core.checks import Scalar
from ..core.vectors import Vector, products, row_squares
from ..solvers import Solver
from ..solvers.forecast import Candidate, Forecast
from ..students import Example, Student
from ..students.labels import require_usable
from .base import ExampleSet
from .rows import Row, Table, least_row, random_row, take

Column = Float[Array, "rows"]
Weigh = Callable[[Callable[[Forecast], Column]], Column]


class Pool(ExampleSet):
    """The rows (xᵢ, yᵢ). A row is shown even if none helps, so a run never stalls.

    Rows may be shown again, and of equally good ones the first is shown.
    """

    x: Table
    y: Column
    squares: Column = eqx.field(repr=False)
    odd_label: str | None = eqx.field(static=True, repr=False)
    """Why a margin loss cannot take these labels, if it cannot."""

    has_rows: ClassVar[bool] = True

    def __init__(self, x: Float[ArrayLike, "rows features"], y: Float[ArrayLike, "rows"]) -> None:
        self.x, self.y = checks.labelled_rows(x, y)
        self.squares = row_squares(self.x)
        self.odd_label = checks.why_not_signs(self.y)

    def require_labels(self, student: Student) -> None:
        """Refuse labels that the student's loss cannot take."""
        require_usable(student, self.y)

    def labels_for(self, student: Student) -> str:
        if self.odd_label and student.needs_signs:
            raise ValueError(self.odd_label)
        return "data"

    def workspace(self, student: Student) -> int:
        # A GPU scores a larger block, but usually within kernels that store only the rows' costs.
        return len(self.x) + (0 if student.follows_gradient else hardware.CPU.block_floats)

    def init(self, student: Student, w: Vector, target: Vector) -> Column:
        """⟨w*, xᵢ⟩, which never changes."""
        self.labels_for(student)
        student.require_features("the pool", self.x, target)
        return products(self.x, student.split(target)[0])

    def best(
        self, state: Column, forecast: Forecast, solver: Solver, key: PRNGKeyArray
    ) -> tuple[Example, Column]:
        row = self.best_row(state, forecast.needs_vectors, lambda changes: changes(forecast))
        return forecast.example(take(self.x, row), take(self.y, row), row=row), state

    def best_row(self, on_target: Column, needs_vectors: bool, weigh: Weigh) -> Row:
        """The row of least cost. `weigh` makes costs from the changes that forecasts expect."""

        def costs(x: Table, y: Column, squares: Column, on_target: Column) -> Column:
            def changes(forecast: Forecast) -> Column:
                def change(*fields: Any) -> Scalar:
                    return forecast.change(Candidate(*fields))

                on_probes = tuple(
                    products(x, forecast.student.split(v)[0]) for v in forecast.probes
                )
                return jax.vmap(change)(x, y, squares, on_target, on_probes)

            return weigh(changes)

        columns = tuple(map(jnp.asarray, (self.x, self.y, self.squares, on_target)))
        return least_row(costs, columns, self._block(needs_vectors))

    def _block(self, needs_vectors: bool) -> int:
        """The rows that are scored at once."""
        device, (rows, features) = hardware.current(), self.x.shape
        most = max(1, device.block_floats // features) if needs_vectors else device.block_rows
        return min(rows, most)

    def draw(self, student: Student, target: Vector, key: PRNGKeyArray) -> Example:
        self.labels_for(student)
        student.require_features("the pool", self.x, target)
        row = random_row(key, len(self.x))
        return Example(take(self.x, row), take(self.y, row), row=row)
