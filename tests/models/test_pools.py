"""Pools for every model, alone and in batches, against a loop over explicit gradients."""

import equinox as eqx
import explicit
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from explicit import CASES, assert_taught_as, problem, row_gradients, worst
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.core import hardware
from fuzzy_teach_jax.examples import Batch, Pool
from fuzzy_teach_jax.examples.rows import over_blocks, random_rows
from fuzzy_teach_jax.students import SGD, Optax
from fuzzy_teach_jax.teachers import MeanSquare, Minimax, Omniscient, Random, Surrogate

pytestmark = pytest.mark.usefixtures("x64")

ENDS = 0.2, 1.5
RATES = ft.rates.Uniform(*ENDS)
ENTROPY = ft.losses.cross_entropy


def taught(teacher, student, w0, target, steps=5, **options):
    return ft.simulate(teacher, student, RATES, w0, target, steps=steps, record="full", **options)


def examples(x, y, size):
    return Batch(Pool(x, y), size) if size else Pool(x, y)


@pytest.mark.parametrize("size", [None, 4])
@pytest.mark.parametrize("name", CASES)
@pytest.mark.slow(but=["linear-None"])
def test_minimax_rows_updates_and_factors_are_those_of_explicit_gradients(name, size):
    model, forward, decayed = CASES[name]
    x, y, w0, target = problem(model.size)
    decay = 0.0 if name == "linear" else 0.3
    student = SGD(ENTROPY, model=model, weight_decay=decay)
    run = taught(Minimax(*ENDS, examples(x, y, size)), student, w0, target)
    gradients = row_gradients(forward, explicit.cross_entropy, x, y, decay * decayed)
    assert_taught_as(run, gradients, target, worst(*ENDS), ENDS)
    assert run.row.shape == ((5, size) if size else (5,))
    np.testing.assert_array_equal(run.x, x[run.row])
    np.testing.assert_array_equal(run.y, y[run.row])


def mean_square(left):
    nodes, weights = np.polynomial.legendre.leggauss(3)
    return weights @ [left(np.mean(ENDS) + node * np.ptp(ENDS) / 2) for node in nodes]


@pytest.mark.parametrize(
    ("make", "judge", "ends"),
    [
        (lambda shown: Omniscient(0.7, shown), worst(0.7, 0.7), [0.7]),
        (lambda shown: MeanSquare(RATES, shown), mean_square, ENDS),
        (lambda shown: Random(shown, *ENDS), None, ENDS),
    ],
    ids=["omniscient", "mean_square", "random"],
)
@pytest.mark.parametrize("size", [None, 3])
@pytest.mark.slow
def test_the_other_teachers_with_vector_labels(make, judge, ends, size):
    model, forward, _ = CASES["network"]
    x, _, w0, target = problem(model.size)
    y = np.array([forward(target, row) for row in x])
    run = taught(make(examples(x, y, size)), SGD(ft.losses.squared, model=model), w0, target)
    assert_taught_as(run, row_gradients(forward, explicit.squared, x, y), target, judge, ends)


@pytest.mark.parametrize("size", [None, 3])
@pytest.mark.parametrize("name", ["network", "tied"])
@pytest.mark.slow
def test_the_surrogate_takes_the_gap_in_loss_for_t2(name, size):
    model, forward, _ = CASES[name]
    x, y, w0, target = problem(model.size)
    run = taught(Surrogate(*ENDS, examples(x, y, size)), SGD(ENTROPY, model=model), w0, target)
    gradients = row_gradients(forward, explicit.cross_entropy, x, y)
    losses = jax.vmap(lambda w, x, y: explicit.cross_entropy(forward(w, x), y), (None, 0, 0))
    for w, shown in zip(np.asarray(run.weights), run.row, strict=False):
        g, gaps, chosen = gradients(w), np.array(losses(w, x, y) - losses(target, x, y)), []
        for _ in range(size or 1):
            t1 = np.sum((g + g[chosen].sum(0)) ** 2, 1) / (size or 1) ** 2
            t2 = (gaps + gaps[chosen].sum()) / (size or 1)
            costs = np.max([rate**2 * t1 - 2 * rate * t2 for rate in ENDS], axis=0)
            costs[chosen] = np.inf
            chosen.append(costs.argmin())
        assert np.atleast_1d(shown).tolist() == chosen
    assert_taught_as(run, gradients, target, None, ENDS)


