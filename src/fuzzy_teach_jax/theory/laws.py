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
    """ρ/e, the geometric mean of the factor per step."""
    return rho(low, high) / math.e


def uniform_mean_square(low: ArrayLike, high: ArrayLike, steps: ArrayLike) -> Numbers:
    """E‖δ_T‖²/‖δ₀‖² = (ρ²/3)ᵀ."""
    return (rho(low, high) ** 2 / 3) ** numbers("steps", steps, zero=True)


def uniform_cdf(low: ArrayLike, high: ArrayLike, steps: ArrayLike, ratio: ArrayLike) -> Numbers:
    """P(‖δ_T‖ ≤ ratio·‖δ₀‖). With ratio = tol/‖δ₀‖ it is the share of runs converged by step T."""
    steps, ratio = numbers("steps", steps, zero=True), numbers("ratio", ratio, zero=True)
    with np.errstate(all="ignore"):
        shortfall = special.xlogy(steps, rho(low, high)) - np.log(ratio)
        return np.where(shortfall > 0, special.gammaincc(steps, shortfall), 1)[()]


def uniform_quantile(
    low: ArrayLike, high: ArrayLike, steps: ArrayLike, share: ArrayLike
) -> Numbers:
    """The value of ‖δ_T‖/‖δ₀‖ that a `share` of the runs lie below."""
    steps, share = numbers("steps", steps, zero=True), numbers("share", share, zero=True)
    if (share > 1).any():
        raise ValueError(f"share must be at most 1, not {share.max():g}")
    luck = np.where(steps > 0, special.gammainccinv(steps, share), 0)
    return rho(low, high) ** steps * np.exp(-luck)


def mean_square_factor(mean: ArrayLike, variance: ArrayLike) -> Numbers:
    """Var η/E[η²]: what the mean-square teacher multiplies E‖δ‖² by at each step."""
    mean, variance = numbers("mean", mean), numbers("variance", variance, zero=True)
    return variance / (mean**2 + variance)


def fixed_scale_distance(rate: ArrayLike, gamma: ArrayLike, steps: ArrayLike) -> Numbers:
    """(2ηγ²t)^(−1/2), which ‖δ_t‖ approaches for the squared loss with a fixed γ."""
    gamma = numbers("|gamma|", np.abs(gamma))
    return (2 * numbers("rate", rate) * gamma**2 * numbers("steps", steps)) ** -0.5


def power_loss_distance(
    rate: ArrayLike, p: ArrayLike, radius: ArrayLike, steps: ArrayLike
) -> Numbers:
    """(ηRᵖ(p − 2)t)^(−1/(p − 2)), which ‖δ_t‖ approaches for |r|ᵖ/p with p > 2 under a radius."""
    if ((p := numbers("p", p)) <= 2).any():
        raise ValueError(f"p must be above 2, not {p.min():g}: up to 2, teaching is exponential")
    speed = numbers("rate", rate) * numbers("radius", radius) ** p * (p - 2)
    return (speed * numbers("steps", steps)) ** (-1 / (p - 2))
