"""The gain q as a function of one positive number, which is all that a solver has to search."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from ..core.checks import Number, Scalar
from ..core.fusion import computed_once
from .score import Score

if TYPE_CHECKING:
    from .line import Line

SAME_LENGTH = 1 + 2**-7
"""Lengths within this ratio are a tie, so that rounding never chooses between mirror images."""
NOISE = 1e-3
"""A step in q below this share of q* is taken for rounding inside the loss, not for a jump."""

Path = Callable[[Scalar], tuple[Scalar, Scalar]]
"""A function from a curve's parameter to the example's signed length and its label."""

_Tree = TypeVar("_Tree")


class Solution(NamedTuple):
    """A point of a `Curve` and how good it is. A solver makes one by `curve.at(s)`.

    Attributes:
        s: the point on the curve, which is usually the example's length ‖x‖.
        progress: 1 minus the step's factor. The example helps if this is positive.
        is_root: whether the example solves Eq. 14, so that none is better.
        limit: if the best gain is only approached and `s` settles for 99.9% of it, a point at which
            the limit is met within rounding; otherwise 0.
        unresolved: whether the gain varies too fast for the samples taken, so that a better point
            may exist.
    """

    s: Scalar
    progress: Scalar
    is_root: Bool[Array, ""]
    limit: Scalar
    unresolved: Bool[Array, ""]


@dataclass(frozen=True)
class Curve:
    """The problem that a `Solver` solves: the examples of one half-line, indexed by s > 0.

    Here s is the example's length ‖x‖ = |γ|·‖δ‖. Where only the label is searched, it is the
    label's distance from a centre. A solver looks for the s in (0, `reach`] with the most
    `progress`, and returns `curve.at(s)`.

    Attributes:
        line: the student and its weights along the line.
        path: a function from s to the example's signed length and its label.
        score: how the teacher judges a gain.
        reach: the largest s. It is the radius, or else the length at which ⟨w, x⟩ would overflow.
        unbounded: whether only the range of floats sets `reach`.
        detail: the two values of s between which the gain is expected to have its local maxima and
            jumps.
    """

    line: "Line"
    path: Path
    score: Score
    reach: Scalar
    unbounded: Bool[Array, ""]
    detail: tuple[Scalar, Scalar]

    def gain(self, s: Scalar, rounding: Number = 0) -> Scalar:
        """Return the gain q at s, with ⟨w, x⟩ moved by `rounding` times its rounding margin."""
        return self.line.gain(*self.path(s), rounding)

    def progress(self, s: Scalar) -> Scalar:
        """Return 1 minus the step's factor at s, at its worst over rounding in ⟨w, x⟩.

        Its maximum therefore keeps a safe distance from every jump of q.
        """
        return jnp.minimum(*map(self.score.progress, self._rounded_gains(s)))

    def _rounded_gains(self, s: Scalar) -> list[Scalar]:
        """Return q with ⟨w, x⟩ moved down and up by its rounding margin."""
        example = self.path(s)
        return [self.line.gain(*example, side) for side in (-1, 1)]

    @property
    def best_gain(self) -> Scalar:
        """The gain q* to aim for, lowered a little where rounding could make a root overshoot."""
        return self.score.safe_gain(self.line.tolerance)

    @property
    def window(self) -> tuple[Scalar, Scalar]:
        """The log₂ of the ends of `detail`, cut at `reach` and at least 16 octaves apart."""
        tiny = jnp.finfo(self.reach.dtype).tiny
        top = jnp.log2(jnp.minimum(self.detail[1], self.reach))
        return jnp.minimum(jnp.log2(jnp.maximum(self.detail[0], tiny)), top - 16), top

    def is_short(self, s: Scalar) -> Bool[Array, ""]:
        """Say whether q < q*. A NaN is not, since a slope that overflows may have passed a root."""
        return self.gain(s) < self.best_gain

    def is_root(self, s: Scalar, slack: Number = 0) -> Bool[Array, ""]:
        """Say whether q = q* within rounding and `slack`, at a safe distance from any jump."""
        return self._solves(self.gain(s), self._rounded_gains(s), slack)

    def _solves(self, gain: Scalar, rounded: list[Scalar], slack: Number) -> Bool[Array, ""]:
        """Answer `is_root` from a point's gain and its `_rounded_gains`."""
        best = self.best_gain
        solves = jnp.abs(gain - best) <= best * (self.line.tolerance + slack)
        spread = jnp.maximum(*(jnp.abs(other - gain) for other in rounded))
        is_steady = spread <= best * (NOISE + 16 * self.line.residual_error)
        return solves & is_steady & (self.score.progress(gain) > 0)

    def at(self, s: Scalar, slack: Number = 0) -> Solution:
        """Check the example at s, and return it as a `Solution`.

        It counts as a root if its gain is `best_gain` within rounding and the relative `slack`. All
        roots are given the same progress, whatever their rounding.
        """
        gain, rounded = self.gain(s), self._rounded_gains(s)
        is_root = self._solves(gain, rounded, slack)
        progress = reduce(jnp.minimum, map(self.score.progress, (*rounded, gain)))
        progress = jnp.where(is_root, self.score.most_progress(s.dtype), progress)
        return Solution(s, *computed_once((progress, is_root)), jnp.zeros_like(s), jnp.bool_(False))


def best_of(solutions: Solution, tolerance: Scalar, stacked: _Tree) -> _Tree:
    """Pick the entry of `stacked` for the best solution. Ties go to the least s, then the first."""
    most = jnp.max(solutions.progress)
    nearly_best = solutions.progress >= most - jnp.abs(most) * tolerance
    tied = jnp.where(jnp.any(solutions.is_root), solutions.is_root, nearly_best)
    lengths: Float[Array, "n"] = jnp.where(tied, solutions.s, jnp.inf)
    wins = jnp.unstack(lengths <= jnp.min(lengths) * SAME_LENGTH)

    def first(leaf: Array) -> Array:  # Under `vmap`, indexing would be a slow gather.
        entries, places = jnp.unstack(leaf), reversed(range(len(wins)))
        return reduce(lambda rest, i: jnp.where(wins[i], entries[i], rest), places, entries[0])

    return jax.tree.map(first, stacked)
