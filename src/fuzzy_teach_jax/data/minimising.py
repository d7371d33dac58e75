"""Minimising mean ℓ(Av, y) + vᵀPv/2 to rounding error, whether or not ℓ has kinks.

L-BFGS comes close. The method of multipliers then finishes: it smooths each kink over a width μ
(the Moreau envelope), solves that smooth problem by Newton's method, and shifts each row by its
slope until the smoothing no longer moves the answer.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ..core.checks import Scalar
from ..core.loops import repeat_while
from ..core.programs import call_compiled
from ..students import Student
from ..students.identities import loss_identity

Weights = Float[np.ndarray, "d"]
PerRow = Float[np.ndarray, "rows"]

_ROUNDS, _NEWTON_STEPS = 60, 100


class RowLosses:
    """A student's loss on many rows at once, compiled, in float64."""

    def __init__(self, student: Student) -> None:
        self._student, self._identity = student, loss_identity(student, np.dtype(float))

    def with_slopes(self, scores: PerRow, y: PerRow) -> tuple[PerRow, PerRow]:
        return self._call(_losses_and_slopes, scores, y)

    def smoothed(
        self, scores: PerRow, y: PerRow, width: float, size: float
    ) -> tuple[PerRow, PerRow]:
        return self._call(_smoothed, scores, y, np.float64(width), np.float64(size))

    def _call(self, work: Callable[..., Any], *arguments: Any) -> tuple[PerRow, PerRow]:
        first, second = call_compiled(work, self._student, *arguments, identity=self._identity)
        return np.asarray(first), np.asarray(second)


class RegularisedLoss(NamedTuple):
    """The function mean ℓ(Av, y) + vᵀPv/2, where A is `design` and P is `penalty`."""

    losses: RowLosses
    design: Float[np.ndarray, "rows d"]
    """The matrix A, whose columns are nearly orthogonal and have a mean square of at most 1."""
    y: PerRow
    penalty: Float[np.ndarray, "d d"]

    def slopes(self, v: Weights) -> PerRow:
        return self.losses.with_slopes(self.design @ v, self.y)[1]

    def gradient(self, v: Weights, slopes: PerRow) -> Weights:
        return slopes @ self.design / len(slopes) + self.penalty @ v

    def value_and_gradient(self, v: Weights) -> tuple[float, Weights]:
        losses, slopes = self.losses.with_slopes(self.design @ v, self.y)
        value = losses.mean() + v @ self.penalty @ v / 2
        return np.inf if np.isnan(value) else value, self.gradient(v, slopes)


def approximate(objective: RegularisedLoss, start: Weights | None = None) -> Weights:
    """Run L-BFGS from `start`, or else from both 0 and least squares, and keep the better end.

    Two starts are tried, since at 0 a ReLU has no slope.
    """
    from scipy.optimize import minimize

    least_squares = objective.y @ objective.design / len(objective.y)
    options = {"maxiter": 200, "ftol": 1e-12, "gtol": 0}
    starts = (np.zeros_like(least_squares), least_squares) if start is None else (start,)
    results = [
        minimize(objective.value_and_gradient, one, jac=True, method="L-BFGS-B", options=options)
        for one in starts
    ]
    values = [objective.value_and_gradient(result.x)[0] for result in results]
    if min(values) == np.inf:
        place = "at w = 0 or at least squares" if start is None else "at start"
        raise ValueError(f"the loss is not finite on this data, {place}")
    return results[np.argmin(values)].x


def refine(objective: RegularisedLoss, v: Weights) -> tuple[Weights, bool, bool]:
    """Refine `v` by the method of multipliers.

    Returns:
        The minimiser, whether it was reached, and whether the objective is flat there in some
        direction.
    """
    start_value = objective.value_and_gradient(v)[0]
    scores, slopes = objective.design @ v, np.nan_to_num(objective.slopes(v))
    size = max(_rms(scores), _rms(objective.y)) or 1.0
    steepness = max(_rms(slopes), _rms(np.nan_to_num(objective.slopes(0 * v), posinf=0, neginf=0)))
    unit = size / (steepness or 1.0)
    # The smoothing needs μ·ℓ″ > −1, which matters where the loss is not convex.
    concavity = -np.min(objective.losses.smoothed(scores, objective.y, 0.0, size)[1])
    width = min(1e-2 * unit, 0.25 / concavity if concavity > 0 else np.inf)
    for _ in range(_ROUNDS):
        shift = width * slopes
        v, slopes, solved, eigenvalues = _newton(objective, v, shift, width, size)
        if not solved:
            break
        if np.abs(width * slopes - shift).max() <= 1e-12 * size:
            slack = 1e-9 * (abs(start_value) + size * steepness)
            no_worse = objective.value_and_gradient(v)[0] <= start_value + slack
            return v, bool(no_worse), bool(eigenvalues.min() * unit < 1e-9)
        width = max(width / 5, min(width, 1e-9 * unit))
    return v, False, True


