"""Numbers to follow along a run. Any function `(student, w) -> scalar` is a measure too."""

import abc

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from .core import checks
from .core.checks import Scalar
from .core.parts import Part
from .core.vectors import Vector
from .students import Student
from .students.labels import require_usable

__all__ = ["Accuracy", "MeanLoss", "Objective"]


class _OnRows(Part):
    x: Float[Array, "rows features"]
    y: Float[Array, "rows"]

    def __init__(self, x: Float[ArrayLike, "rows features"], y: Float[ArrayLike, "rows"]) -> None:
        self.x, self.y = checks.labelled_rows(x, y)

    def require_labels(self, student: Student) -> None:
        """Refuse labels that the student's loss cannot take."""
        require_usable(student, self.y)

    def __call__(self, student: Student, w: Vector) -> Scalar:
        self.require_labels(student)
        return self.value(student, w)

    @abc.abstractmethod
    def value(self, student: Student, w: Vector) -> Scalar:
        """The measure, for a student whose loss is known to take the labels."""

    def _scores(self, student: Student, w: Vector) -> Float[Array, "rows"]:
        student.require_features(type(self).__name__, self.x, w)
        return student.scores(w, self.x)


class MeanLoss(_OnRows):
    """The mean of the student's loss over the rows (x, y)."""

    odd_label: str | None = eqx.field(static=True, repr=False)

    def __init__(self, x: Float[ArrayLike, "rows features"], y: Float[ArrayLike, "rows"]) -> None:
        super().__init__(x, y)
        self.odd_label = checks.why_not_signs(self.y)

    def value(self, student: Student, w: Vector) -> Scalar:
        if self.odd_label and student.needs_signs:
            raise ValueError(self.odd_label)
        return jnp.mean(jax.vmap(student.loss_at)(self._scores(student, w), self.y))


class Objective(MeanLoss):
    """`MeanLoss` plus the weight decay's λ‖w‖²/2: what SGD on these rows minimises."""

    def __init__(self, x: Float[ArrayLike, "rows features"], y: Float[ArrayLike, "rows"]) -> None:
        super().__init__(x, y)

    def value(self, student: Student, w: Vector) -> Scalar:
        return super().value(student, w) + student.penalty(w)


class Accuracy(_OnRows):
    """The share of rows whose label is predicted.

    Of the labels −1 and +1, a score ⟨w, x⟩ > 0 predicts +1. Of the labels 0 and 1, a score predicts
    the one with the smaller loss: 1 above 0 for logits, and above ½ for the squared loss.
    """

    has_zeros: bool = eqx.field(static=True, repr=False)

    def __init__(self, x: Float[ArrayLike, "rows features"], y: Float[ArrayLike, "rows"]) -> None:
        super().__init__(x, y)
        self.has_zeros = not checks.is_traced(self.y) and 0 in np.asarray(self.y)
        if not (self.has_zeros and np.isin(self.y, (0, 1)).all()):
            checks.signs(self.y)

    def require_labels(self, student: Student) -> None:
        if self.has_zeros:  # the sign of a score needs no loss
            super().require_labels(student)

    def value(self, student: Student, w: Vector) -> Scalar:
        def predicts_one(score: Scalar) -> Array:
            if not self.has_zeros:
                return score > 0
            gain = student.loss_at(score, 0) - student.loss_at(score, 1)
            # Far from both labels, a loss may be level or NaN.
            return jnp.where(jnp.abs(gain) > 0, gain > 0, student.predict(score) > 0.5)

        predicted = jax.vmap(predicts_one)(self._scores(student, w))
        return jnp.mean(predicted == (self.y > 0), dtype=w.dtype)
