"""An eager call's shortcuts change nothing. Under `jit`, none of them is taken."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import RHO, SQUARED, UNIFORM, WORST, as_numpy, gaussian, minimax, pseudo_huber

import fuzzy_teach_jax as ft
from fuzzy_teach_jax import Status
from fuzzy_teach_jax.bench.workloads import HARD, WORKLOADS, starts_and_targets
from fuzzy_teach_jax.core import hardware

pytestmark = pytest.mark.usefixtures("x64")

RUNS = 700


@jax.jit
def traced_call(w0, target, rates):
    return eager_call(w0, target, ft.rates.Given(rates))


def eager_call(w0, target, rates):
    parts = minimax(radius=4.0), ft.students.SGD(pseudo_huber), rates
    return ft.simulate(*parts, w0, target, steps=5, tol=1e-3, record="full")


@pytest.mark.parametrize("on_cpu", [True, False], ids=["CPU tiles", "GPU tiles"])
@pytest.mark.parametrize("hard", [0, 1, 70, RUNS])
@pytest.mark.slow
def test_runs_with_no_root_keep_their_own_places(hard, on_cpu, monkeypatch):
    monkeypatch.setattr(hardware, "current", lambda: hardware.CPU if on_cpu else hardware.GPU)
    rng, (error, target) = np.random.default_rng(hard), gaussian(RUNS)
    is_hard = rng.permutation(RUNS) < hard  # too far for any example within the radius
    lengths = np.where(is_hard, 30, 0.1) / np.linalg.norm(error, axis=1)
    w0, rates = target + error * lengths[:, None], rng.uniform(0.1, 0.5, (RUNS, 5))
    eager = as_numpy(eager_call(w0, target, ft.rates.Given(rates)))
    assert_array_equal(eager.factor[:, 0] > RHO + 0.01, is_hard)
    assert not np.any(eager.status == Status.STALLED)
    traced = traced_call(w0, target, rates)
    for ours, theirs in zip(jax.tree.leaves(eager), jax.tree.leaves(traced), strict=True):
        assert_allclose(ours, theirs, rtol=1e-7, atol=1e-10)


@pytest.mark.parametrize("scale", [1e-25, 1e-12, 1e-9, 1, 1e9, 1e12, 1e25])
def test_the_quick_set_up_gives_way_where_squares_leave_float32(scale):
    w0, target = gaussian(dtype=np.float32)
    w0[::2], target[::2] = w0[::2] * scale, target[::2] * scale
    target[::4] = 0
    runs = ft.simulate(minimax(), SQUARED, WORST, w0, target, steps=3)
    distance = np.linalg.norm(w0.astype(float) - target, axis=1)
    assert_allclose(runs.distance, np.outer(distance, RHO ** np.arange(4)), rtol=1e-5)


@pytest.mark.parametrize("steps", [0, 1, 16, 17, 37, 5000])
def test_a_summary_that_ends_early_is_the_end_of_the_curves(steps):
    summary, curves = (
        ft.simulate(minimax(), SQUARED, UNIFORM, *gaussian(), steps=steps, tol=1e-12, record=record)
        for record in ("summary", "distance")
    )
    assert_array_equal(summary.steps_taken, curves.steps_taken)
    assert_array_equal(summary.status, curves.status)
    assert_allclose(summary.final_distance, curves.distance[:, -1], rtol=1e-9, atol=1e-15)


@pytest.mark.parametrize("dim", [2, 7, 12, 64])
@pytest.mark.slow
def test_the_quick_set_up_sums_any_number_of_entries(dim):
    w0, target = gaussian(dim=dim)
    quick, full = (
        ft.simulate(minimax(), SQUARED, WORST, w0, target, steps=3, reduce=reduce)
        for reduce in (True, False)
    )
    assert_allclose(quick.initial_distance, np.linalg.norm(w0 - target, axis=1), rtol=1e-14)
    assert_allclose(quick.distance, full.distance, rtol=1e-12)


@pytest.mark.parametrize("name", ["B", "H3", "H5"])
@pytest.mark.slow
def test_a_small_batch_teaches_as_a_large_one_though_they_are_compiled_differently(name):
    w0, target = starts_and_targets(1024)
    workload = (WORKLOADS | HARD)[name]
    large, small = (workload.on(w0[:runs], target[:runs])(record="full") for runs in (1024, 32))
    assert_array_equal(small.status, large.status[:32])
    assert_allclose(1 - small.factor, 1 - large.factor[:32], rtol=1e-3, atol=2e-7)
    assert_allclose(small.distance, large.distance[:32], rtol=1e-3)


@pytest.mark.parametrize("impl", ["threefry2x32", "rbg"])
@pytest.mark.slow
def test_a_key_gives_the_draws_of_its_first_and_last_word(impl):
    key = jax.random.fold_in(jax.random.key(0, impl=impl), 3)
    parts = minimax(), SQUARED, UNIFORM
    state = ft.init(*parts, [2.0], [1.0])
    runs = ft.simulate(*parts, [2.0], [1.0], key=key, steps=1, record="full")
    assert_allclose(runs.rate[0], ft.step(*parts, state, 0, key)[1].rate, rtol=1e-15)
