"""Measuring the workloads on the default device, each in a new process."""

import multiprocessing
import os
import platform
import re
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
import psutil

from .. import __version__
from ..core import checks
from ..runtime import devices
from .timing import REPEATS, race
from .workloads import ALL, DIM, HARD, RUNS, STEPS

FORMAT_VERSION = 1

_GPU_RUNS = 2**22  # It takes millions of runs to fill a GPU.


def checked(names: list[str] | None, runs: int | None) -> list[str]:
    """Check the arguments, and return the workloads that were asked for, by default all."""
    if runs is not None:
        checks.count("runs", runs, least=1, most=2**32)
    groups = {name: [name] for name in ALL} | {"H": list(HARD)}
    asked = (name.strip().upper() for name in names or ALL)
    chosen = (groups[checks.choice("workload", name, groups)] for name in asked)
    return list(dict.fromkeys(name for group in chosen for name in group))


def bench(names: list[str], runs: int | None, done: Callable[[], None]) -> dict[str, Any]:
    """Measure each workload in a new process, and return the results in a form fit for JSON."""
    measured, machine = {}, {}
    for name in names:
        measured[name], machine = in_new_process(_measure, name, runs)
        done()
    return {
        "format_version": FORMAT_VERSION,
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "hardware": machine,
        "versions": {
            "fuzzy-teach-jax": __version__,
            **{package: version(package) for package in ("jax", "jaxlib", "numpy")},
            "python": platform.python_version(),
        },
        "method": {"dim": DIM, "steps": STEPS, "precision": "float32", "repeats": REPEATS},
        "workloads": measured,
    }


def in_new_process(work: Callable[..., Any], *arguments: Any) -> Any:
    """Call `work` in a new process, where nothing is compiled and the peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _forget_the_cache) as process:
        try:
            return process.submit(work, *arguments).result()
        except BrokenProcessPool:
            raise OSError("the benchmark's process died; if memory ran out, lower runs") from None


def _forget_the_cache() -> None:
    """Turn off the cache on disk, since reading a program would be reported as compiling it."""
    jax.config.update("jax_enable_compilation_cache", False)


def _measure(name: str, runs: int | None) -> tuple[dict[str, Any], dict[str, Any]]:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    workload, size = ALL[name], runs or (RUNS if devices.on_cpu() else _GPU_RUNS)
    for host in (True, False):
        devices.require_memory(workload.input_bytes(size), "lower runs", host=host)
    (first,), (median,) = race([job := workload.job(size)])
    taught = workload.taught(job())
    return {
        "about": workload.about,
        "runs": workload.runs(size),
        "student_steps": taught,
        "seconds": median,
        "student_steps_per_second": taught / median,
        "first_call_seconds": first,
        "compile_seconds": max(first - median, 0),
        "peak_memory_bytes": devices.peak_memory(),
    }, hardware()


def hardware() -> dict[str, Any]:
    device, info = devices.default_device(), Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text("utf-8") if info.exists() else "")
    return {
        "platform": device.platform,
        "device": device.device_kind,
        "processor": model[1] if model else platform.processor() or platform.machine(),
        "cores": devices.cores(),
        "host_memory_bytes": psutil.virtual_memory().total,
        "system": platform.platform(),
    }
