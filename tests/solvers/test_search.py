import brute_force
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import HIGH, LOW, MINIMAX, RHO, cauchy, gaussian, minimax, scattered
from scipy.optimize import brentq

import fuzzy_teach_jax as ft
from fuzzy_teach_jax import Status

pytestmark = pytest.mark.usefixtures("x64")
BEST_GAIN = 2 / (LOW + HIGH)


def teach(teacher, loss, w0, target, activation=None, steps=1, rate=LOW):
    student, rates = ft.students.SGD(loss, activation), ft.rates.Constant(rate)
    runs = ft.simulate(teacher, student, rates, w0, target, steps=steps, record="full")
    return jax.tree.map(np.asarray, runs)


CASES = brute_force.AWKWARD | brute_force.TREACHEROUS
STEPS = 48


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(("dtype", "slack"), [(np.float32, 1e-3), (np.float64, 1e-6)])
@pytest.mark.slow(but=["float64-1e-06-sigmoid student"])
def test_whole_trajectories_match_brute_force(name, dtype, slack):
    """Every step makes 99% of the best progress, and early ones nearly all of it.

    The brute force tries 100,000 lengths at four steps of each run, and 5,000 at the others.
    """
    case, (w0, target) = CASES[name], scattered(runs=14)
    w0[12], target[13] = 0, 0
    w0[:12], target[:12] = scattered(runs=12)
    student = ft.students.SGD(case.loss, case.activation)
    for low, high, radius in [(LOW, HIGH, np.inf), (LOW, HIGH, 2.0), (0.05, 1.0, 30.0)]:
        parts = minimax(low, high, radius=radius, labels=case.labels), student
        options = {"steps": STEPS, "tol": 4e-3, "record": "full"}
        runs = ft.simulate(*parts, ft.rates.Constant(low), w0.astype(dtype), target, **options)
        runs = jax.tree.map(np.asarray, runs)
        assert np.linalg.norm(runs.x, axis=-1).max() <= radius * (1 + 1e-6)
        assert runs.factor.max() <= 1
        # Where the best is never attained, the search settles for 99.9% of it.
        nearly = slack + (1e-3 if radius == np.inf else 0)
        for run, taken in enumerate(runs.steps_taken):
            last = taken - (runs.status[run] != Status.STALLED)  # a stall is a choice too
            for t in range(last + 1):
                w, x, y = runs.weights[run, t], runs.x[run, t], runs.y[run, t]
                points = 100_000 if t in (0, 2, last // 2, last) else 5_000
                best = brute_force.best_factor(case, w, target[run], low, high, radius, points)
                found = brute_force.replayed_factor(case, w, target[run], x, y, low, high)
                where = low, radius, run, t
                assert 1 - found >= 0.99 * (1 - best) - 1e-12, where
                if t in (0, 2) and run < 12 and name in brute_force.AWKWARD:
                    assert abs(found - best) <= nearly * (1 - best) + 1e-12, where
                    assert_allclose(runs.factor[run, t], found, atol=slack)


def bump(prediction, label, height, width):
    return height * width**2 * -jnp.expm1(-(((prediction - label) / width) ** 2) / 2)


@given(log_width=st.floats(-9, 9), log_distance=st.floats(-6, 6), log_top=st.floats(-4, 1))
@pytest.mark.slow
def test_a_peak_is_found_at_any_scale(log_width, log_distance, log_top):
    """q = height·‖x‖²·exp(−r²/2width²) peaks at r = √2·width. A peak above q* has a root."""
    width, distance, top = 10**log_width, 10**log_distance, BEST_GAIN * 10**log_top
    height = top * np.e * distance**2 / (2 * width**2)
    loss = jax.tree_util.Partial(bump, height=height, width=width)
    runs = teach(MINIMAX, loss, [0.6 * distance, 1 + 0.8 * distance], [0.0, 1.0])
    assert_allclose(1 - runs.factor[0], LOW * min(top, BEST_GAIN), rtol=1e-6)


@pytest.mark.slow
def test_of_two_roots_the_shorter_is_taken():
    loss = jax.tree_util.Partial(bump, height=1.0, width=2.0)
    runs = teach(MINIMAX, loss, [0.0, 1.5], [0.0, 1.0])
    shorter = brentq(lambda s: s**2 * np.exp(-(s**2) / 32) - BEST_GAIN, 0, 32**0.5, xtol=1e-14)
    assert_allclose(runs.x[0], [0, shorter], rtol=1e-9)


@pytest.mark.parametrize(("dtype", "scale"), [(np.float32, 1e-3), (np.float64, 1e-5)])
@pytest.mark.slow
def test_rounding_in_an_activation_does_not_hide_the_shortest_root(dtype, scale):
    """Near 0 softplus has slope ½, so q = ‖x‖²/4. A far longer root has less rounding."""
    w0, target = gaussian(64, dtype=dtype)
    runs = teach(MINIMAX, ft.losses.squared, w0 * scale, target * scale, jax.nn.softplus)
    assert_allclose(np.linalg.norm(runs.x[:, 0], axis=1), 2 * BEST_GAIN**0.5, rtol=0.02)


@pytest.mark.slow
def test_where_that_rounding_hides_the_shortest_root_a_longer_one_is_taken():
    """σ(z) − ½ is a few roundings at the short root. q falls through q* again as σ saturates."""
    w0 = gaussian(64, dtype=np.float32)[0] * np.float32(1e-7)
    runs = teach(MINIMAX, ft.losses.squared, w0, np.zeros(5), jax.nn.sigmoid)
    assert np.all(runs.steps_taken == 1)
    assert np.median(runs.factor) < RHO + 0.01


def pinball(prediction, label, share):
    return jnp.maximum(share * (prediction - label), (share - 1) * (prediction - label))


@pytest.mark.parametrize(("share", "length"), [(0.8, 1.25), (0.2, -1.25), (0.5, 2.0)])
def test_the_sign_with_the_shorter_root_is_taken(share, length):
    runs = teach(MINIMAX, jax.tree_util.Partial(pinball, share=share), [2.0], [1.0])
    assert_allclose(runs.x[0], [length * BEST_GAIN], rtol=1e-12)


@pytest.mark.parametrize("radius", [2.0, 4.0, 8.0, np.inf])
def test_a_root_at_the_edge_or_at_a_round_number_is_found(radius):
    loss = jax.tree_util.Partial(pinball, share=0.5)
    runs = teach(minimax(0.5, 1.5, radius=radius), loss, [2.0], [1.0])
    assert_allclose([runs.x[0, 0], runs.factor[0]], [2, 0.5], rtol=1e-12)


@pytest.mark.parametrize(("dtype", "rtol"), [(np.float32, 2e-2), (np.float64, 1e-6)])
@pytest.mark.slow
def test_a_limit_is_met_to_999_thousandths_with_the_least_length(dtype, rtol):
    """For the Cauchy loss q·‖δ‖² = r²/(1 + r²), which reaches 0.999 at r = √999."""
    runs = teach(MINIMAX, cauchy, np.array([3, 5], dtype), [0, 1])
    assert_allclose(np.linalg.norm(runs.x[0]) * 5, 999**0.5, rtol=rtol)


@pytest.mark.slow
def test_the_top_of_a_sigmoid_student_s_peak():
    runs = teach(MINIMAX, ft.losses.squared, [2 + 1e-7, 1.0], [2.0, 1.0], jax.nn.sigmoid)
    assert_allclose((1 - runs.factor[0]) / LOW, 0.050118 / 2**2, rtol=2e-5)


@pytest.mark.slow
def test_a_slope_that_turns_to_nan_is_passed_over():
    """In float32, cosh overflows at r ≈ 89. The root for ‖δ‖ = 20 would need r = 1333."""

    def log_cosh(prediction, label):
        return jnp.log(jnp.cosh(prediction - label))

    runs = teach(MINIMAX, log_cosh, np.float32([20, 1]), [0, 1], steps=64)
    assert 86 < runs.x[0, 0] * 20 < 90
    assert np.all(runs.factor[: runs.steps_taken - 10] < 1)
    assert runs.status == Status.AT_PRECISION


@pytest.mark.parametrize(
    ("loss", "activation"),
    [
        (lambda p, y: (p - y) ** 4, None),
        (lambda p, y: abs(p - y), None),
        (ft.losses.squared, jnp.tanh),
    ],
    ids=["quartic", "absolute", "tanh student"],
)
@pytest.mark.slow
def test_rounding_near_the_floor_is_not_mistaken_for_a_stall(loss, activation):
    w0, target = gaussian(512, 16, np.float32)
    teacher, rates = minimax(0.01, 0.99), ft.rates.Uniform(0.01, 0.99)
    student = ft.students.SGD(loss, activation)
    runs = ft.simulate(
        teacher, student, rates, target + w0 / 1000, target, steps=400, record="summary"
    )
    assert_array_equal(runs.status, Status.AT_PRECISION)


@pytest.mark.slow
def test_a_gain_too_steep_for_float32_stalls_with_the_advice_that_mends_it():
    def loss(prediction, label):
        return jnp.maximum(jnp.abs(prediction - label) - 0.1, 0) ** 2 / 2

    single, double = (
        teach(MINIMAX, loss, dtype([3.001]), [3]) for dtype in (np.float32, np.float64)
    )
    assert single.status == Status.STALLED
    assert "float64" in str(single)
    assert_allclose(double.factor, RHO, rtol=1e-5)


@pytest.mark.slow
def test_more_points_resolve_a_narrower_feature():
    def narrow_step(prediction, label):
        return jnp.clip(prediction - label, 1.0, 1.002)

    coarse = teach(MINIMAX, narrow_step, [1.7], [1.0])
    fine = teach(
        ft.teachers.Minimax(LOW, HIGH, solver=ft.solvers.Search(2**14)), narrow_step, [1.7], [1.0]
    )
    assert coarse.status == Status.STALLED
    assert_allclose(fine.factor[0], 1 - LOW * 1.002 / 0.7**2, rtol=1e-9)
    assert fine.factor[0] > RHO
