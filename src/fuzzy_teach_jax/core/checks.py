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
    """Raised if low > high. It has its own class because a sweep masks such cells."""


def is_traced(tree: Any) -> bool:
    """Say whether an outer `jit`, `vmap` or `grad` is tracing any leaf of `tree`."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def unmasked(name: str, value: Any) -> Any:
    """Refuse an array with masked entries, since NumPy and JAX would ignore the mask."""
    leaves = jax.tree.leaves(value)
    if any(isinstance(leaf, np.ma.MaskedArray) and np.ma.is_masked(leaf) for leaf in leaves):
        raise ValueError(
            f"{name} has masked entries; leave them out, or give them values with .filled()"
        )
    return value


def number(
    name: str, value: Any, *, zero: bool = False, infinite: bool = False, negative: bool = False
) -> Number:
    """Check for a positive, finite number. `zero`, `infinite` and `negative` admit those too."""
    if isinstance(value, jax.Array | np.ndarray):
        if value.shape:
            raise ValueError(f"{name} must be one number, but has shape {value.shape}")
        if isinstance(value, jax.core.Tracer):
            return value
        value = unmasked(name, value).item()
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


def interval(low: Any, high: Any) -> tuple[Number, Number]:
    """Check the ends of an interval of rates: 0 ≤ low ≤ high, and high is positive."""
    low, high = number("low", low, zero=True), number("high", high)
    if not is_traced((low, high)) and low > high:
        raise EmptyIntervalError(f"low ({low}) must not exceed high ({high})")
    return low, high


def numbers(
    name: str, value: Any, *, zero: bool = False, negative: bool = False, most_axes: int = 2
) -> Any:
    """Check for a `number`, or an array of them with at most `most_axes` axes."""
    if not isinstance(value, list | tuple) and np.ndim(value) == 0:
        return number(name, value, zero=zero, negative=negative)
    array = real_array(name, value)
    if array.ndim > most_axes or array.size == 0:
        raise ValueError(f"{name} must be one number or one per student, not shape {array.shape}")
    if not is_traced(array):
        for extreme in (np.min, np.max):
            entry = extreme(np.asarray(array))
            number(f"every entry of {name}", entry, zero=zero, negative=negative)
    return array if array.dtype.kind == "f" else array.astype(float)


def together(**named: Any) -> list[Any]:
    """Broadcast the named numbers or arrays to one shape, and name them if that fails."""
    shapes = {name: np.shape(value) for name, value in named.items()}
    try:
        shape = np.broadcast_shapes(*shapes.values())
    except ValueError:
        listed = ", ".join(f"{name} has {shape}" for name, shape in shapes.items())
        raise ValueError(f"the shapes do not match: {listed}") from None
    xp: Any = jax.numpy if is_traced(named) else np
    return [xp.broadcast_to(value, shape) if shape else value for value in named.values()]


def intervals(low: Any, high: Any, *, most_axes: int = 2) -> list[Any]:
    """Check each entry of two arrays as an `interval`, and broadcast them to one shape."""
    low, high = together(
        low=numbers("low", low, zero=True, most_axes=most_axes),
        high=numbers("high", high, most_axes=most_axes),
    )
    if not is_traced((low, high)):
        worst = np.argmax(np.asarray(low) - np.asarray(high))
        interval(np.asarray(low).flat[worst], np.asarray(high).flat[worst])
    return [low, high]


def flag(name: str, value: Any) -> bool:
    """Check for True or False. Other values, such as 0 and 1, are refused."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be true or false, not {value!r}")
    return bool(value)


def count(name: str, value: Any, least: int = 0, most: int = 2**63 - 1) -> int:
    """Check for a whole number from `least` to `most`. A float such as 1e6 counts as one."""
    if is_traced(value):
        raise ValueError(f"{name} sets a shape, so it must be static under jit, vmap and grad")
    if isinstance(value, jax.Array | np.ndarray) and not value.shape:
        value = unmasked(name, value).item()
    if isinstance(value, bool) or not isinstance(value, Real) or value % 1 != 0:
        raise ValueError(f"{name} must be a whole number, not {value!r}")
    whole = int(math.floor(value))  # noqa: RUF046 (NumPy's integers floor to themselves)
    if whole < least:
        raise ValueError(f"{name} must be at least {least}, not {whole}")
    if whole > most:
        raise ValueError(f"{name} must be at most {most:,}, not {whole:,}")
    return whole


