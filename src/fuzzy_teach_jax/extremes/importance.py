"""Importance sampling from what subset simulation found, which removes most of its error.

Let g be a density of the noises, fitted to the runs in the event A, and w = 1/g. For any cap c,

    P(A) = E_g[min(w, c); A] + P(A) · E[max(1 − c/w, 0) | A].

The first term is importance sampling with bounded weights. The second is what the cap cuts off, and
subset simulation estimates it. So where g fits, the noisy product of the levels hardly enters, and
where g misses a part of A, or the keys decide, that part is still counted.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from ..engine import Status
from ..engine.setting import StepDraws
from .problem import Problem
from .subsets import Level

BATCHES = 12
"""The batches of runs that are drawn from g."""

_CAP = 0.02  # no single run may add more than this share of P(A) to the estimate of its repeat
_SHAPES = ((4, False), (16, False), (48, False), (128, True))  # bins, and whether steps share them
_MOST_FITTED = 2**12  # runs

Noises = Float[np.ndarray, "runs steps"]


class Grid(NamedTuple):
    """Independent noises, each uniform in one of its step's equally likely bins, as in VEGAS."""

    edges: Float[np.ndarray, "steps bins+1"]

    @classmethod
    def fitted(cls, noises: Noises, bins: int, is_shared: bool) -> "Grid":
        ordered = np.sort(noises.reshape(1, -1) if is_shared else noises.T)
        inner = ordered[:, np.arange(1, bins) * ordered.shape[1] // bins]
        edges = np.pad(inner, ((0, 0), (1, 1)), constant_values=((0, 0), (0, 1)))
        return cls(np.broadcast_to(edges, (noises.shape[1], bins + 1)))

    def draw(self, runs: int, rng: np.random.Generator) -> tuple[Noises, Float[np.ndarray, "runs"]]:
        """Noises, and log w of each run."""
        steps, bins = self.edges[:, 1:].shape
        place = rng.random((runs, steps)) * bins
        within = place - (cell := place.astype(np.intp))
        cell += np.arange(steps) * bins
        noises = self.edges[:, :-1].take(cell) + within * np.diff(self.edges).take(cell)
        return noises, self._log_weights().take(cell).sum(axis=1)

    def log_weight(self, noises: Noises) -> Float[np.ndarray, "runs"]:
        """log w of given noises."""
        steps = zip(self._log_weights(), self.edges[:, 1:-1], noises.T, strict=True)
        return np.sum([logs[np.searchsorted(inner, u)] for logs, inner, u in steps], axis=0)

    def _log_weights(self) -> Float[np.ndarray, "steps bins"]:
        widths = np.diff(self.edges)
        with np.errstate(divide="ignore"):  # a chain that stood still leaves a bin with no width
            return np.log(widths * widths.shape[1])


def sharpened(
    problem: Problem, last: Level, rng: np.random.Generator
) -> Float[np.ndarray, "repeats"]:
    """Each repeat's estimate of P(A), given the last level of subset simulation."""
    from scipy.special import ndtr

    repeats, runs = last.time.shape
    in_event = np.isinf(last.time) & (last.probability > 0)[:, None]
    found = [ndtr(z[own].astype(float)) for z, own in zip(last.points.z, in_event, strict=True)]
    rough = last.probability * in_event.mean(axis=1)
    estimates, draws_each = rough.copy(), BATCHES * problem.runs // repeats
    # Each half of the repeats takes g and c from the other, since its own runs would flatter g.
    first, second = np.array_split(np.arange(repeats), 2)
    for own, others in ((first, second), (second, first)):
        if (grid := _best_grid([found[other] for other in others], rng)) is None:
            continue
        log_cap = np.log(_CAP * draws_each * rough[others].mean())
        capped = np.concatenate([_capped(problem, grid, log_cap, rng) for _ in range(BATCHES // 2)])
        for repeat, weights in zip(own, np.array_split(capped, len(own)), strict=True):
            cut_off = -np.expm1(np.minimum(log_cap - grid.log_weight(found[repeat]), 0))
            estimates[repeat] = weights.mean() + last.probability[repeat] * cut_off.sum() / runs
    return estimates


def _best_grid(by_repeat: list[Noises], rng: np.random.Generator) -> Grid | None:
    """The grid whose shape, fitted to some of these repeats, best predicts the others."""

    def some(pieces: list[Noises], most: int) -> Noises:
        return rng.permutation(np.concatenate(pieces))[:most]

    if len(alive := [noises for noises in by_repeat if len(noises)]) < 2:
        return None
    held = max(len(alive) // 4, 1)
    train, test = some(alive[held:], _MOST_FITTED // 2), some(alive[:held], _MOST_FITTED // 8)
    shape = min(_SHAPES, key=lambda shape: Grid.fitted(train, *shape).log_weight(test).mean())
    return Grid.fitted(some(alive, _MOST_FITTED), *shape)


def _capped(
    problem: Problem, grid: Grid, log_cap: float, rng: np.random.Generator
) -> Float[np.ndarray, "runs"]:
    """min(w, c) for a batch of runs from g, and 0 for those that converge."""
    noises, log_weight = grid.draw(problem.runs, rng)
    info = np.finfo(problem.dtype)
    noises = np.clip(noises.astype(problem.dtype), info.tiny, 1 - info.epsneg)
    index = rng.integers(2**32, size=noises.shape, dtype=np.uint32)
    status = problem.run(step_draws=StepDraws(noises, index))["status"]
    return np.where(status == Status.CONVERGED, 0, np.exp(np.minimum(log_weight, log_cap)))
