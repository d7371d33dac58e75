"""The base classes of models."""

import abc
import math
from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from ..core import checks
from ..core.checks import Scalar
from ..core.parts import Part, as_pytree
from ..core.vectors import Vector
from .gradients import ByAutodiff, Gradients, Slope

Activation = Callable[[Scalar], Scalar]
Shape = tuple[int, ...]

ACTIVATIONS: dict[str, Activation] = {
    "sigmoid": jax.nn.sigmoid,
    "tanh": jnp.tanh,
    "relu": jax.nn.relu,
    "leaky_relu": jax.nn.leaky_relu,
}
"""The activations that may be given by name: sigmoid, tanh, relu and leaky_relu.

The slope of `"relu"` at 0 is 0, and that of `"leaky_relu"` below 0 is 0.01.
"""


def activation_from(given: Activation | str) -> Activation:
    """Return the activation for a name or a function, in the form that a part stores."""
    if isinstance(given, str):
        given = ACTIVATIONS[checks.choice("activation", given, ACTIVATIONS)]
    return as_pytree("activation", given)


class Predictor(Part):
    """What a student needs of its model, whether that is a `Model` or the paper's `Neuron`."""

    input_rank: ClassVar[Any] = None
    """The number of axes of one x, if that is known."""

    @abc.abstractmethod
    def predict(self, w: Vector, x: Float[Array, "*features"]) -> Float[Array, "*outputs"]:
        """Return the outputs f(w, x) for the flat weights w and one example's input x."""

    @abc.abstractmethod
    def require_rows(self, name: str, shape: Shape, w: Vector) -> None:
        """Refuse the examples of `name` if an x of this `shape` does not fit."""

    @property
    @abc.abstractmethod
    def floats_per_row(self) -> int:
        """The number of floats that `gradients` holds for each row."""

    @property
    def floats_per_prediction(self) -> int:
        """The number of floats that `predict` holds for each row of a measure."""
        return self.floats_per_row

    def decayed(self, w: Vector) -> Vector:
        """Return the entries of w that weight decay acts on."""
        return w

    def weight_matrix(self, w: Vector) -> Float[Array, "outputs features"] | None:
        """Return W if f(w, x) = W·x, as the closed forms need, and otherwise None."""
        return None

    def by_arrays(self, w: Vector) -> tuple[list[Array], Callable[[list[Array], Array], Array]]:
        """Return the arrays that w is made of, and f as a function of those."""
        return [w], lambda arrays, x: self.predict(arrays[0], x)

    def gradients(
        self, slope: Slope, w: Vector, x: Float[Array, "rows *features"], y: Array
    ) -> Gradients:
        """Return the gradient of each row's loss, in a form that need not store it."""
        return ByAutodiff(self, slope, w, x, y)


class Model(Predictor):
    """The base class of models: a function f(w, x) of one example, with a flat vector of weights.

    Give one to a student as `model=`. Starts, targets and recorded weights are all flat vectors,
    and `flatten` and `unflatten` convert them. For a model of your own, use `Function`.
    """

    @property
    @abc.abstractmethod
    def size(self) -> int:
        """The length of w."""

    @property
    @abc.abstractmethod
    def input_shape(self) -> Shape:
        """The shape of one x, for a teacher who makes examples to order."""

    @property
    def floats_per_row(self) -> int:
        return self.size

    @abc.abstractmethod
    def init(self, key: PRNGKeyArray) -> Vector:
        """Draw random flat weights to start from, with the random `key`."""

    @abc.abstractmethod
    def flatten(self, params: Any) -> Vector:
        """Return the parameters `params` as one flat vector w."""

    @abc.abstractmethod
    def unflatten(self, w: Vector) -> Any:
        """Return the parameters that a flat vector w holds. It is the inverse of `flatten`."""

    def require_weights(self, name: str, w: Any) -> None:
        """Refuse a start or a target, or rows of them, that does not fit."""
        if jnp.shape(w)[-1:] != (self.size,):
            raise ValueError(
                f"{name} has shape {jnp.shape(w)}, but the model {self!r} has {self.size:,} "
                "weights; make them with its init(key) or flatten(params)"
            )

    def require_rows(self, name: str, shape: Shape, w: Vector) -> None:
        if shape != self.input_shape:
            raise ValueError(
                f"an x of {name} has shape {shape}, but the model {self!r} takes {self.input_shape}"
            )


def packed(arrays: list[Any], shapes: list[Shape]) -> Vector:
    """Join the entries of `arrays`, which must have these `shapes`, into one vector."""
    if (found := [jnp.shape(one) for one in arrays]) != shapes:
        raise ValueError(f"params has arrays of the shapes {found}, but the model's are {shapes}")
    return jnp.concatenate([jnp.ravel(one) for one in arrays]) * 1.0


def unpacked(w: Vector, shapes: list[Shape]) -> list[Array]:
    """Split a vector into arrays of these `shapes`. It is the inverse of `packed`."""
    ends = np.cumsum([math.prod(shape) for shape in shapes])
    pieces = jnp.split(jnp.asarray(w), ends[:-1].tolist())
    return [piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True)]
