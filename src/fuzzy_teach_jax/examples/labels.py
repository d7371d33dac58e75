"""The kinds of label that a teacher may show."""

import jax.numpy as jnp

from .. import checks
from ..checks import Number, Scalar
from ..students import Student

LABELS = ("value", "sign", "either", "free")


def labels_for(student: Student, asked: str | None) -> str:
    """The kind that was `asked` for, or else the default of the student's loss."""
    labels = asked or getattr(student.loss, "default_labels", "value")
    return checks.choice("default_labels", labels, LABELS)


def label(student: Student, labels: str, length: Scalar, target: Scalar, chosen: Number) -> Scalar:
    """The label of x = length·e, where `target` is ⟨w*, e⟩; `chosen` if the teacher may choose."""
    if labels == "value":
        return student.predict(length * target).astype(length.dtype)
    if labels == "sign":
        negative = jnp.sign(length) * target < 0  # length·target could underflow to 0
        return jnp.where(negative, -1, 1).astype(length.dtype)
    return jnp.asarray(chosen, length.dtype)
