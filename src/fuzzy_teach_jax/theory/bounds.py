"""What a teacher can guarantee, whatever the rates in [low, high]."""

import jax
import numpy as np
from jaxtyping import ArrayLike

from .. import losses
from ..solvers.closed_forms import RESIDUAL_FORMULAS, residual_root
from .arrays import Numbers, intervals, numbers


def rho(low: ArrayLike, high: ArrayLike) -> Numbers:
    """Return ρ = (U − L)/(U + L), the minimax teacher's factor per step (Theorem 5).

    No teacher can guarantee to shrink the distance by a smaller factor for every rate in [L, U].

    Args:
        low: the lowest rate L, which may be 0.
        high: the highest rate U.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> ft.theory.rho(low=1, high=[1, 3, 9]).tolist()
        [0.0, 0.5, 0.8]
    """
    low, high = intervals(low, high)
    return (high - low) / (high + low)


def best_gain(low: ArrayLike, high: ArrayLike) -> Numbers:
    """Return the gain q* = 2/(L + U), whose worst-case factor is ρ (Eq. 14).

    Args:
        low: the lowest rate L, which may be 0.
        high: the highest rate U.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> float(ft.theory.best_gain(0.25, 0.75))
        2.0
    """
    low, high = intervals(low, high)
    return 2 / (low + high)


def fixed_scale_factor(low: ArrayLike, high: ArrayLike, nu: ArrayLike) -> Numbers:
    """Return 1 − Lν, the factor per step of a teacher with a fixed γ (Theorem 4).

    It holds if the gain stays within ν ≤ q ≤ 1/U. Theorem 1 is the case L = U.

    Args:
        low: the lowest rate L, which may be 0.
        high: the highest rate U.
        nu: the lower bound ν on the gain, at most 1/U.
    """
    (low, high), nu = intervals(low, high), numbers("nu", nu, zero=True)
    if (nu * high > 1 + 1e-12).any():
        raise ValueError("Theorems 1 and 4 need nu ≤ 1/high")
    return np.maximum(1 - low * nu, 0)


def guess_factor(low: ArrayLike, high: ArrayLike, guess: ArrayLike) -> Numbers:
    """Return the worst factor per step of a teacher who takes the rate to be `guess`.

    That teacher uses the gain 1/guess, so the factor is the larger of |1 − L/guess| and
    |1 − U/guess|. Above 1, the student can diverge.

    Args:
        low: the lowest rate L, which may be 0.
        high: the highest rate U.
        guess: the rate that the teacher assumes.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> ft.theory.guess_factor(low=1, high=4, guess=[1, 4]).tolist()
        [3.0, 0.75]
    """
    (low, high), guess = intervals(low, high), numbers("guess", guess)
    return np.maximum(np.abs(1 - low / guess), np.abs(1 - high / guess))


def classroom_factor(
    low: ArrayLike, high: ArrayLike, students: ArrayLike, dim: ArrayLike
) -> Numbers:
    """Return 1 − (1 − ρ²)/min(N, d), the factor per step of `ft.teachers.Classroom` on Σ‖δᵢ‖².

    Args:
        low: the lowest rate L of any student, which may be 0.
        high: the highest rate U of any student.
        students: the number N of students in the class.
        dim: the dimension d.
    """
    rank = np.minimum(numbers("students", students), numbers("dim", dim))
    return 1 - (1 - rho(low, high) ** 2) / rank


def distance_bound(factor: ArrayLike, distance: ArrayLike, steps: ArrayLike) -> Numbers:
    """Return factorᵀ·‖δ₀‖, the largest distance that can be left after T examples.

    Args:
        factor: the guaranteed factor per step, such as `rho(low, high)`.
        distance: the starting distance ‖δ₀‖.
        steps: the number T of examples shown.
    """
    factor, steps = numbers("factor", factor, zero=True), numbers("steps", steps, zero=True)
    return factor**steps * numbers("distance", distance, zero=True)


def examples_needed(factor: ArrayLike, distance: ArrayLike, tol: ArrayLike) -> Numbers:
    """Return ⌈log(‖δ₀‖/ε)/log(1/factor)⌉, the number of examples that is sure to reach ε.

    Args:
        factor: the guaranteed factor per step, such as `rho(low, high)`.
        distance: the starting distance ‖δ₀‖.
        tol: the distance ε to reach.

    Returns:
        The count as a float, which is infinite if no number of examples is enough.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> ft.theory.examples_needed([0.1, 0.5, 1], distance=1, tol=1e-3).tolist()
        [3.0, 10.0, inf]
    """
    factor = numbers("factor", factor, zero=True)
    distance, tol = numbers("distance", distance, zero=True), numbers("tol", tol, zero=True)
    with np.errstate(all="ignore"):
        exact = (np.log(tol) - np.log(distance)) / np.log(factor)
    # A whole number must not round up to the next: 0.1³ is 10⁻³, though not in floats.
    count = np.maximum(np.ceil(exact * (1 - 1e-13)), 1)
    return np.select([distance <= tol, factor == 0, factor >= 1], [0, 1, np.inf], count)[()]


def radius_needed(
    low: ArrayLike,
    high: ArrayLike,
    loss: losses.Loss = losses.squared,
    distance: ArrayLike = 1.0,
    tol: ArrayLike = 0.0,
) -> Numbers:
    """Return the least radius R with which Eq. 14 has a root from `distance` down to `tol`.

    With that radius the minimax teacher achieves ρ at every step. It is infinite for `Power(p)`
    with p > 2 and `tol` = 0.

    Args:
        low: the lowest rate L, which may be 0.
        high: the highest rate U.
        loss: the built-in squared, absolute, power or Huber loss. Other losses have no formula, and
            `ft.teachability` measures their radius.
        distance: the starting distance ‖δ₀‖.
        tol: the distance to reach.
    """
    if losses.formula_of(loss) not in RESIDUAL_FORMULAS:
        raise ValueError(
            "radius_needed has a formula only for the built-in squared, absolute, power and Huber "
            "losses; for any other, see ft.teachability(...).radius_needed"
        )
    gain, distance = best_gain(low, high), numbers("distance", distance)
    gain, *ends = np.broadcast_arrays(
        gain, distance, np.minimum(numbers("tol", tol, zero=True), distance)
    )
    # The root's length is monotone in the distance, so one end needs the most.
    with jax.enable_x64(True):
        lengths = [residual_root(loss, *map(jax.numpy.asarray, (gain, end))) for end in ends]
    return np.maximum(*map(np.asarray, lengths))
