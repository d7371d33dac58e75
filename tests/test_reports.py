import base64
import io
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread
from numpy.testing import assert_allclose, assert_array_equal

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.reports.text import for_latex, for_spreadsheets

NAMES = ["=1+2", r"<script>alert(1)</script> & $\x{ 50%_η"]


@pytest.fixture(scope="module")
def results():
    return ft.sweep(
        {
            "runs": 50,
            "steps": 20,
            "tol": 0.01,
            "tie": ["teacher.low", "teacher.noise"],
            "teacher": {"low": [0.3, 0.1, 0.7], "high": [0.5, 2.0], "noise": [0, 1e-9, 2e-9]},
            "rates": [{"name": NAMES[0], "kind": "worst"}, {"name": NAMES[1], "kind": "uniform"}],
            "start": [1, 0],
            "target": [0, 0],
        }
    )


@pytest.fixture(scope="module")
def folder(results, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    ft.reports.write_report(results, folder)
    return folder


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], set()
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.add(text)


def test_the_page_is_self_contained_and_names_stay_text(folder):
    page = Page(folder / "report.html")
    assert {*NAMES, "Convergence", "Heat maps", "Statuses", "teacher.low"} <= page.texts
    assert "script" not in page.tags
    assert len(page.links) == 3
    for link in page.links:
        picture = base64.b64decode(link.removeprefix("data:image/png;base64,"), validate=True)
        assert imread(io.BytesIO(picture)).std() > 0
    for name in ("convergence", "steps", "heat_map"):
        assert (folder / f"{name}.pdf").read_bytes().startswith(b"%PDF")


def test_the_csv_has_each_valid_cell_and_no_formula(results, folder):
    table = pd.read_csv(folder / "summary.csv")
    assert len(table) == 10
    assert set(table["rates"]) == {"'=1+2", NAMES[1]}
    assert set(zip(table["teacher_low"], table["teacher_noise"], strict=True)) == {
        (0.3, 0),
        (0.1, 1e-9),
        (0.7, 2e-9),
    }
    worst = table[table["rates"] == "'=1+2"]
    rho = (worst["teacher_high"] - worst["teacher_low"]) / (
        worst["teacher_high"] + worst["teacher_low"]
    )
    needed = np.ceil(np.log(0.01) / np.log(rho))
    assert_array_equal(worst["median_steps"], needed.where(needed <= 20, np.inf))
    ends = results["measured_rate_interval"].isel(teacher_low=0, teacher_high=0, rates=1)
    assert_allclose([table[f"measured_rate_{end}"][1] for end in ("low", "high")], ends, 1e-14)


@pytest.mark.parametrize("text", ["=1", "+1", "-1", "@a", "\t=1", "\r=1", " =1"])
def test_every_start_of_a_formula_is_disarmed(text):
    assert for_spreadsheets(text) == f"'{text}"


def test_latex_shows_names_as_they_are(folder):
    assert for_latex("[a--b]\n\\input{x} ~#") == (
        r"{[}a-{}-b] \textbackslash{}input\{x\} \textasciitilde{}\#"
    )
    table = (folder / "summary.tex").read_text(encoding="utf-8")
    assert r"\& \$\textbackslash{}x\{ 50\%\_$\eta$" in table
    rows = [line for line in table.splitlines() if " & " in line]
    assert len(rows) == 1 + 2 * 10  # the headings, and each cell's numbers and intervals
    assert len({len(re.findall(r"(?<!\\)&", row)) for row in rows}) == 1


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_table_compiles_and_fits_the_page(folder):
    paper = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}\input{summary}"
    command = ["pdflatex", "-halt-on-error", paper + r"\end{document}"]
    assert b"Overfull" not in subprocess.check_output(command, cwd=folder, stdin=subprocess.DEVNULL)


def test_the_latex_table_states_once_what_all_rows_share(results):
    worst = results.isel(rates=0, drop=True).isel(teacher_low=[1])
    table = ft.reports.latex_table(worst, intervals=False)
    assert "In every row: value labels." in table
    assert table.count("labels") == 1
    picked = ft.reports.latex_table(worst, columns=["ρ", "measured rate"], intervals=False)
    assert r"{}0.1 & $10^{-9}$ & 2 & 0.905 & 0.905 \\" in picked  # 1.9/2.1
    assert "labels" not in picked
    with pytest.raises(ValueError, match="did you mean 'median steps'"):
        ft.reports.latex_table(worst, columns=["median_steps"])


def test_an_interval_is_not_rounded_to_a_point(results):
    cell = results.isel(rates=1, teacher_low=1, teacher_high=1)
    cell = cell.assign(measured_rate=0.98192, measured_rate_interval=("end", [0.98155, 0.98229]))
    assert ft.reports.summary_table(cell, True)["measured rate"][0] == "0.98192 [0.98155, 0.98229]"


@pytest.mark.parametrize(("given", "kind"), [([], "a list"), ({}, "an empty dict")])
def test_what_is_no_result_is_refused_by_name(given, kind):
    with pytest.raises(ValueError, match=rf"reports take what ft\.sweep.* not {kind}"):
        ft.reports.plot_steps(given, Figure().subplots())


