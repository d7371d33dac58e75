"""A user's function is what it traces to: a change gives the new answer, an equal one is free."""

import argparse
import collections
import dataclasses
import functools
import gc
import json
import os
import pickle
import weakref
from types import ModuleType

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax.tree_util import Partial
from numpy.testing import assert_allclose
from problems import MINIMAX, cauchy

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.core import programs
from fuzzy_teach_jax.core.forms import _skeleton
from fuzzy_teach_jax.core.identity import identify
from fuzzy_teach_jax.students import SGD
from fuzzy_teach_jax.sweeps.job import Job
from fuzzy_teach_jax.sweeps.plan import make_plan
from fuzzy_teach_jax.sweeps.shipping import packed

UNIT, TENTH = ft.teachers.FixedScale(1.0), ft.rates.Constant(0.1)
SQUARED = SGD(ft.losses.squared)
ONE_STEP = {"steps": 1, "runs": 1, "start": [1, 0], "target": [0, 0], "rates": {"rate": 0.1}}
ONE_STEP["teacher"] = {"kind": "fixed_scale", "gamma": 1.0}
K = 1.0


def left(teacher=UNIT, student=SQUARED, rates=TENTH, **options):
    """x = δ has length 1, so the loss k·r²/2 leaves the distance 1 − 0.1·k."""
    runs = ft.simulate(teacher, student, rates, [1.0, 0.0], [0.0, 0.0], steps=1, **options)
    return runs.final_measures["it"] if options else runs.final_distance


def reading(read):
    return lambda prediction, label: read() * (prediction - label) ** 2 / 2


def held_by(holder, read, write=None):
    """A loss that reads k from `holder`, and the function that sets k."""
    return reading(lambda: read(holder)), lambda k: (write or set_k)(holder, k)


def set_k(holder, k):
    holder.k = k


def set_item(key):
    return lambda holder, k: holder.__setitem__(key, k)


@dataclasses.dataclass
class Scaled:
    k: float

    def __call__(self, prediction, label):
        return self.k * (prediction - label) ** 2 / 2


class Slotted:
    __slots__ = ("k",)


def in_a_callable(folder, patch):
    return (loss := Scaled(1.0)), functools.partial(set_k, loss)


def in_a_leaf(folder, patch):
    def loss(prediction, label, arguments):
        return arguments.k * (prediction - label) ** 2 / 2

    arguments = argparse.Namespace()
    return Partial(loss, arguments=arguments), functools.partial(set_k, arguments)


def in_a_helper(folder, patch):
    module = ModuleType("helpers")
    return reading(lambda: module.scale()), lambda k: setattr(module, "scale", lambda: k)


def in_its_derivative(rule):
    def make(folder, patch):
        half_square, holder = rule(lambda r: r**2 / 2), Slotted()
        if rule is jax.custom_jvp:
            half_square.defjvps(lambda change, _, r: holder.k * r * change)
        else:
            half_square.defvjp(lambda r: (r**2 / 2, r), lambda r, pull: (holder.k * r * pull,))
        return lambda p, y: half_square(p - y), functools.partial(set_k, holder)

    return make


def inside(construct):
    """JAX itself caches the trace of a function that is passed to one of these."""

    def make(folder, patch):
        def half_square(r):
            return holder.k * r**2 / 2

        holder = Slotted()
        wrapped = construct(half_square)
        return lambda p, y: wrapped(p - y), functools.partial(set_k, holder)

    return make


def looped(function):
    def body(_, r):
        return function(r)

    return lambda r: jax.lax.fori_loop(0, 1, body, r)


