"""Derivative rules that are traced only if a derivative is asked for.

The compiler drops an unused rule, but tracing and lowering it first would slow every first call.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import jax

from .forms import Flattened
from .gradients import differentiated_as
from .identity import Identity

_Tree = TypeVar("_Tree")
_CLOSED: ContextVar[Identity | None] = ContextVar("closed code", default=None)


@contextmanager
def rules_wait_for(identity: Identity | None) -> Iterator[None]:
    """Open a context in which a rule is put off if `identity` covers all the user's code in it.

    That code must close over no tracer, and nothing may differentiate the trace after the context
    has closed, when the code may have changed. With None, every rule is traced at once.
    """
    token = _CLOSED.set(identity)
    try:
        yield
    finally:
        _CLOSED.reset(token)


def differentiated_by(value: _Tree, rule: Callable[..., _Tree], *inputs: Any) -> _Tree:
    """Return `value` with the derivatives of `rule(*inputs)`. The rule closes over no array."""
    identity = _CLOSED.get()
    if identity is None or not identity.includes(inputs):
        return differentiated_as(value, rule(*inputs))
    flat = Flattened.of(inputs)
    rest = flat._replace(numbers=[])  # so that no tracer is kept

    def with_rule(value: _Tree, numbers: list[Any]) -> _Tree:
        return differentiated_as(value, rule(*rest.tree_with(numbers)))

    same = jax.custom_jvp(lambda value, numbers: value)
    same.defjvp(lambda at, change: jax.jvp(with_rule, at, change))
    return same(value, flat.numbers)
