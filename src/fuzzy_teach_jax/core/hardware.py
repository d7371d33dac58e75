"""The sizes of the tiles, batches and blocks that suit a CPU and a GPU.

A CPU is fastest on pieces that stay in a core's cache. A GPU pays a few microseconds for each
kernel, whatever its size, so it gets pieces as large as its memory comfortably holds.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

import jax


class Hardware(NamedTuple):
    """The sizes of work for one kind of device."""

    is_cpu: bool
    tile_runs: int
    """The most runs of a tile, which go through the compiled loop together."""
    tile_floats: int
    """The floats that one step of a tile should work on."""
    large_tile_floats: int
    """The most floats of a tile whose runs are so large that `tile_floats` holds only a few."""
    batch_floats: int
    """The floats of the starts and curves in one batch of a sweep."""
    block_rows: int
    """The most rows of a pool that one run scores at once."""
    block_floats: int
    """The most entries of those rows, if the student's step has to be tried on each row."""
    model_floats: int
    """The most floats that one run holds of the rows' gradients, if the student has a model."""
    tile_trials: int
    """The most entries of a pool, over all runs, that a tile tries such steps on. For twice as
    many, XLA stops fusing Adam's step on an H100, and stores every entry."""
    block_steps: int
    """The number of steps between two checks of whether any run is still running."""
    tile_streams: int
    """The most runs of a tile if each reads a long table of its own. A CPU prefetches only so
    many streams from memory."""

    def load(self, floats: int, trials: int) -> int:
        """Return a run's size in floats, raised if it tries steps on `trials` entries of a pool."""
        return max(floats, trials * self.tile_floats // self.tile_trials)


CPU = Hardware(
    is_cpu=True,
    tile_runs=2**14,
    tile_floats=2**18,
    large_tile_floats=2**23,
    batch_floats=2**22,
    block_rows=2**11,
    block_floats=2**14,
    model_floats=2**20,
    tile_trials=2**63,
    block_steps=16,
    tile_streams=16,
)
GPU = Hardware(
    is_cpu=False,
    tile_runs=2**22,
    tile_floats=2**27,
    large_tile_floats=2**27,
    batch_floats=2**27,
    block_rows=2**24,
    block_floats=2**26,
    model_floats=2**23,
    tile_trials=3 * 2**31,
    block_steps=40,
    tile_streams=2**22,
)

_ASSUMED: ContextVar[Hardware | None] = ContextVar("hardware", default=None)


def usable_devices() -> list[jax.Device]:
    """Return the device that the user has made the default, or else all local ones."""
    chosen = jax.default_device.value
    return [chosen] if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)


def current() -> Hardware:
    """Return the sizes for the default device. Any accelerator is treated as a GPU."""
    return _ASSUMED.get() or (CPU if usable_devices()[0].platform == "cpu" else GPU)


@contextmanager
def assumed(device: Hardware) -> Iterator[None]:
    """Within this context, size this thread's work for `device`, whatever the machine has."""
    token = _ASSUMED.set(device)
    try:
        yield
    finally:
        _ASSUMED.reset(token)
