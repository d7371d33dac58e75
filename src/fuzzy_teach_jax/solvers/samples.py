"""Sampling a curve at every scale, and finding its peaks, limits and false slopes.

The survey does this once for each κ, and the scan once for each step that needs it.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from ..core.checks import Scalar
from ..core.conditionals import Flag
from ..core.vectors import epsilon
from .curve import Curve
from .local import bisect

Samples = Float[Array, "samples"]
Marks = Bool[Array, "samples"]

NEARLY_ALL = 0.999
"""The share of a limit's progress to settle for."""

_TAIL_POINTS = 48
_PLATEAU_WIDTH = 16  # A maximum that lasts over this factor in s is a plateau, not a peak.
_TEST_EVERY = 4  # a false slope holds over an octave or so, and testing for it is costly


def grid(curve: Curve, points: int) -> Samples:
    """Return `points` values of s, evenly spaced in log s over `curve.window`, and two tails.

    The tails grow ever sparser, and run out to the smallest float and to the curve's reach.
    """
    info = jnp.finfo(curve.reach.dtype)
    bottom, top = curve.window
    tail = np.geomspace(1, 2 * info.maxexp, _TAIL_POINTS + 1)[1:] - 1
    flat = np.zeros(_TAIL_POINTS)
    share = np.concatenate([flat, np.linspace(0, 1, points), flat + 1]).astype(info.dtype)
    beyond = np.concatenate([-tail[::-1], np.zeros(points), tail]).astype(info.dtype)
    s = jnp.maximum(jnp.exp2(bottom + (top - bottom) * share + beyond), info.tiny)
    # A sample that misses the reach only by rounding would leave no room to search beside it.
    return jnp.where(s > curve.reach * (1 - 256 * info.eps), curve.reach, s)


def spacing(s: Samples, i: Int[Array, ""]) -> Scalar:
    """Return the larger ratio between sample i and a neighbour."""
    below, above = s[jnp.maximum(i - 1, 0)], s[jnp.minimum(i + 1, len(s) - 1)]
    return jnp.maximum(s[i] / below, above / s[i])


def has_false_slope(curve: Curve, s: Samples) -> Marks:
    """Mark the samples where the slope is an artefact of rounding, and their neighbours.

    Autodiff gives r²/(r² + 1) the slope 2/r once a term of the quotient rule underflows, although
    the loss is flat there. A slope is false if the change of the loss that it predicts fails to
    happen, over one long interval of ⟨w, x⟩ and two short ones. That change must be far above the
    loss's rounding error, and above the first change that the loss was seen to resolve. So a loss
    with cancellation near 0 is not marked, nor one whose slope is a surrogate by design.
    """
    is_tested = np.pad(np.arange(len(s) - 2 * _TAIL_POINTS) % _TEST_EVERY == 0, _TAIL_POINTS)
    is_tested[:_TAIL_POINTS:_TEST_EVERY] = is_tested[-_TAIL_POINTS:] = True
    tested = s[is_tested.nonzero()]

    # A slope may be false only just before it overflows, so the last finite one is tested too.
    def is_finite(s: Scalar) -> Flag:
        signed, y = curve.path(s)
        return jnp.isfinite(curve.line.student.slope(curve.line.output(signed), y))

    finite = jax.vmap(is_finite)(tested)
    last = jnp.argmax(breaks := finite[:-1] & ~finite[1:])
    last_finite, _ = bisect(is_finite, tested[last], tested[last + 1], breaks[last])
    tested = jnp.where(
        breaks[last] & (np.arange(len(tested), dtype=last.dtype) == last),
        last_finite * (1 - 2**-9),
        tested,
    )

    size, shares, loss = jax.vmap(lambda s: _predicted_changes(curve, s))(tested)
    is_explained = (shares[:, 0] > 1 / 4) & (shares[:, 0] < 4)
    first = jnp.argmax(is_explained)
    resolution = jnp.maximum(
        jnp.where(is_explained[first], size[first], jnp.inf), epsilon(s) * loss
    )
    is_false = jnp.pad(jnp.all(shares < 1 / 4, axis=1) & (size > 64 * resolution), 1)
    return (is_false[:-2] | is_false[1:-1] | is_false[2:])[np.cumsum(is_tested) - 1]


def _predicted_changes(curve: Curve, s: Scalar) -> tuple[Scalar, Float[Array, "3"], Scalar]:
    """Compare the loss's slope with its finite differences over three intervals of ⟨w, x⟩.

    Returns:
        The change that the slope predicts over the longest, the ratio of the real to the predicted
        change over each, and the size of the loss.
    """
    (signed, y), line, eps = curve.path(s), curve.line, epsilon(s)
    z, residual = line.output(signed), jnp.abs(signed) * line.distance
    short = eps ** (2 / 3) * jnp.stack([residual, jnp.minimum(residual, jnp.abs(z) + 1)])
    h = jnp.maximum(jnp.append(residual / 32, short), 4 * eps * jnp.abs(z))
    ends = jnp.stack([z - h, z + h])
    losses = jax.vmap(jax.vmap(lambda z: line.student.loss_at(z, y).astype(s.dtype)))(ends)
    predicted = line.student.slope(z, y) * (ends[1] - ends[0])
    return jnp.abs(predicted[0]), (losses[1] - losses[0]) / predicted, jnp.abs(losses[0, 0])


def is_peak(heights: Samples) -> Marks:
    """Mark the local maxima. A flat one counts once."""
    padded = jnp.pad(heights, 1, constant_values=-jnp.inf)
    return (heights > padded[:-2]) & (heights >= padded[2:])


def highest(heights: Float[Array, "n"], count: int) -> Int[Array, "count"]:
    """Return the indices of the `count` highest entries."""
    # XLA selects from float32 without sorting everything, and a logarithm always fits into it.
    tiny = jnp.finfo(heights.dtype).tiny
    ranks = jnp.where(heights > 0, jnp.log2(jnp.maximum(heights, tiny)), -jnp.inf)
    return jax.lax.top_k(ranks.astype(jnp.float32), count)[1]


def plateau(
    height: Callable[[Scalar], Scalar], s: Samples, heights: Samples, top: Scalar, error: Scalar
) -> tuple[Flag, Scalar, Scalar]:
    """Find whether `height` levels off at its maximum `top`, within the relative `error`.

    Returns:
        Whether it does, the least s that reaches `top`, and 0. If `top` is a limit that is only
        approached, the second answer is the least s that reaches 99.9% of it, and the third is an s
        at which it is met within `error`.
    """
    nearly, fully = NEARLY_ALL * top, (1 - error) * top
    first = jnp.argmax(heights >= nearly)
    second = jnp.minimum(first + 1, len(s) - 1)
    further = height(s[first] * _PLATEAU_WIDTH)
    is_level = (top > 0) & (heights[first] >= nearly) & (further >= nearly)
    # If this fails, the curve goes on rising between the samples.
    is_level &= further * NEARLY_ALL <= top * (1 + 8 * error)
    attained = heights[second] >= fully
    level = jnp.where(attained, fully, nearly)
    ends = s[jnp.maximum(first - 1, 0)], s[second]
    _, least = bisect(lambda s: ~(height(s) >= level), *ends, is_level)
    limit = s[jnp.argmax(jnp.minimum(heights, fully))]
    return is_level, least, jnp.where(attained, 0, limit)
