"""The best example on a line, for the losses that declare a `formula`."""

import jax.numpy as jnp

from ..core.checks import Number, Scalar
from ..core.fusion import computed_once
from ..core.vectors import nonzero
from ..losses import Loss
from ..students import Student
from .line import Choice, Line

RESIDUAL_FORMULAS = ("squared", "absolute", "power", "huber")
_LABELS = {"squared": ("value", "free"), "hinge": ("sign", "either")}


def has_formula(student: Student, labels: str) -> bool:
    """Say whether `closed_form` knows the best example for this loss and these labels."""
    return (formula := student.closed_form_name) is not None and labels in _LABELS.get(
        formula, ("value",)
    )


def has_closed_form(line: Line) -> bool:
    return line.has_gain and has_formula(line.student, line.labels)


def closed_form(line: Line) -> Choice:
    """Return the best example on `line`, the same one that the search would find."""
    best = line.score.best_gain
    # Near the rounding floor a root is shortened, so that noise in q cannot make it overshoot.
    safe = line.score.safe_gain(line.tolerance)
    caution = jnp.where(safe < best, safe * (1 / best), 1)
    if line.student.closed_form_name == "hinge":
        root = best * line.distance * caution
        s, y = _hinge(line, root)
    elif line.labels == "free":
        root, s, y = _squared_with_free_labels(line, best * caution)
    else:
        root = residual_root(line.student.loss, best, line.distance) * caution
        s = jnp.minimum(root, line.reach)  # The gain rises with the length.
        y = line.label(s, 0)
    gain = line.gain(s, y)
    s, y, helps = computed_once((s, y, (gain > 0) & jnp.isfinite(gain)))
    choice = Choice.at_root(line, s, y, helps & (jnp.abs(s) == root))
    progress = line.score.progress(jnp.where(choice.is_root, best, jnp.minimum(gain, best)))
    return choice._replace(helps=helps).with_solution(progress=progress)


def residual_root(loss: Loss, gain: Number, distance: Scalar) -> Scalar:
    """Return the ‖x‖ at which q = `gain`, for one of `RESIDUAL_FORMULAS`. There r = ‖x‖‖δ‖."""
    match loss:
        case object(formula="absolute"):  # q = ‖x‖/‖δ‖
            return gain * distance
        case object(formula="power", p=p):  # q = ‖x‖ᵖ‖δ‖ᵖ⁻²
            return gain ** (1 / p) * distance ** (2 / p - 1)
        case object(formula="huber", delta=delta):  # q = min(‖x‖², delta·‖x‖/‖δ‖)
            return jnp.maximum(jnp.sqrt(gain), gain * distance / delta)
    return jnp.sqrt(gain)  # q = ‖x‖²


def _hinge(line: Line, root: Scalar) -> tuple[Scalar, Scalar]:
    """Return the hinge's best length and label.

    Its gain is q = ‖x‖/‖δ‖ if the label opposes the sign of s and the margin −‖x‖·a is at most 1.
    """
    margin_per_length = line.rounding_margin - line.a
    jump = jnp.where(margin_per_length > 0, 1 / nonzero(margin_per_length), jnp.inf)
    length = jnp.minimum(jnp.minimum(root, jump), line.reach)
    s = jnp.where(line.label(length, -1) < 0, length, -length)
    return s, line.label(s, -1)


def _squared_with_free_labels(line: Line, gain: Scalar) -> tuple[Scalar, Scalar, Scalar]:
    """Return the root, the best length and the label for the squared loss with |y| ≤ B.

    With y = −B, q‖δ‖ = a·s² + B·s. That is a parabola, whose top may come before any root.
    """
    bound = line.extreme_label
    linear = gain * line.distance / bound  # This would be the root if a were 0.
    discriminant = 1 + 4 * linear * (line.a / bound)
    solvable = discriminant > 0
    root = 2 * linear / (1 + jnp.sqrt(jnp.where(solvable, discriminant, 1)))
    top = bound / (-2 * jnp.where(solvable, -1, line.a))
    s = jnp.minimum(jnp.where(solvable, root, top), line.reach)
    return jnp.where(solvable, root, jnp.inf), s, -bound
