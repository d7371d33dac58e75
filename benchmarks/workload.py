"""The problem that every contestant solves."""

import jax.numpy as jnp
import numpy as np

RUNS, DIM, STEPS = 2**17, 64, 64
POOL_RUNS = POOL_ROWS = 2048
BELIEF = (0.01, 0.99)
TRUE_RATES = (0.01, 0.11)  # well short of the belief's middle, so that no run ends early
BEST_GAIN = 2 / sum(BELIEF)


def pseudo_huber(prediction, label):
    """Workload B's loss, which the library sees as a plain function."""
    return jnp.sqrt(1 + (prediction - label) ** 2) - 1


def starts_and_targets(runs, dim):
    """w₀ ~ N(0, I) and w* ~ N(0, I/d), in float32."""
    rng = np.random.default_rng(0)
    w0 = rng.standard_normal((runs, dim), np.float32)
    return w0, rng.standard_normal((runs, dim), np.float32) / np.float32(dim**0.5)


def pool(rows=POOL_ROWS, dim=DIM):
    """Rows ~ N(0, I/d) in float32, labelled by the side of a random plane."""
    rng = np.random.default_rng(1)
    x = rng.standard_normal((rows, dim), np.float32)
    x /= np.float32(dim**0.5)
    return x, np.sign(x @ rng.standard_normal(dim, np.float32))
