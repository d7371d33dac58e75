"""The global search of one curve: sample it everywhere, then refine what looks best."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from ..checks import Scalar
from ..gradients import select
from .curve import NOISE, Curve, Found, best_of
from .rarely import rarely

Samples = Float[Array, "samples"]

MINOR = 0.1
"""A hump with less than this share of the best progress is not followed."""

_WING_POINTS = 48
_NEARLY_ALL = 0.999  # the share of a limit's progress to settle for
_PLATEAU_WIDTH = 16  # a top this many times longer than its start is a plateau, not a hump


def scan(curve: Curve, points: int, peaks: int) -> tuple[Found, Bool[Array, ""]]:
    """The best size on `curve`: a root, the top of a hump, one side of a jump, or the edge.

    Also returns whether it is the curve's only hump that is not minor, and short of q*.
    """
    sizes = _grid(curve, points)
    gains = jax.vmap(lambda size: curve.gain(size, 0))(sizes)
    progress = curve.score.progress(gains)

    # Where q passes q* there is a root or a jump. NaN counts as above q*, since a slope that
    # overflows may have passed a root on its way.
    def is_short(size: Scalar) -> Bool[Array, ""]:
        return curve.gain(size, 0) < curve.score.best_gain

    def cross() -> tuple[Int[Array, "peaks"], Float[Array, "peaks"], Float[Array, "peaks"]]:
        earliest = -np.arange(len(sizes) - 1, dtype=np.float32)
        places = _top(jnp.where(short[:-1] != short[1:], earliest, -np.inf), peaks)
        return places, *jax.vmap(lambda i: _bisect(is_short, sizes[i], sizes[i + 1]))(places)

    short, least = gains < curve.score.best_gain, jnp.full(peaks, sizes[0])
    none = jnp.zeros(peaks, jnp.int32), least, least
    crossings, before, after = rarely(~jnp.all(short), cross, none)

    # The sides of the crossings compete with the sampled humps for a closer look.
    humps = highest_humps(progress, peaks)
    index = jnp.concatenate([crossings, crossings + 1, humps])
    starts = jnp.concatenate([before, after, sizes[humps]])
    heights = jax.vmap(lambda size: curve.score.progress(curve.gain(size, 0)))(starts)
    chosen = _top(_relative(heights), peaks)
    tops = jax.vmap(lambda k: _climb(curve, starts[k], _spacing(sizes, index[k])))(chosen)

    # Bisection leaves nothing but the loss's own rounding, such as that of σ(z) − y near z = 0.
    crossed = jnp.concatenate([short[crossings] != short[crossings + 1], np.zeros(peaks, bool)])
    slack = jnp.where(crossed, NOISE, 0).astype(sizes.dtype)
    candidates = jax.vmap(curve.judge)(jnp.concatenate([after, tops]), slack)
    best = best_of(candidates, curve.tolerance, candidates)
    found = _settle_on_plateau(curve, sizes, progress, best)
    major = _is_hump(progress) & (progress > MINOR * found.progress)
    is_lone = (jnp.sum(major) == 1) & ~jnp.any(~short & (progress > -jnp.inf))
    return found, is_lone & (found.size == best.size) & ~found.is_root


def _grid(curve: Curve, points: int) -> Samples:
    """`points` sizes evenly spaced in log over the curve's detail, and ever sparser wings that
    run out to the smallest number and to the reach."""
    info = jnp.finfo(curve.reach.dtype)
    bottom, top = curve.window
    wing = np.geomspace(1, 2 * info.maxexp, _WING_POINTS + 1)[1:] - 1
    flat = np.zeros(_WING_POINTS)
    share = np.concatenate([flat, np.linspace(0, 1, points), flat + 1]).astype(info.dtype)
    beyond = np.concatenate([-wing[::-1], np.zeros(points), wing]).astype(info.dtype)
    return jnp.clip(jnp.exp2(bottom + (top - bottom) * share + beyond), info.tiny, curve.reach)


def _spacing(sizes: Samples, i: Int[Array, ""]) -> Scalar:
    """The larger ratio between sample i and a neighbour."""
    below, above = sizes[jnp.maximum(i - 1, 0)], sizes[jnp.minimum(i + 1, len(sizes) - 1)]
    return jnp.maximum(sizes[i] / below, above / sizes[i])


def highest_humps(progress: Samples, count: int) -> Int[Array, "count"]:
    """The places of the highest local maxima. A flat top counts once."""
    return _top(jnp.where(_is_hump(progress), _relative(progress), -jnp.inf), count)


def _is_hump(progress: Samples) -> Bool[Array, "samples"]:
    padded = jnp.pad(progress, 1, constant_values=-jnp.inf)
    return (progress > padded[:-2]) & (progress >= padded[2:])


def _relative(progress: Float[Array, "n"]) -> Float[Array, "n"]:
    """Progress as a share of the best, which float32 can hold however small the progress is."""
    most = jnp.max(progress)
    return progress / jnp.where(most > 0, most, 1)


def _top(priority: Float[Array, "n"], count: int) -> Int[Array, "count"]:
    # XLA selects from float32 without sorting everything.
    return jax.lax.top_k(priority.astype(jnp.float32), count)[1]


def _halvings(size: Scalar) -> int:
    """Enough to shrink the grid's widest gap to the spacing of floats."""
    info = jnp.finfo(size.dtype)
    return info.nmant + info.nexp - 4


