"""The ray and the ball for students who are not plain, against float64 grids of the real update."""

import jax
import numpy as np
import optax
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
    one_of,
    small_jit,
)
from scipy.special import expit

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.students import SGD, Optax

pytestmark = pytest.mark.usefixtures("x64")

RUNS, STEPS, RADIUS, DECAY, BETA = 8, 3, 2.5, 0.2, 0.7
SLOPES = {
    ft.losses.squared: lambda z, y: z - y,
    ft.losses.absolute: lambda z, y: np.sign(z - y),
    ft.losses.logistic: lambda z, y: -y * expit(-y * z),
    ft.losses.hinge: lambda z, y: np.where(y * z <= 1, -y, 0),
}
MOMENTUM = optax.sgd(1.0, momentum=BETA)


def shortfalls(shown, loss, momentum, candidates):
    """How much each step's real worst factor exceeds the least among `candidates(δ)`."""
    extras = {"weight_decay": DECAY, "intercept": True}
    which = one_of(SLOPES, loss)
    student = Optax(which, MOMENTUM, **extras) if momentum else SGD(which, **extras)
    w0, targets = gaussian(RUNS, 3)
    teacher = ft.teachers.Minimax(LOW, HIGH, shown)
    runs = as_numpy(ft.simulate(teacher, student, UNIFORM, w0, targets, steps=STEPS, record="full"))
    assert np.all(runs.steps_taken == STEPS)
    assert np.linalg.norm(runs.x, axis=2).max() <= RADIUS * (1 + 1e-12)

    def factors(x, y, w, target, velocity):
        x = np.c_[x, np.ones(len(x))]
        step = BETA * velocity + SLOPES[loss](x @ w, y)[:, None] * x + DECAY * w * [1, 1, 0]
        left = (np.linalg.norm(w - rate * step - target, axis=1) for rate in (LOW, HIGH))
        return np.maximum(*left) / np.linalg.norm(w - target)

    for run, t in np.ndindex(RUNS, STEPS):
        w, target = runs.weights[run, t], targets[run]
        moving = t > 0 and momentum
        velocity = (runs.weights[run, t - 1] - w) / runs.rate[run, t - 1] if moving else 0
        x = np.concatenate([runs.x[run, [t]], candidates((w - target)[:2])])
        truth = x @ target[:2] + target[2]
        labels = {"value": [truth], "sign": [np.where(truth < 0, -1, 1)], "either": [-1, 1]}
        own = factors(x[:1], runs.y[run, t], w, target, velocity)[0]
        assert_allclose(runs.factor[run, t], own, rtol=1e-9)
        if runs.labels != "either":
            assert_allclose(runs.y[run, t], labels[runs.labels][0][0], atol=1e-12)
        yield own - min(factors(x, y, w, target, velocity).min() for y in labels[runs.labels])


def on_the_ray(delta):
    return np.linspace(-RADIUS, RADIUS, 20001)[:, None] * delta / np.linalg.norm(delta)


def in_the_disc(delta):
    points = np.linspace(0, RADIUS, 200)[:, None] * np.exp(1j * np.linspace(0, 2 * np.pi, 400))
    return np.c_[points.real.ravel(), points.imag.ravel()]


@pytest.mark.parametrize(
    ("labels", "momentum", "losses"),
    [
        ("value", False, [ft.losses.squared, ft.losses.absolute]),
        ("sign", False, [ft.losses.logistic, ft.losses.hinge]),
        ("either", True, [ft.losses.logistic, ft.losses.hinge]),
    ],
)
@pytest.mark.slow("either", "sign")
def test_no_point_of_the_ray_is_better(labels, momentum, losses):
    for loss in losses:
        assert max(shortfalls(ft.examples.Ray(RADIUS, labels), loss, momentum, on_the_ray)) < 1e-9


@pytest.mark.slow
def test_the_ball_is_never_worse_than_the_ray_and_is_mostly_the_best():
    ball = ft.examples.Ball(RADIUS)
    assert max(shortfalls(ball, ft.losses.squared, True, on_the_ray)) < 1e-9
    assert np.median(list(shortfalls(ball, ft.losses.squared, True, in_the_disc))) < 1e-4


@pytest.mark.slow
def test_plain_sgd_through_optax_is_taught_at_rho():
    student, problem = Optax(ft.losses.squared, optax.sgd(1.0)), gaussian(RUNS, 3)
    runs = ft.simulate(MINIMAX, student, WORST, *problem, steps=20)
    assert_allclose(runs.distance[:, 1:] / runs.distance[:, :-1], RHO, rtol=1e-7)


@pytest.mark.slow
def test_scoring_the_real_update_matters():
    class ForThePlainStep(ft.teachers.Minimax):
        def believed(self, student):
            return SQUARED

    student, problem = Optax(ft.losses.squared, optax.sgd(3.0)), gaussian(RUNS, 3)
    knowing, unaware = (
        ft.simulate(teacher, student, WORST, *problem, steps=20).final_distance
        for teacher in (MINIMAX, ForThePlainStep(LOW, HIGH))
    )
    assert knowing.max() < 1e-2 < 1e2 < unaware.min()


@pytest.mark.slow
def test_gradients_match_differences_and_the_ball_s_are_refused():
    w0, target = gaussian(4, 3)
    w0[0] = target[0]

    def left(at, shown=ft.examples.Ray):
        teacher = ft.teachers.Minimax(LOW, HIGH + at[0], shown(1.4 + at[1]))
        student = SGD(ft.losses.squared, weight_decay=DECAY + at[2], intercept=True)
        return ft.simulate(teacher, student, UNIFORM, w0, target, steps=2).final_distance.sum()

    value = small_jit(jax.value_and_grad(left))
    differences = [(value(1e-4 * axis)[0] - value(-1e-4 * axis)[0]) / 2e-4 for axis in np.eye(3)]
    assert_allclose(value(np.zeros(3))[1], differences, rtol=1e-3)
    with pytest.raises(ValueError, match="descent in the ball cannot be differentiated"):
        jax.make_jaxpr(jax.grad(left), static_argnums=1)(np.zeros(3), ft.examples.Ball)


def one_signed_step(w0, target):
    student = SGD(ft.losses.logistic, intercept=True)
    teacher = ft.teachers.Minimax(LOW, HIGH, ft.examples.Ray(RADIUS, "sign"))
    return ft.simulate(teacher, student, UNIFORM, w0, target, steps=1, record="full")


def true_scores(runs, target):
    return np.sum(np.asarray(runs.x[:, 0], float) * target[:, :2], axis=1) + target[:, 2]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.slow
def test_an_example_stands_off_the_place_where_its_true_sign_flips(dtype):
    w0, target = gaussian(256, 3, dtype)
    runs = one_signed_step(w0, target)
    margins = runs.y[:, 0] * true_scores(runs, target) / np.abs(target[:, 2])
    assert np.sum(margins < 1e-3) > 10
    assert margins.min() > 8 * np.finfo(dtype).eps


@pytest.mark.slow
def test_an_example_at_a_flip_moves_with_it():
    w0, target = gaussian(256, 3)
    at_flip = np.abs(true_scores(one_signed_step(w0, target), target)) < 1e-9
    assert at_flip.sum() > 10

    def shown(shift):
        return one_signed_step(w0, target + shift * np.array([[0.3, -0.5, 1]])).x[at_flip]

    differences = (shown(1e-6) - shown(-1e-6)) / 2e-6
    assert_allclose(small_jit(jax.jacfwd(shown))(0.0), differences, rtol=1e-4, atol=1e-6)
