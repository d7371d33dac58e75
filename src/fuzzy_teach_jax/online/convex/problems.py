"""Loss sequences, and statistical problems whose true risk is known.

The built-in ones scale their data to the geometry, so each suits every bounded one.
"""

from abc import abstractmethod
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, UInt32

from ... import losses
from ...core.checks import Number, Scalar
from ...core.parts import Part
from ...core.vectors import Vector, dot
from ...engine.draws import Index, threefry
from ...geometry import Geometry
from .bounds import spread

Row = tuple[Vector, Scalar]


class LossSequence(Part):
    """The base class of random sequences of convex losses, for `regret_experiment`.

    A subclass supplies `draw`, `loss` and `lipschitz`. Their argument `centre` is the centre of the
    geometry's set, and gives the dimension and the precision.
    """

    @abstractmethod
    def draw(self, geometry: Geometry, centre: Vector, key: PRNGKeyArray, t: Index) -> Any:
        """Return the datum of one round, which may be any pytree.

        Args:
            geometry: the geometry of the experiment, whose set is W.
            centre: the centre of W, which gives the dimension and the precision.
            key: a random key, new for each run and round.
            t: the index of the round.
        """

    @abstractmethod
    def loss(self, w: Vector, datum: Any) -> Scalar:
        """Return the loss of w on a datum. It must be convex in w."""

    @abstractmethod
    def lipschitz(self, geometry: Geometry, centre: Vector) -> Number:
        """Return G, a bound on the dual norm of every gradient on W.

        Args:
            geometry: the geometry of the experiment, whose set is W.
            centre: the centre of W, which gives the dimension and the precision.
        """


class Problem(LossSequence):
    """The base class of learning problems whose true risk is known, for `erm_experiment`.

    Its data are independent draws from one distribution, so `draw` must ignore t. A subclass
    supplies `excess_risk` as well as the methods of `LossSequence`.
    """

    @abstractmethod
    def excess_risk(self, geometry: Geometry, centre: Vector, w: Vector) -> Scalar:
        """Return the expected loss of w, minus the least expected loss on W.

        Args:
            geometry: the geometry of the experiment, whose set is W.
            centre: the centre of W, which gives the dimension and the precision.
            w: the weights to judge.
        """


class _Linear(LossSequence):
    def loss(self, w: Vector, datum: Vector) -> Scalar:
        return dot(w, datum)

    def lipschitz(self, geometry: Geometry, centre: Vector) -> Number:
        return 1.0


class Coins(_Linear):
    """The loss ⟨w, x⟩ with a fair random sign in each entry of x, which no learner can foresee."""

    def draw(self, geometry: Geometry, centre: Vector, key: PRNGKeyArray, t: Index) -> Vector:
        return _signs(geometry, _uniform(key, len(centre)) < 0.5, centre)


class Alternating(_Linear):
    """The losses w₁, −w₁, w₁, …, on which following the leader fails."""

    def draw(self, geometry: Geometry, centre: Vector, key: PRNGKeyArray, t: Index) -> Vector:
        return jnp.where(jnp.mod(t, 2) == 0, 1, -1) * _axis(geometry, 0, centre)


class BiasedCoins(_Linear, Problem):
    """Like `Coins`, but the chance of +1 rises evenly from 0.4 in the first entry to 0.6."""

    def draw(self, geometry: Geometry, centre: Vector, key: PRNGKeyArray, t: Index) -> Vector:
        return _signs(geometry, _uniform(key, len(centre)) < self._chances(centre), centre)

    def excess_risk(self, geometry: Geometry, centre: Vector, w: Vector) -> Scalar:
        mean = (2 * self._chances(centre) - 1) / geometry.dual_norm(jnp.ones_like(w))
        return dot(mean, w) + geometry.domain.support(-mean)

    def _chances(self, centre: Vector) -> Vector:
        return jnp.linspace(0.4, 0.6, len(centre), dtype=centre.dtype)


class Squared(Problem):
    """Least squares on fair signs x, with y = ⟨w*, x⟩ plus uniform noise."""

    def draw(self, geometry: Geometry, centre: Vector, key: PRNGKeyArray, t: Index) -> Row:
        u = _uniform(key, 1 + len(centre))
        x = _signs(geometry, u[1:] < 0.5, centre)
        return x, dot(_target(geometry, centre), x) + _noise(geometry, centre) * (2 * u[0] - 1)

    def loss(self, w: Vector, datum: Row) -> Scalar:
        return losses.squared(dot(w, datum[0]), datum[1])

    def lipschitz(self, geometry: Geometry, centre: Vector) -> Number:
        # w is within the spread of the centre, and w* within half of it.
        return 1.5 * spread(geometry, len(centre)) + _noise(geometry, centre)

    def excess_risk(self, geometry: Geometry, centre: Vector, w: Vector) -> Scalar:
        miss = (w - _target(geometry, centre)) / geometry.dual_norm(jnp.ones_like(w))
        return dot(miss, miss) / 2


