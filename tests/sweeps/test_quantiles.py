"""A config's own quantiles, in the results and in every report."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fuzzy_teach_jax as ft

CONFIG = {
    "runs": 200,
    "dim": 2,
    "steps": 12,
    "tol": 1e-3,
    "teacher": {"low": [0.05, 0.2], "high": [0.3, 0.9]},
    "rates": {"low": 0.05, "high": 0.3},  # so that few runs converge where high = 0.9
}


@pytest.fixture(scope="module")
def results():
    return ft.sweep(CONFIG | {"quantiles": [0.9, 0.1, 0.999, 0.4, 0.5, 0.8]})


@pytest.mark.slow
def test_the_quantiles_are_those_of_the_runs(results):
    shares = [0.1, 0.4, 0.5, 0.8, 0.9, 0.999]
    assert results["quantile"].values.tolist() == shares
    assert results["valid"].dims == ("teacher_low", "teacher_high")
    distance, steps = results["final_distance"], results["steps_to_tol"]
    for name, runs, rtol in (
        ("final_distance_quantile", distance, 2.5e-4),
        ("steps_quantile", steps.where(steps >= 0, np.inf), 0),
        ("relative_distance", distance / results["initial_distance"], 0.011),
    ):
        found = results[name].isel(step=-1, missing_dims="ignore").transpose("quantile", ...)
        assert_allclose(found, np.quantile(runs, shares, axis=-1, method="inverted_cdf"), rtol)


@pytest.mark.parametrize(
    ("shares", "steps", "bands", "title"),
    [
        ([0.9], {"90": 0.9}, [], "90% quantile of 200 runs."),
        ([0.1, 0.4, 0.8], {"40": 0.4, "80": 0.8}, [(0.1, 0.8)], "with the 10–80% band"),
        (
            [0.5, 0.9, 0.999],
            {"median": 0.5, "99.9": 0.999},
            [(0.5, 0.999), (0.5, 0.9)],
            "median of 200 runs, with the 50–90% and 50–99.9% bands",
        ),
    ],
)
def test_reports_show_and_name_the_levels_that_there_are(results, shares, steps, bands, title):
    chosen = results.sel(quantile=shares)
    summary, table = ft.reports.summary(chosen), ft.reports.summary_table(chosen)
    words = [word if word == "median" else f"{word}%" for word in steps]
    assert [name for name in table if "steps" in name] == [f"{word} steps" for word in words]
    for word, share in steps.items():
        column = summary["median_steps" if word == "median" else f"steps_{word}"]
        assert_array_equal(column, chosen["steps_quantile"].sel(quantile=share).values.ravel())
    assert words[0].replace("%", r"\%") + r"\\steps" in ft.reports.latex_table(chosen)
    grey = f"fewer than {words[0].replace('median', 'half')} of the runs"
    assert grey in ft.reports.heat_map_figure(chosen).caption

    cell = chosen.isel(teacher_low=0, teacher_high=1)
    figure, curves = ft.reports.convergence_figure(cell), cell["relative_distance"]
    assert title in figure.caption
    (axes,) = figure.axes
    assert_array_equal(axes.lines[0].get_ydata(), curves.sel(quantile=min(steps.values())))
    for drawn, pair in zip(axes.collections, bands, strict=True):
        edges = curves.sel(quantile=list(pair)).values
        assert set(drawn.get_paths()[0].vertices[:, 1]) == set(edges.ravel())


@pytest.mark.slow
def test_a_classroom_without_a_median_gets_a_whole_report(tmp_path):
    teacher = {"kind": "classroom", "low": 0.1, "high": 0.5}
    found = ft.sweep(CONFIG | {"teacher": teacher, "students": 2, "runs": 8, "quantiles": 0.75})
    ft.reports.write_report(found, tmp_path, confidence=True)
    assert {"75% mean student", "75% worst student"} < set(ft.reports.summary_table(found))
    assert "median" not in (tmp_path / "summary.csv").read_text(encoding="utf-8")


def test_a_folder_from_before_the_key_had_the_default_levels(tmp_path):
    old = ft.sweep(CONFIG)
    config = json.loads(old.attrs["config"])
    levels = config.pop("quantiles")
    old.assign_attrs(config=json.dumps(config)).to_netcdf(tmp_path / "results.nc")
    for same in (CONFIG, CONFIG | {"quantiles": levels[::-1]}):
        assert ft.sweep(same, tmp_path).equals(old)
    with pytest.raises(ValueError, match=r"quantiles was \[0.05, .* and is now \[0.5\]"):
        ft.sweep(CONFIG | {"quantiles": [0.5]}, tmp_path)


@pytest.mark.parametrize(
    ("quantiles", "cause"),
    [
        ([], "takes one list"),
        ([[0.1], [0.5]], "cannot be an axis"),
        ([5, 95], "above 0 and below 1, such as 0.95, not 95"),
        ([0, 0.5], "above 0 and below 1"),
        ([0.5, 1], "above 0 and below 1"),
        ([0.5, 0.1, 0.5], "lists 0.5 more than once"),
        ("median", "must be a number"),
        ([float("nan")], "NaN"),
    ],
)
def test_bad_quantiles_are_refused(quantiles, cause):
    with pytest.raises(ValueError, match=f"quantiles.*{cause}"):
        ft.sweep(CONFIG | {"quantiles": quantiles})
