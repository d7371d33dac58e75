"""Numbers to follow along a run, for the `measures` argument of `ft.simulate`.

Any function `(student, w) -> scalar` is a measure too.
"""

import abc
import math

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
from .students.labels import outputs_of, require_data
from .students.outputs import require_classes

__all__ = ["Accuracy", "MeanLoss", "Objective"]

Inputs = Float[ArrayLike, "rows *features"]
Labels = Float[ArrayLike, "rows *outputs"]


class _OnRows(Part):
    x: Float[Array, "rows *features"]
    y: Float[Array, "rows *outputs"]

    def __init__(self, x: Inputs, y: Labels) -> None:
        self.x, self.y = checks.examples(x, y)

    def require_labels(self, student: Student) -> None:
        """Refuse labels that the student's loss cannot take."""
        require_data(type(self).__name__, student, self.x, self.y)

    def __call__(self, student: Student, w: Vector) -> Scalar:
        self.require_labels(student)
        return self.value(student, w)

    @abc.abstractmethod
    def value(self, student: Student, w: Vector) -> Scalar:
        """Compute the measure, for a student whose loss is known to take the labels."""

    def _scores(self, student: Student, w: Vector) -> Float[Array, "rows *outputs"]:
        student.require_features(type(self).__name__, self.x, w)
        return student.scores(w, self.x)


class MeanLoss(_OnRows):
    """The mean of the student's loss over a data set, such as held-out rows.

    Args:
        x: the inputs, with a row for each example.
        y: their labels.

    Example:
        >>> import jax.numpy as jnp
        >>> import fuzzy_teach_jax as ft
        >>> measure = ft.measures.MeanLoss([[1.0], [3.0]], [0.0, 0.0])
        >>> float(measure(ft.students.SGD(ft.losses.squared), jnp.ones(1)))  # (1/2 + 9/2)/2
        2.5
    """

    odd_label: str | None = eqx.field(static=True, repr=False)

    def __init__(self, x: Inputs, y: Labels) -> None:
        super().__init__(x, y)
        self.odd_label = checks.why_not_signs(self.y)

    def value(self, student: Student, w: Vector) -> Scalar:
        if self.odd_label and student.needs_signs and student.has_one_score:
            raise ValueError(self.odd_label)
        return jnp.mean(jax.vmap(student.loss_at)(self._scores(student, w), self.y))


class Objective(MeanLoss):
    """The mean loss plus the student's weight decay λ‖w‖²/2, which SGD on these rows minimises.

    Args:
        x: the inputs, with a row for each example.
        y: their labels.
    """

    def __init__(self, x: Inputs, y: Labels) -> None:
        super().__init__(x, y)

    def value(self, student: Student, w: Vector) -> Scalar:
        return super().value(student, w) + student.penalty(w)


class Accuracy(_OnRows):
    """The share of a data set's rows whose label the student predicts.

    A model with several outputs predicts the class of the largest. With a single score and the
    labels −1 and +1, a score above 0 predicts +1. With the labels 0 and 1, the prediction is the
    label with the smaller loss: 1 above 0 for logits, and above ½ for the squared loss.

    Args:
        x: the inputs, with a row for each example.
        y: their labels: −1 and +1, or 0 and 1, for a single score. For several outputs they are
            class indices, or vectors whose largest entry marks the class.
    """

    has_zeros: bool = eqx.field(static=True, repr=False)
    odd_label: str | None = eqx.field(static=True, repr=False)
    """Why these are not the labels of two classes, if they are not."""

    def __init__(self, x: Inputs, y: Labels) -> None:
        super().__init__(x, y)
        self.has_zeros = not checks.is_traced(self.y) and 0 in np.asarray(self.y)
        are_bits = self.has_zeros and np.isin(self.y, (0, 1)).all()
        self.odd_label = None if are_bits else checks.why_not_signs(self.y)
        if self.odd_label and self.y.ndim == 1 and np.any((self.y < 0) | (self.y % 1 != 0)):
            raise ValueError(f"Accuracy takes class indices, or else {self.odd_label}")

    def require_labels(self, student: Student) -> None:
        shape = self._output_shape(student)
        if math.prod(shape) == 1:
            if self.odd_label:
                raise ValueError(self.odd_label)
            if self.has_zeros or self.y.ndim > 1:  # The sign of a score needs no loss.
                super().require_labels(student)
        elif len(shape) > 1 or self.y.shape[1:] not in ((), shape):
            raise ValueError(
                "Accuracy needs a vector of outputs, and a class index or such a vector for each "
                f"row, but the outputs have shape {shape} and a label has {self.y.shape[1:]}"
            )
        elif self.y.ndim == 1 and not checks.is_traced(self.y):
            require_classes(self.y, shape[0])

    def value(self, student: Student, w: Vector) -> Scalar:
        def predicts_one(score: Array) -> Array:
            if not self.has_zeros:
                return score > 0
            gain = student.loss_at(score, 0) - student.loss_at(score, 1)
            # Far from both labels, a loss may be level or NaN.
            return jnp.where(jnp.abs(gain) > 0, gain > 0, student.predict(score) > 0.5)

        scores = self._scores(student, w)
        if scores.size == len(scores):
            right = jax.vmap(predicts_one)(scores).ravel() == (self.y > 0).ravel()
        else:
            classes = self.y if self.y.ndim == 1 else jnp.argmax(self.y, axis=1)
            right = jnp.argmax(scores, axis=1).astype(classes.dtype) == classes
        return jnp.mean(right, dtype=w.dtype)

    def _output_shape(self, student: Student) -> tuple[int, ...]:
        if student.model is None:
            return ()
        return outputs_of(type(self).__name__, student.model, self.x.shape[1:]).shape
