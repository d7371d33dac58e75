"""The arguments of a formula: float64 NumPy arrays that broadcast, so a grid is one call."""

from typing import Any

import numpy as np
from jaxtyping import Float

from ..core import checks

Numbers = Float[np.ndarray, "*n"]


def numbers(name: str, value: Any, *, zero: bool = False) -> Numbers:
    """Positive, finite numbers; `zero` admits 0."""
    if checks.is_traced(value):
        raise ValueError(f"{name} is traced, but ft.theory works on concrete numbers")
    array = np.asarray(checks.real_array(name, value), np.float64)
    if array.size:
        checks.numbers(name, array, zero=zero, most_axes=array.ndim)
    return array


def intervals(low: Any, high: Any) -> tuple[Numbers, Numbers]:
    """0 ≤ low ≤ high."""
    low, high = np.broadcast_arrays(numbers("low", low, zero=True), numbers("high", high))
    if low.size:
        checks.intervals(low, high, most_axes=low.ndim)
    return low, high
