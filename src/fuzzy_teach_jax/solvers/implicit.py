"""The derivatives of a curve's best point, by the implicit function theorem.

Each kind of optimum is defined by its own condition, which is differentiated in place of the
search:

    a root     q = q*
    the edge   s = reach
    a jump     the loss, which is continuous, is the same on both sides
    a plateau  progress is a fixed share of its limit
    a peak     q is the same just before and just after, which also holds at a kink
"""

import jax
import jax.numpy as jnp

from ..core.checks import Scalar
from ..core.gradients import implicit
from ..core.vectors import epsilon, nonzero
from .curve import Curve, Solution
from .local import ACROSS


def differentiable_solution(curve: Curve, solution: Solution) -> Scalar:
    """Return `solution.s`, with its derivatives in everything that `curve` depends on."""
    line, best = curve.line, curve.best_gain
    s, limit, error = jax.lax.stop_gradient((solution.s, solution.limit, line.residual_error))
    # The finite difference is just wide enough to rise above rounding error.
    width = jnp.minimum(jnp.cbrt(epsilon(s) + error / 32), 0.25)
    spans, roundings = jnp.array([[-1, 1, 0, 0, 0], [0, 0, -ACROSS, 0, ACROSS]], s.dtype)
    before, after, below, here, above = jax.vmap(curve.gain)(s * (1 + width * spans), roundings)
    # A jump lies on one side only, which tells it from a gain that is merely steep.
    bend = jnp.abs(above - 2 * here + below)
    smooth = bend <= jnp.abs(above - below) / 2 + jnp.abs(here) * (1e-6 + 16 * error)

    edge = ~solution.is_root & (s >= curve.reach * (1 - line.tolerance))
    jump = ~solution.is_root & ~edge & ~smooth
    root = solution.is_root | (~edge & ~jump & ((before < best) != (after < best)))
    plateau = ~root & ~edge & ~jump & (limit > 0)
    width = jnp.where(root | edge | jump | plateau, 0, width)
    across = jnp.where(jump, ACROSS, 0).astype(s.dtype)

    def condition(s: Scalar) -> Scalar:
        # The conditions that do not apply are evaluated at s itself, where the loss is finite.
        ends = jnp.stack([s * (1 - width), jnp.where(plateau, limit, s * (1 + width))])
        gains = jax.vmap(curve.gain)(ends)
        sides = jnp.stack([-across, across])
        losses = jax.vmap(lambda side: line.loss(*curve.path(s), side))(sides)
        progress = curve.score.progress(jnp.where(plateau, gains, 0))
        return jnp.select(
            [root, edge, jump, plateau],
            [
                gains[0] - best,
                s - curve.reach,
                losses[1] - losses[0],
                progress[0] / nonzero(progress[1]),
            ],
            gains[1] - gains[0],
        )

    return implicit(condition, s)
