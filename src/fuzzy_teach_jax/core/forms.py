"""Telling a pytree's numbers, its fixed settings and the user's code apart.

Numbers are the arguments of a compiled program, and settings are part of it. What the user's
functions, classes and other objects contribute cannot be read off them: see `identity.py`.
"""

from collections.abc import Hashable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
from jax.tree_util import PyTreeDef

_KNOWN_PACKAGES = (__name__.partition(".")[0], "builtins", "equinox", "jax", "numpy")
_SETTINGS = str | bytes | int | float | complex | np.generic | np.dtype | None
_NUMBERS = (np.ndarray, float, np.generic, jax.ShapeDtypeStruct, jax.Array)


class Flattened(NamedTuple):
    """A pytree whose leaves are split into numbers (arrays and floats) and constants (the rest).

    Both lists have a place for every leaf, and hold None where the leaf is in the other list.
    """

    structure: PyTreeDef
    numbers: list[Any]
    constants: list[Any]

    @classmethod
    def of(cls, tree: Any) -> "Flattened":
        leaves, structure = jax.tree.flatten(tree)
        numbers = [leaf if is_number(leaf) else None for leaf in leaves]
        rest = [leaf if n is None else None for leaf, n in zip(leaves, numbers, strict=True)]
        return cls(structure, numbers, rest)

    def abstract(self) -> "Flattened":
        """Replace the arrays by their shapes, so that no memory and no tracer is kept alive."""

        def shape_of(number: Any) -> Any:
            if not eqx.is_array(number):
                return number
            kind = jax.typeof(number) if isinstance(number, jax.Array) else number
            weak_type = getattr(kind, "weak_type", False)
            return jax.ShapeDtypeStruct(kind.shape, kind.dtype, weak_type=weak_type)

        return self._replace(numbers=list(map(shape_of, self.numbers)))

    def tree_with(self, numbers: list[Any]) -> Any:
        pairs = zip(self.constants, numbers, strict=True)
        return jax.tree.unflatten(self.structure, [c if n is None else n for c, n in pairs])

    @property
    def form(self) -> Hashable:
        """A key of its classes, settings and shapes, in which all users' functions are equal."""
        settings = (None if one is None else _setting(one) for one in self.constants)
        return _skeleton(self.structure), tuple(settings), self._shapes

    @property
    def exact_form(self) -> tuple[Any, ...]:
        """A key like `form` that also tells the user's objects apart, while they stay alive."""
        constants = (id(one) if _is_users(one) else (type(one), one) for one in self.constants)
        return self.structure, tuple(constants), self._shapes

    @property
    def _shapes(self) -> Hashable:
        return tuple((getattr(n, "shape", None), getattr(n, "dtype", None)) for n in self.numbers)


def is_number(leaf: Any) -> bool:
    return isinstance(leaf, _NUMBERS)


def user_code(tree: Any) -> list[Any]:
    """List the functions in `tree`, and its classes and objects that are not the library's."""
    leaves, structure = jax.tree.flatten(tree)
    constants = (leaf for leaf in leaves if not is_number(leaf))
    return [one for one in _flat((*_nodes(structure), *constants)) if _is_users(one)]


def _nodes(structure: PyTreeDef) -> Iterator[Any]:
    """Yield the class and the static fields of each node."""
    if node := structure.node_data():
        yield node
        for child in structure.children():
            yield from _nodes(child)


def _flat(value: Any) -> Iterator[Any]:
    if isinstance(value, (tuple, list)):
        for one in value:
            yield from _flat(one)
    else:
        yield value


@lru_cache(maxsize=64)  # Every tile of a batch asks for the same structure.
def _skeleton(structure: PyTreeDef) -> Hashable:
    def nested(node: PyTreeDef) -> Hashable:
        return _setting(node.node_data()), tuple(map(nested, node.children()))

    # Unlike a tuple, a frozenset computes its hash only once.
    return frozenset([nested(structure)])


def _setting(value: Any) -> Any:
    if isinstance(value, (tuple, list)):
        return tuple(map(_setting, value))
    # A class is kept as it is, since a program may return instances of it.
    return ... if _is_users(value) and not isinstance(value, type) else (type(value), value)


def _is_users(value: Any) -> bool:
    if isinstance(value, _SETTINGS):
        return False
    if isinstance(value, type):
        return str(value.__module__).partition(".")[0] not in _KNOWN_PACKAGES
    is_ours = type(value).__module__.partition(".")[0] in (_KNOWN_PACKAGES[0], "equinox")
    return callable(value) or not (is_ours and isinstance(value, Hashable))
