"""Where the paper is wrong as printed: each time the counterexample, and what holds instead."""

from collections.abc import Iterator

import numpy as np

import fuzzy_teach_jax as ft

from .claim import Claim
from .setup import (
    EXACT,
    HIGH,
    LOW,
    at_the_ends,
    each_fixed,
    factors,
    lengths,
    minimax,
    share,
    teach,
)

claim, losses, theory = Claim.worst_of, ft.losses, ft.theory


def limit_on_gamma() -> Iterator[Claim]:
    runs = teach(ft.teachers.FixedScale(-2.0), losses.absolute, 0.3, [4, 4], [1, 0])
    yield claim(
        "Theorem 1",
        "γ = −2 meets it for R = 1 and ‖δ‖ = 5: ‖x‖",
        10,
        lengths(runs)[:, 0],
        EXACT,
        printed="γ ≤ R/(w − w*) keeps x in the ball",
        corrected="|γ| ≤ R/‖δ‖ does",
    )


def truthful_hinge() -> Iterator[Claim]:
    truthful = minimax(labels="sign")
    printed, corrected = "hinge is teachable, and labels agree with w*", "not both"
    runs = teach(truthful, losses.hinge, at_the_ends(), [2, 1], [1, 0])
    stalled_at = np.where(runs.status == ft.Status.STALLED, runs.final_distance, np.nan)
    yield claim(
        "§1, §2.3",
        "from (2, 1) to (1, 0) it stalls at once: ‖δ‖",
        2**0.5,
        stalled_at,
        EXACT,
        printed=printed,
        corrected=corrected,
    )
    runs = teach(truthful, losses.hinge, HIGH, [0.2, 0.5], [1, 0])
    stalled_at = np.where(runs.status == ft.Status.STALLED, runs.final_distance, np.nan)
    yield claim(
        "§1, §2.3",
        "from (0.2, 0.5) η = U overshoots and stalls: ‖δ‖",
        0.628932,
        stalled_at,
        1e-6,
        printed=printed,
        corrected=corrected,
    )
    # The slowest run needs 62 of the 64 steps.
    cautious = ft.teachers.Minimax(HIGH, HIGH, truthful.examples)
    runs = teach(cautious, losses.hinge, each_fixed(), [0.2, 0.5], [1, 0], tol=1e-6)
    yield claim(
        "§1, §2.3",
        "… where assuming η = U never overshoots: the share taught",
        1,
        share(runs, ft.Status.CONVERGED),
        0,
    )


def lipschitz_is_not_enough() -> Iterator[Claim]:
    # At w = 0, x = (1, 0) and y = 1 give γ = −1 and ℓ′ = −1, so γ·ℓ′ = 1 lies in (0, 1/U].
    runs = teach(
        ft.teachers.FixedScale(-1.0), losses.squared, HIGH, [0, 0], [1, 0], activation="relu"
    )
    yield claim(
        "Eq. 4",
        "ReLU at w = 0 meets it, and never moves: the factor",
        1,
        runs.final_distance / runs.initial_distance,
        0,
        printed="0 < γℓ′ ≤ 1/(η·Lip σ) makes a perceptron teachable",
        corrected="q = γℓ′σ′ must be bounded below too",
    )


def estimate_of_the_rate() -> Iterator[Claim]:
    teacher, rate = ft.teachers.RateEstimating(LOW, HIGH), 0.2
    runs = teach(teacher, losses.squared, rate, [2, 1], [1, 1], tol=EXACT)
    before, after, x = runs.weights[0, 0], runs.weights[0, 1], runs.x[0, 0]
    gradient = (before @ x - runs.y[0, 0]) * x
    with np.errstate(invalid="ignore"):
        by_element = (after - before) / gradient
    printed, corrected = "η = (wₜ − wₜ₋₁)/g, element by element", "η = ⟨wₜ − wₜ₊₁, g⟩/‖g‖²"
    yield claim(
        "Eq. 5",
        "for η = 0.2 that has the wrong sign",
        -rate,
        by_element[0],
        EXACT,
        printed=printed,
        corrected=corrected,
    )
    yield claim(
        "Eq. 5",
        "with δ = (1, 0, 0, 0), the entries that are 0/0",
        3,
        np.isnan(by_element).sum(),
        0,
        printed=printed,
        corrected=corrected,
    )
    estimate = (before - after) @ gradient / (gradient @ gradient)
    yield claim("Eq. 5", "… while the corrected form gives η", rate, estimate, EXACT)
    yield claim(
        "§1.2",
        "here w₀ ≠ w*, and the probe has ‖g‖ = ‖δ‖/U",
        1 / HIGH,
        np.linalg.norm(gradient),
        EXACT,
        printed="an example with g ≠ 0 exists unless w₀ ≠ w*",
        corrected="unless w₀ = w*",
    )


def lowest_rate_zero() -> Iterator[Claim]:
    rates = each_fixed()
    measured = factors(teach(ft.teachers.Minimax(0.0, HIGH), losses.squared, rates))
    yield claim(
        "§2",
        "with L = 0, minimax takes q = 2/U and gains nothing even at η = U: the factor",
        1,
        measured[-1],
        EXACT,
        printed="any L ≥ 0 will do",
        corrected="with L = 0, ρ = 1 and nothing is guaranteed",
    )
    statement = "… while a rate inside (0, U) still has the factor |1 − 2η/U|"
    yield claim("§2", statement, np.abs(1 - 2 * rates / HIGH), measured[:, :1], EXACT)


def two_gammas() -> Iterator[Claim]:
    gamma = float(theory.best_gain(LOW, HIGH)) ** 0.5
    runs = teach(ft.teachers.FixedScale(gamma), losses.squared, HIGH, [3, 0], [1, 0])
    yield claim(
        "§2.2, §2.3",
        "x = γδ misses ρ at ‖δ‖ = 2 and η = U: the factor",
        HIGH * gamma**2 * 2**2 - 1,
        runs.distance[:, 1] / runs.distance[:, 0],
        EXACT,
        printed="§2.3 takes x = γδ from §2.2, where γ² = 2/(L + U)",
        corrected="§2.2's γ is for x = γδ/‖δ‖",
    )


def steep_power() -> Iterator[Claim]:
    steps, student = 100_000, ft.students.SGD(losses.Power(4))
    parts = minimax(radius=1.0), student, ft.rates.Constant(0.3)
    runs = ft.simulate(*parts, [2.0], [1.0], steps=steps, record="summary")
    yield claim(
        "§2.4.1",
        "r⁴/4 with R = 1 is only polynomial: ‖δₜ‖·√(2ηt)",
        1,
        runs.final_distance / theory.power_loss_distance(0.3, 4, 1.0, steps),
        1e-3,
        printed="every |r|ᵖ is taught exponentially",
        corrected="for p > 2, only if R = ∞",
    )


EXPERIMENTS = (
    limit_on_gamma,
    truthful_hinge,
    lipschitz_is_not_enough,
    estimate_of_the_rate,
    lowest_rate_zero,
    two_gammas,
    steep_power,
)
