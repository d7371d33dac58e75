"""How the best size on a curve moves when the problem does.

Each kind of optimum is pinned by its own condition, which is differentiated in place of the search:

    a root     q = q*
    the edge   size = reach
    a jump     the loss, which is continuous, is the same on both sides
    a plateau  progress is a fixed share of its limit
    a hump     q is the same just before and just after, which also holds at a kinked top
"""

import jax
import jax.numpy as jnp

from ..checks import Scalar
from ..gradients import implicit
from ..vectors import epsilon, nonzero
from .curve import Curve, Found, is_edge

_ACROSS = 3  # an answer stands one nudge off a jump, so this many reach its other side


def differentiable_size(curve: Curve, found: Found) -> Scalar:
    """`found.size`, with its derivatives in everything that `curve` depends on."""
    size, limit, blur = jax.lax.stop_gradient((found.size, found.limit, curve.blur))
    best = curve.score.best_gain
    # Wide enough to see past rounding, and no wider.
    width = jnp.minimum(jnp.cbrt(epsilon(size) + blur / 32), 0.25)
    spans, nudges = jnp.array([[-1, 1, 0, 0, 0], [0, 0, -_ACROSS, 0, _ACROSS]], size.dtype)
    before, after, below, here, above = jax.vmap(curve.gain)(size * (1 + width * spans), nudges)
    # A jump lies on one side only, which tells it from a gain that is merely steep.
    bend = jnp.abs(above - 2 * here + below)
    smooth = bend <= jnp.abs(above - below) / 2 + jnp.abs(here) * (1e-6 + 16 * blur)

    edge = ~found.is_root & is_edge(size, curve.reach, curve.tolerance)
    jump = ~found.is_root & ~edge & ~smooth
    root = found.is_root | (~edge & ~jump & ((before < best) != (after < best)))
    plateau = ~root & ~edge & ~jump & (limit > 0)
    width = jnp.where(root | edge | jump | plateau, 0, width)
    nudge = jnp.where(jump, _ACROSS, 0).astype(size.dtype)

    def condition(size: Scalar) -> Scalar:
        # The rules that do not apply look at `size` itself, where the loss is known to be tame.
        ends = jnp.stack([size * (1 - width), jnp.where(plateau, limit, size * (1 + width))])
        gains = jax.vmap(lambda size: curve.gain(size, 0))(ends)
        losses = jax.vmap(lambda side: curve.loss(size, side))(jnp.stack([-nudge, nudge]))
        progress = curve.score.progress(jnp.where(plateau, gains, 0))
        return jnp.select(
            [root, edge, jump, plateau],
            [
                gains[0] - best,
                size - curve.reach,
                losses[1] - losses[0],
                progress[0] / nonzero(progress[1]),
            ],
            gains[1] - gains[0],
        )

    return implicit(condition, size)
