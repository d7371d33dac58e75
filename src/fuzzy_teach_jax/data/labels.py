"""Labels: two classes become ±1, and other numbers stay as they are."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from .text import folded, is_missing, listed, spell, to_number

Name = str | int | float
Classes = Sequence[Name] | Literal[False] | None


class Encoded(NamedTuple):
    y: Float[np.ndarray, "rows"]
    classes: tuple[Name, Name] | None
    faults: dict[int, str]
    """The text of each label that is missing or unreadable, by row."""
    unwanted: Bool[np.ndarray, "rows"]
    """The row is of a class that `classes` does not name."""
    others: list[Name]
    refusal: str | None
    """Why these labels cannot be used. A fault is told first, since it has a line."""


def checked_classes(classes: Any) -> Classes:
    if classes is None or classes is False:
        return classes
    pair = classes.tolist() if isinstance(classes, np.ndarray) else classes
    if isinstance(pair, list | tuple) and all(isinstance(name, str | Real) for name in pair):
        names = [name if isinstance(name, str | bool) else float(name) for name in pair]
        if len(names) == len({_key(_name(name)) for name in names}) == 2:
            return [_name(name) for name in names]
    raise ValueError(
        f"classes must be two different classes, [negative, positive], or false, not {classes!r}"
    )


def encode(labels: np.ndarray, classes: Classes) -> Encoded:
    """`labels` are numbers or strings, and `classes` has been checked."""
    distinct, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    if (
        not classes
        and labels.dtype.kind in "if"
        and len(distinct) > 2
        and np.isfinite(distinct).all()
    ):
        return Encoded(labels.astype(float), None, {}, np.zeros(len(labels), bool), [], None)
    names = [_name(label) for label in distinct.tolist()]  # sorted, so the row order plays no part
    asked = [_key(name) for name in classes or ()]
    faulty = _faulty(names, counts, classes)
    shown: dict[Name, Name] = {}
    for name, is_faulty in zip(names, faulty, strict=True):
        if not is_faulty:
            shown.setdefault(_key(name), name)
    order = sorted(shown, key=lambda key: (isinstance(key, str), key != "-", key))
    present = [shown[key] for key in order]

    refusal, pair = None, asked or (order if len(order) == 2 and classes is None else [])
    if absent := [name for name in classes or () if _key(name) not in shown]:
        refusal = f"has no {absent[0]!r}, which classes names; it has {listed(present)}"
    elif not pair and any(isinstance(name, str) for name in present):
        if len(present) == 1:
            refusal = f"has only the class {present[0]!r}; two are needed"
        else:
            refusal = (
                f"has {len(present):,} classes: {listed(present)}; choose two with "
                f"classes = [{present[0]!r}, {present[1]!r}], or set label to another column"
            )
    if pair:
        signs = dict(zip(pair, (-1.0, 1.0), strict=True))
        values = np.array([signs.get(_key(name), np.nan) for name in names])
    else:
        values = np.array([np.nan if isinstance(name, str) else name for name in names], float)
    return Encoded(
        y=values[codes],
        classes=(shown[pair[0]], shown[pair[1]]) if pair and not refusal else None,
        faults={row: str(names[codes[row]]) for row in np.flatnonzero(faulty[codes]).tolist()},
        unwanted=(np.isnan(values) & ~faulty & bool(asked))[codes],
        others=[shown[key] for key in order if key not in pair],
        refusal=refusal,
    )


def _faulty(names: list[Name], counts: np.ndarray, classes: Classes) -> Bool[np.ndarray, "names"]:
    """Which of the distinct labels are gaps, or stray text among numbers."""
    texts = np.array([isinstance(name, str) for name in names])
    gaps = np.array([isinstance(name, str) and is_missing(name) for name in names])
    words = texts & ~gaps
    if classes is False or (
        counts[~texts].sum() > counts[words].sum() and ((~texts).sum() > 1 or not words.any())
    ):
        faulty = gaps if classes else texts
    else:  # among words, "none" is one too
        faulty = gaps & np.array([_key(name) != "none" for name in names])
    asked = [_key(name) for name in classes or ()]
    return faulty & np.array([_key(name) not in asked for name in names])


def _name(label: str | float) -> Name:
    """A finite number however it is spelled, or else text."""
    text = str(label).strip() if isinstance(label, str | bool) else spell(label)
    number = to_number(text)
    if not math.isfinite(number):
        return text
    return int(number) if number.is_integer() else number


def _key(name: Name) -> Name:
    return folded(name) if isinstance(name, str) else name
