"""Which columns of a table are the label and the features."""

import re
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from .dataset import MIXED_MARKS, Found, log
from .layout import LABEL_NAMES, counts_up, filled
from .tables import Table
from .text import folded, is_number, is_word, listed

Column = str | int
Columns = Column | Iterable[Column]

_ROW_NAMES = re.compile(r"|unnamed: \d+|index|id|row[ .]?(id|names?)?|\.\.\.1")
_IDENTIFIER = re.compile(r"(?i:(.*[ ._-])?id)|.*[a-z]I[Dd]")  # Patient ID and userId, not lipid
_SUMMARY = re.compile(r"(grand )?totals?:?|sum|mean|average")


def position(option: str, column: Any, names: Sequence[str]) -> int:
    """Where `column` is: a name in any case, or a position from 0, or from the end if negative."""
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


def positions(features: Columns, names: Sequence[str]) -> list[int]:
    chosen = _each_position("features", features, names)
    if not chosen or len(set(chosen)) < len(chosen):
        raise ValueError("features must list at least one column, and none twice")
    return chosen


def _each_position(option: str, columns: Columns, names: Sequence[str]) -> list[int]:
    several = isinstance(columns, Iterable) and not isinstance(columns, str)
    asked: Any = columns if several else [columns]
    return [position(option, column, names) for column in asked]


def choose_columns(
    table: Table,
    label: Column | None,
    features: Columns | None,
    ignore: Columns | None,
    header_given: bool,
) -> Found:
    if not header_given:
        _refuse_doubtful_header(table)
    used = table.used_columns()
    header = table.layout.names or [""] * table.layout.width
    names = [name or f"column {at + 1}" for at, name in enumerate(header[: used[-1] + 1])]
    if not table.layout.names and isinstance(label, str) and label not in names:
        raise ValueError(
            f"label asks for {label!r}, but no header was found; "
            "set header to its line, or give label a position"
        )
    notes = []
    if passed := sorted([*table.layout.titles, *table.comments]):
        notes.append(f"passed over titles and comments: line {listed(passed)}")
        if passed[-1] > table.lines[0]:  # among the rows, it may have been meant as one
            log.warning("%s", notes[-1])
    if _SUMMARY.fullmatch(folded(last := table.cell(len(table.lines) - 1, used[0]))) and (
        list(table.texts[used[0]].values()).count(last) == 1
    ):
        raise ValueError(f"line {table.lines[-1]} starts with {last!r}; remove that summary row")

    def place(column: int) -> str:
        return f"column {column + 1}" + (f" ({header[column]!r})" if header[column] else "")

    def leave_out(column: int) -> None:
        notes.append(f"left out {place(column)}, which numbers or names the rows")
        log.warning("%s; list it in features to keep it", notes[-1])

    chosen = None if features is None else positions(features, names)
    target = None if label is None else position("label", label, names)
    ignored = [] if ignore is None else _each_position("ignore", ignore, names)
    if wanted := [column for column in ignored if column == target or column in (chosen or ())]:
        raise ValueError(f"ignore lists {place(wanted[0])}, which label or features asks for")
    if not (used := [column for column in used if column not in ignored]):
        raise ValueError("ignore lists every column")
    while used[0] != target and used[0] not in (chosen or ()) and _names_rows(table, used[0]):
        if chosen is None:
            leave_out(used[0])
        if not (used := used[1:]):
            raise ValueError("it holds no features")
    if target is None:
        target = _default_label(table, header, [c for c in used if c not in (chosen or ())])
        if target is None:
            raise ValueError(
                f"cannot tell which column is the label; set label to one of {listed(names)}, "
                "or to a position: 0 is the first and -1 the last"
            )
        notes.append(f"took {place(target)} as the label")
    if chosen is None:
        chosen = [column for column in used if column != target]
        for column in [column for column in chosen if _is_identifier(table, column)]:
            chosen.remove(column)
            leave_out(column)
        if len(table.lines) > 2 and chosen[:1] == used[:1] and table.counts_rows(used[0]):
            raise ValueError(
                f"{place(used[0])} seems to number the rows; "
                "list it in ignore, or list the columns to use in features"
            )
    elif target in chosen:
        raise ValueError(f"{place(target)} is the label, so features must not list it")

    labels = table.numbers[:, target]
    if target in table.texts:
        for row, text in table.texts[target].items():
            if "." in text and is_number(text) and "," not in text:  # among decimal commas
                raise ValueError(
                    f"line {table.lines[row]}, {place(target)} holds {text!r}; {MIXED_MARKS}"
                )
        labels = np.array([table.cell(row, target) for row in range(len(labels))], object)
        if not header_given and is_word(header[target]) and np.sum(labels == header[target]) > 1:
            raise ValueError(
                f"{header[target]!r} is both a class and the name of {place(target)}; set header "
                "to the header's line, or to false if there is none"
            )
    return Found(
        x=table.numbers.take(chosen, axis=1),
        labels=labels,
        features=[names[column] for column in chosen],
        notes=notes,
        label_place=place(target),
        lines=table.lines,
        cell=lambda row, feature: (place(chosen[feature]), table.cell(row, chosen[feature])),
        may_be_header=-1 if header_given or table.layout.names else 3,
    )


