"""The base class of teachers, students and the other parts, and what a part may declare."""

from dataclasses import dataclass, is_dataclass
from typing import Any, ClassVar, TypeVar

import equinox as eqx
import jax

from .printing import described

_Part = TypeVar("_Part")


@dataclass(frozen=True)
class _Declaration:
    value: Any
    otherwise: Any
    methods: tuple[str, ...]

    def __get__(self, part: Any, kind: type) -> Any:
        return self.value

    def is_broken_by(self, subclass: type, declarer: type) -> bool:
        """Say whether `subclass` replaces a method that the `declarer`'s statement was about."""
        if self.methods:
            return any(name in vars(subclass) for name in self.methods)
        return any(
            hasattr(member, "__get__")
            and not name.startswith("__")
            and hasattr(declarer, name)
            and name not in getattr(declarer, "__abstractmethods__", ())
            for name, member in vars(subclass).items()
        )


def declaration(value: Any, *methods: str, otherwise: Any = False) -> Any:
    """Make a class attribute by which a part states a fact about some of its methods.

    A subclass inherits the statement as long as it inherits the methods.

    Args:
        value: the attribute's value in the class that declares it.
        *methods: the names of the methods that the fact is about. With none, it is about all.
        otherwise: the value in a subclass that overrides one of them and does not declare it again.
    """
    return _Declaration(value, otherwise, methods)


class Part(eqx.Module):
    """A pytree whose `repr` reads like the call that makes it, and which may have declarations."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        members = (item for base in cls.__mro__ for item in vars(base).items())
        for name, rule in {n: m for n, m in members if isinstance(m, _Declaration)}.items():
            place = next(i for i, base in enumerate(cls.__mro__) if name in vars(base))
            if any(rule.is_broken_by(base, cls.__mro__[place]) for base in cls.__mro__[:place]):
                setattr(cls, name, _Declaration(rule.otherwise, rule.otherwise, rule.methods))

    def __repr__(self) -> str:
        return described(self)


class Reducible(Part):
    """A part that can say whether a run with it may be carried out in fewer dimensions."""

    reducible: ClassVar[Any] = declaration(False)
    """True promises that nothing in the part depends on the coordinates, that a teacher or example
    set shows x along w − w* (or in their plane, if its `reduced_dim` is 2), and that a student
    moves along x."""


def replaced(part: _Part, **fields: Any) -> _Part:
    """Return a copy of `part` with new values in `fields`, without calling its constructor."""
    # Equinox would keep a copy made by `copy.copy` alive for ever.
    new = object.__new__(type(part))
    vars(new).update(vars(part) | fields)
    return new


class _ByAddress:
    """Wraps a callable dataclass so that it is compared by address, as fields may hold arrays."""

    def __init__(self, function: Any) -> None:
        self.__wrapped__, self.__name__ = function, described(function)

    def __call__(self, *arguments: Any) -> Any:
        return self.__wrapped__(*arguments)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByAddress) and other.__wrapped__ is self.__wrapped__

    def __hash__(self) -> int:
        return id(self.__wrapped__)


def as_pytree(name: str, function: Any) -> Any:
    """Make `function` a valid argument of `jax.jit`, with static code and its numbers as leaves."""
    if isinstance(function, type):
        raise ValueError(f"{name} is the class {function.__name__}; call it to make an instance")
    if not callable(function):
        raise ValueError(f"{name} must be a function, not {function!r}")
    if jax.tree_util.all_leaves([function]):
        compares_fields = is_dataclass(function)
        return jax.tree_util.Partial(_ByAddress(function) if compares_fields else function)
    return jax.tree.map(lambda leaf: float(leaf) if type(leaf) is int else leaf, function)
