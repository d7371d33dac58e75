"""An oracle for the best example on the ray: float64 NumPy, slopes by hand, dense sampling."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import expit


class Case(NamedTuple):
    loss: Callable
    slope: Callable
    """dℓ(σ(z), y)/dz, derived by hand."""
    labels: str = "value"
    activation: Callable | None = None
    predict: Callable = lambda z: z


def of_residual(loss, slope):
    return Case(lambda p, y: loss(p - y), lambda z, y: slope(z - y))


def _welsch(r, width):
    return width**2 * (1 - jnp.exp(-((r / width) ** 2) / 2))


def _welsch_slope(r, width):
    return r * np.exp(-((r / width) ** 2) / 2)


AWKWARD = {
    "best never attained": of_residual(lambda r: jnp.log1p(r**2) / 2, lambda r: r / (1 + r**2)),
    "peak, then flat": of_residual(
        lambda r: jnp.where(jnp.abs(r) < 1, 1 - (1 - r**2) ** 3, 1) / 6,
        lambda r: np.where(np.abs(r) < 1, r * (1 - r**2) ** 2, 0),
    ),
    "three peaks, the middle highest": of_residual(
        lambda r: 300 * _welsch(r, 0.02) + _welsch(r, 1.0) + 1e-4 * _welsch(r, 60.0),
        lambda r: (
            300 * _welsch_slope(r, 0.02) + _welsch_slope(r, 1.0) + 1e-4 * _welsch_slope(r, 60.0)
        ),
    ),
    "flat, then a jump": of_residual(
        lambda r: jnp.maximum(jnp.abs(r) - 0.5, 0), lambda r: np.sign(r) * (np.abs(r) > 0.5)
    ),
    "jump down to flat": of_residual(
        lambda r: jnp.where(jnp.abs(r) < 1, r**2, 1) / 2, lambda r: r * (np.abs(r) < 1)
    ),
    "staircase": of_residual(
        lambda r: jnp.abs(r) * jnp.ceil(jnp.abs(r)), lambda r: np.sign(r) * np.ceil(np.abs(r))
    ),
    "only negative γ helps": of_residual(
        lambda r: jnp.where(r < 0, r**2 / 2, -r), lambda r: np.where(r < 0, r, -1.0)
    ),
    "wavy": of_residual(
        lambda r: jnp.log1p(r**2) / 2 - jnp.cos(3 * r) * jnp.exp(-(r**2) / 50) / 9,
        lambda r: (
            r / (1 + r**2) + (np.sin(3 * r) / 3 + r * np.cos(3 * r) / 225) * np.exp(-(r**2) / 50)
        ),
    ),
    "slope overflows": of_residual(lambda r: jnp.cosh(r**2), lambda r: 2 * r * np.sinh(r**2)),
    "tiny slope": of_residual(lambda r: 1e-24 * r**2, lambda r: 2e-24 * r),
    "huge slope, tiny peak": of_residual(
        lambda r: 1e11 * 1e-12 * -jnp.expm1(-((r / 1e-6) ** 2) / 2),
        lambda r: 1e11 * _welsch_slope(r, 1e-6),
    ),
    "sigmoid student": Case(
        lambda p, y: (p - y) ** 2 / 2,
        lambda z, y: (expit(z) - y) * expit(z) * expit(-z),
        activation=jax.nn.sigmoid,
        predict=expit,
    ),
    "hinge, either label": Case(
        lambda p, y: jnp.maximum(1 - y * p, 0), lambda z, y: -y * (y * z <= 1), "either"
    ),
    "logistic, true sign": Case(
        lambda p, y: jnp.logaddexp(0, -y * p), lambda z, y: -y * expit(-y * z), "sign"
    ),
}


def _activated(activation, predict, slope):
    """The squared loss of an activation, which NumPy computes as `predict`."""
    return Case(
        lambda p, y: (p - y) ** 2 / 2,
        lambda z, y: (predict(z) - y) * slope(z),
        activation=activation,
        predict=predict,
    )


# Autodiff gives the three quotients a false slope far out, where a term underflows.
TREACHEROUS = {
    "periodic loss": of_residual(lambda r: 1 - jnp.cos(r), np.sin),
    "periodic activation": _activated(jnp.sin, np.sin, np.cos),
    "redescending quotient": of_residual(
        lambda r: r * r / (r * r + 1), lambda r: 2 * r / (r * r + 1) ** 2
    ),
    "saturating quotient": _activated(
        jax.nn.soft_sign, lambda z: z / (1 + np.abs(z)), lambda z: (1 + np.abs(z)) ** -2
    ),
    "sigmoid as a quotient": _activated(
        lambda z: jnp.exp(z) / (1 + jnp.exp(z)), expit, lambda z: expit(z) * expit(-z)
    ),
}


def worst_factor(gain, low, high):
    factor = np.maximum(np.abs(1 - low * gain), np.abs(1 - high * gain))
    return np.where(np.isfinite(factor), factor, np.inf)


@np.errstate(all="ignore")
def replayed_factor(case, w, target, x, y, low, high):
    """The worst factor of an example, from the student's update in the full dimension."""
    w, target, x = (np.asarray(vector, np.float64) for vector in (w, target, x))
    gradient = case.slope(w @ x, np.float64(y)) * x
    after = max(np.linalg.norm(w - rate * gradient - target) for rate in (low, high))
    return after / np.linalg.norm(w - target)


