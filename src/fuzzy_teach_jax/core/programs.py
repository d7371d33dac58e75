"""The cache of compiled code for programs that may contain a user's code."""

import os
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from threading import Lock
from typing import Any, Generic, TypeVar

import jax

from . import hardware
from .forms import Flattened
from .identity import Identity
from .on_demand import rules_wait_for
from .precision import full_precision
from .tracing import is_tracing, reusing_traces

MOST_PROGRAMS = 64
"""The size of the cache.

A loop takes hundreds of memory maps, and XLA crashes if a process reaches Linux's limit of 65,530.
"""

_Value = TypeVar("_Value")


class MostRecent(Generic[_Value]):
    """A thread-safe cache that drops the least recently used entry when it is full."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._values, self._lock = OrderedDict[Hashable, _Value](), Lock()

    def get(self, key: Hashable, make: Callable[[], _Value]) -> _Value:
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
                return self._values[key]
        # The lock is released here, since `make` may wait for another thread's trace.
        value = make()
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
    """Call `jax.jit(work)(*arguments)`, reusing compiled code if the user's code has not changed.

    Args:
        work: one of the library's functions, which closes over nothing.
        *arguments: pytrees. Their arrays and floats are traced, and all other leaves are static.
        identity: the identity of all the user's code in `arguments`.
        options: compiler options for XLA. JAX rejects them inside an outer `jit`.
    """
    program, inputs = _jitted(work, arguments, identity, options)
    return program(*inputs)


def bytes_taken(
    work: Callable[..., Any],
    *arguments: Any,
    identity: Identity,
    options: Mapping[str, Any] | None = None,
) -> int:
    """Compile what `call_compiled` would run, and return the bytes that XLA would allocate."""
    program, inputs = _jitted(work, arguments, identity, options)
    memory = program.lower(*inputs).compile().memory_analysis()
    return memory.temp_size_in_bytes + memory.output_size_in_bytes if memory else 0


def _jitted(
    work: Callable[..., Any],
    arguments: tuple[Any, ...],
    identity: Identity,
    options: Mapping[str, Any] | None,
) -> tuple[Any, tuple["_Call", list[Any]]]:
    """Return the jitted function, and the arguments to call it with."""
    flat, options, device = Flattened.of(arguments), dict(options or {}), hardware.current()
    is_eager = not (identity.is_traced or is_tracing())
    if is_eager and not device.is_cpu:
        options = _repeatable() | options

    def program() -> Callable[..., Any]:
        # JAX frees the traces and the machine code of a function along with the function.
        def run(call: _Call, numbers: list[Any]) -> Any:
            waiting = rules_wait_for(call.identity if is_eager else None)
            with full_precision(), call.identity.tracing(), reusing_traces(), waiting:
                return work(*call.flat.tree_with(numbers))

        run.__name__ = getattr(work, "__name__", "run")  # for profiles
        return jax.jit(run, static_argnums=0, compiler_options=options or None)

    key = work, identity.key, flat.form, tuple(options.items()), device, is_eager
    compiled = program() if identity.is_traced else PROGRAMS.get(key, program)
    return compiled, (_Call(flat, identity), _on_chosen_device(flat.numbers))


def _repeatable() -> dict[str, Any]:
    """Return the option that makes a GPU's compiler always pick the same kernels, unless it is set.

    XLA would time several kernels and keep the fastest, and they add in different orders. Its
    "deterministic ops" are not asked for, since they may turn a scatter into a loop over its rows.
    """
    option = "xla_gpu_autotune_level"
    return {} if option in os.environ.get("XLA_FLAGS", "") else {option: 0}


def _on_chosen_device(numbers: list[Any]) -> list[Any]:
    """Move arrays to the user's default device, so that they do not pull the work to another."""
    if not isinstance(device := jax.default_device.value, jax.Device):
        return numbers

    def is_elsewhere(number: Any) -> bool:
        if not isinstance(number, jax.Array) or isinstance(number, jax.core.Tracer):
            return False
        return number.committed and device not in number.devices()

    return [jax.device_put(one, device) if is_elsewhere(one) else one for one in numbers]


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
