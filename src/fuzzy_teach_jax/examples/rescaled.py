"""Multiples of the rows of a pool.

Each row poses the ray's problem on its own line. For a plain student, an example at the angle θ to
δ that multiplies δ's part along it by f removes the share cos²θ·(1 − f²) of ‖δ‖². No f is below
that of a root, so the best aligned row wins if it has one. Otherwise the solver bounds each row's
progress, and the rows are solved in the order of their bounds until none that is left could win.
"""

import math
from functools import partial
from typing import ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from ..core.checks import Number, Scalar
from ..core.conditionals import Flag, for_any, sparse_cond
from ..core.gradients import select
from ..core.vectors import Vector, nonzero, polar, products, row_squares
from ..solvers import Solver
from ..solvers.forecast import Forecast
from ..solvers.line import Choice, Line
from ..solvers.score import removed
from ..students import Example, Student
from .from_rows import FromRows
from .rows import Row, least_row, take
from .synthetic import Memory

Column = Float[Array, "rows"]


class _Best(NamedTuple):
    merit: Scalar  # This is the share of ‖δ‖² that is removed, or a number that rises with it.
    row: Row
    choice: Choice


class RescaledPool(FromRows):
    """Multiples x = c·xᵢ of the rows of a table, for any c of either sign with ‖x‖ ≤ `radius`.

    Args:
        x: the rows.
        radius: the largest ‖x‖.
        labels: the kind of labels, as for `Ray`.
        label_bound: the largest |y| for `"free"` labels.
    """

    squares: Float[Array, "rows"] = eqx.field(repr=False)

    has_rows: ClassVar[bool] = True
    searches_lines = True

    def __init__(
        self,
        x: Float[ArrayLike, "rows features"],
        radius: Number = math.inf,
        labels: str | None = None,
        label_bound: Number = math.inf,
    ) -> None:
        super().__init__(x, radius, labels, label_bound)
        self.squares = row_squares(self.x)

    def workspace(self, student: Student) -> int:
        # A closed form bounds each row at once, and any other loss looks the rows up in its survey.
        return len(self.x) * (1 if student.closed_form_name else 4)

    def best(
        self, state: Memory, forecast: Forecast, solver: Solver, key: PRNGKeyArray
    ) -> tuple[Example, Memory]:
        forecast = forecast.for_rows(self.x)
        wanted = jnp.any(forecast.w != forecast.target)
        row = least_row(jnp.negative, (self._alignments(forecast),), len(self.x))
        first = self._solve(state, forecast, solver, row, wanted)
        search = partial(self._branch_and_bound, state, forecast, solver, first)
        _, row, choice = sparse_cond(wanted & ~first.choice.is_root, search, first, share=1 / 4)

        line, direction, _ = self._line(state, forecast, row)
        shown = self.show(state, forecast, solver, line, choice, direction)
        example = forecast.example(shown.x, shown.y, stalled=shown.stalled, row=row)
        return example, state.after(solver, line, choice)

    def _along_rows(self, v: Vector) -> Column:
        """Return the projection of v onto each row."""
        return products(self.x, v) * jax.lax.rsqrt(nonzero(jnp.asarray(self.squares)))

    def _alignments(self, forecast: Forecast) -> Column:
        """Return cos²θ for each row."""
        return self._along_rows(polar(forecast.error)[1]) ** 2

    def _line(self, state: Memory, forecast: Forecast, row: Row) -> tuple[Line, Vector, Flag]:
        """Return a row's problem and direction, and whether δ's part along it exceeds rounding."""
        _, direction = polar(take(self.x, row))
        along = forecast.on_error(direction)
        direction = jnp.where(along < 0, -direction, direction)
        line = self.line(state, forecast, jnp.abs(along), direction)
        rounding = jnp.minimum(
            line.rounding_margin / 8, forecast.unit / (4 * len(direction) ** 0.5)
        )
        return line, direction, (jnp.abs(along) > rounding) | (not forecast.is_plain)

    def _solve(
        self, state: Memory, forecast: Forecast, solver: Solver, row: Row, wanted: Flag
    ) -> _Best:
        line, _, usable = self._line(state, forecast, row)
        choice = solver.best_on(line, state.last, wanted & usable).only_if(wanted & usable)
        merit = choice.progress
        if line.has_gain:
            merit = (line.distance / forecast.unit) ** 2 * removed(merit)
        return _Best(jnp.where(choice.helps, merit, 0), row, choice)

    def _bounds(self, state: Memory, forecast: Forecast, solver: Solver) -> Column:
        """Return for each row a merit that it cannot exceed."""
        if not forecast.is_plain:
            return jnp.full(len(self.x), jnp.inf, forecast.w.dtype)

        def bound(along: Scalar, on_target: Scalar) -> Scalar:
            b, distance = jnp.where(along < 0, -on_target, on_target), jnp.abs(along)
            line = self.projected(state, forecast, b + distance, b, distance)
            return (distance / forecast.unit) ** 2 * removed(solver.upper_bound(line))

        return jax.vmap(bound)(*map(self._along_rows, (forecast.error, forecast.target)))

    def _branch_and_bound(
        self, state: Memory, forecast: Forecast, solver: Solver, first: _Best, needed: Flag
    ) -> _Best:
        """Return the best row and its example, given those of the `first` row tried."""
        rows = jnp.arange(len(self.x), dtype=jnp.int32)
        Search = tuple[Flag, Column, _Best]

        def without(bounds: Column, row: Row, best: _Best) -> Search:
            bounds = jnp.where(rows == row, 0, bounds)
            return needed & jnp.any(bounds > best.merit), bounds, best

        @jax.jit  # so that `vmap` traces it once
        def try_next(search: Search) -> Search:
            could_win, bounds, best = search
            row = least_row(jnp.negative, (bounds,), len(self.x))
            tried = self._solve(state, forecast, solver, row, could_win)
            return without(bounds, row, select(tried.merit > best.merit, tried, best))

        start = without(self._bounds(state, forecast, solver), first.row, first)
        return jax.lax.while_loop(lambda search: for_any(search[0]), try_next, start)[2]
