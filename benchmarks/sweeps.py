"""Whole sweeps through the command: the time and peak memory of its process."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.bench.workloads import BELIEF, DIM, TRUE_RATES

STEPS = 100
ONE_CELL = f"""
dim = {DIM}
steps = {STEPS}
tol = 0
teacher = {{ low = {BELIEF[0]}, high = {BELIEF[1]} }}
rates = {{ low = {TRUE_RATES[0]}, high = {TRUE_RATES[1] / 2} }}
"""
GRID = ONE_CELL.replace(
    f"low = {BELIEF[0]}, high = {BELIEF[1]}",
    "low = { log = [0.001, 0.01], count = 10 }, high = { linear = [1, 2], count = 10 }, "
    "examples.radius = { log = [0.1, 10], count = 10 }",
)
COMMAND = """
from fuzzy_teach_jax import cli
from fuzzy_teach_jax.runtime import devices
assert not cli.app(standalone_mode=False)
print(devices.peak_memory(host=True))
"""
SWEEPS = [
    (ONE_CELL, 10**6, "statistics"),
    (ONE_CELL, 10**7, "statistics"),
    (ONE_CELL, 10**7, "runs"),
    (GRID, 10**4, "statistics"),
]


def run(config):
    """The results, the seconds and the peak bytes, from start-up to the finished report."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "sweep.toml")).write_text(config)
        command = [sys.executable, "-c", COMMAND, "run", path, "--out", folder, "--no-cache"]
        began = time.perf_counter()
        printed = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
        seconds = time.perf_counter() - began
        return ft.sweeps.load(folder), seconds, int(printed.split()[-1])


def measure(sweeps=SWEEPS):
    print("\n| cells | runs per cell | `keep` | student-steps taught | seconds | peak memory, GB |")
    print("|---" * 6 + "|")
    for config, runs, keep in sweeps:
        results, seconds, peak = run(f'runs = {runs}\nkeep = "{keep}"\n{config}')
        taught = np.sum(results["steps_histogram"] * results["examples"]).item()
        print(
            f"| {results['valid'].size:,} | {runs:,} | {keep} | {taught:,} "
            f"| {seconds:.1f} | {peak / 1e9:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    measure()
