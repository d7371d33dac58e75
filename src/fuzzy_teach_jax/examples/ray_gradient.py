"""The chosen example on a line, as a differentiable function of the problem."""

import equinox as eqx
import jax
import jax.numpy as jnp

from ..checks import Scalar
from ..gradients import HARMLESS_LABEL, HARMLESS_SCORE, differentiated_as, select
from ..solvers import Solver
from ..solvers.implicit import differentiable_size
from .closed_forms import closed_form, has_closed_form
from .ray_problem import Choice, RayProblem


def differentiable(
    problem: RayProblem, solver: Solver, choice: Choice, last_label: Scalar
) -> tuple[Scalar, Scalar, Scalar]:
    """The length, the label and the gain of `choice`; zeros if it does not help."""
    found = (choice.length, choice.label, problem.gain(choice.length, choice.label))

    # Zero times an infinite derivative is NaN, so where nothing is shown, a tame problem stands in.
    tame = (HARMLESS_SCORE, HARMLESS_SCORE / 3, HARMLESS_SCORE * 2 / 3)
    problem = eqx.tree_at(_numbers, problem, select(choice.helps, _numbers(problem), tame))
    length, label = select(choice.helps, found[:2], (1, HARMLESS_LABEL))
    at_length = choice.found._replace(
        size=jnp.abs(length), is_root=choice.found.is_root | ~choice.helps
    )
    choice = jax.lax.stop_gradient(Choice(length, label, choice.helps, at_length))

    if has_closed_form(problem, solver):
        length, label = closed_form(problem)[:2]
    elif problem.labels == "free":
        length, label = _with_free_label(problem, choice, last_label)
    else:
        path = problem.half_ray(jnp.sign(choice.length), choice.label)
        length, label = path(differentiable_size(problem.curve(path), choice.found))
    moving = differentiated_as(found, (length, label, problem.gain(length, label)))
    return select(choice.helps, moving, (0, 0, 0))


def _numbers(problem: RayProblem) -> tuple[Scalar, Scalar, Scalar]:
    return problem.weight, problem.target, problem.distance


def _with_free_label(
    problem: RayProblem, choice: Choice, last_label: Scalar
) -> tuple[Scalar, Scalar]:
    """As in the search: the label is an extreme one, or else that of the best residual."""
    sign, size = jnp.sign(choice.length), jnp.abs(choice.length)
    extreme = jnp.sign(choice.label) * problem.extreme_label
    is_extreme = jnp.abs(choice.label - extreme) <= problem.tolerance * jnp.abs(extreme)
    is_kept = choice.label == last_label  # a root that was followed from the step before
    inner = ~is_extreme & ~is_kept

    length = problem.moving_with_edge(choice.length)
    residual = jax.lax.stop_gradient(problem.prediction(length) - choice.label)
    side = jnp.sign(residual)
    # An extreme label leaves this rule unused, and `is_root` is the one that is tame everywhere.
    on_residuals = choice.found._replace(
        size=jnp.abs(residual), is_root=choice.found.is_root | ~inner, limit=jnp.zeros_like(size)
    )
    curve = problem.residual_curve(
        length, lambda size: (length, problem.prediction(length) - side * size)
    )
    residual = side * differentiable_size(curve, on_residuals)

    def path(size: Scalar) -> tuple[Scalar, Scalar]:
        held = jnp.where(is_extreme, extreme, last_label)
        return sign * size, jnp.where(inner, problem.prediction(sign * size) - residual, held)

    return path(differentiable_size(problem.curve(path), choice.found))