def _newton(
    objective: RegularisedLoss, v: Weights, shift: PerRow, width: float, size: float
) -> tuple[Weights, PerRow, bool, Weights]:
    """Minimise the smoothed objective by Newton's method.

    Returns:
        The minimiser, the rows' slopes, whether it was reached, and the Hessian's eigenvalues.
    """
    losses, design, y, penalty = objective
    for _ in range(_NEWTON_STEPS + 5 * len(v)):  # a step may settle only one kink
        scores = design @ v + shift
        slopes, curvatures = losses.smoothed(scores, y, width, size)
        curved = design[curvatures != 0]
        hessian = curved.T * curvatures[curvatures != 0] @ curved / len(y) + penalty
        gradient = objective.gradient(v, slopes)
        if not (np.isfinite(hessian).all() and np.isfinite(gradient).all()):
            break
        eigenvalues, axes = np.linalg.eigh(hessian)
        components, magnitudes = gradient @ axes, np.abs(eigenvalues)
        # Along each eigenvector, a gradient below `noise` is rounding error in the slopes, the
        # scores or the penalty.
        noise = 1e-12 * _rms(slopes) + 1e-14 * magnitudes * max(size, np.linalg.norm(v))
        noise += 1e-14 * np.abs(v) @ np.abs(penalty) @ np.abs(axes)
        if (np.abs(components) <= noise).all():
            return v, slopes, True, eigenvalues
        components[np.abs(components) <= noise / 4] = 0
        floor = np.maximum(np.abs(components) / size, 1e-15 * magnitudes.max())
        step = -axes @ (components / np.maximum(magnitudes, floor + np.finfo(float).tiny))
        v = v + _best_length(objective, v, step, scores, width, size) * step
    return v, slopes, False, v


def _best_length(
    objective: RegularisedLoss, v: Weights, step: Weights, scores: PerRow, width: float, size: float
) -> float:
    """Find the length at which the slope along `step` is 0. Slopes resolve finer than values."""
    from scipy.optimize import brentq

    losses, design, y, penalty = objective
    change, penalty_change = design @ step, penalty @ step

    def slope(length: float) -> float:
        slopes = losses.smoothed(scores + length * change, y, width, size)[0]
        total = slopes @ change / len(y) + (v + length * step) @ penalty_change
        return float(np.nan_to_num(total, nan=1e300, posinf=1e300))

    at_start, at_end = slope(0), slope(1)
    if at_start >= 0 or at_end <= -1e-3 * at_start:
        return 1.0
    return brentq(slope, 0, 1, xtol=1e-15, rtol=1e-8, disp=False)


def _losses_and_slopes(
    student: Student, scores: PerRow, y: PerRow
) -> tuple[Float[Array, "rows"], Float[Array, "rows"]]:
    rows = jnp.asarray(scores), jnp.asarray(y)
    return jax.vmap(student.loss_at)(*rows), jax.vmap(student.slope)(*rows)


def _smoothed(
    student: Student, scores: PerRow, y: PerRow, width: float, size: float
) -> tuple[Float[Array, "rows"], Float[Array, "rows"]]:
    """Return the slope u and the curvature of the loss's Moreau envelope: u ∈ ∂ℓ(score − μu)."""

    def one(score: Scalar, label: Scalar) -> tuple[Scalar, Scalar]:
        def slope(at: Scalar) -> Scalar:
            return student.slope(at, label)

        def is_short(u: Scalar) -> Array:
            return (slope(score - width * u) - u) * jnp.sign(first) > 0

        def halve(_: int, ends: tuple[Scalar, Scalar]) -> tuple[Scalar, Scalar]:
            middle = (ends[0] + ends[1]) / 2
            short = is_short(middle)
            return jnp.where(short, middle, ends[0]), jnp.where(short, ends[1], middle)

        first = slope(score)
        # For a convex loss, `first` is already beyond u.
        beyond = repeat_while(is_short, lambda u: 2 * u, first)
        u = jax.lax.fori_loop(0, 60, halve, (jnp.zeros_like(first), beyond))[1]
        at, margin = score - width * u, 1e-14 * (size + jnp.abs(score))
        curvature = jnp.nan_to_num(jax.jvp(slope, (at,), (jnp.ones_like(at),))[1], posinf=1e200)
        on_kink = width * (slope(at + margin) - slope(at - margin)) > 100 * margin * (
            1 + width * curvature
        )
        return u, jnp.where(on_kink, 1 / width, curvature / jnp.maximum(1 + width * curvature, 0.5))

    return jax.vmap(one)(jnp.asarray(scores), jnp.asarray(y))


def _rms(values: PerRow) -> float:
    return float(np.linalg.norm(values) / np.sqrt(len(values)))
