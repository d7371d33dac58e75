"""Devices and Dask workers give the results of one process."""

import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import dask.config
import distributed
import psutil
import pytest
import xarray as xr

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.core import activity, hardware
from fuzzy_teach_jax.sweeps import run, workers
from fuzzy_teach_jax.sweeps.chunks import Cutting, cut
from fuzzy_teach_jax.sweeps.cluster import connected, device_of

CONFIG = """
runs = 300
dim = 3
steps = 10
precision = "float64"
teacher = { low = 0.1, high = [0.5, 0.9] }
"""
OWN_PARTS = """
import equinox as eqx
import fuzzy_teach_jax as ft
from scales import scaled

class Loss(eqx.Module):
    by: float
    def __call__(self, prediction, label):
        return scaled(self.by, prediction - label)

class Leaning(ft.rates.Rates):
    low: float
    high: float
    def draw(self, state, t, noise, outcome):
        return self.low + (self.high - self.low) * noise**2, state
"""
ON_THREE_DEVICES = """
import sys
import jax
jax.config.update("jax_num_cpu_devices", 3)
import fuzzy_teach_jax as ft
from fuzzy_teach_jax.sweeps import batches

used = set()
def run_batch(*arguments, really=batches.run_batch):
    fields = really(*arguments)
    used.update(fields["distance"].devices())
    return fields

batches.run_batch = run_batch
ft.sweep(sys.argv[1], sys.argv[2], chunk_runs=25)
assert used == set(jax.devices()), used
"""


def assert_same_runs(found, expected):
    for name in ("status", "steps_to_tol", "steps_histogram"):
        xr.testing.assert_equal(found[name], expected[name])
    xr.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-14)


@pytest.mark.slow
def test_every_local_device_is_used(config_of, tmp_path):
    command = [sys.executable, "-c", ON_THREE_DEVICES, config_of(CONFIG), tmp_path]
    subprocess.run(command, check=True, env=os.environ | {"JAX_PLATFORMS": "cpu"})
    assert_same_runs(ft.sweeps.load(tmp_path), ft.sweep(config_of(CONFIG)))


def test_each_local_worker_has_a_device_of_its_own(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(hardware, "usable_devices", lambda: ["gpu0", "gpu1"])
    assert [device_of(name) for name in (0, 1, 2, "joined")] == ["gpu0", "gpu1", "gpu0", "gpu0"]


@pytest.mark.parametrize("gpus", ["0,1,2,3", "8,9,10,11", "GPU-a,GPU-b,GPU-c,GPU-d"])
def test_a_worker_of_dask_cuda_takes_the_gpu_that_it_was_given_first(gpus, monkeypatch):
    gpus = gpus.split(",")
    for worker, own in enumerate(gpus):
        rotated = gpus[worker:] + gpus[:worker]
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", ",".join(rotated))
        monkeypatch.setattr(hardware, "usable_devices", rotated.copy)
        assert device_of(worker) == own


def test_the_command_leaves_the_memory_of_the_gpus_to_its_workers(monkeypatch):
    setting = "XLA_PYTHON_CLIENT_PREALLOCATE"

    def make_plan(config):
        raise InterruptedError(os.environ.get(setting))

    monkeypatch.delenv(setting)
    monkeypatch.setattr(run, "make_plan", make_plan)
    with pytest.raises(InterruptedError, match="false"):
        ft.sweep({}, workers=2)


@pytest.mark.parametrize(("held", "warnings"), [(60e9, 1), (1e9, 0)])
def test_memory_that_was_taken_before_the_sweep_is_reported(held, warnings, monkeypatch, caplog):
    gpu = Mock(memory_stats=lambda: {"bytes_limit": 60e9, "pool_bytes": held})
    monkeypatch.setattr(hardware, "usable_devices", lambda: [gpu])
    monkeypatch.setattr(distributed, "LocalCluster", Mock(side_effect=InterruptedError))
    with pytest.raises(InterruptedError), connected(2, None):
        pass
    assert caplog.text.count("holds 60 GB") == len(caplog.records) == warnings


def test_a_grid_that_fits_one_gpu_is_cut_for_all_of_them(monkeypatch):
    grid = Path(__file__).parents[2] / "examples" / "grid.toml"
    monkeypatch.setattr(hardware, "current", lambda: hardware.GPU)
    monkeypatch.setattr(workers, "local_slots", lambda: [None] * 16)
    assert ft.sweeps.dry_run(grid, trial=False).chunks == 16
    # A manifest that names no slots keeps the cut that it was begun with.
    assert len(cut(run.make_plan(grid), Cutting(on_cpu=False, chunk_runs=None))[1]) == 2


def listening(processes):
    return {
        connection.laddr.ip
        for process in processes
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    }


@pytest.mark.slow
def test_a_local_cluster_listens_on_loopback_and_outlives_a_killed_worker(config_of):
    me, killed, addresses = psutil.Process(), [], set()

    def kill_a_worker(saved, total):
        if saved and not killed:
            workers = [child for child in me.children() if listening([child])]
            addresses.update(listening([me, *workers]))
            assert len(workers) == 2
            assert all("spawn_main" in " ".join(worker.cmdline()) for worker in workers)
            workers[0].kill()
            killed.append(saved)

    with dask.config.set({"distributed.worker.multiprocessing-method": "fork"}):  # is overruled
        found = ft.sweep(config_of(CONFIG), workers=2, chunk_runs=25, progress=kill_a_worker)
    assert killed == [25]
    assert addresses == {"127.0.0.1"}
    assert not listening([me, *me.children()])
    xr.testing.assert_identical(found, ft.sweep(config_of(CONFIG), chunk_runs=25))


@pytest.mark.slow
def test_a_user_s_code_and_data_reach_workers_that_cannot_read_them(
    config_of, tmp_path, monkeypatch
):
    text = CONFIG + 'data = { file = "rows.csv", label = -1 }\nrates = "mine.py:Leaning"\n'
    text += 'student.loss = { kind = "mine.py:Loss", by = [0.25, 0.5] }'
    files = {
        "mine_py": OWN_PARTS,
        "scales_py": "def scaled(by, r):\n    return by * r**2",
        "rows_csv": "".join(f"{i % 3},{i % 5 / 4},{i % 2},{i / 7}\n" for i in range(12)),
    }
    config = config_of(text, **files)
    expected, relayed = ft.sweep(config), set()
    monkeypatch.setattr(activity, "relay", lambda worker, doing: relayed.add(doing))

    def remove_the_files(saved, total):
        for file in tmp_path.glob("*.*"):
            file.unlink()

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, scheduler_kwargs={"dashboard": False}, **loopback
    ) as cluster:
        address = cluster.scheduler_address
        found = ft.sweep(config, scheduler=address, chunk_runs=100, progress=remove_the_files)
        assert activity.COMPILING in relayed
        assert not any("fuzzy" in name for name in cluster.scheduler.worker_plugins)
    assert_same_runs(found, expected)


def test_an_address_that_is_none_is_refused(sweep_of):
    with pytest.raises(ValueError, match="cannot join a Dask scheduler at nonsense://"):
        sweep_of(CONFIG, scheduler="nonsense://127.0.0.1:1")
