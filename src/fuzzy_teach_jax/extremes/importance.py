"""Importance sampling from what subset simulation found, which removes most of its error.

Let g be a density of the noises, fitted to the runs in the event A, and w = 1/g. For any cap c,

    P(A) = E_g[min(w, c); A] + P(A) · E[max(1 − c/w, 0) | A].

The first term is importance sampling with bounded weights. The second is what the cap cuts off, and
subset simulation's runs in A show how much that is. Where it is the smaller part, the equation is
solved for P(A), and the noisy product of the levels drops out. Where g misses most of A, or the
keys decide, that product stands for P(A) on the right.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from ..engine import Status
from ..engine.setting import StepDraws
from .problem import TeachingProblem
from .subsets import Level

BATCHES = 12
"""The batches of runs that are drawn from g."""

_CAP = 0.02  # no single run may add more than this share of P(A) to the estimate of its repeat
_SHAPES = ((1, False), (8, False), (32, True))  # quantiles, and whether the steps share one law
_MOST_FITTED = 2**12  # runs
_Z_EDGES = np.arange(-7, 7.5, 0.5)  # as normal deviates, so that the bins narrow towards 0 and 1
_MOST_CUT_OFF = 0.5  # the share of P(A) up to which the equation is solved
_PRIOR = 0.25  # runs in each bin, so that g is nowhere 0

Noises = Float[np.ndarray, "runs steps"]


class StepDensity(NamedTuple):
    """A density on (0, 1) that is constant within each bin."""

    edges: Float[np.ndarray, "bins+1"]
    shares: Float[np.ndarray, "bins"]

    @classmethod
    def fitted(cls, noises: Float[np.ndarray, "runs"], quantiles: int) -> "StepDensity":
        """Edges at the quantiles resolve a narrow peak, and the fixed ones resolve its flanks."""
        from scipy.special import ndtr

        ordered = np.sort(noises)
        own = ordered[np.arange(1, quantiles) * len(ordered) // quantiles]
        edges = np.unique(np.concatenate([[0, 1], ndtr(_Z_EDGES), own]))
        counts = np.diff(np.searchsorted(ordered, edges)) + _PRIOR
        return cls(edges, counts / counts.sum())

    @property
    def log_weights(self) -> Float[np.ndarray, "bins"]:
        return np.log(np.diff(self.edges) / self.shares)


class Density(NamedTuple):
    """g: independent noises, with a histogram for each step."""

    steps: list[StepDensity]

    @classmethod
    def fitted(cls, noises: Noises, quantiles: int, is_shared: bool) -> "Density":
        if is_shared:
            return cls([StepDensity.fitted(noises.ravel(), quantiles)] * noises.shape[1])
        return cls([StepDensity.fitted(column, quantiles) for column in noises.T])

    def draw(self, runs: int, rng: np.random.Generator) -> tuple[Noises, Float[np.ndarray, "runs"]]:
        """Noises, and log w of each run."""
        noises, log_weight = rng.random((len(self.steps), runs)), np.zeros(runs)
        for column, one in zip(noises, self.steps, strict=True):
            counts = rng.multinomial(runs, one.shares)
            bins = rng.permutation(np.repeat(np.arange(len(counts)), counts))
            column[:] = one.edges[bins] + column * np.diff(one.edges)[bins]
            log_weight += one.log_weights[bins]
        return noises.T, log_weight

    def log_weight(self, noises: Noises) -> Float[np.ndarray, "runs"]:
        """log w of given noises."""
        log_weight = np.zeros(len(noises))
        for column, one in zip(noises.T, self.steps, strict=True):
            log_weight += one.log_weights[np.searchsorted(one.edges[1:-1], column, side="right")]
        return log_weight


def sharpened(
    problem: TeachingProblem, last: Level, rng: np.random.Generator
) -> Float[np.ndarray, "repeats"]:
    """Each repeat's estimate of P(A), given the last level of subset simulation."""
    from scipy.special import ndtr

    repeats = len(last.probability)
    in_event = np.isinf(last.time) & (last.probability > 0)[:, None]
    found = [ndtr(z[own].astype(float)) for z, own in zip(last.points.z, in_event, strict=True)]
    rough = last.probability * in_event.mean(axis=1)
    capped, cut_off = np.zeros(repeats), np.ones(repeats)
    # Each half of the repeats takes g and c from the other, since its own runs would flatter g.
    first, second = np.array_split(np.arange(repeats), 2)
    for own, others in ((first, second), (second, first)):
        if (g := _best_density([found[other] for other in others], rng)) is None:
            continue
        log_cap = np.log(_CAP * BATCHES * problem.runs / repeats * rough[others].mean())
        weights = np.concatenate([_capped(problem, g, log_cap, rng) for _ in range(BATCHES // 2)])
        capped[own] = [some.mean() for some in np.array_split(weights, len(own))]
        for repeat in own[rough[own] > 0]:
            kept = np.exp(np.minimum(log_cap - g.log_weight(found[repeat]), 0))
            cut_off[repeat] = 1 - kept.mean()

    share = np.average(cut_off, weights=rough)
    if share > _MOST_CUT_OFF or not capped.any():
        return capped + rough * cut_off
    # The delta method: these have the solution as their mean, and its error as their spread.
    solution = capped.mean() / (1 - share)
    return (capped + solution * rough / rough.mean() * (cut_off - share)) / (1 - share)


def _best_density(by_repeat: list[Noises], rng: np.random.Generator) -> Density | None:
    """The density whose shape, fitted to some of these repeats, best predicts the others."""

    def some(pieces: list[Noises], most: int) -> Noises:
        return rng.permutation(np.concatenate(pieces))[:most]

    if len(alive := [noises for noises in by_repeat if len(noises)]) < 2:
        return None
    held = max(len(alive) // 4, 1)
    train, test = some(alive[held:], _MOST_FITTED // 2), some(alive[:held], _MOST_FITTED // 8)
    shape = min(_SHAPES, key=lambda shape: Density.fitted(train, *shape).log_weight(test).mean())
    return Density.fitted(some(alive, _MOST_FITTED), *shape)


def _capped(
    problem: TeachingProblem, g: Density, log_cap: float, rng: np.random.Generator
) -> Float[np.ndarray, "runs"]:
    """min(w, c) for a batch of runs from g, and 0 for those that converge."""
    noises, log_weight = g.draw(problem.runs, rng)
    info = np.finfo(problem.dtype)
    noises = np.clip(noises.astype(problem.dtype, order="C"), info.tiny, 1 - info.epsneg)
    index = rng.integers(2**32, size=noises.shape, dtype=np.uint32)
    status = problem.run(step_draws=StepDraws(noises, index))["status"]
    return np.where(status == Status.CONVERGED, 0, np.exp(np.minimum(log_weight, log_cap)))
