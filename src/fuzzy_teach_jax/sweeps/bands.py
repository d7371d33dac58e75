"""Statistics at each step, which chunks of runs add to."""

import numpy as np
from jaxtyping import Float, Int

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)

# Bins are 2.2% wide, so a quantile is within 1.1%. They run from 2⁻¹⁰⁰ (reported as 0) to 2⁶⁰.
# They are 8 times finer from 2⁻⁴ to 1, or a slow curve would be drawn as a staircase.
_OCTAVES = np.array([-100, -4, 0, 60])
_PLACES = np.cumsum([0, *(np.diff(_OCTAVES) * [32, 256, 32])])
_BINS = _PLACES[-1] + 1


def kept_steps(steps: int) -> Int[np.ndarray, "kept"]:
    """Every step up to 512, then steps about 1% apart, and the last."""
    if steps <= 512:
        return np.arange(steps + 1)
    later = np.geomspace(512, steps, 2 + int(np.log(steps / 512) / 0.01)).round().astype(int)
    return np.union1d(np.arange(512), later)


class Bands:
    """Quantiles of ‖δ_t‖/‖δ₀‖, from a histogram."""

    def __init__(self, kept: Int[np.ndarray, "kept"]) -> None:
        self._kept = kept
        self._counts = np.zeros((len(kept), _BINS), np.int64)

    def add(self, distance: Float[np.ndarray, "runs steps+1"]) -> None:
        """Count more runs. One that starts on its target has no relative distance."""
        distance = distance[distance[:, 0] > 0][:, self._kept]
        with np.errstate(divide="ignore"):
            octaves = np.log2(distance) - np.log2(distance[:, :1])
        bins = np.rint(np.interp(octaves, _OCTAVES, _PLACES)).astype(np.intp)
        bins += _BINS * np.arange(len(self._kept))
        self._counts += np.bincount(bins.ravel(), minlength=self._counts.size).reshape(-1, _BINS)

    def quantiles(self) -> Float[np.ndarray, "quantiles kept"]:
        """For each share, the least value that at least that share of the runs do not exceed."""
        below = self._counts.cumsum(axis=1)
        total = below[0, -1]
        bins = np.array([(below < share * total).sum(axis=1) for share in QUANTILES])
        values = np.where(bins > 0, np.exp2(np.interp(bins, _PLACES, _OCTAVES)), 0)
        return values if total else np.full_like(values, np.nan)


class Means:
    """The mean of a measure over the runs."""

    def __init__(self, kept: Int[np.ndarray, "kept"]) -> None:
        self._kept, self._count = kept, 0
        self._mean, self._squares = np.zeros((2, len(kept)))

    def add(self, curves: Float[np.ndarray, "runs steps+1"]) -> None:
        """Chan's update, which sums squares about the means and so loses no digits."""
        values = curves[:, self._kept].astype(float)
        share = len(values) / (self._count + len(values))
        with np.errstate(invalid="ignore"):  # a run that diverged may have an infinite loss
            shift = values.mean(axis=0) - self._mean
            self._squares += len(values) * values.var(axis=0) + self._count * share * shift**2
            self._mean += share * shift
        self._count += len(values)

    def mean_and_error(self) -> tuple[Float[np.ndarray, "kept"], Float[np.ndarray, "kept"]]:
        """The standard error of a single run is NaN."""
        return self._mean, np.sqrt(self._squares / (self._count * (self._count - 1) or np.nan))
