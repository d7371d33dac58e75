"""Getting past two caches inside JAX, which would hide a change even from a fresh trace.

One holds the trace of each function that is passed to `jit`, `cond` or a loop, by its address. The
other holds each NumPy array's conversion to JAX's precision, for as long as any trace uses it.
"""

import site
import sysconfig
import weakref
from collections.abc import Iterable
from pathlib import Path

import jax
import numpy as np
from jax.extend.core import JaxprEqn

INSTALLED = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
_LIBRARY = str(Path(__file__).parents[1])
_CONTROL_FLOW = ("cond", "while", "scan", "checkpoint", "remat2")

traces_for = jax.make_user_context()
"""Within `traces_for(value)`, JAX reuses only the traces that were made under an equal value.

It never frees those of `jax.numpy`'s own functions, so this is only for code that needs it.
"""


def may_hide_a_change(equation: JaxprEqn) -> bool:
    """Say whether this equation holds the trace of a user's function, which JAX may have cached."""
    if equation.primitive.name == "jit":
        file = equation.params["jaxpr"].jaxpr.debug_info.func_filename
        return bool(file) and not file.startswith((_LIBRARY, *INSTALLED))
    if equation.primitive.name not in _CONTROL_FLOW:
        return False
    # The innermost frame comes first. Inside a `jit`, such as that of `jnp.piecewise`, the
    # traceback may end before it reaches any caller of ours or of the user's.
    for frame in getattr(equation.source_info.traceback, "frames", ()):
        if frame.file_name.startswith(_LIBRARY):
            return False
        if not frame.file_name.startswith(INSTALLED):
            break
    return True


def forget_conversions(converted: Iterable[np.ndarray]) -> bool:
    """Make JAX convert the sources of these constants anew. Returns whether any was in its cache.

    A cached copy misses an edit of the array in place, and a switch between the two precisions.
    JAX 0.10 to 0.12 watch each copy by a weak reference, whose callback removes it from the cache.
    They offer no other way to do that.
    """
    watchers = {id(one): one for array in converted for one in weakref.getweakrefs(array)}
    for watcher in watchers.values():
        if watcher.__callback__:
            watcher.__callback__(watcher)
    return bool(watchers)
