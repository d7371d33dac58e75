"""Students: how the weights change when an example is shown."""

import abc
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool

from .checks import Number, Scalar
from .losses import Loss
from .vectors import Vector, dot

__all__ = ["SGD", "Example", "Student"]

Activation = Callable[[Scalar], Scalar]


class Example(NamedTuple):
    """What a teacher shows, and what it expects of it."""

    x: Vector
    y: Number
    factor: Number = float("nan")
    """The most that ‖w⁺ − w*‖/‖w − w*‖ can be for the rates the teacher believes in."""
    stalled: bool | Bool[Array, ""] = False
    """No example makes worst-case progress, so the run ends with none shown."""


class Student(eqx.Module):
    """A learner with the loss ℓ(σ(⟨w, x⟩), y). A subclass supplies `update`."""

    loss: Loss
    activation: Activation | None

    reducible: ClassVar[bool] = False
    """True promises that w only moves along x, whatever the coordinates. It is not inherited."""

    def __init__(self, loss: Loss, activation: Activation | None = None) -> None:
        self.loss = _as_pytree("loss", loss)
        self.activation = None if activation is None else _as_pytree("activation", activation)

    def init(self, w: Vector) -> Any:
        """The state before the first example."""
        return None

    @abc.abstractmethod
    def update(self, state: Any, w: Vector, example: Example, rate: Scalar) -> tuple[Vector, Any]:
        """The weights and state after one example."""

    def predict(self, score: Scalar) -> Scalar:
        """σ(score)."""
        return score if self.activation is None else self.activation(score)

    def slope(self, score: Scalar, label: Number) -> Scalar:
        """The derivative of ℓ(σ(score), label) in the score ⟨w, x⟩."""

        def loss_at(score: Scalar) -> Scalar:
            return self.loss(self.predict(score), jnp.asarray(label, score.dtype))

        # Forward mode, because a NaN in a `where` branch that is not taken cannot leak into it.
        # Only a `custom_vjp` has none.
        if "custom_vjp" in str(jax.make_jaxpr(loss_at)(score)):
            return jax.grad(loss_at)(score)
        return jax.jvp(loss_at, (score,), (jnp.ones_like(score),))[1].astype(score.dtype)


class SGD(Student):
    """w ← w − η·ℓ′(⟨w, x⟩, y)·x."""

    reducible: ClassVar[bool] = True

    def update(self, state: Any, w: Vector, example: Example, rate: Scalar) -> tuple[Vector, Any]:
        gradient = self.slope(dot(w, example.x), example.y) * example.x
        return w - rate * gradient, state


def _as_pytree(name: str, function: Any) -> Any:
    """`function` as a valid argument of `jax.jit`: its code static, its numbers float leaves."""
    if isinstance(function, type):
        raise ValueError(f"{name} is the class {function.__name__}; call it to make an instance")
    if not callable(function):
        raise ValueError(f"{name} must be a function, not {function!r}")
    if jax.tree_util.all_leaves([function]):
        return jax.tree_util.Partial(function)
    return jax.tree.map(lambda leaf: float(leaf) if type(leaf) is int else leaf, function)
