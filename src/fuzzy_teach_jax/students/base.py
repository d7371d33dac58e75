"""What every student provides, and what an example is."""

import abc
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ..core import checks
from ..core.checks import Number, Scalar
from ..core.gradients import by_reverse_mode, has_forward_mode
from ..core.parts import Reducible, as_pytree, declaration, replaced
from ..core.tracing import traced_once
from ..core.vectors import Vector, dot, products
from ..losses import Loss, formula_of

Activation = Callable[[Scalar], Scalar]

ACTIVATIONS: dict[str, Activation] = {
    "sigmoid": jax.nn.sigmoid,
    "tanh": jnp.tanh,
    "relu": jax.nn.relu,
    "leaky_relu": jax.nn.leaky_relu,
}
"""The activations that may be given by name."""

_SLOPE = ("slope", "predict", "loss_at")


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

    follows_gradient: ClassVar[bool] = declaration(False, "update", "gradient")
    """Whether the step is −η·(ℓ′·x + λ·w), but for noise."""
    is_mirror: ClassVar[bool] = declaration(False, "update", "gradient", "coordinates", *_SLOPE)
    """Whether the step subtracts η·ℓ′·x from the `coordinates` of w."""
    has_usual_slope: ClassVar[bool] = declaration(True, *_SLOPE)
    """Whether ℓ′ is the derivative of `loss` through `activation`, as closed forms assume."""
    is_deterministic: ClassVar[Any] = declaration(True, "draw")
    """Whether its step has no random numbers in it."""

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
    def is_plain(self) -> bool:
        """Whether the step is −η·ℓ′·x, but for noise. The guarantees are for such students."""
        return self.follows_gradient and self.weight_decay is None and not self.intercept

    @property
    def closed_form_name(self) -> str | None:
        """The name of the closed form that gives this student's best example, if one does."""
        is_bare = self.has_usual_slope and self.activation is None
        return formula_of(self.loss) if is_bare else None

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

    def without_noise(self) -> "Student":
        """A student with the same slope, less any numbers that only its draws depend on."""
        return self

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
        return _loss(self, score, jnp.asarray(label, score.dtype))

    def slope(self, score: Scalar, label: Number) -> Scalar:
        """The derivative of ℓ(σ(score), label) in the score ⟨w, x⟩."""
        return _slope(self, score, jnp.asarray(label, score.dtype))

    def gradient(self, w: Vector, example: Example) -> Vector:
        """g = ℓ′(⟨w, x⟩, y)·x + λ·w."""
        x = self.features(example.x)
        gradient = self.slope(dot(w, x), example.y) * x
        return gradient if self.weight_decay is None else gradient + jax.grad(self.penalty)(w)


def _composed(student: Student, score: Scalar, label: Scalar) -> Scalar:
    return student.loss(student.predict(score), label)


@traced_once
def _loss(student: Student, score: Scalar, label: Scalar) -> Scalar:
    if has_forward_mode(loss := partial(_composed, student), score, label):
        return loss(score, label)
    return by_reverse_mode(loss, score, label)


@traced_once
def _slope(student: Student, score: Scalar, label: Scalar) -> Scalar:
    # Forward mode, because a NaN in a `where` branch that is not taken cannot leak into it.
    if has_forward_mode(loss := partial(_composed, student, label=label), score):
        return jax.jvp(loss, (score,), (jnp.ones_like(score),))[1].astype(score.dtype)
    return by_reverse_mode(jax.grad(loss), score)
