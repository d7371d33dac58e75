"""Running totals whose size does not grow with the runs, and which add up across chunks."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from ..core.intervals import half_width


class Counts(NamedTuple):
    """A histogram that lists only its occupied bins, in order."""

    bins: Int[np.ndarray, "occupied"]
    counts: Int[np.ndarray, "occupied"]

    @classmethod
    def of(cls, bins: Int[np.ndarray, "..."]) -> "Counts":
        if bins.size <= bins.max(initial=0) // 4:  # then sorting is quicker than a full table
            return cls(*np.unique(bins, return_counts=True))
        return cls.of_table(np.bincount(bins.ravel()))

    @classmethod
    def of_table(cls, table: Int[np.ndarray, "bins"]) -> "Counts":
        occupied = np.flatnonzero(table > 0)  # several times quicker on booleans
        return cls(occupied, table[occupied].astype(np.int64))

    def merged(self, other: "Counts") -> "Counts":
        bins, counts = map(np.concatenate, zip(self, other, strict=True))
        order = np.argsort(bins, kind="stable")  # linear, for two sorted halves
        firsts = np.flatnonzero(np.diff(bins[order], prepend=-1))
        return Counts(bins[order[firsts]], np.add.reduceat(counts[order], firsts))

    def at(self, ranks: Int[np.ndarray, "*shape"]) -> Int[np.ndarray, "*shape"]:
        """Return the bin of the value with each rank, counted from 1."""
        return self.bins.take(np.searchsorted(self.counts.cumsum(), ranks), mode="clip")


class Moments(NamedTuple):
    """The count, the mean and the sum of squares about it, for each column."""

    runs: int
    mean: Float[np.ndarray, "columns"]
    squares: Float[np.ndarray, "columns"]

    @classmethod
    def of(cls, values: Float[np.ndarray, "runs columns"]) -> "Moments":
        centred = values.astype(float)
        with np.errstate(invalid="ignore"):  # a run that diverged may have an infinite loss
            mean = centred.sum(axis=0) / len(values)
            centred -= mean
        return cls(len(values), mean, np.einsum("rc,rc->c", centred, centred))

    def merged(self, other: "Moments") -> "Moments":
        """Combine two sets of moments by Chan's update, which loses no digits to a large mean."""
        if not (self.runs and other.runs):
            return self if self.runs else other
        share = other.runs / (self.runs + other.runs)
        with np.errstate(invalid="ignore", over="ignore"):
            shift = other.mean - self.mean
            mean = np.where(np.isfinite(shift), self.mean + share * shift, self.mean + other.mean)
            squares = self.squares + other.squares + self.runs * share * shift**2
        return Moments(self.runs + other.runs, mean, squares)

    @property
    def interval(self) -> Float[np.ndarray, "columns 2"]:
        half = half_width(self.squares, self.runs)
        with np.errstate(invalid="ignore"):  # an infinite mean has none
            return np.stack([self.mean - half, self.mean + half], axis=-1)


class Extremes(NamedTuple):
    """The least and the largest value of each column. A NaN in a column makes both NaN."""

    least: Float[np.ndarray, "columns"]
    largest: Float[np.ndarray, "columns"]

    @classmethod
    def of(cls, values: Float[np.ndarray, "runs columns"]) -> "Extremes":
        return cls(values.min(axis=0), values.max(axis=0))

    def merged(self, other: "Extremes") -> "Extremes":
        return Extremes(np.minimum(self[0], other[0]), np.maximum(self[1], other[1]))


Tally = dict[str, Counts | Moments | Extremes]


def merged(first: Tally, second: Tally) -> Tally:
    """Add two tallies. An empty one adds nothing."""
    both = first.keys() & second.keys()
    return first | second | {name: first[name].merged(second[name]) for name in both}  # type: ignore[arg-type]


def as_arrays(tally: Tally) -> dict[str, np.ndarray]:
    return {
        f"{name}.{field}": np.asarray(value)
        for name, total in tally.items()
        for field, value in total._asdict().items()
    }


def from_arrays(arrays: dict[str, np.ndarray]) -> Tally:
    """Return the inverse of `as_arrays`."""
    return {
        name: kind._make(arrays[f"{name}.{field}"][()] for field in kind._fields)
        for name in {key.partition(".")[0] for key in arrays}
        for kind in (Counts, Moments, Extremes)
        if f"{name}.{kind._fields[0]}" in arrays
    }
