"""Subset simulation: a rare event as a product of common ones.

A run's *time* is the moment at which its distance crosses tol, and ∞ if it never does. Each level
keeps the slowest fifth of the runs, and grows Metropolis chains from them that stay that slow. So

    P(time > steps) = P(time > s₁) · P(time > s₂ | time > s₁) · … · P(time = ∞ | time > sₖ).

The repeats share the levels s and the sizes of the proposals, but never a run.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from ..engine import Status
from ..engine.setting import StepDraws
from .moves import Points, Proposer
from .problem import TeachingProblem

CHAIN = 5
"""The states of a chain. One in that many runs goes on to the next level."""

_LEAST_FRACTION = (
    2.0**-20
)  # of a step, so that a run which converges at step t has a time above t − 1


class Level(NamedTuple):
    """Runs from the law given time > `threshold`."""

    threshold: float
    probability: Float[np.ndarray, "repeats"]
    """Each repeat's estimate of P(time > threshold). It is 0 if the repeat has died out."""
    points: Points
    time: Float[np.ndarray, "repeats runs"]
    final_distance: Float[np.ndarray, "repeats runs"]

    def tail(self, steps: int) -> Float[np.ndarray, "repeats steps+1"]:
        """Each repeat's estimate of P(time > t), which holds for t ≥ `threshold`."""
        arrival = np.minimum(np.ceil(self.time), steps + 1).astype(int)
        counts = np.array([np.bincount(one, minlength=steps + 2) for one in arrival])
        later = counts[:, :0:-1].cumsum(axis=1)[:, ::-1]
        return self.probability[:, None] * later / arrival.shape[1]


def times(problem: TeachingProblem, fields: dict[str, np.ndarray]) -> Float[np.ndarray, "runs"]:
    """When each run crossed tol, with the logarithm of the distance linear between two steps."""
    steps, rows = fields["steps_taken"], np.arange(problem.runs)
    before = fields["distance"][rows, np.maximum(steps - 1, 0)].astype(float)
    with np.errstate(all="ignore"):  # a step may land on the target
        to_tol = np.log(before / float(problem.shared.tol))
        fraction = np.fmax(to_tol / np.log(before / fields["final_distance"]), _LEAST_FRACTION)
    time = np.where(steps > 0, steps - 1 + np.minimum(fraction, 1), 0)
    return np.where(fields["status"] == Status.CONVERGED, time, np.inf)


def levels(problem: TeachingProblem, repeats: int, rng: np.random.Generator) -> Iterator[Level]:
    """Ever slower runs, until a fifth never converge or all take the same time.

    The first level has independent runs.
    """
    chains, proposer = problem.runs // repeats, Proposer(rng)

    def evaluated(points: Points, draws: StepDraws, warns: bool = False) -> list[np.ndarray]:
        fields = problem.run(step_draws=draws)
        if warns:
            problem.warn(fields)
        return [*points, times(problem, fields), fields["final_distance"]]

    def level_of(threshold: float, probability: np.ndarray, states: list[list]) -> Level:
        def by_repeat(column: tuple[np.ndarray, ...]) -> np.ndarray:
            cut = [one.reshape(repeats, chains, *one.shape[1:]) for one in column]
            return np.concatenate(cut, axis=1)

        z, index, *outcomes = map(by_repeat, zip(*states, strict=True))
        return Level(threshold, probability, Points(z, index), *outcomes)

    shape = problem.runs, problem.steps
    blank = Points(np.zeros(shape, problem.dtype), np.zeros(shape, np.uint32))
    states = [evaluated(*proposer.propose(blank, settled=0)[:2], n == 0) for n in range(CHAIN)]
    yield (level := level_of(-1, np.ones(repeats), states))

    while (threshold := _next_threshold(level.time[level.probability > 0])) is not None:
        survives = (level.time > threshold) & (level.probability > 0)[:, None]
        seeds = _resampled(survives, chains, rng)
        columns = *level.points, level.time, level.final_distance
        states = [[one.reshape(survives.size, *one.shape[2:]).take(seeds, 0) for one in columns]]
        while len(states) < CHAIN:
            points, draws, kinds = proposer.propose(
                Points(*states[-1][:2]), math.floor(threshold) + 1
            )
            state = [np.array(one) for one in evaluated(points, draws)]
            proposer.tune(kinds, accepted := state[2] > threshold)
            rejected = np.flatnonzero(~accepted)
            for new, old in zip(state, states[-1], strict=True):
                new[rejected] = old.take(rejected, 0)
            states.append(state)
        yield (level := level_of(threshold, level.probability * survives.mean(axis=1), states))


def _next_threshold(time: Float[np.ndarray, "repeats runs"]) -> float | None:
    """The time that the slowest fifth exceed, or as near to that as ties allow."""
    rank = time.size - time.size // CHAIN - 1
    threshold = np.partition(time, rank, axis=None)[rank]
    if threshold < time.max():
        return float(threshold)
    # Over a fifth share the largest time, as with two-point rates. Unless that is the event itself,
    # those go on, and their chains may find a larger one.
    faster = time[time < threshold]
    return float(faster.max()) if faster.size and threshold < np.inf else None


def _resampled(
    survives: Bool[np.ndarray, "repeats runs"], chains: int, rng: np.random.Generator
) -> Int[np.ndarray, "repeats*chains"]:
    """The seeds of each repeat's chains, evenly from its survivors, as places among all runs."""
    seeds = []
    for repeat, own in enumerate(survives):
        # A repeat that has no survivor keeps its place in the batch, but counts for nothing.
        places = np.flatnonzero(own) + repeat * len(own) if own.any() else np.flatnonzero(survives)
        picks = (np.arange(chains) * len(places) + rng.integers(len(places))) // chains
        seeds.append(places[picks])
    return np.concatenate(seeds)
