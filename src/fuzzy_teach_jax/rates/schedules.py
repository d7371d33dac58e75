"""Schedules: functions of the step t, which scale a rate or a teacher's belief about it."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from ..core import checks
from ..core.as_written import as_written
from ..core.checks import Number, Scalar
from ..core.parts import Part, as_pytree
from .base import Rates, StepIndex

ScheduleFunction = Callable[[StepIndex], Any]

_MOST_READ = 2**20


class Cosine(Part):
    """A schedule that falls along half a cosine, after a linear warm-up from 0 if it has one.

    Args:
        steps: the step at which it reaches `end`, where it stays. The warm-up counts towards it.
        peak: its highest value.
        end: its last value.
        warm_up: the step at which it reaches `peak`.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> [round(float(ft.rates.Cosine(steps=4)(t)), 3) for t in range(6)]
        [1.0, 0.854, 0.5, 0.146, 0.0, 0.0]
    """

    steps: Number
    peak: Number
    end: Number
    warm_up: Number

    def __init__(
        self, steps: Number, peak: Number = 1.0, end: Number = 0.0, warm_up: Number = 0.0
    ) -> None:
        self.steps, self.peak = checks.number("steps", steps), checks.number("peak", peak)
        self.end = checks.number("end", end, zero=True)
        self.warm_up = checks.number("warm_up", warm_up, zero=True)
        if not checks.is_traced((steps, warm_up)) and self.warm_up >= self.steps:
            raise ValueError(f"warm_up ({self.warm_up:g}) must be below steps ({self.steps:g})")

    def __call__(self, t: StepIndex) -> Scalar:
        # As sin², since 1 + cos would round the last steps of a long decay to 0.
        left = jnp.clip((self.steps - t) / (self.steps - self.warm_up), 0, 1)
        decayed = self.end + (self.peak - self.end) * jnp.sin(jnp.pi / 2 * left) ** 2
        warms = t < self.warm_up
        return jnp.where(warms, self.peak * t / jnp.where(warms, self.warm_up, 1), decayed)


class WarmUp(Part):
    """A schedule that rises linearly and then stays constant.

    Args:
        steps: the step at which it reaches `peak`.
        peak: its value from then on.
        start: its value at t = 0.
    """

    steps: Number
    peak: Number
    start: Number

    def __init__(self, steps: Number, peak: Number = 1.0, start: Number = 0.0) -> None:
        self.steps, self.peak = checks.number("steps", steps), checks.number("peak", peak)
        self.start = checks.number("start", start, zero=True)

    def __call__(self, t: StepIndex) -> Scalar:
        return self.start + (self.peak - self.start) * jnp.minimum(t / self.steps, 1)


class StepDecay(Part):
    """The schedule peak·factor^⌊t/every⌋.

    Args:
        every: the number of steps between two drops.
        factor: what each drop multiplies it by.
        peak: its first value.
    """

    every: Number
    factor: Number
    peak: Number

    def __init__(self, every: Number, factor: Number = 0.1, peak: Number = 1.0) -> None:
        self.every, self.factor = checks.number("every", every), checks.number("factor", factor)
        self.peak = checks.number("peak", peak)

    def __call__(self, t: StepIndex) -> Scalar:
        return self.peak * self.factor ** jnp.floor_divide(t, self.every)


def as_schedule(schedule: Any) -> ScheduleFunction:
    """`schedule` as a pytree, once it has been seen to give a number for a traced step."""
    if isinstance(schedule, Rates):
        raise ValueError(
            f"schedule must be a function of the step, such as ft.rates.Cosine(steps), but "
            f"{schedule!r} is a rate process"
        )
    function = as_pytree("schedule", schedule)
    try:
        value = jax.eval_shape(lambda t: function(t), np.int32(0))
    except TypeError as error:  # which includes JAX's errors for an `if` or an index on t
        cause = str(error).partition("\n")[0]
        raise ValueError(
            f"schedule failed when called as schedule(t) with a traced step: {cause} "
            "Write it with jax.numpy, and with jnp.where in place of `if`. One of optax's "
            "makers must be called first, as in optax.cosine_decay_schedule(1.0, 100)"
        ) from error
    if getattr(value, "shape", None) != ():
        raise ValueError(f"schedule(t) must return one number, not {value}")
    return function


def value_at(schedule: ScheduleFunction, t: StepIndex, dtype: np.dtype) -> Scalar:
    """`schedule(t)` in `dtype`. JAX divides a 32-bit t in float32, so float64 gets a wider one."""
    return jnp.asarray(as_written(schedule, jnp.asarray(t, f"int{8 * dtype.itemsize}")), dtype)


def values_at(schedule: ScheduleFunction, steps: range) -> Float[np.ndarray, "steps"]:
    """The schedule at these steps, or at the first `_MOST_READ` of them, for checks and advice."""
    steps, dtype = steps[:_MOST_READ], jnp.result_type(float)
    return np.asarray(jax.vmap(lambda t: value_at(schedule, t, dtype))(np.asarray(steps, np.int32)))
