"""Learners that predict a sign, see the label, and update. Each is written for one example."""

import abc
import math
from typing import Any, ClassVar

import jax.numpy as jnp
from jaxtyping import Array, Bool, PRNGKeyArray

from ..core import checks
from ..core.checks import Number, Scalar
from ..core.parts import Part, declaration
from ..core.vectors import Vector, dot, epsilon
from .margins import checked_margin, inverse_square


class Learner(Part):
    """The base class of online learners, which predict +1 if their score is above 0, and else −1.

    A subclass supplies `update`, and may override any other method. The state is any pytree of
    arrays with fixed shapes. By default it is the weight vector, which starts at 0.
    """

    norm: ClassVar[int | None] = None
    """The norm, 1 or 2, that bounds the separator in `mistake_bound`; None if there is no bound."""
    reads_every_entry: ClassVar[bool] = declaration(False, "score", "weights")
    """Whether a NaN or an infinity anywhere in x is sure to show in `score`."""

    def init(self, zeros: Vector, key: PRNGKeyArray) -> Any:
        """Return the learner's first state.

        Args:
            zeros: a vector of zeros with the shape and precision of an instance.
            key: a random key, new for each run.
        """
        return zeros

    def weights(self, state: Any) -> Any:
        """Return the weights that a state stands for. By default that is the state itself."""
        return state

    def score(self, state: Any, x: Vector, key: PRNGKeyArray) -> Scalar:
        """Return the number whose sign is the prediction. By default it is ⟨w, x⟩.

        Args:
            state: what `init` or the last `update` returned.
            x: the instance.
            key: a random key, new for each run and round.
        """
        return dot(self.weights(state), x)

    def updates_on(self, score: Scalar, y: Scalar) -> Bool[Array, ""] | bool:
        """Say whether to update in a round with this `score` and the label `y`.

        By default the learner updates if y·score ≤ 0. A tie counts, or w = 0 would never move.
        """
        return y * score <= 0

    @abc.abstractmethod
    def update(self, state: Any, x: Vector, y: Scalar, key: PRNGKeyArray) -> Any:
        """Return the state after learning from one example, with the same shapes.

        Args:
            state: what `init` or the last `update` returned.
            x: the instance.
            y: its label, −1 or +1.
            key: a random key, new for each run and round.
        """

    def mistake_bound(self, dim: int, margin: float) -> float:
        """Return the most updates on any separable sequence, or NaN if that is unknown.

        Args:
            dim: the dimension of the instances.
            margin: the γ for which every example has y⟨w*, x⟩ ≥ γ.
        """
        return math.nan


class Perceptron(Learner):
    """The perceptron, which updates w ← w + y·x whenever y⟨w, x⟩ ≤ 0.

    If the instances and the separator have ℓ2 norm at most 1 and the margin is γ, it updates at
    most 1/γ² times.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> ft.online.Perceptron().mistake_bound(dim=10, margin=0.25)
        16.0
    """

    norm: ClassVar[int | None] = 2
    reads_every_entry = True

    def update(self, state: Vector, x: Vector, y: Scalar, key: PRNGKeyArray) -> Vector:
        return state + y * x

    def mistake_bound(self, dim: int, margin: float) -> float:
        gamma = float(checked_margin(margin))
        # Rounding must not take the bound below ⌊1/γ²⌋.
        return max(1 / gamma / gamma, float(inverse_square(gamma)))


class Winnow(Learner):
    """Winnow, which updates θ ← θ + η·y·x and has the weights wᵢ = sinh θᵢ / Σ cosh θⱼ.

    If ‖x‖∞ ≤ 1, the separator has ℓ1 norm at most 1 and η is the margin γ, it updates at most
    2·ln(2d)/γ² times. Its state is θ/η = Σ y·x, which is exact for whole numbers and lets a weight
    that underflows come back.

    Args:
        margin: the margin in (0, 1] that the learner expects, which is its step size η.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> round(ft.online.Winnow(0.25).mistake_bound(dim=256, margin=0.25))
        200
    """

    margin: Number
    norm: ClassVar[int | None] = 1
    reads_every_entry = True

    def __init__(self, margin: Number) -> None:
        self.margin = checked_margin(margin)

    def weights(self, state: Vector) -> Vector:
        theta = self.margin * state
        shift = jnp.max(jnp.abs(theta))
        return _sinh(theta, shift) / jnp.sum(jnp.exp(theta - shift) + jnp.exp(-theta - shift)) * 2

    def score(self, state: Vector, x: Vector, key: PRNGKeyArray) -> Scalar:
        """Return ⟨w, x⟩ times a positive number that keeps the weights from overflowing."""
        theta = jnp.where(x == 0, 0, self.margin * state)
        terms = _sinh(theta, jnp.max(jnp.abs(theta))) * x
        # Ties are common on ±1 instances, and the order of the sum must not decide them.
        rounding = 4 * epsilon(x) * jnp.sum(jnp.abs(terms))
        return jnp.where(jnp.abs(jnp.sum(terms)) < rounding, 0, jnp.sum(terms))

    def update(self, state: Vector, x: Vector, y: Scalar, key: PRNGKeyArray) -> Vector:
        return state + y * x

    def mistake_bound(self, dim: int, margin: float) -> float:
        """Return ln(2d)/(ηγ − η²/2) for the margin γ, or NaN unless η < 2γ."""
        eta, gamma = float(self.margin), float(checked_margin(margin))
        if eta >= 2 * gamma:
            return math.nan
        return math.log(2 * checks.count("dim", dim, least=1)) / eta / (gamma - eta / 2)


def _sinh(theta: Vector, shift: Scalar) -> Vector:
    """Return sinh(θ)·exp(−shift), with no overflow for large θ and no cancellation for small."""
    size = jnp.abs(theta)
    return jnp.sign(theta) * jnp.exp(size - shift) * -jnp.expm1(-2 * size) / 2
