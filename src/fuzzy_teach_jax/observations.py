"""Observations: what a teacher is shown of its student before each choice."""

import abc
from typing import Any, ClassVar

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from .core import checks
from .core.checks import Number, Scalar
from .core.parts import Reducible, replaced
from .core.vectors import Vector, dot, gaussian_like, products
from .models.gradients import Gradients, Slope
from .students import Student

__all__ = ["Answers", "Exam", "Observation", "Weights"]


class Observation(Reducible):
    """What a teacher observes. A subclass supplies `view`, and the teacher gets that in place of w.

    Example:
        >>> import jax.numpy as jnp
        >>> import fuzzy_teach_jax as ft
        >>> class TwoDecimals(ft.observations.Observation):
        ...     def view(self, student, w, target, key):
        ...         return jnp.round(w, 2)
        >>> teacher = ft.teachers.Minimax(0.1, 0.5, observation=TwoDecimals())
    """

    reveals_weights: ClassVar[bool] = True
    """Whether the view is a vector that stands for w. If not, the teacher is never handed w."""

    @abc.abstractmethod
    def view(self, student: Student, w: Vector, target: Vector, key: PRNGKeyArray) -> Any:
        """Return what the teacher observes at this step.

        Args:
            student: the real student.
            w: its weights. Once a run has stopped they are `target`, and the view is not used.
            target: the target weights.
            key: a random key, new for each run and step.
        """

    @property
    def is_random(self) -> bool | Bool[Array, ""]:
        """Whether another look may show something else. A teacher who is stuck then looks again."""
        return False


class _WithNoise(Observation):
    noise: Number | None = None

    def __init__(self, noise: Number | None = None) -> None:
        self.noise = None if noise is None else checks.number("noise", noise, zero=True)

    @property
    def reducible(self) -> bool:
        return self.noise is None

    @property
    def is_random(self) -> bool | Bool[Array, ""]:
        return self.noise is not None and self.noise > 0

    def _blurred(self, w: Vector, target: Vector, key: PRNGKeyArray) -> Vector:
        if self.noise is None:
            return w
        # A stopped run stays at the target, where there is nothing to search for.
        return jnp.where(jnp.all(w == target), w, w + self.noise * gaussian_like(key, w))


class Weights(_WithNoise):
    """The teacher sees w + noise·ξ, where ξ ~ N(0, I) is new at each step.

    A teacher's own argument `noise=σ` is short for `observation=Weights(σ)`.

    Args:
        noise: the standard deviation of each entry. None is an exact view, and draws nothing.
    """

    def view(self, student: Student, w: Vector, target: Vector, key: PRNGKeyArray) -> Vector:
        return self._blurred(w, target, key)


class Answers(_WithNoise):
    """The teacher may only ask for the student's answers ⟨w, x⟩, through an `Exam`.

    Args:
        noise: the answers are ⟨w + noise·ξ, x⟩, where ξ ~ N(0, I) is new in each exam. So the
            error of an answer has the standard deviation noise·‖x‖. None gives exact answers.
    """

    reveals_weights: ClassVar[bool] = False

    def view(self, student: Student, w: Vector, target: Vector, key: PRNGKeyArray) -> "Exam":
        return Exam(student, self._blurred(w, target, key), jnp.all(w == target))


class Exam(eqx.Module):
    """The questions that a teacher who observes `Answers` may put to its student at one step."""

    _student: Student
    _w: Vector
    is_over: Bool[Array, ""]
    """Whether the run has stopped, so that the teacher's choice will not be used."""

    def answers(self, x: Float[Array, "rows *features"]) -> Float[Array, "rows *outputs"]:
        """Return the score ⟨w, x⟩ with the intercept, or the model's outputs, for each row.

        Args:
            x: the questions, one in each row.
        """
        return self._student.scores(self._w, x)

    def product(self, v: Vector) -> Scalar:
        """Return ⟨w, v⟩. That is one question, or two if w has an intercept.

        Args:
            v: a vector as long as w.
        """
        return dot(self._w, v)

    def on_axes(self) -> Vector:
        """Return the answers to the d questions e₁, …, e_d, which are the entries of w."""
        return self._w

    def without_intercept(self, x: Float[Array, "*rows features"]) -> Float[Array, "*rows"]:
        """Return ⟨w, x⟩ less the answer to x = 0, for one x or for each row."""
        weights = self._student.split(self._w)[0]
        return dot(weights, x) if x.ndim == 1 else products(x, weights)

    def intercept(self) -> Number:
        """Return the answer to x = 0."""
        return self._student.split(self._w)[1]

    def gradients(self, slope: Slope, x: Array, y: Array) -> Gradients:
        """Return the gradients of the rows' losses. Answers give these only for a linear score."""
        return self._student.predictor.gradients(slope, self._w, x, y)


def with_noise(usual: Observation, noise: Number | None) -> Observation:
    """Return `Weights` or `Answers` with a noise that is already checked, and may be batched."""
    return replaced(usual, noise=noise)
