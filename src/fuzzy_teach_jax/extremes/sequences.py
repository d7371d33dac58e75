"""Three searches over sequences of rates: all sequences of ends, a beam, and a polish."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from ..core.checks import Number, Scalar
from ..core.parts import replaced
from ..engine import Status
from ..rates.base import Outcome, Rates, StepIndex
from .problem import TeachingProblem

KEPT = 16
"""The worst sequences that one search hands to the next."""

# The polish keeps to this many parts of [L, U]. Finer steps would creep up to the jumps where the
# teacher changes its choice, and there rounding would decide what a replay does.
_GRID = 2**10
_PATIENCE = 8  # rounds without a gain, after which the polish ends

Shares = Float[np.ndarray, "sequences steps"]
"""Rates as shares of the way from L to U. NaN leaves a step's rate to the adversary."""


class Completed(Rates):
    """The rates that are given, and those of `adversary` where NaN is given."""

    given: Float[Array, "steps"]
    adversary: Rates

    draws_valid_rates = True

    def draw(self, state: Any, t: StepIndex, noise: Scalar, outcome: Outcome) -> tuple[Number, Any]:
        given, (drawn, state) = self.given[t], self.adversary.draw(state, t, noise, outcome)
        return jnp.where(jnp.isnan(given), drawn, given), state


class Tried(NamedTuple):
    """Sequences with what they led to."""

    shares: Shares
    distance: Float[np.ndarray, "sequences steps+1"]
    diverged: Bool[np.ndarray, "sequences"]

    def rows(self, which: Any) -> "Tried":
        return Tried(*(column[which] for column in self))

    def joined(self, other: "Tried") -> "Tried":
        return Tried(*map(np.concatenate, zip(self, other, strict=True)))

    def worst(self, count: int) -> "Tried":
        """Those that end farthest away, in order. One that diverges comes before all others."""
        return self.rows(np.lexsort((-self.distance[:, -1], ~self.diverged))[:count])


@dataclass
class RateSearch:
    """Runs sequences in batches of one size, so that one compiled loop serves them all."""

    problem: TeachingProblem
    low: float
    high: float
    runs: int = 0

    def rates(self, shares: Shares) -> Float[np.ndarray, "sequences steps"]:
        rates = (1 - shares) * self.low + shares * self.high  # exact at both ends
        return np.clip(rates, self.low, self.high).astype(self.problem.dtype)

    def tried(self, shares: Shares) -> Tried:
        """The outcomes of up to one batch of sequences."""
        count, size = len(shares), self.problem.runs
        process = jax.tree.map(
            lambda leaf: np.broadcast_to(leaf, (size, *np.shape(leaf))), self.problem.shared.rates
        )
        given = np.pad(self.rates(shares), ((0, size - count), (0, 0)), mode="edge")
        fields = self.problem.run(rates=replaced(process, given=given))
        self.runs += count
        diverged = fields["status"][:count] == Status.DIVERGED
        return Tried(shares, fields["distance"][:count], diverged)

    def all_ends(self) -> Tried:
        """The worst of all 2^steps sequences of L and U."""
        steps, size = self.problem.steps, self.problem.runs
        worst = None
        for first in range(0, 2**steps, size):
            found = self.tried(_binary(np.arange(first, min(first + size, 2**steps)), steps))
            worst = (found if worst is None else worst.joined(found)).worst(KEPT)
        assert worst is not None
        return worst

    def beam(self, choices: int) -> Tried:
        """The worst sequences of `choices` evenly spaced rates, by a beam search.

        The distance so far says little about a student with momentum. So a beginning is judged by
        where it ends if the adversary who looks one step ahead goes on from it. That also keeps the
        result from being better for the student than that adversary's.
        """
        steps, width = self.problem.steps, self.problem.runs // choices
        shares = np.full((1, steps), np.nan)
        for t in range(steps):
            shares = shares.repeat(choices, axis=0)
            shares[:, t] = np.resize(np.linspace(0, 1, choices), len(shares))
            if len(shares) > width and t + 1 < steps:
                shares = self.tried(shares).worst(width).shares
        return self.tried(shares).worst(KEPT)

    def polished(self, start: Tried, rounds: int) -> list[Tried]:
        """The worst sequence after each gain, as a few rates at a time are moved inside [L, U]."""
        rng, (steps, size) = np.random.default_rng(0), (self.problem.steps, self.problem.runs)
        kept, gains, waited = start, [start.worst(1)], 0
        for _ in range(rounds):
            # Half of the trials start from the worst sequence, and half from its rivals.
            parents = rng.integers(len(kept.shares), size=size) * rng.integers(2, size=size)
            moves = rng.random((size, steps)) < rng.uniform(0, 2 / steps, (size, 1))
            moves[np.arange(size), rng.integers(steps, size=size)] = True
            scale = _GRID ** -(rng.random((size, 1)) ** 2)
            shares = kept.shares[parents] + moves * scale * rng.standard_normal((size, steps))
            shares = np.unique(np.clip(np.round(shares * _GRID) / _GRID, 0, 1), axis=0)
            kept = _distinct(kept.joined(self.tried(shares))).worst(KEPT)
            if self.is_worse(kept, gains[-1]):
                gains, waited = [*gains, kept.worst(1)], 0
            elif (waited := waited + 1) == _PATIENCE:
                break
        return gains[1:]

    def is_worse(self, one: Tried, other: Tried) -> bool:
        """Whether the first of `one` is worse than the first of `other` by more than rounding."""
        if one.diverged[0] != other.diverged[0]:
            return bool(one.diverged[0])
        distance = float(other.distance[0, -1])
        return bool(one.distance[0, -1] > distance + 4 * self.problem.rounding(distance))


def _binary(numbers: np.ndarray, digits: int) -> Shares:
    return (numbers[:, None] >> np.arange(digits) & 1).astype(float)


def _distinct(tried: Tried) -> Tried:
    """One sequence for each outcome, or rates that change nothing would crowd out all rivals."""
    outcomes = np.where(tried.diverged, -1, 1) * tried.distance[:, -1]
    return tried.rows(np.unique(outcomes, return_index=True)[1])
