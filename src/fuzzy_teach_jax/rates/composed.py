"""Rate processes that are made from another one."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, PRNGKeyArray

from ..core import checks
from ..core.checks import Number, Scalar
from ..core.forms import is_number
from ..students import contracts
from .base import Outcome, Rates, StepIndex, next_rate, require_process
from .schedules import ScheduleFunction, as_schedule, value_at, values_at


class Schedule(Rates):
    """η_t = schedule(t), times a draw of `rates` if they are given.

    Args:
        schedule: a function of the step t = 0, 1, …, such as `Cosine` or one of optax's.
        rates: the process that it scales. An adversary among them knows of the scaling.

    Example:
        >>> import optax
        >>> import fuzzy_teach_jax as ft
        >>> exact = ft.rates.Schedule(optax.cosine_decay_schedule(0.3, 100))
        >>> fuzzy = ft.rates.Schedule(ft.rates.Cosine(100), ft.rates.Uniform(0.1, 0.5))
    """

    schedule: ScheduleFunction
    rates: Rates | None

    def __init__(self, schedule: ScheduleFunction, rates: Rates | None = None) -> None:
        self.rates = None if rates is None else require_process("rates", rates)
        leading = self.batch_shape(0)

        def for_each_run(leaf: Any) -> Any:
            if not (leading and is_number(leaf)):
                return leaf
            xp: Any = jnp if checks.is_traced(leaf) else np
            return xp.broadcast_to(leaf, (*leading, *np.shape(leaf)))

        self.schedule = jax.tree.map(for_each_run, as_schedule(schedule))

    @property
    def is_adversary(self) -> bool:
        return self.rates is not None and self.rates.is_adversary

    def init(self) -> Any:
        return None if self.rates is None else self.rates.init()

    def draw(
        self,
        state: Any,
        t: StepIndex,
        noise: Scalar,
        outcome: Outcome,
        *,
        key: PRNGKeyArray | None = None,
    ) -> tuple[Number, Any]:
        scale = value_at(self.schedule, t, noise.dtype)
        if self.rates is None:
            return scale, state
        scaled = Outcome(lambda rate: outcome(scale * rate), outcome.rounding)
        rate, state = next_rate(self.rates, state, t, noise, scaled, key)
        return scale * rate, state

    def span_at(self, steps: range) -> tuple[Number, Number]:
        if not steps:
            return self.span
        first = (0,) * len(self.batch_shape(0))  # Every run has a copy of the same schedule.
        schedule = jax.tree.map(lambda x: x[first] if first and is_number(x) else x, self.schedule)
        scales = values_at(schedule, steps)
        low, high = (1.0, 1.0) if self.rates is None else self.rates.span_at(steps)
        least, most = float(scales.min()), float(scales.max())
        return least and least * low, most and most * high  # 0 even if `rates` state no span

    def batch_shape(self, steps: int) -> tuple[int, ...]:
        return () if self.rates is None else self.rates.batch_shape(steps)


class PerRun(Rates):
    """One draw of `rates`, made at the first step and kept for the whole run.

    This is a student with a fixed rate that the teacher does not know. In a classroom, each
    student has a draw of its own.

    Args:
        rates: the process that the rate is drawn from, such as `Uniform(low, high)`.
    """

    rates: Rates

    def __init__(self, rates: Rates) -> None:
        self.rates = require_process("rates", rates)

    @property
    def is_adversary(self) -> bool:
        return bool(self.rates.is_adversary)

    def init(self) -> tuple[Bool[Array, ""], float]:
        """Whether the rate has been drawn, and the rate."""
        return jnp.bool_(False), 0.0

    def draw(
        self,
        state: Any,
        t: StepIndex,
        noise: Scalar,
        outcome: Outcome,
        *,
        key: PRNGKeyArray | None = None,
    ) -> tuple[Number, Any]:
        first = contracts.first_state(self.rates.init(), noise.dtype)
        rate, _ = next_rate(self.rates, first, jnp.zeros_like(t), noise, outcome, key)
        is_drawn, kept = state
        rate = jnp.where(is_drawn, kept, jnp.asarray(rate, noise.dtype))
        return rate, (jnp.bool_(True), rate)

    @property
    def span(self) -> tuple[Number, Number]:
        return self.rates.span

    def span_at(self, steps: range) -> tuple[Number, Number]:
        return self.rates.span_at(range(1))

    @property
    def moments(self) -> tuple[Number, Number] | None:
        return self.rates.moments

    def batch_shape(self, steps: int) -> tuple[int, ...]:
        return self.rates.batch_shape(min(steps, 1))
