"""Compiling once, and running under `jit`, `vmap`, `grad` and the user's own loop."""

import dataclasses

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.tree_util import Partial
from numpy.testing import assert_allclose, assert_array_equal
from problems import MINIMAX, RHO, SQUARED, UNIFORM, WORST, cauchy, gaussian, minimax, pseudo_huber

import fuzzy_teach_jax as ft
from fuzzy_teach_jax import Status
from fuzzy_teach_jax.core import hardware
from fuzzy_teach_jax.students import SGD


@pytest.mark.slow
def test_new_numbers_compile_nothing(compilations):
    class Own(ft.rates.Uniform):
        def draw(self, state, t, noise, outcome):
            return super().draw(state, t, noise, outcome)

    def scaled(prediction, label, scale):
        return scale * pseudo_huber(prediction, label)

    for seed, (low, high, radius, scale, dim) in enumerate(
        [
            (0.1, 0.5, np.inf, 1.0, 3),
            (1, 2, 30, 2, 3),
            (np.float64(0.2), jnp.float32(0.3), 90.0, 0.5, 11),
        ]
    ):
        compilations.clear()
        runs = ft.simulate(
            minimax(low, high, radius=radius),
            SGD(Partial(scaled, scale=scale)),
            Own(high, high),
            *gaussian(1000, dim),  # several tiles, so several threads
            key=jax.random.key(seed),
            steps=2,
            tol=seed * 1e-9,
            first_run=seed,
        )
        # The loop is compiled once for all threads, and the set-up once for each dimension.
        assert sum("teach" in name for name in compilations) == (seed == 0)
        shrink = np.median(runs.distance[:, 1] / runs.distance[:, 0])
        assert_allclose(shrink, (high - low) / (high + low), rtol=1e-4)


def test_parts_are_arguments_of_jit_and_never_mix():
    @jax.jit
    @chex.assert_max_traces(n=2)
    def rates_used(teacher, student, rates):
        return ft.simulate(
            teacher, student, rates, [2.0, 1.0], [1.0, 0.0], steps=4, record="full"
        ).rate

    chex.clear_trace_counter()
    for high in np.linspace(0.3, 0.9, 20):
        teacher = minimax(high=high, radius=100 * high)
        assert_array_equal(
            rates_used(teacher, SQUARED, ft.rates.Worst(0.1, high)), np.float32(high)
        )
        assert np.all(rates_used(teacher, SQUARED, ft.rates.Uniform(0.1, high)) < high)


def test_a_user_s_parts_with_the_same_fields_never_mix():
    def process(share):
        class Between(ft.rates.Rates):
            low: float
            high: float

            def draw(self, state, t, noise, outcome):
                return self.low + share * (self.high - self.low), state

        return Between(1.0, 3.0)

    draw = jax.jit(lambda rates: rates.draw(None, 0, 0.5, None)[0])
    assert [draw(process(share)) for share in (0, 0.5, 1)] == [1, 2, 3]


def test_parts_take_tracers_and_placeholders():
    def make(number):
        ray = ft.examples.Ray(number, "free", number)
        student = SGD(ft.losses.Huber(number), noise=number, weight_decay=number)
        return ft.teachers.Minimax(number, 2 * number, ray), student, ft.rates.TwoPoint(number, 9)

    parts = jax.vmap(make)(jnp.array([1.0, 2.0]))
    axes = jax.tree.map(lambda _: 0, parts)  # 0 is no valid radius or rate
    assert_array_equal(jax.vmap(lambda parts: parts[0].high, (axes,))(parts), [2, 4])
    assert "Minimax(low=object, high=object" in repr(jax.tree.map(lambda _: object(), parts))


@pytest.mark.slow
def test_jit_and_vmap_give_the_eager_results(x64):
    """The Cauchy loss has a root for some of these runs and none for the others."""
    w0, target = gaussian(600)
    w0 = target + (w0 - target) / 4

    def final(high, w0, target):
        return ft.simulate(
            minimax(high=high), SGD(cauchy), WORST, w0, target, steps=3
        ).final_distance

    eager = final(0.5, w0, target)
    assert_allclose(jax.jit(final)(0.5, w0, target), eager, rtol=1e-7)
    assert_allclose(jax.vmap(final)(jnp.full(8, 0.5), w0[:8], target[:8]), eager[:8], rtol=1e-7)


@pytest.mark.slow
def test_a_loss_may_close_over_a_traced_value():
    def length(scale):
        student = SGD(lambda p, y: scale * (p - y) ** 2 / 2)
        return ft.simulate(MINIMAX, student, WORST, [2.0], [1.0], steps=1, record="full").x[0, 0]

    assert_allclose(jax.vmap(length)(jnp.array([1.0, 4.0])), [0.3**-0.5, 1.2**-0.5], rtol=1e-5)


@pytest.mark.slow
def test_an_unhashable_object_is_a_loss():
    @dataclasses.dataclass
    class Scaled:
        scale: float

        def __call__(self, prediction, label):
            return self.scale * (prediction - label) ** 2

    assert_allclose(
        ft.simulate(MINIMAX, SGD(Scaled(3.0)), WORST, [2.0], [1.0], steps=1).final_distance,
        RHO,
        rtol=1e-5,
    )


