import math
from functools import partial

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import linear_model
from sklearn.datasets import dump_svmlight_file

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.online import Learner, Perceptron, Winnow, fit


def noisy(*shape, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, shape)
    return x, np.where(x[..., 0] + rng.normal(0, 0.3, shape[:-1]) > 0, 1.0, -1.0)


def sklearn_weights(x, y, passes=1):
    model = linear_model.Perceptron(fit_intercept=False, shuffle=False, max_iter=passes, tol=None)
    return model.fit(x, y).coef_[0]


class Guesser(Perceptron):
    def score(self, w, x, key):
        return jax.random.normal(key, dtype=jnp.float32)


def test_a_tie_predicts_minus_one_and_updates():
    # The scores are 0, 0, 1 and −1.
    result = fit(Perceptron(), [[1, 0], [0, 1], [0, 1], [1, 0]], [-1, 1, 1, 1])
    assert result.weights.tolist() == [0, 1]
    assert str(result) == "1 run(s); mistakes: 2; updates: 3"


@pytest.mark.parametrize("passes", [1, 3])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_perceptron_equals_scikit_learn_s_exactly(x64, dtype, passes):
    x, y = (array.astype(dtype) for array in noisy(37, 300, 7))  # 37 leaves a tile part empty
    weights = fit(Perceptron(), x, y, passes=passes).weights
    assert weights.dtype == dtype
    np.testing.assert_array_equal(
        weights, [sklearn_weights(*run, passes) for run in zip(x, y, strict=True)]
    )


def test_a_loaded_file_can_be_fitted(x64, tmp_path):
    x, y = noisy(300, 7)
    dump_svmlight_file(x, y, str(tmp_path / "rows"), zero_based=False)
    data = ft.data.load(tmp_path / "rows")
    np.testing.assert_array_equal(fit(Perceptron(), *data).weights, sklearn_weights(*data))


def test_winnow_equals_exponential_weights_on_both_signs_of_each_feature(x64):
    (x, y), rate = noisy(300, 7), 0.2
    p, mistakes, updates = np.ones(14) / 14, 0, 0
    for row, label in zip(x, y, strict=True):
        score = (p[:7] - p[7:]) @ row
        mistakes += (score > 0) != (label > 0)
        if label * score <= 0:
            p, updates = p * np.exp(rate * label * np.append(row, -row)), updates + 1
            p /= p.sum()
    result = fit(Winnow(rate), x, y)
    assert (result.mistakes, result.updates) == (mistakes, updates)
    np.testing.assert_allclose(result.weights, p[:7] - p[7:], rtol=1e-10)


@given(seed=st.integers(0, 2**31), margin=st.floats(0.05, 0.6), norm=st.sampled_from([1, 2]))
def test_the_mistake_bounds_hold_on_instances_at_the_margin(seed, margin, norm):
    rng, dim = np.random.default_rng(seed), 7
    x = rng.uniform(-1, 1, (300, dim))
    if norm == 2:
        target = np.linalg.qr(rng.standard_normal((dim, 1))).Q[:, 0]
        x -= np.outer(x @ target, target)
        x *= math.sqrt(1 - margin**2) / np.linalg.norm(x, axis=1, keepdims=True)
        x += margin * target
        learner, bound = Perceptron(), 1 / margin**2
    else:
        target = rng.dirichlet(np.full(dim, 0.3)) * rng.choice([-1, 1], dim)
        x += np.outer(margin - x @ target, np.sign(target))
        x[np.abs(x).max(axis=1) > 1] = margin * np.sign(target)
        learner, bound = Winnow(margin), 2 * math.log(2 * dim) / margin**2
    y = rng.choice([-1.0, 1.0], 300)
    result = fit(learner, x * y[:, None], y, passes=20)
    assert learner.mistake_bound(dim, margin) == pytest.approx(bound)
    assert result.mistakes <= result.updates <= bound


def test_winnow_tuned_for_too_wide_a_margin_has_no_bound():
    assert Winnow(0.1).mistake_bound(4, 0.2) == pytest.approx(math.log(8) / (0.02 - 0.005))
    assert math.isnan(Winnow(0.4).mistake_bound(4, 0.2))


@pytest.mark.slow
def test_a_million_rounds_of_winnow_stay_finite_in_constant_memory():
    class Eager(Winnow):  # θ reaches 10⁶, far past the range of exp
        def updates_on(self, score, y):
            return True

    x, y = np.ones((10**6, 2), np.float32), np.ones(10**6, np.float32)
    x[:, 1] = -0.5
    result = fit(Eager(1.0), x, y)
    assert (result.weights.tolist(), result.mistakes, result.updates) == ([1, 0], 1, 10**6)
    compiled = jax.jit(fit).lower(Winnow(1.0), x, y).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 10_000


def test_a_weight_that_underflows_still_predicts_and_a_tiny_one_keeps_its_digits():
    key = jax.random.key(0)
    assert Winnow(1.0).score(jnp.array([500.0, 1.0]), jnp.array([0.0, 1.0]), key) > 0
    np.testing.assert_allclose(Winnow(1e-9).weights(jnp.array([2.0, -4])), [1e-9, -2e-9], 1e-6)


