"""The exact laws that hold when Eq. 14 has a root at every step, and the known slow cases."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import (
    HIGH,
    LOW,
    MINIMAX,
    RHO,
    SQUARED,
    UNIFORM,
    WORST,
    gaussian,
    minimax,
    pseudo_huber,
)
from scipy import stats

import fuzzy_teach_jax as ft
from fuzzy_teach_jax import Status

pytestmark = pytest.mark.usefixtures("x64")

STUDENTS = {
    "squared": SQUARED,
    "absolute": ft.students.SGD(ft.losses.absolute),
    "cubic": ft.students.SGD(ft.losses.Power(3)),
    "huber": ft.students.SGD(ft.losses.Huber(0.3)),
    "a plain function": ft.students.SGD(pseudo_huber),
}
every_student = pytest.mark.parametrize("student", STUDENTS.values(), ids=STUDENTS)
closed_and_searched = pytest.mark.parametrize("name", ["squared", "a plain function"])


@every_student
@pytest.mark.slow(but=["absolute", "squared"])
def test_rates_at_the_ends_in_any_order_give_rho_to_the_t(student):
    w0, target = gaussian()
    runs = ft.simulate(MINIMAX, student, ft.rates.TwoPoint(LOW, HIGH), w0, target, steps=20)
    first = np.linalg.norm(w0 - target, axis=1, keepdims=True)
    assert_allclose(runs.distance, first * RHO ** np.arange(21), rtol=1e-10)


@closed_and_searched
@pytest.mark.slow(but=["squared"])
def test_the_adversary_forces_exactly_the_predicted_count(name):
    w0, target = gaussian()
    runs = ft.simulate(MINIMAX, STUDENTS[name], WORST, w0, target, steps=60, tol=1e-6)
    needed = np.ceil(np.log(np.linalg.norm(w0 - target, axis=1) / 1e-6) / np.log(1 / RHO))
    assert_array_equal(runs.steps_to_tol, needed)


@every_student
@pytest.mark.parametrize(("dtype", "tol"), [(np.float32, 1e-5), (np.float64, 1e-13)])
@pytest.mark.slow(but=["absolute", "squared"])
def test_a_known_rate_takes_one_example(student, dtype, tol):
    rates = ft.rates.TwoPoint(0.3, 0.3)
    runs = ft.simulate(minimax(0.3, 0.3), student, rates, *gaussian(dtype=dtype), steps=20, tol=tol)
    assert_array_equal(runs.steps_to_tol, 1)


@closed_and_searched
@pytest.mark.slow(but=["squared"])
def test_uniform_rates_follow_the_gamma_law(name):
    steps, count = 6, 20_000
    w0, target = gaussian(count)
    runs = ft.simulate(MINIMAX, STUDENTS[name], UNIFORM, w0, target, steps=steps, record="summary")
    shrink = np.asarray(runs.final_distance) / np.linalg.norm(w0 - target, axis=1) / RHO**steps
    assert stats.kstest(-np.log(shrink), stats.gamma(steps).cdf).pvalue > 0.01
    # shrink² is a product of squared uniforms, whose moments are 1/3 and 1/5.
    standard_error = np.sqrt((5.0**-steps - 9.0**-steps) / count)
    assert abs(np.mean(shrink**2) - 3.0**-steps) < 4 * standard_error


@pytest.mark.parametrize(("guess", "factor"), [(HIGH, 0.8), (LOW, 4), (0.3, RHO)])
def test_a_teacher_who_guesses_the_rate(guess, factor):
    runs = ft.simulate(ft.teachers.Omniscient(guess), SQUARED, WORST, *gaussian(), steps=5)
    assert_allclose(runs.final_distance / runs.initial_distance, factor**5, rtol=1e-12)


def test_a_steep_power_is_only_polynomial_under_a_radius():
    student, steps = ft.students.SGD(ft.losses.Power(4)), 20_000
    runs = ft.simulate(
        minimax(radius=1.0), student, ft.rates.Constant(0.2), [1.0, 2.0], [1.0, 1.0], steps=steps
    )
    assert runs.status == Status.RUNNING
    assert_allclose(runs.final_distance, (0.2 * 2 * steps) ** -0.5, rtol=1e-3)


@closed_and_searched
@given(
    log_low=st.floats(-6, 3),
    log_width=st.floats(0.01, 3),
    log_scale=st.floats(-12, 12),
    dim=st.sampled_from([1, 2, 7, 300]),
    seed=st.integers(0, 2**31),
)
@pytest.mark.slow(but=["squared"])
def test_rho_holds_for_any_interval_scale_and_dimension(
    name, log_low, log_width, log_scale, dim, seed
):
    low, high = 10**log_low, 10 ** (log_low + log_width)
    w0, target = (10**log_scale * array for array in gaussian(dim=dim, seed=seed))
    rates, key = ft.rates.TwoPoint(low, high), jax.random.key(seed)
    runs = ft.simulate(minimax(low, high), STUDENTS[name], rates, w0, target, key=key, steps=20)
    first = np.linalg.norm(w0 - target, axis=1)
    assert_allclose(runs.distance[:, 2], first * ((high - low) / (high + low)) ** 2, rtol=1e-7)


@pytest.mark.parametrize("reduce", [True, False])
@pytest.mark.parametrize("scale", [1e-25, 1e-20, 1, 1e20, 1e30])
def test_float32_gives_the_same_factor_at_any_scale(scale, reduce):
    w0, target = (np.float32(scale) * array for array in gaussian(dtype=np.float32))
    runs = ft.simulate(MINIMAX, SQUARED, WORST, w0, target, steps=5, reduce=reduce)
    first = np.linalg.norm(w0.astype(float) - target, axis=1)
    assert_allclose(runs.final_distance, first * RHO**5, rtol=1e-5)
