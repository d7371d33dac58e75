"""What every rate process provides."""

import abc
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray

from ..core import checks
from ..core.checks import Number, Scalar
from ..core.keywords import asked_for
from ..core.parts import Part, declaration
from ..students import contracts

StepIndex = Int[Array, ""]


@dataclass(frozen=True)
class Outcome:
    """What an adversary knows: `outcome(η)` is the distance to the target that η would leave.

    Args:
        distance_after: the function η ↦ ‖w⁺ − w*‖ for the example that has been chosen.
        rounding: distances that differ by less than this are a tie.
    """

    distance_after: Callable[[Number], Scalar]
    rounding: Scalar

    def __call__(self, rate: Number) -> Scalar:
        return self.distance_after(rate)


class Rates(Part):
    """A rate process. A subclass supplies `draw`.

    Example:
        >>> import jax
        >>> import fuzzy_teach_jax as ft
        >>> class Beta(ft.rates.Rates):
        ...     def draw(self, state, t, noise, outcome, *, key):
        ...         return 0.1 + 0.4 * jax.random.beta(key, 2.0, 2.0), state
    """

    draws_valid_rates: ClassVar[bool] = declaration(False, "__init__", "draw")
    """True promises that no rate is negative, NaN or infinite, so that none is checked. A built-in
    process draws between numbers that its constructor has checked."""

    is_adversary: ClassVar[Any] = False
    """Whether `draw` is known to look at the `outcome`, so that no teacher can foresee the rate."""

    def init(self) -> Any:
        """The state before the first step."""
        return None

    @abc.abstractmethod
    def draw(self, state: Any, t: StepIndex, noise: Scalar, outcome: Outcome) -> tuple[Number, Any]:
        """The rate of one step, and the next state.

        A method that needs more than one random number adds the argument `key`, and then gets a
        new key for each run, step and student.

        Args:
            state: what `init` or the previous step returned.
            t: the step, from 0.
            noise: a number that is uniform on (0, 1), and new at each step.
            outcome: the distance that each rate would leave, for an adversary.
        """

    @property
    def span(self) -> tuple[Number, Number]:
        """The lowest and highest rate, for results to state. They are NaN if unknown."""
        return span_of(getattr(self, "low", np.nan), getattr(self, "high", np.nan))

    def span_at(self, steps: range) -> tuple[Number, Number]:
        """`span` over these steps alone, which differs only for rates that follow a schedule."""
        return self.span

    @property
    def moments(self) -> tuple[Number, Number] | None:
        """The mean and variance of the rate, or None if it follows no fixed law."""
        return None

    def batch_shape(self, steps: int) -> tuple[int, ...]:
        """The axes of runs or students that lead every leaf; none if all share the leaves.

        Raises `ValueError` if the process cannot last for `steps`.
        """
        return ()


class OfNumbers(Rates):
    """A process whose leaves are numbers, or arrays of one shape with an entry for each run."""

    def batch_shape(self, steps: int) -> tuple[int, ...]:
        return np.shape(jax.tree.leaves(self)[0])


def span_of(low: Any, high: Any) -> tuple[Number, Number]:
    return (low.min() if np.ndim(low) else low), (high.max() if np.ndim(high) else high)


def takes_key(rates: Rates) -> bool:
    """Whether `draw` asks for a key."""
    return bool(asked_for(rates, "draw", 4, key=None))


def next_rate(
    rates: Rates,
    state: Any,
    t: StepIndex,
    noise: Scalar,
    outcome: Outcome,
    key: PRNGKeyArray | None,
) -> tuple[Number, Any]:
    """`rates.draw`, with the key if it asks for one, and with what it returns checked."""
    drawn = rates.draw(state, t, noise, outcome, **({"key": key} if takes_key(rates) else {}))
    rate, state = contracts.answer(rates, "draw", "rate", drawn, state)
    contracts.require_shape("the drawn rate", np.shape(rate), ())
    return rate, state


def foreseen_rate(
    rates: Rates, state: Any, t: StepIndex, noise: Scalar, key: PRNGKeyArray | None
) -> Number:
    """The rate that `next_rate` will give, for a teacher who knows it before choosing."""

    def refuse(rate: Number) -> Scalar:
        raise ValueError(unforeseeable(rates))

    return next_rate(rates, state, t, noise, Outcome(refuse, jnp.zeros_like(noise)), key)[0]


def unforeseeable(rates: Rates) -> str:
    return (
        f"an oracle knows the rate before it chooses, but {rates!r} picks the rate after seeing "
        "the example; use rates that are random or fixed, or the Minimax teacher"
    )


def require_process(name: str, value: Any) -> Rates:
    """`value`, if it is a rate process. The error names the part that would make one of it."""
    if isinstance(value, Rates | type):
        return checks.part(name, value, Rates)
    if isinstance(value, Real) or getattr(value, "shape", None) == ():
        found, part = "a number", "Constant(rate)"
    elif isinstance(value, list | tuple) or hasattr(value, "shape"):
        found, part = "an array", "Given(rates) for a rate at each step, or Uniform(low, high)"
    elif callable(value):
        found, part = "a function", "Schedule(schedule) for a schedule such as optax's"
    else:
        return checks.part(name, value, Rates)
    raise ValueError(f"{name} must be a rate process, not {found}; use ft.rates.{part}")
