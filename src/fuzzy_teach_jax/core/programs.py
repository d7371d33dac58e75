"""The compiled code that the library keeps for programs with a user's parts in them."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from threading import Lock
from typing import Any, Generic, TypeVar

import jax

from .forms import Flattened
from .identity import Identity
from .tracing import reusing_traces

MOST_PROGRAMS = 64
"""A loop takes hundreds of memory maps. Linux allows a process 65,530, and then XLA crashes."""

_Value = TypeVar("_Value")


class MostRecent(Generic[_Value]):
    """A store that drops whatever has gone unused the longest."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._values, self._lock = OrderedDict[Hashable, _Value](), Lock()

    def get(self, key: Hashable, make: Callable[[], _Value]) -> _Value:
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
                return self._values[key]
        value = make()  # outside the lock, since it may wait for another thread's trace
        with self._lock:
            value = self._values.setdefault(key, value)
            if len(self._values) > self.size:
                self._values.popitem(last=False)
            return value

    def clear(self) -> None:
        with self._lock:
            self._values.clear()


PROGRAMS = MostRecent[Callable[..., Any]](MOST_PROGRAMS)


def call_compiled(
    work: Callable[..., _Value],
    *arguments: Any,
    identity: Identity,
    options: Mapping[str, Any] | None = None,
) -> _Value:
    """`jax.jit(work)(*arguments)`, where every leaf but an array or a float is part of the program.

    Args:
        work: a function of the library's, which closes over nothing.
        identity: the identity of all the user's code in `arguments`.
        options: for XLA. JAX rejects them inside an outer `jit`.
    """
    flat, options = Flattened.of(arguments), dict(options or {})

    def program() -> Callable[..., Any]:
        # JAX frees the traces and the machine code of a function along with the function.
        def run(call: _Call, numbers: list[Any]) -> Any:
            with call.identity.tracing(), reusing_traces():
                return work(*call.flat.tree_with(numbers))

        run.__name__ = getattr(work, "__name__", "run")  # for profiles
        return jax.jit(run, static_argnums=0, compiler_options=options or None)

    key = work, identity.key, flat.form, tuple(options.items())
    compiled = program() if identity.is_traced else PROGRAMS.get(key, program)
    return compiled(_Call(flat, identity), flat.numbers)


class _Call:
    """The static half of the arguments. All instances are equal, so JAX's own cache ignores it.

    If JAX traces again, as it does for another device, it runs the functions of the newest call.
    Those of the first call, which had the same identity then, may have changed since.
    """

    def __init__(self, flat: Flattened, identity: Identity) -> None:
        self.flat, self.identity = flat._replace(numbers=[]), identity

    def __hash__(self) -> int:
        return 0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Call)
