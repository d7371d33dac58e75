"""One run's losses ℓ₀(w), ℓ₁(w), …, from stored data or drawn on demand."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ...core.checks import Scalar
from ...core.parts import Part, as_pytree
from ...core.vectors import Vector, dot
from ...engine.draws import Index, Stream, subkey
from ...geometry import Geometry
from ...losses import Loss
from ...runtime.inputs import in_precision
from .problems import LossSequence

ConvexLoss = Callable[[Vector, Any], Scalar]


class OnRows(Part):
    """A loss of (prediction, label), turned into a loss of w on rows of data.

    On the datum (x, y) its value is `loss(⟨w, x⟩, y)`. Given one, `mirror_descent` and
    `regularised_erm` work out the dimension and the Lipschitz constant from the rows.

    Args:
        loss: a function `f(prediction, label)` that is convex in the prediction, such as
            `ft.losses.hinge`.
    """

    loss: Loss

    def __init__(self, loss: Loss) -> None:
        self.loss = as_pytree("loss", loss)

    def __call__(self, w: Vector, datum: tuple[Vector, Scalar]) -> Scalar:
        x, y = datum
        return self.loss(dot(w, x), y)

    def lipschitz(self, geometry: Geometry, x: Float[Array, "m d"], y: Float[Array, "m"]) -> Scalar:
        """Return the Lipschitz constant G on the rows (x, y), for weights in the geometry's set.

        A convex loss is steepest at one end of the range of predictions that W allows.
        """

        def steepest(x: Vector, y: Scalar) -> Scalar:
            ends = jnp.stack([-geometry.domain.support(-x), geometry.domain.support(x)])
            slopes = jax.vmap(jax.grad(self.loss), (0, None))(ends, y)
            return jnp.max(jnp.abs(slopes)) * geometry.dual_norm(x)

        return jnp.max(jax.vmap(steepest)(x, y))


class Stored(eqx.Module):
    """Losses on stored data, whose arrays have a leading axis of rounds."""

    loss: ConvexLoss
    data: Any

    @property
    def count(self) -> int:
        return len(jax.tree.leaves(self.data)[0])

    def __call__(self, w: Vector, t: Index) -> Scalar:
        return self.loss(w, jax.tree.map(lambda leaf: leaf[t], self.data))


class Drawn(eqx.Module):
    """Losses whose data are drawn again whenever they are needed, so that none are held."""

    sequence: LossSequence
    geometry: Geometry
    centre: Vector
    key: PRNGKeyArray
    run: Index
    count: int = eqx.field(static=True)

    def __call__(self, w: Vector, t: Index) -> Scalar:
        return self.sequence.loss(w, self._datum(t))

    def stored(self) -> Stored:
        return Stored(self.sequence.loss, jax.vmap(self._datum)(jnp.arange(self.count)))

    def _datum(self, t: Index) -> Any:
        key = subkey(self.key, Stream.TEACHER, self.run, t)
        datum = self.sequence.draw(self.geometry, self.centre, key, t)
        return in_precision(datum, self.centre.dtype)


Losses = Stored | Drawn
