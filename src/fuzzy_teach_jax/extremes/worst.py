"""The sequence of rates that leaves a student farthest from its target."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import ArrayLike, Float, PRNGKeyArray

from ..core import checks
from ..core.checks import Number
from ..core.parts import replaced
from ..core.printing import counted
from ..core.tracing import reusing_traces
from ..engine import Status
from ..rates import Given, Worst
from ..runtime.simulation import simulate
from ..runtime.stopping import Stop
from ..students import Student
from ..teachers import Teacher
from .problem import Problem
from .results import WorstRates
from .sequences import Completed, Search, Shares, Tried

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
    (steps, budget), (low, high) = (
        checked_sizes(steps, budget),
        checks.interval(low, high, zero=True),
    )
    size = int(
        np.clip(1 << (budget // max(steps, 32)).bit_length() >> 1, _LEAST_BATCH, _MOST_BATCH)
    )
    unset: Any = np.full(steps, np.nan)
    parts = teacher, student, Completed(unset, replaced(Worst(1, 1), low=low, high=high))
    problem = Problem.of(parts, w0, target, key=key, steps=steps, tol=0.0, runs=size, stop=stop)
    search = Search(problem, low := float(low), high := float(high))
    one_step = search.tried(unset[None])

    is_exhaustive, gains = low == high or 2**steps <= budget, list[Tried]()
    if low == high:
        ends = search.tried(np.ones((1, steps)))
    else:
        ends = search.all_ends() if is_exhaustive else search.beam(choices=2)
        inside = search.beam(_INNER_CHOICES)
        gains = [inside.worst(1)] * search.is_worse(inside, ends)
        gains += search.polished(ends.joined(inside).worst(len(ends.shares)), budget // size)

    def replay(shares: Shares) -> tuple[Tried, Status]:
        given = Given(search.rates(shares)[0])
        run = simulate(teacher, student, given, w0, target, key=key, steps=steps)
        status = Status(int(run.status))
        diverged = np.array([status == Status.DIVERGED])
        return Tried(shares, np.asarray(run.distance)[None], diverged), status

    def worst_of(sequences: list[Shares]) -> tuple[Tried, Status]:
        replays = map(replay, sequences)
        return max(replays, key=lambda one: (one[0].diverged[0], one[0].distance[0, -1]))

    # One run by itself may round otherwise than in a batch. So the answer is what `simulate` gives.
    at_ends, status = worst, _ = worst_of(list(ends.shares[:_REPLAYED, None]))
    if gains:
        inner, inner_status = worst_of([one.shares for one in gains[-_REPLAYED:]])
        if search.is_worse(inner, worst):
            worst, status = inner, inner_status

    final, at_the_ends = (float(one.distance[0, -1]) for one in (worst, at_ends))
    how = (
        f"Every sequence of the ends was tried, and the worst leaves {at_the_ends:.4g}."
        if is_exhaustive
        else f"A beam search tried some of the 2^{steps} sequences of the ends, and its worst leaves "
        f"{at_the_ends:.4g}."
    )
    message = [
        f"The worst rates found in [{low:g}, {high:g}] leave the distance {final:.4g} after "
        f"{counted(steps, 'step')}. {how}",
        f"Looking one step ahead leaves {one_step.distance[0, -1]:.4g}.",
        *_cautions(problem, status, final, float((gains or [ends])[-1].distance[0, -1])),
    ]
    return WorstRates(
        search.rates(worst.shares)[0], final, is_exhaustive, status, " ".join(message),
        worst.distance[0], at_the_ends, one_step.distance[0], low, high, search.runs,
    )  # fmt: skip


def _cautions(problem: Problem, status: Status, final: float, in_batch: float) -> list[str]:
    """What the distance alone does not say."""
    if status == Status.DIVERGED:
        return ["The run diverges, and the distance is the last finite one before it was stopped."]
    if status == Status.AT_PRECISION:
        return [f"The run reaches the rounding floor of {problem.dtype}, so rounding decides this."]
    found = ["The teacher stalls, so the last rates go unused."] * (status == Status.STALLED)
    if in_batch - final > _DISAGREEMENT * in_batch + 4 * problem.rounding(in_batch):
        found.append(
            f"These runs are sensitive to rounding: one left {in_batch:.4g} in the search's batch, "
            "but not when it was replayed."
        )
    return found
