"""Confidence intervals."""

import math

import numpy as np
from jaxtyping import ArrayLike, Float

from . import checks


def mean_interval(values: Float[ArrayLike, "runs"], level: float = 0.95) -> tuple[float, float]:
    """Student's interval for the mean of independent runs. One run gives the whole line."""
    from scipy.special import stdtrit  # not at the top, since it is slow to import

    if not checks.number("level", level) < 1:
        raise ValueError(f"level must be below 1, such as 0.95, not {level}")
    sample = np.asarray(values, float).ravel()
    if len(sample) < 2:
        return -math.inf, math.inf
    half = stdtrit(len(sample) - 1, (1 + level) / 2) * sample.std(ddof=1) / len(sample) ** 0.5
    return float(sample.mean() - half), float(sample.mean() + half)
