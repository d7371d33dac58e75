"""The sizes of work that suit a CPU and a GPU. Every tile, batch and block is cut from these.

A CPU is fastest on pieces that stay in a core's cache. A GPU pays a few microseconds for each
kernel, whatever its size, so it gets pieces as large as its memory comfortably holds.
"""

from typing import NamedTuple

import jax


class Hardware(NamedTuple):
    is_cpu: bool
    tile_runs: int
    """The most runs of a tile, which go through the compiled loop together."""
    tile_floats: int
    """The floats that one step of a tile should work on."""
    large_tile_floats: int
    """The most floats of a tile whose runs are so large that `tile_floats` holds only a few."""
    batch_floats: int
    """The floats of the starts and curves in one batch of a sweep."""
    block_steps: int
    """The steps between two looks at whether any run is still running."""
    tile_streams: int
    """The most runs of a tile if each reads a long table of its own. A CPU prefetches only so
    many streams from memory."""


CPU = Hardware(
    is_cpu=True,
    tile_runs=2**14,
    tile_floats=2**18,
    large_tile_floats=2**23,
    batch_floats=2**21,
    block_steps=16,
    tile_streams=16,
)
GPU = Hardware(
    is_cpu=False,
    tile_runs=2**22,
    tile_floats=2**27,
    large_tile_floats=2**27,
    batch_floats=2**27,
    block_steps=40,
    tile_streams=2**22,
)


def usable_devices() -> list[jax.Device]:
    """The device that the user has made the default, or else all local ones."""
    chosen = jax.default_device.value
    return [chosen] if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)


def current() -> Hardware:
    """The kind of the default device. Any accelerator is treated as a GPU."""
    return CPU if usable_devices()[0].platform == "cpu" else GPU
