"""Following the top of a hump, or the edge, from where it lay a step ago."""

import jax.numpy as jnp
from jaxtyping import Array, Bool

from ..checks import Scalar
from ..vectors import epsilon
from .curve import NOISE, Curve, Found

_MOST_BEND = 8  # of q/q_top in log size. A kink or a jump has more, and is left to the scan.


def follow(curve: Curve, size: Scalar) -> tuple[Found, Bool[Array, ""]]:
    """The top near `size`, and whether its neighbours confirm it. It uses no slope of q."""
    finest = epsilon(size) ** (1 / 3)
    widths = (2**-4, finest) if size.dtype == jnp.float32 else (2**-4, 2**-8, 2**-13, finest)
    for width in widths[:-1]:
        size = _vertex(curve, size, width, *_around(curve, size, width))
    below, here, above = _around(curve, size, finest)
    flat = jnp.minimum(below, above) >= here * (1 - _MOST_BEND * finest**2)
    is_top = (here >= below) & ((size == curve.reach) | ((here >= above) & flat))

    size = jnp.where(size == curve.reach, size, _vertex(curve, size, finest, below, here, above))
    progress = curve.safe_progress(size)
    is_short = (here > 0) & (here < curve.score.best_gain * (1 - NOISE))  # or a root is near
    is_safe = progress >= curve.score.progress(here) * (1 - NOISE)
    found = Found(size, progress, jnp.bool_(False), jnp.zeros_like(size))
    return found, is_top & is_short & is_safe


def _around(curve: Curve, size: Scalar, width: float) -> tuple[Scalar, ...]:
    return tuple(curve.gain(size * ratio, 0) for ratio in (1 / (1 + width), 1, 1 + width))


def _vertex(curve: Curve, size: Scalar, width: float, *gains: Scalar) -> Scalar:
    """The top of the parabola through three gains, in log size and at most four widths away."""
    below, here, above = gains
    bend = 2 * here - below - above
    steps = jnp.where(bend > 0, (above - below) / (2 * bend), 4 * jnp.sign(above - below))
    half = jnp.clip(steps, -4, 4) * (width / (2 + width))
    return jnp.minimum(size * ((1 + half) / (1 - half)), curve.reach)
