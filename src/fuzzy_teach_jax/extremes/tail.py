"""The probability that a run has not converged, however small it is."""

import logging
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike, Bool, Float, PRNGKeyArray

from ..core import checks
from ..core.checks import Number
from ..core.intervals import half_width, share_interval
from ..core.tracing import reusing_traces
from ..engine.status import Limits
from ..rates import Rates
from ..runtime import devices
from ..runtime.rounding import IN_PYTHON
from ..runtime.stopping import Stop
from ..students import Student
from ..teachers import Teacher
from . import importance, subsets
from .problem import TeachingProblem
from .results import TailProbability, Verdict
from .subsets import CHAIN, Level

_AGREEING = 0.5  # the effective share of the repeats, below which a few of them carry the estimate
_MOST_ROUNDED = 0.25  # runs that rounding could move in or out of the event, for each run in it
_NEAR_ONE = 4  # in ε: noises closer to 1 than this are too coarse to follow a rate's tail
_BYTES = 12  # of each step of a level's run, with its copies, beside three floats

log = logging.getLogger("fuzzy_teach_jax")


class Effort(NamedTuple):
    """The arguments of `tail_probability` that set its cost."""

    chains: int = 512
    repeats: int = 16
    smallest: float = 1e-30

    @classmethod
    def checked(cls, chains: Any, repeats: Any, smallest: Any) -> "Effort":
        if not 1e-150 <= (smallest := float(checks.number("smallest", smallest))) < 1:
            raise ValueError(f"smallest must be at least 1e-150 and below 1, not {smallest:g}")
        chains = checks.count("chains", chains, least=16, most=2**20)
        return cls(chains, checks.count("repeats", repeats, least=4, most=2**10), smallest)

    def require_memory(self, steps: int, dtype: np.dtype) -> None:
        needed = CHAIN * self.chains * self.repeats * steps * (_BYTES + 3 * dtype.itemsize)
        devices.require_memory(needed, "lower chains, repeats or steps", host=True)


_USUAL = Effort()


def tail_probability(
    teacher: Teacher,
    student: Student,
    rates: Rates,
    w0: Float[ArrayLike, "d"] | Sequence[Any],
    target: Float[ArrayLike, "d"] | Sequence[Any],
    *,
    steps: int,
    tol: Number,
    key: PRNGKeyArray | None = None,
    chains: int = _USUAL.chains,
    repeats: int = _USUAL.repeats,
    smallest: float = _USUAL.smallest,
) -> TailProbability:
    """The probability that a run does not converge within `steps`, down to 10⁻¹² and below.

    This is P(‖w_t − w*‖ > tol for every t ≤ steps), over the rates and all else that is random in
    a run. A run that stalls or diverges has not converged. The method is subset simulation followed
    by importance sampling, and it treats a run as a black box. Any verdict but `"estimated"` is
    also logged as a warning.

    Args:
        teacher: as in `simulate`.
        student: as in `simulate`.
        rates: the process that the student's rates follow.
        w0: the one start, (d,). Its dtype sets the precision.
        target: the one target, (d,).
        steps: the most examples that a run is shown.
        tol: a run has converged once ‖w − target‖ ≤ tol.
        key: the source of all draws; `jax.random.key(0)` if None.
        chains: the Metropolis chains of each repeat. Four times as many halve the interval.
        repeats: the independent estimates whose spread gives the interval.
        smallest: the search gives up on an event that is rarer than this.

    Raises:
        ValueError: for bad input, or under `jit`, `vmap` or `grad`.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> teacher, student = ft.teachers.Minimax(0.1, 0.5), ft.students.SGD(ft.losses.squared)
        >>> rates = ft.rates.Uniform(0.1, 0.5)
        >>> tail = ft.tail_probability(teacher, student, rates, [1.0], [0.0], steps=10, tol=0.01)
        >>> f"{tail.probability:.0e}", tail.verdict
        ('4e-10', 'estimated')
    """
    effort = Effort.checked(chains, repeats, smallest)
    with Stop() as stop:
        tail = estimate((teacher, student, rates), w0, target, steps, tol, key, effort, stop)
    if tail.verdict != "estimated":
        log.warning("%s", tail)
    return tail