class Adam:
    """Written out, with the state that `advance` keeps."""

    def __init__(self):
        self.state = 0, 0, 1

    def moments(self, gradient):
        first, second, t = self.state
        return 0.9 * first + 0.1 * gradient, 0.999 * second + 0.001 * gradient**2, t

    def after(self, w, gradient, rate):
        first, second, t = self.moments(gradient)
        return w - 0.1 * rate * first / (1 - 0.9**t) / (np.sqrt(second / (1 - 0.999**t)) + 1e-3)

    def advance(self, w, gradient, rate):
        w, (first, second, t) = self.after(w, gradient, rate), self.moments(gradient)
        self.state = first, second, t + 1
        return w


@pytest.mark.parametrize("size", [None, 3])
@pytest.mark.parametrize("name", ["intercept", "network", "tied"])
@pytest.mark.slow(but=["network-None"])
def test_an_adam_student_is_tried_on_each_row(name, size):
    model, forward, _ = CASES[name]
    x, y, w0, target = problem(model.size)
    student, adam = Optax(ENTROPY, optax.adam(0.1, eps=1e-3), model=model), Adam()
    run = taught(Minimax(*ENDS, examples(x, y, size)), student, w0, target)
    gradients = row_gradients(forward, explicit.cross_entropy, x, y)
    assert_taught_as(run, gradients, target, worst(*ENDS), ENDS, adam.after, adam.advance)


def logistic(score, label):
    return jnp.log1p(jnp.exp(-label * score))


@pytest.mark.parametrize(
    ("student", "forward", "decay"),
    [
        (SGD(ft.losses.logistic), jnp.dot, np.zeros(4)),
        (
            SGD(ft.losses.logistic, "tanh", weight_decay=0.2, intercept=True),
            lambda w, x: jnp.tanh(w[:4] @ x + w[4]),
            np.array([0.2] * 4 + [0]),
        ),
        (Optax(ft.losses.logistic, optax.sgd(1.0)), jnp.dot, np.zeros(4)),
        (ft.students.Mirror(ft.losses.logistic, ft.geometry.Euclidean()), jnp.dot, np.zeros(4)),
        (SGD(ft.losses.logistic, model=ft.models.Linear(4, 1)), jnp.dot, np.zeros(4)),
    ],
    ids=["plain", "perceptron", "optax", "mirror", "one_output"],
)
@pytest.mark.slow(but=["plain"])
def test_batches_for_a_student_with_one_output(student, forward, decay):
    x, y, w0, target = problem(len(decay))
    y = np.where(y > 0, 1.0, -1.0)
    run = taught(Minimax(*ENDS, Batch(Pool(x, y), 5)), student, w0, target)
    assert_taught_as(run, row_gradients(forward, logistic, x, y, decay), target, worst(*ENDS), ENDS)


def test_a_batch_beats_the_best_single_rows_where_those_are_copies():
    x = np.array([[2.0, 0.0]] * 3 + [[0.0, 1.9], [0.0, 0.0]])
    teacher = Minimax(0.24, 0.26, Batch(Pool(x, np.zeros(5)), 2))
    w0 = np.array([1.0, 1.0])
    run = ft.simulate(teacher, SGD(ft.losses.squared), ft.rates.Constant(0.25), w0, 0 * w0, steps=1)
    assert run.row.tolist() == [[0, 3]]
    assert run.final_distance == pytest.approx(np.hypot(1 - 4 / 8, 1 - 1.9**2 / 8))


