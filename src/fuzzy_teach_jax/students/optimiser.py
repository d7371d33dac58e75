"""The student whose step is made by an optax transform."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Int

from ..core.checks import Number, Scalar
from ..core.vectors import Vector, dot
from ..losses import Loss

if TYPE_CHECKING:
    import optax

from ..models.base import Activation, Model
from .base import Student
from .example import Example

_LONGEST_WARM_UP = 10**5


class Optax(Student):
    """A student whose update rule is an optax transform, such as momentum or Adam.

    It steps w ← w − η·D, where D is what the transform makes of the gradient. The teachers try this
    real update, but no guarantee holds for it.

    Args:
        loss: a loss from `ft.losses`, or any function `f(prediction, label)` of two scalars that is
            written with `jax.numpy`. With a `model`, it takes the outputs and the label.
        transform: any optax transform. A learning rate inside it multiplies η. Both sign
            conventions work: `optax.adam(1.0)` returns −D and `optax.scale_by_adam()` returns D,
            and a trial gradient tells which it is.
        activation: the activation σ that makes the student a perceptron: a name in `ACTIVATIONS`,
            or any function of one scalar. None is the identity.
        weight_decay: the λ that adds λ·w to every gradient, except for intercepts and biases.
        intercept: whether the last entry of w is added to the score, so that x has one entry fewer
            than w.
        model: a function f(w, x) from `ft.models`, in place of the paper's σ(⟨w, x⟩). It cannot be
            combined with `activation` or `intercept`.

    Example:
        >>> import optax
        >>> import fuzzy_teach_jax as ft
        >>> momentum = ft.students.Optax(ft.losses.squared, optax.sgd(1.0, momentum=0.9))
        >>> momentum.follows_gradient
        False
    """

    transform: "optax.GradientTransformation" = eqx.field(static=True, kw_only=True)

    reads_only_gradient = True

    def __init__(
        self,
        loss: Loss,
        transform: "optax.GradientTransformation",
        activation: Activation | str | None = None,
        *,
        weight_decay: Number | None = None,
        intercept: bool = False,
        model: Model | None = None,
    ) -> None:
        import optax  # It is imported here because that takes most of a second.

        if isinstance(transform, optax.MultiSteps):
            transform = transform.gradient_transformation()
        if not isinstance(transform, optax.GradientTransformation):
            raise ValueError(
                f"transform must be an optax transform, such as optax.adam(1.0), not {transform!r}"
            )
        super().__init__(
            loss, activation, weight_decay=weight_decay, intercept=intercept, model=model
        )
        self.transform = transform

    def init(self, w: Vector) -> tuple[Scalar, Any]:
        """Return the sign that makes the transform's output a descent, and its state."""
        state, probe = self.transform.init(w), jnp.linspace(1, 2, len(w), dtype=w.dtype)
        Trial = tuple[Int[Array, ""], Scalar, Any, Any]

        def answer(state: Any, gradient: Vector) -> tuple[Vector, Any]:
            return self._transformed(state, probe, gradient, lambda v: 1 + dot(gradient, v - probe))

        def ask(trial: Trial) -> Trial:
            (up, first), (down, second) = answer(trial[2], probe), answer(trial[3], -probe)
            # In the difference, the transform's own noise or decay cancels.
            return trial[0] + 1, dot(probe, up - down).astype(w.dtype), first, second

        # A transform with a warm-up returns 0 at first, so it is asked until it returns more.
        fresh = self.transform.init(probe)
        start = jnp.int32(0), jnp.zeros((), w.dtype), fresh, fresh
        trial = jax.lax.while_loop(lambda at: (at[1] == 0) & (at[0] < _LONGEST_WARM_UP), ask, start)
        return jnp.where(trial[1] > 0, -1, 1).astype(w.dtype), state

    def update(self, state: Any, w: Vector, example: Example, rate: Scalar) -> tuple[Vector, Any]:
        gradient = self.mean_gradient(w, example)
        return self._step(state, w, gradient, lambda w: self.objective(w, example), rate)

    def after_gradient(self, w: Vector, gradient: Vector, rate: Scalar) -> Vector:
        # This is the objective for a transform with a line search.
        def parabola(v: Vector) -> Scalar:
            return dot(v - w + gradient, v - w + gradient) / 2

        return self._step(self.known_state, w, gradient, parabola, rate)[0]

    def _step(
        self,
        state: Any,
        w: Vector,
        gradient: Vector,
        objective: Callable[[Vector], Scalar],
        rate: Scalar,
    ) -> tuple[Vector, Any]:
        sign, inner = state
        step, inner = self._transformed(inner, w, gradient, objective)
        return w + rate * sign * step, (sign, inner)

    def _transformed(
        self, state: Any, w: Vector, gradient: Vector, objective: Callable[[Vector], Scalar]
    ) -> tuple[Vector, Any]:
        import optax

        update = optax.with_extra_args_support(self.transform).update
        return update(gradient, state, w, value=objective(w), grad=gradient, value_fn=objective)
