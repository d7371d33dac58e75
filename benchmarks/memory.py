"""What `simulate`'s memory guard asks for, over the memory that the call really takes on a CPU.

Each case runs in a new process, on Linux. A first call compiles it, and the second is measured, as
the rise of the peak resident size. Give the names of cases to run only those.
"""

import ctypes
import gc
import sys
import time
from functools import partial
from pathlib import Path
from unittest import mock

import jax
import optax
import psutil

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.bench.run import in_new_process
from fuzzy_teach_jax.bench.workloads import (
    BELIEF,
    HARD,
    TRUE_RATES,
    WORKLOADS,
    cauchy,
    pool,
    starts_and_targets,
)
from fuzzy_teach_jax.runtime import devices

RATES = ft.rates.Uniform(*TRUE_RATES)
SQUARED, CAUCHY = ft.students.SGD(ft.losses.squared), ft.students.SGD(cauchy)
LOGISTIC = ft.students.SGD(ft.losses.logistic)
ADAM = ft.students.Optax(ft.losses.logistic, optax.adam(1.0))


def workload(name, runs, dim=64, **options):
    return (WORKLOADS | HARD)[name].on(*starts_and_targets(runs, dim), **options)


def taught(student, examples, runs, dim=64, solver=None, **options):
    teacher = ft.teachers.Minimax(*BELIEF, examples, solver or ft.solvers.Search())
    options = {"steps": 2, "record": "summary", **options}
    return partial(ft.simulate, teacher, student, RATES, *starts_and_targets(runs, dim), **options)


def classroom(teacher, runs, students, dim=64):
    w0, target = starts_and_targets(runs * students, dim)
    problem = w0.reshape(runs, students, dim), target[:runs]
    return partial(ft.teach_classroom, teacher, SQUARED, RATES, *problem, steps=2)


CASES = {
    "A": lambda: workload("A", 10**6, steps=4),
    "A-curves": lambda: workload("A", 300_000, record="distance"),
    "A-full": lambda: workload("A", 20_000, steps=16, record="full"),
    "A-unreduced": lambda: workload("A", 300_000, steps=4, reduce=False),
    "A-unreduced-full": lambda: workload("A", 20_000, steps=16, record="full", reduce=False),
    "A-large-d": lambda: workload("A", 300, 100_000, steps=4),
    "A-large-d-unreduced": lambda: workload("A", 300, 100_000, steps=4, reduce=False),
    "B": lambda: workload("B", 2**20, 2, steps=4),
    "H3": lambda: workload("H3", 2**20, 2, steps=4),
    "scan": lambda: taught(CAUCHY, ft.examples.Ray(), 2**15, 2, ft.solvers.Search(drift=0)),
    "ball": lambda: taught(CAUCHY, ft.examples.Ball(1), 2**15, 4),
    "pool": lambda: taught(LOGISTIC, ft.examples.Pool(*pool(60_000, 784)), 256, 784),
    "pool-adam": lambda: taught(ADAM, ft.examples.Pool(*pool(50_000, 4)), 256, 4),
    "rescaled": lambda: taught(SQUARED, ft.examples.RescaledPool(pool(20_000)[0], 1), 1024),
    "classroom": lambda: classroom(ft.teachers.Classroom(*BELIEF), 64, 5000),
}


def _measure(name):
    job, libc = CASES[name](), ctypes.CDLL(None)
    # The allocator would keep freed blocks, and the second call would then seem to need nothing.
    libc.mallopt(-3, 2**16)  # M_MMAP_THRESHOLD
    jax.block_until_ready(job())
    time.sleep(1)  # JAX frees the first call's arrays in other threads, and on a collection
    gc.collect()
    libc.malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # which resets the peak
    before = psutil.Process().memory_info().rss
    with mock.patch.object(devices, "require_memory") as guard:
        jax.block_until_ready(job())
    return guard.call_args.args[0], devices.peak_memory(host=True) - before


if __name__ == "__main__":
    print("| case | asked, MB | taken, MB | ratio |\n" + "|---" * 4 + "|")
    for name in sys.argv[1:] or CASES:
        asked, taken = in_new_process(_measure, name)
        print(f"| {name} | {asked / 1e6:,.0f} | {taken / 1e6:,.0f} | {asked / taken:.1f} |")
