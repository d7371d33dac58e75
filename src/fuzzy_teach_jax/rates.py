"""Rate processes: the learning rates that students really use, whatever the teacher believes."""

import abc
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from . import checks
from .checks import Number, Scalar

__all__ = ["Constant", "Decaying", "Given", "Outcome", "Rates", "TwoPoint", "Uniform", "Worst"]

StepIndex = Int[Array, ""]


@dataclass(frozen=True)
class Outcome:
    """`outcome(η)` is the distance to the target that the rate η would leave."""

    distance_after: Callable[[Number], Scalar]
    rounding: Scalar
    """Outcomes that differ by less than this are a tie."""

    def __call__(self, rate: Number) -> Scalar:
        return self.distance_after(rate)


class Rates(eqx.Module):
    """A rate process. A subclass supplies `draw`."""

    def init(self) -> Any:
        """The state before the first step."""
        return None

    @abc.abstractmethod
    def draw(self, state: Any, t: StepIndex, noise: Scalar, outcome: Outcome) -> tuple[Number, Any]:
        """The rate of step t = 0, 1, … and the next state. `noise` is uniform on [0, 1)."""

    @property
    def span(self) -> tuple[Number, Number]:
        """The lowest and highest rate, for results to state; NaN if unknown."""
        return getattr(self, "low", np.nan), getattr(self, "high", np.nan)

    @property
    def moments(self) -> tuple[Number, Number] | None:
        """The mean and variance of the rate, or None if it follows no fixed law."""
        return None

    def count_runs(self, steps: int) -> int | None:
        """The length of the runs axis that leads every leaf, or None if all runs share them.

        Raises `ValueError` if the process cannot last for `steps`.
        """
        return None


class Constant(Rates):
    """The same rate at every step."""

    rate: Number

    def __init__(self, rate: Number) -> None:
        self.rate = checks.number("rate", rate)

    def draw(self, state: Any, t: StepIndex, noise: Scalar, outcome: Outcome) -> tuple[Number, Any]:
        return self.rate, state

    @property
    def span(self) -> tuple[Number, Number]:
        return self.rate, self.rate

    @property
    def moments(self) -> tuple[Number, Number]:
        return self.rate, 0.0


class _InInterval(Rates):
    low: Number
    high: Number

    def __init__(self, low: Number, high: Number) -> None:
        self.low, self.high = checks.interval(low, high)


class Uniform(_InInterval):
    """Independent rates, uniform on [low, high]."""

    def draw(self, state: Any, t: StepIndex, noise: Scalar, outcome: Outcome) -> tuple[Number, Any]:
        return self.low + (self.high - self.low) * noise, state

    @property
    def moments(self) -> tuple[Number, Number]:
        return (self.low + self.high) / 2, (self.high - self.low) ** 2 / 12


class Worst(_InInterval):
    """The adversary: having seen the example, it picks the rate that leaves w farthest from w*.

    The distance is convex in the rate, so that is `low` or `high`. A tie goes to `high`.
    """

    def draw(self, state: Any, t: StepIndex, noise: Scalar, outcome: Outcome) -> tuple[Number, Any]:
        at_high = outcome(self.high)
        # The ends can tie only if `high` overshoots. Otherwise even a tiny gap is real.
        overshoots = outcome((self.low + self.high) / 2) < at_high
        low_is_worse = outcome(self.low) > at_high + jnp.where(overshoots, outcome.rounding, 0)
        return jnp.where(low_is_worse, self.low, self.high), state


class TwoPoint(_InInterval):
    """Independent rates: `high` with probability `p_high`, otherwise `low`."""

    p_high: Number

    def __init__(self, low: Number, high: Number, p_high: Number = 0.5) -> None:
        self.p_high = checks.number("p_high", p_high, zero=True)
        if not checks.is_traced(p_high) and self.p_high > 1:
            raise ValueError(f"p_high is a probability, so it cannot be {p_high}")
        super().__init__(low, high)

    def draw(self, state: Any, t: StepIndex, noise: Scalar, outcome: Outcome) -> tuple[Number, Any]:
        return jnp.where(noise < self.p_high, self.high, self.low), state

    @property
    def moments(self) -> tuple[Number, Number]:
        width, p = self.high - self.low, self.p_high
        return self.low + p * width, width**2 * p * (1 - p)


class Decaying(Rates):
    """η_t = low + (high − low)/(1 + t/timescale)^power, which falls from `high`. `low` may be 0."""

    low: Number
    high: Number
    timescale: Number
    power: Number

    def __init__(
        self, low: Number, high: Number, timescale: Number = 1.0, power: Number = 1.0
    ) -> None:
        self.timescale = checks.number("timescale", timescale)
        self.power = checks.number("power", power)
        self.low, self.high = checks.interval(low, high, zero=True)

    def draw(self, state: Any, t: StepIndex, noise: Scalar, outcome: Outcome) -> tuple[Number, Any]:
        decay = (1 + t.astype(noise.dtype) / self.timescale) ** -self.power
        return self.low + (self.high - self.low) * decay, state


class Given(Rates):
    """Rates from an array: (steps,) for all runs or (runs, steps). Spare steps go unused."""

    rates: Float[Array, "*runs steps"]

    def __init__(self, rates: Float[ArrayLike, "*runs steps"]) -> None:
        array = checks.real_array("rates", rates)
        if array.ndim not in (1, 2) or array.size == 0:
            raise ValueError(f"rates must have shape (steps,) or (runs, steps), not {array.shape}")
        if not checks.is_traced(array):
            if not np.isfinite(array).all():
                raise ValueError("rates holds NaN or infinity")
            if np.min(np.asarray(array)) < 0:
                raise ValueError("rates holds a negative number")
        self.rates = array if array.dtype.kind == "f" else array.astype(float)

    def draw(self, state: Any, t: StepIndex, noise: Scalar, outcome: Outcome) -> tuple[Number, Any]:
        # Past the end this is NaN, where plain indexing would repeat the last rate.
        return jnp.asarray(self.rates).at[t].get(mode="fill"), state

    @property
    def span(self) -> tuple[Number, Number]:
        return self.rates.min(), self.rates.max()

    @property
    def moments(self) -> tuple[Number, Number]:
        return self.rates.mean(), self.rates.var()

    def count_runs(self, steps: int) -> int | None:
        if self.rates.shape[-1] < steps:
            raise ValueError(f"rates has shape {self.rates.shape}, too short for {steps} steps")
        return len(self.rates) if self.rates.ndim == 2 else None