def test_teachers_share_a_panel_and_a_figure_s_fonts_are_true_type(results):
    cells = results.isel(teacher_low=1, drop=True).rename(rates="teacher")
    figure = ft.reports.convergence_figure(cells)
    assert [axes.get_title() for axes in figure.axes] == ["$U$ = 0.5", "$U$ = 2"]
    figure.savefig(pdf := io.BytesIO(), format="pdf")
    assert b"/Type3" not in pdf.getvalue()


def test_a_heat_map_puts_each_cell_over_its_values(results):
    axes = Figure().subplots()
    ft.reports.plot_heat_map(results.isel(rates=0), axes, "measured_rate", x="teacher.noise")
    low, high = np.meshgrid([0.1, 0.3, 0.7], [0.5, 2.0])
    rho = np.where(low < high, (high - low) / (high + low), np.nan)
    assert_allclose(axes.collections[0].get_array().filled(np.nan), rho, rtol=1e-4)
    assert [one.get_text() for one in axes.get_xticklabels()] == [
        "0.1, $10^{-9}$",
        "0.3, 0",
        "0.7, $2×10^{-9}$",
    ]
    assert axes.get_ylabel() == "$U$"


def test_the_steps_are_shares_of_all_runs(results):
    cell, (left, right) = results.isel(teacher_low=1, teacher_high=1), Figure().subplots(1, 2)
    ft.reports.plot_steps(cell, left)
    ft.reports.plot_steps(cell, right, cumulative=True)
    never, uniform = right.lines
    needed = cell["steps_to_tol"].values[1]
    assert not never.get_ydata().any()
    assert_allclose(uniform.get_ydata(), [np.mean(needed <= t) for t in uniform.get_xdata()])
    assert_allclose(left.patches[-1].get_data().values, np.bincount(needed) / 50)


@pytest.mark.parametrize(
    ("plot", "options", "cause"),
    [
        ("plot_heat_map", {}, "pick one value of rates"),
        ("plot_heat_map", {"x": "teacher_hihg"}, "did you mean 'teacher_high'"),
        ("plot_heat_map", {"x": "teacher_low", "y": "teacher_noise"}, "both the axis"),
        ("plot_convergence", {"variable": "accuracy"}, "unknown variable"),
        ("plot_experiment", {}, "not for teaching"),
    ],
)
def test_a_plot_that_cannot_be_made_says_why(results, plot, options, cause):
    with pytest.raises(ValueError, match=cause):
        getattr(ft.reports, plot)(results, Figure().subplots(), **options)


def test_a_report_replaces_only_a_report(results, tmp_path):
    (tmp_path / "summary.csv").write_text("precious")
    with pytest.raises(ValueError, match=r"summary\.csv already exists"):
        ft.reports.write_report(results, tmp_path)
    assert (tmp_path / "summary.csv").read_text() == "precious"


@pytest.mark.slow
def test_a_selection_by_where_is_reported_like_one_by_index(results, tmp_path):
    chosen = results.where(results["teacher_high"] > 1, drop=True)
    expected = ft.reports.latex_table(results.isel(teacher_high=[1]))
    ft.reports.write_report(chosen, tmp_path)
    assert (tmp_path / "summary.tex").read_text(encoding="utf-8") == expected
    holed = results.where((results["teacher_high"] > 1) | (results["teacher_low"] < 0.2))
    assert len(ft.reports.summary(holed)) == 8


def test_close_values_have_different_ticks(results):
    close = results.isel(rates=0).assign_coords(teacher_high=[2.0001, 2.0002])
    ft.reports.plot_heat_map(close, axes := Figure().subplots(), x="teacher_high")
    assert [tick.get_text() for tick in axes.get_xticklabels()] == ["2.0001", "2.0002"]


def test_every_table_shows_runs_that_the_solver_did_not_finish():
    solved = ft.sweep({"experiment": "regret", "runs": 3, "rounds": 8, "dim": 2})
    assert "solved" not in ft.reports.latex_table(solved)
    unsolved = solved.assign(converged=("run", [True, False, False]), gap=("run", [0, 0.25, 0.5]))
    (row,) = ft.reports.summary(unsolved).itertuples()
    assert (row.unsolved_runs, row.largest_gap) == (2, 0.5)
    assert r" & 2 & 0.5 \\" in ft.reports.latex_table(unsolved)


def test_a_confidence_band_is_the_median_s_interval_and_narrower_than_the_spread():
    cell = ft.sweep({"runs": 400, "steps": 5, "tol": 0, "teacher": {"low": 0.1, "high": 0.5}})

    def band_at_the_end(**options):
        ft.reports.plot_convergence(cell, axes := Figure().subplots(), **options)
        corners = axes.collections[0].get_paths()[0].vertices
        return np.unique(corners[corners[:, 0] == 5, 1])

    low, high = band_at_the_end(confidence=True)
    assert low < ft.theory.uniform_quantile(0.1, 0.5, 5, 0.5) < high < 2 * low
    assert_allclose(
        band_at_the_end(), ft.theory.uniform_quantile(0.1, 0.5, 5, [0.05, 0.95]), rtol=0.5
    )
