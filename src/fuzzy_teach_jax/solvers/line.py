"""Eq. 6 along one line, as a problem in two numbers: the example's signed length and its label.

Let δ = w − w*, u = δ/‖δ‖, a = ⟨w, u⟩ and b = ⟨w*, u⟩. The example x = γδ = s·u has the signed
length s = γ‖δ‖, and leaves δ⁺ = (1 − ηq)δ for the gain

    q = γ·ℓ′(⟨w, x⟩, y) = s·ℓ′(s·a, y)/‖δ‖.

The code works with s, since γ overflows as δ → 0. Any other line poses the same problem for the
projections of w and w* onto it.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from ..core.checks import Number, Scalar
from ..core.fusion import computed_once
from ..core.gradients import HARMLESS_LABEL
from ..core.vectors import epsilon
from ..students import Student
from .curve import Curve, Path, Solution, best_of
from .labels import label
from .score import Score

ROUNDING_MARGIN = 32
"""The rounding margin, in units of ε·‖w‖‖x‖.

⟨w, x⟩ is kept this far from a jump, so that a replay in d dimensions lands on the same side.
"""
DETAIL = (2.0**-10, 2.0**12)
"""The range of ⟨w, x⟩ and of the residual in which a loss's peaks and jumps are expected."""

Pairs = tuple[Float[Array, "paths"], Float[Array, "paths"]]
"""Two parameters for each of several paths, such as the sign of s and the label."""


class Choice(NamedTuple):
    """An example on a line: its signed length, its label, and how good it is."""

    s: Scalar
    y: Scalar
    helps: Bool[Array, ""]
    solution: Solution
    """The solver's answer, with ‖x‖ as its s."""

    @classmethod
    def of(cls, curve: Curve, solution: Solution) -> "Choice":
        s, y = curve.path(solution.s)
        return cls(s, y, solution.progress > 0, solution._replace(s=jnp.abs(s)))

    @classmethod
    def at_root(cls, line: "Line", s: Scalar, y: Scalar, is_root: Bool[Array, ""]) -> "Choice":
        """Make a root of Eq. 14 if `is_root`, and otherwise an example that does not help."""
        progress = jnp.where(is_root, line.score.most_progress(s.dtype), 0)
        solution = Solution(jnp.abs(s), progress, is_root, jnp.zeros_like(s), jnp.bool_(False))
        return cls(s, y, is_root, solution)

    @classmethod
    def nothing(cls, line: "Line") -> "Choice":
        return cls.at_root(line, zero := jnp.zeros_like(line.a), zero, jnp.bool_(False))

    @property
    def progress(self) -> Scalar:
        """The example's progress, or 0 if it does not help."""
        return jnp.where(self.helps, self.solution.progress, 0)

    @property
    def is_root(self) -> Bool[Array, ""]:
        return self.solution.is_root

    def only_if(self, allowed: Bool[Array, ""]) -> "Choice":
        return self._replace(helps=self.helps & allowed)

    def with_solution(self, **fields: Array) -> "Choice":
        return self._replace(solution=self.solution._replace(**fields))


def _is_zero(rounding: Number) -> bool:
    return isinstance(rounding, int) and rounding == 0


