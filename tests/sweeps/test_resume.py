"""However a sweep is stopped, the same command gives the undisturbed results to the bit."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import zlib

import pytest
import xarray as xr
from typer.testing import CliRunner

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.cli import app

CONFIG = """
runs = 120
dim = 2
steps = 12
teacher = { low = 0.1, high = [0.5, 0.9] }
student = { loss = "mine.py:loss" }
start = { file = "w0.csv" }
"""
FILES = {
    "mine_py": "from scales import K\nfrom fuzzy_teach_jax import losses\nloss = losses.Huber(K)\n",
    "scales_py": "K = 2\n",
    "w0_csv": "1.5,2\n",
}
# The real command, which says when it has saved three chunks and then waits to be stopped.
HELD = """
import itertools, sys, time
from fuzzy_teach_jax.cli import app
from fuzzy_teach_jax.sweeps.folder import Folder

def save(*arguments, count=itertools.count(1), really=Folder.save):
    really(*arguments)
    if next(count) == 3:
        print("held", flush=True)
        time.sleep(600)

Folder.save = save
app(sys.argv[1:])
"""


@pytest.fixture
def config(config_of):
    return config_of(CONFIG, **FILES)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def chunks(out):
    return sorted(out.glob("unfinished.chunks/group*"))


def interrupt(config, out, after=60, **options):
    def stop(saved, total):
        if saved >= after:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ft.sweep(config, out, chunk_runs=20, progress=stop, **options)


def assert_resumes(config, out, saved, **options):
    told = []
    ft.sweep(config, out, progress=lambda saved, total: told.append(saved), **options)
    assert told == list(range(saved, 241, 20))
    xr.testing.assert_identical(ft.sweeps.load(out), ft.sweep(config, chunk_runs=20))
    assert not chunks(out)


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize(("name", "code"), [("SIGKILL", -9), ("SIGINT", 130)])
@pytest.mark.slow
def test_a_real_sweep_that_is_killed_continues(config, out, name, code):
    command = ["run", str(config), "--out", str(out), "--chunk-runs", "20"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A shell's background jobs inherit an ignored Ctrl-C.
    heeding = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    with subprocess.Popen([sys.executable, "-c", heeding + HELD, *command], **pipes) as process:
        try:
            assert process.stdout.readline() == "held\n"
            rival = CliRunner().invoke(app, [*command, "--overwrite"])
            process.send_signal(getattr(signal, name))
            said = process.communicate(timeout=120)[1]
        finally:
            process.kill()
    assert (rival.exit_code, process.returncode) == (2, code)
    assert "another command is writing" in rival.stderr
    assert ("the same command continues" in said) == (name == "SIGINT")
    assert_resumes(config, out, 60)


@pytest.mark.slow
def test_damaged_chunks_are_run_again(config, out):
    interrupt(config, out, after=80)
    truncated, emptied, flipped, _ = chunks(out)
    truncated.write_bytes(truncated.read_bytes()[:-1])
    emptied.write_bytes(b"")
    content = bytearray(flipped.read_bytes())
    content[len(content) // 2] ^= 4
    flipped.write_bytes(content)
    assert_resumes(config, out, 20)


def test_a_chunk_copied_over_another_is_run_again(config, out):
    interrupt(config, out, after=80)
    shutil.copy(*chunks(out)[:2])
    assert_resumes(config, out, 60)


def test_the_chunks_of_another_sweep_are_run_again(config, out, tmp_path):
    other = config.with_name("other.toml")
    other.write_text("seed = 1" + CONFIG)
    interrupt(other, tmp_path / "other", after=240)
    interrupt(config, out)
    own = {file.name for file in chunks(out)[1:]}
    for file in chunks(tmp_path / "other"):
        if file.name not in own:
            shutil.copy(file, out / "unfinished.chunks")
    assert_resumes(config, out, 40)


def test_chunks_that_do_not_say_whose_they_are_are_run_again(config, out, caplog):
    """Earlier versions saved the compressed archive alone."""
    interrupt(config, out)
    for file in chunks(out):
        file.write_bytes(zlib.compress(zlib.decompress(file.read_bytes()), level=1))
    assert_resumes(config, out, 0)
    assert "so the sweep starts again" in caplog.text


@pytest.mark.skipif(sys.platform == "win32", reason="locks in another way")
@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def test_a_file_system_without_flock_is_named(config, out, monkeypatch, code):
    def flock(*arguments):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("fcntl.flock", flock)
    refused = CliRunner().invoke(app, ["run", str(config), "--out", str(out)])
    assert refused.exit_code == 2
    assert f"cannot lock the folder {out}: {os.strerror(code)}" in refused.stderr
    assert "on a local disk" in refused.stderr
    assert ft.sweep(config, chunk_runs=20)["valid"].all(), "with no folder it needs no lock"


@pytest.mark.parametrize(("writes", "saved"), [(0, 0), (5, 80), (13, 240)])
def test_a_full_disk_loses_nothing_that_was_saved(config, out, monkeypatch, writes, saved):
    """The first write is the manifest, the next twelve are chunks, and then come the results."""
    room = iter(range(writes))

    def fsync(descriptor):
        if next(room, None) is None:
            os.ftruncate(descriptor, 10)
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(OSError, match=r"No space left.*same command again"):
            ft.sweep(config, out, chunk_runs=20)
    assert not (out / "results.nc").exists()
    assert_resumes(config, out, saved, chunk_runs=20)


@pytest.mark.parametrize(
    ("name", "old", "new", "difference"),
    [
        ("config.toml", "0.9", "0.8", "teacher.high was [0.5, 0.9] and is now [0.5, 0.8]"),
        ("config.toml", "120", "121", "runs was 120 and is now 121"),
        (
            "mine.py",
            "(K)",
            "(3)",
            "mine.py has changed at line 3, from 'loss = losses.Huber(K)'",
        ),
        ("scales.py", "2", "3", "scales.py has changed at line 1, from 'K = 2' to 'K = 3'"),
        ("w0.csv", "2", "3", "w0.csv has changed"),
    ],
)
def test_a_changed_sweep_is_refused_with_the_difference(config, out, name, old, new, difference):
    interrupt(config, out)
    before, file = chunks(out), config.with_name(name)
    file.write_text(file.read_text().replace(old, new))
    refused = CliRunner().invoke(app, ["run", str(config), "--out", str(out)])
    assert refused.exit_code == 2
    assert difference in refused.stderr
    assert chunks(out) == before


def test_old_results_stay_until_their_replacement_is_whole(config, out):
    old = ft.sweep(config, out, chunk_runs=20)
    config.write_text(CONFIG.replace("0.9", "0.8"))
    interrupt(config, out, overwrite=True)
    xr.testing.assert_identical(ft.sweeps.load(out), old)
    assert_resumes(config, out, 60, overwrite=True)


@pytest.mark.slow
def test_a_sweep_that_failed_before_saving_anything_is_not_in_the_way(tmp_path):
    class Stateless(ft.rates.Rates):
        def draw(self, state, t, noise, outcome):
            return 0.3

    config = {"runs": 2, "steps": 2, "teacher": {"low": 0.1, "high": 0.5}}
    with pytest.raises(ValueError, match=r"Stateless\.draw must return"):
        ft.sweep(config | {"rates": Stateless()}, tmp_path)
    assert ft.sweep(config, tmp_path)["steps_taken"].values.tolist() == [2, 2]
