import json

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from fuzzy_teach_jax import Status
from fuzzy_teach_jax.sweeps import bands, results, run

TEACHER = "[teacher]\nlow = 0.1\nhigh = 0.5\n"


def test_a_sweep_measures_the_laws_of_uniform_rates(plan_of):
    found = run.run_plan(
        plan_of('runs = 20000\ndim = 8\nsteps = 5\ntol = 0\nprecision = "float64"\n' + TEACHER)
    )
    assert found["final_distance"].dtype == np.float64
    assert_allclose(found["rho"], 2 / 3)
    assert_allclose(found["measured_rate"], 2 / 3 / np.e, rtol=0.01)
    predicted = (2 / 3) ** 5 * np.exp(-stats.gamma(5).isf(found["quantile"]))
    assert_allclose(found["relative_distance"].sel(step=5), predicted, rtol=0.1)
    # E‖w₀ − w*‖² = d + 1 if the two are independent and have the default laws.
    assert_allclose(np.mean(found["initial_distance"] ** 2), 9, rtol=0.02)


def test_cells_share_their_draws(plan_of):
    text = TEACHER + '[student]\nloss = ["squared", "absolute"]'
    found = run.run_plan(plan_of("runs = 50\nsteps = 3\nseed = [1, 4294967297]\n" + text))
    distances = found["final_distance"].values
    assert_allclose(distances[0, 0], distances[0, 1], rtol=1e-3, atol=1e-6)
    assert not np.allclose(distances[0, 0], distances[1, 0], rtol=0.1)


def test_chunks_do_not_change_the_results(plan_of, monkeypatch, tmp_path):
    rng = np.random.default_rng(0)
    np.save(tmp_path / "rates.npy", rng.uniform(0.1, 0.2, (50, 4)))
    np.save(tmp_path / "targets.npy", rng.normal(size=(50, 2)))
    plan = plan_of(
        "steps = 4\n" + TEACHER + '[rates]\nfile = "rates.npy"\n[target]\nfile = "targets.npy"'
    )
    whole, done = run.run_plan(plan), []
    monkeypatch.setattr(run, "_MOST_CHUNK_FLOATS", 8 * 16)
    xr.testing.assert_allclose(run.run_plan(plan, done.append), whole)
    assert done == [13, 13, 13, 11]
    shrink = np.prod(1 - np.load(tmp_path / "rates.npy") / 0.3, axis=1)
    assert_allclose(whole["final_distance"] / whole["initial_distance"], shrink, rtol=1e-4)


def test_masked_and_shorter_cells_survive_a_round_trip(plan_of, tmp_path):
    seed = 2**62 + 1
    plan = plan_of(
        f"runs = 4\nsteps = [2, 3]\nseed = [{seed}]\n[teacher]\nlow = [0.1, 0.9]\nhigh = 0.5"
    )
    found = run.run_plan(plan)
    results.save(found, tmp_path / "results.nc")
    with xr.open_dataset(tmp_path / "results.nc") as stored:
        xr.testing.assert_identical(stored, found)
        assert stored["seed"].item() == seed
        assert stored["status"].dims == ("steps", "seed", "teacher_low", "run")
        assert stored.attrs["format_version"] == 1
        assert json.loads(stored.attrs["config"])["student"]["loss"] == {"kind": "squared"}
    assert_array_equal(found["status"].sel(teacher_low=0.9), results.MASKED)
    assert_array_equal(found["status"].sel(teacher_low=0.1), Status.RUNNING)
    last = found["relative_distance"].sel(teacher_low=0.1, step=3, quantile=0.5, seed=seed)
    assert_array_equal(last.isnull(), [True, False])


@pytest.mark.parametrize("steps", [7, 3000])
def test_streamed_bands_are_within_their_stated_error(steps):
    distance = np.exp(np.random.default_rng(0).normal(0, 5, (301, steps + 1)))
    kept = bands.kept_steps(steps)
    streamed = bands.Bands(kept)
    for chunk in np.array_split(distance, 4):
        streamed.add(chunk)
    exact = np.quantile(distance / distance[:, :1], bands.QUANTILES, axis=0, method="inverted_cdf")
    assert kept[-1] == steps
    assert_allclose(streamed.quantiles(), exact[:, kept], rtol=0.011)
