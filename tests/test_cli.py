import io
import re
from contextlib import redirect_stdout

import pytest
import xarray as xr
from matplotlib.image import imread
from typer.testing import CliRunner

from fuzzy_teach_jax.cli import app
from fuzzy_teach_jax.reports import convergence_figure

SMALL = "runs = 20\ndim = 2\nsteps = 40\n[teacher]\nlow = 0.1\nhigh = 0.5\n"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(tmp_path):
    def invoke(config, *options):
        (tmp_path / "sweep.toml").write_text(config, encoding="utf-8")
        return CliRunner().invoke(
            app, ["run", "sweep.toml", "--out", "out", *options], catch_exceptions=False
        )

    return invoke


def rows(output):
    """The table's rows, each split into its cells."""
    body = re.split("─+\n", output)[1].split("\n\n")[0]
    return [re.split(r" {2,}", line.strip()) for line in body.splitlines()]


def test_the_packaged_example_makes_the_paper_s_point(tmp_path):
    result = CliRunner().invoke(app, ["run"], catch_exceptions=False)
    assert result.exit_code == 0
    worst = {row[0]: row[3:] for row in rows(result.stdout) if row[1] == "worst"}
    assert worst["minimax"] == ["value", "100%", "0%", "0%", "28", "29", "0.667", "0.667"]
    assert worst["guesses 0.5"][-2] == "0.800"
    assert worst["guesses 0.1"] == ["value", "0%", "0%", "100%", "–", "–", "4.00", "–"]
    assert imread(tmp_path / "results/example/convergence.png").std() > 0

    found = xr.load_dataset(tmp_path / "results/example/results.nc")
    *medians, guarantee = convergence_figure(found).axes[1].lines
    assert [line.get_ydata()[5] for line in medians] == pytest.approx(
        [(2 / 3) ** 5, 0.8**5, 4**5], rel=0.011
    )
    assert guarantee.get_ydata() == pytest.approx((2 / 3) ** guarantee.get_xdata())


@pytest.mark.slow
def test_stalls_the_floor_and_masked_cells_come_with_advice(run):
    config = (
        "tol = 0\n" + SMALL.replace("0.1", "[0.1, 0.9]") + '[student]\nloss = ["squared", "hinge"]'
    )
    output = run(config).stdout
    assert [row[:4] for row in rows(output)] == [
        ["0.1", "squared", "0.1–0.5", "value"],
        ["0.1", "hinge", "0.1–0.5", "sign"],
    ]
    assert float(rows(output)[1][-2]) > 2 / 3, "runs that stall must not seem to beat ρ"
    assert re.search('STALLED.*"either"', output)
    assert re.search('AT_PRECISION.*precision = "float64"', output)
    assert "2 of 4 cells" in output


@pytest.mark.parametrize(
    ("extra", "final_distance"),
    [
        ("steps = 0\nstart = { values = [1, 2] }\ntarget = { values = [4, 6] }\n", [5]),
        ("tol = 100\n", []),
        ("start = { values = [1, 2] }\ntarget = { values = [1, 2] }\n", []),
    ],
    ids=["no steps", "a wide tolerance", "at the target"],
)
@pytest.mark.slow
def test_a_sweep_in_which_nothing_moves_is_reported(run, tmp_path, extra, final_distance):
    """Only runs that have not converged are shown with their distance."""
    row = rows(run(extra + SMALL.replace("steps = 40\n", "")).stdout)[0]
    rho = row.index("0.667")
    assert row[rho - 1] == "–"
    assert list(map(float, row[rho + 1 :])) == final_distance
    assert (tmp_path / "out/convergence.png").exists()


def test_names_stay_text(run):
    name = r"[/red] $\frac$ :smile:"
    result = run(f"runs = 5\n[[teacher]]\nname = '{name}'\nlow = 0.1\nhigh = 0.5")
    assert rows(result.stdout)[0][0] == name


def test_results_are_never_replaced_unasked(run, tmp_path):
    config = SMALL + '[start]\nfile = "w0.csv"'
    (tmp_path / "w0.csv").write_text("1.5,2")
    first = run(config)
    stored = tmp_path / "out/results.nc"
    written = stored.stat().st_mtime_ns

    again = run("# a comment changes nothing\nseed = 0\n" + config)
    assert (again.exit_code, rows(again.stdout)) == (0, rows(first.stdout))
    changed = run(config.replace("0.5", "0.6"))
    assert changed.exit_code == 2
    assert "teacher.high was 0.5 and is now 0.6" in changed.stderr
    (tmp_path / "w0.csv").write_text("1.5,3")
    assert "w0.csv has changed" in run(config).stderr
    assert stored.stat().st_mtime_ns == written

    assert run(config.replace("0.5", "0.6"), "--overwrite").exit_code == 0
    assert xr.load_dataset(stored)["rho"] == pytest.approx(5 / 7)


@pytest.mark.parametrize("name", ["out/results.nc", "out/convergence.png", "out"])
def test_other_files_in_the_way_are_left_alone(run, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("precious")
    result = run(SMALL)
    assert result.exit_code == 2
    assert name in result.stderr
    assert (tmp_path / name).read_text() == "precious"


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (SMALL.replace("0.1", "-1"), "low must be 0 or more"),
        (SMALL + "kidn = 1", "unknown key 'kidn'"),
        (SMALL + '[student]\nloss = "gone.py:f"', "gone.py"),
    ],
)
def test_bad_input_exits_with_one_message_before_any_work(run, tmp_path, config, cause):
    result = run(config)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr
    assert result.stderr.count("\n") == 1
    assert not (tmp_path / "out").exists()


