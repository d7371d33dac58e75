from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import (
    MINIMAX,
    SQUARED,
    UNIFORM,
    WORST,
    cauchy,
    gaussian,
    minimax,
    one_of,
    pseudo_huber,
)

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.students import SGD, Example

pytestmark = pytest.mark.usefixtures("x64")


def sigmoid_squared(score, label):
    return (jax.nn.sigmoid(score) - jax.nn.sigmoid(label)) ** 2 / 2


def searched(loss):
    return SGD(one_of((pseudo_huber, cauchy, sigmoid_squared), loss))


SETTINGS = {
    "squared": (minimax(radius=1.5), SQUARED, UNIFORM),
    "a root": (MINIMAX, searched(pseudo_huber), WORST),
    "a limit": (MINIMAX, searched(cauchy), WORST),
    "a peak": (MINIMAX, searched(sigmoid_squared), WORST),
    "a jump": (minimax(labels="either"), SGD(ft.losses.hinge), UNIFORM),
    "stalls": (MINIMAX, SGD(ft.losses.hinge), UNIFORM),
    "diverges": (ft.teachers.Omniscient(0.01), SQUARED, UNIFORM),
}


@pytest.mark.parametrize("parts", SETTINGS.values(), ids=SETTINGS)
@pytest.mark.slow(but=["a jump", "squared"])
def test_the_reduced_and_full_paths_agree(parts):
    w0, target = gaussian(dim=9)
    reduced, full = (
        ft.simulate(*parts, w0, target, steps=8, tol=1e-3, record="full", reduce=reduce)
        for reduce in (True, False)
    )
    assert_array_equal(reduced.weights[:, 0], w0)
    for ours, theirs in zip(jax.tree.leaves(reduced), jax.tree.leaves(full), strict=True):
        assert_allclose(ours, theirs, rtol=1e-5, atol=1e-8)


@pytest.mark.slow
def test_a_record_replays_in_plain_numpy():
    w, target = gaussian(dim=9)
    runs = ft.simulate(*SETTINGS["a root"], w, target, steps=8, record="full")
    runs = jax.tree.map(np.asarray, runs)
    for t in range(8):
        residual = np.sum(w * runs.x[:, t], axis=1) - runs.y[:, t]
        w = w - (runs.rate[:, t] * residual / np.hypot(1, residual))[:, None] * runs.x[:, t]
        assert_allclose(runs.weights[:, t + 1], w, atol=1e-12)
        assert_allclose(runs.distance[:, t + 1], np.linalg.norm(w - target, axis=1), atol=1e-12)


class ByCoordinate(ft.teachers.Teacher):
    """Keeps a count as its state, and shows each unit vector in turn."""

    def init(self, student, w, target):
        return jnp.int32(0)

    def choose(self, state, student, w, target, key):
        return Example(jax.nn.one_hot(state, len(w), dtype=w.dtype), target[state]), state + 1


def test_a_user_s_teacher_sees_the_full_vectors():
    w0, target = gaussian(dim=4)
    runs = ft.simulate(ByCoordinate(), SQUARED, ft.rates.Constant(1), w0, target, steps=6, tol=1e-9)
    assert_array_equal(runs.steps_to_tol, 4)


@pytest.mark.slow
def test_a_subclass_does_not_inherit_the_reduction():
    class Forgetful(SGD):
        def update(self, state, w, example, rate):
            return w.at[0].set(0), state

    class Sideways(ft.examples.Ray):
        def best(self, state, forecast, solver, key):
            return Example(jnp.zeros_like(forecast.w).at[0].set(1), 0.0), state

    one = ft.rates.Constant(1)
    for teacher, student in [
        (MINIMAX, Forgetful(ft.losses.squared)),
        (ft.teachers.Minimax(0.1, 0.5, Sideways()), SQUARED),
    ]:
        runs = ft.simulate(teacher, student, one, [3.0, 4.0], [0.0, 1.0], steps=1, record="full")
        assert_array_equal(runs.weights[1], [0, 4])


def test_a_part_that_declares_it_is_reduced():
    seen = []

    class Halving(ft.teachers.Teacher):
        reducible: ClassVar[bool] = True

        def choose(self, state, student, w, target, key):
            seen.append(w.shape)
            x = (w - target) / jnp.linalg.norm(w - target)
            return Example(x, jnp.sum(target * x)), state

    runs = ft.simulate(Halving(), SQUARED, ft.rates.Constant(0.5), [3.0, 5.0], [0.0, 1.0], steps=2)
    assert set(seen) == {(1,)}
    assert_allclose(runs.distance, [5, 2.5, 1.25])
