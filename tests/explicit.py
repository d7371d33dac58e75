"""Models written out by hand, and teaching by a float64 loop over each row's explicit gradient."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import fuzzy_teach_jax as ft

FEATURES, CLASSES = 4, 3


class Case(NamedTuple):
    model: Any
    forward: Callable
    """f(w, x), from the documented layout of w."""
    decayed: np.ndarray


def _linear(w, x):
    return w[:12].reshape(3, 4) @ x + (w[12:] if len(w) > 12 else 0)


def _network(w, x):
    hidden = jnp.tanh(w[:20].reshape(5, 4) @ x + w[20:25])
    hidden = jnp.tanh(w[25:35].reshape(2, 5) @ hidden + w[35:37])
    return w[37:43].reshape(3, 2) @ hidden + w[43:]


def _tied(params, x):
    """One matrix is used twice, so the identity for dense layers does not hold."""
    return params["out"] @ jnp.tanh(params["tied"].T @ jnp.tanh(params["tied"] @ x))


CASES = {
    "linear": Case(ft.models.Linear(4, 3), _linear, np.ones(12)),
    "intercept": Case(ft.models.Linear(4, 3, True), _linear, np.repeat([1, 0], [12, 3])),
    "network": Case(
        ft.models.MLP([4, 5, 2, 3]), _network, np.repeat([1, 0] * 3, [20, 5, 10, 2, 6, 3])
    ),
    "tied": Case(
        ft.models.Function(_tied, {"out": np.zeros((3, 4)), "tied": np.zeros((2, 4))}),
        lambda w, x: _tied({"out": w[:12].reshape(3, 4), "tied": w[12:].reshape(2, 4)}, x),
        np.ones(20),
    ),
}


def cross_entropy(outputs, label):
    return jnp.log(jnp.sum(jnp.exp(outputs))) - outputs[label.astype(int)]


def squared(outputs, label):
    return jnp.sum((outputs - label) ** 2) / 2


def problem(size, rows=23, seed=0):
    """Rows, their classes, a start and a target."""
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(rows, FEATURES)), rng.integers(CLASSES, size=rows)
    return x, y, rng.normal(size=size), rng.normal(size=size)


def row_gradients(forward, loss, x, y, decay=0):
    """w ↦ a table with the gradient of each row."""
    each = jax.jit(jax.vmap(jax.grad(lambda w, x, y: loss(forward(w, x), y)), (None, 0, 0)))
    return lambda w: np.asarray(each(w, x, y)) + decay * w


def descent(w, gradient, rate):
    return w - rate * gradient


def worst(low, high):
    return lambda left: max(left(low), left(high))


def greedy_rows(gradients, w, target, judge, size, after=descent):
    """`judge` is given rate ↦ ‖δ⁺‖²."""
    chosen = []
    for _ in range(size):

        def cost(row):
            gradient = gradients[[*chosen, row]].sum(axis=0) / size
            return judge(lambda rate: np.sum((after(w, gradient, rate) - target) ** 2))

        chosen.append(min((row for row in range(len(gradients)) if row not in chosen), key=cost))
    return chosen


def assert_taught_as(run, gradients_at, target, judge, ends, after=descent, advance=None):
    """Each step's rows, update and factor are the loop's. `judge` None trusts the rows."""
    w = np.asarray(run.weights[0])
    assert run.steps_taken == len(run.rate) > 0
    for t, rate in enumerate(np.asarray(run.rate)):
        gradients, rows = gradients_at(w), np.atleast_1d(run.row[t]).tolist()
        if judge:
            assert rows == greedy_rows(gradients, w, target, judge, len(rows), after)
        gradient = gradients[rows].mean(axis=0)
        left = max(np.linalg.norm(after(w, gradient, end) - target) for end in ends)
        np.testing.assert_allclose(run.factor[t], left / np.linalg.norm(w - target), rtol=1e-10)
        w = (advance or after)(w, gradient, rate)
        np.testing.assert_allclose(run.weights[t + 1], w, rtol=1e-9, atol=1e-11)
