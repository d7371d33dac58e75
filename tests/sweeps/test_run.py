import json

import jax
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fuzzy_teach_jax as ft
from fuzzy_teach_jax import Status
from fuzzy_teach_jax.sweeps.schema import MASKED

TEACHER = "[teacher]\nlow = 0.1\nhigh = 0.5\n"


def test_a_sweep_measures_the_laws_of_uniform_rates(sweep_of):
    found = sweep_of('runs = 20000\ndim = 8\nsteps = 5\ntol = 0\nprecision = "float64"\n' + TEACHER)
    assert found["final_distance"].dtype == np.float64
    assert_allclose(found["rho"], 2 / 3)
    assert_allclose(found["measured_rate"], 2 / 3 / np.e, rtol=0.01)
    predicted = (2 / 3) ** 5 * np.exp(-stats.gamma(5).isf(found["quantile"]))
    assert_allclose(found["relative_distance"].sel(step=5), predicted, rtol=0.1)
    # E‖w₀ − w*‖² = d + 1 if the two are independent and have the default laws.
    assert_allclose(np.mean(found["initial_distance"] ** 2), 9, rtol=0.02)


@pytest.mark.slow
def test_cells_share_their_draws(sweep_of):
    text = TEACHER + '[student]\nloss = ["squared", "absolute"]'
    found = sweep_of("runs = 50\nsteps = 3\nseed = [1, 4294967297]\n" + text)
    distances = found["final_distance"].values
    assert_allclose(distances[0, 0], distances[0, 1], rtol=1e-3, atol=1e-6)
    assert not np.allclose(distances[0, 0], distances[1, 0], rtol=0.1)


def test_chunks_do_not_change_the_results(config_of, tmp_path):
    rng = np.random.default_rng(0)
    np.save(tmp_path / "rates.npy", rng.uniform(0.1, 0.2, (50, 4)))
    np.save(tmp_path / "targets.npy", rng.normal(size=(50, 2)))
    config = config_of(
        "steps = 4\n" + TEACHER + '[rates]\nfile = "rates.npy"\n[target]\nfile = "targets.npy"'
    )
    whole, told = ft.sweep(config), []
    chunked = ft.sweep(config, chunk_runs=13, progress=lambda *counts: told.append(counts))
    xr.testing.assert_allclose(chunked, whole)
    assert sorted(np.diff([saved for saved, _ in told])) == [11, 13, 13, 13]
    assert told[-1] == (50, 50)
    shrink = np.prod(1 - np.load(tmp_path / "rates.npy") / 0.3, axis=1)
    assert_allclose(whole["final_distance"] / whole["initial_distance"], shrink, rtol=1e-4)


@pytest.mark.slow
def test_masked_and_shorter_cells_survive_a_round_trip(sweep_of, tmp_path):
    seed = 2**62 + 1
    found = sweep_of(
        f"runs = 4\nsteps = [2, 3]\nseed = [{seed}]\n[teacher]\nlow = [0.1, 0.9]\nhigh = 0.5",
        out=tmp_path,
    )
    with xr.open_dataset(tmp_path / "results.nc") as stored:
        xr.testing.assert_identical(stored, found)
        assert stored["seed"].item() == seed
        assert stored["status"].dims == ("steps", "seed", "teacher_low", "run")
        assert stored.attrs["format_version"] == 1
        assert json.loads(stored.attrs["config"])["student"]["loss"] == {"kind": "squared"}
    assert_array_equal(found["status"].sel(teacher_low=0.9), MASKED)
    assert_array_equal(found["status"].sel(teacher_low=0.1), Status.RUNNING)
    last = found["relative_distance"].sel(teacher_low=0.1, step=3, quantile=0.5, seed=seed)
    assert_array_equal(last.isnull(), [True, False])


@pytest.mark.slow
def test_cells_side_by_side_are_each_their_own_simulation():
    w0 = np.random.default_rng(0).normal(size=(7, 3))
    found = ft.sweep(
        {
            "steps": 6,
            "seed": [3, 4],
            "tol": [0, 0.05],
            "teacher": {"low": [0.1, 0.3, 0.9], "high": 0.5, "examples": {"radius": [1, np.inf]}},
            "student": {"loss": {"kind": "huber", "delta": [0.5, 2]}},
            "start": w0,
            "target": [1, 0, 0],
        },
        chunk_runs=35,  # five cells in a batch, and a last one with two
    )
    assert found["valid"].sum() == 32
    for cell in ft.reports.summary(found).itertuples():
        ray = ft.examples.Ray(cell.teacher_examples_radius)
        teacher = ft.teachers.Minimax(cell.teacher_low, 0.5, ray)
        student = ft.students.SGD(ft.losses.Huber(cell.student_loss_delta))
        alone = ft.simulate(
            *(teacher, student, ft.rates.Uniform(cell.teacher_low, 0.5), w0, [1, 0, 0]),
            **{"steps": 6, "tol": cell.tol, "key": jax.random.key(cell.seed)},
        )
        stored = found.sel({axis: getattr(cell, axis) for axis in found["valid"].dims})
        assert_allclose(stored["final_distance"], alone.final_distance, rtol=1e-4, atol=1e-6)
        assert_array_equal(stored["steps_to_tol"], alone.steps_to_tol)


@pytest.mark.slow
def test_a_thousand_cells_compile_once():
    grid = {
        "runs": 3,
        "dim": 2,
        "steps": 3,
        "tol": 0,
        "precision": "float64",
        "teacher": {
            "low": {"linear": [0.1, 0.19], "count": 10},
            "high": {"log": [0.5, 2], "count": 10},
            "examples": {"radius": {"log": [0.1, 10], "count": 10}},
        },
        "rates": "worst",
    }
    compiled = []

    def count(event, duration, fun_name="", **_):
        if event.endswith("backend_compile_duration"):
            compiled.append(fun_name)

    jax.clear_caches()
    jax.monitoring.register_event_duration_secs_listener(count)
    try:
        found = ft.sweep(grid)
    finally:
        jax.monitoring.unregister_event_duration_listener(count)
    # The loop, and four small programs: they check the loss, draw starts and targets, and reduce.
    assert 1 <= len(compiled) <= 5, compiled
    assert ft.sweeps.dry_run(grid, trial=False).compilations == 1
    low, high, radius = (found[axis] for axis in found["valid"].dims)
    best = np.maximum((high - low) / (high + low), 1 - low * radius**2)
    assert_allclose(found["measured_rate"], best.transpose(*found["valid"].dims), rtol=1e-9)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"chunk_runs": 0}, "chunk_runs must be at least 1"),
        ({"workers": 0}, "workers must be at least 1"),
        ({"workers": 10**6}, "workers must be at most"),
        ({"workers": 2, "scheduler": "anywhere"}, "not both"),
        ({"chunk_runs": 1}, "10,000,000 chunks and the limit is 1,000,000"),
    ],
)
def test_bad_options_are_refused(sweep_of, options, cause):
    with pytest.raises(ValueError, match=cause):
        sweep_of('runs = 10_000_000\nkeep = "statistics"\n' + TEACHER, **options)
