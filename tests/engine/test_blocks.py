"""A GPU's blocks of steps, run on this machine's device, against a CPU's."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.bench.workloads import WORKLOADS
from fuzzy_teach_jax.core import hardware
from fuzzy_teach_jax.engine.blocks import Blocks, Shortcut

RUNS = 40
W0, TARGET = np.random.default_rng(0).standard_normal((2, RUNS, 3))


@pytest.fixture
def on_both(monkeypatch):
    def run(work):
        answers = []
        for device in (hardware.CPU, hardware.GPU):
            monkeypatch.setattr(hardware, "current", lambda device=device: device)
            answers.append(work())
        return answers

    return run


@pytest.mark.parametrize("steps", [0, 1, 79, 80, 83, 211])
@pytest.mark.parametrize("device", [hardware.CPU, hardware.GPU], ids=["CPU", "GPU"])
def test_each_step_is_taken_once_and_a_failed_shortcut_is_mended(steps, device):
    wrong_at = np.array([-1, 0, 40, 81, steps - 1])

    def step(state, t):
        total = state[0] + t + 1
        return (total, state[1]), total

    def quick(state, t):
        total = state[0] + jnp.where(t == wrong_at, -1000, t + 1)
        return (total, state[1] | (t == wrong_at)), total

    shortcut = None if device.is_cpu else Shortcut(quick, lambda before, after: after[1])
    blocks = Blocks(step, shortcut, lambda _: jnp.bool_(True), steps, device)
    first = jnp.zeros(5, jnp.int32), jnp.zeros(5, bool)
    for differentiable in (False, True):
        (last, _), sums = blocks.run(first, lambda state: state[0], differentiable)
        assert_array_equal(sums.T, np.tile(np.arange(steps + 1).cumsum(), (5, 1)))
        assert_array_equal(last, steps * (steps + 1) // 2)


@pytest.mark.parametrize("records", [True, False])
@pytest.mark.parametrize("device", [hardware.CPU, hardware.GPU], ids=["CPU", "GPU"])
def test_the_loop_ends_with_the_block_in_which_the_runs_stop(device, records):
    def record(state):
        return {"count": state} if records else {}

    def step(state, t):
        return state + 1, record(state + 1)

    blocks = Blocks(step, None, lambda state: state[0] < 50, 400, device)
    last, found = blocks.run(jnp.zeros(3, jnp.int32), record, differentiable=False)
    end = 64 if device.is_cpu else 80
    assert_array_equal(last, end)
    if records:
        assert_array_equal(found["count"][:, 0], np.minimum(np.arange(401), end))


def test_a_gpu_s_block_has_at_least_40_steps_whatever_their_number():
    lengths = [Blocks(None, None, None, steps, hardware.GPU).length for steps in range(40, 3000)]
    assert (min(lengths), max(lengths)) == (40, 79)


@pytest.mark.slow
def test_the_quick_step_has_no_conditional_and_no_loop(monkeypatch):
    monkeypatch.setattr(hardware, "current", lambda: hardware.GPU)
    student = WORKLOADS["B"].student
    teacher = ft.teachers.Minimax(0.1, 0.5).prepared_for(student, np.dtype(np.float32), 10**6)
    teacher = teacher.without_branches()

    def choose(w, target):
        return teacher.choose(teacher.init(student, w, target), student, w, target, None)

    program = jax.jit(jax.vmap(choose)).lower(W0[:, :1], TARGET[:, :1]).compile().as_text()
    assert " gather(" in program
    assert not re.search(r" (while|conditional)\(", program)


@pytest.mark.slow
def test_only_a_teacher_that_cannot_lose_the_mark_drops_its_branches():
    class OwnSearch(ft.solvers.Search):
        def best_on(self, line, start, wanted):
            return super().best_on(line, start, wanted)

    class OwnRay(ft.examples.Ray):
        def best(self, state, forecast, solver, key):
            return super().best(state, forecast, solver, key)[0], state

    def drops(**parts):
        teacher = ft.teachers.Minimax(0.1, 0.5, **parts)
        prepared = teacher.prepared_for(WORKLOADS["B"].student, np.dtype(np.float32), 10**6)
        return prepared.without_branches() is not None

    assert drops()
    assert not drops(solver=OwnSearch())
    assert not drops(solver=ft.solvers.Search(drift=0))
    assert not drops(examples=OwnRay())


def kinked(prediction, label):
    """Its gain has a kink at its top, which a parabola cannot polish, unless a root comes first."""
    r = jnp.abs(prediction - label)
    return jnp.where(r < 1, r**2 / 2, 1 - 0.5 / jnp.maximum(r, 1) ** 2) + 0.02 * jnp.sin(9 * r) ** 2


@pytest.mark.slow
def test_runs_that_need_a_slow_method_get_it_on_a_gpu(x64, on_both):
    teacher, student = ft.teachers.Minimax(0.1, 0.5), ft.students.SGD(kinked)
    w0 = TARGET + (W0 - TARGET) * np.geomspace(0.05, 3, RUNS)[:, None]
    quick = teacher.prepared_for(student, np.dtype(float), 10**6).without_branches()

    def gives_up(w, target):
        return quick.choose(quick.init(student, w, target), student, w, target, None)[1].unresolved

    assert 0 < jax.jit(jax.vmap(gives_up))(w0, TARGET).sum() < RUNS
    parts = teacher, student, ft.rates.Uniform(0.1, 0.5)
    cpu, gpu = on_both(lambda: ft.simulate(*parts, w0, TARGET, steps=83, tol=1e-4, record="full"))
    assert_array_equal(gpu.status, cpu.status)
    assert_array_equal(gpu.steps_taken, cpu.steps_taken)
    assert_array_equal(gpu.unresolved, cpu.unresolved)
    assert_allclose(gpu.distance, cpu.distance, rtol=1e-6)
    assert_allclose(gpu.weights, cpu.weights, rtol=1e-6, atol=1e-9)


@pytest.mark.slow
def test_a_noisy_teacher_who_gives_up_does_not_end_the_run(on_both):
    """It then shows x = 0, at which this loss has no slope."""

    def singular(prediction, label):
        return kinked(prediction, label) + 1e-6 * jnp.sqrt(jnp.abs(prediction))

    teacher = ft.teachers.Minimax(0.1, 0.4, ft.examples.Ray(4), noise=0.001)
    parts = teacher, ft.students.SGD(singular), ft.rates.Uniform(0.1, 0.4)
    cpu, gpu = on_both(lambda: ft.simulate(*parts, 3 * W0, TARGET, steps=7, record="summary"))
    assert_array_equal(cpu.status, ft.Status.RUNNING)
    assert_array_equal(gpu.status, ft.Status.RUNNING)


@pytest.mark.slow
def test_a_block_that_reaches_past_the_end_changes_no_result_or_gradient(x64, on_both):
    rates = np.random.default_rng(1).uniform(0.01, 0.05, (RUNS, 83))

    def distances(high):
        parts = ft.teachers.Minimax(0.01, high), ft.students.SGD(ft.losses.squared)
        return ft.simulate(*parts, ft.rates.Given(rates), W0, TARGET, steps=83).final_distance

    def closed_form(high):
        return np.linalg.norm(W0 - TARGET, axis=1) * jnp.prod(1 - 2 * rates / (0.01 + high), 1)

    def slope_of(function):
        return jax.grad(lambda high: function(high).sum())(0.9)

    for found, slope in on_both(lambda: (distances(0.9), slope_of(distances))):
        assert_allclose(found, closed_form(0.9), rtol=1e-10)
        assert_allclose(slope, slope_of(closed_form), rtol=1e-9)
