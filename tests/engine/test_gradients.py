"""Derivatives of whole runs, against closed forms and central differences in float64."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from jax.tree_util import Partial
from numpy.testing import assert_allclose, assert_array_equal
from problems import SQUARED, UNIFORM, OneOf, minimax, small_jit

import fuzzy_teach_jax as ft
from fuzzy_teach_jax import Status
from fuzzy_teach_jax.examples import Ball, Ray
from fuzzy_teach_jax.students import SGD

pytestmark = pytest.mark.usefixtures("x64")

NUMBERS = {
    "low": 0.1,
    "high": 0.5,
    "radius": 50.0,
    "width": 1.3,
    "w0": np.array([1.1, 0.9, -0.6]),
    "target": np.array([0.5, -0.2, 0.3]),
    "rates": np.array([0.15, 0.12]),
}


def welsch(prediction, label, width):
    return -(width**2) * jnp.expm1(-(((prediction - label) / width) ** 2) / 2)


def cauchy(prediction, label, width):
    return width**2 / 2 * jnp.log1p(((prediction - label) / width) ** 2)


def truncated(prediction, label, width):
    return jnp.minimum((prediction - label) ** 2, width**2) / 2


def tent(prediction, label, width):
    """Its slope rises to a kink at `width`, then falls steeply."""
    size = jnp.abs(prediction - label) / width
    return jnp.where(size < 1, size**2 / 2, 0.75 - jnp.maximum(size, 1) ** -4 / 4)


def teaching(teacher, student):
    """Two steps as a function of one vector of numbers, and the way to make that vector."""
    _, unravel = ravel_pytree(NUMBERS)

    def run(vector):
        n = unravel(vector)
        rates = ft.rates.Given(n["rates"])
        runs = ft.simulate(
            teacher(n), student(n), rates, n["w0"], n["target"], steps=2, record="full"
        )
        return ravel_pytree((runs.distance, runs.weights, runs.x, runs.y, runs.factor))[0]

    return run


def points(*changes):
    return jnp.stack([ravel_pytree(NUMBERS | change)[0] for change in changes])


def assert_matches_differences(run, at, differentiate=jax.jacrev, step=1e-2, compile_=small_jit):
    """The differences are of fourth order, so that the step can be far above the 1e-8 to which a
    peak is located. Returns the Jacobians at each point."""
    at, count = np.asarray(at), at.shape[1]
    moves = step * np.array([-2, -1, 1, 2])[:, None, None] * np.eye(count)
    moved = at[:, None, None] * (1 + moves)
    with_value = differentiate(lambda vector: (run(vector),) * 2, has_aux=True)
    jacobians, values = compile_(jax.vmap(with_value))(np.vstack([at, moved.reshape(-1, count)]))
    values = np.asarray(values[len(at) :]).reshape(*moved.shape[:3], -1)
    expected = np.einsum("k,pkno->pon", np.array([1, -8, 8, -1]) / 12, values) / step / at[:, None]
    assert_allclose(jacobians[: len(at)], expected, rtol=1e-4, atol=1e-4)
    return jacobians[: len(at)]


def on(examples, **settings):
    return lambda n: ft.teachers.Minimax(n["low"], n["high"], examples(n["radius"], **settings))


def with_width(loss, activation=None):
    return lambda n: SGD(Partial(loss, width=n["width"]), activation)


@pytest.mark.parametrize(
    ("differentiate", "compile_"), [(jax.jacrev, jax.jit), (jax.jacfwd, small_jit)]
)
@pytest.mark.slow
def test_at_a_root_a_peak_and_the_edge_under_jit_and_vmap(differentiate, compile_):
    run = teaching(on(Ray), with_width(welsch))
    at = points({"width": 4.0}, {}, {"radius": 0.7})
    expected = assert_matches_differences(run, at, differentiate, compile_=compile_)

    # Each point is of its kind: only the edge feels the radius, and only the peak's step the width.
    _, unravel = ravel_pytree(NUMBERS)
    by_root, by_peak, by_edge = (unravel(jacobian[2]) for jacobian in expected)
    assert abs(by_root["width"]) < 1e-9 < 0.01 < abs(by_peak["width"])
    assert abs(by_peak["radius"]) < 1e-9 < 0.01 < abs(by_edge["radius"])


@pytest.mark.slow
def test_at_a_jump_a_kinked_peak_and_a_limit():
    losses = (truncated, tent, cauchy)

    def student(n):  # the radius is infinite here, so its number is free to choose the loss
        return SGD(lambda p, y: OneOf(losses, n["radius"])(p, y, n["width"]))

    run = teaching(lambda n: minimax(n["low"], n["high"]), student)
    assert_matches_differences(run, points(*({"radius": i + 0.5} for i in range(len(losses)))))


@pytest.mark.parametrize(
    ("teacher", "student", "changes"),
    [
        (
            lambda n: minimax(
                n["low"], n["high"], radius=n["radius"], labels="free", label_bound=n["width"]
            ),
            lambda n: SGD(Partial(welsch, width=n["width"] / 2)),
            [{"radius": 1.0}, {"radius": 1.0, "w0": np.array([0.1, 0.05, -0.2]), "width": 0.2}, {}],
        ),
        (on(Ball), lambda n: SGD(ft.losses.squared, "sigmoid"), [{}, {"radius": 2.0}]),
        (on(Ball), lambda n: SGD(ft.losses.hinge), [{"w0": np.array([1.4, 0.3, 0.8])}]),
        (
            lambda n: ft.teachers.MeanSquare(
                ft.rates.Uniform(n["low"], n["high"]), Ball(n["radius"], "free", n["width"])
            ),
            lambda n: SQUARED,
            [{"radius": 1.0}, {}],
        ),
        (
            lambda n: ft.teachers.RateEstimating(
                n["low"], n["high"], loss=ft.losses.Power(n["width"]), noise=n["low"] / 50
            ),
            lambda n: SGD(ft.losses.Power(1.5), noise=n["high"] / 50),
            [{}],
        ),
    ],
    ids=[
        "free labels",
        "a peak in the ball",
        "a label's jump in the ball",
        "mean-square in the ball",
        "estimating, mistaken and noisy",
    ],
)
@pytest.mark.slow
def test_the_other_optima_and_teachers(teacher, student, changes):
    assert_matches_differences(teaching(teacher, student), points(*changes))


@pytest.mark.parametrize("differentiate", [jax.jacrev, jax.jacfwd])
@pytest.mark.slow("jacfwd")
def test_through_a_closed_form(differentiate):
    """With η = 0.2 the distance is ‖δ₀‖·(1 − 0.4/(0.1 + high))³."""

    def final(high, w0):
        rates = ft.rates.Constant(0.2)
        return ft.simulate(
            minimax(high=high), SQUARED, rates, w0, [1.0, 1.0], steps=3
        ).final_distance

    by_high, by_w0 = differentiate(final, argnums=(0, 1))(0.7, jnp.array([4.0, 5.0]))
    assert_allclose(by_high, 5 * 3 * 0.5**2 * 0.4 / 0.8**2)
    assert_allclose(by_w0, np.array([0.6, 0.8]) * 0.5**3)


@pytest.mark.slow
def test_first_and_second_derivatives_of_a_loss_that_closes_over_its_parameter():
    """The root of scale·r²/2 is at ‖x‖ = √(q*/scale)."""

    def length(scale):
        student = SGD(lambda p, y: scale * (p - y) ** 2 / 2)
        return ft.simulate(
            minimax(), student, UNIFORM, [2.0], [1.0], steps=1, record="full"
        ).x.sum()

    first, second = small_jit(lambda at: jax.jvp(jax.grad(length), (at,), (1.0,)))(4.0)
    assert_allclose([first, second], 0.3**-0.5 * np.array([-0.5 * 4**-1.5, 0.75 * 4**-2.5]))


@pytest.mark.slow
def test_a_law_with_no_variance():
    """With q = 1/rate and η = 0.1, one step leaves 1 − 0.1/rate."""

    def final(rate):
        teacher = ft.teachers.MeanSquare(ft.rates.Given(jnp.array([rate, rate])))
        parts = teacher, SQUARED, ft.rates.Constant(0.1)
        return ft.simulate(*parts, [2.0], [1.0], steps=1).final_distance

    assert_allclose(jax.grad(final)(0.5), 0.1 / 0.5**2)


def singular(prediction, label, width):
    """No derivative of it is finite at r = 0."""
    return jnp.abs(prediction - label) ** (width / 2)


@pytest.mark.parametrize(
    ("teacher", "student", "stops"),
    [
        (on(Ray), with_width(singular, "relu"), {Status.CONVERGED, Status.STALLED}),
        (on(Ball), lambda n: SGD(ft.losses.hinge), {Status.CONVERGED, Status.STALLED}),
        (
            lambda n: ft.teachers.RateEstimating(n["low"], n["high"]),
            lambda n: SGD(ft.losses.Power(n["width"])),
            {Status.CONVERGED},
        ),
        (
            lambda n: ft.teachers.FixedScale(n["radius"] * 20),
            lambda n: SGD(lambda p, y: jnp.cosh(p - y)),
            {Status.CONVERGED, Status.DIVERGED},
        ),
    ],
    ids=["singular loss", "ball", "estimating", "overflow"],
)
@pytest.mark.slow
def test_gradients_are_finite_for_runs_that_stop(teacher, student, stops):
    w0 = jnp.array([[1.0, 0.0], [2.0, 0.0], [0.2, 0.5], [1.0, 0.02], [40.0, 9.0], [0, 0]])

    def total(n, w0):
        rates = ft.rates.Uniform(n["low"], n["high"])
        runs = ft.simulate(
            teacher(n), student(n), rates, w0, n["target"][:2], steps=32, tol=0.01, record="full"
        )
        return runs.distance.sum() + runs.x.sum() + jnp.nansum(runs.factor), runs.status

    numbers = NUMBERS | {"target": np.array([1.0, 0.0])}
    gradients, status = small_jit(jax.grad(total, argnums=(0, 1), has_aux=True))(numbers, w0)
    assert stops <= set(status.tolist())
    chex.assert_tree_all_finite(gradients)
    assert_array_equal(gradients[1][0], 0)  # this student starts at the target
