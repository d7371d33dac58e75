"""Whole sweeps through the command: the time and peak memory of its process."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.bench.timing import nanoseconds, race
from fuzzy_teach_jax.bench.workloads import ALL, BELIEF, DIM, TRUE_RATES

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
    (ONE_CELL, 10**7, "statistics"),
    (ONE_CELL, 10**8, "statistics"),
    (ONE_CELL, 10**7, "runs"),
    (GRID, 10**4, "statistics"),
]


# The same 48 cells for a loss that needs three surveys, and for one with a closed form.
STUDY = """
runs = 2_000
steps = 100
teacher = { low = 0.1, ratio = [1.5, 3, 6, 12], examples.radius = [1, 3, 10, 30] }
"""
SEARCHED = f"""{STUDY}
student = {{ activation = "sigmoid", loss = {{ kind = "loss.py:barron", alpha = [-2, 0.5, 1] }} }}
"""
IN_CLOSED_FORM = f"{STUDY}seed = [0, 1, 2]"
BARRON = """
def barron(prediction, label, alpha=1.0):
    bend = abs(alpha - 2)
    return bend / alpha * (((prediction - label) ** 2 / bend + 1) ** (alpha / 2) - 1)
"""
SWEEP_ALONE = """
import sys, time
from fuzzy_teach_jax import sweep
began = time.perf_counter()
sweep(sys.argv[1])
print(time.perf_counter() - began)
"""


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


def compare_with_simulate(runs):
    workloads = ALL["A"], ALL["S"]
    jobs = [workload.job(runs) for workload in workloads]
    _, seconds = race(jobs)
    a, s = (t / one.taught(job()) for t, one, job in zip(seconds, workloads, jobs, strict=True))
    print("\n| A, ns per student-step | S, ns per student-step | S over A |\n|---|---|---|")
    print(f"| {nanoseconds(a)} | {nanoseconds(s)} | {s / a:.2f}× |", flush=True)


def price_a_search():
    def seconds(config):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "loss.py").write_text(BARRON)
            (path := Path(folder, "sweep.toml")).write_text(config)
            return float(subprocess.check_output([sys.executable, "-c", SWEEP_ALONE, path]))

    searched, plain = map(seconds, (SEARCHED, IN_CLOSED_FORM))
    print("\n| sigmoid student and Barron's loss, s | squared loss, s | ratio |\n|---|---|---|")
    print(f"| {searched:.1f} | {plain:.1f} | {searched / plain:.1f}× |", flush=True)


if __name__ == "__main__":
    measure()
