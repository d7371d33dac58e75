"""The implicit derivative of the best line in the plane."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool

from ..core.checks import Scalar
from ..core.gradients import HARMLESS_LABEL, HARMLESS_SCORE, implicit, select
from ..core.on_demand import differentiated_by
from ..solvers import Solver
from ..solvers.derivatives import differentiable
from ..solvers.line import Choice
from .plane import Plane
from .plane_search import Fan


def differentiable_tilt(
    plane: Plane, solver: Solver, fan: Fan, searched: Bool[Array, ""]
) -> Scalar:
    """Return the best tilt, with its derivatives by the implicit function theorem.

    One of three conditions fixes it: a true sign flips there, a kink of the loss makes the
    shrinkage jump, or it is a local maximum, so the lines on either side shrink δ alike.
    """
    return differentiated_by(fan.tilts[1], _by_condition, plane, solver, fan, searched)


def _by_condition(plane: Plane, solver: Solver, fan: Fan, searched: Bool[Array, ""]) -> Scalar:
    before, centre, after = fan.tilts
    chosen = jax.tree.map(lambda leaf: leaf[1], fan.choices)
    sides = jax.tree.map(lambda leaf: leaf[::2], fan.choices)
    turns = jnp.stack([before - centre, after - centre])

    shrinks = jnp.where(sides.helps, plane.shrink(centre + turns, sides.progress), 0)
    signs = jnp.sign(plane.line(centre + turns).b)
    flips = (plane.ray.labels == "sign") & (signs[0] != signs[1])
    jumps = ~flips & (
        jnp.abs(shrinks[1] - shrinks[0]) > jnp.sqrt(plane.fineness) * jnp.max(shrinks)
    )
    stays = ~searched | ~chosen.helps
    length = plane.ray.moving_with_edge(chosen.s)

    def shrink_and_loss(tilt: Scalar, choice: Choice) -> tuple[Scalar, Scalar]:
        line = plane.line(tilt)
        _, _, gain = differentiable(line, solver, choice, jnp.full_like(tilt, jnp.inf))
        point = length * line.a, line.label(length, chosen.y)
        loss = line.student.loss_at(*select(jumps, point, (HARMLESS_SCORE, HARMLESS_LABEL)))
        return plane.shrink(tilt, line.score.progress(gain)), loss.astype(tilt.dtype)

    def condition(tilt: Scalar) -> Scalar:
        shrinks, losses = jax.vmap(shrink_and_loss)(tilt + turns, sides)
        return jnp.select(
            [stays, flips, jumps],
            [tilt, plane.line(tilt).b, losses[1] - losses[0]],
            shrinks[1] - shrinks[0],
        )

    return implicit(condition, centre)
