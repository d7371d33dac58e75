"""Students: how the weights change when an example is shown."""

import abc
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from . import checks
from .checks import Number, Scalar
from .geometry import Geometry
from .gradients import by_reverse_mode, has_forward_mode
from .losses import Loss
from .parts import Reducible, as_pytree, replaced
from .vectors import Vector, dot, gaussian_like, products

if TYPE_CHECKING:
    import optax

__all__ = ["ACTIVATIONS", "SGD", "Example", "Mirror", "Optax", "Student"]

Activation = Callable[[Scalar], Scalar]

ACTIVATIONS: dict[str, Activation] = {
    "sigmoid": jax.nn.sigmoid,
    "tanh": jnp.tanh,
    "relu": jax.nn.relu,
    "leaky_relu": jax.nn.leaky_relu,
}
"""The activations that may be given by name."""

_LONGEST_WARM_UP = 10**5


class Example(NamedTuple):
    """What a teacher shows, and what it expects of it."""

    x: Vector
    y: Number
    factor: Number = float("nan")
    """The most that ‖w⁺ − w*‖/‖w − w*‖ can be for the rates the teacher believes in."""
    stalled: bool | Bool[Array, ""] = False
    """No example makes worst-case progress, so the run ends with none shown."""
    row: Int[Array, ""] | None = None
    """The row of a pool that x is, or is a multiple of."""


class Student(Reducible):
    """A learner with the loss ℓ(σ(⟨w, x⟩), y). A subclass supplies `update`.

    Args:
        loss: any function ℓ(prediction, label) of two scalars.
        activation: makes the student a perceptron. A name in `ACTIVATIONS`, or any function.
        weight_decay: λ, which adds λ·w to every gradient. It spares the intercept.
        intercept: the last entry of w is added to the score, so x has one entry fewer than w.
    """

    loss: Loss
    activation: Activation | None
    weight_decay: Number | None = eqx.field(default=None, kw_only=True)
    intercept: bool = eqx.field(default=False, kw_only=True, static=True)
    known_state: Any = eqx.field(default=None, kw_only=True, repr=False)
    """The state of the student that a teacher is handed, for `after`."""

    def __init__(
        self,
        loss: Loss,
        activation: Activation | str | None = None,
        *,
        weight_decay: Number | None = None,
        intercept: bool = False,
    ) -> None:
        if isinstance(activation, str):
            activation = ACTIVATIONS[checks.choice("activation", activation, ACTIVATIONS)]
        self.loss = as_pytree("loss", loss)
        self.activation = None if activation is None else as_pytree("activation", activation)
        if weight_decay is not None:
            weight_decay = checks.number("weight_decay", weight_decay, zero=True)
        decays = checks.is_traced(weight_decay) or weight_decay
        self.weight_decay = weight_decay if decays else None
        self.intercept = checks.flag("intercept", intercept)
        self.known_state = None

    @property
    def follows_gradient(self) -> bool:
        """Whether the step is −η·`gradient`, but for noise."""
        kind = type(self)
        return kind.update is SGD.update and kind.gradient is Student.gradient

    @property
    def is_plain(self) -> bool:
        """Whether the step is −η·ℓ′·x, but for noise. The guarantees are for such students."""
        return self.follows_gradient and self.weight_decay is None and not self.intercept

    @property
    def needs_signs(self) -> bool:
        """Whether its loss is one of the margin, whose labels are −1 and +1."""
        return getattr(self.loss, "default_labels", None) in ("sign", "either")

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

    def in_state(self, state: Any) -> "Student":
        """The student to hand to a teacher, who may then foresee its step with `after`."""
        return self if self.follows_gradient else replaced(self, known_state=state)

    def after(self, w: Vector, example: Example, rate: Number) -> Vector:
        """The weights that `example` would leave, but for the step's random numbers."""
        if self.follows_gradient:
            return w - rate * self.gradient(w, example)
        return self.update(self.known_state, w, example, jnp.asarray(rate, w.dtype))[0]

    def coordinates(self, w: Vector) -> Vector:
        """The form of w from which a step subtracts its gradient."""
        return w

    def require_weights(self, name: str, w: Any) -> None:
        """Refuse a start or a target, or rows of them, that this student cannot hold."""

    def split(self, w: Vector) -> tuple[Vector, Number]:
        """The entries of w that multiply x, and the intercept or 0."""
        return (w[:-1], w[-1]) if self.intercept else (w, 0)

    def features(self, x: Vector) -> Vector:
        """x, followed by a 1 if there is an intercept."""
        return jnp.append(x, jnp.ones((), x.dtype)) if self.intercept else x

    def require_features(self, name: str, x: Float[Array, "rows features"], w: Vector) -> None:
        """Refuse rows that do not fit the weights."""
        if x.shape[1] + self.intercept != len(w):
            more = " and one for the intercept" if self.intercept else ""
            raise ValueError(
                f"{name} has {x.shape[1]} features, so w0 and target need an entry for each{more}, "
                f"but they have {len(w)}"
            )

    def scores(self, w: Vector, x: Float[Array, "rows features"]) -> Float[Array, "rows"]:
        """⟨w, x⟩ for each row of x, with the intercept."""
        weights, intercept = self.split(w)
        return products(x, weights) + intercept

    def penalty(self, w: Vector) -> Number:
        """λ‖w‖²/2 without the intercept: what weight decay adds to the loss."""
        weights, _ = self.split(w)
        return 0 if self.weight_decay is None else self.weight_decay * dot(weights, weights) / 2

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
        """g = ℓ′(⟨w, x⟩, y)·x + λ·w."""
        x = self.features(example.x)
        gradient = self.slope(dot(w, x), example.y) * x
        return gradient if self.weight_decay is None else gradient + jax.grad(self.penalty)(w)


