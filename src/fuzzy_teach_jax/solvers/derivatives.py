"""The chosen example on a line, as a differentiable function of the problem."""

from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp

from ..core.checks import Scalar
from ..core.gradients import HARMLESS_LABEL, HARMLESS_SCORE, select
from ..core.on_demand import differentiated_by
from .base import Solver
from .closed_forms import closed_form, has_closed_form
from .implicit import differentiable_solution
from .line import Choice, Line


def differentiable(
    line: Line, solver: Solver, choice: Choice, last_label: Scalar
) -> tuple[Scalar, Scalar, Scalar]:
    """Return the signed length, label and gain of `choice`, or zeros if it does not help."""
    found = choice.s, choice.y, line.gain(choice.s, choice.y)
    rule = partial(_by_rule, solver.takes_shortcuts)
    return select(choice.helps, differentiated_by(found, rule, line, choice, last_label), (0, 0, 0))


def _by_rule(
    takes_shortcuts: bool, line: Line, choice: Choice, last_label: Scalar
) -> tuple[Scalar, Scalar, Scalar]:
    """Compute the same three numbers from the formula or the condition that fixes them."""
    helps = choice.helps
    # Zero times an infinite derivative is NaN, so where nothing is shown, a safe problem stands in.
    safe = (HARMLESS_SCORE, HARMLESS_SCORE / 3, HARMLESS_SCORE * 2 / 3, 1, HARMLESS_LABEL)
    a, b, distance, s, y = select(helps, (line.a, line.b, line.distance, *choice[:2]), safe)
    line = replace(line, a=a, b=b, distance=distance)
    choice = choice._replace(s=s, y=y).with_solution(s=jnp.abs(s), is_root=choice.is_root | ~helps)
    choice = jax.lax.stop_gradient(choice)

    if takes_shortcuts and has_closed_form(line):
        s, y = closed_form(line)[:2]
    elif line.labels == "free":
        s, y = _with_free_label(line, choice, last_label)
    else:
        curve = line.half_line(choice.s, choice.y)
        s, y = curve.path(differentiable_solution(curve, choice.solution))
    return s, y, line.gain(s, y)


def _with_free_label(line: Line, choice: Choice, last_label: Scalar) -> tuple[Scalar, Scalar]:
    """Differentiate as the search chose: an extreme label, or else that of the best residual."""
    sign, extreme = jnp.sign(choice.s), jnp.sign(choice.y) * line.extreme_label
    is_extreme = jnp.abs(choice.y - extreme) <= line.tolerance * jnp.abs(extreme)
    is_kept = choice.y == last_label  # Newton's method started from the previous example.
    inner = ~is_extreme & ~is_kept

    s = line.moving_with_edge(choice.s)
    residual = jax.lax.stop_gradient(line.prediction(s) - choice.y)
    side = jnp.sign(residual)
    # An extreme label leaves this rule unused, and that of a root is finite everywhere.
    on_residuals = choice.solution._replace(
        s=jnp.abs(residual), is_root=choice.is_root | ~inner, limit=jnp.zeros_like(s)
    )
    curve = line.residual_curve(s, lambda residual: (s, line.prediction(s) - side * residual))
    residual = side * differentiable_solution(curve, on_residuals)

    def path(s: Scalar) -> tuple[Scalar, Scalar]:
        held = jnp.where(is_extreme, extreme, last_label)
        return sign * s, jnp.where(inner, line.prediction(sign * s) - residual, held)

    return path(differentiable_solution(line.curve(path), choice.solution))
