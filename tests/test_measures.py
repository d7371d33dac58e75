import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import HIGH, LOW, MINIMAX, SQUARED, UNIFORM, as_numpy, gaussian
from scipy.special import expit
from sklearn.metrics import accuracy_score, log_loss

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.measures import Accuracy, MeanLoss, Objective

pytestmark = pytest.mark.usefixtures("x64")

X, Y = gaussian(30, 3)[0], np.tile([-1.0, 1.0, 1.0], 10)
STUDENT = ft.students.SGD(ft.losses.logistic, weight_decay=0.1, intercept=True)
MEASURES = {"loss": MeanLoss(X, Y), "objective": Objective(X, Y), "accuracy": Accuracy(X, Y)}


@pytest.mark.parametrize(("run", "shape"), [(ft.simulate, (4, 4)), (ft.teach_classroom, (2, 2, 4))])
@pytest.mark.slow(but=["simulate"])
def test_the_measures_are_scikit_learn_s_at_every_step(run, shape):
    w0, target = gaussian(4, 4)
    w0[0] = 0
    parts = ft.teachers.Minimax(LOW, HIGH, ft.examples.Pool(X, Y)), STUDENT, UNIFORM
    runs = as_numpy(
        run(*parts, w0.reshape(shape), target[0], steps=5, record="full", measures=MEASURES)
    )
    for place in np.ndindex(runs.distance.shape):
        w = runs.weights[place]
        scores = X @ w[:3] + w[3]
        loss = log_loss(Y, expit(scores))
        assert_allclose(runs.measures["loss"][place], loss)
        assert_allclose(runs.measures["objective"][place], loss + 0.05 * w[:3] @ w[:3])
        assert_allclose(runs.measures["accuracy"][place], accuracy_score(Y > 0, scores > 0))
    assert_allclose(runs.final_measures["loss"], runs.measures["loss"][..., -1])


def test_any_function_is_a_measure_of_the_full_weights_also_after_the_run_has_stopped():
    w0, target = gaussian(4, 4)
    options = {"steps": 48, "tol": 0.1, "measures": {"last": lambda student, w: w[-1]}}
    full = ft.simulate(MINIMAX, SQUARED, UNIFORM, w0, target, record="full", **options)
    assert full.steps_taken.max() < 16
    assert_array_equal(full.measures["last"], full.weights[..., -1])
    summary = ft.simulate(MINIMAX, SQUARED, UNIFORM, w0, target, record="summary", **options)
    assert summary.measures is None
    assert_allclose(summary.final_measures["last"], full.weights[:, -1, -1])


@pytest.mark.parametrize(
    ("measures", "cause"),
    [
        (lambda: [MEASURES["loss"]], "must be a dict"),
        (lambda: {"a": Accuracy}, "call it to make an instance"),
        (lambda: {"a": lambda student, w: w}, "'a' must return a JAX scalar"),
        (lambda: {"a": Accuracy(X[:, :2], Y)}, "2 features.*intercept"),
        (lambda: {"a": Accuracy(X, Y > 0)}, "real numbers"),
        (lambda: {"a": Accuracy(X, (Y + 1) / 2)}, r"y\[0\] is 0"),
        (lambda: {"a": Objective(X, (Y + 1) / 2)}, r"y\[0\] is 0"),
    ],
)
def test_a_bad_measure_is_refused(measures, cause):
    with pytest.raises(ValueError, match=cause):
        ft.simulate(MINIMAX, STUDENT, UNIFORM, np.ones(4), np.zeros(4), measures=measures())
