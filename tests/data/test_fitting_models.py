import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog
from scipy.special import softmax
from sklearn.datasets import load_iris, load_wine
from sklearn.linear_model import LogisticRegression

from fuzzy_teach_jax import losses
from fuzzy_teach_jax.data import bundled, fit, standardise
from fuzzy_teach_jax.models import MLP, Function, Linear
from fuzzy_teach_jax.students import SGD

pytestmark = pytest.mark.usefixtures("one_blas_thread")

IRIS, WINE = load_iris(return_X_y=True), load_wine(return_X_y=True)
DIGITS = bundled("digits", classes="indices")


def drawn_from_a_softmax(rows, features, classes):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, features))
    logits = x @ random.normal(size=(features, classes)) / features**0.5
    return x, (logits + random.gumbel(size=logits.shape)).argmax(axis=1)


MIXED = drawn_from_a_softmax(150, 4, 3)
APART = MIXED[0] + 10 * np.eye(3, 4)[MIXED[1]], MIXED[1]


def softmax_student(data, decay=None, intercept=True, loss=losses.cross_entropy):
    model = Linear(data[0].shape[1], int(data[1].max()) + 1, intercept)
    return SGD(loss, weight_decay=decay, model=model)


def scikit_learn_s(x, y, decay, intercept):
    # Row weights set the penalty, since the argument for it differs between versions.
    oracle = LogisticRegression(solver="newton-cg", tol=1e-13, fit_intercept=intercept)
    oracle.fit(x, y, sample_weight=np.full(len(x), 1 / (decay * len(x)) if decay else 1e15))
    # Only the penalty fixes the mean over the classes, and it spares the intercepts.
    weights = oracle.coef_ if decay else oracle.coef_ - oracle.coef_.mean(axis=0)
    return np.append(weights, oracle.intercept_ - oracle.intercept_.mean() if intercept else [])


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(
    ("data", "decay"),
    [(IRIS, 1e-2), (IRIS, 1e-5), (MIXED, 0), ((DIGITS[0][:300] / 16, DIGITS[1][:300]), 1e-2)],
    ids=["iris", "weak decay", "no decay", "digits"],
)
def test_softmax_is_scikit_learn_s(data, decay, intercept):
    w = fit(softmax_student(data, decay, intercept), *data)
    assert (type(w), w.dtype, jax.config.jax_enable_x64) == (np.ndarray, np.float64, False)
    assert_allclose(w, scikit_learn_s(*data, decay, intercept), rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("decay", [1e-2, 1e-8])
def test_softmax_on_unscaled_separable_data_has_no_gradient(decay):
    x, y = WINE
    weights, intercepts = np.split(fit(softmax_student(WINE, decay), x, y), [39])
    weights = weights.reshape(3, 13)
    errors = softmax(x @ weights.T + intercepts, axis=1) - np.eye(3)[y]
    assert_allclose(-errors.T @ x / len(x), decay * weights, atol=1e-11)
    assert_allclose(errors.mean(axis=0), 0, atol=1e-13)


def test_probabilities_as_labels_give_back_their_weights():
    x, weights = MIXED[0], np.array([[1.0, -2, 0, 3], [0, 1, 1, -1], [-1, 1, -1, -2]])
    w = fit(softmax_student(MIXED, intercept=False), x, softmax(x @ weights.T, axis=1))
    assert_allclose(w, weights.ravel(), atol=1e-10)


def test_a_softmax_of_one_s_own_gives_the_same_weights_from_any_start():
    own = softmax_student(IRIS, 0.01, loss=optax.softmax_cross_entropy_with_integer_labels)
    w = fit(own, *IRIS, start=np.arange(15.0))
    assert_allclose(w, fit(softmax_student(IRIS, 0.01), *IRIS), rtol=1e-8)


@pytest.mark.parametrize("as_vectors", [False, True])
def test_squared_loss_on_several_outputs_is_ridge(as_vectors):
    x, y = WINE
    design, vectors = np.c_[x, np.ones(len(x))], np.eye(3)[y]
    normal = design.T @ design / len(x) + np.diag([0.1] * 13 + [0])
    exact = np.linalg.solve(normal, design.T @ vectors / len(x)).T
    w = fit(softmax_student(WINE, 0.1, loss=losses.squared), x, vectors if as_vectors else y)
    assert_allclose(w, np.append(exact[:, :-1], exact[:, -1]), rtol=1e-8)


def test_several_outputs_on_few_rows_give_the_pseudoinverse():
    random = np.random.default_rng(1)
    x, y = random.normal(size=(5, 9)), random.normal(size=(5, 2))
    w = fit(SGD(losses.squared, model=Linear(9, 2)), x, y, start=np.ones(18))
    assert_allclose(w, (np.linalg.pinv(x) @ y).T.ravel(), rtol=1e-9)


def test_a_kinked_loss_on_several_outputs_is_a_linear_program_for_each():
    x, y = MIXED[0], np.random.default_rng(2).normal(size=(150, 2))
    duals = [linprog(-one, A_eq=x.T, b_eq=np.zeros(4), bounds=(-1, 1)) for one in y.T]
    w = fit(SGD(losses.absolute, model=Linear(4, 2)), x, y)
    assert_allclose(w, np.ravel([-dual.eqlin.marginals for dual in duals]), rtol=1e-8)


@pytest.mark.slow
def test_an_mlp_ends_where_backpropagation_gives_no_gradient(caplog):
    x, y = standardise(IRIS[0]), IRIS[1]
    w = fit(SGD(losses.cross_entropy, weight_decay=0.01, model=MLP([4, 5, 3])), x, y)
    first, bias, second, last_bias = np.split(w, [20, 25, 40])
    first, second = first.reshape(5, 4), second.reshape(3, 5)
    hidden = np.tanh(x @ first.T + bias)
    shares = softmax(hidden @ second.T + last_bias, axis=1)
    errors = (shares - np.eye(3)[y]) / len(x)
    back = errors @ second * (1 - hidden**2)
    gradients = back.T @ x + 0.01 * first, errors.T @ hidden + 0.01 * second
    assert max(np.abs(one).max() for one in (*gradients, back.sum(0), errors.sum(0))) < 1e-7
    assert (shares.argmax(axis=1) == y).mean() > 0.95
    assert not caplog.text


def test_a_function_of_images_reaches_the_minimum_of_the_same_linear_model():
    model = Function(lambda p, x: jnp.tensordot(p, x), jnp.zeros((3, 2, 2)))
    student = SGD(losses.cross_entropy, weight_decay=0.01, model=model)
    w = fit(student, IRIS[0].reshape(-1, 2, 2), IRIS[1])
    assert_allclose(w, fit(softmax_student(IRIS, 0.01, intercept=False), *IRIS), atol=1e-5)


def test_the_start_or_the_key_picks_the_local_minimum():
    model = Function(lambda p, x: p**2 * x[0], jnp.zeros(()))
    student, data = SGD(losses.squared, model=model), ([[1.0], [2.0]], [4.0, 8.0])
    assert_allclose([fit(student, *data, start=[one]) for one in (-1.5, 1.5)], [[-2], [2]])
    key = jax.random.key(5)
    assert_array_equal(fit(student, *data, key=key), fit(student, *data, start=model.init(key)))


def test_a_network_that_stops_at_a_kink_says_so(caplog):
    model = Function(lambda p, x: p * x[0], jnp.zeros(()))
    w = fit(SGD(losses.absolute, model=model), [[1.0], [2.0], [4.0]], [0.1, 0.9, 1.3])
    assert_allclose(w, [1.3 / 4], atol=1e-3)
    assert "fit stopped" in caplog.text


def with_a_feature_of_one_row(x, y):
    return np.c_[x, np.arange(len(x)) == 0], y


@pytest.mark.parametrize(
    "data",
    [WINE, IRIS, with_a_feature_of_one_row(*drawn_from_a_softmax(1000, 10, 10))],
    ids=["wholly", "one class", "one row of many"],
)
def test_separable_classes_leave_a_softmax_no_minimiser(data):
    with pytest.raises(ValueError, match=r"no minimiser.*separable.*set weight_decay"):
        fit(softmax_student(data), *data)


@pytest.mark.parametrize("loss", [losses.cross_entropy, losses.logistic])
def test_separable_classes_leave_a_network_no_minimiser(loss):
    with pytest.raises(ValueError, match=r"no minimiser.*separable.*set weight_decay"):
        fit(SGD(loss, model=MLP([4, 5, 3])), *APART)


def test_separable_classes_leave_a_network_a_hinge_minimiser():
    student = SGD(losses.hinge, model=MLP([4, 5, 3]))
    scores = student.scores(jnp.asarray(fit(student, *APART)), APART[0])
    assert (np.asarray(scores) * (2 * np.eye(3)[APART[1]] - 1)).min() > 1 - 1e-5


@pytest.mark.parametrize(
    ("model", "y", "options", "cause"),
    [
        (Linear(4, 3), IRIS[1] + 1, {}, r"y\[100\] = 3 is out of range.*0 to 2"),
        (MLP([4, 2, 3]), IRIS[1] - 1, {}, r"y\[0\] = -1 is out of range"),
        (Linear(4, 3), IRIS[1] / 2, {}, r"y\[50\] = 0.5 is out of range"),
        (Linear(4, 4, intercept=True), IRIS[1], {}, "class 3 falls, since no row has that class"),
        (Linear(5, 3), IRIS[1], {}, r"shape \(4,\), but the model"),
        (Linear(4, 3), IRIS[1], {"start": np.zeros(4)}, "has 12 weights"),
        (Linear(4, 3), IRIS[1], {"start": np.full(12, np.nan)}, r"start\[0\] is NaN"),
        (MLP([4, 2, 3]), IRIS[1], {"key": 0}, "key must be one key"),
        (Linear(4, 3), IRIS[1], {"start": np.zeros(12), "key": 0}, "either start or key"),
        (None, IRIS[1], {}, "give the student a model"),
    ],
)
def test_a_fit_that_cannot_be_made_is_refused(model, y, options, cause):
    with pytest.raises(ValueError, match=cause):
        fit(SGD(losses.cross_entropy, weight_decay=0.1, model=model), IRIS[0], y, **options)


def test_a_network_whose_loss_has_no_lower_bound_is_refused():
    student = SGD(lambda outputs, y: -jnp.sum((outputs - y) ** 2), model=MLP([4, 3, 1]))
    with pytest.raises(ValueError, match="did not converge"):
        fit(student, *IRIS)
