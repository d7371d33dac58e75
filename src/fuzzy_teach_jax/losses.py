"""Losses ℓ(prediction, label) for one example.

Any function of two scalars that JAX can differentiate is a loss too. The ones here are written
so that autodiff gives the conventional slope at their kinks. A student with a model passes all its
outputs at once, and sums a loss that acts on each of them.
"""

from collections.abc import Callable
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from .core import checks
from .core.checks import Number, Scalar
from .core.parts import Part, declaration
from .core.vectors import nonzero

__all__ = ["Huber", "Loss", "Power", "absolute", "cross_entropy", "hinge", "logistic", "squared"]

Loss = Callable[[Scalar, Scalar], Scalar]
"""The type of a loss: a function of a prediction and a label that returns a scalar."""


class _BuiltIn(Part):
    formula: ClassVar[str | None] = declaration(None, "__call__", otherwise=None)
    """The name under which `solvers.closed_forms` knows this loss's best example."""
    is_stable: ClassVar[bool] = declaration(False, "__call__")
    """Whether its slope overflows only where the true slope does."""
    takes_any_label: ClassVar[bool] = declaration(False, "__call__")
    """Whether it has a slope and a lower bound for every label, so that none need be tried."""


class Squared(_BuiltIn):
    """The squared loss r²/2, where r = prediction − label."""

    formula = "squared"
    is_stable = True
    takes_any_label = True

    def __call__(self, prediction: Scalar, label: Scalar) -> Scalar:
        return (prediction - label) ** 2 / 2


class Absolute(_BuiltIn):
    """The absolute loss |r|, where r = prediction − label. Its slope at r = 0 is 0."""

    formula = "absolute"
    is_stable = True
    takes_any_label = True

    def __call__(self, prediction: Scalar, label: Scalar) -> Scalar:
        residual = prediction - label
        return jnp.sign(residual) * residual


class Power(_BuiltIn):
    """The power loss |r|ᵖ/p, where r = prediction − label. Its slope at r = 0 is 0.

    Args:
        p: the exponent, above 0.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> float(ft.losses.Power(4)(3.0, 1.0))
        4.0
    """

    p: Number

    formula = "power"
    is_stable = True
    takes_any_label = True

    def __init__(self, p: Number) -> None:
        self.p = checks.number("p", p)

    def __call__(self, prediction: Scalar, label: Scalar) -> Scalar:
        size = jnp.abs(prediction - label)
        return jnp.where(size == 0, 0, nonzero(size) ** self.p / self.p)


class Huber(_BuiltIn):
    """The Huber loss: r²/2 for |r| ≤ delta, and delta·(|r| − delta/2) beyond.

    Args:
        delta: the size of the residual r = prediction − label at which the loss turns linear.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> [float(ft.losses.Huber(delta=2)(r, 0.0)) for r in (1.0, 3.0)]
        [0.5, 4.0]
    """

    delta: Number

    formula = "huber"
    is_stable = True
    takes_any_label = True

    def __init__(self, delta: Number = 1.0) -> None:
        self.delta = checks.number("delta", delta)

    def __call__(self, prediction: Scalar, label: Scalar) -> Scalar:
        size = jnp.abs(prediction - label)
        return jnp.where(size <= self.delta, size**2 / 2, self.delta * (size - self.delta / 2))


class Hinge(_BuiltIn):
    """The hinge loss max(0, 1 − label·prediction). Its slope at margin 1 is −label."""

    formula = "hinge"
    is_stable = True
    default_labels: ClassVar[str] = "sign"

    def __call__(self, prediction: Scalar, label: Scalar) -> Scalar:
        margin = label * prediction
        return jnp.where(margin <= 1, 1 - margin, 0)


class Logistic(_BuiltIn):
    """The logistic loss log(1 + exp(−label·prediction))."""

    is_stable = True
    default_labels: ClassVar[str] = "sign"

    def __call__(self, prediction: Scalar, label: Scalar) -> Scalar:
        return _softplus(-label * prediction)


class CrossEntropy(_BuiltIn):
    """The cross-entropy −log softmax(logits)[label], for a class index or probabilities.

    Example:
        >>> import jax.numpy as jnp
        >>> import fuzzy_teach_jax as ft
        >>> round(float(ft.losses.cross_entropy(jnp.log(jnp.array([1.0, 3.0])), 0)), 4)  # log 4
        1.3863
    """

    takes_classes: ClassVar[bool] = True

    def __call__(self, logits: Float[Array, "classes"], label: Float[Array, "*classes"]) -> Scalar:
        if jnp.ndim(logits) != 1 or len(logits) < 2:
            raise ValueError(
                "cross_entropy needs a vector of logits, one for each class, so give the student a "
                "model such as ft.models.Linear(features, classes); for one output, use logistic"
            )
        if jnp.shape(label) not in ((), logits.shape):
            raise ValueError(f"a label must be a class index or {len(logits)} probabilities")
        if jnp.ndim(label) == 0:
            label = jnp.arange(len(logits), dtype=jnp.result_type(label)) == label
        return -jnp.sum(label * jax.nn.log_softmax(logits))

    def label_for(self, logits: Float[Array, "classes"]) -> Float[Array, "classes"]:
        """Return the label for which these logits have the least loss."""
        return jax.nn.softmax(logits)

    def require_vectors(self, y: Float[np.ndarray, "rows classes"]) -> None:
        """Refuse a negative probability, for which the loss falls for ever."""
        if len(odd := np.argwhere(y < 0)):
            raise ValueError(
                f"cross_entropy takes probabilities, but y{odd[0].tolist()} is negative"
            )


@jax.custom_jvp
def _softplus(z: Scalar) -> Scalar:
    """Return softplus, with a slope of one exponential. JAX's own takes three and a logarithm."""
    return jax.nn.softplus(z)


_softplus.defjvps(lambda change, _, z: change * jax.nn.sigmoid(z))


def formula_of(loss: Loss) -> str | None:
    """Return the name of the closed form that a built-in loss, or a subclass of one, declares."""
    return loss.formula if isinstance(loss, _BuiltIn) else None


def takes_signs(loss: Loss) -> bool:
    """Say whether the loss is one of the margin, whose labels are −1 and +1."""
    return getattr(loss, "default_labels", None) in ("sign", "either")


def takes_classes(loss: Loss) -> bool:
    """Say whether the loss declares that a label is a class index."""
    return getattr(loss, "takes_classes", False)


def is_stable(loss: Loss) -> bool:
    """Say whether the loss is a built-in one whose slope overflows only if the true one does."""
    return isinstance(loss, _BuiltIn) and loss.is_stable


squared = Squared()
"""The squared loss r²/2, where r = prediction − label. With a model, it sums over the outputs."""
absolute = Absolute()
"""The absolute loss |r|, where r = prediction − label. Its slope at r = 0 is 0."""
hinge = Hinge()
"""The hinge loss max(0, 1 − label·prediction), for labels ±1. Its slope at the kink is −label."""
logistic = Logistic()
"""The logistic loss log(1 + exp(−label·prediction)), for labels ±1."""
cross_entropy = CrossEntropy()
"""The cross-entropy of a model's logits: minus the log of the softmax at the label's class.

The label is a class index, or a vector of probabilities over which the loss is averaged.
"""
