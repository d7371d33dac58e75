"""The kinds of label that a teacher may show."""

import jax.numpy as jnp

from ..core import checks
from ..core.checks import Number, Scalar
from ..core.vectors import Vector, dot, polar
from ..students import Student

LABELS = ("value", "sign", "either", "free")


def labels_for(student: Student, asked: str | None) -> str:
    """Return the kind of label that was `asked` for, or else the default of the student's loss."""
    labels = asked or getattr(student.loss, "default_labels", "value")
    return checks.choice("default_labels", labels, LABELS)


def truthful(student: Student, labels: str) -> str:
    """Return `labels`, or the nearest truthful kind if they leave the teacher a choice."""
    if labels == "free":
        return "sign" if student.needs_signs else "value"
    return "sign" if labels == "either" else labels


def label(
    student: Student,
    labels: str,
    length: Scalar,
    target: Scalar,
    chosen: Number,
    intercept: Number | None = None,
) -> Scalar:
    """Return the label of x = length·e for a unit vector e, where `target` is ⟨w*, e⟩.

    If the kind of label leaves the teacher a choice, the label is `chosen`.
    """
    output = length * target if intercept is None else length * target + intercept
    if labels == "sign" and intercept is None:
        output = jnp.sign(length) * target  # the product could underflow
    return label_at(student, labels, output.astype(length.dtype), chosen)


def label_at(student: Student, labels: str, output: Scalar, chosen: Number) -> Scalar:
    """Return the label of an example to which w* gives this `output`."""
    if labels == "value":
        return student.predict(output).astype(output.dtype)
    return sign_label(output) if labels == "sign" else jnp.asarray(chosen, output.dtype)


def sign_label(output: Scalar) -> Scalar:
    """Return −1 for a negative score, and otherwise +1."""
    return jnp.where(output < 0, -1, 1).astype(output.dtype)


def label_of(student: Student, labels: str, x: Vector, target: Vector, chosen: Number) -> Scalar:
    """Return the label of any vector x, by the same rule as `label`."""
    (length, direction), (weights, intercept) = polar(x), student.split(target)
    along = dot(weights, direction)
    return label(student, labels, length, along, chosen, intercept if student.intercept else None)
