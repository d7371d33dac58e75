"""Exact laws for random rates, and the two known slow laws.

For the minimax teacher with a root at every step and rates uniform on [L, U], each step's factor
is uniform on [0, ρ]. So −log(‖δ_T‖/(ρᵀ‖δ₀‖)) follows Gamma(T, 1).
"""

import math

import numpy as np
from jaxtyping import ArrayLike
from scipy import special

from .arrays import Numbers, numbers
from .bounds import rho


def uniform_rate(low: ArrayLike, high: ArrayLike) -> Numbers:
    """Return ρ/e, the minimax teacher's typical factor per step if rates are uniform on [L, U].

    If Eq. 14 has a root at every step, each step's factor is uniform on [0, ρ], and ρ/e is its
    geometric mean.

    Args:
        low: the lowest rate L, which may be 0.
        high: the highest rate U.
    """
    return rho(low, high) / math.e


def uniform_mean_square(low: ArrayLike, high: ArrayLike, steps: ArrayLike) -> Numbers:
    """Return E‖δ‖²/‖δ₀‖² = (ρ²/3)ᵀ after T minimax steps, if rates are uniform on [L, U].

    It assumes that Eq. 14 has a root at every step.

    Args:
        low: the lowest rate L, which may be 0.
        high: the highest rate U.
        steps: the number T of examples shown.
    """
    return (rho(low, high) ** 2 / 3) ** numbers("steps", steps, zero=True)


def uniform_cdf(low: ArrayLike, high: ArrayLike, steps: ArrayLike, ratio: ArrayLike) -> Numbers:
    """Return P(‖δ‖ ≤ ratio·‖δ₀‖) after T minimax steps, if rates are uniform on [L, U].

    If Eq. 14 has a root at every step, −log(‖δ‖/(ρᵀ‖δ₀‖)) follows Gamma(T, 1).

    Args:
        low: the lowest rate L, which may be 0.
        high: the highest rate U.
        steps: the number T of examples shown.
        ratio: the share of the starting distance. With tol/‖δ₀‖, the result is the share of runs
            that have converged by step T.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> round(float(ft.theory.uniform_cdf(1, 3, steps=1, ratio=0.125)), 6)  # uniform on [0, ½]
        0.25
    """
    steps, ratio = numbers("steps", steps, zero=True), numbers("ratio", ratio, zero=True)
    with np.errstate(all="ignore"):
        shortfall = special.xlogy(steps, rho(low, high)) - np.log(ratio)
        return np.where(shortfall > 0, special.gammaincc(steps, shortfall), 1)[()]


def uniform_quantile(
    low: ArrayLike, high: ArrayLike, steps: ArrayLike, share: ArrayLike
) -> Numbers:
    """Return a quantile of ‖δ‖/‖δ₀‖ after T minimax steps. It is the inverse of `uniform_cdf`.

    Args:
        low: the lowest rate L, which may be 0.
        high: the highest rate U.
        steps: the number T of examples shown.
        share: the share of runs that lie below the result, from 0 to 1.
    """
    steps, share = numbers("steps", steps, zero=True), numbers("share", share, zero=True)
    if (share > 1).any():
        raise ValueError(f"share must be at most 1, not {share.max():g}")
    luck = np.where(steps > 0, special.gammainccinv(steps, share), 0)
    return rho(low, high) ** steps * np.exp(-luck)


def mean_square_factor(mean: ArrayLike, variance: ArrayLike) -> Numbers:
    """Return Var η/E[η²], by which `ft.teachers.MeanSquare` multiplies E‖δ‖² at each step.

    Args:
        mean: the mean of the rate η.
        variance: its variance.
    """
    mean, variance = numbers("mean", mean), numbers("variance", variance, zero=True)
    return variance / (mean**2 + variance)


def fixed_scale_distance(rate: ArrayLike, gamma: ArrayLike, steps: ArrayLike) -> Numbers:
    """Return (2ηγ²T)^(−1/2), which the distance approaches for the squared loss and a fixed γ.

    Args:
        rate: the learning rate η.
        gamma: the fixed γ of the examples x = γ·(w − w*).
        steps: the number T of examples shown.
    """
    gamma = numbers("|gamma|", np.abs(gamma))
    return (2 * numbers("rate", rate) * gamma**2 * numbers("steps", steps)) ** -0.5


def power_loss_distance(
    rate: ArrayLike, p: ArrayLike, radius: ArrayLike, steps: ArrayLike
) -> Numbers:
    """Return (ηRᵖ(p − 2)T)^(−1/(p − 2)), which the distance approaches for `Power(p)` with p > 2.

    Near the target the radius binds, so teaching is no longer exponential.

    Args:
        rate: the learning rate η.
        p: the exponent of the loss, above 2.
        radius: the bound R on ‖x‖.
        steps: the number T of examples shown.
    """
    if ((p := numbers("p", p)) <= 2).any():
        raise ValueError(f"p must be above 2, not {p.min():g}: up to 2, teaching is exponential")
    speed = numbers("rate", rate) * numbers("radius", radius) ** p * (p - 2)
    return (speed * numbers("steps", steps)) ** (-1 / (p - 2))
