"""The survey of one line: its shortest roots, its peaks and any limit of its gain."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ..core.checks import Scalar
from ..core.conditionals import Flag
from ..core.vectors import epsilon
from . import samples
from .curve import SAME_LENGTH
from .line import Line
from .local import pattern_search
from .samples import Marks, Samples
from .survey import LEVEL_OCTAVES, LEVELS_PER_OCTAVE

HIGHEST_LEVEL = 2.0**LEVEL_OCTAVES


class Peaks(NamedTuple):
    """The highest local maxima of q, over both signs and all labels."""

    s: Float[Array, "peaks"]
    """The signed length of each, or 0 for an empty place."""
    y: Float[Array, "peaks"]
    gain: Float[Array, "peaks"]


class Profile(NamedTuple):
    """The survey's findings on one line, scaled to p + n = 1. See `Survey` for other fields."""

    roots: Float[Array, "2 levels"]
    peaks: Peaks
    horizon: Scalar
    """The largest s that is safely short of any false slope."""
    settled: Scalar
    """The s to use for the highest peak when there is no radius: the start of any plateau."""
    plateau: Scalar
    rest: Float[Array, "2"]
    is_exhaustive: Flag


def profile_of(line: Line, points: int, most_peaks: int) -> Profile:
    """Sample one line, for both signs and each label, and keep what can hold the best example."""
    (signs, labels), scale, error = line.half_lines, line.scale, line.tolerance
    whole = line.half_line(signs[0], labels[0])
    s = samples.grid(whole, points)

    def gains_at(s: Scalar) -> Float[Array, "half_lines"]:
        gains = jax.vmap(lambda *side: line.half_line(*side).gain(s))(signs, labels) * scale**2
        return jnp.where(jnp.isfinite(gains), gains, -jnp.inf)

    def height(s: Scalar) -> Scalar:
        return jnp.max(gains_at(s))

    def side_of(gains: Float[Array, "half_lines"], tie: Scalar | float) -> Int[Array, ""]:
        """Return the first half-line whose gain is the highest, within the relative `tie`."""
        return jnp.argmax(gains >= jnp.max(gains) / (1 + tie + 8 * error))

    is_false = jax.vmap(lambda *side: samples.has_false_slope(line.half_line(*side), s))(
        signs, labels
    ).any(axis=0)
    horizon = jnp.min(jnp.where(is_false, s / 2, whole.reach))
    gains = jax.vmap(gains_at, out_axes=1)(s)
    real = jnp.where(is_false, -jnp.inf, jnp.max(gains, axis=0))
    heights = jnp.where(s <= horizon, real, -jnp.inf)
    record = jax.lax.cummax(heights)

    roots, passed = _first_crossings(s, heights, record)
    side = jax.vmap(lambda gains: side_of(gains, SAME_LENGTH**2 - 1), 1)(gains)[passed]
    roots = jnp.stack([signs[side] * roots * scale, labels[side]])

    # A peak that is clearly lower than something before it is never the best example. A plateau
    # counts as one peak, at its end, whatever ripples rounding leaves on it.
    is_level, least, limit = samples.plateau(height, s, heights, record[-1], error)
    index = np.arange(len(s), dtype=np.int32)
    end = jnp.max(jnp.where(heights >= record[-1] * (1 - error), index, 0))
    is_peak = samples.is_peak(heights) & (heights > record * 0.75) & (heights > 0)
    is_peak = jnp.where(is_level & (s >= least), index == end, is_peak)
    # Ripples on a rising curve are ignored too, at residuals so small that a loss like σ(z) − y
    # suffers cancellation.
    is_clear = s * line.distance > epsilon(s) ** 0.45
    is_peak &= is_clear | (record[np.minimum(index + 16, len(s) - 1)] < 1.1 * heights)
    places = samples.highest(jnp.where(is_peak, heights, 0), most_peaks)

    def peak(i: Int[Array, ""]) -> Peaks:
        top, _ = pattern_search(height, s[i], samples.spacing(s, i), horizon, jnp.bool_(True))
        top = jnp.where(is_level & (i == end), s[i], top)
        side = side_of(gains := gains_at(top), epsilon(top) ** 0.5)
        found = signs[side] * top * scale, labels[side], gains[side]
        return Peaks(*(jnp.where(is_peak[i], number, 0) for number in found))

    peaks = jax.vmap(peak)(places)
    is_listed = jnp.any(index[:, None] == places[None], axis=1)
    is_rest = (is_peak & ~is_listed) | ((s > horizon) & (real > 0))
    rest = jnp.max(jnp.where(is_rest, real, 0)), jnp.min(jnp.where(is_rest, s, jnp.inf)) * scale
    settled = jnp.where(is_level, jnp.sign(peaks.s[0]) * least * scale, peaks.s[0])
    plateau = jnp.where(is_level, jnp.maximum(limit / least, 1), 0)
    is_exhaustive = ~jnp.any(is_peak & ~is_listed) & (rest[0] <= jnp.maximum(record[-1], 0) / 2)
    is_exhaustive &= ~jnp.any(_jumps_up(s, record, error) & is_clear & (heights < HIGHEST_LEVEL))
    return Profile(roots, peaks, horizon * scale, settled, plateau, jnp.stack(rest), is_exhaustive)


def _jumps_up(s: Samples, heights: Samples, error: Scalar) -> Marks:
    """Mark the samples to which log q rises far more steeply than just before and after."""
    rises = jnp.diff(jnp.log(jnp.maximum(heights, jnp.finfo(s.dtype).tiny)))
    gaps = jnp.diff(jnp.log(s))
    beside = jnp.pad(jnp.maximum(rises / gaps, 0), 1, mode="edge")
    expected = jnp.maximum(beside[:-2], beside[2:]) * gaps
    return jnp.pad(rises > 1.5 * expected + 0.005 + 8 * error, (1, 0))


def _first_crossings(
    s: Samples, heights: Samples, record: Samples
) -> tuple[Float[Array, "levels"], Int[Array, "levels"]]:
    """Find where the curve first reaches each level.

    Returns:
        s/√level at that point, or 0 if there is none, and the index of the next sample.
    """
    steps = 1 + (np.arange(LEVELS_PER_OCTAVE) + 0.5) / LEVELS_PER_OCTAVE
    levels = np.outer(np.exp2(np.arange(-LEVEL_OCTAVES, LEVEL_OCTAVES)), steps).ravel()
    levels = levels.astype(s.dtype)
    after = jnp.clip(jnp.searchsorted(record, levels), 1, len(s) - 1)
    # Between two samples q is interpolated as a power of s, which it is in the grid's sparse tails.
    x, y = jnp.log2(s), jnp.log2(heights)
    share = jnp.nan_to_num((y[after] - np.log2(levels)) / (y[after] - y[after - 1]))
    root = jnp.exp2(x[after] - share * (x[after] - x[after - 1]) - np.log2(levels) / 2)
    return jnp.where(record[-1] >= levels, root, 0), after
