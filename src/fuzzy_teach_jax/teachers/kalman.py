"""A Gaussian belief about w, for a teacher who gets one noisy answer after each example.

The student moves to w − η·g(w), where η is unknown. That adds the process noise Var(η)·ggᵀ. The
slope ℓ′ is replaced by its regression line under the belief, which also serves where ℓ′ jumps.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ..core.checks import Number, Scalar
from ..core.vectors import Vector, dot, epsilon, nonzero, norm, polar, products
from ..observations import Exam
from ..students import Student

Matrix = Float[Array, "d d"]

# Gauss–Hermite quadrature for a standard normal variable.
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(8)
_WEIGHTS = _WEIGHTS / _WEIGHTS.sum()


class Belief(NamedTuple):
    """w ~ N(mean, covariance)."""

    mean: Vector
    covariance: Matrix


class Prediction(NamedTuple):
    """w ~ N(mean, covariance + vvᵀ), before the answer that tells the rate.

    v = sd(η)·g is kept apart because vvᵀ can be so large that the sum would round the rest away.
    """

    mean: Vector
    covariance: Matrix
    v: Vector


def examined(exam: Exam, noise: Number) -> Belief:
    """Return the belief after one question along each axis."""
    mean = exam.on_axes()
    return Belief(mean, noise**2 * jnp.eye(len(mean), dtype=mean.dtype))


def predicted(
    belief: Belief,
    student: Student,
    x: Float[Array, "size d"],
    y: Float[Array, "size"],
    rate_mean: Scalar,
    rate_variance: Scalar,
) -> Prediction:
    """Return the belief about w⁺. The rows of `x` include the 1 that an intercept adds."""
    mean, covariance = belief
    spreads = jnp.sum(_times(x, covariance) * x, axis=1)
    slopes, curvatures, residuals = jax.vmap(lambda *of: _regression(student, *of))(
        products(x, mean), spreads, y
    )
    gradient, decay = products(x.T, slopes) / len(x), jnp.zeros_like(mean)
    if student.weight_decay is not None:
        decay = jax.grad(student.penalty)(jnp.ones_like(mean))
        gradient += decay * mean

    def by_jacobian(matrix: Matrix) -> Matrix:
        """Return J·matrix, where J = ∂g/∂w has a low rank but for the decay."""
        return _times(x.T * curvatures[None] / len(x), _times(x, matrix)) + decay[:, None] * matrix

    # The covariance of (I − ηJ)·(w − mean), and that of what the regression lines leave out.
    once, mean_square = by_jacobian(covariance), rate_mean**2 + rate_variance
    left_out = _times(x.T * residuals[None] / len(x) ** 2, x)
    covariance += mean_square * (by_jacobian(once.T) + left_out) - rate_mean * (once + once.T)
    # Rounding and a noisy gradient move w in every direction.
    drift = (epsilon(mean) * (norm(mean) + rate_mean * norm(gradient))) ** 2 / len(mean)
    drift += mean_square * student.gradient_variance
    covariance += drift * jnp.eye(len(mean), dtype=mean.dtype)
    return Prediction(mean - rate_mean * gradient, covariance, _root(rate_variance) * gradient)


def best_question(prediction: Prediction) -> Vector:
    """Return the direction of the last step or an axis, whichever the belief is least sure of."""
    _, covariance, v = prediction
    length, along = polar(v)
    on_axes = jnp.diagonal(covariance) + v * v
    variance = dot(along, products(covariance, along)) + length**2
    return jnp.where(variance > jnp.max(on_axes), along, _axis_of_largest(on_axes))


def corrected(prediction: Prediction, u: Vector, answer: Scalar, noise: Number) -> Belief:
    """Return the belief after the `answer` ⟨w, u⟩ + noise·ξ to the unit question u."""
    mean, covariance, v = prediction
    shared = products(covariance, u) + v * dot(v, u)
    variance = dot(shared, u) + noise**2
    gain = jnp.where(variance > 0, shared / nonzero(variance), u)

    def kept(matrix: Matrix) -> Matrix:
        """Return matrix·(I − gain·uᵀ)ᵀ."""
        return matrix - jnp.outer(products(matrix, u), gain)

    # Joseph's form is a sum of squares, so it stays positive where the usual one would cancel.
    v = v - gain * dot(u, v)
    covariance = kept(kept(covariance).T) + jnp.outer(v, v) + noise**2 * jnp.outer(gain, gain)
    return Belief(mean + gain * (answer - dot(mean, u)), (covariance + covariance.T) / 2)


def off_target(belief: Belief, target: Vector) -> Vector:
    """Return the mean, moved along the least certain axis if only rounding parts it from w*.

    There is no example for w = w*. Yet with a truthful label, an example along that axis still
    shrinks whatever error the student really has there.
    """
    mean, covariance = belief
    least = 32 * epsilon(mean) * norm(target)
    moved = target + least * _axis_of_largest(jnp.diagonal(covariance))
    return jnp.where(norm(mean - target) < least, moved, mean)


def _axis_of_largest(values: Vector) -> Vector:
    return (jnp.arange(len(values)) == jnp.argmax(values)).astype(values.dtype)


def _regression(
    student: Student, score: Scalar, variance: Scalar, y: Scalar
) -> tuple[Scalar, Scalar, Scalar]:
    """Return the mean of ℓ′ over a Gaussian score, its regression slope, and the variance left."""
    nodes, weights = (jnp.asarray(one, score.dtype) for one in (_NODES, _WEIGHTS))
    spread, centre = _root(variance), student.slope(score, y)
    centre = jnp.where(jnp.isfinite(centre), centre, 0)
    changes = jax.vmap(lambda node: student.slope(score + spread * node, y))(nodes) - centre
    changes = jnp.where(jnp.isfinite(changes), changes, 0)
    shift, trend = dot(weights, changes), dot(weights * nodes, changes)
    residual = dot(weights, (changes - shift - trend * nodes) ** 2)
    return centre + shift, trend / nonzero(spread), residual


def _root(variance: Scalar) -> Scalar:
    """Return the square root, with a finite derivative where rounding leaves 0 or less."""
    return jnp.where(variance > 0, jnp.sqrt(jnp.where(variance > 0, variance, 1)), 0)


def _times(a: Float[Array, "m k"], b: Float[Array, "k n"]) -> Float[Array, "m n"]:
    """Return the matrix product. A thin one is a sum, since batched tiny products are slow."""
    if 1 in (*a.shape, *b.shape):
        return jnp.sum(a[:, :, None] * b[None], axis=1)
    return jnp.matmul(a, b, precision=jax.lax.Precision.HIGHEST)
