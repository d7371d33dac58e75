"""Mirror descent and regularised ERM, from the assignment on online learning."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import numpy as np

import fuzzy_teach_jax as ft

from ..core.vectors import dot
from .claim import Claim
from .setup import EXACT

claim = Claim.worst_of

_RUNS = 256
# These run for milliseconds, so optimising their machine code would take most of the time.
_compiled = partial(jax.jit, compiler_options={"xla_backend_optimization_level": 0})


def _seeded(experiment: Callable[..., Any], *arguments: Any, runs: int) -> Any:
    return _compiled(lambda key: experiment(*arguments, runs=runs, key=key))(np.zeros(2, np.uint32))


def _standard_errors(values: np.ndarray, count: float = 4) -> float:
    return float(count * np.std(values, ddof=1) / len(values) ** 0.5)


def divergence() -> Iterator[Claim]:
    entropy = ft.geometry.Entropy()

    @_compiled
    def as_printed(w: jax.Array, v: jax.Array) -> jax.Array:
        return entropy.potential(w) - entropy.potential(v) - dot(entropy.to_dual(w), w - v)

    w, v = np.array([0.9, 0.1]), np.array([0.5, 0.5])
    statement = "the printed divergence is negative: for entropy it is −KL(w′‖w)"
    wrong = "Δ(w, w′) takes ∇F at w", "it takes ∇F at w′"
    yield claim(
        "mirror descent", statement, -v @ np.log(v / w), as_printed(w, v), EXACT, "=", *wrong
    )


def strong_convexity() -> Iterator[Claim]:
    entropy = ft.geometry.Entropy()

    @_compiled
    def moduli(w: jax.Array, v: jax.Array) -> jax.Array:
        return jax.vmap(lambda w, v: 2 * entropy.divergence(w, v) / entropy.norm(w - v) ** 2)(w, v)

    # Pinsker's inequality is tight next to (½, ½), which these pairs come close to.
    shares = np.linspace(0.005, 0.995, 100)
    first, second = (grid[~np.eye(100, dtype=bool)] for grid in np.meshgrid(shares, shares))
    least = np.min(moduli(*(np.stack([p, 1 - p], axis=1) for p in (first, second))))
    statement = "any σ meets the printed definition, but entropy's least 2Δ/‖w − w′‖₁² is 1"
    wrong = "strong convexity has −σ‖w − w′‖²/2", "it has +σ‖w − w′‖²/2"
    yield claim("mirror descent", statement, 1, least, 1e-4, "=", *wrong)


def mirror_descent() -> Iterator[Claim]:
    source, rounds, dim = "mirror descent", 256, 16
    bound = (2 * np.log(dim) / rounds) ** 0.5

    @_compiled
    def regret(x: jax.Array, start: jax.Array, rate: float) -> jax.Array:
        parts = ft.geometry.Entropy(), dot, x
        runs = ft.online.mirror_descent(*parts, lipschitz=1, batched=True, start=start, rate=rate)
        return runs.regret + runs.gap

    # With G = σ = 1, the tuned η equals the bound.
    coins = np.random.default_rng(5).choice([-1.0, 1.0], (_RUNS // 4, rounds, dim))
    fair = np.asarray(regret(coins, np.full(dim, 1 / dim), bound))
    statement = "from argmin F, average regret ≤ √(2G²B²/(σm)), half the printed bound"
    yield claim(source, statement, bound, fair, EXACT, "≤")
    statement = "… and fair coins force at least half of that, in the mean"
    yield claim(source, statement, bound / 2, fair.mean(), 0, "≥")

    # The first expert is always right, and starts with next to no weight.
    first = np.arange(dim) == 0
    x = np.broadcast_to(np.where(first, -1.0, 1.0), coins.shape)
    late = regret(x, np.where(first, 1e-30, 1 / (dim - 1)), bound)
    statement = "from another start, the same η has regret above the printed bound"
    printed = "the bound √(8G²B²/(σm)), with no condition on the start"
    yield claim(source, statement, 2 * bound, late, 0, "≥", printed, "start at argmin F")


def regularised_erm() -> Iterator[Claim]:
    ball = ft.geometry.Euclidean(1.0)
    runs = _seeded(ft.online.erm_experiment, ball, "biased_coins", 4, 2048, runs=16)
    risk = np.asarray(runs.excess_risk)
    statement = "the expected excess risk, plus 4 standard errors, is at most √(8G²B²/(σm))"
    yield claim("ERM", statement, runs.bound, risk.mean() + _standard_errors(risk), 0, "≤")


def separation() -> Iterator[Claim]:
    size = 6
    runs = _seeded(ft.online.separation_experiment, size, runs=_RUNS)
    bad = np.asarray(runs.bad_risk)
    expected = 3**0.5 / 4 * (1 - (1 - 2.0**-size) ** (2**size - 1))
    statement = "in d = 2ᵐ, an ERM has the risk √3/4 whenever a coordinate goes unseen"
    yield claim("ERM", statement, expected, bad.mean(), _standard_errors(bad))
    yield claim("ERM", "… though its empirical risk is 0", 0, runs.bad_empirical_risk, EXACT)
    statement = "regularised ERM, solved on the same samples, is at min(½, p̂/β)·e₁"
    yield claim("ERM", statement, 0, runs.closed_form_error, EXACT)


EXPERIMENTS = (divergence, strong_convexity, mirror_descent, regularised_erm, separation)
