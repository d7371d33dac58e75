"""What the machine offers: its default device, cores and memory."""

import gc
import os
from pathlib import Path

import jax
import psutil


def default_device() -> jax.Device:
    chosen = jax.default_device.value
    return chosen if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)[0]


def on_cpu() -> bool:
    return default_device().platform == "cpu"


def cores() -> int:
    """The cores that this process may use, which a job scheduler may have restricted."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def make_room_to_compile(most_maps: int = 40_000) -> None:
    """Drop JAX's compiled code if there is very much of it.

    Each loop takes hundreds of memory maps. Linux allows a process 65,530, and then XLA crashes.
    """
    maps = Path("/proc/self/maps")
    if maps.exists() and maps.read_bytes().count(b"\n") > most_maps:
        jax.clear_caches()
        gc.collect()


def require_memory(needed: float, way_out: str, *, host: bool = False) -> None:
    """Refuse a request for `needed` bytes that the device, or the `host`, does not have free."""
    stats = None if host else default_device().memory_stats()
    if stats and "bytes_limit" in stats:
        free = stats["bytes_limit"] - stats["bytes_in_use"]
    else:
        free = psutil.virtual_memory().available
    if needed > free:
        raise ValueError(
            f"this needs about {needed / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB is free; "
            f"{way_out}"
        )
