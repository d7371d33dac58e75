"""What a GPU needs of the code, as far as a CPU can show it."""

import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax.extend.core import jaxprs_in_params
from numpy.testing import assert_array_equal
from problems import HIGH, LOW, MINIMAX, SQUARED, UNIFORM, gaussian

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.core import hardware, programs
from fuzzy_teach_jax.core.identity import Identity, identify
from fuzzy_teach_jax.core.precision import full_precision
from fuzzy_teach_jax.examples import rows
from fuzzy_teach_jax.runtime import memory
from fuzzy_teach_jax.runtime.sizes import Sizes
from fuzzy_teach_jax.runtime.tiles import tile_size
from fuzzy_teach_jax.teachers.classroom.directions import main_direction

ADAM = ft.students.Optax(ft.losses.squared, optax.adam(1.0))


def equations(jaxpr):
    for equation in jaxpr.eqns:
        yield equation
        for inner in jaxprs_in_params(equation.params):
            yield from equations(inner)


def choice_from_pool(student, x, y, w):
    teacher = ft.teachers.Minimax(LOW, HIGH, ft.examples.Pool(x, y))
    known = student.in_state(student.init(w))
    return teacher.choose(teacher.init(student, w, -w), known, w, -w, jax.random.key(0))[0].row


def shapes(rows, features):
    sizes = (rows, features), (rows,), (features,)
    return [jax.ShapeDtypeStruct(size, np.float32) for size in sizes]


@pytest.mark.parametrize(("student", "blocks"), [(SQUARED, 30), (ADAM, 3000)], ids=["SGD", "Adam"])
def test_a_gpu_scores_a_large_pool_in_one_block(student, blocks):
    def turns(device):
        with hardware.assumed(device):
            traced = jax.make_jaxpr(lambda *of: choice_from_pool(student, *of))(
                *shapes(60_000, 784)
            )
        found = equations(traced.jaxpr)
        return [one.params["length"] for one in found if one.primitive.name == "scan"]

    assert turns(hardware.CPU) == [blocks]
    assert turns(hardware.GPU) == []


@pytest.mark.parametrize(("student", "tile"), [(SQUARED, 1024), (ADAM, 128)], ids=["SGD", "Adam"])
def test_a_gpu_tries_steps_on_a_large_pool_for_few_runs_at_once(student, tile):
    x = np.broadcast_to(np.float32(1), (60_000, 784))
    teacher = ft.teachers.Minimax(LOW, HIGH, ft.examples.Pool(x, x[:, 0]))
    sizes = Sizes.of(teacher, student, {}, (784,), 64, "summary", reduce=True)
    with hardware.assumed(hardware.GPU):
        assert tile_size(1000, sizes.in_loop) == tile


def test_code_has_one_digest_on_any_device_and_inside_the_library():
    def digest():
        def use(x, y, w):
            return choice_from_pool(SQUARED, x, y, w), x @ w

        return identify(use, *shapes(3000, 2)).digest

    expected = digest()
    with hardware.assumed(hardware.GPU), full_precision():
        assert digest() == expected


@pytest.mark.parametrize("block", [4, 9])
@pytest.mark.parametrize("toward", [-np.inf, np.inf])
def test_the_least_row_is_found_though_its_cost_is_rounded_in_two_ways(block, toward, monkeypatch):
    def least(cost, really=jnp.min):
        is_cost = cost.dtype == np.float16  # and not the places, which are float32
        return jnp.nextafter(really(cost), np.float16(toward)) if is_cost else really(cost)

    monkeypatch.setattr(jnp, "min", least)
    costs = np.array([[5, 2, 7, 2, 3, 4, 2, 8, 9], [np.nan, 6, 7, 8, 4, 1, 5, 1, 3]], np.float16)
    first = jax.vmap(lambda cost: rows.least_row(lambda cost: cost, (cost,), block))
    assert jax.jit(first)(costs).tolist() == [1, 5]


@pytest.mark.parametrize(("device", "batch"), [(hardware.CPU, ()), (hardware.GPU, (3,))])
def test_only_a_gpu_gets_a_batch_of_eigenproblems_which_can_hang_a_cpu(device, batch):
    with hardware.assumed(device):
        traced = jax.make_jaxpr(jax.vmap(main_direction))(np.ones((3, 5, 4), np.float32))
    found = [one for one in equations(traced.jaxpr) if one.primitive.name == "eigh"]
    assert [one.invars[0].aval.shape for one in found] == [(*batch, 4, 4)]


def precision_seen():
    """1 under the highest precision, and 0 under any other."""
    return float(jax.default_matmul_precision.value == "highest")


class Telling(ft.teachers.Teacher):
    def init(self, student, w, target):
        return jnp.float32(precision_seen())

    def choose(self, state, student, w, target, key):
        return ft.examples.Example(w, state + precision_seen()), state


@pytest.mark.parametrize(("chosen", "seen"), [(None, 1), ("bfloat16", 0)])
@pytest.mark.slow("bfloat16")
def test_a_user_s_products_keep_every_bit_unless_the_user_chose_otherwise(chosen, seen):
    parts, problem = (Telling(), SQUARED, UNIFORM), ([2.0], [1.0])
    measures = {"seen": lambda student, w: jnp.float32(precision_seen())}
    with jax.default_matmul_precision(chosen):
        runs = ft.simulate(*parts, *problem, steps=1, record="full", measures=measures)
        _, lesson = ft.step(*parts, ft.init(*parts, *problem), 0, jax.random.key(0))
        assert programs.call_compiled(precision_seen, identity=Identity()) == seen
        assert jax.default_matmul_precision.value == chosen
    assert (runs.y[0], runs.measures["seen"][1], lesson.y) == (2 * seen, seen, 2 * seen)


