"""Values worked by hand, and plain NumPy simulations. `reproduce` holds them against the engine."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import HIGH, LOW, RHO, WORST, minimax

import fuzzy_teach_jax as ft
from fuzzy_teach_jax import theory


def test_values_worked_by_hand():
    assert_allclose(theory.rho(1, [1, 3, 9]), [0, 0.5, 0.8])
    assert_allclose(theory.best_gain(1, 3), 0.5)
    assert_allclose(theory.fixed_scale_factor(1, 4, [0, 0.1, 0.25]), [1, 0.9, 0.75])
    assert_allclose(theory.guess_factor(1, 3, [1, 2, 3]), [2, 0.5, 2 / 3])
    assert_allclose(theory.distance_bound(0.5, 8, [0, 3]), [8, 1])
    assert_allclose(theory.mean_square_factor(3, 16), 0.64)
    assert_allclose(theory.fixed_scale_distance(0.5, -2, 25), 0.1)
    assert_allclose(theory.power_loss_distance(0.5, 3, 2, 25), 0.01)


@pytest.mark.parametrize(
    ("factor", "distance", "tol", "count"),
    [
        (0.1, 1, 1e-3, 3),
        (0, 1, 0, 1),
        (0.5, 1, 1, 0),
        (1, 2, 1, np.inf),
        (0.5, 1, 0, np.inf),
        (4, 0, 0, 0),
    ],
)
def test_examples_needed_at_its_edges(factor, distance, tol, count):
    assert theory.examples_needed(factor, distance, tol) == count


@given(percent=st.integers(1, 99), distance=st.integers(1, 10**6))
def test_examples_needed_equals_counting_in_exact_arithmetic(percent, distance):
    count, left = 0, Fraction(distance)
    while left > Fraction(1, 1000):
        count, left = count + 1, left * Fraction(percent, 100)
    assert theory.examples_needed(percent / 100, distance, 1e-3) == count


def test_the_laws_of_uniform_rates_match_sampling():
    rates = np.random.default_rng(0).uniform(LOW, HIGH, (400_000, 3))
    ratio = np.prod(np.abs(1 - rates / 0.3), axis=1)
    shares = np.array([0.05, 0.5, 0.95])
    assert_allclose(
        theory.uniform_quantile(LOW, HIGH, 3, shares), np.quantile(ratio, shares), rtol=0.02
    )
    assert_allclose(
        theory.uniform_cdf(LOW, HIGH, 3, np.quantile(ratio, shares)), shares, atol=0.003
    )
    assert_allclose(theory.uniform_mean_square(LOW, HIGH, 3), np.mean(ratio**2), rtol=0.02)
    assert_allclose(theory.uniform_rate(LOW, HIGH) ** 3, np.exp(np.log(ratio).mean()), rtol=0.01)


def test_the_laws_with_no_steps_or_no_uncertainty():
    assert_array_equal(theory.uniform_cdf(1, 3, 0, [0, 0.5, 1, 2]), [0, 0, 1, 1])
    assert_array_equal(theory.uniform_cdf(1, 1, [0, 1, 1], [0.5, 0, 0.5]), [0, 1, 1])
    assert_array_equal(theory.uniform_cdf(1, 3, 2, [0, 0.25]), [0, 1])
    assert_array_equal(theory.uniform_quantile(1, 3, [0, 2, 2], [0.5, 0, 1]), [1, 0, 0.25])


@pytest.mark.parametrize(
    "loss", [ft.losses.squared, ft.losses.absolute, ft.losses.Power(3), ft.losses.Huber(0.2)]
)
@pytest.mark.slow("loss2", "loss3")
def test_the_radius_needed_is_just_enough(loss, x64):
    steps = 10
    radius = theory.radius_needed(LOW, HIGH, loss, distance=2, tol=2 * RHO ** (steps - 1))
    enough, short = (
        ft.simulate(
            minimax(radius=radius * share), ft.students.SGD(loss), WORST, [3.0], [1.0], steps=steps
        )
        for share in (1, 0.99)
    )
    assert_allclose(enough.final_distance, 2 * RHO**steps, rtol=1e-9)
    assert short.final_distance > 1.001 * enough.final_distance


def test_no_radius_is_enough_for_a_steep_power():
    assert theory.radius_needed(LOW, HIGH, ft.losses.Power(2.5)) == np.inf
    assert_allclose(theory.radius_needed(1, [1, 7], ft.losses.Power(2)), [1, 0.5], rtol=1e-15)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: theory.rho(-1, 1), "low must be 0 or more"),
        (lambda: theory.rho([1, 3], 2), r"low \(3.0\) must not exceed high \(2.0\)"),
        (lambda: theory.examples_needed(np.nan, 1, 1), "factor is NaN"),
        (lambda: theory.fixed_scale_factor(1, 2, 0.6), "nu ≤ 1/high"),
        (lambda: theory.radius_needed(1, 2, ft.losses.hinge), "teachability"),
        (lambda: theory.uniform_quantile(1, 2, 3, 50), "share must be at most 1"),
        (lambda: theory.power_loss_distance(1, 2, 1, 1), "p must be above 2"),
    ],
)
def test_bad_arguments_are_refused(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