class Clipping(SGD):
    def gradient(self, w, example):
        return jnp.clip((w @ example.x - example.y) * example.x, -0.5, 0.5)


@pytest.mark.slow
def test_a_students_own_gradient_is_asked_about_each_example_of_a_batch():
    x, y, w0, target = problem(4)
    run = taught(Minimax(*ENDS, Batch(Pool(x, y), 3)), Clipping(ft.losses.squared), w0, target)

    def gradients(w):
        return np.clip((x @ w - y)[:, None] * x, -0.5, 0.5)

    assert_taught_as(run, gradients, target, None, ENDS)
    for w, rows in zip(np.asarray(run.weights), run.row.tolist(), strict=False):
        g = gradients(w)
        steps = (g + g[rows[:-1]].sum(0)) / 3
        left = np.max([np.linalg.norm(w - rate * steps - target, axis=1) for rate in ENDS], axis=0)
        left[rows[:-1]] = np.inf
        assert rows[-1] == left.argmin()  # the last row is the best that completes the batch


@pytest.mark.parametrize("size", [None, 3])
@pytest.mark.parametrize("name", ["network", "tied"])
@pytest.mark.slow
def test_blocks_of_rows_change_no_choice(name, size, monkeypatch):
    model, forward, decayed = CASES[name]
    x, y, w0, target = problem(model.size, rows=29)
    monkeypatch.setattr("fuzzy_teach_jax.examples.pool._KEPT_FLOATS", 0)
    monkeypatch.setattr(hardware, "CPU", hardware.CPU._replace(block_rows=8))
    student = SGD(ENTROPY, model=model, weight_decay=0.1)
    run = taught(Minimax(*ENDS, examples(x, y, size)), student, w0, target)
    gradients = row_gradients(forward, explicit.cross_entropy, x, y, 0.1 * decayed)
    assert_taught_as(run, gradients, target, worst(*ENDS), ENDS)


@given(st.integers(1, 12), st.integers(1, 12))
@pytest.mark.slow
def test_work_in_blocks_covers_each_row_once(rows, block):
    column = np.arange(rows)
    with jax.disable_jit():
        np.testing.assert_array_equal(over_blocks(lambda c: 2 * c[0], (column,), block), 2 * column)


def test_random_batches_are_uniform_sets_of_different_rows():
    keys = jax.random.split(jax.random.key(0), 20_000)
    rows = np.sort(jax.vmap(lambda key: random_rows(key, 6, 3))(keys))
    assert (np.diff(rows) > 0).all()
    _, counts = np.unique(rows, axis=0, return_counts=True)
    assert len(counts) == 20
    assert stats.chisquare(counts).pvalue > 0.001


def test_a_batch_of_the_whole_pool_is_gradient_descent():
    x, y, w0, target = problem(4, rows=6)
    run = taught(Random(Batch(Pool(x, y), 6)), SGD(ft.losses.squared), w0, target, steps=1)
    np.testing.assert_allclose(run.weights[1], w0 - run.rate[0] * x.T @ (x @ w0 - y) / 6)


@pytest.mark.slow
def test_a_run_does_not_depend_on_its_batch_of_runs_and_a_stopped_one_records_nothing():
    model = CASES["network"].model
    x, y, w0, target = problem(model.size)
    parts = Minimax(*ENDS, Batch(Pool(x, y), 2)), SGD(ENTROPY, model=model)
    runs = taught(*parts, np.stack([target, w0]), target, steps=20)
    alone = taught(*parts, w0, target, steps=20, first_run=1)
    np.testing.assert_array_equal(runs.row[1], alone.row)
    assert runs.x.shape == (2, 20, 2, 4)
    assert (runs.row[0] == -1).all() and not runs.x[0].any() and (runs.factor[0] == 1).all()


