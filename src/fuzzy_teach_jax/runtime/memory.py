"""The memory that a batch needs: an estimate before anything is compiled, and XLA's own count.

The estimate's factors come from XLA's analysis for an H100, and from `benchmarks/memory.py`.
"""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import equinox as eqx
import jax

from ..core import hardware
from ..core.identity import Identity
from ..core.programs import bytes_taken
from ..engine.setting import BatchSetting, Setting
from . import devices
from .sizes import Sizes

_SUMMARY, _STATE = 6, 16  # the floats of one student, in the answer and in the loop
_VECTORS = 4  # the copies of w that a step holds
_MARGIN = 1.1
_SPLIT = "split the runs over several calls with first_run="


def require_for(batch: BatchSetting, sizes: Sizes, runs: int, tile: int) -> None:
    """Refuse a batch that the free memory cannot hold, if it is taught `tile` runs at a time."""
    smaller = 'use record="summary", which keeps no curves, or ' * (sizes.record != "summary")
    devices.require_memory(_estimate(batch, sizes, runs, tile), smaller + _SPLIT)


def _estimate(batch: BatchSetting, sizes: Sizes, runs: int, tile: int) -> float:
    """Return the bytes that teaching allocates. Inputs that are already on the device add none."""
    on_cpu, whole, padded = devices.on_cpu(), batch.whole, -(-runs // tile) * tile
    at_once = min(padded, tile * devices.tiles_at_once())

    # A tile's rows are cut out of the inputs and padded. A CPU reads the uncut inputs in place.
    cuts = 2 if on_cpu or tile < runs < padded else int(runs != tile)
    inputs = cuts * at_once * _bytes(batch.own) / runs
    inputs += _bytes(batch.shared if on_cpu else batch, to_move=True)
    if on_cpu or not whole.student.follows_gradient:  # XLA copies a pool into another layout.
        inputs += _bytes(batch.shared.teacher)

    # The record exists twice while the tiles are joined. A GPU copies it once more to drop the
    # padding.
    copies = 2 * padded + (0 if on_cpu or runs == padded else runs)
    kept = copies * (_SUMMARY * sizes.students + sizes.recorded(sizes.dim))
    working = at_once * sizes.students * _in_step(whole, sizes)
    return _MARGIN * (inputs + (kept + working) * whole.w0.dtype.itemsize)


def _in_step(setting: Setting, sizes: Sizes) -> float:
    """Return the floats of one student's state and of a step's temporaries."""
    teacher, student = setting.teacher, setting.student
    search = 192 if devices.on_cpu() else 68
    search *= teacher.curve_family(student, setting.w0.dtype) is not None
    # If the student's step has to be tried on each row of a pool, more is stored for each row.
    if not devices.on_cpu():
        workspace = sizes.workspace * (2.0 if student.follows_gradient else 4.0)
    elif not student.has_one_score:
        workspace = 2.0 * sizes.workspace
    elif not student.follows_gradient and teacher.labels_for(student) == "data":
        workspace = hardware.CPU.block_floats  # nothing is kept of a pool's rows outside the block
    else:
        workspace = 1.25 * sizes.workspace
    return _STATE + search + _VECTORS * sizes.loop_dim + workspace


def _bytes(tree: Any, to_move: bool = False) -> int:
    """Count the bytes of the arrays in `tree`, or with `to_move` of those not yet on the device."""

    def is_there(array: Any) -> bool:
        if isinstance(array, jax.core.Tracer):
            return True
        return isinstance(array, jax.Array) and devices.default_device() in array.devices()

    arrays = filter(eqx.is_array, jax.tree.leaves(tree))
    return sum(a.size * a.dtype.itemsize for a in arrays if not (to_move and is_there(a)))


def fitted(
    work: Callable[..., Any],
    *arguments: Any,
    identity: Identity,
    options: Mapping[str, Any],
    has_blocks: bool,
) -> AbstractContextManager[None]:
    """Return a context in which `call_compiled` uses blocks of rows that fit an accelerator.

    No estimate knows what XLA will store of a user's step. For Adam it stores a few numbers for
    each row of a pool, but for a step with a matrix product it stores whole rows. So the program is
    compiled, and if it `has_blocks` they shrink until it fits a quarter of the device. The bound
    does not depend on what is free, or a resumed sweep could compile another program.
    """
    if not (limit := (devices.default_device().memory_stats() or {}).get("bytes_limit")):
        return nullcontext()

    def taken(device: hardware.Hardware) -> int:
        with hardware.assumed(device):
            return bytes_taken(work, *arguments, identity=identity, options=options)

    needed = taken(device := hardware.current())
    while has_blocks and needed > limit / 4 and device.block_floats > hardware.CPU.block_floats:
        needed = taken(device := device._replace(block_floats=device.block_floats // 8))
    devices.require_memory(needed, f"{_SPLIT}, or lower a sweep's chunk_runs")
    return hardware.assumed(device)