class Line(eqx.Module):
    """The examples x = s·u with |s| ≤ `radius`, for one student at one step."""

    student: Student
    score: Score
    labels: str = eqx.field(static=True)
    radius: Scalar
    label_bound: Scalar
    a: Scalar
    b: Scalar
    distance: Scalar  # a − b, which is ‖δ‖ on the ray
    weight_norm: Scalar  # at least ‖w‖, in the full dimension

    has_gain: ClassVar[bool] = True
    """Whether `gain` is q, so that a root is optimal, and formulas and the survey apply."""

    def stored(self) -> "Line":
        """Return this line with its numbers stored, so that kernels do not compute them again."""
        names = "a", "b", "distance", "weight_norm"
        return replace(self, **computed_once({name: getattr(self, name) for name in names}))

    def gain(self, s: Scalar, y: Scalar, rounding: Number = 0) -> Scalar:
        """Return the gain q, with ⟨w, x⟩ and y moved by `rounding` times their rounding error."""
        if self.labels == "value" and not _is_zero(rounding):
            # The label's rounding matters where w is far shorter than w*.
            y = y * (1 + rounding * 2 * epsilon(y))
        # XLA would merge a division here with one inside the slope, and their product can overflow.
        return s * (self.student.slope(self.output(s, rounding), y) * (1 / self.distance))

    def loss(self, s: Scalar, y: Scalar, rounding: Number = 0) -> Scalar:
        """Return the student's loss, with `rounding` as for `gain`. It has a kink where q jumps."""
        return self.student.loss_at(self.output(s, rounding), y).astype(s.dtype)

    def output(self, s: Scalar, rounding: Number = 0) -> Scalar:
        """Return ⟨w, x⟩, moved by `rounding` times the rounding margin."""
        if _is_zero(rounding):
            return s * self.a
        # The cap keeps the sign of a residual that is near the rounding floor.
        return s * (self.a + rounding * jnp.minimum(self.rounding_margin, self.distance / 2))

    def prediction(self, s: Scalar) -> Scalar:
        """Return the prediction σ(⟨w, x⟩)."""
        return self.student.predict(self.output(s)).astype(s.dtype)

    def label(self, s: Scalar, chosen: Number) -> Scalar:
        """Return the truthful label at s, or `chosen` where the teacher has the choice."""
        return label(self.student, self.labels, s, self.b, chosen)

    @property
    def idle_label(self) -> Scalar:
        """The label of x = 0, which a student who is not plain is shown if nothing is better."""
        return self.label(jnp.zeros_like(self.a), jnp.minimum(HARMLESS_LABEL, self.label_bound))

    @property
    def rounding_margin(self) -> Scalar:
        """The most that rounding may move ⟨w, x⟩, per unit of length."""
        return ROUNDING_MARGIN * epsilon(self.a) * self.weight_norm

    @property
    def residual_error(self) -> Scalar:
        """The rounding margin as a share of the residual. It grows from about ε as w nears w*."""
        return jnp.minimum(self.rounding_margin * (1 / self.distance), 2)

    @property
    def tolerance(self) -> Scalar:
        """The relative rounding error of q."""
        return 32 * epsilon(self.a) + self.residual_error / 8

    @property
    def scale(self) -> Scalar:
        """The largest of |⟨w, x⟩|, |⟨w*, x⟩| and their difference, per unit of length."""
        return jnp.maximum(jnp.maximum(jnp.abs(self.a), jnp.abs(self.b)), self.distance)

    @property
    def reach(self) -> Scalar:
        """The radius, or the length beyond which ⟨w, x⟩ would overflow."""
        largest = float(jnp.finfo(self.a.dtype).max) / 16
        return jnp.minimum(self.radius, largest / jnp.maximum(self.scale, 1))

    @property
    def extreme_label(self) -> Scalar:
        """The bound on free labels, or with no bound a label that gives the squared loss a root."""
        best_gain = self.score.best_gain
        ample = 2 * (jnp.sqrt(best_gain) * self.scale + best_gain * self.distance / self.radius)
        return jnp.where(jnp.isinf(self.label_bound), ample, self.label_bound)

    def moving_with_edge(self, s: Scalar) -> Scalar:
        """Return s, but ±`reach` if s is at the edge, so that it gets the edge's derivative."""
        at_edge = jnp.abs(s) >= self.reach * (1 - self.tolerance)
        return jnp.where(at_edge, jnp.sign(s) * self.reach, s)

    @property
    def half_lines(self) -> Pairs:
        """The sign of s and the chosen label of each half-line that is worth searching."""
        if self.labels in ("value", "sign"):
            return jnp.array([1, -1], self.a.dtype), jnp.zeros(2, self.a.dtype)
        signs, labels = jnp.array([[1, -1, 1, -1], [-1, 1, 1, -1]], self.a.dtype)
        return signs, labels if self.labels == "either" else labels * self.extreme_label

    def half_line(self, side: Scalar, chosen: Scalar) -> Curve:
        """Return the curve of the examples whose s has the sign of `side`."""
        sign = jnp.where(side < 0, -1, 1).astype(self.a.dtype)
        return self.curve(lambda s: (sign * s, self.label(sign * s, chosen)))

    def curve(self, path: Path) -> Curve:
        """Return the gain along a path whose parameter is ‖x‖."""
        detail = DETAIL[0] / self.scale, DETAIL[1] / self.distance
        return Curve(self, path, self.score, self.reach, jnp.isinf(self.radius), detail)

    def residual_curve(self, s: Scalar, path: Path) -> Curve:
        """Return the gain at one length s, along a path whose parameter is the residual."""
        dtype, bound = s.dtype, self.label_bound
        reach = jnp.minimum(bound + jnp.abs(self.prediction(s)), jnp.finfo(dtype).max / 16)
        detail = (jnp.asarray(DETAIL[0], dtype), jnp.asarray(DETAIL[1], dtype))
        return replace(self.curve(path), reach=reach, unbounded=jnp.isinf(bound), detail=detail)

    def best_among(
        self, curve_of: Callable[..., Curve], pairs: Pairs, solve: Callable[[Curve], Solution]
    ) -> Choice:
        """Solve `curve_of(*pair)` for each of the `pairs`, and keep the best example."""

        def best_on(pair: tuple[Scalar, Scalar]) -> Choice:
            return Choice.of(curve := curve_of(*pair), solve(curve))

        return self.best_of(jax.lax.map(best_on, pairs))

    def best_of(self, choices: Choice) -> Choice:
        """Pick the best of stacked examples. Among equals, it is the one of least ‖x‖."""
        best = best_of(choices.solution, self.tolerance, choices)
        return best.with_solution(unresolved=jnp.any(choices.solution.unresolved) & ~best.is_root)