def _refuse_doubtful_header(table: Table) -> None:
    names, width = table.layout.names, len(table.used_columns())
    least = max(filled(names) if names else width - 1, 2)
    doubtful = [line for line, row in table.layout.titles.items() if filled(row) >= least]
    if not names and counts_up(table.first_row, 0):
        doubtful.append(table.lines[0])
    if doubtful:
        raise ValueError(
            f"cannot tell whether line {doubtful[0]} is the header; "
            "set header to the header's line, or to false if there is none"
        )


def _names_rows(table: Table, column: int) -> bool:
    """Whether this is an index, as pandas and R save one by default."""
    if not table.layout.names:
        return False
    if not (
        _ROW_NAMES.fullmatch(folded(table.layout.names[column])) or _is_identifier(table, column)
    ):
        return False
    if table.whole[column] and not table.layout.names[column]:
        return True  # the numbers of joined frames repeat
    rows = len(table.lines)
    return (table.whole[column] or column in table.texts) and _kinds(table, column) == rows


def _is_identifier(table: Table, column: int) -> bool:
    names = table.layout.names
    if not (names and _IDENTIFIER.fullmatch(names[column].strip())):
        return False
    numbers = table.numbers[:, column]  # text is NaN here, and a whole number may be written 11.0
    return bool((numbers[np.isfinite(numbers)] % 1 == 0).all())


def _default_label(table: Table, header: list[str], columns: list[int]) -> int | None:
    """The rule is in docs/data.md."""
    if len(columns) < 2:
        return columns[0] if columns else None
    if named := [column for column in columns if folded(header[column]) in LABEL_NAMES]:
        return named[0] if len(named) == 1 else None
    first, last = columns[0], columns[-1]
    texts = [column for column in columns if _holds_text(table, column)]
    if texts == [last]:
        return last
    if ends_named_y := [column for column in (first, last) if folded(header[column]) == "y"]:
        # Beside a column of classes, y may be a coordinate.
        label, other = ends_named_y[-1], first + last - ends_named_y[-1]
        classes_beside = other in texts or _holds_two_codes(table, other)
        is_classes = label in texts or _holds_two_codes(table, label)
        return None if classes_beside and not is_classes else label
    if _holds_two_codes(table, last):
        return None if texts or _holds_two_codes(table, first) else last
    return first if texts == [first] else None


def _holds_text(table: Table, column: int) -> bool:
    words = sum(map(is_word, table.texts.get(column, {}).values()))
    return words > np.isfinite(table.numbers[:, column]).sum()


def _holds_two_codes(table: Table, column: int) -> bool:
    numbers = table.numbers[:, column]
    codes = np.unique(numbers[np.isfinite(numbers)])
    return len(codes) == 2 and bool((codes % 1 == 0).all())


def _kinds(table: Table, column: int) -> int:
    """How many different values `column` holds, not counting gaps."""
    numbers = table.numbers[:, column]
    words = {folded(text) for text in set(table.texts.get(column, {}).values()) if is_word(text)}
    return len(np.unique(numbers[~np.isnan(numbers)])) + len(words)
