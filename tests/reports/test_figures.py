"""Figures, captions and advice, for the `Runs` of direct calls and for sweeps."""

import io
import logging
import re
import shutil
import subprocess

import matplotlib as mpl
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from typer.testing import CliRunner

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.cli import app
from fuzzy_teach_jax.reports import text
from fuzzy_teach_jax.reports.options import options_of
from fuzzy_teach_jax.reports.table import notes

GRID = """
runs = 20
steps = 30
tol = 0.01
start = [3, 0]
target = [0, 0]
rates = "worst"
teacher = { centre = 0.5, ratio = [2, 4, 64], examples = { radius = [0.01, 8] } }
"""


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    (path := tmp_path_factory.mktemp("grid") / "grid.toml").write_text(GRID)
    return path


@pytest.fixture(scope="module")
def grid(config):
    return ft.sweep(config, config.parent / "out")


@pytest.fixture(scope="module")
def batches(teach, runs):
    return {
        "fits": runs,
        "too fast": teach(rates=ft.rates.Uniform(1.5, 2.0)),
        "too slow": teach(rates=ft.rates.Uniform(0.01, 0.02))[:10],
    }


def test_the_summary_of_runs_is_that_of_the_same_sweep(runs, ends):
    config = {"steps": 12, "tol": 0.01, "teacher": {"low": 0.1, "high": 0.5}}
    config |= {"start": {"values": ends[0]}, "target": {"values": ends[1]}}
    swept, direct = ft.reports.summary(ft.sweep(config)), ft.reports.summary(runs)
    assert {*swept} <= {*direct}
    for name in swept.select_dtypes("number"):
        assert_allclose(direct[name], swept[name], rtol=1e-3, err_msg=name)
    assert direct["mean_final_measure_rate"][0] == pytest.approx(runs.final_measures["rate"].mean())


@pytest.mark.slow
def test_a_classroom_counts_as_its_worst_student(classrooms, runs):
    table = ft.reports.summary({"class": classrooms, "alone": runs}).set_index("name")
    assert table["converged_runs"].tolist() == [3, np.sum(runs.status == ft.Status.CONVERGED)]
    assert table["median_steps"]["class"] == np.median(classrooms.steps_to_tol.max(axis=1))
    mean = np.median(classrooms.final_distance.mean(axis=1))
    assert table["median_final_mean_distance"]["class"] == pytest.approx(mean)


def test_a_curve_ends_on_arrival_and_divergence_does_not_set_the_scale(batches):
    figure = ft.reports.convergence_figure(batches, variables=["relative_distance"])
    (axes,), runs = figure.axes, batches["fits"]
    fits, fast, slow, _ = axes.lines
    needed = np.where(runs.steps_to_tol < 0, np.inf, runs.steps_to_tol)
    last = int(np.quantile(needed, 0.5, method="inverted_cdf"))
    ratios = np.asarray(runs.distance, float) / np.asarray(runs.distance[:, :1])
    assert_allclose(fits.get_ydata(), np.sort(ratios, axis=0)[19, : last + 1])
    assert last < runs.steps_taken.max() and len(slow.get_ydata()) == 13
    bottom, top = axes.get_ylim()
    assert fast.get_ydata().max() > 1e5 and np.log(top) < np.log(1 / bottom) / 2
    assert len(axes.collections) == 3, "one band for each of three curves"
    assert len({line.get_linewidth() for line in axes.lines}) == 1
    assert "10 to 40 runs, with the 25–75% band" in figure.caption
    assert not figure.get_suptitle()
    assert [key.get_text() for key in figure.legends[0].texts][:3] == list(batches)


def test_each_batch_s_steps_are_shares_of_its_own_runs(runs):
    ft.reports.plot_steps({"all": runs, "few": runs[:7]}, axes := Figure().subplots(), True)
    for line, some in zip(axes.lines, (runs, runs[:7]), strict=True):
        needed = np.where(some.steps_to_tol < 0, np.inf, some.steps_to_tol)
        assert_allclose(line.get_ydata(), [np.mean(needed <= t) for t in line.get_xdata()])


def test_panels_share_their_scales_and_are_named_by_symbols(grid):
    figure = ft.reports.convergence_figure(grid)
    left, right = figure.axes
    assert (left.get_title(), right.get_title()) == ("$R$ = 0.01", "$R$ = 8")
    assert left.get_shared_y_axes().joined(left, right) and not right.get_ylabel()
    assert figure.legends[0].texts[0].get_text() == "$U/L$ = 2"


def test_a_heat_map_fits_one_column_and_fewer_examples_are_brighter(grid):
    settings = dict(mpl.rcParams)
    figure = ft.reports.heat_map_figure(grid, width="one-column")
    figure.savefig(pdf := io.BytesIO(), format="pdf")
    assert re.search(rb"/MediaBox \[ 0 0 234 ", pdf.getvalue()), "3.25 inches"
    assert dict(mpl.rcParams) == settings
    axes = figure.axes[0]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("$U/L$", "$R$")
    # ⌈log(0.01/3)/log ρ⌉ for ρ = 1/3 and 3/5
    assert [one.get_text() for one in axes.texts] == [">30"] * 3 + ["6", "12", ">30"]
    assert min(one.get_fontsize() for one in axes.texts) >= 7

    def brightness(variable, values, **options):
        ft.reports.plot_heat_map(grid, axes := Figure().subplots(), variable, **options)
        return axes.collections[0].to_rgba(np.array(values))[:, :3] @ [0.3, 0.59, 0.11]

    for better, worse in (
        brightness("median_steps", [6, 12]),
        brightness("measured_rate", [0.4, 0.9]),
        brightness("converged_share", [1.0, 0.0]),
        brightness("median_steps", [12, 6], better="higher"),
    ):
        assert better > worse + 0.4


