"""Rate processes: the learning rates that students really use, whatever the teacher believes.

In place of each number, a built-in process takes an array with an entry per run or per student.
"""

import abc
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from .core import checks
from .core.checks import Number, Scalar
from .core.parts import Part, declaration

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


class Rates(Part):
    """A rate process. A subclass supplies `draw`."""

    draws_valid_rates: ClassVar[bool] = declaration(False, "__init__", "draw")
    """True promises that no rate is negative, NaN or infinite, so that none is checked. A built-in
    process draws between numbers that its constructor has checked."""

    def init(self) -> Any:
        """The state before the first step."""
        return None

    @abc.abstractmethod
    def draw(self, state: Any, t: StepIndex, noise: Scalar, outcome: Outcome) -> tuple[Number, Any]:
        """The rate of step t = 0, 1, … and the next state. `noise` is uniform on (0, 1)."""

    @property
    def span(self) -> tuple[Number, Number]:
        """The lowest and highest rate, for results to state; NaN if unknown."""
        return _span(getattr(self, "low", np.nan), getattr(self, "high", np.nan))

    @property
    def moments(self) -> tuple[Number, Number] | None:
        """The mean and variance of the rate, or None if it follows no fixed law."""
        return None

    def batch_shape(self, steps: int) -> tuple[int, ...]:
        """The axes of runs or students that lead every leaf; none if all share the leaves.

        Raises `ValueError` if the process cannot last for `steps`.
        """
        return ()


def _span(low: Any, high: Any) -> tuple[Number, Number]:
    return (low.min() if np.ndim(low) else low), (high.max() if np.ndim(high) else high)


class _OfNumbers(Rates):
    def batch_shape(self, steps: int) -> tuple[int, ...]:
        return np.shape(jax.tree.leaves(self)[0])


class Constant(_OfNumbers):
    """The same rate at every step."""

    rate: Number

    draws_valid_rates = True

    def __init__(self, rate: ArrayLike) -> None:
        self.rate = checks.numbers("rate", rate)

    def draw(self, state: Any, t: StepIndex, noise: Scalar, outcome: Outcome) -> tuple[Number, Any]:
        return self.rate, state

    @property
    def span(self) -> tuple[Number, Number]:
        return _span(self.rate, self.rate)

    @property
    def moments(self) -> tuple[Number, Number]:
        return self.rate, 0.0


class _InInterval(_OfNumbers):
    low: Number
    high: Number

    def __init__(self, low: ArrayLike, high: ArrayLike) -> None:
        self.low, self.high = checks.intervals(low, high)


class Uniform(_InInterval):
    """Independent rates, uniform on [low, high]."""

    draws_valid_rates = True

    def draw(self, state: Any, t: StepIndex, noise: Scalar, outcome: Outcome) -> tuple[Number, Any]:
        return self.low + (self.high - self.low) * noise, state

    @property
    def moments(self) -> tuple[Number, Number]:
        return (self.low + self.high) / 2, (self.high - self.low) ** 2 / 12


class Worst(_InInterval):
    """The adversary: having seen the example, it picks the rate that leaves w farthest from w*.

    The distance is convex in the rate, so that is `low` or `high`. A tie goes to `high`.
    """

    draws_valid_rates = True

    def draw(self, state: Any, t: StepIndex, noise: Scalar, outcome: Outcome) -> tuple[Number, Any]:
        at_high = outcome(self.high)
        # The ends can tie only if `high` overshoots. Otherwise even a tiny gap is real.
        overshoots = outcome((self.low + self.high) / 2) < at_high
        low_is_worse = outcome(self.low) > at_high + jnp.where(overshoots, outcome.rounding, 0)
        return jnp.where(low_is_worse, self.low, self.high), state


class TwoPoint(_InInterval):
    """Independent rates: `high` with probability `p_high`, otherwise `low`."""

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


class Decaying(_OfNumbers):
    """η_t = low + (high − low)/(1 + t/timescale)^power, which falls from `high`. `low` may be 0."""

    low: Number
    high: Number
    timescale: Number
    power: Number

    draws_valid_rates = True

    def __init__(
        self, low: ArrayLike, high: ArrayLike, timescale: ArrayLike = 1.0, power: ArrayLike = 1.0
    ) -> None:
        timescale, power = checks.numbers("timescale", timescale), checks.numbers("power", power)
        low, high = checks.intervals(low, high, zero=True)
        self.low, self.high, self.timescale, self.power = checks.together(
            low=low, high=high, timescale=timescale, power=power
        )

    def draw(self, state: Any, t: StepIndex, noise: Scalar, outcome: Outcome) -> tuple[Number, Any]:
        decay = (1 + t.astype(noise.dtype) / self.timescale) ** -self.power
        return self.low + (self.high - self.low) * decay, state


class Given(Rates):
    """Rates from an array: (steps,) for all runs or (runs, steps). Spare steps go unused.

    A classroom takes (steps,), (students, steps) or (runs, students, steps).
    """

    rates: Float[Array, "*runs steps"]

    draws_valid_rates = True

    def __init__(self, rates: Float[ArrayLike, "*runs steps"]) -> None:
        array = checks.real_array("rates", rates)
        if array.ndim not in (1, 2, 3) or array.size == 0:
            raise ValueError(
                "rates must have shape (steps,) or (runs, steps), with a students axis before the "
                f"steps for a classroom, not {array.shape}"
            )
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

    def batch_shape(self, steps: int) -> tuple[int, ...]:
        if self.rates.shape[-1] < steps:
            raise ValueError(f"rates has shape {self.rates.shape}, too short for {steps} steps")
        return self.rates.shape[:-1]
