"""The axes of a sweep: every list that stands where one value is expected."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from ..core import checks
from .catalogue import LIST_KEYS, MODEL_LIST_KEYS, plain
from .config import Table
from .ranges import MOST_CELLS

Keys = tuple[str, ...]
Ties = list[list[str]]
"""Sets of lists that move together, each list by its axis's name."""


@dataclass(frozen=True)
class Axis:
    keys: Keys
    """The path of keys from the top of the config to the list."""
    values: list[Any]
    tied: tuple["Axis", ...] = ()
    """The other lists that are tied to this one, and so step through their values with it."""

    @property
    def name(self) -> str:
        return "_".join(self.keys)

    @property
    def members(self) -> tuple["Axis", ...]:
        return self, *self.tied

    @property
    def labels(self) -> list[Any]:
        """The coordinate of each value: the numbers themselves, or else their descriptions."""
        if all(type(value) in (int, float) for value in self.values):
            return self.values
        return [describe(value) for value in self.values]


def axis_name(written: str) -> str:
    """Return the name of the axis that a user writes as `teacher.high` or `Teacher high`."""
    return plain(written).replace(".", "_")


def find_axes(table: Table) -> list[Axis]:
    """Find the axes of a config. A grid that is too large is refused before it is made."""
    ties = _ties(table["tie"])
    table = table | {"tie": None, "quantiles": None}  # lists that are not axes
    names = sorted({axis.name for axis in _lists(table, (), deep=True)})
    for name in itertools.chain(*ties):
        if name not in names:
            advice = checks.suggest(name, names) if names else "the config has none"
            raise ValueError(f"tie names {name!r}, which is not a list or a range; {advice}")
    if (count := _count(table, (), ties)) > MOST_CELLS:
        raise ValueError(
            f"the grid has {count:,} cells and the limit is {MOST_CELLS:,}; split the config"
        )
    return _axes(table, (), ties)


def cells(
    table: Table, axes: list[Axis], depth: int = 0
) -> Iterator[tuple[tuple[int, ...], Table]]:
    """Yield each point of the grid: its index, and `table` with one value for each axis."""
    for index in itertools.product(*(range(len(axis.values)) for axis in axes)):
        cell = table
        for axis, i in zip(axes, index, strict=True):
            for one in axis.members:
                cell = _replaced(cell, one.keys[depth:], one.values[i])
        yield index, cell


def describe(value: Any) -> str:
    """Return a short name for a value of an axis."""
    if not isinstance(value, dict):
        return str(value)
    if "name" in value:
        return str(value["name"])
    settings = [f"{key}={describe(one)}" for key, one in value.items() if key != "kind"]
    return str(value["kind"]) + (f"({', '.join(settings)})" if settings else "")


def _ties(written: Any) -> Ties:
    is_nested = isinstance(written, list) and all(isinstance(tie, list) for tie in written)
    ties = [] if written is None else written if is_nested else [written]
    for tie in ties:
        if not (isinstance(tie, list) and len(tie) > 1 and all(isinstance(n, str) for n in tie)):
            raise ValueError('tie takes two or more keys, such as ["teacher.low", "teacher.high"]')
    ties = [[axis_name(name) for name in tie] for tie in ties]
    if twice := _repeated(list(itertools.chain(*ties))):
        raise ValueError(f"tie names {twice[0]!r} more than once")
    return ties


def _lists(table: Table, keys: Keys, deep: bool = False) -> Iterator[Axis]:
    """Yield the lists in `table` as written. `deep` adds the lists inside their entries."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _lists(value, (*keys, key), deep)
        elif isinstance(value, list) and not _is_vector((*keys, key), value):
            yield Axis((*keys, key), value)
            for entry in value if deep else ():
                yield from _lists(entry, (*keys, key), deep) if isinstance(entry, dict) else ()


def _tied(lists: list[Axis], ties: Ties) -> list[Axis]:
    """Join each set of tied lists into one axis, under the first of their names."""
    axes = {axis.name: axis for axis in lists}
    for tie in ties:
        if 0 < len(found := [name for name in tie if name in axes]) < len(tie):
            other = next(name for name in tie if name not in axes)
            raise ValueError(
                f"tie joins {found[0]} and {other}, but only lists inside the same alternative, "
                "or outside all alternatives, can be tied"
            )
        if found:
            axes[tie[0]] = replace(axes[tie[0]], tied=tuple(map(axes.pop, tie[1:])))
    return list(axes.values())


def _count(table: Table, keys: Keys, ties: Ties) -> int:
    def length(axis: Axis) -> int:
        return sum(_count(v, axis.keys, ties) if isinstance(v, dict) else 1 for v in axis.values)

    axes = _tied(list(_lists(table, keys)), ties)
    return math.prod(max(1, *map(length, axis.members)) for axis in axes)


def _axes(table: Table, keys: Keys, ties: Ties) -> list[Axis]:
    """Return the axes of `table`. An entry that holds lists becomes an entry for each choice."""
    spread = [
        Axis(axis.keys, [one for entry in axis.values for one in _spread(entry, axis.keys, ties)])
        for axis in _lists(table, keys)
    ]
    axes = _tied(spread, ties)
    for axis in axes:
        names = [".".join(one.keys) for one in axis.members]
        if len(set(lengths := [len(one.values) for one in axis.members])) > 1:
            listed = ", ".join(f"{name} has {n}" for name, n in zip(names, lengths, strict=True))
            raise ValueError(f"tied lists need the same length, but {listed}")
        if not axis.values:
            raise ValueError(f"{names[0]} is an empty list")
        if twice := _repeated(list(zip(*(one.labels for one in axis.members), strict=True))):
            listed = " with ".join(map(repr, twice[0]))
            raise ValueError(f"{' with '.join(names)} lists {listed} more than once")
    return axes


def _repeated(values: list[Any]) -> list[Any]:
    return [value for value, count in Counter(values).items() if count > 1]


def _is_vector(keys: Keys, value: list[Any]) -> bool:
    def is_nested(entry: Any) -> bool:
        return isinstance(entry, list) or (isinstance(entry, dict) and "kind" in entry)

    lists = MODEL_LIST_KEYS if keys[:-1] == ("student", "model") else LIST_KEYS
    return len(keys) > 1 and keys[-1] in lists and not any(map(is_nested, value))


def _spread(entry: Any, keys: Keys, ties: Ties) -> Iterator[Any]:
    if not isinstance(entry, dict):
        yield entry
        return
    axes = _axes(entry, keys, ties)
    labels = [[(one.keys[-1], one.labels) for one in axis.members] for axis in axes]
    for index, one in cells(entry, axes, depth=len(keys)):
        if axes and "name" in one:
            chosen = (
                f"{key}={values[i]}"
                for members, i in zip(labels, index, strict=True)
                for key, values in members
            )
            one = one | {"name": f"{one['name']}({', '.join(chosen)})"}
        yield one


def _replaced(table: Table, keys: Keys, value: Any) -> Table:
    key, *rest = keys
    return table | {key: _replaced(table[key], tuple(rest), value) if rest else value}
