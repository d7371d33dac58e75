"""How the time moves with the size of a problem, with hard runs and with runs that have stopped."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.bench.timing import nanoseconds, race, steps_taught
from fuzzy_teach_jax.bench.workloads import (
    BELIEF,
    STEPS,
    WORKLOADS,
    starts_and_targets,
)

SLOW = ft.rates.Uniform(0.001, 0.011)  # a tenth of the workloads', so that long runs last
CAUCHY = ft.students.SGD(lambda prediction, label: jnp.log1p((prediction - label) ** 2) / 2)


def simulate(student, w0, target, rates=SLOW, radius=np.inf, **options):
    teacher = ft.teachers.Minimax(*BELIEF, ft.examples.Ray(radius))
    options = {"steps": STEPS, "record": "summary"} | options
    return ft.simulate(teacher, student, rates, w0, target, **options)


def costs(jobs):
    return np.array(race(jobs)[1]) / [steps_taught(job()) for job in jobs]


def vary_the_size(runs):
    print("\n| workload | with 10× the runs | with 10× the steps |")
    print("|---" * 3 + "|")
    for name, workload in WORKLOADS.items():

        def job(size, workload=workload, **options):
            usual = workload.job(size, **options)
            teacher, student, _, *problem = usual.args
            return partial(ft.simulate, teacher, student, SLOW, *problem, **usual.keywords)

        found = costs([job(runs), job(10 * runs), job(runs, steps=10 * STEPS)])
        print(
            f"| {name} | " + " | ".join(f"{c / found[0]:.2f}×" for c in found[1:]) + " |",
            flush=True,
        )


def vary_the_dimension(runs, dims=(2, 64, 1024), short=64, long=576):
    """The cost of the extra steps of a longer run, which leaves out the set-up."""
    print("\n| workload | " + " | ".join(f"ns per step, d = {dim}" for dim in dims) + " |")
    print("|---" * (1 + len(dims)) + "|")
    problems = [jax.device_put(starts_and_targets(runs, dim)) for dim in dims]
    for name in "AB":
        jobs = [
            partial(simulate, WORKLOADS[name].student, *problem, steps=steps)
            for problem in problems
            for steps in (short, long)
        ]
        seconds = np.diff(np.reshape(race(jobs)[1], (-1, 2)))
        taught = np.diff(np.reshape([steps_taught(job()) for job in jobs], (-1, 2)))
        print(f"| {name} | " + " | ".join(map(nanoseconds, (seconds / taught).flat)) + " |")


def add_hard_runs(runs):
    """Near starts have a root at every step. One run in a thousand is moved far, and has none."""
    w0, target = starts_and_targets(runs)
    cases = {
        "the radius: B's loss, R = 8": (WORKLOADS["B"].student, 8.0, 0.4, 16),
        "a peak: sigmoid student": (WORKLOADS["D"].student, np.inf, 0.02, 8),
        "a limit: Cauchy loss": (CAUCHY, np.inf, 0.4, 8),
    }
    print("\n| hard runs' best example at | time with 1 in 1,000 hard, over the time with none |")
    print("|---|---|")
    for name, (student, radius, near, far) in cases.items():
        # The sigmoid student has a root only if w* is short too.
        goal = target * (near if student.activation else 1)
        easy = goal + w0 * np.float32(near / 8)
        mixed = easy.copy()
        mixed[::1000] = goal[::1000] + w0[::1000] * np.float32(far / 8)
        jobs = [
            partial(simulate, student, *jax.device_put((start, goal)), radius=radius)
            for start in (easy, mixed)
        ]
        # A root's factor is ρ = 0.98.
        factor = simulate(student, mixed[:2000], goal[:2000], radius=radius, record="full").factor
        if not np.array_equal(factor > 0.985, (np.indices(factor.shape)[0] % 1000 == 0)):
            raise SystemExit(f"{name}: the runs are not as easy and as hard as they should be")
        alone, together = race(jobs, repeats=15)[1]
        print(f"| {name} | {together / alone:.2f}× |", flush=True)


def outlast_the_runs(runs):
    problem, rates = jax.device_put(starts_and_targets(runs)), ft.rates.Uniform(0.3, 0.7)
    print("\n| workload | time for `steps=5000`, over `steps=50` |\n|---|---|")
    for name in "AB":
        job = partial(simulate, WORKLOADS[name].student, *problem, rates, tol=1e-4)
        if not np.all(job(steps=50).status == ft.Status.CONVERGED):
            raise SystemExit("not every run converged by step 50")
        short, long = race([partial(job, steps=steps) for steps in (50, 5000)], repeats=15)[1]
        print(f"| {name} | {long / short:.2f}× |", flush=True)
