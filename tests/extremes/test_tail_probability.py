"""`tail_probability` against exact laws and plain Monte Carlo."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import fuzzy_teach_jax as ft
from fuzzy_teach_jax import Status
from fuzzy_teach_jax.extremes.importance import Density
from fuzzy_teach_jax.extremes.moves import Points, Proposer
from fuzzy_teach_jax.rates import Constant, Given, Markov, PerRun, Rates, TwoPoint, Uniform
from fuzzy_teach_jax.teachers import Minimax, Omniscient

STEPS, RHO, FEW = 10, 0.8, 64
TEACHER, SQUARED, UNIFORM = Minimax(0.1, 0.9), ft.students.SGD(ft.losses.squared), Uniform(0.1, 0.9)
START, ORIGIN = np.float32([1.0]), np.float32([0.0])


class ByKey(Rates):
    """Uniform rates that ignore the noise."""

    def draw(self, state, t, noise, outcome, *, key):
        return jax.random.uniform(key, (), noise.dtype, 0.1, 0.9), state


def tol_for(probability):
    """By the Gamma law, a run is above it after `STEPS` with that probability."""
    return RHO**STEPS * np.exp(-special.gammaincinv(STEPS, probability))


def tail(tol, rates=UNIFORM, teacher=TEACHER, seed=0, w0=START, target=ORIGIN, **options):
    options = {"steps": STEPS, "tol": tol, "key": jax.random.key(seed), "chains": FEW} | options
    return ft.tail_probability(teacher, SQUARED, rates, w0, target, **options)


def assert_near(found, truth, most):
    """`truth` lies within twice the interval, which is no wider than `most` on either side."""
    (low, high), estimate = found.interval, found.probability
    assert found.verdict == "estimated"
    assert low**2 / estimate < truth < high**2 / estimate
    assert high / estimate < 1 + most


@pytest.mark.parametrize("probability", [1e-6, 1e-9, 1e-12])
def test_the_defaults_find_the_gamma_law(probability, caplog):
    found = ft.tail_probability(
        TEACHER, SQUARED, UNIFORM, START, ORIGIN, steps=STEPS, tol=tol_for(probability)
    )
    assert found.probability == pytest.approx(probability, rel=0.1)
    assert_near(found, probability, most=0.1)
    assert found.runs < 10**6 and not caplog.records

    steps = np.arange(1, STEPS + 1)
    law = special.gammainc(steps, steps * np.log(RHO) - np.log(tol_for(probability)))
    assert_allclose(np.log(found.by_step), np.log([1, *law]), atol=0.4)
    low, high = found.by_step_interval.T
    assert (low <= found.by_step).all() and (found.by_step <= high).all()


@pytest.mark.slow
def test_the_interval_covers_the_truth_about_95_times_in_100():
    found = [tail(tol_for(1e-6), seed=seed) for seed in range(100)]
    covered = sum(one.interval[0] < 1e-6 < one.interval[1] for one in found)
    assert 88 <= covered < 100
    assert np.mean([one.probability for one in found]) == pytest.approx(1e-6, rel=0.02)


def test_a_key_fixes_the_estimate():
    first, again, other = (tail(tol_for(1e-3), seed=seed) for seed in (1, 1, 2))
    assert_array_equal(first.by_step_interval, again.by_step_interval)
    assert first.probability != other.probability


def test_a_common_event_gets_an_exact_interval():
    found = tail(tol_for(0.5))
    exact = stats.binomtest(round(found.probability * found.runs), found.runs).proportion_ci()
    assert found.interval == pytest.approx(exact) and exact.low < 0.5 < exact.high


def test_randomness_that_comes_only_from_keys():
    assert_near(tail(tol_for(1e-6), ByKey(), chains=256), 1e-6, most=0.5)


def test_one_draw_for_a_whole_run():
    # The factor is ρ·|2u − 1| at every step.
    assert_near(tail((RHO * (1 - 1e-3)) ** STEPS, PerRun(UNIFORM)), 1e-3, most=0.1)


def two_point(slow_steps):
    """The factor is 0.5 with probability 0.1, and else 0.1. tol needs so many slow steps."""
    tol = 0.5 ** (slow_steps - 0.5) * 0.1 ** (STEPS - slow_steps + 0.5)
    return tail(tol, TwoPoint(0.25, 0.55, 0.9), Omniscient(0.5), chains=256)


def test_two_point_rates_follow_the_binomial_law():
    assert_near(two_point(8), stats.binom.sf(7, STEPS, 0.1), most=0.3)


def test_it_says_when_the_event_is_beyond_the_last_atom(caplog):
    found = two_point(STEPS + 1)
    assert (found.verdict, found.probability, found.interval[0]) == ("unreached", 0, 0)
    assert 0.1**STEPS / 3 < found.interval[1] < 1e-6
    assert "same time" in caplog.text and "may be 0" in caplog.text


def test_it_gives_up_at_the_smallest_probability():
    found = tail(1.1 * RHO**STEPS, smallest=1e-6)  # the guarantee rules the event out
    assert found.verdict == "unreached" and "smallest = 1e-06" in str(found)
    assert found.interval[1] < 1e-5


def test_runs_with_no_randomness_all_fail_or_all_converge():
    never, always = (tail(tol, Constant(0.1)) for tol in (0.5 * RHO**STEPS, 2 * RHO**STEPS))
    assert (never.probability, never.verdict) == (1, "estimated")
    assert (always.probability, always.verdict) == (0, "unreached")
    assert always.interval[1] == pytest.approx(1 - 0.025 ** (1 / always.runs))


def test_a_start_within_tol_never_fails():
    found = tail(2.0)
    assert (found.probability, found.interval, found.verdict) == (0, (0, 0), "estimated")


def test_a_run_that_diverges_has_not_converged():
    assert tail(1e-3, Uniform(50.0, 60.0)).probability == 1


def test_it_says_when_rounding_decides(caplog):
    floor = tail(1e-8, target=ORIGIN + 5)
    assert floor.verdict == "rounding" and np.isnan(floor.probability)
    assert "rounding floor" in caplog.text and "float64" in caplog.text
    # Every sequence of ends leaves exactly tol.
    assert tail(RHO**STEPS, TwoPoint(0.1, 0.9), Omniscient(0.5), chains=256).verdict == "rounding"
    assert tail((RHO * (1 - 1e-9)) ** STEPS, PerRun(UNIFORM)).verdict == "rounding"


@pytest.mark.slow
def test_float64_resolves_what_float32_cannot(x64):
    found = tail((RHO * (1 - 1e-9)) ** STEPS, PerRun(UNIFORM), w0=np.ones(1), chains=256)
    assert_near(found, 1e-9, most=0.2)


def test_it_says_when_the_repeats_disagree():
    found = tail(tol_for(1e-9), ByKey(), chains=16, repeats=256)
    assert found.verdict == "uncertain" and "Raise chains" in str(found)
    assert found.interval[0] == 0 and found.interval[1] > 1e-9


_ROWS = np.random.default_rng(0).normal(size=(6, 2)).astype(np.float32)
_TARGET = np.float32([0.6, -0.4])
SAMPLED = {
    "sigmoid": (
        Minimax(0.1, 0.4),
        ft.students.SGD(ft.losses.squared, "sigmoid"),
        Uniform(0.1, 0.4),
    ),
    "markov": (TEACHER, SQUARED, Markov(0.1, 0.9, 0.8)),
    "random teacher": (
        ft.teachers.Random(ft.examples.Pool(_ROWS, _ROWS @ _TARGET)),
        SQUARED,
        Uniform(0.1, 0.6),
    ),
    "noisy observations": (Minimax(0.1, 0.9, noise=0.01), SQUARED, UNIFORM),
    "noisy student": (TEACHER, ft.students.SGD(ft.losses.squared, noise=0.01), UNIFORM),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", SAMPLED)
def test_it_agrees_with_plain_monte_carlo_at_one_in_a_thousand(name):
    problem, runs = (*SAMPLED[name], np.float32([-1, 1]), _TARGET), 2**19
    pilot = ft.simulate(*problem, steps=STEPS, runs=runs, key=jax.random.key(1))
    tol = np.quantile(np.min(np.asarray(pilot.distance), axis=1), 1 - 1e-3)
    plain = ft.simulate(*problem, steps=STEPS, runs=runs, tol=tol, key=jax.random.key(2))
    share = np.mean(np.asarray(plain.status) != Status.CONVERGED)

    found = ft.tail_probability(*problem, steps=STEPS, tol=tol, chains=256)
    error = np.hypot(np.ptp(found.interval) / 4, np.sqrt(share / runs))
    assert found.verdict == "estimated" and error < 0.1 * share
    assert abs(found.probability - share) < 3 * error


def test_the_proposals_keep_the_law_and_redraw_the_unsettled_steps():
    shape, proposer = (16 * FEW, STEPS), Proposer(np.random.default_rng(0))
    blank = Points(np.zeros(shape, np.float32), np.zeros(shape, np.uint32))
    first = points = proposer.propose(blank, settled=0)[0]
    points, _, redraws = proposer.propose(first, settled=6)
    changed = points.index != first.index
    assert changed[:, 6:].all() and not changed[~redraws, :6].any()
    assert changed[redraws, :6].any(axis=1).all()
    for _ in range(20):
        points, draws, _ = proposer.propose(points, settled=STEPS)
    assert stats.kstest(draws.noise.ravel(), "uniform").pvalue > 0.01
    assert stats.kstest(draws.run.ravel() / 2**32, "uniform").pvalue > 0.01


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_density_s_weights_undo_it(is_shared):
    rng = np.random.default_rng(0)
    density = Density.fitted(rng.beta(0.5, [1, 2], size=(500, 2)), 16, is_shared)
    noises, log_weight = density.draw(100_000, rng)
    assert_allclose(density.log_weight(noises), log_weight)
    in_corner = (noises < [0.1, 0.2]).all(axis=1)
    assert in_corner.mean() > 0.1
    assert np.mean(np.exp(log_weight) * in_corner) == pytest.approx(0.02, rel=0.03)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rates": 0.3}, "Constant"),
        ({"rates": Given(np.ones((2, STEPS)))}, "one process"),
        ({"rates": Given(np.ones(3))}, "too short"),
        ({"tol": -1.0}, "tol must be 0 or more"),
        ({"steps": 0}, "steps"),
        ({"steps": 10**9}, "GB of memory"),
        ({"chains": 1}, "chains"),
        ({"repeats": 1}, "repeats"),
        ({"smallest": 2}, "smallest"),
        ({"key": 7}, "key must be one key"),
        ({"w0": np.ones((2, 1))}, r"w0 must have shape \(d,\)"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        tail(**{"tol": 0.01} | change)


def test_it_refuses_to_be_traced():
    with pytest.raises(ValueError, match="cannot run under jit"):
        jax.jit(lambda tol: tail(tol).probability)(0.01)
