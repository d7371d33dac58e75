"""The closed forms for several linear outputs, and the descent for every other model."""

import explicit
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from explicit import CASES, problem
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.examples import Ball, Batch, LabelSynthesis, Ray, Span
from fuzzy_teach_jax.students import SGD
from fuzzy_teach_jax.teachers import Minimax, Random

pytestmark = pytest.mark.usefixtures("x64")

LOW, HIGH = ENDS = 0.1, 0.5
RHO, BEST_GAIN = 2 / 3, 2 / 0.6
WORST = ft.rates.Worst(*ENDS)
LINEAR = SGD(ft.losses.squared, model=ft.models.Linear(4, 3))


def taught(examples, student, w0, target, steps=1, teacher=Minimax):
    teacher = Minimax(*ENDS, examples) if teacher is Minimax else Random(examples, *ENDS)
    return ft.simulate(teacher, student, WORST, w0, target, steps=steps, record="full")


@pytest.mark.parametrize("size", [None, 2, 5])
@given(seed=st.integers(0, 2**16), rank=st.integers(1, 3), scale=st.sampled_from([1e-9, 1, 1e9]))
@pytest.mark.slow("2", "5")
def test_the_singular_value_law(size, seed, rank, scale):
    rng = np.random.default_rng(seed)
    error = scale * rng.normal(size=(3, rank)) @ rng.normal(size=(rank, 4))
    target = scale * rng.normal(size=12)
    run = taught(Batch(Ball(), size) if size else Ball(), LINEAR, target + error.ravel(), target)
    squares = np.linalg.svd(error, compute_uv=False) ** 2
    left = squares.sum() - (1 - RHO**2) * squares[: size or 1].sum()
    assert run.final_distance**2 == pytest.approx(left, rel=1e-9)
    assert run.factor[0] ** 2 == pytest.approx(left / squares.sum(), rel=1e-9)
    np.testing.assert_allclose(run.y, run.x @ target.reshape(3, 4).T, atol=1e-12 * scale)


def test_a_ray_runs_along_the_top_singular_vector_and_keeps_to_its_radius():
    _, _, w0, target = problem(12)
    run = taught(Ray(radius=0.5), LINEAR, w0, target)
    top = np.linalg.svd((w0 - target).reshape(3, 4))[2][0]
    np.testing.assert_allclose(np.abs(run.x[0]), 0.5 * np.abs(top))


def test_short_examples_reach_rho_if_there_are_enough_directions_to_share():
    target = problem(12)[3]
    w0 = target + np.outer([1, 2, 3], [1, 0, 1, 0]).ravel()
    run = taught(Batch(Ball(radius=1.9), 4), LINEAR, w0, target)  # √q* = 1.83, but √(4q*) = 3.65
    assert np.linalg.norm(run.x, axis=-1).max() <= 1.9 * (1 + 1e-12)
    assert run.factor[0] == pytest.approx(RHO)


def test_free_labels_make_up_for_a_radius():
    _, _, w0, target = problem(12)
    run = taught(Batch(Ball(0.01, "free"), 3), LINEAR, w0, target, steps=3)
    np.testing.assert_allclose(run.factor, RHO)
    np.testing.assert_allclose(np.linalg.norm(run.x, axis=-1), 0.01)


def test_the_closed_form_for_a_label():
    x, _, w0, target = problem(12)
    run = taught(LabelSynthesis(x), LINEAR, w0, target)
    row, weights, error = x[run.row[0]], w0.reshape(3, 4), (w0 - target).reshape(3, 4)
    np.testing.assert_allclose(run.y[0], weights @ row - BEST_GAIN * error @ row / (row @ row))


@pytest.mark.parametrize(("student", "dim"), [(LINEAR, 12), (SGD(ft.losses.squared), 4)])
@pytest.mark.parametrize("size", [2, 6])
@pytest.mark.slow
def test_the_labels_of_a_batch_teach_all_that_lies_in_its_span(student, dim, size):
    x, _, w0, target = problem(dim)
    run = taught(Batch(LabelSynthesis(x), size), student, w0, target)
    error, rows = (w0 - target).reshape(-1, 4), x[run.row[0]]
    within = np.sum((error @ np.linalg.pinv(rows) @ rows) ** 2)
    assert run.final_distance**2 == pytest.approx(np.sum(error**2) - (1 - RHO**2) * within)


def test_the_labels_of_a_batch_reach_rho_in_float32_on_columns_of_very_different_sizes():
    x, _, w0, target = problem(12)
    examples = Batch(LabelSynthesis(x * [1, 30, 1000, 5000]), 4)
    run = taught(examples, LINEAR, *np.float32([w0, target]))
    assert run.factor[0] == pytest.approx(RHO, rel=0.01)


@pytest.mark.slow
def test_a_descent_that_finds_no_progress_does_not_end_the_run():
    # The outputs do not depend on the one weight that is wrong.
    model = ft.models.Function(lambda w, x: w[:1] * x[:1], np.zeros(2), features=1)
    run = taught(Ball(1), SGD(ft.losses.squared, model=model), [0.0, 1.0], [0.0, 0.0], steps=2)
    assert (run.status, run.steps_taken, run.final_distance) == (ft.Status.RUNNING, 2, 1)


