"""How the best line of the plane moves when the problem does."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool

from ..checks import Scalar
from ..gradients import HARMLESS_LABEL, HARMLESS_SCORE, implicit, select
from ..solvers import Solver
from .plane import Plane
from .plane_search import Tilt
from .ray_gradient import differentiable
from .ray_problem import Choice


def differentiable_angle(
    plane: Plane, solver: Solver, tilt: Tilt, searched: Bool[Array, ""]
) -> Scalar:
    """The best angle, with its derivatives.

    It is pinned where a true sign flips, where the loss's kink makes the shrinkage jump, or else at
    a hump, where the lines on either side shrink δ alike.
    """
    before, centre, after = tilt.angles
    chosen = jax.tree.map(lambda leaf: leaf[1], tilt.choices)
    sides = jax.tree.map(lambda leaf: leaf[::2], tilt.choices)
    turns = jnp.stack([before - centre, after - centre])

    shrinks = jnp.where(sides.helps, plane.shrink(centre + turns, sides.found.progress), 0)
    signs = jnp.sign(plane.line(centre + turns).target)
    flips = (plane.ray.labels == "sign") & (signs[0] != signs[1])
    jumps = ~flips & (
        jnp.abs(shrinks[1] - shrinks[0]) > jnp.sqrt(plane.fineness) * jnp.max(shrinks)
    )
    stays = ~searched | ~chosen.helps
    length = plane.ray.moving_with_edge(chosen.length)

    def shrink_and_loss(angle: Scalar, choice: Choice) -> tuple[Scalar, Scalar]:
        line = plane.line(angle)
        _, _, gain = differentiable(line, solver, choice, jnp.full_like(angle, jnp.inf))
        point = length * line.weight, line.label(length, chosen.label)
        loss = line.student.loss_at(*select(jumps, point, (HARMLESS_SCORE, HARMLESS_LABEL)))
        return plane.shrink(angle, line.score.progress(gain)), loss.astype(angle.dtype)

    def condition(angle: Scalar) -> Scalar:
        shrinks, losses = jax.vmap(shrink_and_loss)(angle + turns, sides)
        return jnp.select(
            [stays, flips, jumps],
            [angle, plane.line(angle).target, losses[1] - losses[0]],
            shrinks[1] - shrinks[0],
        )

    return implicit(condition, centre)
