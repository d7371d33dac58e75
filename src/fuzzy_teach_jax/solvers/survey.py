"""The tables that are made of a loss before the first step, and how a step reads them.

`surveying.py` fills the tables. Their lengths and gains are those of a line with p + n = 1, in the
coordinates of `family.py`. A line `scale` times as large has s/scale and q/scale².
"""

from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from ..core.checks import Scalar
from ..core.conditionals import Flag
from ..core.fusion import computed_once
from ..core.gradients import select
from ..core.loops import batched_like, few_times
from ..core.vectors import epsilon
from .family import Family, octave_steps
from .line import Line

LEVEL_OCTAVES, LEVELS_PER_OCTAVE = 32, 8
"""Roots are listed for q* from 2⁻³² to 2³², at this many levels in each factor of 2."""


class Maximum(NamedTuple):
    """The example of highest gain on one line, among the edges and the listed peaks."""

    s: Scalar
    y: Scalar
    gain: Scalar
    is_plateau: Flag
    """Whether q levels off here, so that there is no peak to polish."""
    limit_ratio: Scalar
    """The ratio of `Solution.limit` to s. It is 0 unless q only approaches its plateau."""
    is_complete: Flag
    """Whether the list is sure to hold the highest gain."""


class Survey(eqx.Module):
    """For each κ of a grid: the shortest root of each level, and the highest local maxima of q.

    A maximum at a fixed ⟨w, x⟩, ⟨w*, x⟩ or residual has 1/s linear in (p, n). So a maximum is
    stored as the two coefficients of 1/s = f·p + g·n. That is exact for those three kinds, to which
    most jumps belong, and a chord between neighbouring κ for the others.
    """

    family: Family
    roots: tuple[Float[Array, "lines levels"], ...]
    """The signed s/√q*, which is 0 if there is no root, and the label."""
    maxima: tuple[Float[Array, "maxima 2 lines"], ...]
    """The coefficients f and g and the label of each candidate, with and without a radius.

    The ends of the half-lines come first, which a radius turns into edges. The peaks follow, in
    descending order.
    """
    plateau: Float[Array, "lines"]
    """How q levels off at the highest peak, without a radius.

    It is 0 if q does not level off, 1 if q attains that level, and otherwise `Maximum.limit_ratio`.
    """
    rest: tuple[Float[Array, "lines"], ...]
    """The highest gain, and the least s, of the peaks that are not listed."""
    is_exhaustive: bool = eqx.field(static=True, default=False)
    """Whether no step needs a scan.

    That holds if every peak is listed and q never jumps up, leaving aside lines near the rounding
    floor and gains above the listed levels.
    """

    def root(self, line: Line) -> tuple[Scalar, Scalar]:
        """Estimate the shortest root s of Eq. 14, and its label. s is 0 if there is none."""
        best, levels = jnp.asarray(line.score.best_gain, line.a.dtype), self.roots[0].shape[1]
        level = octave_steps(best * line.scale**2, LEVELS_PER_OCTAVE, -LEVEL_OCTAVES)
        place = self.family.locate(line).nearest * levels + jnp.clip(level, 0, levels - 1)
        s, y = _entries(self.roots, computed_once(place))
        return s * jnp.sqrt(best), y

    def maximum(self, line: Line) -> Maximum:
        """Pick the best of the edges and the listed peaks, by their gains on the real curve."""
        sector, p, n, row, _ = self.family.locate(line)
        (count, _, lines), edges = self.maxima[0].shape, len(line.half_lines[0])
        unit, unbounded = 1 / (p + n), jnp.isinf(line.radius)
        row, p, n, rounding_margin, unit, reach = computed_once(
            (row, p * unit, n * unit, line.rounding_margin * unit, unit, line.reach)
        )
        Best = tuple[Scalar, Scalar, Int[Array, ""]]

        def listed(k: Int[Array, ""]) -> list[Scalar]:
            return _entries(self.maxima, (2 * k + unbounded.astype(k.dtype)) * lines + row)

        def consider(k: Int[Array, ""], best: Best) -> Best:
            f, g, chosen = listed(k)
            inverse = f * p + g * n
            # If the maximum is at a jump, this margin keeps the rounding of a from crossing it.
            margin = 1.25 * jnp.abs(jnp.where(sector == 2, f - g, f)) * rounding_margin
            size = jnp.abs(inverse) * (1 + 16 * epsilon(f)) + jnp.minimum(margin, jnp.abs(inverse))
            s = jnp.sign(inverse) * jnp.minimum(unit / size, reach)
            gain = line.gain(s, line.label(s, chosen))
            # A peak whose slope has overflowed may hide a root.
            gain = jnp.where(jnp.isnan(gain) & (k >= edges), jnp.inf, gain)
            wins = jnp.minimum(gain, line.score.best_gain) > best[1] * (1 + line.tolerance)
            return computed_once(select(wins & (s != 0), (s, gain, k), best))

        zero = jnp.zeros_like(line.a)
        first = batched_like(unit, (zero, zero, jnp.int32(0)))
        s, gain, k = few_times(count, consider, first)

        rest_gain, rest_s = _entries(self.rest, row)
        beats_the_rest = gain * (1 + 8 * line.tolerance) >= rest_gain * unit * unit
        is_complete = beats_the_rest | ((gain > 0) & (line.radius <= rest_s * unit))
        is_complete &= (gain > 0) | (rest_gain == 0)
        (plateau,) = _entries((self.plateau,), row)
        y = jnp.where(gain > 0, listed(k)[2], 0)
        plateau = jnp.where(unbounded & (k == edges), plateau, 0)
        return Maximum(s, y, gain, plateau > 0, jnp.where(plateau > 1, plateau, 0), is_complete)


def _entries(tables: tuple[Array, ...], place: Int[Array, ""]) -> list[Scalar]:
    """Read each table at `place`.

    Each gather has its own kernel, so that what follows vectorises.
    """
    options: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}
    return [computed_once(table.ravel().at[place].get(**options)) for table in tables]
