from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import HIGH, LOW, MINIMAX, SQUARED, WORST, gaussian, minimax, pseudo_huber
from scipy import stats

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.rates import (
    Constant,
    Cosine,
    Decaying,
    Given,
    Markov,
    PerRun,
    Schedule,
    StepDecay,
    TwoPoint,
    Uniform,
    WarmUp,
    Worst,
)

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
@pytest.mark.slow("shape3")
def test_given_rates_are_used_as_given(shape):
    rates = np.random.default_rng(0).uniform(size=shape).astype(np.float32)
    assert_array_equal(drawn(Given(rates)), np.broadcast_to(rates[..., :8], (512, 8)))


@pytest.mark.parametrize(("guess", "worst"), [(HIGH, LOW), (LOW, HIGH), (0.31, LOW), (0.29, HIGH)])
def test_the_adversary_answers_the_example(guess, worst):
    assert_array_equal(drawn(WORST, ft.teachers.Omniscient(guess)), np.float32(worst))


@pytest.mark.parametrize("reduce", [True, False])
@pytest.mark.parametrize("student", [SQUARED, ft.students.SGD(pseudo_huber)])
@pytest.mark.slow("False", "student1")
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
        (lambda: Uniform(-1, 1), "low must be 0 or more"),
        (lambda: Worst(2, 1), "must not exceed high"),
        (lambda: Constant(np.nan), "rate is NaN"),
        (lambda: TwoPoint(1, 2, 1.5), "probability"),
        (lambda: Decaying(0, 1, timescale=0), "timescale"),
        (lambda: Given([0.1, np.nan]), "NaN"),
        (lambda: Given([0.1, -0.1]), "negative"),
        (lambda: Given(0.1), "shape"),
        (lambda: Markov(1, 2, -1.5), "correlation must be from −1 to 1, not -1.5"),
        (lambda: Cosine(4, warm_up=4), "warm_up .* must be below steps"),
        (lambda: Schedule(0.1), "schedule must be a function"),
        (lambda: Schedule(Uniform(1, 2)), "is a rate process"),
        (lambda: Schedule(lambda t: 1.0 if t < 3 else 0.1), "jnp.where in place of `if`"),
        (lambda: Schedule(optax.cosine_decay_schedule), "must be called first"),
        (lambda: Schedule(lambda t: jnp.ones(2)), "must return one number"),
        (lambda: PerRun(0.1), r"use ft.rates.Constant"),
        (lambda: drawn(0.1), r"not a number; use ft.rates.Constant"),
        (lambda: drawn(np.ones(8)), r"not an array; use ft.rates.Given"),
        (lambda: drawn(optax.constant_schedule(0.1)), r"use ft.rates.Schedule"),
        (lambda: drawn(Cosine(8)), r"use ft.rates.Schedule"),
        (lambda: drawn(Schedule(lambda t: 1.0 - t)), "drew the rate -1 at t = 2"),
        (lambda: Given([[0.1], [0.1, 0.2]]), "different lengths"),
    ],
)
def test_bad_rates_are_refused(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()


class Faulty(ft.rates.Rates):
    """Draws `bad` at t = 3 if the noise is high, and otherwise 0.2."""

    bad: jax.Array

    def draw(self, state, t, noise, outcome):
        return jnp.where((t == 3) & (noise > 0.9), self.bad, 0.2), state


def faulty(bad):
    return Faulty(np.float32(bad))


def first_high_noise():
    return np.argmax(drawn(Uniform(1, 2))[:, 3] > 1.9)


@pytest.mark.parametrize("bad", [-0.1, np.nan, np.inf])
@pytest.mark.parametrize("record", ["summary", "distance", "full"])
@pytest.mark.slow(but=["summary"])
def test_an_invalid_rate_is_refused_with_its_place(bad, record):
    cause = rf"Faulty\(bad={bad}\) drew the rate {bad} at t = 3 of run {first_high_noise()};"
    with pytest.raises(ValueError, match=cause):
        ft.simulate(CAUTIOUS, SQUARED, faulty(bad), [2.0], [1.0], runs=64, steps=8, record=record)


def test_an_invalid_rate_is_refused_in_a_classroom():
    parts = ft.teachers.Classroom(LOW, HIGH), SQUARED, faulty(-1)
    with pytest.raises(ValueError, match=r"drew the rate -1 for student \d+ at t = 3 of run 0"):
        ft.teach_classroom(*parts, np.full((64, 1), 2.0), [1.0], steps=8, record="summary")


def test_an_invalid_rate_is_refused_in_a_sweep_with_its_cell(tmp_path):
    config = {"runs": 64, "steps": 8, "teacher": {"low": LOW, "high": HIGH}}
    with pytest.raises(ValueError, match=rf"Faulty\(bad=-1.0\).* of run {first_high_noise()};"):
        ft.sweep(config | {"rates": {"kind": Faulty, "bad": [0.3, -1.0]}}, tmp_path)
    assert not (tmp_path / "results.nc").exists()


def test_under_jit_an_invalid_rate_ends_its_run_unused():
    call = partial(ft.simulate, CAUTIOUS, SQUARED, runs=64, steps=8, record="full")
    runs = jax.jit(call)(faulty(-1), jnp.array([2.0]), jnp.array([1.0]))
    is_hit = drawn(Uniform(1, 2))[:64, 3] > 1.9
    assert_array_equal(runs.status, np.where(is_hit, ft.Status.DIVERGED, ft.Status.RUNNING))
    assert_array_equal(runs.rate[:, 3], np.where(is_hit, -1, np.float32(0.2)))
    assert_allclose(runs.final_distance, (1 - 0.2 / 50) ** np.where(is_hit, 3, 8), rtol=1e-5)


def test_a_rate_drawn_for_a_run_that_has_stopped_is_not_held_against_it():
    runs = ft.simulate(
        CAUTIOUS, SQUARED, faulty(np.nan), [2.0], [1.0], runs=64, steps=8, tol=0.99
    )  # which the third step reaches
    assert_array_equal(runs.steps_to_tol, 3)


def test_only_a_process_that_may_be_invalid_is_checked():
    class Same(Uniform):
        pass

    class Shifted(Uniform):
        def draw(self, state, t, noise, outcome):
            return noise - 0.5, state

    class Centred(Uniform):
        def __init__(self, width):
            self.low, self.high = -width, width

    built_in = Constant, Decaying, Given, TwoPoint, Uniform, Worst
    assert all(kind.draws_valid_rates for kind in (*built_in, Same))
    assert not Shifted.draws_valid_rates
    assert not Centred.draws_valid_rates


@given(st.integers(1, 40), st.integers(0, 20), st.floats(0.1, 4), st.floats(0, 0.1))
def test_the_named_schedules_are_optax_s(steps, warm_up, peak, end):
    with jax.enable_x64(True):
        t = np.arange(64)
        cosine = optax.warmup_cosine_decay_schedule(0, peak, warm_up, warm_up + steps, end)
        assert_allclose(Cosine(warm_up + steps, peak, end, warm_up)(t), cosine(t), atol=1e-12)
        assert_allclose(
            WarmUp(steps, peak, end)(t), optax.linear_schedule(end, peak, steps)(t), atol=1e-12
        )
        stairs = optax.exponential_decay(peak, steps, 0.5, staircase=True)
        assert_allclose(StepDecay(steps, 0.5, peak)(t), stairs(t), rtol=1e-12)


@pytest.mark.slow
def test_a_schedule_is_the_rate_or_scales_each_draw():
    cosine = (1 + np.cos(np.pi * np.arange(8) / 8)) / 2
    alone = drawn(Schedule(optax.cosine_decay_schedule(3.0, 8)))
    assert_allclose(alone, np.tile(3 * cosine, (512, 1)), rtol=1e-5)
    # With an interval for each run, the schedule's own numbers must follow the runs into tiles.
    uniform = Uniform(1, np.linspace(2, 3, 512))
    assert_allclose(drawn(Schedule(Cosine(8), uniform)), cosine * drawn(uniform), rtol=1e-5)


def test_an_adversary_under_a_schedule_weighs_the_scaled_rates():
    # With q = 1/0.2, the rate 0.5 is the worse end, but of 0.05 and 0.25 it is the first.
    rates = drawn(Schedule(StepDecay(1, 0.5), WORST), ft.teachers.Omniscient(0.2), steps=2)
    assert_allclose(rates, np.tile([0.5, 0.05], (512, 1)), rtol=1e-6)


def test_per_run_keeps_the_first_draw():
    assert_array_equal(drawn(PerRun(Uniform(1, 3))), np.tile(drawn(Uniform(1, 3))[:, :1], 8))


@pytest.mark.parametrize("correlation", [-1, -0.6, 0, 0.5, 0.9, 1])
def test_markov_rates_are_uniform_at_each_step_and_have_their_correlation(correlation):
    rates = drawn(Markov(1, 3, correlation), runs=2**15).astype(float)
    for t in (0, 1, 7):
        assert stats.kstest(rates[:, t], stats.uniform(1, 2).cdf).pvalue > 0.001
    # The Gaussian's own correlation would be 0.018 off at 0.5.
    found = np.corrcoef(rates[:, :-1].ravel(), rates[:, 1:].ravel())[0, 1]
    assert found == pytest.approx(correlation, abs=0.007 if abs(correlation) < 1 else 1e-9)


class Beta(ft.rates.Rates):
    """The least of three uniform numbers, which is Beta(1, 3)."""

    def draw(self, state, t, noise, outcome, *, key):
        return jnp.minimum(noise, jax.random.uniform(key, (2,)).min()), state


@pytest.mark.slow
def test_a_process_that_asks_for_a_key_gets_a_new_one_for_each_run_and_step():
    rates = drawn(Beta())
    assert stats.kstest(rates.ravel(), stats.beta(1, 3).cdf).pvalue > 0.01
    assert len(np.unique(rates)) > 0.99 * rates.size
    assert_array_equal(
        drawn(Schedule(WarmUp(1, start=1), PerRun(Beta()))), np.tile(rates[:, :1], 8)
    )
