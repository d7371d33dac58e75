import brute_force
import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import HIGH, LOW, RHO, SQUARED, UNIFORM, as_numpy, gaussian, scattered, student_among

import fuzzy_teach_jax as ft
from fuzzy_teach_jax import Status
from fuzzy_teach_jax.examples import Ball, Ray
from fuzzy_teach_jax.students import SGD

pytestmark = pytest.mark.usefixtures("x64")

HINGE = SGD(ft.losses.hinge)
CASES = {
    **{
        name: brute_force.AWKWARD[name]
        for name in ("peak, then flat", "jump down to flat", "sigmoid student")
    },
    "relu student": brute_force.Case(
        brute_force.AWKWARD["sigmoid student"].loss,
        lambda z, y: (np.maximum(z, 0) - y) * (z > 0),
        activation=jax.nn.relu,
        predict=lambda z: np.maximum(z, 0),
    ),
    "logistic, true sign": brute_force.AWKWARD["logistic, true sign"],
    "hinge, true sign": brute_force.AWKWARD["hinge, either label"]._replace(labels="sign"),
    "hinge, either label": brute_force.AWKWARD["hinge, either label"],
}


def student_for(name):
    case = CASES[name]
    if name.startswith("hinge"):
        return HINGE
    if case.labels != "value":
        return SGD(case.loss)
    return student_among((one for one in CASES.values() if one.labels == "value"), case)


def teach(examples, student, w0, target, steps=1, **options):
    teacher = ft.teachers.Minimax(LOW, HIGH, examples)
    return as_numpy(
        ft.simulate(teacher, student, UNIFORM, w0, target, steps=steps, record="full", **options)
    )


@pytest.mark.parametrize(
    ("name", "dtype", "slack"),
    [(name, np.float64, 1e-6) for name in CASES]
    + [(name, np.float32, 1e-3) for name in CASES if not name.startswith("logistic")],
)
@pytest.mark.slow(but=["hinge, true sign-float64"])
def test_the_ball_is_as_good_as_brute_force_and_never_worse_than_the_ray(name, dtype, slack):
    case, points = CASES[name], scattered(5, seed=2)
    w0, target = np.vstack(points), np.vstack(points[::-1])
    gains = []
    for radius in (2.0, 30.0):
        runs = teach(Ball(radius, case.labels), student_for(name), w0.astype(dtype), target)
        assert np.linalg.norm(runs.x, axis=-1).max() <= radius * (1 + 1e-6)
        for w, goal, x, y, factor in zip(w0, target, runs.x, runs.y, runs.factor, strict=True):
            found = brute_force.replayed_factor(case, w, goal, x[0], y[0], LOW, HIGH)
            in_ball = brute_force.best_factor_in_ball(case, w, goal, LOW, HIGH, radius)
            on_ray = brute_force.best_factor(case, w, goal, LOW, HIGH, radius)
            best = min(in_ball, on_ray)
            assert found <= best + slack * (1 - best) + 1e-12, (radius, w, goal)
            assert_allclose(factor[0], found, atol=slack)
            if case.labels == "sign" and x.any():
                assert y[0] == np.sign(goal.astype(float) @ x[0].astype(float))
            gains.append((1 - found) > 1.1 * (1 - on_ray) + 1e-6)
    if "flat" not in name:  # for a loss of the residual, the ray may well be best
        assert any(gains)


@given(log_angle=st.floats(-5, 0), log_distance=st.floats(-3, 3), log_scale=st.floats(-3, 3))
@pytest.mark.slow
def test_it_moves_where_the_ray_stalls_however_narrow_the_way(log_angle, log_distance, log_scale):
    """With true signs only the part of δ at right angles to w* can be taught."""
    angle, distance, scale = 10**log_angle, 10 ** (log_distance + log_scale), 10**log_scale
    target = np.array([scale, 0, 0])
    w0 = target + distance * np.array([np.cos(angle), 0.6 * np.sin(angle), 0.8 * np.sin(angle)])
    assert teach(Ray(), HINGE, w0, target).status == Status.STALLED
    runs = teach(Ball(), HINGE, w0, target)
    assert runs.y[0] == np.sign(runs.x[0] @ target)
    gradient = -runs.y[0] * runs.x[0]
    kept = [
        np.linalg.norm(w0[1:] - rate * gradient[1:]) / np.linalg.norm(w0[1:])
        for rate in (LOW, HIGH)
    ]
    assert_allclose(kept, RHO, rtol=1e-3)


@pytest.mark.parametrize("w0", [[2.0, 4.0, 6.0], [0.1 * 13, 0.2 * 13, 0.3 * 13]])
@pytest.mark.slow
def test_it_stalls_where_no_example_helps(w0):
    assert teach(Ball(), HINGE, w0, [1.0, 2.0, 3.0]).status == Status.STALLED


@pytest.mark.parametrize("target", [np.zeros(5), gaussian()[1], -gaussian()[0]])
@pytest.mark.slow
def test_with_a_root_or_parallel_vectors_it_is_the_ray(target):
    for radius in (np.inf, 1.0):
        ball, ray = (teach(kind(radius), SQUARED, gaussian()[0], target, 4) for kind in (Ball, Ray))
        assert_allclose(ball.x, ray.x, atol=1e-9)


@pytest.mark.parametrize(
    ("examples", "student"), [(Ball(1.0, "free", 1.0), SQUARED), (Ball(), HINGE)]
)
@pytest.mark.slow
def test_the_run_in_the_plane_equals_the_full_one(examples, student):
    w0, target = gaussian(dim=9)
    w0[0], target[1], w0[2] = 3 * target[0], 0, 0
    reduced, full = (teach(examples, student, w0, target, 4, reduce=r) for r in (True, False))
    assert_array_equal(reduced.status, full.status)
    assert_allclose(reduced.weights, full.weights, atol=1e-6)


def test_it_is_reduced_to_two_dimensions():
    seen = set()

    class Watched(SGD):
        reducible = True

        def update(self, state, w, example, rate):
            seen.add(w.shape)
            return super().update(state, w, example, rate)

    parts = ft.teachers.Minimax(LOW, HIGH, Ball()), Watched(ft.losses.squared), UNIFORM
    jax.eval_shape(lambda w0: ft.simulate(*parts, w0, np.ones(9)), np.zeros(9))
    assert seen == {(2,)}


@pytest.mark.parametrize(("w0", "target", "steps"), [([0, 2], [1, 0], 233), ([0, 4], [2, 0], 722)])
@pytest.mark.slow
def test_greedy_steps_take_the_number_found_by_an_independent_computation(w0, target, steps):
    teacher = ft.teachers.Omniscient(0.01, Ball(1.0, "free", 1.0))
    runs = ft.simulate(teacher, SQUARED, ft.rates.Constant(0.01), w0, target, steps=800, tol=1e-6)
    assert runs.steps_to_tol == steps
