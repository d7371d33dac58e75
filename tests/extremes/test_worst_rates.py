"""`worst_rates` against closed forms, enumerations and its own replay."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fuzzy_teach_jax as ft
from fuzzy_teach_jax import Status
from fuzzy_teach_jax.rates import Given, Worst
from fuzzy_teach_jax.teachers import Minimax, Omniscient

STEPS, BUDGET = 8, 2**11
SQUARED = ft.students.SGD(ft.losses.squared)
START, ORIGIN = np.float32([3.0]), np.float32([0.0])

_RNG = np.random.default_rng(0)
ROWS, TARGET = _RNG.normal(size=(12, 3)).astype(np.float32), np.float32([1.0, -0.5, 0.8])
POOL, W0 = ft.examples.Pool(ROWS, ROWS @ TARGET), np.zeros(3, np.float32)
STUDENTS = {
    "momentum": (ft.students.Optax(ft.losses.squared, optax.sgd(1.0, momentum=0.9)), 0.02, 0.2),
    "adam": (ft.students.Optax(ft.losses.squared, optax.adam(1.0)), 0.05, 0.4),
}


def on_a_line(teacher, low, high, student=SQUARED, **options):
    options = {"steps": STEPS, "budget": BUDGET} | options
    return ft.worst_rates(teacher, student, low, high, START, ORIGIN, **options)


def enumerated(teacher, student, choices, steps):
    every = Given(np.array(list(itertools.product(choices, repeat=steps))))
    runs = ft.simulate(teacher, student, every, W0, TARGET, steps=steps, record="summary")
    return float(runs.final_distance.max())


@pytest.mark.slow("adam")
@pytest.mark.parametrize("name", STUDENTS)
def test_it_is_no_better_for_the_student_than_all_the_ends_and_replays(name):
    student, low, high = STUDENTS[name]
    parts = Minimax(low, high, POOL), student
    worst = ft.worst_rates(*parts, low, high, W0, TARGET, steps=STEPS, budget=BUDGET)
    ends = enumerated(*parts, (low, high), STEPS)
    assert worst.ends_exhausted
    assert worst.ends_distance == pytest.approx(ends, rel=1e-5)
    assert worst.final_distance > 1.01 * ends  # the worst rates do not keep to the ends
    assert np.float32(low) <= worst.rates.min() <= worst.rates.max() <= np.float32(high)

    replay = ft.simulate(*parts, Given(worst.rates), W0, TARGET, steps=STEPS)
    assert_array_equal(replay.distance, worst.distance)
    assert worst.final_distance == replay.final_distance

    # 64 runs hold a quarter of the 2⁸ sequences, so this is the beam.
    beam = ft.worst_rates(*parts, low, high, W0, TARGET, steps=STEPS, budget=64)
    assert not beam.ends_exhausted and "beam" in str(beam)
    assert beam.ends_distance == pytest.approx(ends, rel=1e-5)


@pytest.mark.slow
def test_it_matches_a_fine_grid_and_beats_one_step_of_foresight():
    student, low, high = STUDENTS["momentum"]
    parts = Minimax(low, high, POOL), student
    worst = ft.worst_rates(*parts, low, high, W0, TARGET, steps=4, budget=BUDGET)
    assert worst.final_distance >= enumerated(*parts, np.linspace(low, high, 11), 4) * (1 - 1e-5)
    one_step = ft.simulate(*parts, Worst(low, high), W0, TARGET, steps=4)
    assert_allclose(worst.one_step_distance, one_step.distance, rtol=1e-5)
    assert worst.final_distance > 1.01 * one_step.final_distance


@settings(max_examples=10)
@given(st.floats(0.001, 0.45), st.floats(0.55, 1.0))
def test_a_wrong_guess_is_punished_by_the_end_that_is_farther_from_it(low, high):
    worst = on_a_line(Omniscient(0.5), low, high)
    factor = max(1 - low / 0.5, high / 0.5 - 1)
    assert worst.final_distance == pytest.approx(3 * factor**STEPS, rel=1e-4)


def test_the_minimax_teacher_s_guarantee_is_met_exactly_and_at_the_ends():
    worst = on_a_line(Minimax(0.125, 0.5), 0.125, 0.5)
    assert_allclose(worst.distance, 3 * 0.6 ** np.arange(STEPS + 1), rtol=1e-5)
    assert set(worst.rates.tolist()) <= {0.125, 0.5}
    assert (worst.status, worst.caution) == (Status.RUNNING, "")


def test_a_rate_of_zero_leaves_the_student_at_its_start():
    worst = on_a_line(Omniscient(0.5), 0, 0.75)
    assert worst.final_distance == 3 and not worst.rates.any()


def test_one_rate_needs_no_search():
    worst = on_a_line(Omniscient(0.5), 0.25, 0.25, budget=64)
    assert worst.ends_exhausted and worst.runs == 2
    assert worst.final_distance == pytest.approx(3 * 0.5**STEPS, rel=1e-5)


@pytest.mark.parametrize("high", [50.0, 3e38], ids=["a millionfold", "not finite"])
def test_a_run_that_diverges_is_the_worst(high):
    worst = on_a_line(Omniscient(0.5), 0.25, high)
    replay = ft.simulate(Omniscient(0.5), SQUARED, Given(worst.rates), START, ORIGIN, steps=STEPS)
    assert worst.status == replay.status == Status.DIVERGED and "diverges" in str(worst)
    assert worst.final_distance == replay.final_distance < np.inf


def test_it_says_when_rounding_ends_the_run():
    worst = ft.worst_rates(
        Omniscient(0.5), SQUARED, 0.499, 0.501, START, ORIGIN + 1, steps=STEPS, budget=BUDGET
    )
    assert worst.status == Status.AT_PRECISION and "rounding" in str(worst)


@pytest.mark.slow
def test_an_oracle_is_told_the_sequence():
    worst = on_a_line(ft.teachers.Oracle(ft.examples.Ray(1.0)), 0.1, 0.5)
    assert worst.final_distance == pytest.approx(3 * 0.9**STEPS, rel=1e-4)
    assert np.isnan(worst.one_step_distance).all() and "ahead" not in str(worst)


@pytest.mark.slow
def test_a_random_teacher_s_draws_are_those_of_the_key():
    parts, found = (ft.teachers.Random(POOL), SQUARED), []
    for key in map(jax.random.key, (1, 2)):
        options = {"steps": STEPS, "key": key}
        worst = ft.worst_rates(*parts, 0.05, 0.9, W0, TARGET, budget=BUDGET, **options)
        replay = ft.simulate(*parts, Given(worst.rates), W0, TARGET, **options)
        assert worst.final_distance == replay.final_distance
        found.append(worst.final_distance)
    assert found[0] != found[1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"low": 0.6}, "must not exceed high"),
        ({"low": -0.1}, "low must be 0 or more"),
        ({"high": np.inf}, "high must be finite"),
        ({"high": 1e39}, "^high is 1e.39, outside the range of float32"),
        ({"steps": 0}, "steps"),
        ({"steps": 10_001}, "10,000"),
        ({"budget": 1}, "budget"),
        ({"w0": np.ones((2, 1))}, r"w0 must have shape \(d,\)"),
        ({"w0": [np.nan]}, "NaN or infinite"),
        ({"teacher": ft.teachers.Classroom(0.1, 0.5)}, "teaches a classroom"),
        ({"teacher": "minimax"}, "teacher"),
    ],
)
def test_bad_input_is_named(change, message):
    request = {"teacher": Omniscient(0.5), "student": SQUARED, "low": 0.1, "high": 0.5}
    request |= {"w0": START, "target": ORIGIN, "steps": STEPS, "budget": BUDGET}
    with pytest.raises(ValueError, match=message):
        ft.worst_rates(**request | change)


@pytest.mark.parametrize("traced", ["low", "w0"])
def test_it_refuses_to_be_traced(traced):
    def search(value):
        given = {"low": 0.1, "w0": START} | {traced: value if traced == "low" else value[None]}
        ft.worst_rates(Omniscient(0.5), SQUARED, high=0.5, target=ORIGIN, steps=STEPS, **given)

    with pytest.raises(ValueError, match="cannot run under jit"):
        jax.jit(search)(jnp.float32(0.25))