def _bisect(
    holds: Callable[[Scalar], Bool[Array, ""]], low: Scalar, high: Scalar
) -> tuple[Scalar, Scalar]:
    """Two neighbouring sizes in [low, high] between which `holds` changes."""
    at_low = holds(low)

    def halve(_: int, ends: tuple[Scalar, Scalar]) -> tuple[Scalar, Scalar]:
        low, high = ends
        middle = jnp.minimum(low * jnp.sqrt(high / low), high)
        is_before = holds(middle) == at_low
        return jnp.where(is_before, middle, low), jnp.where(is_before, high, middle)

    return jax.lax.fori_loop(0, _halvings(low), halve, (low, high))


def _climb(curve: Curve, size: Scalar, ratio: Scalar) -> Scalar:
    """The highest safe progress near `size`. Using no slope, it copes with jumps."""
    Position = tuple[Scalar, Scalar, Scalar]

    def look_around(_: int, position: Position) -> Position:
        size, height, ratio = position
        ratio = jnp.sqrt(ratio)
        for probe in (size / ratio, jnp.minimum(size * ratio, curve.reach)):
            probed = curve.safe_progress(probe)
            size, height = jnp.where(probed > height, probe, size), jnp.maximum(probed, height)
        return size, height, ratio

    # Standing off a jump, or keeping short of an overshoot, can take as much as the blur.
    start = (size, curve.safe_progress(size), ratio * (1 + 2 * jnp.minimum(curve.blur, 0.5)) ** 2)
    return jax.lax.fori_loop(0, _halvings(size), look_around, start)[0]


def _settle_on_plateau(curve: Curve, sizes: Samples, progress: Samples, found: Found) -> Found:
    """If progress levels off for good, the least size that gets there, or 99.9% of the way."""
    nearly = _NEARLY_ALL * found.progress
    first = jnp.min(jnp.where(progress >= nearly, np.arange(len(sizes)), len(sizes) - 1))
    on_plateau = (
        curve.unbounded
        & ~found.is_root
        & (found.progress > 0)
        & (curve.safe_progress(sizes[first] * _PLATEAU_WIDTH) >= nearly)
    )

    def settle() -> Found:
        fully = found.progress * (1 - curve.tolerance)
        second = jnp.minimum(first + 1, len(sizes) - 1)
        attained = progress[second] >= fully
        level = jnp.where(attained, fully, nearly)
        _, size = _bisect(
            lambda size: curve.safe_progress(size) >= level,
            sizes[jnp.maximum(first - 1, 0)],
            sizes[second],
        )
        limit = jnp.where(attained, 0, jnp.min(jnp.where(progress >= fully, sizes, found.size)))
        settled = Found(size, curve.safe_progress(size), found.is_root, limit)
        return select(settled.progress >= level * (1 - curve.tolerance), settled, found)

    return rarely(on_plateau, settle, found)
