"""What `worst_rates` and `tail_probability` return."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from jaxtyping import Float

from ..core.printing import Summarised
from ..engine import Status

Verdict = Literal["estimated", "uncertain", "unreached", "rounding"]


@dataclass(frozen=True, eq=False)
class WorstRates(Summarised):
    """The worst sequence of rates that was found. It proves a lower bound on the worst case.

    Args:
        rates: the rate of each step. `ft.rates.Given(rates)` replays them.
        final_distance: ‖w − w*‖ at the end of that replay.
        ends_exhausted: whether every sequence of L and U was tried.
        status: how the replay ended. A run that diverges counts as worse than any that does not.
        message: what was found, and how.
        distance: ‖w − w*‖ before each step of the replay, and after the last.
        ends_distance: the last distance of the worst sequence of L and U that was found.
        one_step_distance: as `distance`, under `ft.rates.Worst`, which looks one step ahead.
        low: L, the lowest rate that was allowed.
        high: U, the highest.
        runs: the runs that the search took.
    """

    rates: Float[np.ndarray, "steps"]
    final_distance: float
    ends_exhausted: bool
    status: Status
    message: str = field(repr=False)
    distance: Float[np.ndarray, "steps+1"] = field(repr=False)
    ends_distance: float = field(repr=False)
    one_step_distance: Float[np.ndarray, "steps+1"] = field(repr=False)
    low: float = field(repr=False)
    high: float = field(repr=False)
    runs: int = field(repr=False)

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True, eq=False)
class TailProbability(Summarised):
    """The probability that a run has not converged within the steps.

    Args:
        probability: the estimate. It is 0 if the event was not reached, and NaN if tol lies below
            the rounding floor.
        interval: its 95% confidence interval.
        verdict: `"estimated"` if all is well. `"uncertain"` if the repeats disagree too much for
            the interval to be trusted. `"unreached"` if no run that fails was found, so that the
            interval only bounds the probability. `"rounding"` if rounding decides the event.
        message: the result in words, with what to change.
        by_step: the probability of not having converged after t = 0, …, steps steps.
        by_step_interval: the 95% confidence interval of each.
        runs: the runs that the estimate took.
    """

    probability: float
    interval: tuple[float, float]
    verdict: Verdict
    message: str = field(repr=False)
    by_step: Float[np.ndarray, "steps+1"] = field(repr=False)
    by_step_interval: Float[np.ndarray, "steps+1 2"] = field(repr=False)
    runs: int = field(repr=False)

    def __str__(self) -> str:
        return self.message
