import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets
from sklearn.preprocessing import StandardScaler

from fuzzy_teach_jax.data import bundled, clouds, split, standardise


def test_bundled_data_are_scikit_learn_s():
    x, digit = datasets.load_digits(return_X_y=True)
    data, chosen = bundled("digits", classes=[5, 3]), np.isin(digit, [3, 5])
    assert_array_equal(data[0], x[chosen])
    assert_array_equal(data[1], np.where(digit[chosen] == 3, 1, -1))
    assert f"left out {(~chosen).sum():,} rows" in data.notes[-1]
    assert_array_equal(bundled("digits")[1], digit)
    assert_array_equal(bundled("diabetes")[1], datasets.load_diabetes().target)
    assert_array_equal(bundled("breast_cancer")[1], 2 * datasets.load_breast_cancer().target - 1)


def test_clouds_have_unit_covariance_and_means_the_separation_apart():
    x, y = clouds(40_000, 3, separation=3.0, seed=1)
    assert y.sum() == 0
    mean = (x * y[:, None]).mean(axis=0)
    assert_allclose(2 * np.linalg.norm(mean), 3, atol=0.04)  # four standard errors
    assert_allclose(np.cov((x - y[:, None] * mean).T), np.eye(3), atol=0.03)
    assert_array_equal(clouds(seed=1)[0], clouds(seed=1)[0])
    assert (clouds(seed=1)[0] != clouds(seed=2)[0]).all()


@given(st.integers(0, 40), st.integers(5, 40), st.floats(0, 0.8), st.integers(0, 9))
def test_a_split_loses_no_row_and_keeps_the_classes_in_proportion(positive, negative, share, seed):
    y = np.repeat([1.0, -1.0], [positive, negative])
    train, test = split(np.arange(len(y))[:, None], y, share, seed)
    rows = np.r_[train[0], test[0]][:, 0].astype(int)
    assert_array_equal(np.sort(rows), np.arange(len(y)))
    assert_array_equal(np.r_[train[1], test[1]], y[rows])
    assert abs(len(test[1]) - share * len(y)) <= 1
    assert abs((test[1] > 0).sum() - len(test[1]) * positive / len(y)) <= 0.5 + 1e-9


@given(st.lists(st.integers(1, 30), min_size=3, max_size=9), st.floats(0, 0.8), st.integers(0, 9))
def test_a_stratified_split_keeps_every_class_in_proportion(sizes, share, seed):
    y = np.random.default_rng(seed).permutation(np.repeat(np.arange(len(sizes)), sizes))
    train, test = split(np.arange(len(y))[:, None], y, share, seed, stratify=True)
    rows = np.r_[train[0], test[0]][:, 0].astype(int)
    assert_array_equal(np.sort(rows), np.arange(len(y)))
    assert_array_equal(np.r_[train[1], test[1]], y[rows])
    assert len(test[1]) == len(split(y[:, None], y, share)[1][1])
    counts = np.bincount(test[1].astype(int), minlength=len(sizes))
    assert np.abs(counts - len(test[1]) * np.array(sizes) / len(y)).max() <= 1


def test_a_seed_holds_out_the_same_rows_in_every_version():
    rows, order = np.arange(40)[:, None], np.random.default_rng(3).permutation(40)
    signs, indices = np.where(np.arange(40) < 10, 1, -1), np.arange(40) % 4

    def held_out(y, **options):
        return split(rows, y, 0.25, 3, **options)[1][0][:, 0].tolist()

    assert held_out(indices) == held_out(signs, stratify=False) == sorted(order[:10])
    assert held_out(signs) == sorted([*order[order < 10][:2], *order[order >= 10][:8]])


def test_images_and_label_vectors_are_split_and_standardised_like_flat_rows():
    x, y = bundled("digits")
    flat, _ = split(x, y)
    (images, vectors), _ = split(x.reshape(-1, 8, 8), np.eye(10)[y.astype(int)])
    assert_array_equal(vectors.argmax(axis=1), flat[1])
    assert_array_equal(standardise(images), standardise(flat[0]).reshape(-1, 8, 8))


def test_a_split_follows_its_seed_and_may_hold_nothing_out():
    x, y = bundled("diabetes")
    first, again, other = (split(x, y, seed=seed)[1][1] for seed in (0, 0, 1))
    assert first.tolist() == again.tolist() != other.tolist()
    train, test = split(x, y, test=0)
    assert_array_equal(train[0], x)
    assert (test[0].shape, test[1].shape) == ((0, 10), (0,))
    assert standardise(train[0], test[0])[1].shape == (0, 10)


def test_standardising_matches_scikit_learn_at_any_scale():
    (train, _), (test, _) = split(*bundled("breast_cancer"))
    scaler = StandardScaler().fit(train)
    for scale in (1, 1e-200, 1e200):
        for ours, x in zip(standardise(train * scale, test * scale), (train, test), strict=True):
            assert_allclose(ours, scaler.transform(x), atol=1e-13)
    assert standardise(train.astype(np.float32)).dtype == np.float32


def test_constant_columns_become_zero_and_small_spreads_do_not():
    train = np.array([[0, 0.1 + 0.2, 1e12, 1e9], [0, 0.3, 1e12, 1e9 + 1e-3]])
    scaled, other = standardise(train, train + np.array([5, 5, 5, 0]))
    assert scaled.tolist() == other.tolist() == [[0, 0, 0, -1], [0, 0, 0, 1]]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: bundled("digit"), "did you mean 'digits'"),
        (lambda: bundled("digits", [3, 11]), "has no 11"),
        (lambda: clouds(rows=1), "rows must be at least 2"),
        (lambda: clouds(10**9, 10**6), "GB of memory"),
        (lambda: split(*clouds(), test=20), "below 1"),
        (lambda: split(*clouds(2), test=0.9), "none of the 2 rows"),
        (lambda: split(np.eye(2), [0.5, 1], stratify=True), "needs a class for each row"),
        (lambda: split(np.eye(2), np.eye(2), stratify=True), "needs a class for each row"),
        (lambda: split(*clouds(), stratify="no"), "stratify must be true or false"),
        (lambda: split(np.eye(3), [1, -1]), "y must have shape"),
        (lambda: standardise([[1, np.nan]]), r"train_x\[0, 1\] is NaN"),
        (lambda: standardise(np.eye(3), np.eye(2)), "3 columns"),
        (lambda: standardise([1, 2]), "shape"),
    ],
)
def test_bad_arguments(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
