"""Students: how the weights change when an example is shown."""

import abc
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, PRNGKeyArray

from . import checks
from .checks import Number, Scalar
from .gradients import by_reverse_mode, has_forward_mode
from .losses import Loss
from .parts import Reducible, as_pytree
from .vectors import Vector, dot, gaussian_like

__all__ = ["ACTIVATIONS", "SGD", "Example", "Student"]

Activation = Callable[[Scalar], Scalar]

ACTIVATIONS: dict[str, Activation] = {
    "sigmoid": jax.nn.sigmoid,
    "tanh": jnp.tanh,
    "relu": jax.nn.relu,
    "leaky_relu": jax.nn.leaky_relu,
}
"""The activations that may be given by name."""


class Example(NamedTuple):
    """What a teacher shows, and what it expects of it."""

    x: Vector
    y: Number
    factor: Number = float("nan")
    """The most that ‖w⁺ − w*‖/‖w − w*‖ can be for the rates the teacher believes in."""
    stalled: bool | Bool[Array, ""] = False
    """No example makes worst-case progress, so the run ends with none shown."""


class Student(Reducible):
    """A learner with the loss ℓ(σ(⟨w, x⟩), y). A subclass supplies `update`."""

    loss: Loss
    activation: Activation | None

    def __init__(self, loss: Loss, activation: Activation | str | None = None) -> None:
        if isinstance(activation, str):
            activation = ACTIVATIONS[checks.choice("activation", activation, ACTIVATIONS)]
        self.loss = as_pytree("loss", loss)
        self.activation = None if activation is None else as_pytree("activation", activation)

    def init(self, w: Vector) -> Any:
        """The state before the first example."""
        return None

    def draw(self, state: Any, key: PRNGKeyArray) -> Any:
        """The state with this step's random numbers in it.

        It comes before `update`, so that an adversary tries its rates on the step that will happen.
        """
        return state

    @abc.abstractmethod
    def update(self, state: Any, w: Vector, example: Example, rate: Scalar) -> tuple[Vector, Any]:
        """The weights and state after one example."""

    def predict(self, score: Scalar) -> Scalar:
        """σ(score)."""
        return score if self.activation is None else self.activation(score)

    def loss_at(self, score: Scalar, label: Number) -> Scalar:
        """ℓ(σ(score), label)."""
        # JAX would compare bound methods by their traced fields; a partial is compared by identity.
        loss_at, label = partial(self._loss_at), jnp.asarray(label, score.dtype)
        if has_forward_mode(loss_at, score, label):
            return loss_at(score, label)
        return by_reverse_mode(loss_at, score, label)

    def _loss_at(self, score: Scalar, label: Scalar) -> Scalar:
        return self.loss(self.predict(score), label)

    def slope(self, score: Scalar, label: Number) -> Scalar:
        """The derivative of ℓ(σ(score), label) in the score ⟨w, x⟩."""
        loss_at = partial(self._loss_at, label=jnp.asarray(label, score.dtype))
        # Forward mode, because a NaN in a `where` branch that is not taken cannot leak into it.
        if has_forward_mode(loss_at, score):
            return jax.jvp(loss_at, (score,), (jnp.ones_like(score),))[1].astype(score.dtype)
        return by_reverse_mode(jax.grad(loss_at), score)

    def gradient(self, w: Vector, example: Example) -> Vector:
        """g = ℓ′(⟨w, x⟩, y)·x."""
        return self.slope(dot(w, example.x), example.y) * example.x


class SGD(Student):
    """w ← w − η·(g + noise·ξ), where g is the gradient and ξ ~ N(0, I) is new at each step.

    Args:
        loss: any function ℓ(prediction, label) of two scalars.
        activation: makes the student a perceptron. A name in `ACTIVATIONS`, or any function.
        noise: the standard deviation of each entry of the gradient. None draws nothing.
    """

    noise: Number | None = eqx.field(default=None, kw_only=True)

    def __init__(
        self, loss: Loss, activation: Activation | str | None = None, noise: Number | None = None
    ) -> None:
        super().__init__(loss, activation)
        self.noise = None if noise is None else checks.number("noise", noise, zero=True)

    @property
    def reducible(self) -> bool:
        return self.noise is None

    def init(self, w: Vector) -> Vector | None:
        return None if self.noise is None else jnp.zeros_like(w)

    def draw(self, state: Any, key: PRNGKeyArray) -> Any:
        return state if self.noise is None else self.noise * gaussian_like(key, state)

    def update(self, state: Any, w: Vector, example: Example, rate: Scalar) -> tuple[Vector, Any]:
        gradient = self.gradient(w, example)
        return w - rate * (gradient if self.noise is None else gradient + state), state
