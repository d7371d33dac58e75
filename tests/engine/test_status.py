import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import MINIMAX, RHO, SQUARED, UNIFORM, WORST, gaussian

import fuzzy_teach_jax as ft
from fuzzy_teach_jax import Status
from fuzzy_teach_jax.reports.table import notes

both_paths = pytest.mark.parametrize("reduce", [True, False])


@both_paths
def test_every_status_in_one_batch(reduce):
    """The gain is 10/3, so the rate 0.3 lands on the target and 3 multiplies δ by −9."""
    rates = np.repeat([[0.0], [0.25], [3.0], [1e38], [0.25], [0.25]], 16, axis=1)
    target = np.array([[1, 0], [1, 0], [1, 0], [1, 0], [1e4, 0], [1, 0]])
    w0 = target + np.array([[0, 2], [0, 2], [0, 2], [0, 2], [0, 2], [0, 0]])
    runs = ft.simulate(
        MINIMAX,
        SQUARED,
        ft.rates.Given(rates),
        w0,
        target,
        steps=16,
        tol=1e-3,
        record="full",
        reduce=reduce,
    )
    assert [Status(int(code)).name for code in runs.status] == [
        "RUNNING", "CONVERGED", "DIVERGED", "DIVERGED", "AT_PRECISION", "CONVERGED"
    ]  # fmt: skip
    assert_array_equal(runs.steps_taken, [16, 5, 7, 0, 3, 0])
    assert_array_equal(runs.steps_to_tol, [-1, 5, -1, -1, -1, 0])
    assert_allclose(runs.final_distance, [2, 2 / 6**5, 2 * 9**7, 2, 2 / 6**3, 0], rtol=1e-5)
    for run, taken in enumerate(runs.steps_taken.tolist()):
        assert_array_equal(runs.distance[run, taken:], runs.final_distance[run])
        assert (runs.weights[run, taken:] == runs.weights[run, -1:]).all()
        for field in (runs.x, runs.y, runs.rate, runs.factor - 1):
            assert_array_equal(field[run, taken:], 0)
        assert_allclose(runs.factor[run, :taken], RHO, rtol=1e-5)
    assert np.isfinite(runs.weights).all()


@both_paths
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_runs_stop_at_the_floor_of_their_precision(x64, dtype, reduce):
    w0, target = gaussian(dtype=dtype)
    runs = ft.simulate(MINIMAX, SQUARED, WORST, w0, target, steps=112, reduce=reduce)
    floor = 8 * np.finfo(dtype).eps * np.linalg.norm(target, axis=1)
    assert_array_equal(runs.status, Status.AT_PRECISION)
    assert np.all(runs.final_distance <= floor * 1.001)
    assert np.all(runs.distance[np.arange(len(w0)), runs.steps_taken - 1] > floor * 0.999)
    assert ("jax_enable_x64" in str(runs)) == (runs.dtype == np.float32)


def test_a_target_at_the_origin_ends_before_underflow_can_stall_it():
    runs = ft.simulate(MINIMAX, SQUARED, WORST, gaussian()[0], np.zeros(5), steps=256)
    assert_array_equal(runs.status, Status.AT_PRECISION)
    assert runs.final_distance.max() < 1e-35


@pytest.mark.slow
def test_a_loss_with_no_slope_stalls():
    student = ft.students.SGD(lambda p, y: jnp.sign(p - y))
    runs = ft.simulate(MINIMAX, student, UNIFORM, *gaussian(), steps=4)
    assert_array_equal(runs.status, Status.STALLED)
    assert_array_equal(runs.final_distance, runs.initial_distance)


@pytest.mark.slow
def test_the_advice_for_a_stall_fits_the_labels():
    """A longer example overshoots more often, and true signs cannot bring the student back."""
    parts = ft.students.SGD(ft.losses.hinge), ft.rates.Constant(0.5), [0.2, 0.5], [1.0, 0.0]
    runs = ft.simulate(MINIMAX, *parts)
    assert runs.status == Status.STALLED
    assert "overshoot" in str(runs) and "larger radius" not in str(runs)
    config = {
        "runs": 64,
        "dim": 2,
        "student": {"loss": "hinge"},
        "teacher": {"low": 0.1, "high": 0.5},
    }
    (advice,) = (line for line in notes(ft.sweep(config)) if "STALLED" in line)
    assert "overshoot" in advice and "larger radius" not in advice


@pytest.mark.slow
def test_a_loss_that_is_never_finite_is_named_as_the_cause(caplog):
    student = ft.students.SGD(lambda p, y: jnp.nan * (p - y))
    runs = ft.simulate(MINIMAX, student, UNIFORM, *gaussian(), steps=4)
    assert_array_equal(runs.status, Status.STALLED)
    assert "not finite" in str(runs) and "not finite" in caplog.text
    assert "Allow" not in str(runs) and "allow" not in str(runs)
