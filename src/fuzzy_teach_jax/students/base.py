"""The base class of students, which combines a model, a loss and an update rule."""

import abc
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ..core import checks
from ..core.checks import Number, Scalar
from ..core.gradients import by_reverse_mode, has_forward_mode
from ..core.parts import Reducible, as_pytree, declaration, replaced
from ..core.tracing import traced_once
from ..core.vectors import Vector, dot
from ..losses import Loss, formula_of, takes_signs
from ..models.base import Activation, Model, Predictor, activation_from
from ..models.neuron import Neuron
from .contracts import require_shape
from .example import Example
from .outputs import loss_on

_SLOPE = ("slope", "predict", "loss_at")


class Student(Reducible):
    """The base class of students: a model, a loss and an update rule.

    A subclass supplies `update`, and may keep a state that `init` starts. It is written for one
    student, and the library batches it. The built-in teachers choose their examples by trying its
    `update`. They are far faster if it can declare `follows_gradient = True`.

    Args:
        loss: a loss from `ft.losses`, or any function `f(prediction, label)` of two scalars that is
            written with `jax.numpy`. With a `model`, it takes the outputs and the label.
        activation: the activation σ that makes the student a perceptron: a name in `ACTIVATIONS`,
            or any function of one scalar. None is the identity.
        weight_decay: the λ that adds λ·w to every gradient, except for intercepts and biases.
        intercept: whether the last entry of w is added to the score, so that x has one entry fewer
            than w.
        model: a function f(w, x) from `ft.models`, in place of the paper's σ(⟨w, x⟩). It cannot be
            combined with `activation` or `intercept`.

    Example:
        >>> import jax.numpy as jnp
        >>> import fuzzy_teach_jax as ft
        >>> class SignDescent(ft.students.Student):
        ...     def update(self, state, w, example, rate):
        ...         return w - rate * jnp.sign(self.gradient(w, example)), state
        >>> example = ft.examples.Example(x=jnp.array([1.0, 0.0]), y=0.0)
        >>> SignDescent(ft.losses.squared).after(jnp.array([2.0, 1.0]), example, 0.5).tolist()
        [1.5, 1.0]
    """

    loss: Loss
    activation: Activation | None
    weight_decay: Number | None = eqx.field(default=None, kw_only=True)
    intercept: bool = eqx.field(default=False, kw_only=True, static=True)
    model: Model | None = eqx.field(default=None, kw_only=True)
    known_state: Any = eqx.field(default=None, kw_only=True, repr=False)
    """The student's present state, which is set before a teacher sees it so that `after` works."""

    follows_gradient: ClassVar[bool] = declaration(False, "update", "gradient")
    """Whether the step is −η·g, apart from noise. With no model, g = ℓ′·x + λ·w."""
    reads_only_gradient: ClassVar[bool] = declaration(False, "update", "gradient", "after")
    """Whether the step depends on an example only by its gradient, as `after_gradient` assumes."""
    has_usual_gradient: ClassVar[bool] = declaration(True, "gradient")
    """Whether `gradient` is this class's, which also takes a mini-batch."""
    is_mirror: ClassVar[bool] = declaration(False, "update", "gradient", "coordinates", *_SLOPE)
    """Whether the step subtracts η·ℓ′·x from the `coordinates` of w."""
    has_usual_slope: ClassVar[bool] = declaration(True, *_SLOPE)
    """Whether `slope` is the derivative of `loss` through `activation`, as closed forms assume."""
    is_deterministic: ClassVar[Any] = declaration(True, "draw")
    """Whether the step is free of random numbers."""

    def __init__(
        self,
        loss: Loss,
        activation: Activation | str | None = None,
        *,
        weight_decay: Number | None = None,
        intercept: bool = False,
        model: Model | None = None,
    ) -> None:
        if model is not None and (activation is not None or intercept):
            raise ValueError(
                "a student with a model takes no activation or intercept; they belong to the "
                "model, as in Linear(features, outputs, intercept=True) or MLP(widths, activation)"
            )
        if not isinstance(model, Model | None):
            raise ValueError(
                f"model must be an instance of ft.models.Model, not a {type(model).__name__}; "
                "wrap a function or a network of your own in ft.models.Function(apply, like)"
            )
        self.model = model
        self.loss = as_pytree("loss", loss)
        self.activation = None if activation is None else activation_from(activation)
        if weight_decay is not None:
            weight_decay = checks.number("weight_decay", weight_decay, zero=True)
        decays = checks.is_traced(weight_decay) or weight_decay
        self.weight_decay = weight_decay if decays else None
        self.intercept = checks.flag("intercept", intercept)
        self.known_state = None

    @property
    def predictor(self) -> Predictor:
        """The function f(w, x): the student's `model`, or else the paper's σ(⟨w, x⟩)."""
        return self._neuron if self.model is None else self.model

    @property
    def has_one_score(self) -> bool:
        """Whether it sees x only through the score ⟨w, x⟩, so that its gradient is along x."""
        return self.model is None

    def require_one_score(self, asker: str, instead: str = "a Pool or a Ball") -> None:
        """Refuse a student with a model, naming the `asker` and what to use `instead`."""
        if not self.has_one_score:
            raise ValueError(
                f"{asker} needs a student with one score ⟨w, x⟩, but this one has the model "
                f"{self.model!r}" + (instead and f"; use {instead}")
            )

    @property
    def _neuron(self) -> Neuron:
        self.require_one_score("this use of the student", "its model's predict(w, x)")
        return Neuron(self.activation, self.intercept)

    @property
    def is_plain(self) -> bool:
        """Whether the step is −η·ℓ′·x, apart from noise. The guarantees are for such students."""
        return self.only_descends and self.has_one_score and not self.intercept

    @property
    def only_descends(self) -> bool:
        """Whether the step is −η times the gradient of the loss alone, apart from noise."""
        return self.follows_gradient and self.weight_decay is None

    @property
    def gradient_variance(self) -> Number:
        """The variance of the noise in each entry of its gradient, for a teacher's filter."""
        return 0.0

    @property
    def closed_form_name(self) -> str | None:
        """The name of the closed form that gives this student's best example, if one does."""
        is_bare = self.has_usual_slope and self.activation is None
        return formula_of(self.loss) if is_bare else None

    @property
    def needs_signs(self) -> bool:
        """Whether its loss is one of the margin, whose labels are −1 and +1."""
        return takes_signs(self.loss)

    def init(self, w: Vector) -> Any:
        """Return the student's state at the starting weights w. By default it is None."""
        return None

    def draw(self, state: Any, key: PRNGKeyArray) -> Any:
        """Return the state with this step's random numbers in it, drawn from `key`.

        It is called before `update`, so that an adversary tries its rates on the very step that
        will be taken.
        """
        return state

    @abc.abstractmethod
    def update(self, state: Any, w: Vector, example: Example, rate: Scalar) -> tuple[Vector, Any]:
        """Take one step of learning.

        Args:
            state: what `init`, `draw` or the last step returned.
            w: the weights before the step.
            example: the example shown, with its `x` and `y`.
            rate: this step's learning rate η.

        Returns:
            The new weights, and the new state with the same shapes as the old.
        """

    def in_state(self, state: Any) -> "Student":
        """Return this student in that `state`, so that a teacher can try its step by `after`."""
        return self if self.follows_gradient else replaced(self, known_state=state)

    def without_noise(self) -> "Student":
        """Return a student with the same slope, but none of the numbers that only its draws use."""
        return self

    def after(self, w: Vector, example: Example, rate: Number) -> Vector:
        """Return what w would become after `example` at that `rate`, apart from any noise."""
        if self.follows_gradient:
            return w - rate * self.mean_gradient(w, example)
        return self.update(self.known_state, w, example, jnp.asarray(rate, w.dtype))[0]

    def after_gradient(self, w: Vector, gradient: Vector, rate: Scalar) -> Vector:
        """Return `after` for an example with this gradient. See `reads_only_gradient`."""
        raise NotImplementedError

    def coordinates(self, w: Vector) -> Vector:
        """Return w in the coordinates in which a step subtracts the gradient."""
        return w

    def require_weights(self, name: str, w: Any) -> None:
        """Refuse a start or a target, or rows of them, that this student cannot hold."""
        if self.model is not None:
            self.model.require_weights(name, w)

    def split(self, w: Vector) -> tuple[Vector, Number]:
        """Return the entries of w that multiply x, and the intercept or 0."""
        return self._neuron.split(w)

    def features(self, x: Vector) -> Vector:
        """Return x, followed by a 1 if there is an intercept."""
        return self._neuron.features(x)

    def input_shape(self, w: Vector) -> tuple[int, ...]:
        """Return the shape of one x."""
        return self.split(w)[0].shape if self.model is None else self.model.input_shape

    def require_features(self, name: str, x: Float[Array, "rows *features"], w: Vector) -> None:
        """Refuse rows that do not fit the weights."""
        self.predictor.require_rows(name, x.shape[1:], w)

    def scores(self, w: Vector, x: Float[Array, "rows *features"]) -> Float[Array, "rows *outputs"]:
        """Return each row's score ⟨w, x⟩ with the intercept, or else the model's outputs."""
        if self.has_one_score:
            return self._neuron.scores(w, x)
        return jax.vmap(lambda x: self.predictor.predict(w, x))(jnp.asarray(x))

    def penalty(self, w: Vector) -> Number:
        """Return λ‖w‖²/2 without intercepts and biases, which weight decay adds to the loss."""
        if self.weight_decay is None:
            return 0
        weights = self.predictor.decayed(w)
        return self.weight_decay * dot(weights, weights) / 2

    def predict(self, score: Scalar) -> Scalar:
        """Return the prediction σ(score)."""
        return Neuron(self.activation, self.intercept).activate(score)

    def loss_at(self, score: Float[Array, "*outputs"], label: Any) -> Scalar:
        """Return ℓ(σ(score), label), or with a model ℓ(outputs, label)."""
        label = jnp.asarray(label, score.dtype)
        if self.has_one_score:
            return _loss(self, score, label)
        return loss_on(self.loss, self.predict(score), label)

    def slope(self, score: Float[Array, "*outputs"], label: Any) -> Float[Array, "*outputs"]:
        """Return ℓ′, the derivative in `score` of the loss for this `label`.

        With a model, `score` holds the outputs and the result is the gradient in them.
        """
        if self.has_one_score:
            return _slope(self, score, jnp.asarray(label, score.dtype))
        return jax.grad(lambda outputs: self.loss_at(outputs, label))(score)

    def objective(self, w: Vector, example: Example) -> Scalar:
        """Return the loss of an example, or the mean over a mini-batch, plus the `penalty`."""

        def loss(x: Array, y: Any) -> Scalar:
            if self.has_one_score:
                return self.loss_at(dot(w, self.features(x)), y)
            return self.loss_at(self.predictor.predict(w, x), y)

        return _averaged(loss, example, self._is_batch(w, example)) + self.penalty(w)

    def gradient(self, w: Vector, example: Example) -> Vector:
        """Return the gradient g in w of the `objective` on an `example` or a mini-batch.

        With no model, g = ℓ′(⟨w, x⟩, y)·x + λ·w.
        """

        def of_loss(x: Vector, y: Any) -> Vector:
            x = self.features(x)
            return self.slope(dot(w, x), y) * x

        if self.has_one_score:
            gradient = _averaged(of_loss, example, self._is_batch(w, example))
        else:
            scores, pullback = jax.vjp(lambda w: self._outputs(w, example), w)
            if self._is_batch(w, example):
                (gradient,) = pullback(jax.vmap(self.slope)(scores, example.y) / len(scores))
            else:
                (gradient,) = pullback(self.slope(scores, example.y))
        return gradient if self.weight_decay is None else gradient + jax.grad(self.penalty)(w)

    def mean_gradient(self, w: Vector, example: Example) -> Vector:
        """Return the mean `gradient`. One that a subclass overrides sees one example at a time."""
        if self.has_usual_gradient or not example.is_batch:
            return self.gradient(w, example)
        return _averaged(lambda x, y: self.gradient(w, Example(x, y)), example, True)

    def _outputs(self, w: Vector, example: Example) -> Array:
        if self._is_batch(w, example):
            return self.scores(w, example.x)
        return self.predictor.predict(w, example.x)

    def _is_batch(self, w: Vector, example: Example) -> bool:
        """Say whether `example` is a mini-batch, and refuse shapes that broadcasting would hide."""
        x, y, rank = jnp.shape(example.x), jnp.shape(example.y), self.predictor.input_rank
        is_batch = example.is_batch or (rank is not None and len(x) == rank + 1 and bool(y))
        if is_batch and x[:1] != y[:1]:
            raise ValueError(f"a mini-batch has an x of shape {x}, but a y of shape {y}")
        if self.has_one_score:
            require_shape("the teacher's x", x, x[:is_batch] + self.input_shape(w))
            require_shape("the teacher's y", y, x[:is_batch])
        return is_batch


def _averaged(function: Callable[[Array, Any], Array], example: Example, is_batch: bool) -> Array:
    if not is_batch:
        return function(example.x, example.y)
    return jnp.mean(jax.vmap(function)(jnp.asarray(example.x), jnp.asarray(example.y)), axis=0)


def _composed(student: Student, score: Scalar, label: Scalar) -> Scalar:
    return student.loss(student.predict(score), label)


@traced_once
def _loss(student: Student, score: Scalar, label: Scalar) -> Scalar:
    if has_forward_mode(loss := partial(_composed, student), score, label):
        return loss(score, label)
    return by_reverse_mode(loss, score, label)


@traced_once
def _slope(student: Student, score: Scalar, label: Scalar) -> Scalar:
    # In forward mode, a NaN in a `where` branch that is not taken cannot leak into the slope.
    if has_forward_mode(loss := partial(_composed, student, label=label), score):
        return jax.jvp(loss, (score,), (jnp.ones_like(score),))[1].astype(score.dtype)
    return by_reverse_mode(jax.grad(loss), score)
