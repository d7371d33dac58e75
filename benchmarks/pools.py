"""Workload C beside its peers and its limit, and pools and classrooms at scale."""

import time
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import peers

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.bench.run import in_new_process
from fuzzy_teach_jax.bench.timing import nanoseconds, race, steps_taught
from fuzzy_teach_jax.bench.workloads import (
    BELIEF,
    DIM,
    STEPS,
    TRUE_RATES,
    WORKLOADS,
    pool,
    starts_and_targets,
)
from fuzzy_teach_jax.runtime import devices


@jax.jit
def product_alone(x, w0):
    """The step's one matrix product. Each depends on the last, so that none can be left out."""

    def step(w, _):
        scores = jax.lax.optimization_barrier(jnp.matmul(w, x.T, precision="highest"))
        return w + 1e-9 * scores[:, :DIM], None

    return jax.lax.scan(step, w0, length=STEPS)[0]


def compare_with_peers(runs):
    on_host = (*pool(), *starts_and_targets(runs, DIM))
    x, y, w0, target = on_device = jax.device_put(on_host)
    ours = WORKLOADS["C"].on(w0, target, ft.examples.Pool(x, y))
    others = {
        "plain JAX": (partial(peers.jax_pool, *on_device), peers.jax_rates),
        "NumPy": (partial(peers.numpy_pool, *on_host), peers.numpy_rates),
    }
    jobs = [lambda peer=peer, rates=rates: peer(rates(runs)) for peer, rates in others.values()]
    first, median = race([ours, *jobs, partial(product_alone, x, w0)])
    costs = np.array(median) / steps_taught(ours())
    full = ours(record="full")

    print(f"| C | **this library** | {nanoseconds(costs[0])} | | {first[0]:.1f} | |")
    for i, name in enumerate([*others, "the matrix product alone"], 1):
        gap = ""
        if name in others:
            # In float32 a near tie sends a few runs to another row, so the top 5% are left out.
            theirs = np.asarray(others[name][0](np.array(full.rate)))
            gap = np.quantile(np.abs(theirs / np.asarray(full.final_distance) - 1), 0.95)
            if not gap < 1e-5:
                raise SystemExit(f"{name} disagrees with the library on workload C")
        print(
            f"| C | {name} | {nanoseconds(costs[i])} | {costs[i] / costs[0]:.1f}× "
            f"| {first[i]:.1f} | {gap and f'{gap:.0e}'} |",
            flush=True,
        )


def _large_pool(students, rows, dim, steps):
    problem = *starts_and_targets(students, dim), ft.examples.Pool(*pool(rows, dim))
    began = time.perf_counter()
    assert steps_taught(WORKLOADS["C"].on(*problem)(steps=steps)) == students * steps
    return time.perf_counter() - began, devices.peak_memory(host=True)


def print_large_pool(heading, measure, students, rows, dim, steps):
    """Run `measure` in a new process, and print the time and the peak memory that it returns."""
    seconds, peak = in_new_process(measure, students, rows, dim, steps)
    print(f"\n| {heading} | pool | steps | seconds, with compiling | peak host memory, GB |")
    print("|---" * 5 + "|")
    print(f"| {students:,} | {rows:,} × {dim} | {steps} | {seconds:.1f} | {peak / 1e9:.2f} |")


def measure_a_large_pool(students=1000, rows=60_000, dim=784, steps=16):
    print_large_pool("students", _large_pool, students, rows, dim, steps)


def vary_the_class(sizes=(1000, 10_000, 100_000), dim=100, steps=32):
    teachers = ft.teachers.Classroom, ft.teachers.BlindClassroom
    student, rates = ft.students.SGD(ft.losses.squared), ft.rates.Uniform(*TRUE_RATES)
    classes = [jax.device_put(starts_and_targets(size, dim)) for size in sizes]
    print("\n| teacher | " + " | ".join(f"ns per student-step, N = {n:,}" for n in sizes) + " |")
    print("|---" * (1 + len(sizes)) + "|")
    for kind in teachers:
        run = partial(
            ft.teach_classroom, kind(*BELIEF), student, rates, steps=steps, record="summary"
        )
        jobs = [partial(run, w0, targets[0]) for w0, targets in classes]
        costs = np.array(race(jobs)[1]) / [steps_taught(job()) for job in jobs]
        print(f"| `{kind.__name__}` | " + " | ".join(map(nanoseconds, costs)) + " |", flush=True)
