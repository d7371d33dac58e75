"""All the lines of one loss, as a family with one parameter.

Put D = a − b, r = s·D and κ = b/D. For a plain student whose labels are not free,

    q·D² = Φ(r; κ) = r·ℓ′((1 + κ)·r, label(κ·r)).

So the shape of q depends on the loss and on κ alone. The rates and D set the level q*·D² that a
root must reach, and the radius cuts the curve off at |r| = R·D.

Peaks move quickly where a, b or D nears 0. So κ is split into three sectors, in each of which
(a, b) is a sum of two fixed directions with weights p, n ≥ 0, and the grid is even in log(n/p):

    sector  signs        p    n     (a, b)
    0       0 ≤ b < a    D    b     p·(1, 0) + n·(1, 1)
    1       b < 0 < a    a    −b    p·(1, 0) + n·(0, −1)
    2       b < a ≤ 0    D    −a    p·(0, −1) + n·(−1, −1)
"""

from collections.abc import Hashable
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ..core import checks
from ..core.checks import Scalar
from ..core.identity import Identity
from ..core.jaxprs import contents
from ..core.vectors import to_bits
from ..students import Student
from ..students.identities import loss_identity
from .line import Line
from .score import WorstCase

PER_OCTAVE = 4
"""The steps of n/p in each factor of 2. Two bits of its mantissa count them."""


class Family(eqx.Module):
    """A student's loss and activation, with a kind of label and a precision."""

    student: Student
    labels: str = eqx.field(static=True)
    dtype: np.dtype = eqx.field(static=True)

    @property
    def numbers(self) -> Hashable:
        """The values of its parameters, which tell apart families that have the same code."""
        return contents(self)

    @property
    def identity(self) -> Identity:
        return loss_identity(self.student, self.dtype)

    @property
    def is_traced(self) -> bool:
        """Whether an outer trace reaches the loss, through a parameter or a closure."""
        return checks.is_traced(self) or self.identity.is_traced

    def has(self, line: Line) -> bool:
        """Say whether `line` is of this family, judging by its code and not by its numbers."""
        ours, theirs = (
            (jax.tree.structure((one.student.loss, one.student.activation)), one.labels)
            for one in (self, line)
        )
        return line.has_gain and line.a.dtype == self.dtype and bool(ours == theirs)

    def line(self, sector: Int[Array, ""], p: Scalar, n: Scalar) -> Line:
        """Return the line with the weights p and n in a `sector` of the module's table."""
        a = jnp.select([sector == 0, sector == 1], [p + n, p], -n)
        b = jnp.select([sector == 0, sector == 1], [n, -n], -(p + n))
        distance, endless = jnp.where(sector == 1, p + n, p), jnp.full_like(p, jnp.inf)
        unused = WorstCase(1.0, 1.0)
        return Line(self.student, unused, self.labels, endless, endless, a, b, distance, p + n)

    @property
    def ratios(self) -> Float[np.ndarray, "ratios"]:
        """The values of n/p that are surveyed: 0, and then from ε to 1/ε."""
        octaves = np.finfo(self.dtype).nmant
        powers = np.exp2(np.arange(-octaves, octaves))[:, None]
        steps = (powers * (1 + np.arange(PER_OCTAVE) / PER_OCTAVE)).ravel()
        return np.concatenate([[0], steps, [2.0**octaves]]).astype(self.dtype)

    def locate(self, line: Line) -> "Place":
        """Find where `line` lies in the grid. The ratio's bits give its index without a log."""
        a, b, count = line.a, line.b, len(self.ratios)
        sector = jnp.where(b >= 0, 0, jnp.where(a > 0, 1, 2)).astype(jnp.int32)
        p, n = jnp.where(sector == 1, a, line.distance), jnp.abs(jnp.where(sector == 2, a, b))
        half_steps = octave_steps(n / p, 2 * PER_OCTAVE, -np.finfo(self.dtype).nmant)

        def row(half_steps: Int[Array, ""]) -> Int[Array, ""]:
            steps = jnp.clip((half_steps >> 1) + 1, 1, count - 1)
            return sector * count + jnp.where(n == 0, 0, steps)

        return Place(sector, p, n, row(half_steps), row(half_steps + 1))


class Place(NamedTuple):
    """A line's coordinates in its family."""

    sector: Int[Array, ""]
    p: Scalar
    n: Scalar
    below: Int[Array, ""]
    """The index of the surveyed line at or just below its n/p."""
    nearest: Int[Array, ""]


def octave_steps(value: Scalar, per_octave: int, first_octave: int) -> Int[Array, ""]:
    """Count the steps from 2^`first_octave` to `value`, with `per_octave` equal ones an octave."""
    info = np.finfo(value.dtype)
    steps = to_bits(value) >> (info.nmant - per_octave.bit_length() + 1)
    return steps.astype(jnp.int32) - (info.maxexp - 1 + first_octave) * per_octave
