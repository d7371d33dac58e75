"""Checks of users' arguments. Each returns the value in the form the library keeps.

A traced value cannot be compared, so only its shape is checked.
"""

import math
from collections.abc import Collection
from difflib import get_close_matches
from numbers import Real
from typing import Any, TypeVar

import jax
import numpy as np
from jaxtyping import Array, Float

Scalar = Float[Array, ""]
Number = float | Scalar

_Part = TypeVar("_Part")


class EmptyIntervalError(ValueError):
    """low > high. It has its own class because a sweep masks such cells."""


def is_traced(tree: Any) -> bool:
    """Whether an outer `jit`, `vmap` or `grad` is tracing any leaf of `tree`."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def number(
    name: str, value: Any, *, zero: bool = False, infinite: bool = False, negative: bool = False
) -> Number:
    """A positive, finite number; `zero`, `infinite` and `negative` admit those too."""
    if isinstance(value, jax.Array | np.ndarray):
        if value.shape:
            raise ValueError(f"{name} must be one number, but has shape {value.shape}")
        if isinstance(value, jax.core.Tracer):
            return value
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, Real):
        raise ValueError(f"{name} must be a number, not {value!r}")
    value = float(value)
    if math.isnan(value):
        raise ValueError(f"{name} is NaN")
    if (value < 0 and not negative) or (value == 0 and not zero):
        wanted = "non-zero" if negative else "0 or more" if zero else "positive"
        raise ValueError(f"{name} must be {wanted}, not {value:g}")
    if math.isinf(value) and not infinite:
        raise ValueError(f"{name} must be finite")
    return value


def interval(low: Any, high: Any, *, zero: bool = False) -> tuple[Number, Number]:
    """0 < low ≤ high; `zero` admits low = 0."""
    low, high = number("low", low, zero=zero), number("high", high)
    if not is_traced((low, high)) and low > high:
        raise EmptyIntervalError(f"low ({low}) must not exceed high ({high})")
    return low, high


def flag(name: str, value: Any) -> bool:
    """True or False, and nothing that merely passes for one."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be true or false, not {value!r}")
    return bool(value)


def count(name: str, value: Any, least: int = 0, most: int = 2**63 - 1) -> int:
    """A whole number from `least` to `most`. A float such as 1e6 counts as one."""
    if is_traced(value):
        raise ValueError(f"{name} sets a shape, so it must be static under jit, vmap and grad")
    if isinstance(value, jax.Array | np.ndarray) and not value.shape:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, Real) or value % 1 != 0:
        raise ValueError(f"{name} must be a whole number, not {value!r}")
    whole = int(math.floor(value))  # noqa: RUF046 (NumPy's integers floor to themselves)
    if whole < least:
        raise ValueError(f"{name} must be at least {least}, not {whole}")
    if whole > most:
        raise ValueError(f"{name} must be at most {most:,}, not {whole:,}")
    return whole


def real_array(name: str, value: Any) -> Any:
    """`value` as a NumPy or JAX array of real numbers, not copied if it is one already."""
    if is_traced(value):
        value = jax.numpy.asarray(value)
    elif not isinstance(value, jax.Array):
        try:
            value = np.asarray(value)
        except ValueError:
            raise ValueError(f"{name} has rows of different lengths") from None
    if value.dtype.kind not in "iuf":
        raise ValueError(f"{name} must hold real numbers, but its dtype is {value.dtype}")
    return value


def choice(name: str, value: Any, options: Collection[str]) -> str:
    """One of `options`."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"unknown {name} {value!r}; {suggest(str(value), options)}")
    return value


def suggest(word: str, options: Collection[str]) -> str:
    """Advice for a word that is none of `options`."""
    if close := get_close_matches(word.lower(), options, n=1):
        return f"did you mean {close[0]!r}?"
    return f"the choices are {', '.join(options)}"


def part(name: str, value: Any, kind: type[_Part]) -> _Part:
    """An instance of `kind`."""
    if not isinstance(value, kind):
        module = kind.__module__.split(".")[1]
        raise ValueError(
            f"{name} must be an instance of ft.{module}.{kind.__name__}, not {value!r}"
        )
    return value
