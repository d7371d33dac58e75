"""How a teacher scores the gain q of a step δ⁺ = (1 − ηq)δ."""

import abc
from typing import Any

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

from ..core.checks import Number, Scalar
from ..core.vectors import nonzero

Gains = Float[Array, "*n"]


def removed(progress: Gains) -> Gains:
    """1 − f², the share of ‖δ‖² that the progress 1 − f removes."""
    return progress * (2 - progress)


class Score(eqx.Module):
    """How a teacher judges a step, from what it believes about the rate in [low, high].

    Progress is 1 minus the factor by which the step shrinks ‖δ‖. It rises with the gain q up to
    `best_gain`, and falls beyond it. A subclass supplies the abstract methods.

    Args:
        low: the lowest rate that the teacher believes in.
        high: the highest.
    """

    low: Number
    high: Number

    @property
    @abc.abstractmethod
    def best_gain(self) -> Number:
        """q*, the gain that makes the most progress."""

    @abc.abstractmethod
    def progress(self, gain: Gains) -> Gains:
        """Return 1 minus the factor that this score judges by, or −∞ where q is not finite.

        Args:
            gain: the gains q, of any shape.
        """

    @property
    @abc.abstractmethod
    def telling_rates(self) -> tuple[Number, Number]:
        """Two rates from which this score can judge any step that is linear in the rate."""

    @abc.abstractmethod
    def combine(self, first: Gains, second: Gains) -> Gains:
        """Return one change in ‖δ‖², from those at the two `telling_rates`.

        Args:
            first: the change at the first rate.
            second: the change at the second.
        """

    @abc.abstractmethod
    def scaled(self, by: Number) -> "Score":
        """Return the score for rates that are larger or smaller by one factor.

        Args:
            by: the positive number that multiplies every rate.
        """

    def safe_gain(self, error: Scalar) -> Scalar:
        """The gain to aim for, if q is known only within the relative `error`."""
        return jnp.asarray(self.best_gain, error.dtype)

    def most_progress(self, dtype: Any) -> Scalar:
        """Return the progress that a root of Eq. 14 makes."""
        return self.progress(jnp.asarray(self.best_gain, dtype))

    def worst_factor(self, gain: Gains) -> Gains:
        """The largest |1 − ηq| over η in [low, high]. It is convex in η, so an end has it."""
        return jnp.maximum(jnp.abs(1 - self.low * gain), jnp.abs(1 - self.high * gain))


class WorstCase(Score):
    """The worst factor |1 − ηq| over η in [low, high]: a V in q (Eq. 6).

    Args:
        low: the lowest rate that the teacher believes in.
        high: the highest.
        cap: gains above this are ruled out. With 1/high, no step can overshoot.
    """

    cap: Number | None = None

    @property
    def least_rate(self) -> Number:
        """L, or U·ε^⅔ in place of L = 0.

        With L = 0, every gain in [0, 2/U] has the worst factor 1. The tie goes to the example that
        a very small L would choose, so that the student learns whenever its rate is positive.
        """
        if isinstance(self.low, float) and self.low > 0:
            return self.low
        small = float(jnp.finfo(jnp.result_type(self.high, float)).eps) ** (2 / 3)
        return jnp.where(self.low == 0, small * self.high, self.low)

    @property
    def best_gain(self) -> Number:
        """q* = 2/(L + U), the bottom of the V (Eq. 14), unless the cap comes first."""
        bottom = 2 / (self.least_rate + self.high)
        return bottom if self.cap is None else jnp.minimum(bottom, self.cap)

    def safe_gain(self, error: Scalar) -> Scalar:
        # Beyond q = 2/U the highest rate does harm, and q* is close to that if L is far below U.
        return jnp.minimum(self.best_gain, 2 / self.high * (1 - error / 2))

    @property
    def rho(self) -> Number:
        """ρ = (U − L)/(U + L), the factor at the bottom of the V. No example beats it."""
        return (self.high - self.low) / (self.high + self.low)

    @property
    def telling_rates(self) -> tuple[Number, Number]:
        return self.least_rate, self.high

    def combine(self, first: Gains, second: Gains) -> Gains:
        return jnp.maximum(first, second)

    def scaled(self, by: Number) -> "WorstCase":
        return WorstCase(self.low * by, self.high * by, None if self.cap is None else self.cap / by)

    def progress(self, gain: Gains) -> Gains:
        # Past the cap it falls to 0 within 0.1%: a cliff, but one that rounding cannot topple over.
        capped = gain if self.cap is None else gain - 1000 * jnp.maximum(gain - self.cap, 0)
        # Expanded, so that a tiny progress is not lost in 1 − (1 − Lq).
        short, far = self.least_rate * capped, self.high * gain
        return jnp.where(
            jnp.isfinite(gain), jnp.minimum(jnp.minimum(short, far), 2 - far), -jnp.inf
        )


class RootMeanSquare(Score):
    """The factor √E(1 − ηq)², for rates in [low, high] with this mean and variance.

    Args:
        low: the lowest rate, for the worst factor that goes on record.
        high: the highest.
        mean: the mean of the rate.
        variance: its variance.
    """

    mean: Number
    variance: Number

    @property
    def best_gain(self) -> Number:
        """q* = E[η]/E[η²]."""
        return 1 / (self.mean + self.variance / self.mean)

    @property
    def telling_rates(self) -> tuple[Number, Number]:
        # The mean of a quadratic is the same for every law with this mean and variance.
        spread = jnp.where(self.variance == 0, 0, jnp.sqrt(nonzero(jnp.asarray(self.variance))))
        return self.mean - spread, self.mean + spread

    def combine(self, first: Gains, second: Gains) -> Gains:
        return (first + second) / 2

    def scaled(self, by: Number) -> "RootMeanSquare":
        return RootMeanSquare(self.low * by, self.high * by, self.mean * by, self.variance * by**2)

    def progress(self, gain: Gains) -> Gains:
        # 1 − f = (1 − f²)/(1 + f), which keeps a tiny progress.
        mean, variance = self.mean * gain, self.variance * gain * gain
        square = (1 - mean) ** 2 + variance
        factor = jnp.where(square == 0, 0, jnp.sqrt(nonzero(square)))
        progress = (mean * (2 - mean) - variance) / (1 + factor)
        return jnp.where(jnp.isfinite(progress), progress, -jnp.inf)
