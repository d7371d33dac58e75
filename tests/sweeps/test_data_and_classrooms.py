"""Configs with [data], [record] and `students` give what the same calls in Python give."""

import re
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from typer.testing import CliRunner

import fuzzy_teach_jax as ft
from fuzzy_teach_jax import Status
from fuzzy_teach_jax.cli import app

EXAMPLES = Path(__file__).parents[2] / "examples"
TEACHER = "[teacher]\nlow = 0.1\nhigh = 0.5\n"
CLOUDS = TEACHER + '[data]\nkind = "clouds"\nrows = 40\ndim = 3\n'
FLOWERS = "Flowers\n\nWidth;Note;Height;Kind\n" + "".join(
    f"{i % 7},5;seen;{i * i % 11};{'rose' if i % 3 else 'iris'}\n" for i in range(30)
)
FROM_FILE = """
runs = 9
steps = 12
start = { scale = 0 }
student = { loss = "logistic", weight_decay = 0.1, intercept = true }
teacher = { kind = ["minimax", "random"], low = 0.1, high = 0.5 }
record = { objective = true, test_loss = true, accuracy = true, rows = true }
[data]
file = "flowers.csv"
label = "kind"
features = ["width", "height"]
standardise = true
test = 0.3
"""


@pytest.mark.slow
def test_a_config_with_a_file_is_the_same_calls_in_python(tmp_path):
    (tmp_path / "flowers.csv").write_text(FLOWERS)
    (tmp_path / "config.toml").write_text(FROM_FILE)
    command = ["run", str(tmp_path / "config.toml"), "--out", str(tmp_path)]
    command += ["--chunk-runs", "5"]  # two chunks, whose batches overlap
    printed = CliRunner().invoke(app, command, catch_exceptions=False).stdout
    assert "21 rows to teach from and 9 held out" in printed
    assert "'iris' is -1 and 'rose' is +1" in printed

    found = ft.data.load(tmp_path / "flowers.csv", "kind", ["width", "height"])
    (x, y), (test_x, test_y) = ft.data.split(*found, test=0.3)
    x, test_x = ft.data.standardise(x, test_x)
    student = ft.students.SGD(ft.losses.logistic, weight_decay=0.1, intercept=True)
    target, pool = ft.data.fit(student, x, y), ft.examples.Pool(x, y)
    measures = {
        "objective": ft.measures.Objective(x, y),
        "test_loss": ft.measures.MeanLoss(test_x, test_y),
        "accuracy": ft.measures.Accuracy(test_x, test_y),
    }
    results = xr.load_dataset(tmp_path / "results.nc")
    for kind, teacher in (
        ("minimax", ft.teachers.Minimax(0.1, 0.5, pool)),
        ("random", ft.teachers.Random(pool)),
    ):
        parts, cell = (teacher, student, ft.rates.Uniform(0.1, 0.5)), results.sel(teacher_kind=kind)
        runs = ft.simulate(*parts, np.zeros(3), target, runs=9, steps=12, measures=measures)
        assert_array_equal(cell["row"], runs.row)
        assert_allclose(cell["final_distance"], runs.final_distance, rtol=1e-5)
        for name, curves in runs.measures.items():
            assert_allclose(cell[name], curves.mean(axis=0), rtol=1e-5)
            half = cell[f"{name}_interval"].sel(end="high") - cell[name]
            assert_allclose(half / stats.t(8).ppf(0.975), stats.sem(np.float64(curves)), 1e-3, 1e-7)
            assert_allclose(cell[f"final_{name}"], curves[:, -1], rtol=1e-5)
        assert cell["target_objective"] < cell["final_objective"].min()
        low, high = stats.ttest_1samp(cell["final_objective"].values, 0).confidence_interval()
        halves = map(float, re.findall(r"± ([\d.]+)", printed))
        assert float(f"{(high - low) / 2:.2g}") in halves

    assert "already holds" in CliRunner().invoke(app, command).stdout
    (tmp_path / "flowers.csv").write_text(FLOWERS + "1;new;1;iris\n")
    assert "flowers.csv has changed" in CliRunner().invoke(app, command).stderr


@pytest.mark.slow
def test_on_digits_minimax_beats_random_with_paired_seeds():
    results = ft.sweep(EXAMPLES / "digits.toml")
    minimax, random = (results.sel(teacher_kind=kind) for kind in ("minimax", "random"))
    assert_array_equal(minimax["initial_distance"], random["initial_distance"])
    for name in ("final_distance", "final_objective"):
        assert stats.ttest_rel(random[name], minimax[name]).confidence_interval().low > 0


