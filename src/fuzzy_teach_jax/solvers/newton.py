"""Newton's method for q(size) = q*: the cheap way to a root, where there is one."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from ..checks import Scalar
from ..vectors import epsilon
from .curve import Curve
from .rarely import for_any

_MARCH_STEPS = 48


def follow(curve: Curve, size: Scalar) -> Scalar:
    """Follow a root from where it lay a step ago. The caller checks the answer."""
    for _ in range(3 if size.dtype == jnp.float32 else 4):
        ratio, _ = _newton_ratio(curve, size)
        size = jnp.minimum(size * ratio, curve.reach)
    return size


def march(curve: Curve, size: Scalar) -> Scalar:
    """Walk up from a small size to the first root met, at most doubling. The caller checks it."""
    Walk = tuple[Int[Array, ""], Scalar, Bool[Array, ""]]

    def stride(walk: Walk) -> Walk:
        strides, size, was_settled = walk
        ratio, rising = _newton_ratio(curve, size)
        moved = jnp.minimum(size * jnp.where(rising, jnp.minimum(ratio, 2), 2), curve.reach)
        # Convergence is quadratic, so what a stride below √ε leaves is rounding.
        settled = jnp.abs(moved - size) <= size * (epsilon(size) ** 0.5 / 8 + curve.tolerance / 2)
        return strides + 1, jnp.where(was_settled, size, moved), was_settled | settled

    start = (jnp.int32(0), jnp.minimum(size, curve.reach), jnp.bool_(False))
    return jax.lax.while_loop(
        lambda walk: (walk[0] < _MARCH_STEPS) & for_any(~walk[2]), stride, start
    )[1]


def _newton_ratio(curve: Curve, size: Scalar) -> tuple[Scalar, Bool[Array, ""]]:
    """What to multiply `size` by, and whether q is positive and rising there.

    Locally q ∝ sizeᵖ, so the ratio is (q*/q)^(1/p). Its Padé form (1 + h)/(1 − h), with
    h = (q* − q)/(p·(q* + q)), needs no logarithm and is exact for p = 1.
    """
    best = curve.score.best_gain
    gain, rise = jax.jvp(lambda size: curve.gain(size, 0), (size,), (size,))  # rise = p·q
    usable = (gain > 0) & jnp.isfinite(rise) & (rise != 0)
    whole = jnp.where(usable, best + gain, 1)  # h = part/whole, which saves a division
    part = jnp.where(usable, (best - gain) * (gain / rise), 0)
    part = jnp.clip(part, -0.9999 * whole, 0.9999 * whole)
    return (whole + part) / (whole - part), usable & (rise > 0)
