"""Many perceptrons, each on its own sequence, beside scikit-learn and NumPy."""

from functools import partial

import jax
import numpy as np
import sklearn
from sklearn.linear_model import Perceptron

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.bench.timing import nanoseconds, race


def sequences(runs, rounds, dim):
    """Separable whole numbers in float32. No sum rounds, so all programs must agree exactly."""
    rng = np.random.default_rng(0)
    x = rng.integers(-8, 9, (runs, rounds, dim), np.int8).astype(np.float32)
    scores = np.einsum("rtd,rd->rt", x, rng.standard_normal((runs, dim), np.float32))
    return x, np.where(scores > 0, np.float32(1), np.float32(-1))


def library(x, y):
    return ft.online.fit(ft.online.Perceptron(), x, y).weights


def sklearn_loop(x, y):
    model = Perceptron(fit_intercept=False, shuffle=False, max_iter=1, tol=None)
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        return np.stack([model.fit(*run).coef_[0] for run in zip(x, y, strict=True)])


def batched_numpy(x, y):
    """Takes the rounds first, and touches only the weights that change."""
    w = np.zeros_like(x[0])
    for rows, labels in zip(x, y, strict=True):
        wrong = np.flatnonzero(np.einsum("rd,rd->r", w, rows) * labels <= 0)
        w[wrong] += labels[wrong, None] * rows[wrong]
    return w


def compare_with_peers(runs=4096, rounds=1000, dim=32):
    x, y = sequences(runs, rounds, dim)
    rounds_first = x.swapaxes(0, 1), y.T
    jobs = {
        "**this library**, JAX arrays": partial(library, *jax.device_put((x, y))),
        "**this library**, NumPy arrays": partial(library, x, y),
        "scikit-learn loop": partial(sklearn_loop, x, y),
        "batched NumPy": partial(batched_numpy, *rounds_first),
        "batched NumPy, data transposed beforehand": partial(
            batched_numpy, *map(np.ascontiguousarray, rounds_first)
        ),
    }
    first, median = race(list(jobs.values()))
    ours = library(x, y)
    print(
        f"\n| {runs:,} perceptrons × {rounds:,} rounds, d = {dim} | ns per round "
        "| lead from JAX arrays | lead from NumPy arrays | first call, s |"
    )
    print("|---" * 5 + "|")
    for i, (name, job) in enumerate(jobs.items()):
        if not np.array_equal(job(), ours):
            raise SystemExit(f"{name} disagrees with the library's perceptron")
        leads = " | ".join(f"{median[i] / own:.1f}×" if i > 1 else "" for own in median[:2])
        cost = nanoseconds(median[i] / (runs * rounds))
        print(f"| {name} | {cost} | {leads} | {first[i]:.1f} |", flush=True)


if __name__ == "__main__":
    compare_with_peers()