class SGD(Student):
    """w ← w − η·(g + noise·ξ), where g is the gradient and ξ ~ N(0, I) is new at each step.

    `noise` is the standard deviation of each entry of the gradient, and None draws nothing.
    The other arguments are those of `Student`.

    Example:
        >>> import jax.numpy as jnp
        >>> import fuzzy_teach_jax as ft
        >>> student = ft.students.SGD(lambda prediction, label: (prediction - label) ** 4 / 4)
        >>> example = ft.examples.Example(x=jnp.array([1.0, 0.0]), y=0.0)
        >>> student.after(jnp.array([2.0, 1.0]), example, rate=0.125).tolist()  # g = (8, 0)
        [1.0, 1.0]
    """

    noise: Number | None = eqx.field(default=None, kw_only=True)

    def __init__(
        self,
        loss: Loss,
        activation: Activation | str | None = None,
        noise: Number | None = None,
        *,
        weight_decay: Number | None = None,
        intercept: bool = False,
    ) -> None:
        super().__init__(loss, activation, weight_decay=weight_decay, intercept=intercept)
        self.noise = None if noise is None else checks.number("noise", noise, zero=True)

    @property
    def reducible(self) -> bool:
        return self.noise is None and self.is_plain

    def init(self, w: Vector) -> Vector | None:
        return None if self.noise is None else jnp.zeros_like(w)

    def draw(self, state: Any, key: PRNGKeyArray) -> Any:
        return state if self.noise is None else self.noise * gaussian_like(key, state)

    def update(self, state: Any, w: Vector, example: Example, rate: Scalar) -> tuple[Vector, Any]:
        gradient = self.gradient(w, example)
        if self.noise is None:
            return w - rate * gradient, state
        return w - rate * (gradient + state), jnp.zeros_like(state)


class Optax(Student):
    """w ← w − η·D, where D is what an optax `transform` makes of the gradient.

    Both of optax's conventions work. `optax.adam(1.0)` returns −D, and `optax.scale_by_adam()`
    returns D; the transform's answer to a trial gradient tells which. A learning rate inside
    the transform multiplies η. The other arguments are those of `Student`.
    """

    transform: "optax.GradientTransformation" = eqx.field(static=True, kw_only=True)

    def __init__(
        self,
        loss: Loss,
        transform: "optax.GradientTransformation",
        activation: Activation | str | None = None,
        *,
        weight_decay: Number | None = None,
        intercept: bool = False,
    ) -> None:
        import optax  # not at the top, since it takes most of a second

        if isinstance(transform, optax.MultiSteps):
            transform = transform.gradient_transformation()
        if not isinstance(transform, optax.GradientTransformation):
            raise ValueError(
                f"transform must be an optax transform, such as optax.adam(1.0), not {transform!r}"
            )
        super().__init__(loss, activation, weight_decay=weight_decay, intercept=intercept)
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
        def objective(w: Vector) -> Scalar:
            return self.loss_at(dot(w, self.features(example.x)), example.y) + self.penalty(w)

        sign, inner = state
        step, inner = self._transformed(inner, w, self.gradient(w, example), objective)
        return w + rate * sign * step, (sign, inner)

    def _transformed(
        self, state: Any, w: Vector, gradient: Vector, objective: Callable[[Vector], Scalar]
    ) -> tuple[Vector, Any]:
        import optax

        update = optax.with_extra_args_support(self.transform).update
        return update(gradient, state, w, value=objective(w), grad=gradient, value_fn=objective)


class Mirror(Student):
    """Mirror descent: ∇F(w⁺) = ∇F(w) − η·g, and then the Bregman projection onto the set.

    With Δ = ∇F(w) − ∇F(w*), the example x = γΔ leaves Δ⁺ = (1 − ηq)Δ unless the projection acts.
    So for this student a `Ray` runs along Δ, and its factors are those of ‖Δ‖.
    """

    geometry: Geometry = eqx.field(kw_only=True)

    def __init__(
        self, loss: Loss, geometry: Geometry, activation: Activation | str | None = None
    ) -> None:
        super().__init__(loss, activation)
        self.geometry = checks.part("geometry", geometry, Geometry)

    def coordinates(self, w: Vector) -> Vector:
        return self.geometry.tangent(self.geometry.to_dual(w))

    def require_weights(self, name: str, w: Any) -> None:
        self.geometry.require_inside(name, w)

    def init(self, w: Vector) -> Vector:
        """∇F(w), which is kept because it can hold what w rounds to 0."""
        return self.geometry.to_dual(w)

    def update(self, state: Any, w: Vector, example: Example, rate: Scalar) -> tuple[Vector, Any]:
        return self.geometry.step(state, -rate * self.gradient(w, example))
