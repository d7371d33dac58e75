"""The axes of a sweep: every list that stands where one value is expected."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .catalogue import LIST_KEYS
from .config import Table

MOST_CELLS = 10_000


@dataclass(frozen=True)
class Axis:
    keys: tuple[str, ...]
    """The way to the list, from the top of the config."""
    values: list[Any]

    @property
    def name(self) -> str:
        return "_".join(self.keys)

    @property
    def labels(self) -> list[Any]:
        """The coordinate of each value: the numbers themselves, or else text."""
        if all(type(value) in (int, float) for value in self.values):
            return self.values
        return [describe(value) for value in self.values]


def find_axes(table: Table, keys: tuple[str, ...] = ()) -> list[Axis]:
    """The axes of `table`. Those inside one alternative of a list are spread along that list."""
    axes = []
    for key, value in table.items():
        if isinstance(value, dict):
            axes += find_axes(value, (*keys, key))
        elif isinstance(value, list) and not _is_vector((*keys, key), value):
            axis = Axis(
                (*keys, key), [one for entry in value for one in _spread(entry, (*keys, key))]
            )
            if not axis.values:
                raise ValueError(f"{'.'.join(axis.keys)} is an empty list")
            if len(set(axis.labels)) < len(axis.labels):
                twice = max(axis.labels, key=axis.labels.count)
                raise ValueError(f"{'.'.join(axis.keys)} lists {twice!r} more than once")
            axes.append(axis)
    if (count := math.prod(len(axis.values) for axis in axes)) > MOST_CELLS:
        raise ValueError(
            f"the grid has {count:,} cells and the limit is {MOST_CELLS:,}; split the config"
        )
    return axes


def cells(
    table: Table, axes: list[Axis], depth: int = 0
) -> Iterator[tuple[tuple[int, ...], Table]]:
    """Each point of the grid: its index, and `table` with one value in place of each axis."""
    for index in itertools.product(*(range(len(axis.values)) for axis in axes)):
        cell = table
        for axis, i in zip(axes, index, strict=True):
            cell = _replaced(cell, axis.keys[depth:], axis.values[i])
        yield index, cell


def describe(value: Any) -> str:
    """A short name for a value of an axis."""
    if not isinstance(value, dict):
        return str(value)
    if "name" in value:
        return str(value["name"])
    settings = [f"{key}={describe(one)}" for key, one in value.items() if key != "kind"]
    return str(value["kind"]) + (f"({', '.join(settings)})" if settings else "")


def _is_vector(keys: tuple[str, ...], value: list[Any]) -> bool:
    return len(keys) > 1 and keys[-1] in LIST_KEYS and not any(isinstance(v, list) for v in value)


def _spread(entry: Any, keys: tuple[str, ...]) -> Iterator[Any]:
    if not isinstance(entry, dict):
        yield entry
        return
    axes = find_axes(entry, keys)
    for index, one in cells(entry, axes, depth=len(keys)):
        if axes and "name" in one:
            chosen = (
                f"{axis.keys[-1]}={axis.labels[i]}" for axis, i in zip(axes, index, strict=True)
            )
            one = one | {"name": f"{one['name']}({', '.join(chosen)})"}
        yield one


def _replaced(table: Table, keys: tuple[str, ...], value: Any) -> Table:
    key, *rest = keys
    return table | {key: _replaced(table[key], tuple(rest), value) if rest else value}
