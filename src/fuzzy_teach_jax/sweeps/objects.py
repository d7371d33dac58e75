"""Reading a config that is a dict, by giving names to the Python objects in it."""

from collections.abc import Mapping
from functools import partial
from os import PathLike, fspath
from typing import Any

import numpy as np

from ..core import checks
from ..core.printing import described
from .catalogue import ARRAY_KEYS, OBJECT_KEYS, ROLES, Catalogue, plain
from .ranges import MOST_CELLS


def as_toml(value: Any, catalogue: Catalogue, key: str = "", where: str = "") -> Any:
    """Convert `value`, found at `key` of the table `where`, to tables, lists, numbers and text."""
    role = where if key == "kind" else key
    if where == "model" and key in OBJECT_KEYS and not isinstance(value, str):
        if key == "apply" and isinstance(value, list | tuple):  # for `like`, a list is a pytree
            return [as_toml(one, catalogue, key, where) for one in value]
        return catalogue.named(described(value) if key == "apply" else key, value)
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
    if role == "rates" and _is_table(value):
        return as_toml({"rates": value}, catalogue, key, where)
    if role == "data" and _is_pair(value):
        pair = value if isinstance(value, tuple) else tuple(value)  # a data set keeps its notes
        return catalogue.named("arrays", partial(lambda: pair))
    if role == "precision" and isinstance(value, type | np.dtype):
        return np.dtype(value).name
    if isinstance(value, range) or hasattr(value, "__array__"):
        is_axis = key not in (*ARRAY_KEYS, "start", "target", "each")
        if is_axis and _count(value) > MOST_CELLS:
            raise ValueError(f"{key} has {_count(value):,} values and the limit is {MOST_CELLS:,}")
        array = np.asarray(checks.unmasked(key, value))
        # A float32 0.1 is read as it prints, so that it equals a 0.1 elsewhere in the config.
        as_printed = is_axis and array.dtype.kind == "f"
        value = (array.astype(str).astype(float) if as_printed else array).tolist()
    if isinstance(value, list | tuple) and not hasattr(value, "_fields"):
        return [as_toml(one, catalogue, key, where) for one in value]
    if isinstance(value, PathLike):
        return fspath(value)
    if isinstance(value, str | int | float):
        return value
    if role not in ROLES:
        raise ValueError(f"{key} takes numbers or text, not {value!r}")
    built_in = (name for name, kind in ROLES[role].kinds.items() if kind is value)
    return next(built_in, None) or catalogue.named(described(value), value)


def _is_table(value: Any) -> bool:
    return getattr(value, "ndim", 0) == 2


def _is_pair(value: Any) -> bool:
    """Say whether `value` is one data set (x, y), and not an axis of two data sets."""
    if not (isinstance(value, list | tuple) and len(value) == 2):
        return False
    x, y = value
    is_column = isinstance(y, list | tuple) and all(map(np.isscalar, y))
    is_listed = isinstance(x, list | tuple) and (is_column or hasattr(y, "ndim"))
    return is_listed or getattr(x, "ndim", 0) >= 2


def _count(values: Any) -> int:
    return len(values) if isinstance(values, range) else np.size(values)
