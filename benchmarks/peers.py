"""The workloads as a competent user would write them without this library.

Each peer maps starts, targets and rates of shape (runs, steps) to the final distances.
"""

import math

import jax
import jax.numpy as jnp
import numba
import numpy as np
import optimistix
from scipy.optimize import brentq

from fuzzy_teach_jax.bench.workloads import BELIEF, BEST_GAIN, STEPS, TRUE_RATES, pseudo_huber

f32 = np.float32


def numpy_rates(runs):
    low, high = TRUE_RATES
    rates = np.random.default_rng(0).random((runs, STEPS), f32)
    rates *= high - low
    rates += low
    return rates


@jax.jit(static_argnums=0)
def jax_rates(runs):
    return jax.random.uniform(jax.random.key(0), (runs, STEPS), f32, *TRUE_RATES)


def numpy_squared(w0, target, rates, rows=2048):
    """Vectorised over blocks of runs that stay in cache."""

    def block(w, target, rates):
        w = w.copy()
        for rate in rates.T:
            x = w - target
            x *= np.sqrt(BEST_GAIN / np.einsum("ij,ij->i", x, x))[:, None]
            x *= (rate * (np.einsum("ij,ij->i", w, x) - np.einsum("ij,ij->i", target, x)))[:, None]
            w -= x
        return np.linalg.norm(w - target, axis=1)

    blocks = (slice(first, first + rows) for first in range(0, len(w0), rows))
    return np.concatenate([block(w0[cut], target[cut], rates[cut]) for cut in blocks])


def _plain_jax(loss, best_length):
    slope = jax.grad(loss)

    def run(w0, target, rates):
        def step(w, rate):
            distance = jnp.linalg.norm(w - target)
            x = best_length(distance) / distance * (w - target)
            return w - rate * slope(jnp.sum(w * x), jnp.sum(target * x)) * x, None

        return jnp.linalg.norm(jax.lax.scan(step, w0, rates)[0] - target)

    return jax.jit(jax.vmap(run))


def _bisect_length(distance):
    def excess_gain(length, distance):
        return length * jax.grad(pseudo_huber)(length * distance, 0.0) / distance - BEST_GAIN

    # The bracket holds every root of the workload, and 24 halvings resolve it to float32.
    return optimistix.root_find(
        excess_gain,
        optimistix.Bisection(rtol=1e-5, atol=1e-5, flip=False),
        jnp.float32(16),
        distance,
        options={"lower": 0.0, "upper": 32.0},
        max_steps=24,
        throw=False,
    ).value


jax_squared = _plain_jax(lambda p, y: (p - y) ** 2 / 2, lambda _: math.sqrt(BEST_GAIN))
jax_pseudo_huber = _plain_jax(pseudo_huber, _bisect_length)


def _numba(slope, best_length):
    @numba.njit(parallel=True, fastmath=True, error_model="numpy")
    def run(w0, target, rates):
        final = np.empty(len(w0), f32)
        for i in numba.prange(len(w0)):
            w, goal, length = w0[i].copy(), target[i], f32(0)
            for rate in rates[i]:
                squares = along = goal_along = f32(0)
                for j in range(len(w)):
                    delta = w[j] - goal[j]
                    squares += delta * delta
                    along += w[j] * delta
                    goal_along += goal[j] * delta
                distance = np.sqrt(squares)
                length = best_length(distance, length)
                gamma = length / distance
                shrink = rate * gamma * slope(gamma * (along - goal_along))
                for j in range(len(w)):
                    w[j] -= shrink * (w[j] - goal[j])
            final[i] = np.sqrt(np.sum((w - goal) ** 2))
        return final

    return run


_inline = numba.njit(fastmath=True, error_model="numpy")


@_inline
def _newton_length(distance, length):
    """Solve s²/√(1 + s²D²) = q* for s, starting from the last step's answer."""
    best = f32(BEST_GAIN)
    if length == 0:
        length = np.sqrt(best) + best * distance
    for _ in range(20):
        spread = f32(1) + (length * distance) ** 2
        change = (length * length - best * np.sqrt(spread)) * spread / (length * (f32(1) + spread))
        length -= change
        if abs(change) < f32(1e-3) * length:  # quadratic convergence leaves 1e-6
            break
    return length


numba_squared = _numba(_inline(lambda r: r), _inline(lambda _d, _s: np.sqrt(f32(BEST_GAIN))))
numba_pseudo_huber = _numba(_inline(lambda r: r / np.sqrt(f32(1) + r * r)), _newton_length)


def scipy_pseudo_huber(w0, target, rates):
    """One student at a time, with `brentq` for each step."""

    def slope(residual):
        return residual / math.sqrt(1 + residual * residual)

    def excess_gain(length, distance):
        return length * slope(length * distance) / distance - BEST_GAIN

    def run(w, target, rates):
        for rate in rates:
            delta = w - target
            distance = math.sqrt(delta @ delta)
            x = brentq(excess_gain, 0, 32, args=(distance,), rtol=1e-6) / distance * delta
            w = w - rate * slope(float(w @ x - target @ x)) * x
        return np.linalg.norm(w - target)

    return np.array([run(*one) for one in zip(w0, target, rates, strict=True)])


def _worst_change(slope, squares, errors, maximum):
    t1, t2 = slope * slope * squares, slope * errors
    return maximum(*(rate * (rate * t1 - 2 * t2) for rate in BELIEF))


@jax.jit
def jax_pool(x, y, w0, target, rates):
    squares = jnp.sum(x * x, axis=1)

    def run(w0, target, rates):
        wanted = jnp.matmul(x, target, precision="highest")

        def step(w, rate):
            scores = jnp.matmul(x, w, precision="highest")
            slope = -y * jax.nn.sigmoid(-y * scores)
            row = jnp.argmin(_worst_change(slope, squares, scores - wanted, jnp.maximum))
            return w - rate * slope[row] * x[row], None

        return jnp.linalg.norm(jax.lax.scan(step, w0, rates)[0] - target)

    return jax.vmap(run)(w0, target, rates)


def numpy_pool(x, y, w0, target, rates, rows=64):
    """Vectorised over blocks of runs that stay in cache."""
    squares = np.einsum("ij,ij->i", x, x)

    def block(w, target, rates):
        wanted, w = target @ x.T, w.copy()
        for rate in rates.T:
            scores = w @ x.T
            slope = -y / (1 + np.exp(y * scores))
            row = _worst_change(slope, squares, scores - wanted, np.maximum).argmin(axis=1)
            w -= (rate * slope[np.arange(len(w)), row])[:, None] * x[row]
        return np.linalg.norm(w - target, axis=1)

    blocks = (slice(first, first + rows) for first in range(0, len(w0), rows))
    return np.concatenate([block(w0[cut], target[cut], rates[cut]) for cut in blocks])
