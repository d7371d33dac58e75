"""What the benchmark reports, apart from its times."""

import json

import jax
import numpy as np
import pytest
from typer.testing import CliRunner

from fuzzy_teach_jax.bench.workloads import ALL, BELIEF, HARD, STEPS, WORKLOADS
from fuzzy_teach_jax.cli import app


def bench(*arguments):
    return CliRunner().invoke(app, ["bench", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.slow
def test_the_command_saves_what_it_prints_and_overwrites_nothing(tmp_path):
    (earlier := tmp_path / "bench.json").write_text("earlier")
    result = bench("a", "--runs", 100, "--out", tmp_path)
    assert result.exit_code == 0
    assert earlier.read_text() == "earlier"
    (file,) = set(tmp_path.glob("*.json")) - {earlier}
    saved = json.loads(file.read_text())
    assert saved["versions"]["jax"] == jax.__version__
    assert saved["hardware"]["platform"] == jax.default_backend()
    ((name, found),) = saved["workloads"].items()
    assert (name, found["runs"], found["student_steps"]) == ("A", 100, 100 * STEPS)
    assert found["student_steps_per_second"] == pytest.approx(100 * STEPS / found["seconds"])
    assert f"{found['student_steps_per_second']:.3g}" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["E"], "workload"), (["--runs", 0], "at least 1"), (["A", "--runs", 2**32], "lower runs")],
)
def test_bad_input_is_refused(arguments, cause, tmp_path):
    result = bench(*arguments, "--out", tmp_path)
    assert result.exit_code == 2
    assert cause in result.stderr
    assert not list(tmp_path.glob("*.json"))


@pytest.mark.parametrize(("name", "has_root"), [("A", True), ("B", True), ("D", False)])
@pytest.mark.slow(but=["A-True"])
def test_the_workloads_are_what_they_claim(name, has_root):
    runs = WORKLOADS[name].job(64, record="full")()
    rho = (BELIEF[1] - BELIEF[0]) / sum(BELIEF)
    assert np.all(runs.steps_taken == STEPS)
    assert np.all(np.isclose(runs.factor, rho, atol=1e-3) == has_root)


@pytest.mark.slow
def test_workload_s_teaches_what_a_does():
    results, runs = ALL["S"].job(64)(), ALL["A"].job(2048)()
    assert ALL["S"].taught(results) == ALL["A"].taught(runs) == 2048 * STEPS
    logs = np.log(runs.final_distance)
    mean = results["log_distance"].sel(step=STEPS)
    assert abs(mean - logs.mean()) < 4 * logs.std() * np.sqrt(2 / 2048)


@pytest.mark.parametrize("name", HARD)
@pytest.mark.slow
def test_most_steps_of_workload_h_have_no_root(name):
    runs, (low, high) = HARD[name].job(256, record="full")(), HARD[name].belief
    factors = np.asarray(runs.factor)[np.asarray(runs.rate) > 0]
    assert np.mean(factors > (high - low) / (high + low) + 1e-3) > 0.99
