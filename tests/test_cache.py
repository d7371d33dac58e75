"""The command keeps compiled code on disk. Each test has a home folder of its own."""

import json
import os
import subprocess
import sys

import jax
import matplotlib.font_manager  # noqa: F401 (imported later, it would make folders in `home`)
import pytest
from typer.testing import CliRunner

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.bench.run import in_new_process
from fuzzy_teach_jax.cli import app, cache

CONFIG = """
runs = 4
dim = 1
steps = 1
teacher = { kind = "fixed_scale", gamma = 1 }
student = { loss = "mine.py:loss" }
rates = { rate = 0.25 }
start = { values = [1] }
target = { values = [0] }
"""
# The real command, less its figures. It then says how often JAX asked the cache, and found it.
COUNTED = """
import collections, json, jax
from fuzzy_teach_jax import cli, reports
reports.write_report = lambda *_: None
events = collections.Counter()
jax.monitoring.register_event_listener(lambda name, **_: events.update([name.split("/")[-1]]))
assert not cli.app(standalone_mode=False)
print(json.dumps([events["compile_requests_use_cache"], events["cache_hits"]]))
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An environment with no settings for the cache, which JAX's own do not outlast."""
    kept = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(tmp_path / "home"))
    monkeypatch.setattr(os, "environ", kept | homes)
    monkeypatch.chdir(tmp_path)
    before = {name: value for name, value in jax.config.values.items() if "_cache" in name}
    jax.config.update("jax_compilation_cache_dir", None)
    yield tmp_path / "home"
    for name, value in before.items():
        jax.config.update(name, value)


@pytest.mark.slow
def test_a_second_command_compiles_nothing_unless_the_loss_has_changed(home, tmp_path):
    (tmp_path / "sweep.toml").write_text(CONFIG)

    def run(scale):
        (tmp_path / "mine.py").write_text(f"def loss(p, y): return {scale} * (p - y) ** 2")
        command = [sys.executable, "-B", "-c", COUNTED, "run", "sweep.toml", "--overwrite"]
        printed = subprocess.run(command, env=os.environ, check=True, capture_output=True)
        assert b"cache" not in printed.stderr
        asked, found = json.loads(printed.stdout.splitlines()[-1])
        return asked - found, ft.sweeps.load("results/sweep")["final_distance"].values.tolist()

    (compiled, first), again, (recompiled, changed) = run(0.5), run(0.5), run(1.5)
    assert compiled >= recompiled > 0
    assert list(home.rglob("fuzzy-teach-jax/*-cache"))
    assert again == (0, first)
    assert (first, changed) == ([0.75] * 4, [0.25] * 4)  # 1 − η·2·scale


def test_the_settings_reach_the_processes_that_a_command_starts(home):
    cache.set_up(True)
    (folder,) = home.rglob("fuzzy-teach-jax")
    script = """import jax
print(jax.config.jax_compilation_cache_dir, jax.config.jax_persistent_cache_min_compile_time_secs)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], env=os.environ, text=True)
    assert printed.strip() == f"{folder} 0.0"


@pytest.mark.parametrize(
    ("flags", "variables"), [(["--no-cache"], {}), ([], {"FUZZY_TEACH_NO_CACHE": "1"})]
)
def test_the_cache_can_be_turned_off(home, flags, variables):
    assert (
        "gone.toml" in CliRunner().invoke(app, ["run", "gone.toml", *flags], env=variables).stderr
    )
    assert not jax.config.jax_enable_compilation_cache
    assert os.environ["JAX_ENABLE_COMPILATION_CACHE"] == "False"
    assert not home.exists()


def test_a_user_s_own_settings_are_kept(home):
    jax.config.update("jax_compilation_cache_dir", "mine")
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 3)
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "3"
    cache.set_up(True)
    assert jax.config.jax_compilation_cache_dir == "mine"
    assert jax.config.jax_persistent_cache_min_compile_time_secs == 3
    assert not home.exists()


def test_a_folder_that_cannot_be_written_is_done_without(home, capsys):
    home.write_text("a file is in the way")
    cache.set_up(True)
    assert jax.config.jax_compilation_cache_dir is None
    assert "cannot be written" in capsys.readouterr().err


def test_trimming_keeps_the_entries_that_were_used_last(tmp_path):
    read_and_written = {"old-cache": (2, 2), "read-cache": (9, 1), "new-cache": (5, 5), "x": (1, 1)}
    for name, times in read_and_written.items():
        (tmp_path / name).write_bytes(bytes(10))
        os.utime(tmp_path / name, times)
    cache.trim(tmp_path, 25)
    assert {file.name for file in tmp_path.iterdir()} == {"read-cache", "new-cache", "x"}


def test_an_entry_that_was_left_empty_is_deleted(tmp_path):
    (tmp_path / "whole-cache").write_bytes(bytes(10))
    (tmp_path / "empty-cache").touch()
    cache.trim(tmp_path, 25)
    assert [file.name for file in tmp_path.iterdir()] == ["whole-cache"]


@pytest.mark.slow
def test_a_benchmark_never_reads_the_cache():
    assert os.environ["JAX_COMPILATION_CACHE_DIR"]
    assert jax.config.jax_enable_compilation_cache
    assert not in_new_process(eval, "__import__('jax').config.jax_enable_compilation_cache")
