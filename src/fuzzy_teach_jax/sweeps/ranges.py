"""Evenly spaced axes: `{ linear = [a, b], count = n }` and `{ log = [a, b], count = n }`."""

from typing import Any

import numpy as np

from ..core import checks
from .catalogue import plain

MOST_CELLS = 100_000

_SPACINGS: dict[str, Any] = {"linear": np.linspace, "log": np.geomspace}
_WHOLE = (
    *("dim", "steps", "students", "seed", "rounds", "sample_size", "passes", "rows"),
    *("points", "peaks", "starts", "descent_steps"),
)


def spelt_out(value: Any, where: str = "") -> Any:
    """Return `value` with each range in it replaced by the list of its values."""
    if isinstance(value, list):
        return [
            one
            for entry in value
            for one in (_spaced(entry, where) if _is_range(entry) else [spelt_out(entry, where)])
        ]
    if _is_range(value) and where:
        return _spaced(value, where)
    if isinstance(value, dict):
        return {key: spelt_out(one, f"{where}.{key}".lstrip(".")) for key, one in value.items()}
    return value


def _is_range(value: Any) -> bool:
    keys = set(map(plain, value)) if isinstance(value, dict) else set()
    return bool(keys & _SPACINGS.keys()) and "kind" not in keys


def _spaced(written: dict[str, Any], where: str) -> list[Any]:
    table = {plain(key): value for key, value in written.items()}
    spacing = next(key for key in table if key in _SPACINGS)
    if table.keys() != {spacing, "count"} or np.shape(np.array(table[spacing], object)) != (2,):
        raise ValueError(f"a range for {where} reads {{ {spacing} = [first, last], count = n }}")
    count = checks.count(f"the count of {where}", table["count"], least=2, most=MOST_CELLS)
    is_linear = spacing == "linear"
    ends = [
        checks.number(f"each end of {where}", end, zero=is_linear, negative=is_linear)
        for end in table[spacing]
    ]
    values = _SPACINGS[spacing](*ends, count)
    if plain(where.rpartition(".")[2]) in _WHOLE:
        return list(dict.fromkeys(map(round, values.tolist())))
    # Values are rounded to twelve digits, so that 0.30000000000000004 can be selected as 0.3.
    values[is_linear & (np.abs(values) < 1e-14 * np.abs(values).max())] = 0
    return [float(f"{value:.12g}") for value in values]