@pytest.mark.parametrize("kind", ["ball", "tie", "labels"])
@pytest.mark.slow
def test_the_closed_forms_can_be_differentiated(kind):
    x, _, w0, target = problem(12)
    along = np.random.default_rng(1).normal(size=12)
    if kind == "tie":  # two singular values are 0
        w0 = target + np.outer([1, 2, 3], [1, 0, 1, 0]).ravel()

    def final(shift):
        rows = LabelSynthesis(x + shift * x[::-1])
        examples = {"ball": Batch(Ball(3), 2), "tie": Ball(), "labels": Batch(rows, 2)}
        teacher, rates = Minimax(LOW, HIGH + shift, examples[kind]), ft.rates.Constant(0.2)
        run = ft.simulate(
            teacher, LINEAR, rates, w0 + shift * along, target, steps=2, record="full"
        )
        return run.weights[-1] @ along

    expected = (final(1e-6) - final(-1e-6)) / 2e-6
    assert jax.grad(final)(0.0) == pytest.approx(float(expected), rel=1e-5)


@pytest.mark.slow
def test_the_descent_finds_the_closed_form_for_a_function_that_hides_it():
    hidden = ft.models.Function(lambda w, x: w @ x, np.zeros((3, 4)))
    _, _, w0, target = problem(12)
    found = taught(Batch(Ball(), 2), SGD(ft.losses.squared, model=hidden), w0, target)
    best = taught(Batch(Ball(), 2), LINEAR, w0, target)
    assert 0.99 * (1 - best.factor[0]) < 1 - found.factor[0] <= 1 - best.factor[0] + 1e-12


def soft_entropy(outputs, label):
    return -label @ jax.nn.log_softmax(outputs)


@pytest.mark.parametrize("labels", ["value", "free"])
@pytest.mark.parametrize("name", ["network", "tied"])
@pytest.mark.slow
def test_scipy_cannot_improve_on_the_example_that_the_descent_finds(name, labels):
    model, forward, _ = CASES[name]
    _, _, w0, target = problem(model.size)
    run = taught(Ball(2.0, labels), SGD(ft.losses.cross_entropy, model=model), w0, target)
    x, y = np.asarray(run.x[0]), np.asarray(run.y[0])

    @jax.jit
    def factor(point):
        label = jax.nn.softmax(point[4:] if labels == "free" else forward(target, point[:4]))
        gradient = jax.grad(lambda w: soft_entropy(forward(w, point[:4]), label))(w0)
        left = jnp.array([jnp.linalg.norm(w0 - rate * gradient - target) for rate in ENDS])
        return left.max() / np.linalg.norm(w0 - target)

    start = np.concatenate([x, np.log(y)])
    assert np.linalg.norm(x) <= 2 * (1 + 1e-12)
    assert run.factor[0] == pytest.approx(float(factor(start)), rel=1e-10)
    inside = {"type": "ineq", "fun": lambda point: 4 - point[:4] @ point[:4]}
    best = minimize(factor, start, jac=jax.jit(jax.grad(factor)), constraints=inside).fun
    assert 1 - run.factor[0] > 0.99 * (1 - best) > 0


@pytest.mark.slow
def test_labels_by_descent_keep_to_their_bound_and_are_the_best_within_it():
    model, forward, _ = CASES["network"]
    x, _, w0, target = problem(model.size)
    run = taught(LabelSynthesis(x, label_bound=2), SGD(ft.losses.squared, model=model), w0, target)

    @jax.jit
    def left(y):
        gradient = jax.grad(lambda w: explicit.squared(forward(w, run.x[0]), y))(w0)
        return jnp.array([jnp.linalg.norm(w0 - rate * gradient - target) for rate in ENDS]).max()

    best = minimize(left, np.zeros(3), method="Nelder-Mead", bounds=[(-2, 2)] * 3).fun
    assert np.abs(run.y).max() <= 2
    assert run.initial_distance - run.final_distance > 0.99 * (run.initial_distance - best) > 0


@pytest.mark.parametrize("examples", [Ray(), Ball(), Span(np.eye(4))], ids=repr)
@pytest.mark.slow
def test_a_batch_for_one_score_repeats_the_best_example(examples):
    _, _, w0, target = problem(4)
    run = taught(Batch(examples, 3), SGD(ft.losses.squared), w0, target, steps=2)
    assert run.x.shape == (2, 3, 4)
    assert run.final_distance == pytest.approx(RHO**2 * float(run.initial_distance))


@pytest.mark.slow
def test_random_points_of_a_ball_get_the_targets_probabilities():
    model, forward, _ = CASES["tied"]
    _, _, w0, target = problem(model.size)
    student = SGD(ft.losses.cross_entropy, model=model)
    run = taught(Batch(Ball(2.0), 5), student, w0, target, teacher=Random)
    assert len(np.unique(run.x[0], axis=0)) == 5
    assert np.linalg.norm(run.x, axis=-1).max() <= 2
    np.testing.assert_allclose(run.y[0], [jax.nn.softmax(forward(target, x)) for x in run.x[0]])
