"""The two searches as experiments of a config, and their figures."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from typer.testing import CliRunner

import fuzzy_teach_jax as ft
from fuzzy_teach_jax import reports
from fuzzy_teach_jax.cli import app
from fuzzy_teach_jax.sweeps.plan import make_plan

SQUARED = ft.students.SGD(ft.losses.squared)
WORST = {
    "experiment": "worst_rates",
    "steps": 8,
    "budget": 2**11,
    "start": [3.0],
    "target": [0.0],
    "teacher": {"kind": "omniscient", "rate": 0.5},
    "rates": {"low": [0.1, 0.3, 0.8], "high": [0.6, 0.75]},
}
TAIL = """
experiment = "tail probability"
steps = 10
tol = [0.05, 0.2]
chains = 64
smallest = 1e-14
seed = 3
start = [1.0]
target = [0.0]
teacher = { low = 0.1, high = 0.9 }
"""


def direct_tail(tol):
    parts = ft.teachers.Minimax(0.1, 0.9), SQUARED, ft.rates.Uniform(0.1, 0.9)
    options = {"steps": 10, "tol": tol, "key": jax.random.key(3), "chains": 64, "smallest": 1e-14}
    return ft.tail_probability(*parts, np.float32([1]), np.float32([0]), **options)


@pytest.fixture(scope="module")
def worst():
    return ft.sweep(WORST)


def test_each_cell_holds_its_worst_sequence(worst):
    factor = np.maximum(1 - worst["rates_low"] / 0.5, worst["rates_high"] / 0.5 - 1)
    assert_allclose(worst["final_distance"][:2], 3 * factor[:2] ** 8, rtol=1e-4)
    assert worst["ends_exhausted"][:2].all() and not worst["valid"][2].any()
    cell = worst.sel(rates_low=0.3, rates_high=0.75)
    assert_array_equal(cell["rate"], [0.75] * 8 + [np.nan])
    assert_allclose(cell["distance"], 3 * 0.5 ** np.arange(9), rtol=1e-5)


@pytest.mark.slow
def test_a_grid_of_worst_sequences_has_a_whole_report(worst, tmp_path):
    written = {path.name for path in reports.write_report(worst, tmp_path)}
    assert {"worst_rates.pdf", "heat_map.pdf", "summary.csv"} <= written
    assert "1 run" not in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Means of" not in (tmp_path / "floats.tex").read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_command_stores_the_python_call_s_tail(tmp_path):
    (config := tmp_path / "tail.toml").write_text(TAIL)
    arguments = ["run", str(config), "--out", str(tmp_path)]
    printed = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
    assert "For tol = 0.2: Every run converged" in printed and "per cell" not in printed
    assert "already holds" in CliRunner().invoke(app, arguments).stdout
    assert (tmp_path / "tail_probability.png").exists()

    results, direct = ft.sweeps.load(tmp_path), direct_tail(0.05)
    assert results["verdict"].values.tolist() == ["estimated", "unreached"]
    assert_array_equal(results["by_step"][0], direct.by_step)
    assert (results["probability_low"][0], results["probability_high"][0]) == direct.interval


@pytest.mark.slow
def test_the_start_and_target_are_those_of_a_teaching_sweep_s_first_run():
    shared = {"dim": 4, "seed": 5, "teacher": {"low": 0.1, "high": 0.5}}
    found = ft.sweep(shared | {"experiment": "worst_rates", "steps": [2, 3], "budget": 64})
    first = ft.sweep(shared | {"runs": 2, "steps": 3})["initial_distance"][0].item()
    assert_allclose(found["final_distance"], first * (2 / 3) ** found["steps"], rtol=1e-5)
    assert np.isnan(found["distance"].sel(steps=2, step=3))


def test_a_dry_run_counts_a_chunk_for_each_search():
    estimate = ft.sweeps.dry_run(WORST | {"rates": {"low": [0.1, 0.3], "high": 0.6}})
    assert (estimate.cells, estimate.chunks) == (2, 2) and estimate.run_seconds > 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"runs": 5}, "unknown key 'runs'"),
        ({"chains": 64}, 'it is for experiment = "tail_probability"'),
        ({"steps": 0}, "steps"),
        ({"rates": {"kind": "two_point", "low": 0.1, "high": 0.5}}, "only the interval"),
    ],
)
def test_a_bad_config_is_refused_before_any_run(change, message):
    with pytest.raises(ValueError, match=message):
        make_plan(WORST | change)


def test_a_search_takes_one_start(tmp_path):
    np.save(file := tmp_path / "starts.npy", np.ones((2, 1)))
    with pytest.raises(ValueError, match=r"\[start\] has 2 rows"):
        make_plan(WORST | {"start": {"file": str(file)}})


def test_the_worst_rates_stand_beside_their_distances(worst):
    found = ft.worst_rates(
        ft.teachers.Omniscient(0.5), SQUARED, 0.3, 0.75, [3.0], [0.0], steps=8, budget=2**11
    )
    for one in (found, {"mine": found}, worst.sel(rates_low=0.3, rates_high=0.75)):
        left, right = reports.worst_rates_figure(one).axes
        assert_array_equal(left.lines[-1].get_ydata(), found.rates)
        assert_array_equal(right.lines[-1].get_ydata(), found.distance)
    _, (left, right) = reports.subplots(1, 2)
    reports.plot_worst_rates(found, left)
    reports.plot_worst_distances(found, right)
    assert [line.get_ydata()[0] for line in left.lines[:2]] == [0.3, 0.75]
    assert_array_equal(right.lines[0].get_ydata(), found.one_step_distance)

    with pytest.raises(ValueError, match="one sequence, not 6"):
        reports.plot_worst_rates(worst, left)
    with pytest.raises(ValueError, match=r"ft\.tail_probability returns"):
        reports.plot_tail(found, left)
    with pytest.raises(ValueError, match="not for worst_rates"):
        reports.experiment_figure(worst)


def test_the_tail_is_drawn_as_far_as_it_is_known():
    reached, unreached = direct_tail(0.05), direct_tail(0.2)
    _, axes = reports.subplots()
    reports.plot_tail({"reached": reached, "not $ reached": unreached}, axes)
    whole, part, bound = axes.lines
    assert_array_equal(whole.get_ydata(), reached.by_step)
    known = len(part.get_ydata())
    assert known <= 8  # 0.8⁸ < 0.2, so every run has converged by step 8
    assert bound.get_xydata().tolist() == [[known, unreached.by_step_interval[known, 1]]]
    assert axes.get_yscale() == "log" and len(axes.collections) == 2
    axes.figure.draw_without_rendering()


def test_a_heat_map_gives_the_bound_of_a_tail_that_was_not_reached():
    grid = {"tol": [0.05, 0.5], "teacher": {"low": 0.1, "high": [0.5, 0.9]}}
    shared = {"experiment": "tail_probability", "steps": 4, "chains": 64, "smallest": 1e-6}
    results = ft.sweep(shared | grid | {"start": [1.0], "target": [0.0]})
    figure = reports.heat_map_figure(results)
    written = [text.get_text() for text in figure.axes[0].texts]
    # ρ⁴ is below 0.5 for both intervals, and above 0.05.
    assert sorted(text.startswith("<") for text in written) == [False, False, True, True]
    assert "upper bound" in figure.caption
