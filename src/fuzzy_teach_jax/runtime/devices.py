"""What the machine offers: its default device, cores and memory."""

import math
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
import psutil

from ..core import hardware
from . import limits

_THREAD_SETTINGS = (
    jax.enable_x64,
    jax.default_device,
    jax.default_matmul_precision,
    jax.numpy_dtype_promotion,
    jax.numpy_rank_promotion,
    jax.threefry_partitionable,
    jax.debug_nans,
    jax.debug_infs,
)

_ALIGNMENT = 64  # in bytes

_Answer = TypeVar("_Answer")


def with_these_settings(work: Callable[..., _Answer]) -> Callable[..., _Answer]:
    """Wrap `work` so that another thread runs it with this thread's JAX settings."""
    settings = [(setting, setting.value) for setting in _THREAD_SETTINGS]

    def wrapped(*arguments: Any) -> _Answer:
        with ExitStack() as stack:
            for setting, value in settings:
                stack.enter_context(setting(value))
            return work(*arguments)

    return wrapped


def default_device() -> jax.Device:
    return hardware.usable_devices()[0]


def on_cpu() -> bool:
    return hardware.current().is_cpu


def array_module() -> Any:
    """Return `jnp`, or on a CPU NumPy, which slices and joins arrays with no compiling."""
    return np if on_cpu() else jnp


def awaited(answer: _Answer) -> _Answer:
    """On a CPU, wait for `answer`. Ctrl-C can interrupt this wait, unlike that of `np.asarray`."""
    return jax.block_until_ready(answer) if on_cpu() else answer


def joined(pieces: Sequence[Any]) -> Any:
    """Concatenate the pieces. On a CPU the result is `aligned`, so that JAX need not copy it."""
    if not on_cpu():
        return jnp.concatenate(pieces)
    shape = (sum(map(len, pieces)), *pieces[0].shape[1:])
    return np.concatenate(pieces, out=aligned(shape, pieces[0].dtype))


def aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Return an empty array at an address that lets JAX use it on a CPU without a copy."""
    size = math.prod(shape) * dtype.itemsize
    memory = np.empty(size + _ALIGNMENT, np.uint8)
    return memory[-memory.ctypes.data % _ALIGNMENT :][:size].view(dtype).reshape(shape)


def keep_freed_memory() -> None:
    """Make the C library reuse one batch's memory for the next, which saves a tenth of the time.

    glibc gives freed memory back to the system, unless it has seen a block about that large freed.
    """
    np.empty(2**25 - 2**16, np.uint8)  # just below the largest size that it adapts to


def cores() -> int:
    """Count the cores that this process may use, which a container or a scheduler may limit."""
    return limits.cores()


def tiles_at_once() -> int:
    """Return how many tiles run at once. A CPU has one for each core, and one that waits."""
    return cores() + 1 if on_cpu() else 1


def peak_memory(*, host: bool = False) -> int:
    """Return the most bytes that this process has held on the device, or on the `host`."""
    if not host and (stats := default_device().memory_stats()):
        return stats["peak_bytes_in_use"]
    if sys.platform == "linux":  # On Linux, `ru_maxrss` starts from the parent process's peak.
        return 1024 * int(Path("/proc/self/status").read_bytes().split(b"VmHWM:")[1].split()[0])
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def require_memory(needed: float, way_out: str, *, host: bool = False) -> None:
    """Refuse a request for `needed` bytes that the device, or the `host`, does not have free."""
    stats = None if host else default_device().memory_stats()
    if stats and "bytes_limit" in stats:
        free, limit = stats["bytes_limit"] - stats["bytes_in_use"], ""
    else:
        free, limit = limits.free_memory()
    if needed > free:
        under = f" under {limit}; raise that limit, or" if limit else ";"
        raise ValueError(
            f"this needs about {needed / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB is free"
            f"{under} {way_out}"
        )
