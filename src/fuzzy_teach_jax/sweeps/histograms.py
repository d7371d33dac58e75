"""Histograms in the form in which a device passes them to the host."""

from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from .tallies import Counts


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Histogram:
    """The count in each of `size` bins, or the bin of each value if the values are far fewer.

    Under `vmap` it gains a leading axis, and is then several histograms laid end to end. A value
    that does not count goes into one further bin.
    """

    entries: Int[Any, "*rows entries"]
    size: int = field(metadata={"static": True})
    is_table: bool = field(metadata={"static": True})

    @classmethod
    def of(
        cls, bins: Int[Array, "values"], size: int, counts: Bool[Array, "values"]
    ) -> "Histogram":
        bins = jnp.where(counts, bins, size)
        if 2 * len(bins) < size:
            return cls(bins, size, is_table=False)
        table = jnp.zeros(size + 1, jnp.uint32).at[bins]
        return cls(table.add(1, mode="promise_in_bounds", wrap_negative_indices=False), size, True)

    @property
    def listed(self) -> int:
        return 0 if self.is_table else self.entries.size

    def joined(self, other: "Histogram") -> "Histogram":
        """Return the histogram of the values of both, computed on the host."""
        if self.is_table:
            return Histogram(self.entries + other.entries, self.size, True)
        return Histogram(np.concatenate([self.entries, other.entries], -1), self.size, False)

    def counts(self) -> Counts:
        """Return the occupied bins with their counts.

        Curves are flat once all runs have stopped, so equal rows at the end are counted once and
        the answer is copied.
        """
        rows = np.atleast_2d(self.entries)
        changes = np.flatnonzero((rows[1:] != rows[:-1]).any(axis=1))
        last = changes[-1] + 1 if len(changes) else 0
        head, (bins, counts) = self._counts(rows[:last]), self._counts(rows[last : last + 1])
        firsts = self.size * np.arange(last, len(rows))[:, None]
        return Counts(
            np.append(head.bins, firsts + bins),
            np.append(head.counts, np.tile(counts, len(firsts))),
        )

    def _counts(self, rows: Int[np.ndarray, "rows entries"]) -> Counts:
        if self.is_table:
            return Counts.of_table(rows[:, : self.size].ravel())
        return Counts.of((rows + self.size * np.arange(len(rows))[:, None])[rows < self.size])