def test_a_dry_run_counts_and_saves_nothing(run, tmp_path):
    config = SMALL.replace("0.1", "[0.1, 0.2, 0.9]") + '[student]\nloss = ["squared", "huber"]'
    lines = dict(re.split(" {2,}", line) for line in run(config, "--dry-run").stdout.splitlines())
    assert lines["cells"] == "4, and 2 masked"
    assert lines["student-steps"] == "at most 3,200"
    assert lines["compilations"] == "2"
    assert all("an estimate" in lines[name] for name in ("memory", "disk", "compiling", "running"))
    assert lines["trial"].startswith("a few batches of")
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_a_report_needs_only_the_results_file(run, tmp_path):
    (tmp_path / "mine.py").write_text("def loss(p, y): return (p - y) ** 2")
    first = run(SMALL + '[student]\nloss = "mine.py:loss"')
    (tmp_path / "out/results.nc").rename(tmp_path / "kept.nc")
    (tmp_path / "mine.py").write_text("raise SystemExit(9)")
    again = CliRunner().invoke(app, ["report", "kept.nc", "--out", "new"], catch_exceptions=False)
    assert (again.exit_code, rows(again.stdout)) == (0, rows(first.stdout))
    assert "def loss(p, y)" in (tmp_path / "new/report.html").read_text(encoding="utf-8")

    for arguments, cause in (
        (["out"], "there is no out/results.nc"),
        (["sweep.toml"], "not a readable results file"),
        (["kept.nc", "--x", "dim"], "needs two axes"),
    ):
        refused = CliRunner().invoke(app, ["report", *arguments])
        assert refused.exit_code == 2
        assert cause in refused.stderr


def test_a_missing_config_is_named():
    result = CliRunner().invoke(app, ["run", "gone.toml"])
    assert result.exit_code == 2
    assert "gone.toml" in result.stderr


def check_loss(*arguments):
    return CliRunner().invoke(
        app, ["check-loss", "--low", "0.1", "--high", "0.5", *arguments], catch_exceptions=False
    )


@pytest.mark.slow
def test_check_loss_reports_on_a_user_s_loss(tmp_path):
    (tmp_path / "mine.py").write_text("def scaled(p, y, by=1.0):\n    return by * (p - y) ** 2 / 2")
    result = check_loss("mine.py:scaled", "--radius", "2", "--set", "by=0.25")
    assert result.exit_code == 0
    assert re.search(r"verdict +exponential", result.stdout)
    assert re.search(r"worst rate +0.9 ", result.stdout)  # 1 − L·by·R²
    states = re.findall(r"\((\d+)\) +(holds|fails)", result.stdout)
    assert states == [("3", "holds"), ("4", "holds"), ("12", "fails"), ("14", "fails")]
    assert imread(tmp_path / "results/check-loss/scaled.png").std() > 0


@pytest.mark.slow
def test_check_loss_keeps_earlier_figures(tmp_path):
    assert "stalls" in check_loss("hinge", "--out", "here").stdout
    assert "exponential" in check_loss("hinge", "--labels", "Either", "--out", "here").stdout
    assert {path.name for path in (tmp_path / "here").iterdir()} == {"hinge.png", "hinge-2.png"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gone.py:f"], "there is no file gone.py"),
        (["huberr"], "did you mean 'huber'"),
        (["power"], "power needs p; use --set"),
        (["huber", "--activation", "leaky_relu", "--set", "activation.slope=1"], "negative_slope"),
        (["huber", "--set", "delta"], "NAME=NUMBER"),
        (["huber", "--set", "detla=1"], "did you mean 'delta'"),
        (["huber", "--low", "0.9"], "must not exceed"),
        (["huber", "--activation", "sigmod"], "did you mean 'sigmoid'"),
    ],
)
def test_check_loss_refuses_bad_input(tmp_path, arguments, cause):
    result = check_loss(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr
    assert not list(tmp_path.iterdir())


def in_a_terminal(encoding, *arguments):
    """The command's exit code and output. `CliRunner` would skip what sets up the streams."""
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    with redirect_stdout(stream), pytest.raises(SystemExit) as ending:
        app(list(arguments))
    stream.seek(0)
    return ending.value.code, stream.read()


@pytest.mark.parametrize("encoding", ["cp1252", "latin-1", "shift_jis"])
@pytest.mark.parametrize("command", ["", "run", "report", "check-loss", "reproduce", "bench"])
def test_help_is_printed_in_any_encoding(encoding, command):
    code, output = in_a_terminal(encoding, *command.split(), "--help")
    assert (code, "--help" in output) == (0, True)


def test_a_sweep_is_printed_and_saved_in_any_encoding(tmp_path):
    (tmp_path / "sweep.toml").write_text(SMALL)
    out = "größe".encode().decode("ascii", "surrogateescape")  # as under C
    code, output = in_a_terminal("cp1252", "run", "sweep.toml", "--out", out)
    assert code == 0
    assert "0.1–0.5" in output, "what the terminal has stays as it is"
    assert r"\u03c1" in output
    page = (tmp_path / out / "report.html").read_text(encoding="utf-8")
    assert "ρ" in page
    assert "größe" in page


def test_running_out_of_memory_is_one_message(run, monkeypatch):
    monkeypatch.setattr("fuzzy_teach_jax.sweeps.results.encoded", lambda dataset: bytes(2**62))
    result = run(SMALL)
    assert result.exit_code == 2
    assert "the memory ran out. What was saved is kept" in result.stderr
