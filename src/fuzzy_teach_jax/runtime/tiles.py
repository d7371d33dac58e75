"""Spreading compiled work over tiles of runs and, on a CPU, over all cores."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from ..core import hardware
from ..core.hardware import Hardware
from ..core.identity import Identity, identify
from ..core.programs import call_compiled
from . import devices
from .compiling import compiler_options
from .stopping import threads

Axes = tuple[int | None, ...]
"""For each argument, 0 if its leaves lead with the runs, and None if all runs share it."""

# Up to this many steps, a single tile is not worth the millisecond that a thread costs.
_FEW_STEPS = 2**12


def largest_tile(floats_per_run: int, device: Hardware) -> int:
    """Return the most runs that a device should take at once.

    Runs too large for a CPU's cache still go together, so that one pass over a pool serves them.
    """
    together = min(128, device.large_tile_floats // floats_per_run)
    return min(device.tile_runs, max(device.tile_floats // floats_per_run, together))


def tile_size(runs: int, floats_per_run: int) -> int:
    """Choose a tile's runs: a power of two, so that similar batches share their compiled code."""
    limit = largest_tile(floats_per_run, device := hardware.current())
    if device.is_cpu:  # Every core should get several tiles.
        limit = min(limit, max(256, runs // (2 * devices.cores())))
    return min(1 << (max(limit, 1).bit_length() - 1), 1 << (runs - 1).bit_length())


def over_runs(
    work: Callable[..., Any],
    arguments: tuple[Any, ...],
    axes: Axes,
    runs: int,
    tile: int | None,
    floats_per_run: float = math.inf,
    known: Identity | None = None,
) -> Any:
    """Compile `work`, which is written for one run, and map it over `tile` runs at a time.

    A `tile` of None takes all the runs at once in this thread, as an outer trace requires. If the
    arguments hold any user's code that is not `known`, all of `work` is traced to identify it.
    """
    identity = known or Identity()
    if not identity.includes(arguments):
        whole = identify(work, *map(_of_one_run, arguments, axes))
        identity = Identity.of_all([identity, whole])
    tile = None if identity.is_traced else tile
    options = compiler_options(tile, floats_per_run, steps=math.inf) if tile else {}
    each_run = _EachRun(work, axes, tile or runs)
    on_tile = partial(call_compiled, each_run, identity=identity, options=options)
    return over_tiles(on_tile, arguments, axes, runs, tile)


def _of_one_run(argument: Any, axis: int | None) -> Any:
    def row(leaf: Any) -> Any:
        return jax.ShapeDtypeStruct(leaf.shape[1:], leaf.dtype) if eqx.is_array(leaf) else leaf

    return argument if axis is None else jax.tree.map(row, argument)


def over_tiles(
    work: Callable[..., Any],
    arguments: tuple[Any, ...],
    axes: Axes,
    runs: int,
    tile: int | None,
    steps: int = 0,
) -> Any:
    """Call `work(*arguments)` for each tile, and join the answers.

    The last tile is padded with copies of its last run. `steps` is the length of the loop in
    `work`. A long loop runs in another thread, so that Ctrl-C can stop it.
    """
    if tile is None:
        return work(*arguments)
    xp, (leaves, structure) = devices.array_module(), jax.tree.flatten(arguments)
    has_runs = [
        axis is not None and eqx.is_array(leaf)
        for argument, axis in zip(arguments, axes, strict=True)
        for leaf in jax.tree.leaves(argument)
    ]
    leaves = [xp.asarray(a) if own else _placed(a) for a, own in zip(leaves, has_runs, strict=True)]

    def cut(array: Any, first: int) -> Any:
        rows = array[first : first + tile]
        spare = [(0, tile - len(rows))] + [(0, 0)] * (rows.ndim - 1)
        return rows if len(rows) == tile else xp.pad(rows, spare, mode="edge")

    @devices.with_these_settings
    def run_tile(first: int) -> Any:
        tiled = [cut(a, first) if own else a for a, own in zip(leaves, has_runs, strict=True)]
        answer = work(*jax.tree.unflatten(structure, tiled))
        return jax.tree.map(xp.asarray, devices.awaited(answer))

    firsts = range(0, runs, tile)
    # JAX runs a loop with cheap steps in the calling thread, which then cannot handle Ctrl-C.
    needs_threads = len(firsts) > 1 or steps > _FEW_STEPS
    if needs_threads and devices.on_cpu() and not jax.config.values["jax_disable_jit"]:
        with threads(devices.tiles_at_once()) as pool:
            answers = list(pool.map(run_tile, firsts))
    else:
        answers = [run_tile(first) for first in firsts]
    return jax.tree.map(lambda *pieces: devices.joined(pieces)[:runs], *answers)


def _placed(shared: Any) -> Any:
    """Move a table that all runs share to the device once, and not with each tile."""
    return jnp.asarray(shared) if eqx.is_array(shared) and np.ndim(shared) > 1 else shared


@dataclass(frozen=True)
class _EachRun:
    """A function of one run, mapped over `runs`. Equal ones share their compiled code."""

    work: Callable[..., Any]
    axes: Axes
    runs: int

    def __call__(self, *arguments: Any) -> Any:
        in_axes = tuple(None if axis is None else eqx.if_array(axis) for axis in self.axes)
        return eqx.filter_vmap(self.work, in_axes=in_axes, axis_size=self.runs)(*arguments)