@reusing_traces()
def estimate(
    parts: tuple[Teacher, Student, Rates],
    w0: Any,
    target: Any,
    steps: int,
    tol: Number,
    key: Any,
    effort: Effort,
    stop: Stop,
) -> TailProbability:
    """`tail_probability`, which `stop` can end from another thread."""
    steps, batch = checks.count("steps", steps, least=1), effort.chains * effort.repeats
    effort.require_memory(steps, np.dtype(np.float32))
    problem = TeachingProblem.of(
        parts, w0, target, key=key, steps=steps, tol=tol, runs=batch, stop=stop
    )
    effort.require_memory(steps, problem.dtype)
    if problem.shared.tol < (floor := _floor(problem)):
        return _below_the_floor(problem, floor)

    rng = np.random.default_rng(np.asarray(problem.shared.key))
    by_repeat, bound, runs = np.zeros((effort.repeats, steps + 1)), 1.0, batch
    for level in subsets.levels(problem, effort.repeats, rng):
        first, runs = max(math.ceil(level.threshold), 0), runs + (CHAIN - 1) * batch
        by_repeat[:, first:] = level.tail(steps)[:, first:]
        if level.threshold < 0:  # independent runs, whose shares have exact intervals
            counts = np.rint(by_repeat.mean(axis=0) * level.time.size).astype(int)
            exact, independent = share_interval(counts, level.time.size), steps + 1
        else:
            independent = min(independent, first)
            if _agree(level.probability):
                bound = float(_interval(level.probability)[1])
        if level.probability.mean() < effort.smallest:
            break

    if by_repeat[:, -1].any() and independent <= steps:
        by_repeat[:, -1] = importance.sharpened(problem, level, rng)
        runs += importance.BATCHES * batch
    agree, intervals = _agree(by_repeat), _interval(by_repeat)
    # Where the repeats disagree or found nothing, the last level that they agreed on is a bound.
    bound = min(bound, exact[-1, 1])
    intervals[~agree] = np.maximum(intervals[~agree] * [0, 1], [0, bound])
    agree[:independent], intervals[:independent] = True, exact[:independent]
    if not level.time.any():  # the start lies within tol
        intervals[:] = 0
    by_step, intervals = (_never_rising(one) for one in (by_repeat.mean(axis=0), intervals))
    verdict, caution = _judged(problem, level, agree[-1], effort)
    low, high = intervals[-1].tolist()
    return TailProbability(
        float(by_step[-1]), (low, high), verdict, caution, by_step, intervals, runs
    )


def _never_rising(curve: Float[np.ndarray, "steps *ends"]) -> Float[np.ndarray, "steps *ends"]:
    """The last step's estimate is the best one, and no earlier step can lie below it."""
    return np.maximum.accumulate(curve[::-1])[::-1]


def _judged(
    problem: TeachingProblem, last: Level, agree: bool, effort: Effort
) -> tuple[Verdict, str]:
    """The verdict, and the reason for it."""
    from scipy.special import ndtri

    alive, tol = last.probability > 0, float(problem.shared.tol)
    time, in_event = last.time[alive], np.isinf(last.time[alive])
    if not time.any():
        return "estimated", ""
    is_near = np.abs(last.final_distance[alive] - tol) <= problem.rounding(tol)
    near_tol = (is_near & (time > problem.steps - 1)).sum()
    coarse = -ndtri(_NEAR_ONE * float(np.finfo(problem.dtype).eps))
    near_one = (last.points.z[alive][in_event] > coarse).any(axis=-1).sum()
    for count, why in (
        (near_tol, "many of the slowest runs end within rounding of tol"),
        (near_one, "many of the runs that fail have a noise within rounding of 1"),
    ):
        if count > _MOST_ROUNDED * in_event.sum():
            return "rounding", f"Rounding decides this, since {why}.{_way_out(problem)}"
    if not in_event.any():
        slowest = f"Every run converged, the slowest at step {math.ceil(time.max())}."
        if last.probability.mean() < effort.smallest:
            why = f"The search stopped at smallest = {effort.smallest:g}."
        else:
            why = (
                "The search stopped where all its runs take the same time. Either nothing slower "
                "can happen, or it takes one draw so rare that more chains are needed to meet it."
            )
        return "unreached", f"{slowest} {why}"
    if not agree:
        return "uncertain", (
            "A few of the repeats carry the estimate, so the interval is only an upper bound. "
            "Raise chains."
        )
    return "estimated", ""


def _way_out(problem: TeachingProblem) -> str:
    advice = f' For float64, {IN_PYTHON}; or set precision = "float64" in a config.'
    return advice * (problem.dtype == np.float32)


def _interval(estimates: Float[np.ndarray, "repeats *steps"]) -> Float[np.ndarray, "*steps 2"]:
    """Student's interval for the mean, taken on the scale of its logarithm.

    The estimates are skewed to the right, so a symmetric interval would often lie too low.
    """
    mean, repeats = estimates.mean(axis=0), len(estimates)
    relative = estimates / np.where(mean > 0, mean, 1)
    factor = np.exp(half_width(repeats * relative.var(axis=0), repeats))
    return np.stack([mean / factor, np.minimum(mean * factor, 1)], axis=-1)


def _agree(estimates: Float[np.ndarray, "repeats *steps"]) -> Bool[np.ndarray, "*steps"]:
    """Whether enough of the repeats count, by Kish's effective sample size."""
    return estimates.mean(axis=0) ** 2 > _AGREEING * (estimates**2).mean(axis=0)


def _floor(problem: TeachingProblem) -> float:
    return float(Limits.of(jnp.zeros((), problem.dtype), problem.target_norm, 0.0).floor)


def _below_the_floor(problem: TeachingProblem, floor: float) -> TailProbability:
    message = (
        f"Rounding in {problem.dtype} decides this: tol = {float(problem.shared.tol):.3g} lies "
        f"below the rounding floor of {floor:.3g}, where a run stops without converging. Raise tol."
    ) + _way_out(problem)
    unknown = np.full(problem.steps + 1, np.nan)
    intervals = np.tile([0.0, 1.0], (len(unknown), 1))
    return TailProbability(math.nan, (0.0, 1.0), "rounding", message, unknown, intervals, 0)
