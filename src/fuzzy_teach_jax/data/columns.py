"""Deciding which columns of a table are the label and the features."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from numbers import Integral
from typing import Any

import numpy as np

from .dataset import MIXED_MARKS, RawData, log
from .layout import LABEL_NAMES, filled
from .tables import TextTable
from .text import FLAGS, folded, is_number, is_word, listed

Column = str | int
Columns = Column | Iterable[Column]

_ROW_NAMES = re.compile(r"|unnamed: \d+|index|id|row[ .]?(id|names?)?|\.\.\.1")
# This matches "Patient ID" and "userId", but not "lipid".
_IDENTIFIER = re.compile(r"(?i:(.*[ ._-])?id)|.*[a-z]I[Dd]")
_SUMMARY = re.compile(r"(grand )?totals?:?|sum|mean|average")
_SET_HEADER = "set header to the header's line, or to false if there is none"


def position(option: str, column: Any, names: Sequence[str]) -> int:
    """Return the index of `column`, which is a name in any case or a position as in a list."""
    if isinstance(column, Integral) and not isinstance(column, bool):
        if not -len(names) <= int(column) < len(names):
            raise ValueError(
                f"{option} asks for position {column}, but they run from 0 to {len(names) - 1}"
            )
        return int(column) % len(names)
    if not isinstance(column, str):
        raise ValueError(f"{option} takes names or positions, not {column!r}")
    matches = [at for at, name in enumerate(names) if name == column]
    matches = matches or [at for at, name in enumerate(names) if folded(name) == folded(column)]
    if not matches:
        raise ValueError(f"{option} asks for {column!r}, but there are {listed(list(names), 20)}")
    if len(matches) > 1:
        raise ValueError(
            f"{option} asks for {column!r}, the name at positions {listed(matches)}; give one"
        )
    return matches[0]


def positions(features: Columns, names: Sequence[str], option: str = "features") -> list[int]:
    several = isinstance(features, Iterable) and not isinstance(features, str)
    asked: Any = features if several else [features]
    chosen = [position(option, column, names) for column in asked]
    if option == "features" and (not chosen or len(set(chosen)) < len(chosen)):
        raise ValueError("features must list at least one column, and none twice")
    return chosen


def choose_columns(
    table: TextTable, label: Column | None, features: Columns | None, ignore: Columns | None
) -> RawData:
    used, header, place = table.used_columns(), table.header, table.place
    _refuse_doubtful_rows(table, used)
    names = [name or f"column {at + 1}" for at, name in enumerate(header[: used[-1] + 1])]
    if not table.layout.names and isinstance(label, str) and label not in names:
        raise ValueError(
            f"label asks for {label!r}, but no header was found; "
            "set header to its line, or give label a position"
        )
    notes = []
    if passed := sorted([*table.layout.titles, *table.comments]):
        notes.append(f"passed over titles and comments: line {listed(passed)}")
        if passed[-1] > table.lines[0]:  # A comment among the rows may have been meant as a row.
            log.warning("%s", notes[-1])

    chosen = [] if features is None else positions(features, names)
    target = None if label is None else position("label", label, names)
    ignored = [] if ignore is None else positions(ignore, names, "ignore")
    if wanted := [column for column in ignored if column == target or column in chosen]:
        raise ValueError(f"ignore lists {place(wanted[0])}, which label or features asks for")
    if target in chosen:
        raise ValueError(f"{place(target)} is the label, so features must not list it")
    if not (used := [column for column in used if column not in ignored]):
        raise ValueError("ignore lists every column")
    indices = list(takewhile(lambda c: c not in (target, *chosen) and _is_index(table, c), used))
    if not (used := used[len(indices) :]):
        raise ValueError("it holds no features")
    notes += [] if chosen else _left_out(table, indices)
    if target is None:
        if (target := _default_label(table, [c for c in used if c not in chosen])) is None:
            raise ValueError(
                f"cannot tell which column is the label; set label to one of {listed(names)}, "
                "or to a position: 0 is the first and -1 the last"
            )
        notes.append(f"took {place(target)} as the label")
    if not chosen:
        indices = [column for column in used if column != target and _is_identifier(table, column)]
        notes += _left_out(table, indices)
        chosen = [column for column in used if column != target and column not in indices]
        if len(table.lines) > 2 and chosen[:1] == used[:1] and table.counts_rows(used[0]):
            raise ValueError(
                f"{place(used[0])} seems to number the rows; "
                "list it in ignore, or list the columns to use in features"
            )
    return RawData(
        table.numbers.take(chosen, axis=1), _labels(table, target), [names[c] for c in chosen],
        notes, place(target), table.lines,
        cell=lambda row, feature: (place(chosen[feature]), table.cell(row, chosen[feature])),
        may_hold_header=table.layout.is_guessed and not table.layout.names,
    )  # fmt: skip


def _refuse_doubtful_rows(table: TextTable, used: list[int]) -> None:
    """Refuse a first row that may be the header, and a last one that sums up the others."""
    least = max(filled(table.header) or len(used) - 1, 2)
    doubtful = [line for line, row in table.layout.titles.items() if filled(row) >= least]
    doubtful += [table.lines[0]] * table.counts_columns()
    if doubtful and table.layout.is_guessed:
        raise ValueError(f"cannot tell whether line {doubtful[0]} is the header; {_SET_HEADER}")
    last = table.cell(len(table.lines) - 1, used[0])
    if _SUMMARY.fullmatch(folded(last)) and [*table.texts[used[0]].values()].count(last) == 1:
        raise ValueError(f"line {table.lines[-1]} starts with {last!r}; remove that summary row")


def _left_out(table: TextTable, columns: list[int]) -> Iterator[str]:
    for column in columns:
        yield (note := f"left out {table.place(column)}, which numbers or names the rows")
        log.warning("%s; list it in features to keep it", note)


def _labels(table: TextTable, column: int) -> np.ndarray:
    """Return the label column as numbers, or as strings if any cell holds text."""
    if not (texts := table.texts.get(column)):
        return table.numbers[:, column]
    name, place = table.header[column], table.place(column)
    for row, text in texts.items():
        # The table was read with decimal commas.
        if "." in text and is_number(text) and "," not in text:
            raise ValueError(f"line {table.lines[row]}, {place} holds {text!r}; {MIXED_MARKS}")
    if table.layout.is_guessed and is_word(name) and [*texts.values()].count(name) > 1:
        raise ValueError(f"{name!r} is both a class and the name of {place}; {_SET_HEADER}")
    return np.array([table.cell(row, column) for row in range(len(table.lines))], object)


def _is_index(table: TextTable, column: int) -> bool:
    """Say whether a column names the rows, like the index that pandas and R save by default."""
    name = table.header[column]
    if not (
        table.layout.names and (_ROW_NAMES.fullmatch(folded(name)) or _is_identifier(table, column))
    ):
        return False
    kinds = len({*table.finite(column), *map(folded, table.words(column))})
    is_unique = (table.whole[column] or column in table.texts) and kinds == len(table.lines)
    # An unnamed index may repeat its numbers, if frames were joined.
    return is_unique or (table.whole[column] and not name)


def _is_identifier(table: TextTable, column: int) -> bool:
    """Say whether a column is an "id" of whole numbers, or an "index" that counts the rows."""
    if _IDENTIFIER.fullmatch(name := table.header[column]):
        return not any(table.finite(column) % 1)
    is_named = table.layout.names and _ROW_NAMES.fullmatch(folded(name))
    return bool(is_named and len(table.lines) > 2 and table.counts_rows(column, as_written=False))


def _default_label(table: TextTable, columns: list[int]) -> int | None:
    """Guess which of `columns` is the label, or return None if that is in doubt.

    A column with one of the `LABEL_NAMES` is preferred. Otherwise the label is the first or the
    last column, judged by which holds text, is named y, or has just two whole values.
    """

    def holds_two_codes(column: int) -> bool:
        return len(codes := np.unique(table.finite(column))) == 2 and not any(codes % 1)

    named = [column for column in columns if folded(table.header[column]) in LABEL_NAMES]
    if named or len(columns) < 2:
        return only[0] if len(only := named or columns) == 1 else None
    first, last = columns[0], columns[-1]
    texts = [column for column in columns if len(table.words(column)) > len(table.finite(column))]
    # True and False at an end may be classes, unless a column of names is there to be the label.
    flags = [column for column in columns if table.cell(0, column).lower() in FLAGS]
    texts = texts or (flags if first in flags or last in flags else [])
    if texts == [last]:
        return last
    if ends_named_y := [column for column in (first, last) if folded(table.header[column]) == "y"]:
        # Beside a column of classes, y may be a coordinate.
        with_classes = [end for end in (first, last) if end in texts or holds_two_codes(end)]
        return ends_named_y[-1] if ends_named_y[-1] in with_classes or not with_classes else None
    if holds_two_codes(last):
        return None if texts or holds_two_codes(first) else last
    return first if texts == [first] else None
