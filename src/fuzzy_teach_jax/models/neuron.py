"""The paper's model, which a student has unless it is given another."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ..core.checks import Number, Scalar
from ..core.vectors import Vector, dot, products
from .base import Activation, Predictor, Shape
from .gradients import ByLayers, Gradients, Layer, Slope


class Neuron(Predictor):
    """The model σ(⟨w, x⟩) in any dimension. With an `intercept`, w's last entry is added."""

    activation: Activation | None
    intercept: bool = eqx.field(static=True)

    input_rank = 1

    def split(self, w: Vector) -> tuple[Vector, Number]:
        """Return the entries of w that multiply x, and the intercept or 0."""
        return (w[:-1], w[-1]) if self.intercept else (w, 0)

    def features(self, x: Vector) -> Vector:
        """Return x, followed by a 1 if there is an intercept."""
        return jnp.append(x, jnp.ones((), x.dtype)) if self.intercept else x

    def activate(self, score: Scalar) -> Scalar:
        """Return σ(score)."""
        return score if self.activation is None else self.activation(score)

    def predict(self, w: Vector, x: Vector) -> Scalar:
        return self.activate(dot(w, self.features(x)))

    def scores(self, w: Vector, x: Float[Array, "rows features"]) -> Float[Array, "rows"]:
        """Return ⟨w, x⟩ for each row of x, with the intercept."""
        weights, intercept = self.split(w)
        return products(x, weights) + intercept

    def decayed(self, w: Vector) -> Vector:
        return self.split(w)[0]

    @property
    def floats_per_row(self) -> int:
        return 1

    def weight_matrix(self, w: Vector) -> Float[Array, "1 features"] | None:
        return w[None] if self.activation is None and not self.intercept else None

    def gradients(self, slope: Slope, w: Vector, x: Array, y: Array) -> Gradients:
        """Return the rows' gradients. Here `slope` is ℓ′, the derivative in the score."""

        def layers_of(v: Vector) -> list[Layer]:
            return [(self.split(v)[0][None], v[-1:] if self.intercept else None)]

        slopes = jax.vmap(slope)(self.scores(w, x), y)
        return ByLayers(layers_of, self.intercept, [x.T], [slopes[None]])

    def require_rows(self, name: str, shape: Shape, w: Vector) -> None:
        if len(shape) != 1:
            raise ValueError(
                f"an x of {name} has shape {shape}, but a student with no model= takes a vector, "
                "so the rows must have shape (rows, features)"
            )
        if shape[0] + self.intercept != len(w):
            more = " and one for the intercept" if self.intercept else ""
            raise ValueError(
                f"{name} has {shape[0]} features, so w0 and target need an entry for each{more}, "
                f"but they have {len(w)}"
            )
