"""Starts, targets and parts that several test files share, so that they share compiled code."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.runtime.compiling import compiler_options

LOW, HIGH, RHO = 0.1, 0.5, 2 / 3
MINIMAX = ft.teachers.Minimax(LOW, HIGH)
UNIFORM, WORST = ft.rates.Uniform(LOW, HIGH), ft.rates.Worst(LOW, HIGH)
SQUARED = ft.students.SGD(ft.losses.squared)


def small_jit(function):
    """`jax.jit` with the options that the library gives a small batch of its own."""
    return jax.jit(function, compiler_options=compiler_options(1, 1, 1))


def pseudo_huber(prediction, label):
    return jnp.sqrt(1 + (prediction - label) ** 2) - 1


def cauchy(prediction, label):
    return jnp.log1p((prediction - label) ** 2) / 2


def minimax(low=LOW, high=HIGH, **ray):
    return ft.teachers.Minimax(low, high, ft.examples.Ray(**ray))


def gaussian(runs=32, dim=5, dtype=np.float64, seed=0):
    """w₀ ~ N(0, I) and w* ~ N(0, I/d)."""
    w0, target = np.random.default_rng(seed).standard_normal((2, runs, dim))
    return w0.astype(dtype), (target / dim**0.5).astype(dtype)


def scattered(runs=32, dim=5, seed=0):
    """Targets and distances over several decades, in float32, which both precisions hold."""
    rng = np.random.default_rng(seed)
    target = rng.standard_normal((runs, dim)) * 10 ** rng.uniform(-1, 0.5, (runs, 1))
    w0 = target + rng.standard_normal((runs, dim)) * 10 ** rng.uniform(-1.5, 0.7, (runs, 1))
    return w0.astype(np.float32), target.astype(np.float32)


def searched(loss):
    """`loss` as a plain function, which hides it from the closed forms."""
    return lambda prediction, label: loss(prediction, label)


class OneOf(eqx.Module):
    """`options[index]`, with the index a leaf, so that one compilation serves them all.

    All options are computed. With `lax.switch`, each would be a kernel of its own at every use.
    """

    options: tuple = eqx.field(static=True)
    index: float

    def __call__(self, *arguments):
        values = (option(*arguments) for option in self.options)
        return jax.lax.select_n(jnp.asarray(self.index).astype(np.int32), *values)


def one_of(options, chosen):
    options = tuple(options)
    return OneOf(options, float(options.index(chosen)))


def as_numpy(runs):
    return jax.tree.map(np.asarray, runs)


def student_among(cases, case):
    """The student of one brute-force case, which shares its compiled code with the others."""
    cases = tuple(cases)
    return ft.students.SGD(
        one_of((one.loss for one in cases), case.loss),
        one_of((one.activation or one.predict for one in cases), case.activation or case.predict),
    )
