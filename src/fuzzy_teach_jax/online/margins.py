"""Checking a margin γ, and computing ⌊1/γ²⌋ despite rounding."""

import math
from typing import Any

import numpy as np

from ..core import checks
from ..core.checks import Number


def checked_margin(margin: Any) -> Number:
    """Check that a margin is in (0, 1]. A float32 is read as the decimal that it prints as."""
    value = checks.number("margin", margin)
    if checks.is_traced(value):
        return value
    if value > 1:
        raise ValueError(f"margin must lie in (0, 1], since all norms are at most 1, not {value}")
    return float(str(np.float32(value))) if np.asarray(margin).dtype == np.float32 else value


def inverse_square(margin: float) -> int:
    """Return ⌊1/γ²⌋, allowing for rounding in γ: plain floating point gives 99 for γ = 0.1."""
    return math.floor(min((1 + 2**-50) / margin / margin, 2**63))
