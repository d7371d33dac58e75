"""Checking a formula's arguments, and making them float64 NumPy arrays that broadcast."""

from typing import Any

import numpy as np
from jaxtyping import Float

from ..core import checks

Numbers = Float[np.ndarray, "*n"]


def numbers(name: str, value: Any, *, zero: bool = False) -> Numbers:
    """Check that the values are positive and finite, or also 0 if `zero` is set."""
    if checks.is_traced(value):
        raise ValueError(f"{name} is traced, but ft.theory works on concrete numbers")
    array = np.asarray(checks.real_array(name, value), np.float64)
    if array.size:
        checks.numbers(name, array, zero=zero, most_axes=array.ndim)
    return array


def intervals(low: Any, high: Any) -> tuple[Numbers, Numbers]:
    """Check that 0 ≤ low ≤ high, and broadcast the two together."""
    low, high = np.broadcast_arrays(numbers("low", low, zero=True), numbers("high", high))
    if low.size:
        checks.intervals(low, high, most_axes=low.ndim)
    return low, high
