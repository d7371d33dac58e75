"""Teaching a mirror-descent student, with ∇F written out in NumPy."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import (
    HIGH,
    LOW,
    MINIMAX,
    RHO,
    SQUARED,
    UNIFORM,
    WORST,
    as_numpy,
    gaussian,
    pseudo_huber,
    small_jit,
)
from scipy.special import softmax

import fuzzy_teach_jax as ft
from fuzzy_teach_jax import Status, geometry
from fuzzy_teach_jax.students import Mirror

pytestmark = pytest.mark.usefixtures("x64")

P = 1.5


def centred_log(w):
    return np.log(w) - np.log(w).mean(axis=-1, keepdims=True)


def p_link(w):
    return np.sign(w) * np.abs(w) ** (P - 1) * np.linalg.norm(w, P, -1, keepdims=True) ** (2 - P)


ON_SIMPLEX = tuple(softmax(points, axis=1) for points in gaussian())
CASES = {
    "entropy": (geometry.Entropy(), centred_log, ON_SIMPLEX),
    "p-norm": (geometry.PNorm(P), p_link, gaussian()),
}


def teach(student, problem, teacher=MINIMAX, rates=WORST, steps=12, **options):
    return as_numpy(
        ft.simulate(teacher, student, rates, *problem, steps=steps, record="full", **options)
    )


@pytest.mark.parametrize(
    ("case", "loss"),
    [("entropy", ft.losses.squared), ("entropy", pseudo_huber), ("p-norm", ft.losses.squared)],
)
@pytest.mark.slow("pseudo_huber")
def test_the_dual_error_shrinks_by_rho(case, loss):
    space, link, (w0, target) = CASES[case]
    runs = teach(Mirror(loss, space), (w0, target))
    dual = link(runs.weights) - link(target)[:, None]
    sizes = np.linalg.norm(dual, axis=2)
    assert_allclose(sizes[:, 1:] / sizes[:, :-1], RHO, rtol=1e-8)
    assert_allclose(runs.factor, RHO, rtol=1e-8)
    delta = runs.weights - target[:, None]
    assert_allclose(runs.distance, np.linalg.norm(delta, axis=2), atol=1e-14)
    if loss is ft.losses.squared:  # γ² = q*/⟨δ, Δ⟩
        gamma = np.sqrt(2 / (LOW + HIGH) / np.sum(delta * dual, axis=2, keepdims=True))
        assert_allclose(runs.x, (gamma * dual)[:, :-1], rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("case", CASES)
def test_float32_runs_converge(case):
    space, _, problem = CASES[case]
    runs = teach(Mirror(ft.losses.squared, space), np.float32(problem), steps=60, tol=2e-6)
    assert np.all(runs.status == Status.CONVERGED)


@pytest.mark.slow
def test_the_euclidean_student_is_sgd_and_keeps_to_its_ball():
    w0, target = (v / np.linalg.norm(v, axis=1, keepdims=True) for v in gaussian())
    free, held = (
        teach(Mirror(ft.losses.squared, geometry.Euclidean(radius)), (w0, target))
        for radius in (np.inf, 1.0)
    )
    assert_allclose(free.weights, teach(SQUARED, (w0, target)).weights, atol=1e-12)
    lengths = (np.linalg.norm(runs.weights, axis=2).max() for runs in (held, free))
    assert next(lengths) <= 1 + 1e-12 < 1.1 < next(lengths)


def test_a_fixed_rate_is_estimated_and_taught_in_two_examples():
    student, teacher = (
        Mirror(ft.losses.squared, geometry.Entropy()),
        ft.teachers.RateEstimating(LOW, HIGH),
    )
    runs = teach(student, ON_SIMPLEX, teacher, ft.rates.Constant(0.2), tol=1e-10)
    assert np.all(runs.steps_to_tol == 2)


@pytest.mark.slow
def test_a_noisy_view_outside_the_simplex_shows_nothing_and_stops_no_run():
    student = Mirror(ft.losses.squared, geometry.Entropy())
    runs = teach(student, ON_SIMPLEX, ft.teachers.Minimax(LOW, HIGH, noise=0.1), UNIFORM)
    assert np.all(runs.status == Status.RUNNING)
    assert 0 < np.mean(np.all(runs.x == 0, axis=2)) < 1


@pytest.mark.slow
def test_a_pool_is_scored_by_the_real_update():
    x, y = gaussian(20, seed=1)[0], np.linspace(-1, 1, 20)
    teacher = ft.teachers.Minimax(LOW, HIGH, ft.examples.Pool(x, y))
    runs = teach(Mirror(ft.losses.squared, geometry.Entropy()), ON_SIMPLEX, teacher, UNIFORM, 3)
    w, target = runs.weights[:, :-1, None], ON_SIMPLEX[1][:, None, None]
    gradients = (np.sum(w * x, axis=-1) - y)[..., None] * x
    left = (softmax(np.log(w) - end * gradients, axis=-1) - target for end in (LOW, HIGH))
    assert np.array_equal(runs.row, np.maximum(*(np.sum(v**2, -1) for v in left)).argmin(-1))


@pytest.mark.slow
def test_gradients_match_differences():
    w0, target = (points[:3].copy() for points in ON_SIMPLEX)
    w0[0] = target[0]

    @small_jit
    @jax.value_and_grad
    def left(high):
        parts = (
            ft.teachers.Minimax(LOW, high),
            Mirror(ft.losses.squared, geometry.Entropy()),
            UNIFORM,
        )
        return ft.simulate(*parts, w0, target, steps=3).final_distance.sum()

    assert_allclose(left(HIGH)[1], (left(HIGH + 1e-6)[0] - left(HIGH - 1e-6)[0]) / 2e-6, rtol=1e-6)


@pytest.mark.parametrize(
    ("space", "w0", "target", "cause"),
    [
        (geometry.Entropy(), [0.5, 0.6], [0.5, 0.5], "w0 is outside.*sums to 1.1"),
        (geometry.Entropy(), [0.5, 0.5], [1.0, 0.0], "target is outside.*above 0"),
        (geometry.PNorm(P, 1.0), [[0.1, 0.1], [1.0, 1.0]], [0.0, 0.0], "w0 is outside.*radius"),
    ],
)
def test_weights_outside_the_set_are_refused(space, w0, target, cause):
    with pytest.raises(ValueError, match=cause):
        teach(Mirror(ft.losses.squared, space), (w0, target))