@cache
def _sizes_up_to(radius, points):
    return np.geomspace(1e-12, radius, points)


def _along(w, target):
    w, target = np.asarray(w, np.float64), np.asarray(target, np.float64)
    distance = np.linalg.norm(w - target)
    return w @ (w - target) / distance, target @ (w - target) / distance, distance


@np.errstate(all="ignore")
def best_factor(case, w, target, low, high, radius, points=100_000):
    """The least worst-case factor over `points` lengths of each sign, zooming in on the best."""
    along, target_along, distance = _along(w, target)
    labellings = {
        "value": [lambda s: case.predict(s * target_along)],
        "sign": [lambda s: np.where(s * target_along >= 0, 1.0, -1.0)],
        "either": [lambda s: -1.0, lambda s: 1.0],
    }[case.labels]
    best = 1.0
    for sign in (1, -1):
        for label in labellings:
            sizes = _sizes_up_to(min(radius, 1e14), points)
            for _ in range(3):
                s = sign * sizes
                factors = worst_factor(s * case.slope(s * along, label(s)) / distance, low, high)
                i = np.argmin(factors)
                best = min(best, factors[i])
                sizes = np.linspace(sizes[max(i - 1, 0)], sizes[min(i + 1, len(sizes) - 1)], 501)
    return best


@np.errstate(all="ignore")
def best_factor_with_free_labels(case, w, target, low, high, radius, bound):
    along, _, distance = _along(w, target)
    s, y = np.linspace(-radius, radius, 801)[:, None], np.linspace(-bound, bound, 801)[None]
    return min(1.0, worst_factor(s * case.slope(s * along, y) / distance, low, high).min())


@np.errstate(all="ignore")
def best_factor_in_ball(case, w, target, low, high, radius):
    """The least worst-case factor over a polar grid of the plane, zooming in on the best point."""
    w, target = np.asarray(w, np.float64), np.asarray(target, np.float64)
    basis, _ = np.linalg.qr(np.stack([w, target], axis=1))
    w, target = w @ basis, target @ basis
    labellings = {
        "value": [lambda x: case.predict(x @ target)],
        "sign": [lambda x: np.where(x @ target >= 0, 1.0, -1.0)],
        "either": [lambda x: -1.0, lambda x: 1.0],
    }[case.labels]
    best = 1.0
    for label in labellings:
        angles, logs = (
            np.linspace(0, 2 * np.pi, 721),
            np.linspace(-8, np.log(min(radius, 1e4)), 400),
        )
        for _ in range(5):
            x = np.exp(logs)[:, None, None] * np.stack([np.cos(angles), np.sin(angles)], axis=1)
            gradient = case.slope(x @ w, label(x))[..., None] * x
            after = [np.linalg.norm(w - target - rate * gradient, axis=2) for rate in (low, high)]
            factors = np.nan_to_num(np.maximum(*after) / np.linalg.norm(w - target), nan=np.inf)
            best = min(best, factors.min())
            logs, angles = (
                np.linspace(axis[max(i - 4, 0)], axis[min(i + 4, len(axis) - 1)], 81)
                for axis, i in zip(
                    (logs, angles), divmod(factors.argmin(), len(angles)), strict=True
                )
            )
    return best
