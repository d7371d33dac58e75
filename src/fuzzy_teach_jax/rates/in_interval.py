"""Rates that chance or an adversary picks from [low, high]."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr, ndtri
from jaxtyping import Array, ArrayLike, Bool

from ..core import checks
from ..core.checks import Number, Scalar
from ..core.vectors import nonzero
from .base import OfNumbers, Outcome, StepIndex


class _InInterval(OfNumbers):
    low: Number
    high: Number

    def __init__(self, low: ArrayLike, high: ArrayLike) -> None:
        self.low, self.high = checks.intervals(low, high)


class Uniform(_InInterval):
    """Independent rates, uniform on [low, high].

    Args:
        low: the lowest rate, which may be 0.
        high: the highest rate.
    """

    draws_valid_rates = True

    def draw(self, state: Any, t: StepIndex, noise: Scalar, outcome: Outcome) -> tuple[Number, Any]:
        return self.low + (self.high - self.low) * noise, state

    @property
    def moments(self) -> tuple[Number, Number]:
        return (self.low + self.high) / 2, (self.high - self.low) ** 2 / 12


class Worst(_InInterval):
    """The adversary who sees the example, and picks the rate that leaves w farthest from w*.

    The distance is convex in the rate, so that is `low` or `high`. A tie goes to `high`.

    It looks one step ahead. A whole sequence can do more harm, above all to a student with
    momentum, and `ft.worst_rates` searches for one.

    Args:
        low: the lowest rate, which may be 0.
        high: the highest rate.
    """

    draws_valid_rates = is_adversary = True

    def draw(self, state: Any, t: StepIndex, noise: Scalar, outcome: Outcome) -> tuple[Number, Any]:
        at_high = outcome(self.high)
        # The ends can tie only if `high` overshoots. Otherwise even a tiny gap is real.
        overshoots = outcome((self.low + self.high) / 2) < at_high
        low_is_worse = outcome(self.low) > at_high + jnp.where(overshoots, outcome.rounding, 0)
        return jnp.where(low_is_worse, self.low, self.high), state


class TwoPoint(_InInterval):
    """Independent rates, each of which is `low` or `high`.

    Args:
        low: the lower rate, which may be 0.
        high: the higher rate.
        p_high: the probability of `high`.
    """

    p_high: Number

    draws_valid_rates = True

    def __init__(self, low: ArrayLike, high: ArrayLike, p_high: ArrayLike = 0.5) -> None:
        p_high = checks.numbers("p_high", p_high, zero=True)
        if not checks.is_traced(p_high) and np.max(p_high) > 1:
            raise ValueError(f"p_high is a probability, so it cannot be {np.max(p_high):g}")
        low, high = checks.intervals(low, high)
        self.low, self.high, self.p_high = checks.together(low=low, high=high, p_high=p_high)

    def draw(self, state: Any, t: StepIndex, noise: Scalar, outcome: Outcome) -> tuple[Number, Any]:
        return jnp.where(noise < self.p_high, self.high, self.low), state

    @property
    def moments(self) -> tuple[Number, Number]:
        width, p = self.high - self.low, self.p_high
        return self.low + p * width, width**2 * p * (1 - p)


class Markov(Uniform):
    """Rates that are uniform on [low, high] at every step, and correlated from step to step.

    η_t = low + (high − low)·Φ(z_t), where z_t = r·z_{t−1} + √(1 − r²)·ξ_t is a stationary Gaussian
    process. With r = 2·sin(π·correlation/6), successive rates have exactly that correlation.

    Args:
        low: the lowest rate, which may be 0.
        high: the highest rate.
        correlation: that of η_t and η_{t+1}, from −1 to 1. With 0 the rates are those of `Uniform`,
            and with 1 a run keeps its first rate.
    """

    correlation: Number

    draws_valid_rates = True

    def __init__(self, low: ArrayLike, high: ArrayLike, correlation: ArrayLike) -> None:
        correlation = checks.numbers("correlation", correlation, zero=True, negative=True)
        if not checks.is_traced(correlation) and np.max(np.abs(correlation)) > 1:
            worst = max(np.ravel(correlation), key=abs)
            raise ValueError(f"correlation must be from −1 to 1, not {worst:g}")
        low, high = checks.intervals(low, high)
        self.low, self.high, self.correlation = checks.together(
            low=low, high=high, correlation=correlation
        )

    def init(self) -> tuple[Bool[Array, ""], float]:
        """Whether there has been a draw, and its z."""
        return jnp.bool_(False), 0.0

    def draw(self, state: Any, t: StepIndex, noise: Scalar, outcome: Outcome) -> tuple[Number, Any]:
        angle = jnp.pi / 6 * jnp.asarray(self.correlation, noise.dtype)
        # This is 1 − r², in a form that is exactly 0 for a correlation of ±1.
        rest = 4 * jnp.sin(jnp.pi / 6 + angle) * jnp.sin(jnp.pi / 6 - angle)
        spread = jnp.where(rest > 0, jnp.sqrt(nonzero(jnp.abs(rest))), 0)
        (has_begun, last), fresh = state, ndtri(noise)
        z = jnp.where(has_begun, 2 * jnp.sin(angle) * last + spread * fresh, fresh)
        return self.low + (self.high - self.low) * ndtr(z), (jnp.bool_(True), z)
