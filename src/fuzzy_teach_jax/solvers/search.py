"""The default solver: look the example up in a survey of the loss, polish it, and check it."""

from collections.abc import Callable
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp

from ..core import checks
from ..core.checks import Scalar
from ..core.conditionals import Flag, sparse_cond
from ..core.fusion import computed_once
from ..core.gradients import select
from ..core.parts import declaration, replaced
from . import local
from .base import Solver, Start
from .closed_forms import closed_form, has_closed_form
from .curve import NOISE, Curve, Solution
from .family import Family
from .line import Choice, Line
from .scan import scan
from .survey import Survey
from .surveying import survey_of


class Search(Solver):
    """The default solver, which finds the γ that minimises Eq. 6 globally, at a set resolution.

    It surveys the loss once. A step then runs Newton's method from the survey's estimate of the
    root of q(γ) = q*, where q* = 2/(L + U). If there is no root, it takes the highest local maximum
    of q, or the edge ‖x‖ = R. Each answer is checked on the real curve, and slower methods take
    over if it fails.

    Args:
        points: the number of samples of each curve, over the lengths where losses have their peaks
            and jumps. Raise it if these are narrower than a few percent of their position.
        peaks: how many local maxima of each curve are kept, and how many crossings of q* a scan
            refines.
        drift: if this is 0, every step that has no root samples its own curve. That is far slower,
            and serves as a check on the survey. All other values below 1 act alike.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> ft.teachers.Minimax(0.1, 0.5, solver=ft.solvers.Search(points=4096))
        Minimax(low=0.1, high=0.5, solver=Search(points=4096))
    """

    points: int = eqx.field(static=True)
    peaks: int = eqx.field(static=True)
    drift: float = eqx.field(static=True)
    survey: Survey | None = eqx.field(default=None, kw_only=True, repr=False)
    branches: bool = eqx.field(default=True, static=True, kw_only=True, repr=False)

    takes_shortcuts: ClassVar[bool] = True
    solves_by_scan: ClassVar[bool] = declaration(True, "solve")
    """Whether `solve` is this class's scan. If not, it is called at each step with no root."""
    can_drop_branches: ClassVar[bool] = declaration(True, "best_on")

    def __init__(self, points: int = 512, peaks: int = 4, drift: float = 0.2) -> None:
        self.points = checks.count("points", points, least=16, most=2**16)
        self.peaks = checks.count("peaks", peaks, least=1, most=64)
        self.drift = float(checks.number("drift", drift, zero=True))
        if self.drift >= 1:
            raise ValueError(f"drift must be below 1, not {drift}")
        self.survey, self.branches = None, True

    def prepared(self, family: Family) -> "Search":
        return replaced(self, survey=survey_of(family, self.points, self.peaks))

    def without_branches(self) -> "Search | None":
        can = self.can_drop_branches and self._uses_maxima and self.survey is not None
        return replaced(self, branches=False) if can else None

    def solve(self, curve: Curve) -> Solution:
        return scan(curve, self.points, self.peaks)

    def best_on(self, line: Line, start: Start, wanted: Flag) -> Choice:
        if has_closed_form(line):
            return closed_form(line)
        if not line.has_gain:
            return super().best_on(line, start, wanted)
        line = line.stored()
        if (survey := self._survey_of(line)) is None:
            root = _at_root(line, _root_near(line, *start, stride=16), start[1])
            return self.solve_all(line, wanted & ~root.is_root, root)

        def without_root(needed: Flag) -> Choice:
            if not self._uses_maxima:
                return self.solve_all(line, needed, Choice.nothing(line))
            choice, is_best = _best_maximum(line, survey, needed, self.branches)
            if survey.is_exhaustive:
                return choice
            if not self.branches:
                return select(is_best, choice, _given_up(line))
            return self.solve_all(line, needed & ~is_best, choice)

        def when(needed: Flag, compute: Callable[[Flag], Any], otherwise: Any) -> Any:
            if self.branches:
                return sparse_cond(needed, compute, otherwise, share=1)
            return select(needed, compute(needed), otherwise)

        s, y = survey.root(line)
        s, is_in_reach = computed_once((s, wanted & (s != 0) & (jnp.abs(s) < 1.25 * line.radius)))
        found = when(is_in_reach, lambda _: _root_near(line, s, y, 2), jnp.zeros_like(s))
        root = _at_root(line, found, y)
        return when(wanted & ~root.is_root, without_root, root)

    def needs_start(self, line: Line) -> bool:
        return line.has_gain and not has_closed_form(line) and self._survey_of(line) is None

    def estimate(self, line: Line) -> Scalar | None:
        if (
            (survey := self._survey_of(line)) is None
            or not survey.is_exhaustive
            or not self._uses_maxima
        ):
            return None
        maximum = survey.maximum(line)
        sides = (line.gain(maximum.s, line.label(maximum.s, maximum.y), side) for side in (-1, 1))
        return line.score.progress(jnp.fmin(jnp.fmin(*sides), line.score.best_gain))

    def upper_bound(self, line: Line) -> Scalar:
        if has_closed_form(line):
            return closed_form(line).progress
        if (survey := self._survey_of(line)) is None or not self._uses_maxima:
            return super().upper_bound(line)
        # Polishing this peak would gain less than the 1% that is added below.
        maximum = survey.maximum(line)
        most = jnp.where(maximum.is_complete, maximum.gain * (1.01 + 8 * line.tolerance), jnp.inf)
        return line.score.progress(jnp.minimum(most, line.score.best_gain))

    @property
    def _uses_maxima(self) -> bool:
        return self.solves_by_scan and self.drift > 0

    def _survey_of(self, line: Line) -> Survey | None:
        return self.survey if self.survey is not None and self.survey.family.has(line) else None


