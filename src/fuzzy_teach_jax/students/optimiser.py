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
    """w ← w − η·D, where D is what an optax `transform` makes of the gradient.

    Both of optax's conventions work. `optax.adam(1.0)` returns −D, and `optax.scale_by_adam()`
    returns D; the transform's answer to a trial gradient tells which. A learning rate inside
    the transform multiplies η. The other arguments are those of `Student`.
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
        import optax  # not at the top, since it takes most of a second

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
        """The sign that makes the transform's output a descent, and its own state."""
        state, probe = self.transform.init(w), jnp.linspace(1, 2, len(w), dtype=w.dtype)
        Trial = tuple[Int[Array, ""], Scalar, Any, Any]

        def answer(state: Any, gradient: Vector) -> tuple[Vector, Any]:
            return self._transformed(state, probe, gradient, lambda v: 1 + dot(gradient, v - probe))

        def ask(trial: Trial) -> Trial:
            (up, first), (down, second) = answer(trial[2], probe), answer(trial[3], -probe)
            # A difference, so that the transform's own noise or decay cancels.
            return trial[0] + 1, dot(probe, up - down).astype(w.dtype), first, second

        # A warm-up answers 0 at first.
        fresh = self.transform.init(probe)
        start = jnp.int32(0), jnp.zeros((), w.dtype), fresh, fresh
        trial = jax.lax.while_loop(lambda at: (at[1] == 0) & (at[0] < _LONGEST_WARM_UP), ask, start)
        return jnp.where(trial[1] > 0, -1, 1).astype(w.dtype), state

    def update(self, state: Any, w: Vector, example: Example, rate: Scalar) -> tuple[Vector, Any]:
        gradient = self.mean_gradient(w, example)
        return self._step(state, w, gradient, lambda w: self.objective(w, example), rate)

    def after_gradient(self, w: Vector, gradient: Vector, rate: Scalar) -> Vector:
        def parabola(v: Vector) -> Scalar:  # for a transform that searches along its step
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
