"""The sequence of rates that leaves a student farthest from its target."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from jaxtyping import ArrayLike, Float, PRNGKeyArray

from ..core import checks
from ..core.checks import Number
from ..core.tracing import reusing_traces
from ..engine import Status
from ..rates import Constant, Given, Rates, Worst
from ..runtime import inputs
from ..runtime.stopping import Stop
from ..students import Student
from ..teachers import Teacher
from .problem import TeachingProblem
from .results import WorstRates
from .sequences import KEPT, Completed, RateSearch, Shares, Tried

BUDGET = 2**16
MOST_STEPS = 10_000
"""The beam runs a batch of whole runs for each step, so its time grows as the square of this."""

_LEAST_BATCH, _MOST_BATCH = 2**6, 2**12
_INNER_CHOICES = 5  # the rates that the second beam chooses from, with L and U among them
_REPLAYED = 4  # of each kind
_DISAGREEMENT = 0.01  # between a run in a batch and its replay, beyond which the user is told


def worst_rates(
    teacher: Teacher,
    student: Student,
    low: Number,
    high: Number,
    w0: Float[ArrayLike, "d"] | Sequence[Any],
    target: Float[ArrayLike, "d"] | Sequence[Any],
    *,
    steps: int,
    key: PRNGKeyArray | None = None,
    budget: int = BUDGET,
) -> WorstRates:
    """Search for the rates η₁, …, η_T in [low, high] that maximise ‖w_T − w*‖.

    The teacher reacts to each step, and a student may remember it, so this can be worse than what
    `ft.rates.Worst` finds by looking one step ahead. Every sequence of `low` and `high` is tried if
    the budget allows it, and a beam search stands in if not. Rates inside the interval are tried
    after that. The result is a lower bound on the worst case, with the sequence as its proof.

    Args:
        teacher: as in `simulate`. Its own interval need not be [low, high].
        student: as in `simulate`.
        low: the lowest rate that the student can have. It may be 0.
        high: the highest.
        w0: the one start, (d,). Its dtype sets the precision.
        target: the one target, (d,).
        steps: T, the number of examples, up to 10,000.
        key: fixes the draws of a random teacher or student, as in `simulate`. The sequence is the
            worst for these draws, and a replay needs the same key.
        budget: about the most runs for each of the search's three stages. The ends are exhausted
            if 2^steps is within it.

    Raises:
        ValueError: for bad input, or under `jit`, `vmap` or `grad`.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> teacher, student = ft.teachers.Omniscient(0.4), ft.students.SGD(ft.losses.squared)
        >>> worst = ft.worst_rates(teacher, student, 0.2, 0.5, [8.0], [0.0], steps=3)
        >>> [round(rate, 3) for rate in worst.rates.tolist()], round(worst.final_distance, 3)
        ([0.2, 0.2, 0.2], 1.0)
    """
    with Stop() as stop:
        return find(teacher, student, low, high, w0, target, steps, key, budget, stop)


def checked_sizes(steps: Any, budget: Any) -> tuple[int, int]:
    steps = checks.count("steps", steps, least=1, most=MOST_STEPS)
    return steps, checks.count("budget", budget, least=_LEAST_BATCH, most=2**40)


@reusing_traces()
def find(
    teacher: Teacher,
    student: Student,
    low: Any,
    high: Any,
    w0: Any,
    target: Any,
    steps: int,
    key: Any,
    budget: int,
    stop: Stop,
) -> WorstRates:
    """`worst_rates`, which `stop` can end from another thread."""
    steps, budget = checked_sizes(steps, budget)
    (low, high), (w0, target) = (
        checks.interval(low, high),
        inputs.weights(w0, target, batches=False),
    )
    if not checks.is_traced((low, high)):
        inputs.require_in_range("low", float(low), w0.dtype)
        inputs.require_in_range("high", float(high), w0.dtype)

    def problem_with(rates: Rates, runs: int) -> TeachingProblem:
        parts = teacher, student, rates
        return TeachingProblem.of(
            parts, w0, target, key=key, steps=steps, tol=0.0, runs=runs, stop=stop
        )

    # An oracle must know each rate before it chooses, so no adversary can look at its example.
    is_oracle = getattr(teacher, "knows_the_rate", False)
    unset: Any = np.full(steps, np.nan)
    process = Completed(unset, Constant(high) if is_oracle else Worst(low, high))
    size = 2 ** int(np.log2(np.clip(budget / max(steps, 32), _LEAST_BATCH, _MOST_BATCH)))
    search = RateSearch(problem_with(process, size), float(low), float(high))
    one_step = search.tried(unset[None]).distance[0] + (np.nan if is_oracle else 0)

    is_exhaustive, gains = low == high or 2**steps <= budget, list[Tried]()
    if low == high:
        ends = search.tried(np.ones((1, steps)))
    else:
        ends = search.all_ends() if is_exhaustive else search.beam(choices=2)
        inside = search.beam(_INNER_CHOICES)
        gains = [inside.worst(1)] * search.is_worse(inside, ends)
        gains += search.polished(ends.joined(inside).worst(KEPT), rounds=budget // size)

    # A run by itself may round otherwise than in a batch, and the answer must be what a user's
    # replay gives. So the best few are run again alone, by the program that `simulate` would use.
    def replayed(shares: Shares) -> tuple[Tried, dict[str, np.ndarray]]:
        fields = problem_with(Given(search.rates(shares)[0]), runs=1).run()
        return Tried(shares, fields["distance"], fields["status"] == Status.DIVERGED), fields

    def worst_of(sequences: Iterable[Shares]) -> tuple[Tried, dict[str, np.ndarray]]:
        replays = map(replayed, sequences)
        return max(replays, key=lambda one: (one[0].diverged[0], one[0].distance[0, -1]))

    worst, fields = worst_of(ends.shares[:_REPLAYED, None])
    ends_distance = float(worst.distance[0, -1])
    if gains:
        inner = worst_of(one.shares for one in gains[-_REPLAYED:])
        worst, fields = inner if search.is_worse(inner[0], worst) else (worst, fields)
    search.problem.warn(fields)
    final, status = float(worst.distance[0, -1]), Status(fields["status"][0])
    in_batch = float((gains or [ends])[-1].distance[0, -1])
    return WorstRates(
        search.rates(worst.shares)[0], final, bool(is_exhaustive), status,
        _caution(search.problem, status, final, in_batch), worst.distance[0], ends_distance,
        one_step, search.low, search.high, search.runs,
    )  # fmt: skip


def _caution(problem: TeachingProblem, status: Status, final: float, in_batch: float) -> str:
    """What the distance alone does not say."""
    if status == Status.DIVERGED:
        return "The run diverges, and its distance is the last finite one before it was stopped."
    if status == Status.AT_PRECISION:
        return f"The run reaches the rounding floor of {problem.dtype}, so rounding decides this."
    if in_batch - final > _DISAGREEMENT * in_batch + 4 * problem.rounding(in_batch):
        return (
            f"These runs are sensitive to rounding: one left {in_batch:.4g} in the search's batch, "
            "but not when it was replayed."
        )
    return "The teacher stalls, so the last rates go unused." * (status == Status.STALLED)