@pytest.mark.parametrize(("flags", "level"), [("", 0), ("--xla_gpu_autotune_level=4", None)])
def test_a_gpu_s_kernels_are_not_chosen_by_timing(flags, level, monkeypatch):
    given, jit = [], jax.jit

    def noting(function, **settings):
        given.append(settings["compiler_options"] or {})
        return jit(function, **settings)

    def doubled(x):
        return 2 * x

    jnp.zeros(1)  # XLA reads its flags when it starts
    monkeypatch.setenv("XLA_FLAGS", flags)
    monkeypatch.setattr(jax, "jit", noting)
    with hardware.assumed(hardware.GPU):
        assert programs.call_compiled(doubled, 1.0, identity=Identity()) == 2
        # JAX rejects options inside an outer `jit`.
        assert jit(lambda x: programs.call_compiled(doubled, x, identity=Identity()))(1.0) == 2
    assert given[0].get("xla_gpu_autotune_level") == level


WITH_ARRAYS_ON_THE_FIRST_DEVICE = """
import jax
jax.config.update("jax_num_cpu_devices", 2)
import numpy as np
import fuzzy_teach_jax as ft
from fuzzy_teach_jax.core import programs
from fuzzy_teach_jax.runtime import batches

first, second = jax.devices()
x, y, scale = jax.device_put((np.eye(3), np.ones(3), np.float32(0.5)), first)
used = set()

def call_compiled(*arguments, **settings):
    answer = programs.call_compiled(*arguments, **settings)
    used.update(*(leaf.devices() for leaf in jax.tree.leaves(answer)))
    return answer

batches.call_compiled = call_compiled
teacher = ft.teachers.Minimax(0.1, 0.5, ft.examples.Pool(x, y))
student = {"loss": lambda prediction, label: scale * (prediction - label) ** 2}
with jax.default_device(second):
    ft.sweep({"runs": 4, "dim": 3, "steps": 1, "teacher": teacher, "student": student})
assert used == {second}, used
"""


@pytest.mark.slow
def test_a_chunk_runs_on_its_own_device_wherever_the_parts_keep_their_arrays():
    command = [sys.executable, "-c", WITH_ARRAYS_ON_THE_FIRST_DEVICE]
    subprocess.run(command, check=True, env=os.environ | {"JAX_PLATFORMS": "cpu"})


@pytest.fixture
def gpu(monkeypatch):
    """The CPU, which now reports 60 GB as a GPU does. Its `statistics` may be changed."""
    statistics = {"bytes_limit": 60e9, "bytes_in_use": 0}
    monkeypatch.setattr(type(jax.devices()[0]), "memory_stats", lambda _: statistics)
    with hardware.assumed(hardware.GPU):
        yield statistics


def test_the_guard_counts_starts_and_targets_unless_the_device_has_them(gpu):
    w0, target = gaussian(64, 2**14, np.float32)  # 4 MB each
    gpu["bytes_limit"] = 6e6
    with pytest.raises(ValueError, match="GB of memory"):
        ft.simulate(MINIMAX, SQUARED, UNIFORM, w0, target, steps=1)
    w0, target = jax.device_put((w0, target))
    with pytest.raises(ValueError, match="GB of memory"):  # which would be padded to 64 runs
        ft.simulate(MINIMAX, SQUARED, UNIFORM, w0[:33], target[:33], steps=1)
    assert ft.simulate(MINIMAX, SQUARED, UNIFORM, w0, target, steps=1).steps_taken.all()


class Preconditioned(ft.students.Student):
    """Its matrix product makes XLA store the step of every row that is tried."""

    def update(self, state, w, example, rate):
        return w - rate * jnp.tri(len(w)) @ self.gradient(w, example), state


@pytest.mark.slow
def test_blocks_shrink_until_a_step_fits_the_device(gpu, monkeypatch, compilations):
    x, (w0, target) = gaussian(2**13, 128, np.float32)[0], gaussian(2, 128, np.float32, seed=1)
    teacher = ft.teachers.Minimax(LOW, HIGH, ft.examples.Pool(x, x[:, 0]))
    parts, taken = (teacher, Preconditioned(ft.losses.squared), UNIFORM), []

    def noting(*arguments, **settings):
        taken.append(programs.bytes_taken(*arguments, **settings))
        return taken[-1]

    monkeypatch.setattr(memory, "bytes_taken", noting)
    with hardware.assumed(hardware.GPU._replace(block_floats=x.size)):
        expected = ft.simulate(*parts, w0, target, steps=1).row
        gpu["bytes_limit"] = 2 * (whole := taken[-1])
        assert_array_equal(ft.simulate(*parts, w0, target, steps=1).row, expected)
    assert taken[-1] < whole / 2
    assert compilations.count("jit(begin_and_teach)") == 2  # asking XLA compiles nothing more


def test_what_xla_would_allocate_is_checked_before_it_runs(gpu):
    measures = {"large": lambda student, w: jnp.sort(w[0] * jnp.arange(10**7))[5]}
    gpu["bytes_limit"] = 1e7
    with pytest.raises(ValueError, match="GB of memory"):
        ft.simulate(MINIMAX, SQUARED, UNIFORM, [2.0], [1.0], steps=0, measures=measures)
