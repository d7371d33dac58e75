"""What `worst_rates` and `tail_probability` return."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from jaxtyping import Float

from ..core.printing import Summarised, counted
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
        caution: what the distance alone does not say, such as that rounding decides it; or "".
        distance: ‖w − w*‖ before each step of the replay, and after the last.
        ends_distance: the last distance of the worst sequence of L and U that was found.
        one_step_distance: as `distance`, under `ft.rates.Worst`, which looks one step ahead.
            It is NaN for an oracle, whom that adversary cannot face.
        low: L, the lowest rate that was allowed.
        high: U, the highest.
        runs: the runs that the search took.
    """

    rates: Float[np.ndarray, "steps"]
    final_distance: float
    ends_exhausted: bool
    status: Status
    caution: str = field(repr=False)
    distance: Float[np.ndarray, "steps+1"] = field(repr=False)
    ends_distance: float = field(repr=False)
    one_step_distance: Float[np.ndarray, "steps+1"] = field(repr=False)
    low: float = field(repr=False)
    high: float = field(repr=False)
    runs: int = field(repr=False)

    def __str__(self) -> str:
        steps = len(self.rates)
        ends = (
            "Every sequence of the ends was tried, and the worst"
            if self.ends_exhausted
            else f"A beam search tried some of the 2^{steps} sequences of the ends, and its worst"
        )
        one_step = f"Looking one step ahead leaves {self.one_step_distance[-1]:.4g}. "
        return (
            f"The worst rates found in [{self.low:g}, {self.high:g}] leave the distance "
            f"{self.final_distance:.4g} after {counted(steps, 'step')}. {ends} leaves "
            f"{self.ends_distance:.4g}. "
            + one_step * bool(np.isfinite(self.one_step_distance[-1]))
            + self.caution
        ).strip()


@dataclass(frozen=True, eq=False)
class TailProbability(Summarised):
    """The probability that a run has not converged within the steps.

    Args:
        probability: the estimate. It is 0 if the event was not reached, and NaN if tol lies below
            the rounding floor.
        interval: its 95% confidence interval.
        verdict: `"estimated"` if all is well, and `"rounding"` if rounding decides the event.
            `"uncertain"` if the repeats disagree, and `"unreached"` if no run that fails was found;
            in both cases the interval starts at 0.
        caution: the reason for any verdict but `"estimated"`, with what to change; or "".
        by_step: the probability of not having converged after t = 0, …, steps steps.
        by_step_interval: the 95% confidence interval of each.
        runs: the runs that the estimate took.
    """

    probability: float
    interval: tuple[float, float]
    verdict: Verdict
    caution: str = field(repr=False)
    by_step: Float[np.ndarray, "steps+1"] = field(repr=False)
    by_step_interval: Float[np.ndarray, "steps+1 2"] = field(repr=False)
    runs: int = field(repr=False)

    def __str__(self) -> str:
        (low, high), within = self.interval, f"within {counted(len(self.by_step) - 1, 'step')}"
        found = f"is {self.probability:.3g}, with the 95% interval [{low:.3g}, {high:.3g}]"
        if math.isnan(self.probability):
            found = "is not known"
        elif self.probability == 0 < high:
            found = f"seems to be below {high:.2g}, and may be 0"
        return f"The probability of not converging {within} {found}. {self.caution}".strip()
