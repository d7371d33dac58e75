import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import (
    HIGH,
    LOW,
    MINIMAX,
    RHO,
    SQUARED,
    UNIFORM,
    WORST,
    as_numpy,
    cauchy,
    gaussian,
    minimax,
    one_of,
    pseudo_huber,
)
from scipy import stats
from scipy.optimize import minimize_scalar

import fuzzy_teach_jax as ft
from fuzzy_teach_jax import Status
from fuzzy_teach_jax.students import SGD
from fuzzy_teach_jax.teachers import FixedScale, MeanSquare, Minimax, RateEstimating

pytestmark = pytest.mark.usefixtures("x64")

ABSOLUTE = SGD(ft.losses.absolute)


def dead_zone(prediction, label):
    return jnp.maximum(jnp.abs(prediction - label) - 0.1, 0) ** 2 / 2


def two_slopes(prediction, label):
    """From ‖δ‖ = 1, q rises to 1 and then jumps to 2.2, just past 1/U."""
    size = jnp.abs(prediction - label)
    return jnp.maximum(size, 2.2 * size - 1.2)


def searched_student(loss):
    return SGD(one_of((pseudo_huber, cauchy, dead_zone, two_slopes), loss))


def full(teacher, student, rates, w0, target, **options):
    return as_numpy(ft.simulate(teacher, student, rates, w0, target, record="full", **options))


@given(gamma=st.floats(0.01, 2), sign=st.sampled_from([-1, 1]))
def test_a_fixed_scale_shows_gamma_delta_and_gains_one_minus_l_nu(gamma, sign):
    w0, target = gaussian()
    runs = full(FixedScale(sign * gamma), ABSOLUTE, WORST, w0, target, steps=4)
    assert_allclose(runs.x, sign * gamma * (runs.weights[:, :-1] - target[:, None]), atol=1e-12)
    assert_allclose(runs.final_distance / runs.initial_distance, (1 - LOW * gamma) ** 4)


@pytest.mark.parametrize(("labels", "first_step"), [("either", 0.9), ("sign", 1.1)])
def test_a_fixed_scale_picks_the_helpful_label_only_if_it_may(labels, first_step):
    teacher, rates = FixedScale(1, labels), ft.rates.Constant(0.1)
    w0 = [[0.3, 0.1], [9.0, 9.0]]
    runs = full(teacher, SGD(ft.losses.hinge), rates, w0, [0.1, 0.0], steps=1)
    assert_allclose(runs.distance[0, 1] / runs.distance[0, 0], first_step)
    assert (runs.status[1] == Status.STALLED) == (labels == "sign")  # far past the margin


@pytest.mark.parametrize("student", [SQUARED, ABSOLUTE, searched_student(pseudo_huber)])
@pytest.mark.slow(but=["student0"])
def test_an_unknown_fixed_rate_is_taught_in_two_examples(student):
    rate = np.linspace(LOW, HIGH, 32)
    rates = ft.rates.Given(np.repeat(rate[:, None], 3, axis=1))
    runs = full(RateEstimating(LOW, HIGH), student, rates, *gaussian(), steps=3, tol=1e-9)
    assert_allclose(runs.distance[:, 1] / runs.distance[:, 0], 1 - rate / HIGH, atol=1e-12)
    assert_array_equal(runs.steps_to_tol, np.where(rate == HIGH, 1, 2))


@pytest.mark.slow
def test_the_probe_never_overshoots():
    rates = ft.rates.Given(np.full((32, 3), HIGH))
    w0, target = gaussian()

    def after_probe(loss, distance):
        start = target + distance * w0 / np.linalg.norm(w0, axis=1, keepdims=True)
        runs = full(
            RateEstimating(LOW, HIGH), searched_student(loss), rates, start, target, steps=3
        )
        return np.sum((runs.weights[:, 1] - target) * (start - target), axis=1) / distance**2

    # A teacher who merely assumed η = U would take q = 2.2, which leaves −0.1.
    assert_allclose(after_probe(two_slopes, 1.0), 0.5, atol=1e-9)
    assert_allclose(after_probe(dead_zone, 1e-3), 0, atol=1e-6)  # q is very steep here


@pytest.mark.parametrize("reduce", [True, False])
@pytest.mark.slow("False")
def test_the_estimate_is_the_last_rate_kept_within_the_interval(reduce):
    rate = np.array([0.2, 0.3, 0.9, 0.05, 0.4, 0.15])
    parts = RateEstimating(LOW, HIGH), SQUARED, ft.rates.Given(rate)
    runs = full(*parts, [3.0, 0.0, 1.0], [1.0, 0.0, -1.0], steps=6, reduce=reduce)
    assumed = np.array([HIGH, 0.2, 0.3, HIGH, LOW, 0.4])
    assert_allclose(runs.distance[1:] / runs.distance[:-1], np.abs(1 - rate / assumed))


@pytest.mark.parametrize(
    ("law", "sample"),
    [
        (UNIFORM, np.linspace(LOW, HIGH, 200_001)[1::2]),
        (ft.rates.TwoPoint(LOW, HIGH, 0.25), np.array([LOW, LOW, LOW, HIGH])),
        (ft.rates.Given([0.1, 0.2, 0.9]), np.array([0.1, 0.2, 0.9])),
        (ft.rates.Constant(0.2), np.array([0.2])),
    ],
)
@pytest.mark.slow
def test_the_mean_square_teacher_minimises_the_mean_square(law, sample):
    best = minimize_scalar(lambda q: np.mean((1 - sample * q) ** 2), (0, 1, 100), tol=1e-12).x
    for student in (SQUARED, searched_student(pseudo_huber)):
        runs = full(MeanSquare(law), student, ft.rates.Constant(0.01), [3.0], [2.0], steps=1)
        assert_allclose((1 - runs.final_distance) / 0.01, best, rtol=1e-6)


