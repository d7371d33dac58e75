"""Models made of dense layers, for which no row's gradient need be formed."""

import abc
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from ..core import checks
from ..core.parts import declaration
from ..core.vectors import Vector
from .base import Activation, Model, Shape, activation_from, packed, unpacked
from .gradients import ByLayers, Gradients, Layer, Slope, affine, affine_columns


class _Dense(Model):
    """A model of dense layers. Its w holds each layer's weights, row by row, and then its bias."""

    input_rank = 1
    is_dense: ClassVar[bool] = declaration(True, "predict")
    """Whether `predict` is that of the layers, so that `ByLayers` gives its gradients."""

    @property
    @abc.abstractmethod
    def layout(self) -> tuple[tuple[int, ...], bool]:
        """The widths from the features to the outputs, and whether the layers have biases."""

    def between(self, z: Array) -> Array:
        """Apply the activation between two layers to each entry of z."""
        return z

    @property
    def size(self) -> int:
        return sum(map(math.prod, self._shapes))

    @property
    def input_shape(self) -> Shape:
        return self.layout[0][:1]

    @property
    def floats_per_row(self) -> int:
        return 3 * sum(self.layout[0][1:]) if self.is_dense else self.size

    def init(self, key: PRNGKeyArray) -> Vector:
        """Draw each layer's weights from N(0, 1/inputs), and set the biases to 0."""

        def draw(key: PRNGKeyArray, shape: Shape) -> Array:
            scale = shape[1] ** -0.5 if len(shape) == 2 else 0.0
            return jax.random.normal(key, shape, jnp.float32).astype(float) * scale

        shapes = self._shapes
        return packed(list(map(draw, jax.random.split(key, len(shapes)), shapes)), shapes)

    def flatten(self, params: Any) -> Vector:
        return packed(jax.tree.leaves(params), self._shapes)

    def predict(self, w: Vector, x: Float[Array, "features"]) -> Float[Array, "outputs"]:
        self.require_rows("this call", jnp.shape(x), w)
        *hidden, last = self.layers(w)
        a = jnp.asarray(x)
        for layer in hidden:
            a = self.between(affine(layer, a))
        return affine(last, a)

    def layers(self, w: Vector) -> list[Layer]:
        self.require_weights("w", w)
        arrays = unpacked(w, self._shapes)
        if self.layout[1]:
            return list(zip(arrays[::2], arrays[1::2], strict=True))
        return [(weights, None) for weights in arrays]

    def decayed(self, w: Vector) -> Vector:
        return jnp.concatenate([weights.ravel() for weights, _ in self.layers(w)])

    def gradients(
        self, slope: Slope, w: Vector, x: Float[Array, "rows features"], y: Array
    ) -> Gradients:
        if not self.is_dense:
            return super().gradients(slope, w, x, y)
        layers, inputs, pullbacks = self.layers(w), [x.T], []
        for layer in layers[:-1]:
            a, pullback = jax.vjp(self.between, affine_columns(layer, inputs[-1]))
            inputs.append(a)
            pullbacks.append(pullback)
        errors = [jax.vmap(slope, (1, 0), 1)(affine_columns(layers[-1], inputs[-1]), y)]
        for (weights, _), pullback in zip(layers[:0:-1], pullbacks[::-1], strict=True):
            errors.insert(0, pullback(affine_columns((weights.T, None), errors[0]))[0])
        return ByLayers(self.layers, self.layout[1], inputs, errors)

    @property
    def _shapes(self) -> list[Shape]:
        widths, has_biases = self.layout
        each = (((out, into), (out,))[: 1 + has_biases] for into, out in pairwise(widths))
        return [shape for shapes in each for shape in shapes]


class Linear(_Dense):
    """The linear model f(w, x) = W·x + b. With `cross_entropy` it is softmax regression.

    The flat w holds W, of shape (outputs, features), row by row, and then b. `flatten` and
    `unflatten` work with W, or with the pair (W, b) if there is an intercept.

    Args:
        features: the length of x.
        outputs: the number of outputs, such as one for each class.
        intercept: whether each output has an intercept b.

    Example:
        >>> import jax.numpy as jnp
        >>> import fuzzy_teach_jax as ft
        >>> model = ft.models.Linear(features=2, outputs=3)
        >>> model.predict(jnp.arange(6.0), jnp.array([1.0, 10.0])).tolist()
        [10.0, 32.0, 54.0]
    """

    features: int = eqx.field(static=True)
    outputs: int = eqx.field(static=True)
    intercept: bool = eqx.field(static=True)

    def __init__(self, features: int, outputs: int, intercept: bool = False) -> None:
        self.features = checks.count("features", features, least=1)
        self.outputs = checks.count("outputs", outputs, least=1)
        self.intercept = checks.flag("intercept", intercept)

    @property
    def layout(self) -> tuple[tuple[int, ...], bool]:
        return (self.features, self.outputs), self.intercept

    def unflatten(self, w: Vector) -> Any:
        (layer,) = self.layers(w)
        return layer if self.intercept else layer[0]

    def weight_matrix(self, w: Vector) -> Float[Array, "outputs features"] | None:
        return self.layers(w)[0][0] if self.is_dense and not self.intercept else None


class MLP(_Dense):
    """A multilayer perceptron: dense layers with biases, and an activation on each hidden layer.

    The flat w holds each layer's weights, of shape (outputs, inputs), row by row, and then its
    bias. `flatten` and `unflatten` work with a list of such pairs.

    Args:
        widths: the sizes of the input, the hidden layers and the output, as in `[64, 128, 10]`.
        activation: a name in `ft.students.ACTIVATIONS`, or any function of one number.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> ft.models.MLP([64, 128, 10]).size  # 65·128 + 129·10
        9610
    """

    widths: tuple[int, ...] = eqx.field(static=True)
    activation: Activation

    def __init__(self, widths: Sequence[int], activation: Activation | str = "tanh") -> None:
        if not isinstance(widths, Sequence | np.ndarray | jax.Array) or np.size(widths) < 2:
            raise ValueError(
                "widths must list the features, any hidden layers and the outputs, as in "
                f"[64, 128, 10], not {widths!r}"
            )
        self.widths = tuple(checks.count("each of the widths", one, least=1) for one in widths)
        self.activation = activation_from(activation)

    @property
    def layout(self) -> tuple[tuple[int, ...], bool]:
        return self.widths, True

    def between(self, z: Array) -> Array:
        return jnp.vectorize(lambda one: self.activation(one))(z)

    def unflatten(self, w: Vector) -> list[Layer]:
        return self.layers(w)
