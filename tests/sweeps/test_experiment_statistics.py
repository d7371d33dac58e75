"""The statistics of the experiments on online learning, with and without their runs."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.reports.table import notes
from fuzzy_teach_jax.sweeps import experiment_statistics, folder, tallies
from fuzzy_teach_jax.sweeps.experiments import EXPERIMENTS
from fuzzy_teach_jax.sweeps.plan import make_plan

# With chunks of 8 runs, each cell is merged from four tallies, and its last batch reaches back.
RUNS, CHUNK = 29, 8
SAMPLES = {"experiment": "worst_erm", "runs": RUNS, "sample_size": 2, "seed": [0, 1]}
GAMES = {"experiment": "mistakes", "runs": RUNS, "dim": 16, "margin": [0.25, 0.5]}
GAMES |= {"adversary": {"kind": "l2", "labels": "coin"}}
ONLY = {"keep": "statistics"}


@pytest.fixture(scope="module", params=[SAMPLES, GAMES], ids=["worst_erm", "mistakes"])
def both(request):
    return [ft.sweep(request.param | keep, chunk_runs=CHUNK) for keep in ({}, ONLY)]


@pytest.mark.slow
def test_the_statistics_are_scipys_of_the_kept_runs(both):
    kept, tallied = both
    assert "run" not in tallied.dims
    xr.testing.assert_equal(tallied, kept.drop_dims("run"))
    name = "bad_risk" if "bad_risk" in kept else "mistakes"
    runs = kept[name].values
    assert np.ptp(runs, axis=1).all()
    assert_allclose(tallied[f"mean_{name}"], runs.mean(axis=1), rtol=1e-12)
    interval = stats.ttest_1samp(runs, 0, axis=1).confidence_interval()
    assert_allclose(tallied[f"mean_{name}_interval"].T, interval, rtol=1e-10)
    assert_array_equal(tallied[f"least_{name}"], runs.min(axis=1))
    assert_array_equal(tallied[f"largest_{name}"], runs.max(axis=1))
    if name == "bad_risk":
        counts = np.count_nonzero(runs, axis=1)
        exact = [stats.binomtest(count, RUNS).proportion_ci() for count in counts]
        assert_array_equal(tallied["bad_erm_runs"], counts)
        assert_allclose(tallied["bad_erm_share"], counts / RUNS)
        assert_allclose(tallied["bad_erm_share_interval"], exact, rtol=1e-8)
        assert_array_equal(tallied["largest_gap"], kept["gap"].max("run"))


def test_reports_agree_with_and_without_the_runs_or_the_statistics(both):
    kept, tallied = both
    added = experiment_statistics.meanings(EXPERIMENTS[kept.attrs["experiment"]])
    for other in (kept, kept.drop_vars([*added, "end"])):
        pd.testing.assert_frame_equal(ft.reports.summary(other), ft.reports.summary(tallied))
        assert ft.reports.latex_table(other) == ft.reports.latex_table(tallied)
        assert notes(other) == notes(tallied)
    assert f"Means of {RUNS} runs" in ft.reports.experiment_figure(tallied).caption


def test_the_worst_run_is_shown_and_a_selection_of_runs_has_its_own_statistics():
    results = ft.sweep(GAMES, chunk_runs=CHUNK)
    few, worst = results.isel(run=slice(2)), results["mistakes"].max("run").values
    assert_allclose(ft.reports.summary(few)["mean_mistakes"], few["mistakes"].mean("run"))
    tallied = results.drop_dims("run")
    assert ft.reports.summary_table(tallied)["worst run"].tolist() == list(map(str, worst))
    lines = ft.reports.experiment_figure(tallied).axes[0].lines
    assert_array_equal(next(one for one in lines if one.get_marker() == "x").get_ydata(), worst)


def test_runs_above_the_bound_and_unsolved_ones_are_counted_across_tallies():
    experiment = EXPERIMENTS["regret"]
    runs = {
        "regret": np.array([[1.0], [2.0], [2.000001], [2.01], [3.0]]),
        "bound": np.full((5, 1), 2.0),
        "gap": np.array([[0.5], [0], [0], [0], [0]]),
        "converged": np.array([[False], [True], [True], [True], [True]]),
    }
    first, second = (
        experiment_statistics.tally(experiment, {name: v[rows] for name, v in runs.items()})
        for rows in (slice(4), slice(4, 5))
    )
    found = experiment_statistics.variables(experiment, tallies.merged(first, second))
    assert (found["above_bound_runs"], found["unsolved_runs"], found["largest_gap"]) == (2, 1, 0.5)


def test_without_the_runs_the_results_do_not_grow_with_them():
    sizes = {make_plan(GAMES | ONLY | {"runs": runs}).schema.size(2) for runs in (2, 10**9)}
    assert len(sizes) == 1


def interrupt(config, out):
    def stop(saved, total):
        if saved >= 2 * CHUNK:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ft.sweep(config, out, chunk_runs=CHUNK, progress=stop)


@pytest.mark.parametrize("is_older", [False, True])
def test_a_resumed_sweep_equals_an_undisturbed_one(is_older, tmp_path, monkeypatch):
    """Chunks of an older format lack the tallies, so they must all be run again."""
    with monkeypatch.context() as patch:
        if is_older:
            patch.setattr(folder, "_CHUNK_FORMAT", b"")
        interrupt(GAMES | ONLY, tmp_path)
    told = []
    resumed = ft.sweep(GAMES | ONLY, tmp_path, progress=lambda saved, total: told.append(saved))
    assert (told[0] == 0) == is_older
    xr.testing.assert_identical(resumed, ft.sweep(GAMES | ONLY, chunk_runs=CHUNK))


def test_a_sweep_stored_before_there_was_a_keep_kept_its_runs(tmp_path):
    stored = Path(__file__).with_name("format_1")
    shutil.copy(stored / "mistakes.nc", tmp_path / "results.nc")
    config = tmp_path / "config.toml"
    config.write_text('keep = "statistics"\n' + (stored / "mistakes.toml").read_text())
    with pytest.raises(ValueError, match='keep was "runs" and is now "statistics"'):
        ft.sweep(config, tmp_path)
