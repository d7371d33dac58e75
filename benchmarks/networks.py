"""Workload E beside plain JAX and its limit, and softmax students on a large pool."""

import time
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from pools import print_large_pool
from sklearn.datasets import load_digits

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.bench.timing import nanoseconds, race, steps_taught
from fuzzy_teach_jax.bench.workloads import pool
from fuzzy_teach_jax.runtime import devices

RUNS, STEPS, BELIEF = 16, 8, (0.02, 0.1)
MLP = ft.models.MLP([64, 128, 10])
LIKE = MLP.unflatten(jnp.zeros(MLP.size))
unravel = ravel_pytree(LIKE)[1]


def network(layers, x):
    (hidden, bias), (last, last_bias) = layers
    return last @ jnp.tanh(hidden @ x + bias) + last_bias


@jax.jit
def plain_jax(x, y, w0, target, rates):
    """Every row's gradient by `vmap(grad)`. Runs go in turn, which is faster than a `vmap`."""

    def loss(w, x, y):
        return -jax.nn.log_softmax(network(unravel(w), x))[y]

    def step(w, rate):
        gradients = jax.vmap(jax.grad(loss), (None, 0, 0))(w, x, y)
        t1, t2 = jnp.sum(gradients**2, axis=1), gradients @ (w - target)
        row = jnp.argmin(jnp.maximum(*(end * (end * t1 - 2 * t2) for end in BELIEF)))
        return w - rate * gradients[row], None

    def run(start_and_rates):
        return jnp.linalg.norm(jax.lax.scan(step, *start_and_rates)[0] - target)

    return jax.lax.map(run, (w0, rates))


@jax.jit
def forward_alone(x, w0):
    """The pool's outputs at each step. Each depends on the last, so that none can be left out."""

    def step(w, _):
        outputs = jax.lax.optimization_barrier(jax.vmap(network, (None, 0))(unravel(w), x))
        return w + 1e-9 * outputs[0, 0], None

    return jax.vmap(lambda w: jax.lax.scan(step, w, length=STEPS)[0])(w0)


def compare_with_peers():
    x, y = load_digits(return_X_y=True)
    x, y = jnp.asarray(x / 16, jnp.float32), jnp.asarray(y)
    target, *w0 = map(MLP.init, jax.random.split(jax.random.key(0), 1 + RUNS))
    w0, rates = jnp.stack(w0), jax.random.uniform(jax.random.key(1), (RUNS, STEPS), float, *BELIEF)
    teacher = ft.teachers.Minimax(*BELIEF, ft.examples.Pool(x, y))

    def ours(model):
        parts = teacher, ft.students.SGD(ft.losses.cross_entropy, model=model)
        options = {"steps": STEPS, "record": "summary"}
        return ft.simulate(*parts, ft.rates.Given(rates), w0, target, **options).final_distance

    jobs = {
        "**this library**, `MLP`": partial(ours, MLP),
        "**this library**, `Function`": partial(ours, ft.models.Function(network, LIKE)),
        "plain JAX, `vmap(grad)`": partial(plain_jax, x, y, w0, target, rates),
        "the forward pass alone": partial(forward_alone, x, w0),
    }
    first, median = race(list(jobs.values()))
    *found, expected = (np.asarray(job()) for job in list(jobs.values())[:3])
    if not np.allclose(found, expected, rtol=1e-5, atol=0):
        raise SystemExit("plain JAX disagrees with the library on workload E")
    print("\n| program | ns per row and step | speed over plain JAX | first call, s |")
    print("|---" * 4 + "|")
    for name, its_first, seconds in zip(jobs, first, median, strict=True):
        cost = nanoseconds(seconds / (RUNS * STEPS * len(x)))
        print(f"| {name} | {cost} | {median[2] / seconds:.1f}× | {its_first:.1f} |", flush=True)


def _softmax_on_a_large_pool(students, rows, dim, steps):
    model, x = ft.models.Linear(dim, 10), pool(rows, dim)[0]
    target, *w0 = map(model.init, jax.random.split(jax.random.key(0), 1 + students))
    y = np.argmax(x @ np.asarray(model.unflatten(target)).T, axis=1)
    teacher = ft.teachers.Minimax(0.1, 0.5, ft.examples.Pool(x, y))
    parts = ft.students.SGD(ft.losses.cross_entropy, model=model), ft.rates.Uniform(0.1, 0.5)
    began = time.perf_counter()
    runs = ft.simulate(teacher, *parts, jnp.stack(w0), target, steps=steps)
    assert steps_taught(runs) == students * steps
    return time.perf_counter() - began, devices.peak_memory(host=True)


def measure_a_large_pool(students=100, rows=60_000, dim=784, steps=4):
    print_large_pool("softmax students", _softmax_on_a_large_pool, students, rows, dim, steps)
