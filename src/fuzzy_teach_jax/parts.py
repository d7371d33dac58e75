"""What teachers, example sets and students have in common."""

import copy
from typing import Any, TypeVar

import jax

from .printing import Part

_Part = TypeVar("_Part")


class Reducible(Part):
    """A part that can say whether a run with it may be carried out in fewer dimensions."""

    @property
    def reducible(self) -> bool:
        """True promises that nothing in the part depends on the coordinates, that a teacher or
        example set shows x along w − w*, and that a student moves along x.

        The promise is not inherited. A class makes it with `reducible = True`.
        """
        return False


def replaced(part: _Part, **fields: Any) -> _Part:
    """A copy with other values in `fields`, whatever arguments its constructor takes."""
    new = copy.copy(part)
    vars(new).update(fields)
    return new


def as_pytree(name: str, function: Any) -> Any:
    """`function` as a valid argument of `jax.jit`: its code static, its numbers float leaves."""
    if isinstance(function, type):
        raise ValueError(f"{name} is the class {function.__name__}; call it to make an instance")
    if not callable(function):
        raise ValueError(f"{name} must be a function, not {function!r}")
    if jax.tree_util.all_leaves([function]):
        return jax.tree_util.Partial(function)
    return jax.tree.map(lambda leaf: float(leaf) if type(leaf) is int else leaf, function)
