"""Teaching reduced runs in two passes, so that easy runs never pay for the global search.

The first pass looks only for roots, and a run that has none stalls. Those runs are gathered and
taught again from the start, with the whole search, which is compiled only if there are any.
"""

from collections.abc import Callable
from operator import itemgetter
from typing import Any

import jax
import numpy as np

from .. import devices
from .loop import Fields
from .setting import Batch
from .status import Status
from .stepping import State

Teach = Callable[[Batch, State, int | None], Fields]
"""Teaches a batch from its first states, in tiles of a size, or None for the usual ones."""

_TILES = {True: (128, 2048), False: (2**12, 2**18)}  # few sizes, since each is a compilation


def easy_first(teach: Teach, batch: Batch, start: State) -> Fields:
    whole = batch.whole
    if not whole.teacher.can_defer_scans(whole.student):
        return teach(batch, start, None)
    hasty = Batch(*(half._replace(teacher=half.teacher.without_scans()) for half in batch))
    fields = teach(hasty, start, None)
    if not len(hard := np.flatnonzero(np.asarray(fields["status"]) == Status.STALLED)):
        return fields

    small, large = _TILES[devices.on_cpu()]
    tile = min(small if len(hard) < large else large, 1 << (batch.runs - 1).bit_length())
    # They are dealt out evenly, so that all cores get some. The seats left over have stopped.
    tiles = max(-(-len(hard) // tile), min(len(hard) // 32, devices.cores() * devices.on_cpu()))
    turn = np.arange(len(hard))
    seats, rows = turn % tiles * tile + turn // tiles, np.full(tiles * tile, hard[0])
    rows[seats] = hard
    status = np.full(len(rows), Status.STALLED, np.int32)
    status[seats] = Status.RUNNING

    xp = devices.array_module()
    own, start = jax.tree.map(lambda leaf: xp.asarray(leaf)[rows], (batch.own, start))
    again = teach(Batch(own, batch.shared), start._replace(status=status), tile)

    def merged(first: Any, second: Any) -> Any:
        if xp is not np:
            return first.at[hard].set(second)
        first = np.require(first, requirements="W")
        first[hard] = second
        return first

    return jax.tree.map(
        merged, fields, jax.tree.map(itemgetter(seats), jax.tree.map(xp.asarray, again))
    )
