"""What the paper does not say, and this library relies on or adds."""

from collections.abc import Iterator

import numpy as np

import fuzzy_teach_jax as ft

from .claim import Claim
from .setup import EXACT, HIGH, LOW, STEPS, anywhere, at_the_ends, minimax, teach

claim, losses, theory = Claim.worst_of, ft.losses, ft.theory

_SAMPLES, _SAMPLED_STEPS = 2**16, 4


def guesses() -> Iterator[Claim]:
    for guess, statement in (
        (HIGH, "assuming η = U: the worst factor is 1 − L/U"),
        (LOW, "assuming η = L: it is U/L − 1, and diverges if U > 2L"),
        ((LOW + HIGH) / 2, "assuming η = (L + U)/2: it is ρ"),
    ):
        runs = teach(ft.teachers.Omniscient(guess), losses.squared, anywhere())
        worst = np.max(runs.distance[:, 1] / runs.distance[:, 0])
        yield claim("guessing", statement, theory.guess_factor(LOW, HIGH, guess), worst, EXACT)


def _shrinkage(teacher: ft.teachers.Teacher) -> np.ndarray:
    """‖δ_T‖/‖δ₀‖ for many runs with uniform rates."""
    parts = teacher, ft.students.SGD(losses.squared), ft.rates.Uniform(LOW, HIGH)
    runs = ft.simulate(*parts, [2.0], [1.0], runs=_SAMPLES, steps=_SAMPLED_STEPS, record="summary")
    return np.asarray(runs.final_distance)


def _mean_of(source: str, statement: str, predicted: float, sample: np.ndarray) -> Claim:
    """The tolerance is four standard errors."""
    return claim(source, statement, predicted, sample.mean(), 4 * sample.std() / len(sample) ** 0.5)


def uniform_rates() -> Iterator[Claim]:
    shrinkage = np.sort(_shrinkage(minimax()))
    law = theory.uniform_cdf(LOW, HIGH, _SAMPLED_STEPS, shrinkage)
    gap = np.abs(law - (np.arange(_SAMPLES) + 0.5) / _SAMPLES).max()
    statement = "−log(‖δ_T‖/ρᵀ‖δ₀‖) is Gamma(T, 1): the largest gap in the CDF"
    # Kolmogorov's statistic exceeds 1.95/√n once in a thousand samples.
    yield claim("uniform η", statement, 0, gap, 1.95 / _SAMPLES**0.5)
    predicted = float(theory.uniform_mean_square(LOW, HIGH, _SAMPLED_STEPS))
    yield _mean_of("uniform η", "E‖δ_T‖²/‖δ₀‖² = (ρ²/3)ᵀ, at T = 4", predicted, shrinkage**2)


def mean_square() -> Iterator[Claim]:
    law = ft.rates.Uniform(LOW, HIGH)
    predicted = float(theory.mean_square_factor(*law.moments)) ** _SAMPLED_STEPS
    sample = _shrinkage(ft.teachers.MeanSquare(law)) ** 2
    yield _mean_of(
        "uniform η", "… and q = E[η]/E[η²] lowers it to (Var η/E[η²])ᵀ", predicted, sample
    )


def one_dimension() -> Iterator[Claim]:
    w0, target, rates = np.array([3.0, -1, 2, 1]), np.array([1.0, 0, -1, 2]), at_the_ends()
    reduced = teach(minimax(radius=1.0), losses.absolute, rates, w0, target)
    parts = minimax(radius=1.0), ft.students.SGD(losses.absolute), ft.rates.Given(rates[0])
    full = ft.simulate(*parts, w0, target, steps=STEPS, reduce=False)
    statement = "a run on the ray in d = 4 has the distances of one in d = 1"
    yield claim("reduction", statement, np.asarray(full.distance), reduced.distance[0], EXACT)


def off_the_ray() -> Iterator[Claim]:
    teacher = ft.teachers.Minimax(LOW, HIGH, ft.examples.Ball(labels="sign"))
    runs = teach(teacher, losses.hinge, at_the_ends(), [2, 1], [1, 0])
    # Only δ's second entry can be taught, and each step multiplies it by ρ.
    expected = np.hypot(1, theory.rho(LOW, HIGH) ** np.arange(9))
    statement = "truthful hinge from (2, 1) moves in the ball: ‖δₜ‖ = √(1 + ρ²ᵗ)"
    yield claim("the ball", statement, expected[1:], runs.distance[:, 1:9], 1e-7)


def nothing_beats_minimax() -> Iterator[Claim]:
    runs = teach(minimax(), losses.squared, LOW, [3.0, -1, 2, 1], target := [1.0, 0, -1, 2])
    error, chosen = runs.weights[0, 0] - target, runs.x[0, 0]

    def worst_factor(x: np.ndarray) -> np.ndarray:
        steps = (x @ error)[..., None] * x  # The gradients of the squared loss with true labels.
        left = (np.linalg.norm(error - rate * steps, axis=-1) for rate in (LOW, HIGH))
        return np.maximum(*left) / np.linalg.norm(error)

    moves = np.random.default_rng(3).standard_normal((4096, len(chosen)))
    others = chosen + moves * np.geomspace(1e-4, 1, len(moves))[:, None]
    statement = (
        "no other x, near or far and in any direction, has a lower worst factor than Minimax's"
    )
    yield claim("Eq. 6", statement, worst_factor(chosen), worst_factor(others), 0, "≥")


def mirror_student() -> Iterator[Claim]:
    w0, target = np.random.default_rng(5).dirichlet(np.ones(4), (2, 16))
    student = ft.students.Mirror(losses.squared, ft.geometry.Entropy())
    runs = ft.simulate(
        minimax(), student, ft.rates.Worst(LOW, HIGH), w0, target, steps=8, record="full"
    )
    dual = np.std(np.log(np.asarray(runs.weights) / target[:, None]), axis=-1)  # ‖Δ‖/√d
    statement = "an entropic student's Δ = ∇F(w) − ∇F(w*) shrinks by ρ"
    yield claim(
        "mirror student", statement, theory.rho(LOW, HIGH), dual[:, 1:] / dual[:, :-1], EXACT
    )


EXPERIMENTS = (
    guesses,
    uniform_rates,
    mean_square,
    one_dimension,
    off_the_ray,
    nothing_beats_minimax,
    mirror_student,
)
