"""The one-dimensional problem that the solvers work on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from ..checks import Number, Scalar
from ..vectors import epsilon
from .score import Score

# Sizes within this ratio are a tie, so that rounding never chooses between mirror images.
_SAME_SIZE = 1 + 2**-7
NOISE = 1e-3
"""A step in q below this share of q* is taken for rounding inside the loss, not for a jump."""
_FEW = 4

_Tree = TypeVar("_Tree")


class Found(NamedTuple):
    """A candidate on a curve."""

    size: Scalar
    progress: Scalar
    is_root: Bool[Array, ""]
    limit: Scalar
    """If `size` settles for a share of a limit, a size at which that limit is met; else 0."""


@dataclass(frozen=True)
class Curve:
    """Candidate examples, indexed by a size in (0, reach], and the score they compete on."""

    gain: Callable[[Scalar, Number], Scalar]
    """q(size, nudge). A nudge of ±1 moves the student's score by the most that rounding could."""
    loss: Callable[[Scalar, Number], Scalar]
    """The student's loss, likewise. It has a kink where q has a jump."""
    score: Score
    reach: Scalar
    unbounded: Bool[Array, ""]
    """Only the number format sets `reach`."""
    detail: tuple[Scalar, Scalar]
    """The sizes between which the loss is expected to have its humps and jumps."""
    guesses: tuple[Scalar, Scalar]
    """The sizes of the roots that the squared and the absolute loss would have."""
    blur: Scalar
    """A nudge as a share of the residual. It grows from about ε to about 1 as w nears w*."""

    @property
    def tolerance(self) -> Scalar:
        return tolerance(self.blur)

    @property
    def window(self) -> tuple[Scalar, Scalar]:
        """log₂ of the ends of the detail that is within reach, at least 16 octaves apart."""
        tiny = jnp.finfo(self.reach.dtype).tiny
        top = jnp.log2(jnp.minimum(self.detail[1], self.reach))
        return jnp.minimum(jnp.log2(jnp.maximum(self.detail[0], tiny)), top - 16), top

    def safe_progress(self, size: Scalar) -> Scalar:
        """The progress that no rounding can spoil; its maximum stands off every jump."""
        return jnp.minimum(
            self.score.progress(self.gain(size, -1)), self.score.progress(self.gain(size, 1))
        )

    def is_root(self, size: Scalar, slack: Number = 0) -> Bool[Array, ""]:
        """Whether q = q* within rounding and `slack`, with no jump that rounding could cross."""
        best = self.score.best_gain
        solves = jnp.abs(self.gain(size, 0) - best) <= best * (self.tolerance + slack)
        spread = jnp.abs(self.gain(size, 1) - self.gain(size, -1))
        return solves & (spread <= best * (NOISE + 16 * self.blur))

    def judge(self, size: Scalar, slack: Number = 0) -> Found:
        """`size` as a candidate. All roots make the same progress, whatever their rounding."""
        is_root = self.is_root(size, slack)
        most = self.score.most_progress(size.dtype)
        progress = jnp.where(is_root, most, self.safe_progress(size))
        return Found(size, progress, is_root, jnp.zeros_like(size))


def tolerance(blur: Scalar) -> Scalar:
    """The relative rounding error of q."""
    return 32 * epsilon(blur) + blur / 8


def is_edge(size: Scalar, reach: Scalar, tolerance: Scalar) -> Bool[Array, ""]:
    return size >= reach * (1 - tolerance)


def best_of(found: Found, tolerance: Scalar, stacked: _Tree) -> _Tree:
    """The entry of `stacked` for the best candidate. Ties go to the smallest, then the first."""
    most = jnp.max(found.progress)
    tied = jnp.where(
        jnp.any(found.is_root), found.is_root, found.progress >= most - jnp.abs(most) * tolerance
    )
    sizes: Float[Array, "n"] = jnp.where(tied, found.size, jnp.inf)
    wins = sizes <= jnp.min(sizes) * _SAME_SIZE
    if len(wins) > _FEW:
        return jax.tree.map(lambda leaf: leaf[jnp.argmax(wins)], stacked)

    def first(leaf: Array) -> Array:  # under `vmap`, an index would be a slow gather
        return reduce(lambda rest, i: jnp.where(wins[i], leaf[i], rest), places, leaf[0])

    places = range(len(wins))[::-1]
    return jax.tree.map(first, stacked)
