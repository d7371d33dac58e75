"""The best example on the ray for the built-in losses that have a formula for it."""

import jax.numpy as jnp

from .. import losses
from ..checks import Number, Scalar
from ..solvers import Solver
from ..solvers.curve import Found
from ..students import SGD, Student
from ..vectors import nonzero
from .ray_problem import Choice, RayProblem

RESIDUAL_LOSSES = (losses.Squared, losses.Absolute, losses.Power, losses.Huber)


def has_closed_form(problem: RayProblem, solver: Solver) -> bool:
    takes_shortcuts = solver.takes_shortcuts and problem.has_roots
    return takes_shortcuts and has_formula(problem.student, problem.labels)


def has_formula(student: Student, labels: str) -> bool:
    """Types are matched exactly, since a subclass may have changed the slope."""
    if type(student) is not SGD or student.activation is not None:
        return False
    if type(student.loss) is losses.Hinge:
        return labels in ("sign", "either")
    if type(student.loss) is losses.Squared and labels == "free":
        return True
    return type(student.loss) in RESIDUAL_LOSSES and labels == "value"


def closed_form(problem: RayProblem) -> Choice:
    """What the search would find."""
    loss, best = problem.student.loss, problem.score.best_gain
    if type(loss) is losses.Hinge:
        root = best * problem.distance
        length, label = _hinge(problem, root)
    elif problem.labels == "free":
        root, length, label = _squared_with_free_labels(problem)
    else:
        root = residual_root(loss, best, problem.distance)
        length = jnp.minimum(root, problem.reach)  # q rises with the length
        label = problem.label(length, 0)
    gain = problem.gain(length, label)
    helps = (gain > 0) & jnp.isfinite(gain)
    size = jnp.abs(length)
    is_root = helps & (size == root)
    progress = problem.score.progress(jnp.where(is_root, best, jnp.minimum(gain, best)))
    return Choice(length, label, helps, Found(size, progress, is_root, jnp.zeros_like(size)))


def residual_root(loss: losses.Loss, gain: Number, distance: Scalar) -> Scalar:
    """The ‖x‖ at which q = `gain`, for one of `RESIDUAL_LOSSES`, whose residual is ‖x‖‖δ‖."""
    if isinstance(loss, losses.Absolute):  # q = ‖x‖/‖δ‖
        return gain * distance
    if isinstance(loss, losses.Power):  # q = ‖x‖ᵖ‖δ‖ᵖ⁻²
        return gain ** (1 / loss.p) * distance ** (2 / loss.p - 1)
    if isinstance(loss, losses.Huber):  # q = min(‖x‖², delta·‖x‖/‖δ‖)
        return jnp.maximum(jnp.sqrt(gain), gain * distance / loss.delta)
    return jnp.sqrt(gain)  # q = ‖x‖²


def _hinge(problem: RayProblem, root: Scalar) -> tuple[Scalar, Scalar]:
    """q = ‖x‖/‖δ‖ if the label opposes the length's sign and the margin −‖x‖⟨w, u⟩ is at most 1."""
    margin_per_length = problem.stand_off - problem.weight
    jump = jnp.where(margin_per_length > 0, 1 / nonzero(margin_per_length), jnp.inf)
    size = jnp.minimum(jnp.minimum(root, jump), problem.reach)
    length = jnp.where(problem.label(size, -1) < 0, size, -size)
    return length, problem.label(length, -1)


def _squared_with_free_labels(problem: RayProblem) -> tuple[Scalar, Scalar, Scalar]:
    """With y = −B, q‖δ‖ = ⟨w, u⟩‖x‖² + B‖x‖: a parabola, whose top may come before any root."""
    bound = problem.extreme_label
    line = problem.score.best_gain * problem.distance / bound  # the root if ⟨w, u⟩ were 0
    discriminant = 1 + 4 * line * (problem.weight / bound)
    solvable = discriminant > 0
    root = 2 * line / (1 + jnp.sqrt(jnp.where(solvable, discriminant, 1)))
    top = bound / (-2 * jnp.where(solvable, -1, problem.weight))
    length = jnp.minimum(jnp.where(solvable, root, top), problem.reach)
    return jnp.where(solvable, root, jnp.inf), length, -bound