@pytest.mark.parametrize("learner", [Perceptron(), Winnow(0.3)], ids=["perceptron", "winnow"])
@pytest.mark.slow("winnow")
def test_batches_jit_and_vmap_agree_with_single_runs(learner):
    x, y = noisy(3, 300, 7)
    singles = [fit(learner, *run) for run in zip(x, y, strict=True)]
    expected = jax.tree.map(lambda *fields: jnp.stack(fields), *singles)
    for run in (fit, jax.jit(fit), jax.vmap(fit, (None, 0, 0))):
        chex.assert_trees_all_close(run(learner, x, y), expected, rtol=1e-5)


def test_jit_may_close_over_every_argument():
    call = partial(fit, Perceptron(), *noisy(3, 300, 7), key=jax.random.key(0))
    chex.assert_trees_all_equal(jax.jit(call)(), call())


def test_rows_or_labels_without_a_runs_axis_are_shared():
    x, y = noisy(300, 7)
    w = fit(Perceptron(), x, y).weights
    np.testing.assert_array_equal(fit(Perceptron(), x, [y, -y]).weights, [w, -w])
    np.testing.assert_array_equal(fit(Perceptron(), [x, -x], [y]).weights, [w, -w])


@pytest.mark.slow
def test_a_random_learner_s_draws_depend_on_the_key_and_the_run_alone():
    x, y = noisy(300, 7)
    whole = fit(Guesser(), x, y, runs=40).mistakes
    np.testing.assert_array_equal(fit(Guesser(), x, y, runs=3, first_run=37).mistakes, whole[37:])
    assert not np.array_equal(fit(Guesser(), x, y, runs=40, key=jax.random.key(1)).mistakes, whole)
    assert abs(whole.mean() - 150) < 4 * math.sqrt(300 / 4 / 40)
    assert whole.std() > 5


def test_new_numbers_compile_nothing(compilations):
    class Own(Winnow):
        def init(self, zeros, key):
            return zeros

    for i, margin in enumerate([1, 0.5, np.float64(0.2)]):
        compilations.clear()
        fit(Own(margin), *noisy(9, 2, seed=i), passes=1 + i, key=jax.random.key(i), first_run=i)
        ft.online.play(Own(margin), ft.online.L1Adversary(64, margin), first_run=i)
        assert bool(compilations) == (i == 0)


def test_under_jit_a_bad_run_shows_in_its_results():
    x, y = noisy(3, 300, 7)
    x[0, 5, 2], y[1, 7] = np.nan, 0
    result = jax.jit(fit)(Perceptron(), x, y)
    assert np.isnan(result.weights).all(axis=1).tolist() == [True, True, False]
    assert np.sign(result.mistakes).tolist() == [-1, -1, 1]


class Growing(Learner):
    def update(self, state, x, y, key):
        return jnp.append(state, y)


ROWS = [[1.0, 2], [3, 4]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Winnow(0), "margin must be positive"),
        (lambda: Winnow(1.5), r"margin must lie in \(0, 1\]"),
        (lambda: fit(Winnow(1e-60), ROWS, [1, -1]), "outside the range of float32"),
        (lambda: fit(Perceptron, ROWS, [1, -1]), "instance of ft.online.Learner"),
        (lambda: fit(Perceptron(), ROWS, [1, 0]), r"labels −1 and \+1, but y\[1\] is 0"),
        (lambda: fit(Perceptron(), ROWS, [[1, 1], [2, 1]]), r"in run 1, .* y\[0\] is 2"),
        (lambda: fit(Perceptron(), ROWS, [1]), r"y must have shape \(2,\)"),
        (lambda: fit(Perceptron(), [1, 2], [1, 1]), "x must have shape"),
        (lambda: fit(Perceptron(), [ROWS] * 2, [[1, 1]] * 3), "numbers of runs do not match"),
        (lambda: fit(Perceptron(), [[1, 2], [np.inf, 4]], [1, -1]), r"x\[1, 0\] is NaN or inf"),
        (lambda: fit(Winnow(1), [[1, 2], [np.nan, 4]], [1, -1]), r"x\[1, 0\] is NaN or inf"),
        (lambda: fit(Perceptron(), np.multiply(ROWS, 1e30), [1, -1]), "not finite in float32"),
        (lambda: fit(Perceptron(), ROWS, [1, -1], passes=0), "passes must be at least 1"),
        (lambda: fit(Perceptron(), ROWS, [1, -1], passes=2**30), "passes must be at most"),
        (lambda: fit(Perceptron(), ROWS, [1, -1], runs=10**12), "GB of memory"),
        (lambda: fit(Guesser(), [[1, 2], [np.nan, 4]], [1, -1]), r"x\[1, 0\] is NaN or inf"),
        (lambda: fit(Growing(), ROWS, [1, -1]), "Growing.update must return a state like"),
    ],
)
def test_bad_input_is_refused_by_name(call, message):
    with pytest.raises(ValueError, match=message):
        call()
