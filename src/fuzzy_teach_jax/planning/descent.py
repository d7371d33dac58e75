"""Optimising the controls of one length from one start, by L-BFGS with a weak Wolfe search."""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Float

from .course import padded

Rows = Float[np.ndarray, "steps rank+1"]

_ITERATIONS = 400
# Descent ends unless _PATIENCE iterations close the share _PROGRESS of the gap to the goal.
_PATIENCE, _PROGRESS = 10, 0.005
_TRIALS = 25  # This is the most evaluations in one line search.

_lbfgs = optax.scale_by_lbfgs(memory_size=8)
_begin = jax.jit(lambda controls: jax.tree.map(jnp.copy, _lbfgs.init(controls)))
_precondition = jax.jit(_lbfgs.update, donate_argnums=1)


class Point(NamedTuple):
    controls: Rows
    miss: float  # It is infinite if the student diverges.
    gradient: Rows


def descend(evaluate: Callable[[Rows], Point], point: Point, goal: float) -> Point:
    """Lower the cost until it is at most `goal`, or has almost stopped falling."""
    shape, size = point.controls.shape, point.controls.size
    # Rounding the size up lets a few compiled programs serve all lengths and problems.
    room = 4 ** max(6, math.ceil(math.log(size, 4)))

    def flat(rows: Rows) -> Float[np.ndarray, "room"]:
        return padded(rows.ravel(), room)

    state, misses = _begin(flat(point.controls)), [point.miss]
    while goal < point.miss < math.inf and len(misses) <= _ITERATIONS and point.gradient.any():
        gap = point.miss - goal
        if len(misses) > _PATIENCE and misses[-1 - _PATIENCE] - point.miss < _PROGRESS * gap:
            break
        uphill, state = _precondition(flat(point.gradient), state, flat(point.controls))
        direction = -np.asarray(uphill)[:size].reshape(shape)
        if len(misses) == 1:  # There is no curvature yet to give the step a size.
            direction = -0.1 * point.gradient / np.abs(point.gradient).max()
        if (lower := _line_search(evaluate, point, direction)) is point:
            break
        point = lower
        misses.append(point.miss)
    return point


def _line_search(evaluate: Callable[[Rows], Point], start: Point, direction: Rows) -> Point:
    """Find a point that meets the weak Wolfe conditions, by doubling and bisection.

    Failing that, it returns any lower point, or else `start`. It copes with kinks, and it runs on
    the host, so the student is compiled once; optax's searches would compile it again.
    """
    slope, best = _inner(start.gradient, direction), start
    if not -math.inf < slope < 0:
        return start
    # A control that moves by more than 1 would pass over the top of its sine.
    short, long, size = 0.0, math.inf, 1 / max(1, float(np.abs(direction).max()))
    for _ in range(_TRIALS):
        point = evaluate(start.controls + size * direction)
        if not point.miss < start.miss + 1e-4 * size * slope:
            long = size
        elif _inner(point.gradient, direction) < 0.9 * slope:
            short, best = size, point
        else:
            return point
        size = min(2 * size, (short + long) / 2)
    return best


def _inner(a: Rows, b: Rows) -> float:
    with np.errstate(all="ignore"):  # A student that almost diverges has enormous gradients.
        return float(np.sum(a * b))