def test_names_reach_figures_captions_and_tables(grid, caplog):
    names = {"teacher.ratio": r"spread $\kappa$", "median_steps": "50% & cost in $", "raduis": "r"}
    with caplog.at_level(logging.WARNING):
        figure = ft.reports.heat_map_figure(grid, variables=["median_steps"], names=names)
    assert [record.args[0] for record in caplog.records] == ["raduis"]
    assert figure.axes[0].get_xlabel() == r"spread $\kappa$"
    assert r"\caption{50\% \& cost in \$, by spread $\kappa$ and $R$" in (
        ft.reports.latex_figure(figure, "plots/map.pdf")
    )
    table = ft.reports.latex_table(grid, names=names, caption=True, width="one-column")
    assert r"\begin{table}" in table and r"spread $\kappa$" in table and r"50\% \& cost" in table


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"width": "one column"}, "did you mean 'one-column'"),
        ({"width": 0}, "2 to 30 inches"),
        ({"names": {"dim": r"$\input{secret}$"}}, "bad formula"),
        ({"names": {"dim": 3}}, "maps old names to text"),
        ({"widht": 3}, "did you mean 'width'"),
    ],
)
def test_a_bad_option_is_refused(options, cause):
    with pytest.raises(ValueError, match=rf"\[report\] .*{cause}"):
        options_of({"report": options})


@given(st.text(r"a $\{}%&_^η-", max_size=12))
def test_a_user_s_words_come_back_from_marked_text_as_they_were(words):
    assert text.as_plain(text.literal(words)) == words
    assert text.as_latex(text.literal(words)) == text.for_latex(words)


def test_a_table_s_columns_have_aligned_digits(grid):
    rates = np.array([[0.9997, 0.9998, 1.0123], [0.25, 0.6, 0.97]]).T
    ends = rates[..., None] + [-1e-3, 1e-3]
    dims = grid["measured_rate_interval"].dims
    cells = grid.assign(measured_rate=(dims[:2], rates), measured_rate_interval=(dims, ends))
    table = ft.reports.latex_table(cells, ["measured rate"], intervals=False)
    column = re.findall(r"& ([\d.]+) \\\\", table)
    assert len({len(entry) for entry in column}) == 1
    assert_array_equal(np.array(column, float), rates.ravel())


@pytest.mark.slow
def test_a_config_s_report_table_changes_the_figures_and_reruns_nothing(grid, config):
    out, edited = config.parent / "out", config.with_name("edited.toml")
    edited.write_text(GRID + '[report]\nwidth = "one-column"\nnames = { teacher.ratio = "spread" }')
    result = CliRunner().invoke(app, ["run", str(edited), "--out", str(out)])
    assert "not run again" in result.stdout
    floats = (out / "floats.tex").read_text()
    assert "by spread and $R$" in floats and "figure*" not in floats
    options = ["--width", "two-column", "--name", "teacher_examples_radius=length"]
    assert CliRunner().invoke(app, ["report", str(out), *options]).exit_code == 0
    floats = (out / "floats.tex").read_text()
    assert "by $U/L$ and length" in floats and "{figure}" not in floats
    assert "<figcaption>Median examples needed" in (out / "report.html").read_text(encoding="utf-8")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_floats_of_many_batches_compile_in_two_columns(runs, tmp_path):
    ft.reports.write_report({f"{n}% & $η_{n}": runs[n:] for n in range(21)}, tmp_path)
    assert (tmp_path / "floats.tex").read_text().count(r"\begin{table*}") == 2
    start = r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}\begin{document}"
    command = ["pdflatex", "-halt-on-error", start + r"\input{floats}\end{document}"]
    log = subprocess.check_output(command, cwd=tmp_path, stdin=subprocess.DEVNULL)
    assert b"Overfull" not in log and b"too large" not in log


def test_advice_names_the_cells_and_only_their_causes(grid):
    (line,) = notes(grid.sel(teacher_examples_radius=8))
    assert line == (
        "20 of 20 runs ended as RUNNING where teacher_ratio = 64. The distance was still falling. "
        "Raise steps or allow a larger radius."
    )
    (line,) = notes(grid.sel(teacher_ratio=[2, 4]))
    assert line.startswith("40 of 40 runs ended as RUNNING where teacher_examples_radius = 0.01.")


def test_advice_tells_rates_that_are_too_high_from_rates_that_are_too_low(batches):
    lines = notes(ft.reports.batches.as_cells(batches))
    (slow,) = (line for line in lines if "name = too slow" in line)
    (fast,) = (line for line in lines if "DIVERGED where name = too fast" in line)
    assert "Raise steps or give the teacher an interval that covers" in slow
    assert "exceed the highest" in fast and "exceed the highest" in str(batches["too fast"])
    assert not re.search("pool|noise|radius|float64|loss", slow + fast)


def test_results_from_before_the_causes_were_stored_get_the_general_advice(grid):
    (line,) = notes(grid.drop_vars("conditions"))
    assert line.endswith(ft.Status.RUNNING.message)
