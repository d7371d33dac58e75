"""Examples in the span of some rows."""

import math
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from ..core import checks
from ..core.checks import Number
from ..core.vectors import Vector, epsilon, norm, polar, products, row_squares
from ..solvers import Solver
from ..solvers.forecast import Forecast
from ..students import Example
from .from_rows import FromRows
from .rows import Table
from .synthetic import Memory


class Span(FromRows):
    """The ray along the projection of w − w* onto the span of some rows.

    That projection shrinks as the whole error does on the `Ray`. The rest of the error cannot be
    taught, so the run stalls once only the rest is left.

    Args:
        x: the rows that span the permitted inputs, of shape (rows, features).
        radius: the bound R on ‖x‖.
        labels: the kind of labels: `"value"`, `"sign"`, `"either"` or `"free"`, as for `Ray`. None
            is the loss's default.
        label_bound: the bound on |y| for `"free"` labels.
    """

    basis: Float[Array, "rank features"] = eqx.field(repr=False)
    """Orthonormal rows with the same span. If `x` is traced, some may be zero."""

    searches_lines = True

    def __init__(
        self,
        x: Float[ArrayLike, "rows features"],
        radius: Number = math.inf,
        labels: str | None = None,
        label_bound: Number = math.inf,
    ) -> None:
        super().__init__(x, radius, labels, label_bound)
        self.basis = _basis(self.x)

    def best(
        self, state: Memory, forecast: Forecast, solver: Solver, key: PRNGKeyArray
    ) -> tuple[Example, Memory]:
        # Project twice, since the rounding error of one projection can outweigh a small result.
        distance, direction = polar(self._project(self._project(forecast.error)))
        whole = norm(forecast.error)
        rounding = 4 * epsilon(whole) * (whole + norm(forecast.w))
        distance = jnp.where(distance > jnp.minimum(rounding, whole / 2), distance, 0)
        example, state = self.best_along(state, forecast, solver, distance, direction)
        return forecast.example(example.x, example.y, stalled=example.stalled), state

    def best_batch(
        self, state: Memory, forecast: Forecast, solver: Solver, key: PRNGKeyArray, size: int
    ) -> tuple[Example, Memory]:
        return self.copies_of_best(state, forecast, solver, key, size)

    def _project(self, v: Vector) -> Vector:
        return products(self.basis.T, products(self.basis, v))


def _basis(x: Table) -> Float[Array, "rank features"]:
    """Return an orthonormal basis of the rows' span, without directions that only rounding made."""
    traced = checks.is_traced(x)
    xp: Any = jnp if traced else np
    rows: Any = x if traced else np.asarray(x, np.float64)
    squares = row_squares(rows)
    rows = rows / xp.sqrt(xp.where(squares > 0, squares, 1))[:, None]
    tall = rows.shape[0] > rows.shape[1]
    _, sizes, axes = xp.linalg.svd(xp.linalg.qr(rows, "r") if tall else rows, full_matrices=False)
    real = sizes > 16 * epsilon(x) * len(x) ** 0.5
    return jnp.where(real[:, None], axes, 0) if traced else axes[real]
