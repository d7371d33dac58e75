"""The memory and cores that this process may use, which can be far less than the machine has.

A container or a job scheduler limits them through Linux's control groups, SLURM also states its
allocation in environment variables, and `ulimit` limits the memory of a single process.
"""

import math
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import psutil

_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For versions 2 and 1 of control groups: the limit, the use, and the prefix of the statistics that
# include the groups below.
_MEMORY_FILES = (
    ("memory.max", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
)
_NO_LIMIT = 2**62  # version 1 states that there is no limit by a number above this


class FreeMemory(NamedTuple):
    size: int
    """The free memory in bytes."""
    limit: str
    """The name of the limit that leaves only this much. It is empty for the machine's own."""


def free_memory() -> FreeMemory:
    """Return the host memory that is free under the tightest of all limits."""
    machine = FreeMemory(psutil.virtual_memory().available, "")
    size, limit = min([machine, *_left_by_groups(), *_left_by_slurm(), *_left_by_ulimit()])
    return FreeMemory(max(size, 0), limit)


def cores() -> int:
    """Return the fewest cores that the affinity mask, a control group's quota and SLURM allow."""
    has_mask = hasattr(os, "sched_getaffinity")
    visible = len(os.sched_getaffinity(0)) if has_mask else os.cpu_count() or 1
    allocated = _slurm("CPUS_PER_TASK") or _slurm("CPUS_ON_NODE")
    return min(visible, allocated or visible, *_core_quotas())


@cache
def _core_quotas() -> tuple[int, ...]:
    """Return the cores that each control group's quota allows, rounded up.

    A quota is the CPU time allowed in each period, so 150,000 of 100,000 needs two cores.
    """
    written = (
        _words(group / "cpu.max")
        or _words(group / "cpu.cfs_quota_us") + _words(group / "cpu.cfs_period_us")
        for group in _groups("cpu")
    )
    return tuple(
        math.ceil(int(words[0]) / int(words[1]))
        for words in written
        if len(words) == 2 and words[0].isdecimal()  # no quota is written "max" or -1
    )


def _left_by_groups() -> Iterator[FreeMemory]:
    for limit, use, statistics, prefix in _memory_limits():
        words = _words(statistics)
        counts = dict(zip(words[::2], map(int, words[1::2]), strict=True))
        # Cached files count as used, but the kernel drops them when the memory is needed.
        cached = sum(counts.get(f"{prefix}{kind}_file", 0) for kind in ("active", "inactive"))
        left = limit - max(_number(use) - cached, 0)
        yield FreeMemory(left, "the memory limit of this container or job")


@cache
def _memory_limits() -> tuple[tuple[int, Path, Path, str], ...]:
    """Return each control group's limit in bytes, with where to read how much is in use."""
    return tuple(
        (limit, group / use, group / "memory.stat", prefix)
        for group in _groups("memory")
        for name, use, prefix in _MEMORY_FILES
        if 0 < (limit := _number(group / name)) < _NO_LIMIT
    )


def _left_by_slurm() -> Iterator[FreeMemory]:
    """Yield what SLURM's allocation leaves. Some clusters enforce it with no control group."""
    megabytes = (
        _slurm("MEM_PER_NODE")
        or _slurm("MEM_PER_CPU") * (_slurm("CPUS_ON_NODE") or _slurm("CPUS_PER_TASK"))
        or _slurm("MEM_PER_GPU") * _slurm("GPUS_ON_NODE")
    )
    if megabytes:
        left = megabytes * 2**20 - psutil.Process().memory_info().rss
        yield FreeMemory(left, "the memory limit of this SLURM job")


def _left_by_ulimit() -> Iterator[FreeMemory]:
    if not psutil.LINUX:  # macOS does not enforce these limits, and Windows has none
        return
    import resource

    for flag, kind, use in (
        ("-v", resource.RLIMIT_AS, "vms"),
        ("-d", resource.RLIMIT_DATA, "data"),
    ):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            yield FreeMemory(limit - getattr(psutil.Process().memory_info(), use), f"ulimit {flag}")


def _groups(controller: str) -> Iterator[Path]:
    """Yield the folders of this process's control group and of its parents, whose limits apply.

    A container may see only the last part of this tree, so some of the folders do not exist.
    """
    for line in _text(_MEMBERSHIP).splitlines():
        _, controllers, name = line.split(":", 2)
        # Version 2 has one tree and names no controller. Version 1 has a tree for each.
        if not controllers or controller in controllers.split(","):
            tree = _GROUPS / controller if controllers else _GROUPS
            group = PurePosixPath(name.lstrip("/"))
            yield from (tree / one for one in (group, *group.parents))


def _slurm(name: str) -> int:
    """Read the variable `SLURM_<name>`, or return 0 if it is not set to a whole number."""
    value = os.environ.get(f"SLURM_{name}", "")
    return int(value) if value.isdecimal() else 0


def _number(file: Path) -> int:
    """Read a whole number from a file, or return 0 if it is missing or holds none."""
    value = _text(file).strip()
    return int(value) if value.isdecimal() else 0


def _words(file: Path) -> list[str]:
    return _text(file).split()


def _text(file: Path) -> str:
    try:
        return os.fsdecode(file.read_bytes())
    except OSError:
        return ""
