"""A config written as a dict: its Python objects get names, so that it reads like a TOML one."""

import dataclasses
from collections.abc import Mapping
from functools import partial
from os import PathLike, fspath
from typing import Any

import equinox as eqx
import numpy as np

from .. import checks
from .catalogue import ARRAY_KEYS, ROLES, Catalogue, plain
from .ranges import MOST_CELLS


def as_toml(value: Any, catalogue: Catalogue, key: str = "", where: str = "") -> Any:
    """`value`, which stands at `key` of the table `where`, as tables, lists, numbers and text."""
    role = where if key == "kind" else key
    if isinstance(value, Mapping):
        table = {}
        for name, one in value.items():
            if not isinstance(name, str):
                raise ValueError(f"the keys of a config are text, not {name!r}")
            if plain(name) in ARRAY_KEYS and key and _is_table(one):  # a row for each run
                table["file"] = catalogue.named(name, checks.real_array(name, one))
            elif one is not None:
                table[name] = as_toml(one, catalogue, plain(name), key)
        return table
    if role in ("start", "target") and _is_table(value):
        return as_toml({"values": value}, catalogue, key, where)
    if role == "data" and isinstance(value, tuple) and len(value) == 2 and _is_table(value[0]):
        return catalogue.named("arrays", partial(lambda: value))
    if isinstance(value, range) or hasattr(value, "__array__"):
        if key not in (*ARRAY_KEYS, "start", "target", "each") and _count(value) > MOST_CELLS:
            raise ValueError(f"{key} has {_count(value):,} values and the limit is {MOST_CELLS:,}")
        value = np.asarray(value).tolist()
    if isinstance(value, list | tuple) and not hasattr(value, "_fields"):
        return [as_toml(one, catalogue, key, where) for one in value]
    if isinstance(value, PathLike):
        return fspath(value)
    if isinstance(value, str | int | float):
        return value
    if role not in ROLES:
        raise ValueError(f"{key} takes numbers or text, not {value!r}")
    built_in = (name for name, kind in ROLES[role].kinds.items() if kind is value)
    return next(built_in, None) or catalogue.named(_name(value), value)


def _is_table(value: Any) -> bool:
    return getattr(value, "ndim", 0) == 2


def _count(values: Any) -> int:
    return len(values) if isinstance(values, range) else np.size(values)


def _name(value: Any) -> str:
    """A function's own name, or a part's class with its numbers."""
    if isinstance(value, partial):
        return _name(value.func) + _listed(value.keywords)
    if isinstance(value, eqx.Module):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return type(value).__name__ + _listed(fields)
    return getattr(value, "__name__", type(value).__name__).strip("<>")


def _listed(settings: Mapping[str, Any]) -> str:
    numbers = [f"{k}={v:g}" for k, v in settings.items() if type(v) in (int, float)]
    return f"({', '.join(numbers)})" if numbers else ""
