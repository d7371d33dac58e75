"""Confidence intervals. SciPy is imported where it is used, since that is slow."""

import math
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np
from jaxtyping import ArrayLike, Float, Int

from . import checks

_TAIL = 0.025


def mean_interval(values: Float[ArrayLike, "runs"], level: float = 0.95) -> tuple[float, float]:
    """Return Student's t interval for the mean of independent runs. For one run it is unbounded."""
    if not checks.number("level", level) < 1:
        raise ValueError(f"level must be below 1, such as 0.95, not {level}")
    sample = np.asarray(values, float).ravel()
    if len(sample) < 2:
        return -math.inf, math.inf
    half = half_width(len(sample) * sample.var(), len(sample), level)
    return float(sample.mean() - half), float(sample.mean() + half)


def half_width(squares: Any, runs: int, level: float = 0.95) -> Any:
    """Return the half-width of Student's t interval, from the sum of squares about the mean."""
    from scipy.special import stdtrit

    if runs < 2:
        return np.full_like(squares, np.inf, float)
    return stdtrit(runs - 1, (1 + level) / 2) * np.sqrt(squares / runs / (runs - 1))


def share_interval(counts: Int[np.ndarray, "*shape"], runs: int) -> Float[np.ndarray, "*shape 2"]:
    """Return the exact 95% Clopper–Pearson interval of a proportion, valid at a count of 0 too."""
    from scipy.special import betaincinv

    low = betaincinv(np.maximum(counts, 1), runs - counts + 1, _TAIL)
    high = betaincinv(counts + 1, np.maximum(runs - counts, 1), 1 - _TAIL)
    return np.stack([np.where(counts > 0, low, 0), np.where(counts < runs, high, 1)], axis=-1)


@lru_cache(maxsize=256)
def quantile_ranks(share: float, runs: int) -> tuple[int, int, int]:
    """Return the ranks of a quantile's lower bound, estimate and upper bound.

    The bounds form a 95% confidence interval for any distribution. Ranks count from 1. With too few
    runs for a bound, its rank is 0 or `runs` + 1.
    """
    from scipy.stats import binom

    low, high = binom.ppf([_TAIL, 1 - _TAIL], runs, share)
    return int(low), math.ceil(Fraction(str(share)) * runs), int(high) + 1
