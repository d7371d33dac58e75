"""A data set, and how one is made from the rows that a reader found."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from ..core.printing import counted
from .labels import (
    Classes,
    Name,
    choose_codes,
    in_order,
    key,
    name_of,
    picked,
    single_classes,
    spell_codes,
    unreadable,
)
from .text import is_missing, is_number, listed, spell

Rows = Float[np.ndarray, "rows features"]
Labels = Float[np.ndarray, "rows"]
Inputs = Float[np.ndarray, "rows *features"]
Targets = Float[np.ndarray, "rows *outputs"]

MIXED_MARKS = 'set decimal = "." or ",", and the other mark may then group thousands'

log = logging.getLogger("fuzzy_teach_jax.data")


class Dataset(tuple[Rows, Labels]):
    """A pair `(x, y)` of NumPy arrays, with the names of its features and classes.

    It unpacks as `x, y = data`. Printing it shows its size and its notes.

    Args:
        x: the inputs, with shape (rows, features).
        y: the labels, with shape (rows,).
        features: the names of the columns of x.
        classes: the classes that became −1 and +1, or 0, 1, 2, …, in that order.
        notes: sentences on how the data were read.
    """

    features: list[str]
    """The names of the columns of x."""
    classes: tuple[Name, ...] | None
    """The classes that became −1 and +1, or 0, 1, 2, …. It is None if labels stayed numbers."""
    notes: list[str]
    """Sentences on how the classes were coded, and on what was guessed or left out."""

    def __new__(
        cls,
        x: Rows,
        y: Labels,
        features: Sequence[str] = (),
        classes: tuple[Name, ...] | None = None,
        notes: Sequence[str] = (),
    ) -> Self:
        self = super().__new__(cls, (x, y))
        self.features, self.classes, self.notes = list(features), classes, list(notes)
        return self

    def __getnewargs__(self) -> tuple[Any, ...]:
        return tuple(self)

    def __repr__(self) -> str:
        x, y = self
        if self.classes and y.min() >= 0:
            labels = f"{len(self.classes):,} classes labelled 0 to {len(self.classes) - 1}"
        elif self.classes:
            labels = f"{(y < 0).sum():,} labelled -1 and {(y > 0).sum():,} labelled +1"
        else:
            labels = f"labels from {y.min():g} to {y.max():g}"
        size = f"{counted(len(x), 'row')} of {counted(x.shape[1], 'feature')}"
        return "\n".join([f"{size}; {labels}", *self.notes])


class RawData(NamedTuple):
    """The features and labels as a reader found them, before any row is checked."""

    x: Rows
    """The features, with NaN where a cell is not a number."""
    labels: np.ndarray
    """The labels, as numbers or as strings."""
    features: list[str]
    notes: list[str]
    label_place: str = "the label"
    lines: Int[np.ndarray, "rows"] | None = None
    cell: Callable[[int, int], tuple[str, str]] | None = None
    """A function from a row and a column of x to the column's description and the cell's text."""
    may_hold_header: bool = False

    def place(self, row: int) -> str:
        return f"row {row}" if self.lines is None else f"line {self.lines[row]}"

    def entry(self, row: int, column: int) -> tuple[str, str]:
        if self.cell:
            return self.cell(row, column)
        return repr(self.features[column]), spell(self.x[row, column]) or "nan"


def assemble(source: str, found: RawData, classes: Classes, drop: bool = False) -> Dataset:
    """Make a `Dataset`: encode the labels, and refuse or drop the rows that cannot be used."""
    if not found.x.size:
        raise ValueError("it holds no features" if len(found.x) else "it has no rows")
    # The labels are sorted, so the order of the rows does not affect their codes.
    distinct, codes = np.unique(found.labels, return_inverse=True)
    x = np.ascontiguousarray(found.x)
    is_regression = not classes and distinct.dtype.kind == "f" and len(distinct) > 2
    if is_regression and np.isfinite(distinct).all() and np.isfinite(x).all():
        # There is nothing to decide, and a million labels would be slow to look at one by one.
        return Dataset(x, found.labels.copy(), found.features, None, found.notes)
    names = [name_of(label) for label in distinct.tolist()]
    by_row = [names[code] for code in codes.tolist()]
    faulty, asked = unreadable(Counter(by_row), classes), list(map(key, picked(classes)))
    wanted = np.array([not asked or name in faulty or key(name) in asked for name in names])[codes]
    faults = {row: str(name) for row, name in enumerate(by_row) if name in faulty}
    incomplete = _incomplete_rows(found, faults, wanted, drop)
    present = in_order([name for name in names if name not in faulty])
    singles = []
    try:
        coded = choose_codes(present, classes)
        if classes == "indices" or (classes is None and len(coded) > 2):
            singles = single_classes(present, Counter(map(key, by_row)), classes)
        if found.may_hold_header and by_row[0] in singles:  # a header must not become a class
            raise ValueError(
                f"has {by_row[0]!r} only once; if that is a class, set header to false"
            )
    except ValueError as error:
        alone = found.may_hold_header and by_row.count(by_row[0]) == 1
        hint = f"; if {found.place(0)} is the header, set header to its line" * alone
        raise ValueError(f"{found.label_place} {error}{hint}") from None
    kept = wanted & ~incomplete
    y = np.array([coded.get(key(name), name) for name in names], object)[codes[kept]].astype(float)
    if len(np.unique(y)) < (len(coded) or 1):
        lost = "every row of one class" if len(y) else "every row"
        raise ValueError(f"{lost} lacks a value; leave the empty columns out of features")

    notes, kept_classes = list(found.notes), tuple(present[k] for k in coded)
    if any(present[k] != code for k, code in coded.items()):
        notes.append(f"{found.label_place}: {spell_codes(present, coded)}")
        if classes is None:
            log.warning("%s: %s; set classes to choose", source, notes[-1])
    if singles:
        notes.append(f"classes with a single row, which may be misspelled: {listed(singles)}")
        log.warning("%s: %s", source, notes[-1])
    if not wanted.all():
        others = listed([name for k, name in present.items() if k not in coded])
        notes.append(f"left out {counted((~wanted).sum(), 'row')} of other classes: {others}")
    if len(dropped := np.flatnonzero(incomplete)):
        unit, places = ("row", dropped) if found.lines is None else ("line", found.lines[dropped])
        rows = counted(len(dropped), "row")
        notes.append(f"dropped {rows} with missing values: {unit} {listed(places.tolist(), 20)}")
        log.warning("%s: %s", source, notes[-1])
    return Dataset(x if kept.all() else x[kept], y, found.features, kept_classes or None, notes)


def _incomplete_rows(
    found: RawData, label_faults: dict[int, str], wanted: Bool[np.ndarray, "rows"], drop: bool
) -> Bool[np.ndarray, "rows"]:
    """Mark the wanted rows that lack a value, which are refused unless `drop`.

    Text in place of a number is always refused.
    """
    unread, first_gap = ~np.isfinite(found.x), None
    faulty = wanted & unread.any(axis=1)
    faulty[list(label_faults)] = True
    for row in np.flatnonzero(faulty).tolist():
        cells = [found.entry(row, column) for column in np.flatnonzero(unread[row]).tolist()]
        cells += [(found.label_place, label_faults[row])] if row in label_faults else []
        for place, text in cells:
            fault = f"{found.place(row)}, {place} holds {repr(text) if text else 'nothing'}"
            if is_missing(text):
                may_be_class = place == found.label_place and text.isalpha()
                first_gap = first_gap or fault + " (if that is a class, set classes)" * may_be_class
                continue
            if is_number(text) and ("," in text or "." in text):
                advice = MIXED_MARKS
            elif place == found.label_place:
                advice = "correct it, or set label or classes"
            else:
                advice = "correct it, or leave its column out with ignore or features"
            if found.may_hold_header and row <= 3:
                advice += "; if this is a title or the header, set header to the header's line"
            raise ValueError(f"{fault}, not a finite number; {advice}")
    if first_gap and not drop:
        raise ValueError(
            f'{first_gap}, a missing value; set missing = "drop" to leave out such rows '
            f"({faulty.sum():,} of {wanted.sum():,}), or list other columns in features"
        )
    return faulty
