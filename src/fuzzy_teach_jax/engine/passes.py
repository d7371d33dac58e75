"""Teaching reduced runs in two passes, so that easy runs never pay for the global search.

The first pass looks only for roots, and a run that has none stalls. Those runs are gathered and
taught again from the start, with the whole search, which is compiled only if there are any.
"""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from .. import devices
from .loop import Fields
from .setting import Batch
from .status import Status

Teach = Callable[[Batch, int | None, Any], Fields]
"""Teaches a batch in tiles of a size, but for the runs marked idle. None is as usual, and none."""

_TILES = {True: (128, 2048), False: (2**12, 2**18)}  # few sizes, since each is a compilation


def easy_first(teach: Teach, batch: Batch) -> Fields:
    whole = batch.whole
    if not whole.teacher.can_defer_scans(whole.student):
        return teach(batch, None, None)
    hasty = Batch(*(half._replace(teacher=half.teacher.without_scans()) for half in batch))
    fields = teach(hasty, None, None)
    if not len(hard := np.flatnonzero(np.asarray(fields["status"]) == Status.STALLED)):
        return fields

    small, large = _TILES[devices.on_cpu()]
    tile = min(small if len(hard) < large else large, 1 << (batch.runs - 1).bit_length())
    # They are dealt out evenly, so that all cores get some. The seats left over are idle.
    tiles = max(-(-len(hard) // tile), min(len(hard) // 32, devices.cores() * devices.on_cpu()))
    turn = np.arange(len(hard))
    seats, rows = turn % tiles * tile + turn // tiles, np.full(tiles * tile, hard[0])
    rows[seats] = hard
    idle = np.bincount(seats, minlength=len(rows)) == 0

    xp = devices.array_module()
    own = jax.tree.map(lambda leaf: xp.asarray(leaf)[rows], batch.own)
    again = teach(Batch(own, batch.shared), tile, idle)

    def merged(first: Any, second: Any) -> Any:
        if xp is not np:
            return first.at[hard].set(second[seats])
        first = np.require(first, requirements="W")
        first[hard] = np.asarray(second)[seats]
        return first

    return jax.tree.map(merged, fields, again)