def real_array(name: str, value: Any) -> Any:
    """Return `value` as a NumPy or JAX array of real numbers, with no copy if it is one already."""
    if is_traced(unmasked(name, value)):
        value = jax.numpy.asarray(value)
    elif hasattr(value, "toarray"):
        raise ValueError(f"{name} is sparse; make it dense with .toarray()")
    elif isinstance(value, tuple) and hasattr(value, "notes"):
        raise ValueError(f"{name} is a whole data set; unpack it first, as in x, y = data")
    elif not isinstance(value, jax.Array):
        try:
            value = np.asarray(value)
        except ValueError:
            raise ValueError(f"{name} has rows of different lengths") from None
    if value.dtype.kind not in "iuf":
        is_one_object = value.dtype == object and not value.ndim
        advice = "; a model's flatten(params) makes one vector of a pytree" * is_one_object
        raise ValueError(f"{name} must hold real numbers, but its dtype is {value.dtype}{advice}")
    return value


def rows(x: Any) -> Any:
    """Check for a table of finite floats with an example in each row."""
    x = real_array("x", x)
    if x.ndim != 2 or x.size == 0:
        raise ValueError(f"x must have shape (rows, features) and not be empty, not {x.shape}")
    return finite_floats("x", x)


def labelled_rows(x: Any, y: Any) -> tuple[Any, Any]:
    """Check for a table of finite floats, and one finite label for each of its rows."""
    x, y = rows(x), real_array("y", y)
    if y.shape != x.shape[:1]:
        raise ValueError(f"x has {len(x)} rows, so y must have shape ({len(x)},), not {y.shape}")
    return x, finite_floats("y", y)


def examples(x: Any, y: Any) -> tuple[Any, Any]:
    """Check for finite inputs and as many labels, each of which may be an array of any shape."""
    x, y = real_array("x", x), real_array("y", y)
    if x.ndim < 2 or x.size == 0:
        raise ValueError(f"x must have shape (rows, features) and not be empty, not {x.shape}")
    if y.shape[:1] != x.shape[:1] or y.size == 0:
        wanted = f"({len(x)},) or ({len(x)}, outputs)"
        raise ValueError(f"x has {len(x)} rows, so y must have shape {wanted}, not {y.shape}")
    return finite_floats("x", x), finite_floats("y", y)


def finite_floats(name: str, array: Any) -> Any:
    """Return `array` in float32 or float64, and refuse it if an entry is not finite."""
    if not is_traced(array) and not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(array))[0].tolist()
        raise ValueError(f"{name}{place} is NaN or infinite")
    return array if array.dtype in (np.float32, np.float64) else array.astype(float)


def why_not_signs(y: Any) -> str | None:
    """Say why `y` does not consist of the labels −1 and +1, or return None if it does."""
    if is_traced(y) or not len(odd := np.flatnonzero(np.abs(np.asarray(y)) != 1)):
        return None
    return (
        f"this needs the labels −1 and +1, but y[{odd[0]}] is {np.ravel(y)[odd[0]]:g}; "
        "pick two classes with `classes` when loading, or turn 0 and 1 into 2·y − 1"
    )


def signs(y: Any) -> None:
    """Refuse labels other than −1 and +1, of which a margin loss would make nonsense."""
    if fault := why_not_signs(y):
        raise ValueError(fault)


def choice(name: str, value: Any, options: Collection[str]) -> str:
    """Check that `value` is one of `options`."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"unknown {name} {value!r}; {suggest(str(value), options)}")
    return value


def suggest(word: str, options: Collection[str]) -> str:
    """Suggest the option closest to a misspelt `word`, or list them all if none is close."""
    if close := get_close_matches(word.lower(), options, n=1):
        return f"did you mean {close[0]!r}?"
    return f"the choices are {', '.join(options)}"


def part(name: str, value: Any, kind: type[_Part]) -> _Part:
    """Check that `value` is an instance of `kind`."""
    if not isinstance(value, kind):
        module = kind.__module__.split(".")[1]
        raise ValueError(
            f"{name} must be an instance of ft.{module}.{kind.__name__}, not {value!r}"
        )
    return value
