"""Results that users have stored keep opening. The files in format_1/ are never made again."""

import json
import shutil
from pathlib import Path

import h5py
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from typer.testing import CliRunner

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.cli import app
from fuzzy_teach_jax.sweeps import results

STORED = Path(__file__).with_name("format_1")
each_file = pytest.mark.parametrize("name", ["teaching", "mistakes"])


def test_a_stored_teaching_sweep_holds_what_theory_says():
    """From a distance of 3 at ρ = ½, the fourth example comes within 0.2."""
    found = ft.sweeps.load(STORED / "teaching.nc")
    assert found["student_loss"].values.tolist() == ["squared", "halved.py:loss"]
    assert found["valid"].values.tolist() == [[True, True], [False, False]]
    assert_array_equal(found["steps_to_tol"].sel(teacher_low=0.1), 4)
    assert_allclose(found["final_distance"].sel(teacher_low=0.1), 3 / 16, rtol=1e-5)
    assert_allclose(found["measured_rate"].sel(teacher_low=0.1), 0.5, rtol=1e-5)
    assert json.loads(found.attrs["sources"]) == {"halved.py": (STORED / "halved.py").read_text()}


def test_a_stored_game_holds_what_theory_says():
    found = ft.sweeps.load(STORED / "mistakes.nc")
    assert found["mistakes"].values.tolist() == [[4], [16]]
    assert found["construction"].values.tolist() == ["basis", "basis"]


@each_file
def test_a_stored_file_opens_whole(name):
    found = ft.sweeps.load(STORED / f"{name}.nc")
    with h5py.File(STORED / f"{name}.nc") as raw:
        assert {key for key in raw.attrs if key[0] != "_"} <= found.attrs.keys()
        for key, stored in raw.items():
            values = stored.asstr() if stored.dtype.kind == "O" else stored
            assert_array_equal(found[key], values[()])


@each_file
def test_a_stored_sweep_is_recognised_and_reported_without_running_again(name, tmp_path):
    shutil.copy(STORED / f"{name}.nc", tmp_path / "results.nc")
    command = ["run", str(STORED / f"{name}.toml"), "--out", str(tmp_path)]
    assert "not run again" in CliRunner().invoke(app, command, catch_exceptions=False).stdout
    assert len(pd.read_csv(tmp_path / "summary.csv")) == 2


@each_file
@pytest.mark.slow("teaching")
def test_what_is_written_today_has_the_layout_of_its_format_version(name, tmp_path):
    """A format may gain variables, but those that it has keep their dimensions and types."""

    def layout(found):
        return {key: (one.dims, one.dtype) for key, one in found.variables.items()}.items()

    ft.sweep(STORED / f"{name}.toml", tmp_path)
    today, stored = ft.sweeps.load(tmp_path), ft.sweeps.load(STORED / f"{name}.nc")
    assert today.attrs["format_version"] == stored.attrs["format_version"]
    assert set(today.attrs) == set(stored.attrs)
    assert layout(today) >= layout(stored)


def test_counts_beyond_32_bits_survive(tmp_path):
    found = ft.sweeps.load(STORED / "teaching.nc")
    found["status_count"].values[...] = 2**40 + 1
    (tmp_path / "results.nc").write_bytes(results.encoded(found))
    assert_array_equal(ft.sweeps.load(tmp_path)["status_count"], 2**40 + 1)


def test_a_stored_sweep_of_a_dict_is_recognised_with_a_warning(tmp_path, caplog):
    def loss(prediction, label):
        return (prediction - label) ** 2 / 2

    config = {
        "runs": 2,
        "steps": 3,
        "teacher": {"low": 0.1, "high": 0.3},
        "student": {"loss": loss},
    }
    shutil.copy(STORED / "dict.nc", tmp_path / "results.nc")
    assert ft.sweep(config, tmp_path).identical(ft.sweeps.load(STORED / "dict.nc"))
    assert "no telling whether these have changed: loss, the loss" in caplog.text
    with pytest.raises(ValueError, match="steps was 3 and is now 4"):
        ft.sweep(config | {"steps": 4}, tmp_path)
