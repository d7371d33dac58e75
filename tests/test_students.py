from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose
from problems import one_of
from sklearn.linear_model import SGDClassifier, SGDRegressor

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.students import SGD, Example


def test_a_step_worked_by_hand():
    example = Example(x=jnp.array([1.0, 2.0]), y=1.0)
    w, _ = SGD(ft.losses.squared).update(None, jnp.array([1.0, 1.0]), example, 0.25)
    assert_allclose(w, [0.5, 0.0])


@pytest.mark.parametrize("activation", [jax.nn.sigmoid, jnp.tanh, jax.nn.leaky_relu])
def test_a_step_with_an_activation_follows_the_gradient_in_w(activation):
    w, x, y = jnp.array([0.3, -0.8, 0.1]), jnp.array([1.0, 2.0, -0.5]), 0.4
    gradient = jax.grad(lambda w: (activation(jnp.sum(w * x)) - y) ** 2 / 2)(w)
    stepped, _ = SGD(ft.losses.squared, activation).update(None, w, Example(x, y), 0.5)
    assert_allclose(stepped, w - 0.5 * gradient, rtol=1e-6)


def test_a_nan_in_an_untaken_branch_does_not_reach_the_slope():
    student = SGD(lambda p, y: jnp.where(p > y, jnp.sqrt(p - y), (p - y) ** 2))
    assert student.slope(jnp.float32(-1), 0.0) == -2


@pytest.mark.parametrize(
    ("loss", "cause"), [("squared", "must be a function"), (ft.losses.Huber, "call it")]
)
def test_what_is_not_a_loss_is_refused(loss, cause):
    with pytest.raises(ValueError, match=cause):
        SGD(loss)


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("decay", [0.0, 0.1])
@pytest.mark.slow("0.1", "True")
def test_sgd_matches_scikit_learn_on_the_same_sequence(decay, intercept):
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((50, 4)), rng.choice([-1.0, 1.0], 50)
    peers = {
        ft.losses.squared: partial(SGDRegressor, loss="squared_error"),
        ft.losses.Huber(0.3): partial(SGDRegressor, loss="huber", epsilon=0.3),
        ft.losses.absolute: partial(SGDRegressor, loss="epsilon_insensitive", epsilon=0),
        ft.losses.hinge: partial(SGDClassifier, loss="hinge"),
        ft.losses.logistic: partial(SGDClassifier, loss="log_loss"),
    }
    w0 = np.zeros(4 + intercept)
    for loss, peer in peers.items():
        student = ft.students.SGD(one_of(peers, loss), weight_decay=decay, intercept=intercept)
        teacher = ft.teachers.Random(ft.examples.Pool(x, y))
        runs = ft.simulate(
            teacher, student, ft.rates.Constant(0.05), w0, w0 + 9, steps=200, record="full"
        )
        theirs = peer(
            alpha=decay, fit_intercept=intercept, learning_rate="constant", eta0=0.05,
            shuffle=False, max_iter=1, tol=None,
        ).fit(x[runs.row], y[runs.row])  # fmt: skip
        weights = np.append(theirs.coef_, theirs.intercept_ if intercept else [])
        assert_allclose(runs.weights[-1], weights, atol=1e-12)


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize(
    ("transform", "reference"),
    [
        (optax.sgd(1.0), optax.sgd(0.1)),
        (optax.identity(), optax.sgd(0.1)),
        (optax.trace(0.9, nesterov=True), optax.sgd(0.1, 0.9, nesterov=True)),
        (optax.scale_by_adam(), optax.adam(0.1)),
        (
            optax.chain(
                optax.scale_by_adam(), optax.scale_by_schedule(lambda t: jnp.maximum(t - 2, 0))
            ),
            optax.adam(lambda t: 0.1 * jnp.maximum(t - 2, 0).astype(float)),
        ),
        (optax.apply_every(2), optax.chain(optax.apply_every(2), optax.scale(-0.1))),
        (optax.MultiSteps(optax.sgd(1.0), 2), optax.MultiSteps(optax.sgd(0.1), 2)),
        (optax.adamw(0.5, weight_decay=9.0), optax.adamw(0.05, weight_decay=9.0)),
        (optax.noisy_sgd(1.0, eta=99.0, key=1), optax.noisy_sgd(0.1, eta=99.0, key=1)),
    ],
)
@pytest.mark.slow(but=["reference0"])
def test_an_optax_student_follows_optax_s_own_loop_with_the_rate_inside(transform, reference):
    x, y = np.random.default_rng(0).standard_normal((2, 9, 3))
    teacher, w = ft.teachers.Random(ft.examples.Pool(x, y[:, 0])), jnp.array([1.0, -2.0, 0.5])
    student = ft.students.Optax(ft.losses.squared, transform)
    runs = ft.simulate(teacher, student, ft.rates.Constant(0.1), w, 0 * w, steps=6, record="full")
    state = reference.init(w)
    for x, y in zip(runs.x, runs.y, strict=True):
        step, state = reference.update((w @ x - y) * x, state, w)
        w = w + step
    assert_allclose(runs.weights[-1], w, atol=1e-12)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ft.students.SGD(ft.losses.squared, weight_decay=-1), "weight_decay"),
        (lambda: ft.students.SGD(ft.losses.squared, intercept=0.5), "true or false"),
        (lambda: ft.students.Optax(ft.losses.squared, optax.adam), "optax transform"),
    ],
)
def test_a_bad_setting_is_refused(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
