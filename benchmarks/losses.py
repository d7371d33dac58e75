"""What a step costs where Eq. 14 has no root, beside the Numba peer's step on workload B."""

from dataclasses import replace
from functools import partial

import jax
import numpy as np
import peers

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.bench.timing import nanoseconds, race, steps_taught
from fuzzy_teach_jax.bench.workloads import HARD, STEPS, WORKLOADS, pool, starts_and_targets
from fuzzy_teach_jax.solvers.surveying import SURVEYS

ROWS = 300


def others():
    ball, rows = ft.examples.Ball, ft.examples.RescaledPool(pool(ROWS)[0], radius=1.0)
    sigmoid, logistic = WORKLOADS["D"], HARD["H4"]
    periodic = ft.students.SGD(lambda prediction, label: 1 - jax.numpy.cos(prediction - label))
    return {
        "the ball: D's student": replace(sigmoid, examples=ball(), share=1 / 32),
        "the ball: logistic, R = 1": replace(logistic, examples=ball(1.0), share=1 / 32),
        f"a rescaled pool of {ROWS} rows: logistic, R = 1": replace(
            logistic, examples=rows, share=1 / 256
        ),
        "scanned at every step: 1 − cos r, R = 10": replace(
            logistic, student=periodic, examples=ft.examples.Ray(10.0), share=1 / 4096
        ),
    }


def compare_with_numba(runs):
    named = {f"{name}, {one.about}": one for name, one in ({"D": WORKLOADS["D"]} | HARD).items()}
    jobs = {name: workload.job(runs) for name, workload in (named | others()).items()}
    compiling = []
    for job in jobs.values():
        jax.clear_caches()  # so that each first call compiles
        SURVEYS.clear()  # and surveys its loss
        (first,), (later,) = race([job], repeats=1)
        compiling.append(first - later)

    numba = partial(_numba_on_b, *starts_and_targets(runs))
    *seconds, peer = race([*jobs.values(), numba])[1]
    costs = np.array(seconds) / [steps_taught(job()) for job in jobs.values()]
    print("\n| workload | ns per student-step | over Numba's step on B | compiling, s |")
    print("|---" * 4 + "|")
    for name, cost, wait in zip(jobs, costs, compiling, strict=True):
        ratio = cost / (peer / (runs * STEPS))
        print(f"| {name} | {nanoseconds(cost)} | {ratio:.2f}× | {wait:.1f} |", flush=True)


def _numba_on_b(w0, target):
    return peers.numba_pseudo_huber(w0, target, peers.numpy_rates(len(w0)))