def _root_near(line: Line, s: Scalar, y: Scalar, stride: float) -> Scalar:
    """Find a root by Newton's method, up to `stride` times s. Return 0 if there is none."""
    curve = line.half_line(s, y)
    root = local.newton(curve, jnp.abs(s), jnp.minimum(stride * jnp.abs(s), curve.reach))
    return jnp.where(curve.is_root(root), curve.path(root)[0], 0)


def _at_root(line: Line, s: Scalar, y: Scalar) -> Choice:
    """Make the example at a root s. If s is 0, it is marked as not helping."""
    return Choice.at_root(line, s, *computed_once((line.label(s, y), s != 0)))


def _given_up(line: Line) -> Choice:
    return Choice.nothing(line).with_solution(unresolved=jnp.bool_(True))


def _best_maximum(line: Line, survey: Survey, needed: Flag, branches: bool) -> tuple[Choice, Flag]:
    """Polish the survey's highest peak or edge, and say whether it is sure to be the best."""
    maximum = survey.maximum(line)
    curve, start = line.half_line(maximum.s, maximum.y), jnp.abs(maximum.s)
    vertex, is_smooth = local.parabola(curve, start)
    is_exact = maximum.is_plateau | local.is_beside_a_drop(curve, start, maximum.gain)
    s = jnp.where(is_smooth & ~is_exact, vertex, start)

    progress = curve.progress(s)
    expected = line.score.progress(maximum.gain) * (1 - NOISE - 4 * line.residual_error)
    is_short = jnp.maximum(maximum.gain, curve.gain(vertex)) < curve.best_gain
    is_polished = (is_smooth | is_exact) & is_short & (progress > jnp.maximum(expected, 0))
    unpolished = needed & ~is_polished & (maximum.gain > 0)
    s, progress, unpolished = computed_once((s, progress, unpolished))
    no = jnp.bool_(False)
    polished = Choice.of(curve, Solution(s, progress, no, maximum.limit_ratio * s, no)), no

    def refine(needed: Flag) -> tuple[Choice, Flag]:
        solution, is_at_jump = _refine(curve, s, needed)
        choice = Choice.of(curve, solution)
        # In that case the jump is the loss's own rounding error, and no scan follows.
        if survey.is_exhaustive:
            far = _root_beyond(line, solution.s, needed & is_at_jump)
            choice = select(is_at_jump & far.is_root, far, choice)
        return choice, is_at_jump

    best, is_at_jump = (
        sparse_cond(unpolished, refine, polished, share=1 / 64, limits=(64, 2**20))
        if branches
        else polished
    )
    is_complete = best.is_root | maximum.is_complete
    best = best.with_solution(unresolved=~is_complete & (line.residual_error < 2**-10))
    is_lost = (maximum.gain > 0) & ~best.helps
    best = best if branches else select(unpolished, _given_up(line), best)
    return best, is_complete & ~is_at_jump & ~is_lost


def _root_beyond(line: Line, s: Scalar, needed: Flag) -> Choice:
    """Find where q falls back to q* on any half-line, well beyond an s at which it jumps up."""

    def descent(side: Scalar, label: Scalar) -> Choice:
        curve = line.half_line(side, label)
        ends = jnp.minimum(16 * s, curve.reach), curve.reach
        root, _ = local.bisect(lambda s: ~curve.is_short(s), *ends, needed)
        return Choice.of(curve, curve.at(root, NOISE))

    return line.best_of(jax.vmap(descent)(*line.half_lines))


def _refine(curve: Curve, s: Scalar, needed: Flag) -> tuple[Solution, Flag]:
    """Find the best point near s or below it, by slow methods that need no smoothness.

    If q(s) is above q*, bisection finds where q passes q*. If that is no root, or if q(s) is below
    q*, a pattern search finds the peak or a safe point beside the jump. The second answer says
    whether q jumps over q*.
    """
    line, tiny = curve.line, jnp.full_like(s, jnp.finfo(s.dtype).tiny)
    is_over = ~curve.is_short(s)
    s = jnp.where(is_over, local.bisect(curve.is_short, tiny, s, needed & is_over)[1], s)
    # After bisection only the loss's own rounding error is left, such as that of σ(z) − y near
    # z = 0.
    is_root = is_over & curve.is_root(s, NOISE)
    roundings = 4 * line.rounding_margin / jnp.minimum(line.distance, jnp.abs(line.a))
    ratio = 1 + jnp.where(is_over, jnp.fmin(roundings, 0.5), 0.2)
    maximum, _ = local.pattern_search(curve.progress, s, ratio, curve.reach, needed & ~is_root)
    best = curve.at(*select(is_root, (s, NOISE), (maximum, 8 * line.tolerance)))
    return best, is_over & ~best.is_root