class Absolute(Problem):
    """The absolute loss on a random axis x, with y = ⟨w*, x⟩ plus uniform noise."""

    def draw(self, geometry: Geometry, centre: Vector, key: PRNGKeyArray, t: Index) -> Row:
        u = _uniform(key, 2)
        x = _axis(geometry, (u[1] * len(centre)).astype(jnp.int32), centre)
        return x, dot(_target(geometry, centre), x) + _noise(geometry, centre) * (2 * u[0] - 1)

    def loss(self, w: Vector, datum: Row) -> Scalar:
        return losses.absolute(dot(w, datum[0]), datum[1])

    def lipschitz(self, geometry: Geometry, centre: Vector) -> Number:
        return 1.0

    def excess_risk(self, geometry: Geometry, centre: Vector, w: Vector) -> Scalar:
        delta, noise = w - _target(geometry, centre), _noise(geometry, centre)
        miss = jax.lax.map(
            lambda j: jnp.abs(dot(delta, _axis(geometry, j, centre))), jnp.arange(len(w))
        )
        return jnp.mean(jnp.where(miss < noise, miss**2 / (2 * noise), miss - noise / 2))


class Hinge(LossSequence):
    """The hinge loss on fair signs x, labelled by the first, with a tenth of the labels flipped."""

    def draw(self, geometry: Geometry, centre: Vector, key: PRNGKeyArray, t: Index) -> Row:
        u = _uniform(key, 1 + len(centre))
        x = _signs(geometry, u[1:] < 0.5, centre)
        return x, jnp.where(u[0] < 0.1, -1, 1) * jnp.sign(x[0])

    def loss(self, w: Vector, datum: Row) -> Scalar:
        return losses.hinge(dot(w, datum[0]), datum[1])

    def lipschitz(self, geometry: Geometry, centre: Vector) -> Number:
        return 1.0


def random_words(key: PRNGKeyArray, count: int) -> UInt32[Array, "count"]:
    """Return random bits. `jax.random` takes over a second longer to compile in a batch."""
    data = jax.random.key_data(key)
    return threefry((data[0], data[-1]), 0, jnp.arange(count))[0]


def _uniform(key: PRNGKeyArray, count: int) -> Float[Array, "count"]:
    """Draw from [0, 1) in float32, so that both precisions see the same numbers."""
    return (random_words(key, count) >> 8).astype(jnp.float32) * 2.0**-24


def _signs(geometry: Geometry, positive: Array, centre: Vector) -> Vector:
    return jnp.where(positive, 1, -1) / geometry.dual_norm(jnp.ones_like(centre))


def _axis(geometry: Geometry, j: Index, centre: Vector) -> Vector:
    axis = jax.nn.one_hot(j, len(centre), dtype=centre.dtype)
    return axis / geometry.dual_norm(axis)


def _target(geometry: Geometry, centre: Vector) -> Vector:
    """Return w*, which lies halfway from the centre to W's extreme point along the first axis."""
    return (centre + geometry.domain.extreme(_axis(geometry, 0, centre))) / 2


def _noise(geometry: Geometry, centre: Vector) -> Number:
    return spread(geometry, len(centre)) / 4


PROBLEMS: dict[str, Problem] = {
    "biased_coins": BiasedCoins(),
    "squared": Squared(),
    "absolute": Absolute(),
}
"""The built-in problems with a known risk, by name. Each x has dual norm 1.

- `"biased_coins"`: ⟨w, x⟩ on random signs, whose chances of +1 run from 0.4 to 0.6.
- `"squared"`: least squares on random signs, with uniform noise in the labels.
- `"absolute"`: the absolute loss on a random axis, with uniform noise in the labels.
"""
SEQUENCES: dict[str, LossSequence] = {
    "coins": Coins(),
    "alternating": Alternating(),
    "hinge": Hinge(),
    **PROBLEMS,
}
"""The built-in sequences of losses, by name. They are those of `PROBLEMS`, and these:

- `"coins"`: ⟨w, x⟩ on fair random signs.
- `"alternating"`: the losses w₁, −w₁, w₁, and so on.
- `"hinge"`: the hinge loss on random signs, labelled by the first, with a tenth flipped.
"""
