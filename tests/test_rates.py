import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import HIGH, LOW, MINIMAX, SQUARED, WORST, gaussian, minimax, pseudo_huber
from scipy import stats

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.rates import Constant, Decaying, Given, TwoPoint, Uniform, Worst

# So cautious that no run below ends early.
CAUTIOUS = ft.teachers.Omniscient(50.0)


def drawn(rates, teacher=CAUTIOUS, runs=512, steps=8):
    w0, target = gaussian(runs, dtype=np.float32)
    return np.asarray(
        ft.simulate(teacher, SQUARED, rates, w0, target, steps=steps, record="full").rate
    )


def test_constant():
    assert_array_equal(drawn(Constant(0.25)), 0.25)


def test_uniform_rates_are_uniform_and_independent():
    rates = drawn(Uniform(1, 3))
    assert stats.kstest(rates.ravel(), stats.uniform(1, 2).cdf).pvalue > 0.01
    assert abs(np.corrcoef(rates[:, :-1].ravel(), rates[:, 1:].ravel())[0, 1]) < 0.06
    assert abs(np.corrcoef(rates[:-1].ravel(), rates[1:].ravel())[0, 1]) < 0.06


def test_two_point():
    rates = drawn(TwoPoint(1, 2, p_high=0.2))
    assert set(rates.ravel()) == {1, 2}
    assert stats.binomtest(int((rates == 2).sum()), rates.size, 0.2).pvalue > 0.01


def test_decaying():
    assert_allclose(drawn(Decaying(0, 1))[0], 1 / np.arange(1, 9), rtol=1e-6)
    assert_allclose(drawn(Decaying(1, 3, timescale=2, power=2))[0, [0, 2, 6]], [3, 1.5, 1.125])


@pytest.mark.parametrize("shape", [(8,), (12,), (1, 8), (512, 8)])
def test_given_rates_are_used_as_given(shape):
    rates = np.random.default_rng(0).uniform(size=shape).astype(np.float32)
    assert_array_equal(drawn(Given(rates)), np.broadcast_to(rates[..., :8], (512, 8)))


@pytest.mark.parametrize(("guess", "worst"), [(HIGH, LOW), (LOW, HIGH), (0.31, LOW), (0.29, HIGH)])
def test_the_adversary_answers_the_example(guess, worst):
    assert_array_equal(drawn(WORST, ft.teachers.Omniscient(guess)), np.float32(worst))


@pytest.mark.parametrize("reduce", [True, False])
@pytest.mark.parametrize("student", [SQUARED, ft.students.SGD(pseudo_huber)])
def test_the_adversary_breaks_ties_toward_high_down_to_the_floor(student, reduce):
    w0, target = gaussian(512, dtype=np.float32)
    runs = ft.simulate(MINIMAX, student, WORST, w0, target, steps=48, record="full", reduce=reduce)
    assert set(np.ravel(runs.rate)) == {0, HIGH}


def test_the_adversary_does_not_take_slow_progress_for_a_tie():
    """Under this radius the two outcomes differ by only 4e-7, which is still several roundings."""
    teacher = minimax(radius=0.1)
    runs = ft.simulate(teacher, SQUARED, WORST, [0.5001], [0.5], steps=8, record="full")
    assert_array_equal(runs.rate, np.float32(LOW))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Uniform(0, 1), "low must be positive"),
        (lambda: Worst(2, 1), "must not exceed high"),
        (lambda: Constant(np.nan), "rate is NaN"),
        (lambda: TwoPoint(1, 2, 1.5), "probability"),
        (lambda: Decaying(0, 1, timescale=0), "timescale"),
        (lambda: Given([0.1, np.nan]), "NaN"),
        (lambda: Given([0.1, -0.1]), "negative"),
        (lambda: Given(0.1), "shape"),
        (lambda: Given([[0.1], [0.1, 0.2]]), "different lengths"),
    ],
)
def test_bad_rates_are_refused(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
