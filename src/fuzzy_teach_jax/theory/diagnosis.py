"""Whether a loss can be taught robustly, how fast, and where it is worst."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from ..core import checks
from ..core.checks import Scalar
from ..core.tracing import reusing_traces
from ..examples import Ball, Ray
from ..runtime import inputs
from ..solvers import Solver
from ..solvers.labels import label
from ..students import Student
from ..students.identities import loss_identity
from ..teachers.searching import RAY, SEARCH
from .conditions import Region, check_conditions, has_root
from .points import Grid, Steps, at_points
from .verdict import GainCurve, Landscape, Teachability, Verdict, Witness

# This is the least ‖δ‖ as a share of the region's size. Float64 gives q to six digits there.
_NEAREST = 1e-8
_LEAST_DECADES, _PER_DECADE, _COLUMNS = 3, 6, 41
_TRUSTED_ROUNDING = 1e-4


@reusing_traces()
def teachability(
    student: Student,
    low: float,
    high: float,
    examples: Ray | Ball = RAY,
    max_distance: float = 1.0,
    max_target_norm: float = 1.0,
    *,
    solver: Solver = SEARCH,
) -> Teachability:
    """Judge whether a student can be taught exponentially fast at any rate in [low, high].

    It tries the minimax step on a grid of starts and targets, and checks the paper's conditions
    (3), (4), (12) and (14) there. The verdict depends on the best worst-case factor per step:

    - `"exponential"`: it stays below a constant under 1.
    - `"slow"`: it is below 1, but tends to 1 as w nears the target.
    - `"stalls"`: it reaches 1 somewhere.

    This is numerical evidence, not a proof. It is gathered in float64 whatever JAX's setting.

    Args:
        student: a plain gradient student, with any loss and activation, but no noise, weight decay,
            intercept or model.
        low: the lowest rate L, which may be 0.
        high: the highest rate U.
        examples: a `Ray` or a `Ball`, with its radius and labels. They have the same verdict, since
            the two sets are equally good wherever w is parallel to the target.
        max_distance: the largest ‖w − w*‖ to try.
        max_target_norm: the largest ‖w*‖ to try.
        solver: the method that finds each point's best example.

    Returns:
        The verdict, the worst point and the evidence. Printing it gives a report.

    Raises:
        ValueError: for bad input, or under `jit` or `grad`.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> found = ft.teachability(ft.students.SGD(ft.losses.squared), 0.1, 0.5)
        >>> found.verdict, round(found.rate, 3), found.conditions[14].holds
        ('exponential', 0.667, True)
    """
    region = _region(student, low, high, examples, max_distance, max_target_norm, solver)
    region, steps = _above_rounding(region, region.best_steps())
    progress = _progress(region, steps)
    verdict, reason = _judge(region, steps, progress)

    along, distance, worst = _worst_point(region, progress)
    least = float(_progress(region, worst))
    if least == 0:
        verdict, reason = _STALLS
    bounded = has_root(region, steps).all() and not region.grows(steps)
    curve = _gain_curve(region, along, distance, worst)
    return Teachability(
        verdict=verdict,
        reason=reason,
        cautions=tuple(_cautions(region, steps, curve)),
        rate=1 - least,
        witness=Witness(np.array([along + distance]), np.array([along])),
        conditions=check_conditions(region, steps),
        radius_needed=float(np.abs(steps.length).max()) if bounded else np.inf,
        low=region.low,
        high=region.high,
        radius=float(region.examples.radius),
        labels=region.examples.labels_for(student),
        landscape=Landscape(
            region.targets[0, :_COLUMNS], region.distances[:, 0], progress[:, :_COLUMNS]
        ),
        curve=curve,
    )


def _region(
    student: Any, low: Any, high: Any, examples: Any, farthest: Any, widest: Any, solver: Any
) -> Region:
    if checks.is_traced((student, low, high, examples, farthest, widest)):
        raise ValueError("teachability needs concrete numbers, so it cannot run under jit or grad")
    checks.part("student", student, Student).require_one_score("teachability", "simulate")
    if not (student.is_plain and student.is_deterministic):
        kind = type(student).__name__ + (
            " with noise, weight decay or an intercept"
            if student.follows_gradient
            else ", which does not declare follows_gradient = True"
        )
        raise ValueError(
            f"teachability is about the plain gradient step, so it cannot judge {kind}"
        )
    if not (isinstance(examples, Ray | Ball) and examples.permitted_x):
        raise ValueError(f"teachability takes a Ray or a Ball, not {type(examples).__name__}")
    low, high = checks.interval(low, high)
    farthest = checks.number("max_distance", farthest)
    widest = checks.number("max_target_norm", widest, zero=True)
    if farthest < 1e-6 * widest:
        raise ValueError("max_distance is under 1e-6 of max_target_norm, too near for float64")
    with jax.enable_x64(True):
        loss_identity(inputs.in_precision(student, np.dtype(float)), np.dtype(float))

    # Losses have their detail near 1, so the distances go well below 1 if rounding lets them.
    nearest = _NEAREST * max(widest, min(farthest, 1))
    decades = max(np.ceil(np.log10(farthest / nearest) - 1e-9), _LEAST_DECADES)
    distances = farthest * np.logspace(0, -decades, int(decades) * _PER_DECADE + 1)[:, None]
    # The targets are evenly spaced, with more on the scale of δ, among them the one with w = 0.
    even = widest * np.linspace(-1, 1, _COLUMNS).round(12) + 0 * distances
    close = np.clip(distances * [-100, -10, -2, -1, -0.5, 0.5, 1, 10, 100], -widest, widest)
    targets = np.hstack([even, close])
    ray = Ray(examples.radius, examples.labels, examples.label_bound)
    solver = checks.part("solver", solver, Solver)
    return Region(student, ray, solver, float(low), float(high), targets, distances + 0 * targets)


def _above_rounding(region: Region, steps: Steps) -> tuple[Region, Steps]:
    """Drop the distances at which rounding makes q unreliable, as it soon does for a steep gain."""
    trusted = np.cumprod(steps.rounding.max(axis=1) <= _TRUSTED_ROUNDING)
    rows = max(trusted.sum(), region.least_rows)
    return region.farthest(rows), Steps(*(field[:rows] for field in steps))


def _progress(region: Region, steps: Steps) -> Grid:
    # A root's own rounding must not make one point look worse than another.
    gain = np.where(has_root(region, steps), 2 / (region.low + region.high), steps.gain)
    return np.maximum(np.minimum(region.low * gain, 2 - region.high * gain), 0)


_STALLS: tuple[Verdict, str] = ("stalls", "at some points no example helps for every rate")


def _judge(region: Region, steps: Steps, progress: Grid) -> tuple[Verdict, str]:
    if progress.min() == 0:
        return _STALLS
    if region.tends_to_zero(progress):
        return "slow", "every point has an example that helps, but ever less as w nears w*"
    if region.examples.radius < np.inf and region.grows(steps):
        return "slow", (
            f"the examples grow without bound as w nears w*, so the radius will bind "
            f"below ‖δ‖ = {region.distances.min():.3g}"
        )
    return "exponential", "the factor per step stays below a constant under 1"


def _cautions(region: Region, steps: Steps, curve: GainCurve) -> Iterator[str]:
    """Yield a caution wherever something other than the loss's mathematics shaped the answer."""
    if region.low == 0:
        yield (
            "With a lowest rate of 0, nothing is guaranteed for any loss, since a student with "
            "that rate never moves. Give a small positive rate to judge the loss itself."
        )
    if (cut_short := (steps.overflows > 0) & ~has_root(region, steps)).any():
        yield (
            f"At {region.first(cut_short)}, the best example is cut short where the slope stops "
            "being finite. If that is an overflow, a stable form of the loss will do better."
        )
    if curve.best is None and not all(np.isfinite(gain).all() for gain in curve.gains.values()):
        yield "At the worst point, the slope is NaN or infinite for some or all examples."
    if region.examples.labels_for(region.student) == "value" and _is_of_the_margin(region.student):
        yield (
            "This looks like a loss of the margin, which is not least where the prediction equals "
            'the label. It was given "value" labels. Try --labels sign or --labels either; in '
            'Python, Ray(labels="sign").'
        )
    if (steps.rounding > _TRUSTED_ROUNDING).any():
        yield "Rounding makes q inaccurate even at the distances kept. Try a larger max_distance."


