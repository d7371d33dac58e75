"""Configs for online learning and for the mirror student."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Perceptron
from typer.testing import CliRunner

import fuzzy_teach_jax as ft
from fuzzy_teach_jax import Status
from fuzzy_teach_jax.cli import app
from fuzzy_teach_jax.reports import experiment_figure
from fuzzy_teach_jax.reports.table import notes

TEACHER = "[teacher]\nlow = 0.1\nhigh = 0.5\n"


def command(tmp_path, text, *options):
    (tmp_path / "config.toml").write_text(text)
    arguments = ["run", str(tmp_path / "config.toml"), "--out", str(tmp_path), *options]
    printed = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
    assert "already holds" in CliRunner().invoke(app, arguments).stdout
    results = xr.load_dataset(tmp_path / "results.nc")
    assert (tmp_path / f"{results.attrs['experiment']}.png").exists()
    return results, printed


@pytest.mark.slow
def test_regret_in_chunks_is_the_python_call(tmp_path):
    text = 'Experiment = "Regret"\nruns = 7\nrounds = 50\ndim = 3\ngeometry = { radius = [1, 2] }'
    results, printed = command(tmp_path, text, "--chunk-runs", "4")
    direct = ft.online.regret_experiment(ft.geometry.Euclidean(2.0), "coins", 3, 50, runs=7)
    assert_allclose(results["regret"].sel(geometry_radius=2), direct.regret, rtol=1e-5)
    assert_allclose(results["bound"], np.array([1, 2]) / 50**0.5, rtol=1e-6)
    assert "converged in every run" in printed

    results["converged"][0, :3] = False
    assert "did NOT converge in 3 run(s)" in notes(results)[-1]


@pytest.mark.slow
def test_erm_without_axes(tmp_path):
    text = 'experiment = "erm"\nruns = 5\nsample_size = 40\ndim = 3\ngeometry = "entropy"'
    results, printed = command(tmp_path, text)
    direct = ft.online.erm_experiment(ft.geometry.Entropy(), "absolute", 3, 40, runs=5)
    assert_allclose(results["excess_risk"], direct.excess_risk, rtol=1e-5)
    assert f"{direct.bound[0]:.4g}" in printed


@pytest.mark.slow
def test_worst_erm(tmp_path):
    results, printed = command(tmp_path, 'experiment = "worst erm"\nruns = 30\nsample_size = [5]')
    assert_allclose(np.unique(results["bad_risk"]), [0, 3**0.5 / 4], atol=1e-6)
    assert results["regularised_risk"].mean() < results["bad_risk"].mean() / 3
    assert "stays open" in printed


@pytest.mark.slow
def test_mistakes_and_their_figure(tmp_path):
    text = """
        experiment = "mistakes"
        margin = [0.25, 0.5]
        learner = ["winnow", "perceptron"]
        dim = [256, 16]
    """
    results, _ = command(tmp_path, text)
    assert_array_equal(results["mistakes"].sel(margin=0.25, dim=256), [[30], [30]])
    assert (results["checked_margin"] >= results["margin"] * (1 - 1e-11)).all()
    bound = results["bound"].sel(margin=0.25, dim=256)
    assert_allclose(bound, [2 * np.log(512) * 16, np.nan])
    drawn = [line.get_xydata().tolist() for line in experiment_figure(results).axes[0].lines]
    assert [[16, 16], [256, 30]] in drawn


def test_a_learner_on_data(tmp_path):
    results, printed = command(
        tmp_path, 'experiment = "fit"\ndata = { kind = "clouds", rows = 60 }'
    )
    model, updates = Perceptron(fit_intercept=False), 0
    for x, y in zip(*ft.data.clouds(60), strict=True):
        before = getattr(model, "coef_", np.zeros(1)).copy()
        updates += np.any(model.partial_fit([x], [y], classes=[-1, 1]).coef_ != before)
    assert results["updates"].item() == updates
    assert "60 rows" in printed


@pytest.mark.slow
def test_a_mirror_student_on_the_simplex(sweep_of):
    text = (
        'runs = 20\ndim = 4\nstart = "simplex"\ntarget = "simplex"\nstudent.geometry = "entropy"\n'
    )
    assert_array_equal(sweep_of(text + TEACHER)["status"], Status.CONVERGED)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('experiment = "regrets"', "did you mean 'regret'"),
        ("rounds = 5\n" + TEACHER, 'it is for experiment = "regret"'),
        ('experiment = "regret"\nsteps = 5', "this one takes .*rounds"),
        ('experiment = "regret"\ngeometry = "euclidean"', r"\[geometry\].*unbounded"),
        ('experiment = "regret"\ngeometry = { kind = "p_norm", p = 3 }', r"p must be in \(1, 2\]"),
        ('experiment = "regret"\nrate = [0.1, -1]', "rate must be positive"),
        ('experiment = "erm"\nproblem = "coins"', "biased_coins"),
        ('experiment = "worst_erm"\nsample_size = [4, 40]', "at most 16"),
        ('experiment = "mistakes"\nmargin = 2', "margin"),
        ('experiment = "mistakes"\nadversary = "l2"\ndim = [99, 3]', "dim"),
        ('experiment = "mistakes"\ndim = 1e12', "too many to play"),
        ('experiment = "fit"', r"needs a \[data\]"),
        ('experiment = "fit"\ndata = "diabetes"', "pick two classes"),
        ('experiment = "erm"\nruns = 1e12', 'GB of memory.*keep = "statistics"'),
        ('experiment = "erm"\nkeep = "nothing"', "keep.*statistics"),
        ('experiment = "erm"\nkeep = ["runs", "statistics"]', "keep cannot be an axis"),
        ('experiment = "fit"\ndata = "clouds"\npasses = [1, 2e9]', "passes must be at most"),
        ('student.geometry = "entropy"\n' + TEACHER, r'\[start\].*kind = "simplex"'),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_config_is_refused_before_any_run(plan_of, text, cause):
    with pytest.raises(ValueError, match=cause):
        plan_of(text)
