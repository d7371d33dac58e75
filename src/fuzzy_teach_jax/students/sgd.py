"""The gradient-descent student of the paper."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from ..core import checks
from ..core.checks import Number, Scalar
from ..core.parts import replaced
from ..core.vectors import Vector, gaussian_like
from ..losses import Loss
from ..models.base import Activation, Model
from .base import Student
from .example import Example


class SGD(Student):
    """The paper's student, who takes a gradient step on each example.

    It steps w ← w − η·g, where g = ℓ′(⟨w, x⟩, y)·x is the gradient of ℓ(σ(⟨w, x⟩), y). With no
    weight decay, intercept or model it is called a plain student, and the teachers' guarantees are
    for such students.

    Args:
        loss: a loss from `ft.losses`, or any function `f(prediction, label)` of two scalars that is
            written with `jax.numpy`. With a `model`, it takes the outputs and the label.
        activation: the activation σ that makes the student a perceptron: a name in `ACTIVATIONS`,
            or any function of one scalar. None is the identity.
        noise: the standard deviation of Gaussian noise that is added to each entry of each
            gradient. None adds nothing.
        weight_decay: the λ that adds λ·w to every gradient, except for intercepts and biases.
        intercept: whether the last entry of w is added to the score, so that x has one entry fewer
            than w.
        model: a function f(w, x) from `ft.models`, in place of the paper's σ(⟨w, x⟩). It cannot be
            combined with `activation` or `intercept`.

    Example:
        >>> import jax.numpy as jnp
        >>> import fuzzy_teach_jax as ft
        >>> student = ft.students.SGD(lambda prediction, label: (prediction - label) ** 4 / 4)
        >>> example = ft.examples.Example(x=jnp.array([1.0, 0.0]), y=0.0)
        >>> student.after(jnp.array([2.0, 1.0]), example, rate=0.125).tolist()  # g = (8, 0)
        [1.0, 1.0]
    """

    noise: Number | None = eqx.field(default=None, kw_only=True)

    follows_gradient = True

    def __init__(
        self,
        loss: Loss,
        activation: Activation | str | None = None,
        noise: Number | None = None,
        *,
        weight_decay: Number | None = None,
        intercept: bool = False,
        model: Model | None = None,
    ) -> None:
        super().__init__(
            loss, activation, weight_decay=weight_decay, intercept=intercept, model=model
        )
        self.noise = None if noise is None else checks.number("noise", noise, zero=True)

    @property
    def is_deterministic(self) -> bool:
        return self.noise is None

    @property
    def gradient_variance(self) -> Number:
        return 0.0 if self.noise is None else self.noise**2

    @property
    def reducible(self) -> bool:
        return self.is_deterministic and self.is_plain

    def without_noise(self) -> "SGD":
        return replaced(self, noise=None)

    def init(self, w: Vector) -> Vector | None:
        return None if self.noise is None else jnp.zeros_like(w)

    def draw(self, state: Any, key: PRNGKeyArray) -> Any:
        return state if self.noise is None else self.noise * gaussian_like(key, state)

    def update(self, state: Any, w: Vector, example: Example, rate: Scalar) -> tuple[Vector, Any]:
        gradient = self.mean_gradient(w, example)
        if self.noise is None:
            return w - rate * gradient, state
        return w - rate * (gradient + state), jnp.zeros_like(state)
