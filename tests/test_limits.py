"""The limits of a container, a SLURM job and `ulimit`, on folders and variables made up here."""

import os
import sys
from types import SimpleNamespace

import psutil
import pytest
from problems import MINIMAX, SQUARED, UNIFORM

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.runtime import devices, limits

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these limits are Linux's")

GB, MIB = 10**9, 2**20
UNLIMITED = 9223372036854771712  # as version 1 writes it
V1 = "5:memory:/job/step\n4:cpu,cpuacct:/job/step\n1:name=systemd:/other\n0::/\n"
V2 = "0::/job/step\n"


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Makes one with 64 cores and 100 GB free, on which this process holds 1 GB and maps 2."""
    import resource

    def make(membership=None, files=(), ulimit=(), **slurm):
        for name, content in dict(files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")
        if membership:
            (tmp_path / "membership").write_text(membership)
        for name, value in slurm.items():
            monkeypatch.setenv(f"SLURM_{name}", str(value))
        soft = {getattr(resource, f"RLIMIT_{name}"): size for name, size in dict(ulimit).items()}
        monkeypatch.setattr(resource, "getrlimit", lambda kind: (soft.get(kind, -1), -1))

    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(limits, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(limits, "_GROUPS", tmp_path)
    for cached in ("_core_quotas", "_memory_limits"):
        monkeypatch.setattr(limits, cached, getattr(limits, cached).__wrapped__)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(64)))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=100 * GB))
    held = SimpleNamespace(rss=GB, vms=2 * GB, data=3 * GB // 2)
    monkeypatch.setattr(psutil.Process, "memory_info", lambda self: held)
    return make


def v2(folder, limit, used=0, cached=0):
    return {
        f"{folder}/memory.max": limit,
        f"{folder}/memory.current": used,
        f"{folder}/memory.stat": f"anon 1\nactive_file {cached}\ninactive_file {cached}",
    }


def v1(folder, limit, used=0, cached=0):
    return {
        f"memory/{folder}/memory.limit_in_bytes": limit,
        f"memory/{folder}/memory.usage_in_bytes": used,
        f"memory/{folder}/memory.stat": f"inactive_file 1\ntotal_inactive_file {cached}",
    }


@pytest.mark.parametrize(
    ("settings", "free", "named"),
    [
        ({}, 100 * GB, ""),
        ({"membership": V2, "files": v2("job/step", "max", GB)}, 100 * GB, ""),
        ({"membership": V2, "files": v2("job/step", 200 * GB, GB)}, 100 * GB, ""),
        ({"membership": V2, "files": v2("job/step", 8 * GB, 7 * GB, 2 * GB)}, 5 * GB, "container"),
        ({"membership": V2, "files": v2("job/step", GB, 2 * GB)}, 0, "container"),
        (
            {"membership": V2, "files": v2("job/step", 8 * GB, GB) | v2("job", 9 * GB, 6 * GB)},
            3 * GB,
            "container",
        ),
        ({"membership": V2, "files": v2("job/other", GB)}, 100 * GB, ""),
        ({"membership": "0::/\n", "files": v2(".", 4 * GB, GB)}, 3 * GB, "container"),
        ({"membership": V1, "files": v1("job/step", UNLIMITED, GB)}, 100 * GB, ""),
        ({"membership": V1, "files": v1("job", 8 * GB, 7 * GB, 2 * GB)}, 3 * GB, "container"),
        ({"membership": V1, "files": v1(".", 4 * GB, GB)}, 3 * GB, "container"),  # as in Docker
        ({"MEM_PER_NODE": 4096}, 4096 * MIB - GB, "SLURM"),
        ({"MEM_PER_CPU": 1024, "CPUS_ON_NODE": 3}, 3072 * MIB - GB, "SLURM"),
        ({"MEM_PER_GPU": 1024, "GPUS_ON_NODE": 2}, 2048 * MIB - GB, "SLURM"),
        ({"MEM_PER_NODE": 0}, 100 * GB, ""),  # which asks for all
        ({"MEM_PER_NODE": ""}, 100 * GB, ""),
        ({"ulimit": {"AS": 3 * GB}, "MEM_PER_NODE": 4096}, GB, "ulimit -v"),
        ({"ulimit": {"AS": 9 * GB, "DATA": 2 * GB}}, GB // 2, "ulimit -d"),
    ],
)
def test_free_memory_is_what_the_tightest_limit_leaves(machine, settings, free, named):
    machine(**settings)
    size, limit = limits.free_memory()
    assert size == free
    assert named in limit if named else not limit


def quota(folder, time):
    return {f"cpu/{folder}/cpu.cfs_quota_us": time, f"cpu/{folder}/cpu.cfs_period_us": 100_000}


@pytest.mark.parametrize(
    ("settings", "cores"),
    [
        ({}, 64),
        ({"membership": V2, "files": {"job/step/cpu.max": "max 100000"}}, 64),
        ({"membership": V2, "files": {"job/step/cpu.max": "150000 100000"}}, 2),
        ({"membership": V2, "files": {"job/step/cpu.max": "8 1", "job/cpu.max": "3 1"}}, 3),
        ({"membership": V2, "files": {"cpu.max": "10000 100000"}}, 1),
        ({"membership": V1, "files": quota("job/step", -1)}, 64),
        ({"membership": V1, "files": quota("job/step", -1) | quota("job", 400_000)}, 4),
        ({"CPUS_ON_NODE": 16}, 16),
        ({"CPUS_ON_NODE": 16, "CPUS_PER_TASK": 4}, 4),
        ({"CPUS_PER_TASK": 128}, 64),
    ],
)
def test_the_cores_are_the_fewest_that_any_limit_allows(machine, settings, cores):
    machine(**settings)
    assert devices.cores() == cores


def test_a_sweep_beyond_a_limit_is_refused_before_it_starts(machine, tmp_path):
    config = {"runs": 60_000_000, "steps": 2, "dim": 2, "teacher": {"low": 0.1, "high": 0.5}}
    machine(ulimit={"AS": 3_072_000_000})
    with pytest.raises(ValueError, match=r"1\.1 GB is free under ulimit -v; raise that limit, or"):
        ft.sweep(config, tmp_path / "out")
    assert not (tmp_path / "out").exists()
    assert ft.sweeps.dry_run(config | {"keep": "statistics"}, trial=False).runs == 60_000_000


@pytest.mark.skipif(not devices.on_cpu(), reason="a GPU's runs are not in the host's memory")
def test_a_batch_beyond_a_limit_is_refused(machine):
    machine(V2, v2("job", 2 * GB, GB))
    with pytest.raises(ValueError, match=r"1\.0 GB is free under the memory limit of this cont"):
        ft.simulate(MINIMAX, SQUARED, UNIFORM, [1.0], [0.0], runs=10**7)
