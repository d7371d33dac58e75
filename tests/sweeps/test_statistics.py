"""Streamed statistics against NumPy and SciPy on every curve at once."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fuzzy_teach_jax as ft
from fuzzy_teach_jax import Status
from fuzzy_teach_jax.sweeps import tallies

RUNS, STEPS = 500, 30
W0 = np.random.default_rng(0).standard_normal((RUNS, 2))
CONFIG = {
    "steps": STEPS,
    "tol": 0.05,
    "precision": "float64",
    "teacher": {"kind": "omniscient", "rate": 0.1},
    "rates": {"kind": "two_point", "low": 0.07, "high": 0.8, "p_high": 0.45},
    "start": W0,
    "target": [0, 1],
}


@pytest.fixture(scope="module")
def found():
    return ft.sweep(CONFIG | {"keep": "statistics"}, chunk_runs=70)


@pytest.fixture
def runs(x64):
    parts = ft.teachers.Omniscient(0.1), ft.students.SGD(ft.losses.squared)
    runs = ft.simulate(
        *parts, ft.rates.TwoPoint(0.07, 0.8, 0.45), W0, [0, 1], steps=STEPS, tol=0.05
    )
    assert np.all(np.bincount(runs.status)[:3] > 20), "running, converged and diverged"
    return runs


@pytest.mark.slow
def test_statistics_alone_are_those_kept_beside_the_runs(found):
    assert "run" not in found.dims
    xr.testing.assert_allclose(ft.sweep(CONFIG)[list(found)], found, rtol=1e-10)


def test_counts_are_exact_and_unfinished_runs_need_infinitely_many_steps(found, runs):
    status, taken = np.asarray(runs.status), np.asarray(runs.steps_taken)
    for kind in Status:
        of_kind, count = found.sel(status_name=kind.name), int(np.sum(status == kind))
        histogram = np.bincount(taken[status == kind], minlength=STEPS + 1)
        assert_array_equal(of_kind["steps_histogram"], histogram)
        assert (of_kind["status_count"], of_kind["status_share"]) == (count, count / RUNS)
        exact = stats.binomtest(count, RUNS).proportion_ci()
        assert_allclose(of_kind["status_share_interval"], exact, rtol=1e-6)
    needed = np.where(status == Status.CONVERGED, taken, np.inf)
    for share in found["quantile"].values:
        at = found.sel(quantile=share)
        assert at["steps_quantile"] == np.quantile(needed, share, method="inverted_cdf")
        interval = stats.quantile_test(needed, p=share).confidence_interval()
        assert_array_equal(at["steps_quantile_interval"], interval)
    assert np.isinf(found["steps_quantile"].sel(quantile=0.95))


def test_means_and_bands_count_every_run(found, runs):
    distance = np.asarray(runs.distance)
    relative = distance / distance[:, :1]
    assert_allclose(found["log_relative_distance"], np.log(relative).mean(axis=0), atol=1e-12)
    interval = stats.ttest_1samp(np.log(distance), 0).confidence_interval()
    assert_allclose(found["log_distance_interval"].T, interval, rtol=1e-9)
    for share in found["quantile"].values:
        at = found.sel(quantile=share)
        exact = np.quantile(distance[:, -1], share, method="inverted_cdf")
        assert_allclose(at["final_distance_quantile"], exact, rtol=2**-12)
        low, high = stats.quantile_test(relative[:, 9], p=share).confidence_interval()
        outer = at["relative_distance_interval"].sel(step=9).values
        assert low / 1.022 <= outer[0] <= low * (1 + 1e-12)
        assert high * (1 - 1e-12) <= outer[1] <= high * 1.022


def test_the_rate_s_interval_is_the_bootstrap_s(found, runs):
    def rate(shrink, steps, axis=0):
        return np.exp(shrink.sum(axis) / steps.sum(axis))

    pairs = np.log(runs.final_distance / runs.initial_distance), np.asarray(runs.steps_taken)
    assert_allclose(found["measured_rate"], rate(*pairs), rtol=1e-12)
    drawn = stats.bootstrap(pairs, rate, paired=True, method="percentile", random_state=0)
    width = np.diff(drawn.confidence_interval)
    assert_allclose(found["measured_rate_interval"].diff("end"), width, rtol=0.05)


@given(st.lists(st.integers(0, 10**4), min_size=2, max_size=60), st.data())
def test_tallies_add_up_wherever_the_runs_are_cut(values, data):
    values = np.array(values)
    first, second = np.split(values, [data.draw(st.integers(1, len(values) - 1))])
    counts = tallies.Counts.of(first).merged(tallies.Counts.of(second))
    assert_array_equal(counts.at(np.arange(len(values)) + 1), np.sort(values))
    moments = tallies.Moments.of(1e9 + first[:, None]).merged(
        tallies.Moments.of(1e9 + second[:, None])
    )
    assert_allclose(moments.mean - 1e9, values.mean(), atol=1e-6)
    assert_allclose(moments.squares, len(values) * values.var(), rtol=1e-6)


@pytest.mark.slow
def test_the_results_of_statistics_do_not_grow_with_the_runs():
    config = {"steps": 5, "dim": 2, "keep": "statistics", "teacher": {"low": 0.1, "high": 0.5}}
    few, many = (ft.sweep(config | {"runs": runs}, chunk_runs=100) for runs in (100, 3000))
    assert few.nbytes == many.nbytes
    assert many["status_count"].sum() == 3000
    assert ft.sweeps.dry_run(config | {"runs": 4 * 10**9}, trial=False).memory < 1e9