@pytest.mark.slow
def test_without_a_root_the_mean_square_teacher_takes_the_highest_gain():
    parts = MeanSquare(UNIFORM), searched_student(cauchy), ft.rates.Constant(0.01)
    runs = full(*parts, [4.0], [2.0], steps=1)
    assert_allclose((1 - runs.final_distance / 2) / 0.01, 1 / 2**2, rtol=1.1e-3)


def test_a_teacher_acts_on_the_loss_it_believes_in():
    """Shown ‖x‖ = √q*, a student with the absolute loss moves η·√q* whatever its distance."""
    w0, target = gaussian()
    mistaken = Minimax(LOW, HIGH, loss=ft.losses.squared)
    runs = full(mistaken, ABSOLUTE, UNIFORM, w0, target, steps=4)
    moves = np.linalg.norm(np.diff(runs.weights, axis=1), axis=2)
    assert_allclose(moves, runs.rate / 0.3**0.5)
    assert_allclose(runs.factor, RHO)  # what it expects
    assert Minimax(LOW, HIGH, loss=ft.losses.hinge).labels_for(SQUARED) == "sign"


def test_a_fault_in_the_believed_loss_is_put_down_to_the_teacher():
    teacher = Minimax(LOW, HIGH, loss=lambda p, y: jnp.stack([p, y]))
    with pytest.raises(ValueError, match="teacher's belief, the loss must return a real scalar"):
        ft.simulate(teacher, SQUARED, UNIFORM, [1.0], [0.0])


def noisy(teacher_noise, student_noise, dtype=np.float64, runs=512, **options):
    """What the teacher saw less w, and what the student added to its gradient."""
    w0, target = np.array([3, -1, 2], dtype), np.array([1, 0, 0], dtype)
    parts = FixedScale(0.1, noise=teacher_noise), SGD(ft.losses.squared, noise=student_noise)
    runs = full(*parts, UNIFORM, w0, target, steps=4, runs=runs, **options)
    w = runs.weights[:, :-1]
    gradient = (np.sum(w * runs.x, axis=2) - runs.y)[..., None] * runs.x
    return runs.x / 0.1 + target - w, -np.diff(runs.weights, axis=1) / runs.rate[
        ..., None
    ] - gradient


def test_both_noises_are_independent_and_normal():
    view, kick = noisy(0.2, 0.05)
    columns = np.hstack([view.reshape(512, -1) / 0.2, kick.reshape(512, -1) / 0.05])
    assert stats.kstest(columns.ravel(), "norm").pvalue > 0.01
    assert np.abs(np.corrcoef(columns.T) - np.eye(24)).max() < 4 / 512**0.5


@pytest.mark.slow
def test_noise_depends_only_on_the_key_the_run_and_the_step():
    expected = noisy(0.2, 0.05)
    for other, rows in [
        (noisy(0.2, 0.05, np.float32), slice(None)),
        (noisy(0.2, 0.05, runs=300, first_run=100), slice(100, 400)),
    ]:
        for ours, theirs in zip(other, expected, strict=True):
            assert_allclose(ours, theirs[rows], atol=1e-4)
    assert_allclose(noisy(0, 0), 0, atol=1e-12)
    assert np.abs(noisy(0.2, 0.05, key=jax.random.key(1))[0] - expected[0]).mean() > 0.1


def test_the_adversary_sees_the_student_s_noise():
    student, start = SGD(ft.losses.squared, noise=0.5), gaussian()
    low, high, worst = (
        ft.simulate(MINIMAX, student, ft.rates.Worst(*ends), *start, steps=1).final_distance
        for ends in [(LOW, LOW), (HIGH, HIGH), (LOW, HIGH)]
    )
    assert_allclose(worst, np.maximum(low, high))
    assert np.any(low > high)


@pytest.mark.parametrize(("noise", "stalled"), [(0.0, 1), (0.5, 0)])
@pytest.mark.slow
def test_a_noisy_view_is_no_ground_for_a_stall(noise, stalled):
    teacher = Minimax(LOW, HIGH, minimax(labels="sign").examples, noise=noise)
    runs = full(teacher, SGD(ft.losses.hinge), UNIFORM, [1.2, 1.0], [1.0, 0.0], steps=8, runs=32)
    assert np.mean(runs.status == Status.STALLED) == stalled
    assert runs.x.any() != stalled


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: FixedScale(0), "gamma must be non-zero"),
        (lambda: FixedScale(np.inf), "gamma must be finite"),
        (lambda: RateEstimating(-1, 1), "low must be 0 or more"),
        (lambda: MeanSquare(0.3), "law must be a rate process, not a number"),
        (lambda: MeanSquare(ft.rates.Given([0, 0])), "mean must be positive"),
        (lambda: Minimax(1, 2, noise=-1), "noise must be 0 or more"),
        (lambda: Minimax(1, 2, loss="squared"), "loss must be a function"),
        (lambda: SGD(ft.losses.squared, "sigmod"), "did you mean 'sigmoid'"),
        (lambda: SGD(ft.losses.squared, noise=np.nan), "noise is NaN"),
    ],
)
def test_bad_arguments_are_refused(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
