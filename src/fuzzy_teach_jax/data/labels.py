"""Labels: two classes become ±1, and other numbers stay as they are."""

import math
from collections import Counter
from collections.abc import Sequence
from numbers import Real
from typing import Any, Literal

import numpy as np

from .text import folded, is_missing, listed, spell, to_number

Name = str | int | float
Classes = Sequence[Name] | Literal[False] | None


def checked_classes(classes: Any) -> Classes:
    if classes is None or classes is False:
        return classes
    pair = classes.tolist() if isinstance(classes, np.ndarray) else classes
    is_list = isinstance(pair, list | tuple) and all(isinstance(one, str | Real) for one in pair)
    if is_list and len(pair) == len({key(name_of(one)) for one in pair}) == 2:
        return [name_of(one) for one in pair]
    raise ValueError(
        f"classes must be two different classes, [negative, positive], or false, not {classes!r}"
    )


def name_of(label: str | float) -> Name:
    """A finite number however it is spelled, or else text."""
    text = str(label).strip() if isinstance(label, str | bool) else ""
    if not math.isfinite(number := to_number(text) if isinstance(label, str | bool) else label):
        return text or spell(number)
    return int(number) if number % 1 == 0 else float(number)


def key(name: Name) -> Name:
    """What two spellings of one class share."""
    return folded(name) if isinstance(name, str) else name


def unreadable(counts: Counter[Name], classes: Classes) -> set[Name]:
    """The labels that are gaps, or stray text among numbers. `classes` may claim any of them."""
    texts = {name for name in counts if isinstance(name, str)}
    gaps, numbers = set(filter(is_missing, texts)), counts.keys() - texts
    in_words, in_numbers = (sum(counts[name] for name in kind) for kind in (texts - gaps, numbers))
    if classes is False or (in_numbers > in_words and (len(numbers) > 1 or not in_words)):
        faulty = gaps if classes else texts
    else:  # among words, "none" is one too
        faulty = {gap for gap in gaps if key(gap) != "none"}
    return {name for name in faulty if key(name) not in map(key, classes or ())}


def in_order(names: list[Name]) -> dict[Name, Name]:
    """The first spelling of each class by its key: numbers, then "-", then the alphabet."""
    first = {key(name): name for name in reversed(names)}
    return {k: first[k] for k in sorted(first, key=lambda k: (isinstance(k, str), k != "-", k))}


def choose_pair(present: dict[Name, Name], classes: Classes) -> list[Name]:
    """The keys of the classes that become −1 and +1, or none if the labels stay numbers."""
    names = list(present.values())
    if absent := [name for name in classes or () if key(name) not in present]:
        raise ValueError(f"has no {absent[0]!r}, which classes names; it has {listed(names)}")
    if classes or (classes is None and len(names) == 2):
        return list(map(key, classes or names))
    if not any(isinstance(name, str) for name in names):
        return []
    if len(names) == 1:
        raise ValueError(f"has only the class {names[0]!r}; two are needed")
    raise ValueError(
        f"has {len(names):,} classes: {listed(names)}; choose two with "
        f"classes = {names[:2]!r}, or set label to another column"
    )
