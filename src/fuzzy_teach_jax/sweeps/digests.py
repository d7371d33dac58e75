"""Digests of the user's Python objects, by which a sweep's folder notices that they changed."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import jax

from ..core.forms import is_number
from ..core.identity import Identity
from ..core.jaxprs import content_of
from ..core.printing import described
from .datasets import Fitted, Prepared
from .points import Normal, Values

METHOD = "traced-1:"
"""The prefix of each digest made here.

Raise its number when a change to the library alters the digests of unchanged code, so that stored
ones count as unknown and not as different.
"""
_HAS_CALLBACK = "+callback"

Traces = dict[str, str]
"""The digest of the user's code in each role of a cell, such as the loss."""


def traces_of(identities: Mapping[str, Identity]) -> Traces:
    found = {role: one for role, one in identities.items() if one.digest}
    return {role: one.digest + _HAS_CALLBACK * bool(one.callbacks) for role, one in found.items()}


class Digests:
    """Collects the digests of the user's objects in a sweep's cells, in any order."""

    def __init__(self) -> None:
        self._found: dict[str, set[str]] = defaultdict(set)
        self._arrays: dict[int, tuple[Any, str]] = {}

    def add_numbers(self, name: str, value: Any) -> None:
        """Add the settings and numbers of the object `name`, or of the object that it returned."""
        self._found[name].add(repr(list(self._contents(value))))

    def add_cells(
        self, valid: list[Any], grid: Iterable[tuple[tuple[int, ...], Mapping[str, Any]]]
    ) -> None:
        """Add the traces of the `valid` cells, if any of them names an object of the user's.

        Each is tied to its settings in the `grid`, so two losses on an axis cannot change places.
        """
        if not self._found:
            return
        by_index = {cell.index: cell for cell in valid}
        for index, settings in grid:
            if cell := by_index.get(index):
                text = json.dumps(settings, sort_keys=True, default=str)
                place = hashlib.sha256(text.encode()).hexdigest()
                for role, digest in (cell.traces | {"setting of a cell": cell.derived}).items():
                    self._found[f"the {role}"].add(place + digest)

    def by_name(self) -> dict[str, str]:
        def joined(digests: set[str]) -> str:
            digest = hashlib.sha256(repr(sorted(digests)).encode()).hexdigest()
            return METHOD + digest + _HAS_CALLBACK * any(_HAS_CALLBACK in one for one in digests)

        return {name: joined(digests) for name, digests in self._found.items()}

    def _contents(self, value: Any) -> Iterator[str]:
        value = (value.train, value.test) if isinstance(value, Prepared) else value
        yield described(value)
        for leaf in jax.tree.leaves(value):
            if is_number(leaf):
                if id(leaf) not in self._arrays:  # it is kept, so that no id is reused
                    self._arrays[id(leaf)] = leaf, content_of(leaf)
                yield self._arrays[id(leaf)][1]
            elif isinstance(leaf, int | str):
                yield repr(leaf)
            elif isinstance(leaf, Normal | Values | Fitted):
                yield from self._contents(tuple(vars(leaf).values()))


def is_comparable(old: str | None, new: str) -> bool:
    """Say whether a stored digest was made in the way that `new` was."""
    return old is not None and old.startswith(METHOD) == new.startswith(METHOD)


def unchecked(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """Return the names in `new` that may have changed although no digest differs."""
    return [
        name
        for name, digest in new.items()
        if digest.startswith(METHOD)
        and (digest.endswith(_HAS_CALLBACK) or not is_comparable(old.get(name), digest))
    ]
