"""How parts and results show themselves, in a terminal or a notebook."""

import dataclasses
import inspect
from collections.abc import Mapping
from functools import partial
from typing import Any

import equinox as eqx
import jax
import numpy as np


class Summarised:
    """A result that a notebook shows by its `str`, a summary, and not by its `repr`."""

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        return {"text/plain": str(self)}


def described(value: Any) -> str:
    """Describe a part by its settings, a function by its name, and an array by its shape."""
    if isinstance(value, partial):
        return described(value.func) + _listed(value.keywords)
    if isinstance(value, eqx.Module):
        return type(value).__name__ + (_listed(_settings(value)) or "()")
    if eqx.is_array(value):
        is_number = not value.shape and not isinstance(value, jax.core.Tracer)
        if is_number and jax.dtypes.issubdtype(value.dtype, np.number):
            return str(value)
        return f"{value.dtype}{list(value.shape)}"
    if isinstance(value, float):
        return f"{value:.12g}"
    if isinstance(value, int | str | None):
        return repr(value)
    if type(value) in (list, tuple):
        return f"[{', '.join(map(described, value))}]"
    if str(getattr(value, "__module__", "")).startswith("optax.schedules"):
        # Optax calls every one of them `schedule`, so the maker's name says more.
        return str(getattr(value, "__qualname__", "schedule")).partition(".")[0]
    return getattr(value, "__name__", type(value).__name__).strip("<>")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    """Format a time to two digits at most, in the unit that suits it."""
    units = (("days", 86_400), ("h", 3600), ("min", 60))
    unit, size = next((one for one in units if seconds >= 1.5 * one[1]), ("s", 1))
    return f"{max(float(f'{seconds / size:.2g}'), 0.1):,.{int(seconds / size < 9.95)}f} {unit}"


def _settings(part: eqx.Module) -> dict[str, Any]:
    """Return the constructor's arguments that `part` stores and that differ from their defaults.

    If it does not store them all, the fields that it derived are included too.
    """
    taken = inspect.signature(type(part)).parameters
    defaults = {name: one.default for name, one in taken.items() if hasattr(part, name)}
    if len(defaults) < len(taken):
        made = (field.name for field in dataclasses.fields(part) if field.repr)
        defaults = {name: None for name in made if name not in taken} | defaults
    return {
        name: getattr(part, name)
        for name, default in defaults.items()
        if eqx.tree_equal(getattr(part, name), default) is not True
    }


def _listed(settings: Mapping[str, Any]) -> str:
    listed = ", ".join(f"{name}={described(value)}" for name, value in settings.items())
    return listed and f"({listed})"
