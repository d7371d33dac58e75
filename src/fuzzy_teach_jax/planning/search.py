"""The search over lengths, and the starts from which each length is tried."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from ..core.programs import call_compiled
from ..runtime import inputs
from ..students.identities import student_identity
from .course import Course, examples_of, miss_and_gradient, padded
from .descent import Point, Rows, descend

Lessons = tuple[Float[np.ndarray, "steps features"], Float[np.ndarray, "steps"]]

_DRAWS = 24  # A random start is the best of this many draws.
_MIRRORINGS = 48  # One round tries negating this many examples.
_NARROWINGS = 4
# Noise moves a start off the saddles of a symmetric problem, as when w₀ and w* are parallel.
_JITTER = 0.02


def shorten(teach_in: Callable[[int], int | None], known: int | None, max_steps: int) -> None:
    """Look for the least length that `teach_in` can meet, given a plan of `known` steps or none.

    `teach_in(steps)` gives the length of the plan that it found, at most `steps`, or None.
    """
    failed = 0
    while (steps := min(2 * failed or 1, max_steps)) < (known or math.inf):
        if steps == failed:
            return
        if found := teach_in(steps):
            known = found
        else:
            failed = steps
    assert known is not None
    # This is bisection, except that a failure proves nothing: the next plan found is a better
    # start.
    stride = max(1, (known - failed) // 2)
    while known > 1:
        steps = max(1, known - stride)
        if found := teach_in(steps):
            known, stride = found, 2 * stride if steps <= failed else (stride + 1) // 2
            failed = failed if failed < known else 0
        elif stride == 1:
            return
        else:
            failed, stride = steps, (stride + 1) // 2


class Optimiser:
    """Optimises sequences of any length in float64, and starts each from its neighbours' best."""

    def __init__(self, course: Course, max_steps: int, restarts: int, seed: int) -> None:
        self.distance = math.hypot(*(course.w0 - course.target))
        delta = course.student.split((course.w0 - course.target) / self.distance)[0]
        if course.basis is not None:
            delta = course.basis @ delta
        self.along = np.ones(1) if course.on_ray else delta / (np.linalg.norm(delta) or 1)
        with jax.enable_x64(True):
            self.course = jax.device_put(inputs.in_precision(course, np.dtype(float)))
            self.identity = student_identity(self.course.student, len(course.w0), np.dtype(float))
        self.max_steps, self.restarts = max_steps, restarts
        self.rng = np.random.default_rng(seed)
        self.best: dict[int, Point] = {}
        try:
            self._evaluate(np.ones((1, len(self.along) + 1)))
        except ValueError as error:
            raise ValueError(
                "plan must differentiate the student's update in reverse mode, which rules out "
                f"loops of unknown length, such as a line search. JAX says: {error}"
            ) from error

    def attempts(self, steps: int, aim: float) -> Iterator[Lessons]:
        """Optimise from each start, and yield the examples if they end within `aim` of w*."""
        goal = (aim / self.distance) ** 2 / 2
        for start in self._starts(steps):
            with jax.enable_x64(True):
                point = descend(self._evaluate, self._evaluate(start), goal)
                while point.miss > goal and (turned := self._mirrored(point)) is not point:
                    before, point = point.miss, descend(self._evaluate, turned, goal)
                    if point.miss > 0.95 * before:
                        break
            if steps not in self.best or point.miss < self.best[steps].miss:
                self.best[steps] = point
            if point.miss <= goal:
                yield self._lessons(point)

    def skipped_lengths(self) -> Iterator[int]:
        """Yield untried lengths ever nearer the one that came closest, if longer ones did worse.

        A student that drifts, as with weight decay, may be teachable only in a window of lengths.
        """
        for _ in range(_NARROWINGS):
            tried = sorted(self.best)
            place = int(np.argmin([self.best[steps].miss for steps in tried]))
            if 0 < place < len(tried) - 1:
                halfway = ((tried[place] + tried[place + side]) // 2 for side in (-1, 1))
                yield from (steps for steps in halfway if steps not in tried)

    def closest(self) -> Lessons:
        return self._lessons(min(self.best.values(), key=lambda point: point.miss))

    def _starts(self, steps: int) -> Iterator[Rows]:
        longer = sorted(known for known in self.best if known > steps)
        shorter = sorted(known for known in self.best if known <= steps)
        for known in longer[:1] + shorter[-1:]:
            stretched = (2 * np.arange(steps) + 1) * known // (2 * steps)
            yield self._jittered(self.best[known].controls[stretched])
        for _ in range(self.restarts):
            drawn = (self._drawn(steps) for _ in range(_DRAWS))
            yield min(drawn, key=lambda controls: self._evaluate(controls).miss)

    def _drawn(self, steps: int) -> Rows:
        """Draw one control for all steps, or two in turn. Most are large and near ±(w₀ − w*)."""
        rng, rank = self.rng, len(self.along)
        x = rng.choice([-1, 1], (2, 1)) * self.along
        x = x + rng.uniform() * rng.standard_normal((2, rank)) / rank**0.5
        x *= 1.4 * 0.01 ** (rng.uniform() ** 3) / np.linalg.norm(x, axis=1, keepdims=True)
        pair = np.column_stack([x, rng.choice([-1.2, 1.2], 2)])
        share = rng.choice([0, rng.uniform(0, 0.5)])
        return self._jittered(pair[np.diff(np.round(share * np.arange(steps + 1))).astype(int)])

    def _jittered(self, controls: Rows) -> Rows:
        size = np.linalg.norm(controls[:, :-1], axis=1, keepdims=True) / len(self.along) ** 0.5
        return controls + _JITTER * np.minimum(size, 1) * self.rng.standard_normal(controls.shape)

    def _mirrored(self, point: Point) -> Point:
        """Turn single examples (x, y) into (−x, −y) where that helps. No gradient leads there."""
        for t in self.rng.permutation(len(point.controls))[:_MIRRORINGS]:
            controls = point.controls.copy()
            controls[t] *= -1
            turned = self._evaluate(controls)
            if turned.miss == point.miss:  # This student cannot tell the two apart.
                break
            point = min(point, turned, key=lambda point: point.miss)
        return point

    def _evaluate(self, controls: Rows) -> Point:
        steps = len(controls)
        miss, gradient = self._along(miss_and_gradient, controls)
        miss = math.inf if math.isnan(miss) else float(miss)
        return Point(controls, miss, np.array(np.asarray(gradient)[:steps]))

    def _lessons(self, point: Point) -> Lessons:
        steps = len(point.controls)
        shown = self._along(examples_of, point.controls)
        return np.asarray(shown.x)[:steps], np.asarray(shown.y)[:steps]

    def _along(self, work: Callable[..., Any], controls: Rows) -> Any:
        arguments = self.course, padded(controls, self.max_steps), np.asarray(len(controls))
        with jax.enable_x64(True):
            return call_compiled(work, *arguments, identity=self.identity)
