"""Rates that are fixed before the run."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from ..core import checks
from ..core.checks import Number, Scalar
from .base import OfNumbers, Outcome, Rates, StepIndex, span_of


class Constant(OfNumbers):
    """The same rate at every step.

    Args:
        rate: the learning rate η.
    """

    rate: Number

    draws_valid_rates = True

    def __init__(self, rate: ArrayLike) -> None:
        self.rate = checks.numbers("rate", rate)

    def draw(self, state: Any, t: StepIndex, noise: Scalar, outcome: Outcome) -> tuple[Number, Any]:
        return self.rate, state

    @property
    def span(self) -> tuple[Number, Number]:
        return span_of(self.rate, self.rate)

    @property
    def moments(self) -> tuple[Number, Number]:
        return self.rate, 0.0


class Decaying(OfNumbers):
    """η_t = low + (high − low)/(1 + t/timescale)^power, which falls from `high` towards `low`.

    Args:
        low: the limit of the rates, which may be 0.
        high: the first rate.
        timescale: the number of steps after which the decay sets in.
        power: how fast the rate falls from then on.
    """

    low: Number
    high: Number
    timescale: Number
    power: Number

    draws_valid_rates = True

    def __init__(
        self, low: ArrayLike, high: ArrayLike, timescale: ArrayLike = 1.0, power: ArrayLike = 1.0
    ) -> None:
        timescale, power = checks.numbers("timescale", timescale), checks.numbers("power", power)
        low, high = checks.intervals(low, high)
        self.low, self.high, self.timescale, self.power = checks.together(
            low=low, high=high, timescale=timescale, power=power
        )

    def draw(self, state: Any, t: StepIndex, noise: Scalar, outcome: Outcome) -> tuple[Number, Any]:
        decay = (1 + t.astype(noise.dtype) / self.timescale) ** -self.power
        return self.low + (self.high - self.low) * decay, state


class Given(Rates):
    """Rates from an array. Spare steps go unused.

    Args:
        rates: of shape (steps,) for all runs, or (runs, steps). A classroom takes (steps,),
            (students, steps) or (runs, students, steps).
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