@pytest.mark.slow
def test_an_equinox_network_on_images():
    keys = jax.random.split(jax.random.key(0), 3)

    def make(key):
        first, second = jax.random.split(key)
        layers = eqx.nn.Conv2d(1, 2, 2, key=first), eqx.nn.Lambda(jnp.tanh)
        rest = eqx.nn.Dropout(0.5, inference=True), eqx.nn.Lambda(jnp.ravel)
        return eqx.nn.Sequential([*layers, *rest, eqx.nn.Linear(8, 3, key=second)])

    model = ft.models.Function(lambda net, x: net(x), make(keys[0]))
    w0, target = (np.asarray(model.flatten(make(key))) for key in keys[1:])
    x, y = np.random.default_rng(0).normal(size=(11, 1, 3, 3)), np.arange(11) % 3
    np.testing.assert_allclose(model.predict(w0, x[0]), make(keys[1])(x[0]))
    run = taught(Minimax(*ENDS, Batch(Pool(x, y), 2)), SGD(ENTROPY, model=model), w0, target, 3)
    gradients = row_gradients(model.predict, explicit.cross_entropy, x, y)
    assert_taught_as(run, gradients, target, worst(*ENDS), ENDS)
    assert run.x.shape == (3, 2, 1, 3, 3)


@jax.custom_vjp
def reverse_only(z):
    return jnp.tanh(z)


reverse_only.defvjp(lambda z: (jnp.tanh(z), z), lambda z, c: (c / jnp.cosh(z) ** 2,))


@pytest.mark.slow
def test_a_function_with_no_forward_mode():
    model = ft.models.Function(lambda w, x: reverse_only(w @ x), np.zeros((3, 4)))
    x, y, w0, target = problem(12)
    run = taught(Minimax(*ENDS, Pool(x, y)), SGD(ENTROPY, model=model), w0, target)
    forward = CASES["linear"].forward
    gradients = row_gradients(lambda *at: jnp.tanh(forward(*at)), explicit.cross_entropy, x, y)
    assert_taught_as(run, gradients, target, worst(*ENDS), ENDS)


@pytest.mark.slow
def test_the_derivative_through_a_pool_is_that_of_the_rows_shown():
    model = CASES["network"].model
    x, y, w0, target = problem(model.size)
    parts = Minimax(*ENDS, Batch(Pool(x, y), 3)), SGD(ENTROPY, model=model), RATES

    def final(w0):
        return ft.simulate(*parts, w0, target, steps=4).final_distance

    step = 1e-6 * np.random.default_rng(1).normal(size=model.size)
    expected = (final(w0 + step) - final(w0 - step)) / 2
    assert jax.grad(final)(w0) @ step == pytest.approx(float(expected), rel=1e-6)


@pytest.mark.slow
def test_a_classroom_of_softmax_students_gets_the_row_that_is_best_in_sum():
    model, forward, _ = CASES["linear"]
    x, y, w0, target = problem(model.size)
    starts = np.stack([w0, -w0, w0[::-1]])
    teacher = ft.teachers.NumericalClassroom(*ENDS, Pool(x, y))
    run = ft.teach_classroom(teacher, SGD(ENTROPY, model=model), RATES, starts, target, steps=1)
    gradients = row_gradients(forward, explicit.cross_entropy, x, y)
    total = sum(
        np.max([np.sum((w - rate * gradients(w) - target) ** 2, 1) for rate in ENDS], axis=0)
        for w in starts
    )
    assert run.row.tolist() == [total.argmin()]


@pytest.mark.slow
def test_imitation_with_a_batch_of_one_is_imitation():
    x, y, w0, target = problem(4)
    student = SGD(ft.losses.squared)
    rows = [
        taught(ft.teachers.Imitation(*ENDS, examples(x / 3, y, size)), student, w0, target).row
        for size in (None, 1)
    ]
    np.testing.assert_array_equal(rows[0], rows[1][:, 0])
