"""The best example on the ray for the built-in losses that have a formula for it."""

import jax.numpy as jnp

from .. import losses
from ..checks import Scalar
from ..students import SGD
from ..vectors import nonzero
from .ray_problem import Choice, RayProblem


def closed_form(problem: RayProblem) -> Choice | None:
    """What the search would find, or None if there is no formula.

    Types are matched exactly, since a subclass may have changed the slope.
    """
    student = problem.student
    if type(student) is not SGD or student.activation is not None:
        return None
    if type(student.loss) is losses.Hinge and problem.labels in ("sign", "either"):
        length, label = _hinge(problem)
    elif problem.labels == "value" and (root := _residual_root(problem)) is not None:
        length = jnp.minimum(root, problem.reach)  # q rises with the length
        label = problem.label(length, 0)
    else:
        return None
    gain = problem.gain(length, label)
    return Choice(length, label, helps=(gain > 0) & jnp.isfinite(gain))


def _residual_root(problem: RayProblem) -> Scalar | None:
    """The ‖x‖ at which q = q*, for a loss of the residual r = ‖x‖‖δ‖."""
    loss, best, distance = problem.student.loss, problem.score.best_gain, problem.distance
    if type(loss) is losses.Squared:  # q = ‖x‖²
        return jnp.sqrt(best)
    if type(loss) is losses.Absolute:  # q = ‖x‖/‖δ‖
        return best * distance
    if type(loss) is losses.Power:  # q = ‖x‖ᵖ‖δ‖ᵖ⁻²
        return best ** (1 / loss.p) * distance ** (2 / loss.p - 1)
    if type(loss) is losses.Huber:  # q = min(‖x‖², delta·‖x‖/‖δ‖)
        return jnp.maximum(jnp.sqrt(best), best * distance / loss.delta)
    return None


def _hinge(problem: RayProblem) -> tuple[Scalar, Scalar]:
    """q = ‖x‖/‖δ‖ if the label opposes the length's sign and the margin −‖x‖⟨w, u⟩ is at most 1."""
    margin_per_length = problem.stand_off - problem.weight
    jump = jnp.where(margin_per_length > 0, 1 / nonzero(margin_per_length), jnp.inf)
    size = jnp.minimum(jnp.minimum(problem.score.best_gain * problem.distance, jump), problem.reach)
    length = jnp.where(problem.label(size, -1) < 0, size, -size)
    return length, problem.label(length, -1)
