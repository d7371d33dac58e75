"""The bins that distances are counted in, and the values that those bins stand for.

`side` is −½, 0 or ½ for a bin's lower edge, its middle or its upper edge.
"""

import math

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ..core.vectors import to_bits

# The bins of relative distances are 2.2% wide, so a quantile is within 1.1%. They run from 2⁻¹⁰⁰
# (reported as 0) to 2⁶⁰. They are 8 times finer from 2⁻⁴ to 1, or a slow curve would be drawn as a
# staircase.
_OCTAVES = np.array([-100, -4, 0, 60])
_COARSE, _FINE = 32, 256
_PLACES = np.cumsum([0, *(np.diff(_OCTAVES) * [_COARSE, _FINE, _COARSE])])
BINS = int(_PLACES[-1]) + 1

_FRACTION_BITS = 11  # A final distance's bin is its float, cut to this many bits of the fraction.


def of_ratios(logs: Float[Array, "*shape"]) -> Int[Array, "*shape"]:
    """Return the bin of each ‖δₜ‖/‖δ₀‖, from its logarithm."""
    octaves = (logs * (1 / math.log(2))).clip(*_OCTAVES[[0, -1]].tolist())
    fine = octaves.clip(*_OCTAVES[1:3].tolist())
    places = jnp.rint(_COARSE * octaves + (_FINE - _COARSE) * fine)
    return places.astype(jnp.int32) + int(_PLACES[2])


def ratio_of(bins: np.ndarray, side: np.ndarray) -> np.ndarray:
    return np.where(bins + side > 0, np.exp2(np.interp(bins + side, _PLACES, _OCTAVES)), 0)


def of_distances(distances: Float[Array, "runs"]) -> tuple[Int[Array, "runs"], int]:
    """Return each distance's bin among those of its own precision, and the number of bins."""
    bins = to_bits(distances) >> _dropped_bits(distances.dtype)
    return bins.astype(jnp.int32), 2 ** (jnp.finfo(distances.dtype).nexp + _FRACTION_BITS)


def in_float64(bins: Int[np.ndarray, "n"], dtype: np.dtype) -> Int[np.ndarray, "n"]:
    """Renumber bins of distances in `dtype` as those of float64, which is what tallies hold."""
    edges = (bins.astype(f"i{dtype.itemsize}") << _dropped_bits(dtype)).view(dtype)
    return edges.astype(float).view(np.int64) >> _dropped_bits(np.dtype(float))


def distance_of(bins: np.ndarray, side: np.ndarray) -> np.ndarray:
    dropped = _dropped_bits(np.dtype(float))
    bits = (bins << dropped) + ((side + 0.5) * 2**dropped).astype(np.int64)
    return np.where(bins > 0, bits.view(float), 0)


def _dropped_bits(dtype: np.dtype) -> int:
    return np.finfo(dtype).nmant - _FRACTION_BITS
