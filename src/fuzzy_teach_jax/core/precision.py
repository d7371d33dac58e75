"""The precision of the matrix products in a user's code.

By default a GPU rounds the factors of a float32 `x @ w` to 11 bits, so that the product is good to
only about 1e-3. The library's own products name their precision, but a user's seldom do.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

import jax

_IS_RAISED = ContextVar("precision", default=False)


@contextmanager
def full_precision() -> Iterator[None]:
    """Within this context, compute products at full precision, unless the user has chosen one."""
    if jax.default_matmul_precision.value is not None:
        yield
        return
    token = _IS_RAISED.set(True)
    try:
        with jax.default_matmul_precision("highest"):
            yield
    finally:
        _IS_RAISED.reset(token)


def users_precision() -> AbstractContextManager[object]:
    """Return a context that undoes any `full_precision` around it."""
    return jax.default_matmul_precision(None) if _IS_RAISED.get() else nullcontext()
