"""Quantiles of ‖δ_t‖/‖δ₀‖ at each step, from a histogram that chunks of runs add to."""

import numpy as np
from jaxtyping import Float, Int

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)

# Bins are 2.2% wide, so a quantile is within 1.1%. They run from 2⁻¹⁰⁰ (reported as 0) to 2⁶⁰.
_PER_OCTAVE, _LOWEST, _HIGHEST = 32, -100, 60
_BINS = (_HIGHEST - _LOWEST) * _PER_OCTAVE + 1


def kept_steps(steps: int) -> Int[np.ndarray, "kept"]:
    """Every step up to 512, then steps about 1% apart, and the last."""
    if steps <= 512:
        return np.arange(steps + 1)
    later = np.geomspace(512, steps, 2 + int(np.log(steps / 512) / 0.01)).round().astype(int)
    return np.union1d(np.arange(512), later)


class Bands:
    def __init__(self, kept: Int[np.ndarray, "kept"]) -> None:
        self._kept = kept
        self._counts = np.zeros((len(kept), _BINS), np.int64)

    def add(self, distance: Float[np.ndarray, "runs steps+1"]) -> None:
        """Count more runs. One that starts on its target has no relative distance."""
        distance = distance[distance[:, 0] > 0][:, self._kept]
        with np.errstate(divide="ignore"):
            octaves = np.log2(distance) - np.log2(distance[:, :1])
        bins = np.rint((octaves.clip(_LOWEST, _HIGHEST) - _LOWEST) * _PER_OCTAVE).astype(np.intp)
        bins += _BINS * np.arange(len(self._kept))
        self._counts += np.bincount(bins.ravel(), minlength=self._counts.size).reshape(-1, _BINS)

    def quantiles(self) -> Float[np.ndarray, "quantiles kept"]:
        """For each share, the least value that at least that share of the runs do not exceed."""
        below = self._counts.cumsum(axis=1)
        total = below[0, -1]
        bins = np.array([(below < share * total).sum(axis=1) for share in QUANTILES])
        values = np.where(bins > 0, np.exp2(bins / _PER_OCTAVE + _LOWEST), 0)
        return values if total else np.full_like(values, np.nan)
