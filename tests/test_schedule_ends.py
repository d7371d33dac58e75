"""Schedules that reach 0 or leave the valid rates, and what the results then say."""

import jax
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import MINIMAX, SQUARED, UNIFORM

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.rates import Cosine, Schedule, Worst
from fuzzy_teach_jax.rates.schedules import value_at
from fuzzy_teach_jax.teachers import Minimax, Scheduled

TO_ZERO = {
    "linear": lambda n: optax.linear_schedule(1.0, 0.0, n),
    "root": lambda n: optax.polynomial_schedule(1.0, 0.0, 0.5, n),
    "jitted": lambda n: jax.jit(optax.linear_schedule(0.3, 0.0, n)),
    "joined": lambda n: optax.join_schedules(
        [optax.linear_schedule(0.0, 1.0, 2), optax.linear_schedule(1.0, 0.0, n - 2)], [2]
    ),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", TO_ZERO)
def test_a_schedule_that_ends_at_zero_does_so_in_compiled_code(name, dtype):
    lengths = 3, 6, 10, 20, 25, 49, 100, 500

    def ends(offset):
        return [value_at(TO_ZERO[name](n), n + offset, np.dtype(dtype)) for n in lengths]

    with jax.enable_x64(dtype == np.float64):
        compiled = jax.jit(ends)
        assert_array_equal([compiled(0), compiled(7)], 0)
        assert np.min(compiled(-1)) > 5e-4


@pytest.mark.parametrize("runs", [1, 600])
@pytest.mark.parametrize("length", [20, 25])  # t·(1/n) rounds above 1 for one, and below for one
def test_nothing_is_taught_after_a_linear_decay(length, runs):
    decay = optax.linear_schedule(1.0, 0.0, length)
    parts = Scheduled(Minimax(0.01, 0.5), decay), SQUARED, Schedule(decay, Worst(0.01, 0.5))
    found = ft.simulate(*parts, [1.0], [0.0], steps=300, runs=runs, tol=1e-4)
    assert_allclose(found.final_distance, (0.49 / 0.51) ** length, rtol=1e-4)
    assert "The last rate was 0" in str(found)
    assert "Raise steps" not in str(found)


@pytest.mark.parametrize(
    ("schedule", "cause"),
    [(lambda t: 1 - t / 2, "is -0.5 at t = 3"), (lambda t: t**-0.5, "is inf at t = 0")],
)
def test_a_teacher_s_schedule_must_be_a_valid_rate(schedule, cause):
    teacher = Scheduled(MINIMAX, schedule)
    with pytest.raises(ValueError, match=cause):
        ft.simulate(teacher, SQUARED, UNIFORM, [1.0], [0.0], steps=9)
    with pytest.raises(ValueError, match=cause):
        ft.worst_rates(teacher, SQUARED, 0.1, 0.5, [1.0], [0.0], steps=9)
    with pytest.raises(ValueError, match=cause):
        ft.sweep({"teacher": teacher, "rates": UNIFORM})


def test_the_advice_compares_a_schedule_s_rates_with_the_teacher_s():
    rates = Schedule(Cosine(10, peak=0.1, end=0.05), UNIFORM)
    found = ft.simulate(MINIMAX, SQUARED, rates, [1.0], [0.0], steps=20, tol=1e-4)
    assert "an interval that covers the true rates" in str(found)
    assert "was 0" not in str(found)
    assert_allclose(ft.reports.summary(found)[["lowest_rate", "highest_rate"]], [[0.005, 0.05]])


def test_a_student_who_never_moves_is_not_said_to_overshoot():
    parts = Minimax(0, 0.5), SQUARED, Worst(0, 0.5)
    said = str(ft.simulate(*parts, [-1.0, 2, 1], [2.0, 0, 0.5], steps=40, tol=1e-4))
    assert "A rate of 0" in said
    assert "overshoot" not in said


@pytest.mark.slow
def test_a_sweep_whose_schedule_runs_out_shows_where_the_runs_ended():
    schedule = {"kind": "linear_schedule", "init_value": 1.0, "end_value": 0.0}
    rates = {"schedule": schedule | {"transition_steps": [3, 6]}, "rates": UNIFORM}
    results = ft.sweep({"runs": 8, "dim": 2, "steps": 9, "teacher": MINIMAX, "rates": rates})
    assert "distance" in ft.reports.latex_table(results, columns=["final distance"])
    assert (
        "schedule transition steps"
        in ft.reports.convergence_figure(results).legends[0].get_texts()[0].get_text()
    )
