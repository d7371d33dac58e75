"""Multiples of the rows of a pool.

Each row poses the ray's problem on its own line. For a plain student, an example at the angle θ to
δ that multiplies δ's part along it by f removes the share cos²θ·(1 − f²) of ‖δ‖². No f is below
that of a root, so the rows are tried in order of cos²θ until none that is left could win.
"""

import math
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from ..checks import Number, Scalar
from ..gradients import select
from ..solvers import Solver
from ..solvers.rarely import rarely
from ..solvers.score import removed
from ..students import Example, Student
from ..vectors import Vector, dot, nonzero, polar, products, row_squares
from .forecast import Forecast
from .forecast_line import ForecastLine
from .from_rows import FromRows
from .ray_problem import Choice, RayProblem
from .ray_search import shortcut, solve, solve_group
from .rows import Row, least_row, take
from .synthetic import Memory

Best = tuple[Row, Choice]


class RescaledPool(FromRows):
    """x = c·xᵢ for a row xᵢ of `x` and any c with ‖x‖ ≤ `radius`.

    The other arguments are those of `Ray`.
    """

    squares: Float[Array, "rows"] = eqx.field(repr=False)

    has_rows: ClassVar[bool] = True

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
        return len(self.x)

    def best(
        self, state: Memory, forecast: Forecast, solver: Solver, key: PRNGKeyArray
    ) -> tuple[Example, Memory]:
        wanted = jnp.any(forecast.w != forecast.target)
        alignments = self._alignments(forecast)
        row = least_row(jnp.negative, (alignments,), len(self.x))
        problem, _, usable = self._line(state, forecast, row)
        first = shortcut(problem, solver, state.length, state.label, wanted & usable)
        first = first._replace(helps=first.helps & usable)

        def search() -> Best:
            return self._try_rows(state, forecast, solver, (row, first))

        needed = wanted & usable & ~first.found.is_root
        row, choice = rarely(needed, search, (row, first), solve_group())
        problem, direction, _ = self._line(state, forecast, row)
        choice = choice._replace(helps=choice.helps & wanted)
        example, state = self.show(state, problem, solver, choice, direction)
        return forecast.example(example.x, example.y, stalled=example.stalled, row=row), state

    def _alignments(self, forecast: Forecast) -> Float[Array, "rows"]:
        """cos²θ for each row."""
        return products(self.x, polar(forecast.error)[1]) ** 2 / nonzero(self.squares)

    def _line(
        self, state: Memory, forecast: Forecast, row: Row
    ) -> tuple[RayProblem, Vector, Bool[Array, ""]]:
        """A row's problem, its direction, and whether δ has a part along it beyond rounding."""
        _, direction = polar(take(self.x, row))
        along = dot(forecast.error, direction)
        direction = jnp.where(along < 0, -direction, direction)
        problem = self.line(state, forecast, jnp.abs(along), direction)
        rounding = jnp.minimum(problem.stand_off / 8, forecast.unit / (4 * len(direction) ** 0.5))
        return problem, direction, (jnp.abs(along) > rounding) | (not forecast.is_plain)

    def _try_rows(self, state: Memory, forecast: Forecast, solver: Solver, start: Best) -> Best:
        """The best row and its example, by branch and bound."""
        score, alignments = forecast.score, self._alignments(forecast)
        most = score.most_progress(alignments.dtype)
        Search = tuple[Int[Array, ""], Scalar, Best]
        if forecast.is_plain:
            order, bounds = jnp.argsort(-alignments).astype(jnp.int32), alignments * removed(most)
        else:
            order, bounds = jnp.arange(len(self.x), dtype=jnp.int32), alignments + jnp.inf

        def try_next(search: Search) -> Search:
            tried, record, best = search
            row = order[tried]
            problem, _, usable = self._line(state, forecast, row)
            choice = solve(problem, solver)
            progress: Any = choice.found.progress
            if not isinstance(problem, ForecastLine):
                progress = alignments[row] * removed(progress)
            wins = usable & choice.helps & (progress > record)
            return tried + 1, *select(wins, (progress, (row, choice)), (record, best))

        def could_win(search: Search) -> Bool[Array, ""]:
            tried, record, _ = search
            return (tried < len(order)) & (bounds[order[tried]] > record)

        nothing = start[0], start[1]._replace(helps=jnp.bool_(False))
        return jax.lax.while_loop(could_win, try_next, (jnp.int32(0), 0 * most, nothing))[2]
