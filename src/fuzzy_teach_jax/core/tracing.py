"""Traces of a user's code, which are reused within one call of the library and never after it."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar

import jax
import numpy as np
from jax.extend.core import get_opaque_trace_state

from .checks import is_traced
from .forms import Flattened

_Answer = TypeVar("_Answer")
_KEPT: ContextVar[dict[Hashable, Any] | None] = ContextVar("traces", default=None)


@contextmanager
def reusing_traces(kept: dict[Hashable, Any] | None = None) -> Iterator[None]:
    """Within this context or decorator, assume that the user's code does not change.

    The traces are cached in `kept`, or by default in the cache of the enclosing context.
    """
    kept = _KEPT.get() if kept is None else kept
    token = _KEPT.set({} if kept is None else kept)
    try:
        yield
    finally:
        _KEPT.reset(token)


def remembered(key: Hashable, make: Callable[[], _Answer]) -> _Answer:
    """Return `make()`. Within `reusing_traces`, it is called only once for each `key`."""
    if (kept := _KEPT.get()) is None:
        return make()
    if key not in kept:
        kept[key] = make()
    return kept[key]


def traced_once(function: Callable[..., _Answer]) -> Callable[..., _Answer]:
    """Make `function` trace only once within `reusing_traces`, however often a program calls it."""

    @wraps(function)
    def call(*arguments: Any) -> Any:
        if _KEPT.get() is None or not is_tracing():
            return function(*arguments)
        flat = Flattened.of(arguments)
        rest = flat._replace(numbers=[])  # so that no tracer is kept

        def of_numbers(numbers: list[Any]) -> Any:
            return function(*rest.tree_with(numbers))

        return remembered((function, flat.exact_form), lambda: jax.jit(of_numbers))(flat.numbers)

    return call


def would_trace(arguments: Any) -> bool:
    """Say whether work on `arguments` is traced. Inside a `jit`, even work on constants is."""
    return is_tracing() and is_traced((arguments, jax.lax.neg(np.float32(1))))


def is_tracing() -> bool:
    """Say whether this call is inside any `jit`, `vmap` or `grad`."""
    trace = get_opaque_trace_state()
    with jax.core.eval_context():
        return get_opaque_trace_state() != trace
