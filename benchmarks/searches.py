"""The solvers against each other, and what a gradient costs."""

import time
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.bench.timing import nanoseconds, race, steps_taught
from fuzzy_teach_jax.bench.workloads import (
    BELIEF,
    TRUE_RATES,
    pseudo_huber,
    starts_and_targets,
)

DIM, STEPS = 4, 16
SOLVERS = {
    "`Search()`": ft.solvers.Search(),
    "`Gradient()`": ft.solvers.Gradient(),
    "`Gradient(optax.lbfgs(), steps=20)`": ft.solvers.Gradient(optax.lbfgs(), steps=20),
}
ROOT, PEAK = ft.students.SGD(pseudo_huber), ft.students.SGD(ft.losses.squared, "sigmoid")
STUDENTS = {
    "a root: √(1 + r²) − 1": ROOT,
    "a peak: sigmoid student": PEAK,
    "a jump: min(r², 1)/2": ft.students.SGD(lambda p, y: jnp.minimum((p - y) ** 2, 1) / 2),
}


def simulate(student, w0, target, record="summary", high=BELIEF[1], **search):
    teacher, rates = ft.teachers.Minimax(BELIEF[0], high, **search), ft.rates.Uniform(*TRUE_RATES)
    return ft.simulate(teacher, student, rates, w0, target, steps=STEPS, record=record)


def first_progress(student, runs):
    """1 minus the first step's worst factor, which float32 would round away in `runs.factor`."""
    with jax.enable_x64(True):
        w, x, y = (jnp.asarray(field[:, 0], float) for field in (runs.weights, runs.x, runs.y))
        gradient = jax.vmap(student.slope)(jnp.sum(w * x, axis=1), y)[:, None] * x
        gain = np.linalg.norm(gradient, axis=1) / np.asarray(runs.initial_distance)
    return np.minimum(BELIEF[0] * gain, 2 - BELIEF[1] * gain)


def compare_solvers(runs):
    problem = jax.device_put(starts_and_targets(runs, DIM))
    print("\n| best example at | solver | ns per student-step | median shortfall | worst |")
    print("|---|---|---|---|---|")
    for name, student in STUDENTS.items():
        jobs = [partial(simulate, student, *problem, "full", solver=s) for s in SOLVERS.values()]
        seconds, results = race(jobs)[1], [job() for job in jobs]
        moves = np.array([first_progress(student, result) for result in results])
        for solver, taken, result, short in zip(
            SOLVERS, seconds, results, 1 - moves / moves.max(axis=0), strict=True
        ):
            cost = nanoseconds(taken / steps_taught(result))
            print(f"| {name} | {solver} | {cost} | {np.median(short):.0e} | {short.max():.0e} |")


def price_a_gradient(runs):
    w0, target = jax.device_put(starts_and_targets(runs, DIM))

    def total(student, high):
        return simulate(student, w0, target, high=high).final_distance.sum()

    print("\n| best example at | `jax.grad` |\n|---|---|")
    for name, student in list(STUDENTS.items())[:2]:
        value, gradient = race(
            [
                partial(jax.jit(partial(total, student)), BELIEF[1]),
                partial(jax.jit(jax.grad(partial(total, student))), BELIEF[1]),
            ]
        )[1]
        print(f"| {name} | {gradient / value:.1f}× |", flush=True)


def time_the_plans():
    """The two plans of the manual's table. The first call includes compiling."""
    student = ft.students.SGD(ft.losses.squared)
    ball = ft.examples.Ball(radius=1.0, labels="free", label_bound=1.0)
    print("\n| plan | steps | seconds |\n|---|---|---|")
    with jax.enable_x64(True):
        for w0, target in (((0, 2), (1, 0)), ((0, 4), (2, 0))):
            began = time.perf_counter()
            steps = ft.plan(student, 0.01, w0, target, ball, tol=1e-6).steps
            print(f"| {w0} → {target} | {steps} | {time.perf_counter() - began:.1f} |")
