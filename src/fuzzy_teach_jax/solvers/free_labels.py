"""Searching for the label, where the teacher may show any |y| ≤ `label_bound`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp

from ..core.checks import Scalar
from ..core.gradients import HARMLESS_LABEL
from ..core.on_demand import differentiated_by
from .curve import Curve, Solution, best_of
from .implicit import differentiable_solution
from .line import Choice, Line

Solve = Callable[[Curve], Solution]


def with_best_label(line: Line, solve: Solve, extreme: Choice) -> Choice:
    """Improve on the best example with an `extreme` label, which only a convex loss must prefer.

    For a loss of the residual, q is a function of the length times a function of the residual.
    So this finds the best residual at a few lengths, and then the best length at that residual.
    """
    dtype, bound = line.a.dtype, line.label_bound

    def example(s: Scalar, residual: Scalar) -> tuple[Scalar, Scalar]:
        return s, jnp.clip(line.prediction(s) - residual, -bound, bound)

    def over_residuals(s: Scalar, sign: Scalar) -> Curve:
        return line.residual_curve(s, lambda residual: example(s, sign * residual))

    def over_lengths(sign: Scalar, residual: Scalar) -> Curve:
        return line.curve(lambda s: example(sign * s, residual))

    usual = jnp.minimum(1 / line.scale, line.reach)
    edge = jnp.where(jnp.isinf(line.radius), usual, line.reach)
    lengths = jnp.stack([extreme.s, edge, -edge, usual, -usual])
    pairs = jnp.repeat(lengths, 2), jnp.tile(jnp.array([1, -1], dtype), len(lengths))
    by_residual = line.best_among(over_residuals, pairs, solve)
    # This curve's limit is a residual, not a length.
    by_residual = by_residual.with_solution(limit=jnp.zeros_like(usual))

    residual = line.prediction(by_residual.s) - by_residual.y
    pairs = jnp.array([1, -1, 1, -1], dtype), residual * jnp.array([1, -1, -1, 1], dtype)
    by_length = line.best_among(over_lengths, pairs, solve)
    return line.best_of(jax.tree.map(lambda *of: jnp.stack(of), extreme, by_residual, by_length))


def best_label(line: Line, solve: Solve, s: Scalar) -> Scalar:
    """Find the best label for the example of length s, differentiably in the problem.

    It looks both ways from the prediction and from 0, where losses have their detail in y.
    """
    bound, dtype = line.label_bound, s.dtype
    centres = jnp.array([1, 1, 0, 0], dtype) * jnp.clip(line.prediction(s), -bound, bound)
    signs = jnp.array([1, -1, 1, -1], dtype)
    curve = partial(_over_labels, line, s)
    tried = jax.lax.map(lambda pair: jax.lax.stop_gradient(solve(curve(*pair))), (centres, signs))
    centre, sign, best = best_of(tried, line.tolerance, (centres, signs, tried))
    y = jnp.clip(centre + sign * best.s, -bound, bound)
    y = differentiated_by(y, _moving_label, line, s, centre, sign, best)
    return jnp.where(jnp.isfinite(y), y, jnp.minimum(HARMLESS_LABEL, bound))


def _over_labels(line: Line, s: Scalar, centre: Scalar, sign: Scalar) -> Curve:
    """Return the curve of the labels on one side of `centre`, for the example of length s."""
    whole = line.residual_curve(s, lambda offset: (s, centre + sign * offset))
    room = jnp.clip(line.label_bound - sign * centre, jnp.finfo(s.dtype).tiny, whole.reach)
    return replace(whole, reach=room)


def _moving_label(line: Line, s: Scalar, centre: Scalar, sign: Scalar, best: Solution) -> Scalar:
    return centre + sign * differentiable_solution(_over_labels(line, s, centre, sign), best)