WAYS = {
    "jit": inside(jax.jit),
    "cond": inside(lambda f: lambda r: jax.lax.cond(r < 9, f, jnp.abs, r)),
    "a loop": inside(looped),
    "piecewise": inside(lambda f: lambda r: jnp.piecewise(r, [r < 9], [f, 0])),
    "checkpoint": inside(jax.checkpoint),
    "a global": lambda folder, patch: (
        reading(lambda: K),
        lambda k: patch.setitem(globals(), "K", k),
    ),
    "argparse": lambda *_: held_by(argparse.Namespace(), lambda it: it.k),
    "slots": lambda *_: held_by(Slotted(), lambda it: it.k),
    "a class": lambda *_: held_by(type("Settings", (), {}), lambda it: it.k),
    "a deque": lambda *_: held_by(collections.deque([0.0]), lambda it: it[0], set_item(0)),
    "an array": lambda *_: held_by(np.zeros(2), lambda it: jnp.sum(it), set_item(1)),
    "a table": lambda *_: held_by(pd.Series({"k": 0.0}), lambda it: float(it.k), set_item("k")),
    "the environment": lambda folder, patch: (
        reading(lambda: float(os.environ["LOSS_SCALE"])),
        lambda k: patch.setenv("LOSS_SCALE", str(k)),
    ),
    "a file": lambda folder, patch: held_by(
        folder / "k.txt", lambda it: float(it.read_text()), lambda it, k: it.write_text(str(k))
    ),
    "a callable": in_a_callable,
    "a leaf": in_a_leaf,
    "a helper": in_a_helper,
    "custom_jvp": in_its_derivative(jax.custom_jvp),
    "custom_vjp": in_its_derivative(jax.custom_vjp),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.slow
def test_a_change_to_what_a_loss_reads_gives_the_new_answer_and_another_sweep(
    way, tmp_path, monkeypatch
):
    loss, change = WAYS[way](tmp_path, monkeypatch)
    student, config, out = SGD(loss), ONE_STEP | {"student": {"loss": loss}}, tmp_path / "out"
    change(1.0)
    assert_allclose(left(student=student), 0.9, rtol=1e-6)
    assert_allclose(ft.sweep(config, out)["final_distance"], 0.9, rtol=1e-6)
    change(3.0)
    assert_allclose(left(student=student), 0.7, rtol=1e-6)
    assert_allclose(ft.sweep(config)["final_distance"], 0.7, rtol=1e-6)
    with pytest.raises(ValueError, match="the loss has changed"):
        ft.sweep(config, out)
    change(1.0)
    assert_allclose(ft.sweep(config, out)["final_distance"], 0.9, rtol=1e-6)


AT_IMPORT = """
import json, pathlib, jax, numpy as np
import fuzzy_teach_jax as ft
K = json.loads(pathlib.Path(__file__).with_name("params.json").read_text())["k"]
def loss(p, y): return K * (p - y) ** 2 / 2
bound = jax.tree_util.Partial(lambda p, y, k: k * (p - y) ** 2 / 2, k=K)
ready = ft.rates.Constant(K / 10)
def rows(): return K * np.eye(2), np.ones(2)
def start(): return ft.sweeps.points.Normal(scale=K)
point = ft.sweeps.points.Values([K, 0.0])
class Told(ft.teachers.FixedScale):
    low, high = 0.1, K
told = Told(1.0)
"""


@pytest.mark.parametrize(
    "line",
    [
        'student.loss = "mine.py:loss"',
        'student.loss = "mine.py:bound"',
        'rates = "mine.py:ready"',
        'data = "mine.py:rows"',
        'start = "mine.py:start"',
        'start = "mine.py:point"',
        'teacher = "mine.py:told"',
    ],
)
@pytest.mark.slow(but=["student.loss"])
def test_an_edit_of_a_file_that_is_read_at_import_refuses_an_unfinished_sweep(line, tmp_path):
    def interrupt(saved, total):
        if saved:
            raise KeyboardInterrupt

    (tmp_path / "mine.py").write_text(AT_IMPORT)
    others = 'teacher = { kind = "fixed_scale", gamma = 1.0 }\n' * ("teacher" not in line)
    others += "rates = { rate = 0.1 }" * (not line.startswith(("rates", "teacher")))
    config = tmp_path / "sweep.toml"
    config.write_text(f"runs = 2\nsteps = 0\ndim = 2\ntarget = [0, 0]\n{line}\n{others}")
    (params := tmp_path / "params.json").write_text(json.dumps({"k": 1.0}))
    with pytest.raises(KeyboardInterrupt):
        ft.sweep(config, tmp_path / "out", chunk_runs=1, progress=interrupt)
    params.write_text(json.dumps({"k": 3.0}))
    with pytest.raises(ValueError, match=r"not finished .* has changed"):
        ft.sweep(config, tmp_path / "out")
    params.write_text(json.dumps({"k": 1.0, "unused": 2}))
    assert ft.sweep(config, tmp_path / "out").sizes["run"] == 2


class Stretching(ft.teachers.Teacher):
    def choose(self, state, student, w, target, key):
        return ft.examples.Example(K**0.5 * (w - target), 0.0), state


class Hasty(ft.students.Student):
    def update(self, state, w, example, rate):
        return w - K * rate * self.gradient(w, example), state


class Raised(ft.rates.Rates):
    def draw(self, state, t, noise, outcome):
        return 0.1 * K, state


class Capped(ft.teachers.Searching):
    @property
    def score(self):
        return ft.solvers.WorstCase(0.01, 0.02, cap=K)


OTHER_PARTS = {
    "score": {"teacher": Capped()},
    "teacher": {"teacher": Stretching()},
    "student": {"student": Hasty(ft.losses.squared)},
    "rates": {"rates": Raised()},
    "activation": {"student": SGD(ft.losses.squared, lambda z: K**0.5 * z)},
    "schedule": {"student": ft.students.Optax(ft.losses.squared, optax.sgd(lambda t: K))},
}


@pytest.mark.parametrize("role", OTHER_PARTS)
@pytest.mark.slow(but=["score"])
def test_a_change_in_any_other_part_gives_the_new_answer_and_another_sweep(
    role, tmp_path, monkeypatch
):
    config = ONE_STEP | {"steps": 0} | OTHER_PARTS[role]
    assert_allclose(left(**OTHER_PARTS[role]), 0.9, rtol=1e-6)
    ft.sweep(config, tmp_path)
    monkeypatch.setitem(globals(), "K", 3.0)
    assert_allclose(left(**OTHER_PARTS[role]), 0.7, rtol=1e-6)
    with pytest.raises(ValueError, match="has changed"):
        ft.sweep(config, tmp_path)


def test_a_changed_measure_is_followed_and_measures_do_not_swap(monkeypatch):
    first, second = (lambda _, w: K * w[0]), (lambda _, w: w[0] + 1)
    assert_allclose(left(measures={"it": first, "other": second}), 0.9, rtol=1e-6)
    assert_allclose(left(measures={"it": second, "other": first}), 1.9, rtol=1e-6)
    monkeypatch.setitem(globals(), "K", 3.0)
    assert_allclose(left(measures={"it": first, "other": second}), 2.7, rtol=1e-6)


class Eager(ft.online.Perceptron):
    def update(self, state, x, y, key):
        return state + K * y * x


@pytest.mark.slow
def test_the_other_entry_points_follow_a_change(monkeypatch, tmp_path):
    student, one = SGD(lambda p, y: (p - K * y) ** 2 / 2), np.ones((1, 1))
    game = {"experiment": "mistakes", "learner": Eager(), "dim": 4, "margin": 0.5, "runs": 1}
    ft.sweep(game, tmp_path)
    for k in (1.0, 3.0):
        monkeypatch.setitem(globals(), "K", k)
        assert_allclose(student.slope(jnp.zeros(()), 1.0), -k)
        assert_allclose(ft.data.fit(student, one, one[0]), [k], rtol=1e-6)
        assert_allclose(ft.online.fit(Eager(), one, one[0]).weights, [k])
    with pytest.raises(ValueError, match="the learner has changed"):
        ft.sweep(game, tmp_path)


@pytest.mark.slow
def test_the_survey_follows_a_change():
    """The highest gain lies at the jump, r = k. So q = k²/‖δ‖², and ‖δ‖ = 10 falls by η·k²/10."""
    holder = Slotted()
    student = SGD(lambda p, y: jnp.minimum((p - y) ** 2, holder.k**2) / 2)
    for holder.k in (1.0, 3.0):
        runs = ft.simulate(ft.teachers.Minimax(0.1, 0.5), student, TENTH, [10.0], [0.0], steps=1)
        assert_allclose(10 - runs.final_distance, holder.k**2 / 100, rtol=1e-3)


def test_a_loss_with_a_callback_is_never_taken_for_another(tmp_path, caplog):
    def loss_with(k):
        def loss(p, y):
            scale = jax.pure_callback(lambda: np.float32(k), jax.ShapeDtypeStruct((), p.dtype))
            return scale * (p - y) ** 2 / 2

        return loss

    assert_allclose([left(student=SGD(loss_with(k))) for k in (1, 3)], [0.9, 0.7], rtol=1e-6)
    for _ in range(2):
        ft.sweep(ONE_STEP | {"steps": 0, "student": {"loss": loss_with(1)}}, tmp_path)
    assert "no telling whether these have changed: the loss" in caplog.text


def test_two_losses_cannot_change_places_on_an_axis(tmp_path):
    losses = [Scaled(1.0), Scaled(3.0)]
    ft.sweep(ONE_STEP | {"student": {"loss": losses}}, tmp_path)
    with pytest.raises(ValueError, match="the loss has changed"):
        ft.sweep(ONE_STEP | {"student": {"loss": losses[::-1]}}, tmp_path)


def test_the_order_of_the_axes_does_not_change_the_digests():
    axes = {"loss": ["squared", Scaled(1.0)], "weight_decay": [0.1, 0.2]}
    first, second = (
        make_plan(ONE_STEP | {"student": dict(order(axes.items()))}) for order in (iter, reversed)
    )
    assert [axis.name for axis in first.axes] == [axis.name for axis in second.axes][::-1]
    assert first.digests == second.digests


def test_a_config_of_built_in_parts_depends_on_no_trace():
    student = {"kind": "optax", "transform": "adam", "activation": "relu"}
    assert not make_plan(ONE_STEP | {"student": student}).digests


def test_callables_that_hold_arrays_are_told_apart():
    @dataclasses.dataclass
    class First:
        scales: np.ndarray

        def __call__(self, prediction, label):
            return float(self.scales[0]) * (prediction - label) ** 2 / 2

    students = [SGD(First(np.array([k, 9.0]))) for k in (1, 3)]
    assert_allclose([left(student=student) for student in students], [0.9, 0.7], rtol=1e-6)


def test_a_closed_over_array_has_the_precision_of_each_cell():
    scale = np.array([1 + 1e-9, 0])
    student = {"loss": lambda p, y: jnp.sum(scale * (p - y) ** 2) / 2}
    found = ft.sweep(ONE_STEP | {"student": student, "precision": ["float32", "float64"]})
    assert_allclose(found["final_distance"][0], 0.9, rtol=1e-6)
    assert_allclose(found["final_distance"][1], 0.9 - 1e-10, rtol=1e-14)


def test_a_student_may_read_the_row(monkeypatch):
    class Weighted(ft.students.Student):
        def update(self, state, w, example, rate):
            return w - rate * jnp.array([K])[example.row].sum() * self.gradient(w, example), state

    teacher = ft.teachers.Random(ft.examples.Pool([[1.0, 0.0]], [0.0]))
    for k in (1.0, 3.0):
        monkeypatch.setitem(globals(), "K", k)
        assert_allclose(left(teacher, Weighted(ft.losses.squared)), 1 - k / 10, rtol=1e-6)


def test_each_measure_keeps_its_own_callback():
    logs = [], []
    for log in logs:
        left(measures={"it": lambda _, w, log=log: jax.debug.callback(log.append, w) or w[0]})
    jax.effects_barrier()
    assert len(logs[0]) == len(logs[1]) > 0


def test_a_worker_gets_a_loss_with_its_own_derivative():
    loss, change = in_its_derivative(jax.custom_vjp)(None, None)
    change(3.0)
    plan = make_plan(ONE_STEP | {"student": {"loss": loss}})
    (cell,) = pickle.loads(packed(Job(plan, []))).plan.cells
    assert jax.grad(cell.student.loss)(1.0, 0.0) == 3


def test_code_that_changes_before_it_compiles_stops_the_sweep():
    loss = Scaled(1.0)
    with pytest.raises(ValueError, match="the loss no longer computes what it did"):
        ft.sweep(ONE_STEP | {"student": {"loss": loss}}, progress=lambda *_: set_k(loss, 3.0))


def test_an_equal_function_compiles_nothing_and_the_user_s_own_code_is_kept(compilations):
    def call(k):
        config = ONE_STEP | {"student": {"loss": reading(lambda: k)}}
        return left(student=SGD(Scaled(k))), ft.sweep(config), own(1.0)

    own = jax.jit(lambda x: x + 1)
    call(1.0), call(1.25)
    assert compilations
    compilations.clear()
    call(1.0), call(1.25)
    assert not compilations


def test_a_step_outside_jit_compiles_once_and_follows_a_change(compilations):
    parts = UNIT, SGD(loss := Scaled(1.0)), TENTH
    state, counts = ft.init(*parts, [1.0], [0.0]), []
    for t, loss.k in enumerate([1.0, 1.0, 3.0]):
        state, _ = ft.step(*parts, state, t, jax.random.key(0))
        counts.append(compilations.count("jit(_step)"))
    assert counts == [1, 1, 2]
    assert_allclose(state.distance, 0.9 * (1 - 0.1 * 0.9**2) * (1 - 0.3 * 0.8271**2), rtol=1e-6)


def test_a_step_outside_jit_compiles_its_search_once_beside_a_user_s_class(compilations):
    class InPython(ft.rates.Rates):
        def draw(self, state, t, noise, outcome):
            return [0.1, 0.5][int(t)], state

    parts = ft.teachers.Minimax(0.1, 0.5), SQUARED, InPython()
    state = ft.init(*parts, [9.0], [0.0])
    for t in range(2):
        state, _ = ft.step(*parts, state, t, jax.random.key(0))
    assert compilations.count("jit(next_example)") == 1
    assert_allclose(state.distance, 4, rtol=1e-6)


@pytest.mark.slow
def test_old_programs_and_their_functions_are_freed(monkeypatch):
    def executables():
        gc.collect()
        return len(jax.devices()[0].client.live_executables())

    monkeypatch.setattr(programs, "PROGRAMS", programs.MostRecent(3))
    counts, losses = [], []
    for k in range(1, 5):
        loss = reading(lambda k=k: k / 8)
        losses.append(weakref.ref(loss))
        assert_allclose(left(student=SGD(loss)), 1 - k / 80, rtol=1e-6)
        counts.append(executables())
    assert max(counts[2:]) <= counts[1]
    _skeleton.cache_clear()
    gc.collect()
    assert losses[0]() is None


@pytest.mark.slow
def test_a_call_leaves_no_part_alive():
    def searches():
        gc.collect()
        return sum(type(one) is ft.solvers.Search for one in gc.get_objects())

    parts = MINIMAX, SGD(cauchy), TENTH
    counts = [(ft.simulate(*parts, [3.0], [1.0], steps=0), searches())[1] for _ in range(3)]
    assert counts[2] <= counts[0]


OPERATIONS = [jnp.sin, jnp.cos, jnp.abs, jax.nn.relu, lambda v: v**2, lambda v: v**3, jnp.flip]
OPERATIONS += [lambda v: v * 2, lambda v: v * 2.0000002, lambda v: v + np.array([0.0, 1.0])]
OPERATIONS += [lambda v: v + np.array([1.0, 0.0]), lambda v: jax.lax.map(jnp.sin, v)]
chains = st.lists(st.sampled_from(OPERATIONS), max_size=3)


@given(first=chains, second=chains)
def test_chains_of_operations_have_one_identity_only_if_they_are_the_same(first, second):
    def digest(chain):
        def use(v):
            return functools.reduce(lambda v, operation: operation(v), chain, v)

        return identify(use, np.zeros(2, np.float32)).digest

    assert digest(first) == digest(list(first))
    assert (digest(first) == digest(second)) == (first == second)


def test_a_check_by_equinox_does_not_count_as_a_callback():
    assert not identify(lambda v: eqx.error_if(v, v < 0, "negative"), 1.0).callbacks
