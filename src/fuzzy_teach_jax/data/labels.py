"""Encoding labels: two classes become ±1, more become indices, and other numbers are kept."""

import math
from collections import Counter
from collections.abc import Sequence
from numbers import Real
from typing import Any, Literal

import numpy as np

from .text import folded, is_missing, is_number, listed, spell, to_number

Name = str | int | float
Classes = Sequence[Name] | Literal[False, "indices"] | None

_FEW = 20  # If indices are asked for, up to this many classes may have a single row each.


def checked_classes(classes: Any) -> Classes:
    if classes is None or classes is False:
        return classes
    if isinstance(classes, str) and classes.lower() == "indices":
        return "indices"
    names = list(classes) if isinstance(classes, range) else classes
    names = names.tolist() if isinstance(names, np.ndarray) else names
    is_list = isinstance(names, list | tuple) and all(isinstance(one, str | Real) for one in names)
    if is_list and len(names) == len({key(name_of(one)) for one in names}) >= 2:
        return [name_of(one) for one in names]
    raise ValueError(
        "classes must be two different classes, [negative, positive], or more in the order of "
        f'their indices, or "indices", or false, not {classes!r}'
    )


def picked(classes: Classes) -> list[Name]:
    """Return the classes that the option lists by name."""
    return [] if isinstance(classes, str) else list(classes or ())


def name_of(label: str | float) -> Name:
    """Return a label as a number if it spells a finite one, and otherwise as text."""
    text = str(label).strip() if isinstance(label, str | bool) else ""
    if not math.isfinite(number := to_number(text) if isinstance(label, str | bool) else label):
        return text or spell(number)
    return int(number) if number % 1 == 0 else float(number)


def key(name: Name) -> Name:
    """Return the form in which classes are compared, so that case and spacing do not matter."""
    return folded(name) if isinstance(name, str) else name


def unreadable(counts: Counter[Name], classes: Classes) -> set[Name]:
    """Find the labels that are missing values or stray text, unless `classes` lists them."""
    texts = {name for name in counts if isinstance(name, str)}
    gaps, numbers = set(filter(is_missing, texts)), counts.keys() - texts
    in_words, in_numbers = (sum(counts[name] for name in kind) for kind in (texts - gaps, numbers))
    if classes is False or (in_numbers > in_words and (len(numbers) > 1 or not in_words)):
        faulty = gaps if classes else texts
    else:  # Among words, "none" is a class too.
        faulty = {gap for gap in gaps if key(gap) != "none"}
    return {name for name in faulty if key(name) not in map(key, picked(classes))}


def in_order(names: list[Name]) -> dict[Name, Name]:
    """Map each class's key to its first spelling. Numbers come first, then "-", then words."""
    first = {key(name): name for name in reversed(names)}
    return {k: first[k] for k in sorted(first, key=lambda k: (isinstance(k, str), k != "-", k))}


def choose_codes(present: dict[Name, Name], classes: Classes) -> dict[Name, float]:
    """Map each kept class's key to its new label. The map is empty if the labels stay numbers."""
    names, asked = list(present.values()), picked(classes)
    if absent := [name for name in asked if key(name) not in present]:
        raise ValueError(f"has no {absent[0]!r}, which classes names; it has {listed(names)}")
    if len(asked) == 2 or (classes is None and len(names) == 2):
        return dict(zip(map(key, asked or names), (-1.0, 1.0), strict=True))
    if not (classes or any(isinstance(name, str) for name in names)):
        return {}
    if len(names) == 1:
        raise ValueError(f"has only the class {names[0]!r}; two are needed")
    return {key(name): float(index) for index, name in enumerate(asked or names)}


def spell_codes(present: dict[Name, Name], codes: dict[Name, float], most: int = 20) -> str:
    """Describe the codes in words, such as "'cat' is -1 and 'dog' is +1"."""
    sign = "+" if -1 in codes.values() else ""
    *others, last = (f"{present[k]!r} is {code:{sign}.0f}" for k, code in codes.items())
    return ", ".join(others[:most] + ["…"] * (len(others) > most)) + f" and {last}"


def single_classes(present: dict[Name, Name], rows: Counter[Name], classes: Classes) -> list[Name]:
    """Return the classes with one row, and refuse a column that does not seem to hold classes."""
    names = list(present.values())
    singles = [name for k, name in present.items() if rows[k] == 1]
    total = sum(rows[k] for k in present)
    if 2 * len(singles) > total and (classes is None or len(names) > _FEW):
        raise ValueError(
            f"has {len(names):,} different values in {total:,} rows: {listed(names)}, so it seems "
            "to hold identifiers, free text or measurements, not classes; set label to another "
            f"column, or list the classes to keep, as in classes = {names[:2]!r}"
        )
    spelled = [name for name in names if isinstance(name, str) and is_number(name)]
    if spelled and classes is None:
        raise ValueError(
            f"holds {spelled[0]!r}, which may be a number or a class; set decimal to read "
            'numbers, or classes = "indices" to read classes'
        )
    return singles