@pytest.mark.slow
def test_a_loss_may_have_only_a_reverse_mode():
    """The root of scale·r²/2 is at ‖x‖ = √(q*/scale)."""

    @jax.custom_vjp
    def half_square(r):
        return r**2 / 2

    half_square.defvjp(lambda r: (half_square(r), r), lambda r, g: (r * g,))

    def length(scale):
        student = SGD(lambda p, y: scale * half_square(p - y))
        return ft.simulate(MINIMAX, student, WORST, [2.0], [1.0], steps=1, record="full").x.sum()

    found = jax.jvp(length, (4.0,), (1.0,))
    assert_allclose(found, 0.3**-0.5 * np.array([1 / 2, -1 / 16]), rtol=1e-5)


@pytest.mark.slow
def test_a_user_s_own_loop_equals_simulate():
    w0, target = gaussian(3)
    parts, key = (MINIMAX, SGD(pseudo_huber), UNIFORM), jax.random.key(7)
    expected = ft.simulate(*parts, w0, target, key=key, steps=6, tol=0.01, record="full")
    state, step = ft.init(*parts, w0[2], target[2], tol=0.01), jax.jit(ft.step)
    for t in range(6):
        state, lesson = step(*parts, state, t, key, 2)
        assert_allclose(lesson.rate, expected.rate[2, t], rtol=1e-6)
        assert_allclose(state.w, expected.weights[2, t + 1], atol=1e-5)
    assert state.status == expected.status[2] == Status.CONVERGED


def test_a_step_past_the_given_rates_does_not_reuse_the_last():
    parts = MINIMAX, SQUARED, ft.rates.Given([0.1, 0.2])
    state, _ = ft.step(*parts, ft.init(*parts, [2.0], [1.0]), 2, jax.random.key(0))
    assert (state.status, state.steps_taken) == (Status.DIVERGED, 0)


@pytest.mark.slow
def test_a_student_at_the_target_stays_there():
    parts = MINIMAX, SGD(lambda p, y: jnp.abs(p - y)), UNIFORM  # JAX gives |r| the slope 1 at 0
    state, lesson = ft.step(*parts, ft.init(*parts, [1.0, 2.0], [1.0, 2.0]), 0, jax.random.key(0))
    assert_array_equal(state.w, [1, 2])
    assert_array_equal(lesson.x, 0)


@pytest.mark.slow
def test_strict_promotion_holds_in_the_worker_threads(x64):
    with jax.numpy_dtype_promotion("strict"):
        runs = ft.simulate(MINIMAX, SGD(cauchy), WORST, *gaussian(1000, dtype=np.float32), steps=1)
    assert runs.dtype == np.float32


@pytest.mark.slow
def test_the_ball_keeps_to_float32_under_strict_promotion(x64):
    parts = ft.teachers.Minimax(0.1, 0.5, ft.examples.Ball()), SGD(cauchy), WORST
    with jax.numpy_dtype_promotion("strict"):
        runs = jax.eval_shape(
            lambda *start: ft.simulate(*parts, *start), *gaussian(dtype=np.float32)
        )
    assert runs.dtype == np.float32


@pytest.mark.slow
def test_the_accelerator_s_tiling_gives_the_same_runs(x64, monkeypatch):
    def run():
        return ft.simulate(MINIMAX, SGD(cauchy), UNIFORM, *gaussian(700), steps=2, record="full")

    expected = run()
    monkeypatch.setattr(hardware, "current", lambda: hardware.GPU)
    chex.assert_trees_all_close(run(), expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(
    ("examples", "reduce"), [(ft.examples.Ray(), False), (ft.examples.Ball(), True)]
)
@pytest.mark.slow
def test_the_search_lowers_for_a_gpu_with_no_rounded_products(examples, reduce):
    def run(w0, target):
        parts = ft.teachers.Minimax(0.1, 0.5, examples), SGD(cauchy), WORST
        return ft.simulate(*parts, w0, target, record="full", reduce=reduce).weights

    program = jax.export.export(jax.jit(run), platforms=["cuda"])(*gaussian()).mlir_module()
    assert "stablehlo.while" in program
    assert "dot_general" not in program


@pytest.mark.skipif(jax.default_backend() == "cpu", reason="needs a GPU")
@pytest.mark.parametrize("loss", [ft.losses.squared, pseudo_huber, cauchy])
@pytest.mark.parametrize("reduce", [True, False])
def test_the_gpu_agrees_with_the_cpu(loss, reduce):
    def run():
        w0, target = gaussian(2000, 256, np.float32)
        parts = minimax(0.01, 0.99), SGD(loss), ft.rates.Uniform(0.01, 0.11)
        return ft.simulate(*parts, w0, target, steps=8, record="full", reduce=reduce)

    on_gpu = run()
    with jax.default_device(jax.devices("cpu")[0]):
        on_cpu = run()
    assert on_gpu.rate.devices() != on_cpu.rate.devices()
    assert_allclose(on_gpu.rate, on_cpu.rate, rtol=2e-7)
    assert_allclose(on_gpu.distance, on_cpu.distance, rtol=1e-5)