def _is_of_the_margin(student: Student) -> bool:
    """Say whether, for the labels ±1, the loss falls as the margin grows and never rises again."""
    margins, labels = np.array([-2.0, -1, 0.5, 1, 2, 4, 16]), np.array([[-1.0], [1]])
    losses = at_points(_bare_loss, (student,), margins * labels, labels)
    return bool(np.all(np.diff(losses) <= 0) and np.all(losses[:, 0] > losses[:, -1]))


def _bare_loss(student: Student, prediction: Scalar, label: Scalar) -> Scalar:
    return student.loss(prediction, label)


def _worst_point(region: Region, progress: Grid) -> tuple[float, float, Steps]:
    """Find the point of least progress on ever finer grids. Ties go to the farthest point."""
    widest, (nearest, farthest) = region.targets.max(), region.distances[[-1, 0], 0]
    stride, ratio = 2 * widest / (_COLUMNS - 1), 10 ** (1 / _PER_DECADE)
    spread = np.array([0, *np.linspace(-1, 1, 21)])  # The centre is first, so that it wins a tie.
    for _ in range(4):
        place = np.unravel_index(np.argmax(progress <= progress.min() * (1 + 1e-6)), progress.shape)
        along, distance = region.targets[place], region.distances[place]
        targets, distances = np.meshgrid(
            np.clip(along + stride * spread, -widest, widest),
            np.clip(distance * ratio**spread, nearest, farthest),
        )
        region = replace(region, targets=targets, distances=distances)
        steps = region.best_steps()
        progress, stride, ratio = _progress(region, steps), stride / 10, ratio**0.1
    return float(along), float(distance), Steps(*(field[0, 0] for field in steps))


def _gain_curve(region: Region, along: float, distance: float, best: Steps) -> GainCurve:
    """Sample q over four decades of γ of each sign, around the best example or a typical one."""
    usual = abs(float(best.length)) or 1 / max(abs(along), abs(along + distance), distance)
    longest = min(usual * 30, float(region.examples.radius))
    sizes = np.geomspace(min(usual, longest) / 300, longest, 1000)
    lengths = np.concatenate([-sizes[::-1], sizes])
    labels = region.examples.labels_for(region.student)
    chosen = {"either": [-1.0, 1.0], "free": [float(best.label)]}.get(labels)
    parts = region.student, region.examples
    gains = {
        f"y = {y:.3g}" if chosen else f'"{labels}" labels': at_points(
            _gain, parts, lengths, y, along, distance
        )
        for y in chosen or [0.0]
    }
    point = (float(best.length) / distance, float(best.gain)) if best.helps else None
    return GainCurve(lengths / distance, gains, point)


def _gain(
    student: Student, ray: Ray, length: Scalar, chosen: Scalar, along: Scalar, distance: Scalar
) -> Scalar:
    y = label(student, ray.labels_for(student), length, along, chosen)
    return length / distance * student.slope(length * (along + distance), y)
