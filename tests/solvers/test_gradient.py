import brute_force
import jax
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose
from problems import (
    HIGH,
    LOW,
    RHO,
    SQUARED,
    WORST,
    as_numpy,
    gaussian,
    one_of,
    scattered,
    small_jit,
)

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.solvers import Gradient

pytestmark = pytest.mark.usefixtures("x64")

SMOOTH = ["best never attained", "peak, then flat", "only negative γ helps", "slope overflows"]


def teacher(solver, radius=np.inf, high=HIGH):
    return ft.teachers.Minimax(LOW, high, ft.examples.Ray(radius), solver)


@pytest.mark.parametrize("name", SMOOTH)
def test_the_default_optimiser_matches_brute_force_on_smooth_losses(name):
    case, (w0, target) = brute_force.AWKWARD[name], scattered(8)
    student = ft.students.SGD(one_of((brute_force.AWKWARD[one].loss for one in SMOOTH), case.loss))
    for radius in (np.inf, 2.0):
        parts = teacher(Gradient(), radius), student, WORST
        runs = as_numpy(ft.simulate(*parts, w0.astype(float), target, steps=1, record="full"))
        assert np.linalg.norm(runs.x, axis=-1).max() <= radius * (1 + 1e-12)
        for w, goal, x, y in zip(w0, target, runs.x[:, 0], runs.y[:, 0], strict=True):
            best = brute_force.best_factor(case, w, goal, LOW, HIGH, radius)
            found = brute_force.replayed_factor(case, w, goal, x, y, LOW, HIGH)
            assert abs(found - best) <= 1e-6 * (1 - best)


@pytest.mark.parametrize(
    ("optimiser", "dtype"),
    [(optax.lbfgs(), np.float64), (optax.chain(optax.clip(1), optax.sgd(0.2)), np.float32)],
    ids=["lbfgs", "a chain"],
)
@pytest.mark.slow
def test_any_optimiser_may_be_used(optimiser, dtype):
    runs = ft.simulate(
        teacher(Gradient(optimiser, 30)), SQUARED, WORST, *gaussian(dtype=dtype), steps=3
    )
    assert_allclose(runs.final_distance / runs.initial_distance, RHO**3, rtol=1e-4)


@pytest.mark.parametrize("scale", [1e-30, 1e-8, 1e12])
@pytest.mark.parametrize("loss", [ft.losses.squared, ft.losses.absolute])
@pytest.mark.slow
def test_it_finds_the_usual_roots_at_any_scale(loss, scale):
    runs = ft.simulate(teacher(Gradient()), ft.students.SGD(loss), WORST, [scale], [0.0], steps=3)
    assert_allclose(runs.final_distance, scale * RHO**3, rtol=1e-9)


@pytest.mark.slow
def test_it_really_replaces_the_closed_form():
    idle = teacher(Gradient(optax.sgd(0.0), steps=1))
    runs = ft.simulate(idle, ft.students.SGD(ft.losses.Power(4)), WORST, *gaussian(), steps=1)
    assert np.median(runs.final_distance / runs.initial_distance) > RHO + 0.01


@pytest.mark.slow
def test_gradients_pass_through_it():
    def final(high):
        parts = teacher(Gradient(), high=high), SQUARED, ft.rates.Constant(0.2)
        return ft.simulate(*parts, [3.0], [2.0], steps=1).final_distance

    assert_allclose(small_jit(jax.grad(final))(0.7), 0.4 / 0.8**2, rtol=1e-6)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"optimiser": optax.adam}, "must be an optax optimiser"), ({"steps": 0}, "at least 1")],
)
def test_bad_settings_are_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        Gradient(**settings)
