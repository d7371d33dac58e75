"""Where the radius binds, a sequence planned as a whole is shorter than the greedy one."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import fuzzy_teach_jax as ft

from .claim import Claim

SOURCE, RATE, TOL, MAX_STEPS = "looking ahead", 0.01, 1e-6, 1000
BOUNDS: dict[str, Any] = {"radius": 1.0, "labels": "free", "label_bound": 1.0}
STUDENT = ft.students.SGD(ft.losses.squared)

JOURNEYS = (((0, 2), (1, 0)), ((0, 4), (2, 0)))
# The steps that the greedy teacher takes, from a separate computation.
ON_THE_RAY, IN_THE_BALL = (162, 331), (233, 722)


def _greedy(
    examples: ft.examples.ExampleSet, where: str, expected: tuple[int, ...], **options: Any
) -> Iterator[Claim]:
    parts = ft.teachers.Omniscient(RATE, examples), STUDENT, ft.rates.Constant(RATE)
    for (w0, target), steps in zip(JOURNEYS, expected, strict=True):
        run = ft.simulate(*parts, w0, target, steps=MAX_STEPS, tol=TOL, **options)
        statement = f"η = 0.01, ‖x‖, |y| ≤ 1: greedy steps {where} from {w0} to {target}"
        yield Claim(SOURCE, statement, steps, int(run.steps_to_tol), 1)


def greedy_in_the_ball() -> Iterator[Claim]:
    yield from _greedy(ft.examples.Ball(**BOUNDS), "in the ball", IN_THE_BALL, record="summary")


def planning() -> Iterator[Claim]:
    # With the planner's own options, so that the two share their compiled code.
    ray = ft.examples.Ray(**BOUNDS)
    yield from _greedy(ray, "on the ray", ON_THE_RAY, record="full", reduce=False)

    ends = []
    for (w0, target), steps in zip(JOURNEYS, ON_THE_RAY, strict=True):
        plan = ft.plan(STUDENT, RATE, w0, target, ft.examples.Ball(**BOUNDS), TOL)
        statement = f"… and a plan in the ball from {w0} to {target} takes fewer steps than either"
        yield Claim(SOURCE, statement, steps - 1, plan.steps or np.inf, 0, "≤")
        ends.append(_replayed(plan, w0, target) if plan.found else (np.nan, np.nan))
    misses, sizes = np.transpose(ends)
    yield Claim.worst_of(SOURCE, "replayed in NumPy, the plans end within tol", TOL, misses, 0, "≤")
    yield Claim.worst_of(SOURCE, "… and keep to ‖x‖, |y| ≤ 1", 1, sizes, 0, "≤")


def _replayed(plan: ft.Plan, w0: Any, target: Any) -> tuple[float, float]:
    """The last distance, and the largest ‖x‖ or |y|."""
    w, xs, ys = np.array(w0, float), np.asarray(plan.x), np.asarray(plan.y)
    for x, y in zip(xs, ys, strict=True):
        w -= RATE * (w @ x - y) * x
    return float(np.linalg.norm(w - target)), max(*np.linalg.norm(xs, axis=1), *np.abs(ys))


EXPERIMENTS = (greedy_in_the_ball, planning)
