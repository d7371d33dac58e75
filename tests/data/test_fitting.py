import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import least_squares, linprog, lsq_linear
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import SVC

from fuzzy_teach_jax import losses
from fuzzy_teach_jax.data import bundled, clouds, fit, standardise
from fuzzy_teach_jax.students import SGD

CANCER, DIABETES, CLOUDS = bundled("breast_cancer"), bundled("diabetes"), clouds(200, 4)


pytestmark = pytest.mark.usefixtures("one_blas_thread")


def weights(model):
    return np.append(model.coef_, model.intercept_)


def with_ones(x):
    return np.c_[x, np.ones(len(x))]


def test_squared_is_ridge_in_float64_whatever_the_setting():
    x, y = CANCER
    w = fit(SGD(losses.squared, weight_decay=1e-3, intercept=True), x, y)
    assert (type(w), w.dtype, jax.config.jax_enable_x64) == (np.ndarray, np.float64, False)
    assert_allclose(w, weights(Ridge(1e-3 * len(x), solver="svd").fit(x, y)), rtol=1e-9)


@pytest.mark.parametrize(("data", "decay"), [(CANCER, 1e-2), (CANCER, 1e-6), (CLOUDS, 0)])
def test_logistic_is_scikit_learn_s(data, decay):
    # Row weights set the penalty, since the argument for it differs between versions.
    weight = 1 / (decay * len(data[0])) if decay else 1e15
    oracle = LogisticRegression(solver="newton-cholesky", tol=1e-13)
    oracle.fit(*data, sample_weight=np.full(len(data[0]), weight))
    w = fit(SGD(losses.logistic, weight_decay=decay, intercept=True), *data)
    assert_allclose(w, weights(oracle), rtol=1e-7)


def test_hinge_is_the_support_vector_machine():
    x, y = standardise(CANCER[0]), CANCER[1]
    oracle = SVC(C=1 / (0.01 * len(x)), kernel="linear", tol=1e-10).fit(x, y)
    w = fit(SGD(losses.hinge, weight_decay=0.01, intercept=True), x, y)
    assert_allclose(w, weights(oracle), atol=1e-5)  # SVC keeps its kernel in float32


@pytest.mark.parametrize("decay", [1e-6, 1e-2])
def test_hinge_on_unscaled_data_meets_the_conditions_of_optimality(decay):
    x, y = CANCER
    w = fit(SGD(losses.hinge, weight_decay=decay, intercept=True), x, y)
    signed = with_ones(x) * y[:, None]
    margins, sizes = signed @ w, np.abs(signed).max(axis=0)
    inside, on = margins < 1 - 1e-9, np.abs(margins - 1) <= 1e-9
    # Rows on the margin, with weights in [0, 1], must make up the rest of the gradient.
    rest = len(x) * decay * np.append(w[:-1], 0) - signed[inside].sum(axis=0)
    shares = lsq_linear((signed[on] / sizes).T, rest / sizes, bounds=(0, 1), method="bvls")
    assert np.abs(shares.fun).max() < 1e-8


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_absolute_is_the_linear_program_in_any_units(unit):
    x, y = DIABETES
    dual = linprog(-y, A_eq=with_ones(x).T, b_eq=np.zeros(11), bounds=(-1, 1))
    scales = np.logspace(-6, 6, 10)
    w = fit(SGD(losses.absolute, intercept=True), x * scales, y * unit)
    assert_allclose(w * np.append(scales, 1) / unit, -dual.eqlin.marginals, rtol=1e-8)


def test_a_kinked_loss_of_one_s_own_gives_the_quantile():
    def pinball(prediction, label):
        return jnp.maximum(0.75 * (label - prediction), 0.25 * (prediction - label))

    y = np.array([9.0, 1, 4, 25, 16])
    assert_allclose(fit(SGD(pinball), np.ones((5, 1)), y), [16], rtol=1e-11)


def test_a_sigmoid_student_is_nonlinear_least_squares():
    x, y = CLOUDS[0], (CLOUDS[1] + 1) / 2
    tight = {"xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15}
    oracle = least_squares(lambda w: expit(x @ w) - y, np.zeros(4), **tight)
    assert_allclose(fit(SGD(losses.squared, "sigmoid"), x, y), oracle.x, rtol=1e-6)


def test_a_relu_student_leaves_its_flat_start():
    x, w = CLOUDS[0], np.array([1.0, -2, 0.5, 3])
    assert_allclose(fit(SGD(losses.squared, "relu"), x, np.maximum(x @ w, 0)), w, rtol=1e-10)


@pytest.mark.parametrize("loss", [losses.squared, losses.logistic, losses.hinge])
def test_collinear_and_zero_features_get_the_least_norm(loss):
    x, y = CLOUDS
    w = fit(SGD(loss), x, y)
    wider = fit(SGD(loss), np.c_[x, 3 * x[:, 0], 0 * y], y)
    assert_allclose(wider, [w[0] / 10, *w[1:], 3 * w[0] / 10, 0], rtol=1e-9)


def test_more_features_than_rows_give_the_pseudoinverse():
    x, y = clouds(5, 12)
    w = fit(SGD(losses.squared, intercept=True), x, y)
    assert_allclose(w, np.linalg.pinv(with_ones(x)) @ y, rtol=1e-10)
    assert fit(SGD(losses.squared), 0 * x, y).tolist() == [0] * 12


def test_separable_data_have_a_hinge_minimiser_but_no_logistic_one():
    x, y = CANCER
    with pytest.raises(ValueError, match=r"no minimiser.*set weight_decay"):
        fit(SGD(losses.logistic, intercept=True), x, y)
    w = fit(SGD(losses.hinge, intercept=True), x, y)
    assert (y * (with_ones(x) @ w)).min() > 1 - 1e-9


def test_one_separable_row_is_enough_to_leave_no_minimiser():
    x, y = CLOUDS
    with pytest.raises(ValueError, match=r"no minimiser.*set weight_decay"):
        fit(SGD(losses.logistic), np.c_[x[:, 1:], np.arange(len(x)) == 0], y)


@pytest.mark.parametrize(
    ("student", "y", "cause"),
    [
        (SGD(losses.hinge), (CLOUDS[1] + 1) / 2, "label"),
        (SGD(losses.logistic, weight_decay=1, intercept=True), np.ones(200), "intercept grows"),
        (SGD(lambda p, y: -((p - y) ** 2)), CLOUDS[1], "did not converge"),
        (SGD(lambda p, y: jnp.log(-1 - p**2)), CLOUDS[1], "not finite"),
        (SGD(losses.squared), CLOUDS[1] * np.nan, r"y\[0\] is NaN"),
        (losses.squared, CLOUDS[1], "ft.students.Student"),
    ],
)
def test_a_fit_that_cannot_be_made_is_refused(student, y, cause):
    with pytest.raises(ValueError, match=cause):
        fit(student, CLOUDS[0], y)
