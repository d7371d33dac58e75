"""The gradients gᵢ of many rows, known only through the inner products that a teacher needs."""

import abc
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ..core.checks import Scalar
from ..core.gradients import has_forward_mode
from ..core.outer_products import sum_of_squares
from ..core.vectors import Vector, products

Column = Float[Array, "rows"]
Slope = Callable[[Array, Array], Array]
"""A function from one example's outputs and label to c, its loss's gradient in the outputs."""
Layer = tuple[Float[Array, "outputs inputs"], Float[Array, "outputs"] | None]
"""The weights of a dense layer, and its bias if it has one."""


class Gradients(eqx.Module):
    """The gradients gᵢ of some rows, as the inner products in ‖δ⁺‖² = ‖δ‖² + η²T₁ − 2ηT₂."""

    @abc.abstractmethod
    def squares(self) -> Column:
        """Return each ‖gᵢ‖², which is T₁."""

    @abc.abstractmethod
    def along(self, v: Vector) -> Column:
        """Return each ⟨gᵢ, v⟩, which for v = δ is T₂."""

    @abc.abstractmethod
    def against(self, one: Any) -> Column:
        """Return each ⟨gᵢ, g⟩, where `one` holds the gradient g of one row at the same weights."""


def affine(layer: Layer, a: Float[Array, "inputs"]) -> Float[Array, "outputs"]:
    weights, bias = layer
    return products(weights, a) if bias is None else products(weights, a) + bias


def affine_columns(layer: Layer, a: Float[Array, "inputs rows"]) -> Float[Array, "outputs rows"]:
    """Apply a layer to inputs with the rows last, which vectorises over rows with no transpose."""
    weights, bias = layer
    outputs = jnp.matmul(weights, a, precision=jax.lax.Precision.HIGHEST)
    return outputs if bias is None else outputs + bias[:, None]


class ByLayers(Gradients):
    """Gradients of dense layers: with input a and output gradient c, a layer's gradient is c·aᵀ.

    So ⟨gᵢ, gⱼ⟩ is the sum of (⟨aᵢ, aⱼ⟩ + 1)·⟨cᵢ, cⱼ⟩ over the layers.
    """

    layers_of: Callable[[Vector], list[Layer]]
    has_biases: bool
    a: list[Float[Array, "inputs rows"]]
    c: list[Float[Array, "outputs rows"]]

    def squares(self) -> Column:
        return _total(
            (jnp.sum(a * a, axis=0) + int(self.has_biases)) * jnp.sum(c * c, axis=0)
            for a, c in zip(self.a, self.c, strict=True)
        )

    def along(self, v: Vector) -> Column:
        layers = zip(self.layers_of(v), self.a, self.c, strict=True)
        return _total(jnp.sum(affine_columns(layer, a) * c, axis=0) for layer, a, c in layers)

    def against(self, one: "ByLayers") -> Column:
        return _total(
            (products(a.T, its_a[:, 0]) + int(self.has_biases)) * products(c.T, its_c[:, 0])
            for a, c, its_a, its_c in zip(self.a, self.c, one.a, one.c, strict=True)
        )


class ByAutodiff(Gradients):
    """Gradients of any model. An inner product takes one forward-mode derivative of the outputs."""

    model: Any
    slope: Slope
    w: Vector
    x: Float[Array, "rows *features"]
    y: Array

    def squares(self) -> Column:
        # In the gradient of a flat w, the outer product of a dense layer could not be found.
        arrays, apply = self.model.by_arrays(self.w)

        def square(x: Array, y: Array) -> Scalar:
            outputs, pullback = jax.vjp(lambda arrays: apply(arrays, x), arrays)
            slope = self.slope(outputs, y)
            return sum_of_squares(lambda: pullback(slope)[0])

        return jax.vmap(square)(self.x, self.y)

    def along(self, v: Vector) -> Column:
        forward = has_forward_mode(lambda w: self.model.predict(w, self.x[0]), self.w)

        def product(x: Array, y: Array) -> Scalar:
            if not forward:
                return jnp.sum(self._gradient(x, y) * v)
            outputs, change = jax.jvp(lambda w: self.model.predict(w, x), (self.w,), (v,))
            return jnp.sum(self.slope(outputs, y) * change)

        return jax.vmap(product)(self.x, self.y)

    def against(self, one: "ByAutodiff") -> Column:
        return self.along(self._gradient(one.x[0], one.y[0]))

    def _gradient(self, x: Array, y: Array) -> Vector:
        outputs, pullback = jax.vjp(lambda w: self.model.predict(w, x), self.w)
        return pullback(self.slope(outputs, y))[0]


def _total(terms: Any) -> Any:
    first, *rest = terms
    return sum(rest, first)