@pytest.mark.slow
def test_a_classroom_is_stored_by_its_worst_and_its_mean_student(sweep_of, tmp_path):
    w0 = np.random.default_rng(0).standard_normal((3, 2))
    np.save(tmp_path / "w0.npy", w0)
    found = sweep_of("""
            runs = 40
            students = 3
            steps = 9
            tol = 0.01
            start = { file = "w0.npy" }
            target = [1, 0]
            [teacher]
            kind = "classroom"
            low = { first = 0.1, last = 0.3 }
            high = { each = [0.5, 0.3, 0.4] }
        """)
    ends = [0.1, 0.2, 0.3], [0.5, 0.3, 0.4]
    parts = (
        ft.teachers.Classroom(*ends),
        ft.students.SGD(ft.losses.squared),
        ft.rates.Uniform(*ends),
    )
    runs = ft.teach_classroom(*parts, w0, [1, 0], runs=40, steps=9, tol=0.01)
    assert_allclose(found["final_distance"], runs.worst_distance[:, -1], rtol=1e-5)
    assert_allclose(found["final_mean_distance"], runs.mean_distance[:, -1], rtol=1e-5)
    done = np.all(runs.status == Status.CONVERGED, axis=1)
    assert 0 < done.sum() < 40
    assert_array_equal(found["status"], np.where(done, Status.CONVERGED, Status.RUNNING))
    assert_array_equal(found["steps_to_tol"], np.where(done, runs.steps_to_tol.max(axis=1), -1))
    shares = found["quantile"].values
    for name, curves in (("mean_distance", runs.mean_distance), ("distance", runs.worst_distance)):
        exact = np.quantile(curves / curves[:, :1], shares, axis=0, method="inverted_cdf")
        assert_allclose(found[f"relative_{name}"], exact, rtol=0.011)


@pytest.mark.slow
def test_cells_share_their_data_fits_and_transforms(plan_of):
    plan = plan_of("""
        data = { name = "Digits", classes = [[3, 5], [1, 7]] }
        student = { loss = "logistic", transform = { kind = "momentum", nesterov = true } }
        target = { weight_decay = 1 }
        teacher = { low = 0.1, high = [0.5, 1], examples = ["span", "label synthesis"] }
    """)
    assert [axis.name for axis in plan.axes] == ["teacher_high", "teacher_examples", "data_classes"]
    assert len({id(cell.target) for cell in plan.cells}) == 2
    assert len({id(cell.teacher.examples) for cell in plan.cells}) == 4
    assert len({id(cell.student.transform) for cell in plan.cells}) == 1
    assert plan.cells[0].student.weight_decay is None
    assert plan.config["dim"] == 64


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TEACHER + 'examples = "pool"', r"pool needs rows: add a \[data\]"),
        (TEACHER + '[target]\nkind = "fitted"', r"needs a \[data\]"),
        (TEACHER + "[record]\nobjective = true", r"needs a \[data\]"),
        (TEACHER + "[data]\ntest = 0.2", "needs file"),
        (TEACHER + '[data]\nname = "digits"\nfile = "a.csv"', "both a file and"),
        ('data = "pets.csv"\n' + TEACHER, "there is no file .*pets.csv"),
        ("students = 3\n" + TEACHER + 'kind = "rate_estimating"', "cannot teach a classroom"),
        (TEACHER + '[data]\nname = "digit"', "did you mean 'digits'"),
        (TEACHER + '[data]\nname = "digits"\n[student]\nloss = "hinge"', "pick two classes"),
        (CLOUDS + "[record]\naccuracy = true", "set test ="),
        (CLOUDS + "[record]\nrows = [true, false]", "cannot hold an axis"),
        (CLOUDS + 'standardise = "no"', "true or false"),
        (CLOUDS + "accuracy = true", r"belongs in \[record\]"),
        (CLOUDS.replace("[data]", "examples = { radius = 1 }\n[data]"), "for another kind"),
        (CLOUDS + 'separation = 99\n[student]\nloss = "logistic"', r"\[target\].*weight_decay"),
        ("dim = 3\n" + CLOUDS + "[student]\nintercept = true", "intercept has 4.*dim has 3"),
        (TEACHER + 'kind = "classroom"', "students = N"),
        (TEACHER + "[students]\nloss = 'hinge'", r"spelt \[student\]"),
        ("[teacher]\nhigh = 1\nlow = { first = 0.1, last = 0.2 }", "unless students"),
        ("students = 3\n[teacher]\nhigh = 1\nlow = { each = [0.1] }", "1 entries for 3"),
        ("students = 3\n[teacher]\nhigh = 1\nlow = { from = 0.1 }", "takes { first"),
        ("students = 1e9\n" + TEACHER, "students must be at most"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_config_is_refused_by_cause(plan_of, text, cause):
    with pytest.raises(ValueError, match=cause):
        plan_of(text)
