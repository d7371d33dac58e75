"""The sizes and the memory that online learning asks of a CPU and of a GPU."""

from types import SimpleNamespace

import numpy as np
import pytest

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.core import hardware
from fuzzy_teach_jax.online import fitting
from fuzzy_teach_jax.runtime import devices


@pytest.fixture
def small_gpu(monkeypatch):
    """A GPU with a kilobyte free, so that every request is refused and names its size."""
    stats = {"bytes_limit": 1000, "bytes_in_use": 0}
    monkeypatch.setattr(hardware, "current", lambda: hardware.GPU)
    monkeypatch.setattr(
        devices, "default_device", lambda: SimpleNamespace(memory_stats=lambda: stats)
    )


def test_the_memory_asked_of_a_gpu_does_not_depend_on_the_hosts_cores(small_gpu, monkeypatch):
    def refusal(cores):
        monkeypatch.setattr(devices, "cores", lambda: cores)
        with pytest.raises(ValueError, match="GB of memory") as caught:
            ft.online.regret_experiment(ft.geometry.Euclidean(1), "coins", 16, 1000, runs=10**5)
        return str(caught.value)

    assert refusal(64) == refusal(1)


def test_a_game_is_refused_if_the_gpu_cannot_hold_it(small_gpu):
    with pytest.raises(ValueError, match=r"GB of memory.*lower dim"):
        ft.online.play(ft.online.Perceptron(), ft.online.L2Adversary(64, margin=0.5))


@pytest.mark.parametrize("streams", [4, 32])
def test_the_device_says_how_many_runs_with_long_tables_go_together(streams, monkeypatch):
    def over_runs(work, arguments, axes, runs, tile):
        raise InterruptedError(tile)

    monkeypatch.setattr(hardware, "current", lambda: hardware.GPU._replace(tile_streams=streams))
    monkeypatch.setattr(fitting, "over_runs", over_runs)
    with pytest.raises(InterruptedError, match=f"^{streams}$"):
        ft.online.fit(ft.online.Perceptron(), np.ones((64, 100, 50)), np.ones(100))
