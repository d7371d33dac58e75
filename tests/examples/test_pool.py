"""Every teacher of rows against a float64 NumPy loop that really takes each row's step."""

import jax
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import HIGH, LOW, UNIFORM, as_numpy, gaussian, one_of
from scipy.special import expit
from scipy.stats import chisquare

import fuzzy_teach_jax as ft
from fuzzy_teach_jax import Status, examples, teachers
from fuzzy_teach_jax.core import hardware
from fuzzy_teach_jax.students import SGD, Optax

pytestmark = pytest.mark.usefixtures("x64")

RUNS, STEPS, ROWS, DIM = 4, 25, 40, 5
LOSSES = {  # ours, then its value and slope in NumPy
    "squared": (ft.losses.squared, lambda z, y: (z - y) ** 2 / 2, lambda z, y: z - y),
    "logistic": (
        ft.losses.logistic,
        lambda z, y: np.logaddexp(0, -y * z),
        lambda z, y: -y * expit(-y * z),
    ),
    "hinge": (
        ft.losses.hinge,
        lambda z, y: np.maximum(0, 1 - y * z),
        lambda z, y: np.where(y * z <= 1, -y, 0),
    ),
}
MOMENTUM, ADAM = optax.sgd(1.0, momentum=0.6), optax.adam(1.0)


def table(seed=0, rows=ROWS):
    rng = np.random.default_rng(seed)
    return rng.standard_normal((rows, DIM)) * 0.7, rng.choice([-1.0, 1.0], rows)


def shared(name):
    return one_of((loss for loss, _, _ in LOSSES.values()), LOSSES[name][0])


def by_hand(kind, loss, x, y, w, target, rates, decay=0.0, intercept=False, optimiser=None):
    """The rows shown, the last weights, and each step's worst factor."""
    _, value, slope = LOSSES[loss]
    x = np.c_[x, np.ones(len(x))] if intercept else x
    decays = decay * (np.arange(len(w)) < DIM)
    copy, first, second, seen, rows, factors = 0 * w, 0 * w, 0 * w, None, [], []
    for t, rate in enumerate(rates, 1):
        plain = slope(x @ w, y)[:, None] * x
        gradients = steps = firsts = plain + decays * w
        seconds = 0.999 * second + 0.001 * gradients**2
        if optimiser is MOMENTUM:
            steps = firsts = 0.6 * first + gradients
        elif optimiser is ADAM:
            firsts = 0.9 * first + 0.1 * gradients
            steps = firsts / (1 - 0.9**t) / (np.sqrt(seconds / (1 - 0.999**t)) + 1e-8)

        def left(rate, w=w, steps=steps):
            return np.sum((w - rate * steps - target) ** 2, axis=1)

        if kind in ("surrogate", "imitation"):
            if rows:
                last = x[rows[-1]]
                copy = copy - (copy @ last - w @ last) * last / (last @ last)
            t2 = value(x @ w, y) - value(x @ target, y)
            t2 = t2 if kind == "surrogate" else slope(x @ copy, y) * (x @ (copy - target))
            t1 = np.sum(plain**2, axis=1)
            costs = np.maximum(*(end**2 * t1 - 2 * end * t2 for end in (LOW, HIGH)))
        elif kind == "omniscient":
            costs = left(0.3)
        elif kind == "mean square":  # Simpson's rule is exact for a quadratic
            costs = left(LOW) + 4 * left((LOW + HIGH) / 2) + left(HIGH)
        elif kind == "estimating" and seen:
            costs = left(seen)
        else:
            costs = np.maximum(left(LOW), left(HIGH))
        rows.append(row := np.argmin(costs))
        factors.append(np.sqrt(max(left(LOW)[row], left(HIGH)[row])) / np.linalg.norm(w - target))
        w, first, second = w - rate * steps[row], firsts[row], seconds[row]
        seen = rate if steps[row].any() else seen
    return rows, w, factors


TEACHERS = {
    "minimax": lambda pool: teachers.Minimax(LOW, HIGH, pool),
    "omniscient": lambda pool: teachers.Omniscient(0.3, pool),
    "mean square": lambda pool: teachers.MeanSquare(UNIFORM, pool),
    "estimating": lambda pool: teachers.RateEstimating(LOW, HIGH, pool),
    "surrogate": lambda pool: teachers.Surrogate(LOW, HIGH, pool),
    "imitation": lambda pool: teachers.Imitation(LOW, HIGH, pool),
}
STUDENTS = {
    "plain": {},
    "decay and intercept": {"decay": 0.05, "intercept": True},
    "momentum": {"optimiser": MOMENTUM},
    "adam": {"optimiser": ADAM, "decay": 0.05, "intercept": True},
}


def check(kind, loss, settings, seed=0, rows=ROWS):
    x, y = table(seed, rows)
    extras = {"weight_decay": settings.get("decay"), "intercept": "intercept" in settings}
    if "optimiser" in settings:
        student = Optax(shared(loss), settings["optimiser"], **extras)
    else:
        student = SGD(shared(loss), **extras)
    w0, target = gaussian(RUNS, DIM + extras["intercept"], seed=seed + 1)
    teacher = TEACHERS[kind](examples.Pool(x, y))
    runs = as_numpy(ft.simulate(teacher, student, UNIFORM, w0, target, steps=STEPS, record="full"))

    assert np.all(runs.status == Status.RUNNING)
    assert_array_equal(runs.x, x[runs.row])
    assert_array_equal(runs.y, y[runs.row])
    for run in range(RUNS):
        rows, w, factors = by_hand(
            kind, loss, x, y, w0[run], target[run], runs.rate[run], **settings
        )
        assert_array_equal(runs.row[run], rows)
        assert_allclose(runs.weights[run, -1], w, atol=1e-10)
        if kind not in ("omniscient", "estimating"):
            assert_allclose(runs.factor[run], factors, rtol=1e-9)


@pytest.mark.parametrize("student", ["plain", "decay and intercept"])
@pytest.mark.parametrize("kind", TEACHERS)
@pytest.mark.slow(but=["minimax", "plain"])
def test_each_teacher_picks_the_rows_of_a_numpy_loop(kind, student):
    for loss in LOSSES:
        check(kind, loss, STUDENTS[student])


@pytest.mark.parametrize(
    ("kind", "student"),
    [
        ("minimax", "momentum"),
        ("minimax", "adam"),
        ("mean square", "adam"),
        ("estimating", "momentum"),
        ("surrogate", "momentum"),
    ],
)
@pytest.mark.slow
def test_an_optax_student_s_real_update_is_scored(kind, student):
    for loss in ("squared", "logistic"):
        check(kind, loss, STUDENTS[student])


@given(st.integers(0, 10**6), st.sampled_from(list(LOSSES)))
@pytest.mark.slow
def test_any_pool(seed, loss):
    check("minimax", loss, {}, seed)


def test_a_pool_of_several_blocks_whose_last_is_short():
    check("minimax", "logistic", {}, rows=2 * hardware.CPU.block_rows + 77)


def teach(x, y, w0, target, loss=ft.losses.squared, **options):
    teacher = teachers.Minimax(LOW, HIGH, examples.Pool(x, y))
    return as_numpy(ft.simulate(teacher, SGD(loss), UNIFORM, w0, target, steps=3, **options))


def test_a_row_is_shown_even_if_all_do_harm_and_ties_go_to_the_first():
    runs = teach([[1.0], [1.0], [1.0]], [99.0, 9.0, 9.0], [1.0], [0.0], record="full")
    assert_array_equal(runs.row, [1, 1, 1])
    assert runs.status == Status.RUNNING
    assert np.all(np.diff(runs.distance) > 0)
    assert runs.labels == "data"


def test_rows_are_recorded_with_the_distances_and_are_minus_one_after_the_end():
    problem = [[1.0], [1.7]], [0.0, 0.0], [1.0], [0.0]
    assert_array_equal(teach(*problem, tol=0.9).row, [1, -1, -1])
    assert teach(*problem, record="summary").row is None


def test_a_row_whose_slope_overflows_is_passed_over():
    def log_cosh(prediction, label):
        return jax.numpy.log(jax.numpy.cosh(prediction - label))

    assert_array_equal(teach([[1e4], [1.0]], [0.0, 0.0], [1.0], [0.0], log_cosh).row, [1, 1, 1])


@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_the_rows_do_not_depend_on_the_scale_in_float32(scale):
    (x, _), (w0, target) = table(), gaussian(RUNS, DIM, np.float32)
    usual, scaled = (
        teach(x, x @ target[0] * by, w0 * np.float32(by), target[0] * by) for by in (1, scale)
    )
    assert_array_equal(scaled.row, usual.row)


@pytest.mark.slow
def test_random_is_uniform_and_the_same_in_both_precisions():
    teacher = teachers.Random(examples.Pool(*table()))
    single, double = (
        ft.simulate(teacher, SGD(shared("logistic")), UNIFORM, w0, w0 + 1, runs=200, steps=40).row
        for w0 in (np.zeros(DIM, np.float32), np.zeros(DIM))
    )
    assert_array_equal(single, double)
    assert chisquare(np.bincount(np.ravel(single), minlength=ROWS)).pvalue > 1e-3
    assert len(np.unique(single, axis=0)) == 200


@pytest.mark.slow
def test_an_imitation_teacher_s_copy_rate_is_used():
    # In one dimension the default copies w in one step, so it is then the minimax teacher.
    pool = examples.Pool([[0.3], [1.0], [1.8]], [0.6, 2.0, 3.6])
    exact, slow = (
        ft.simulate(
            teachers.Imitation(LOW, HIGH, pool, copy_rate=rate),
            *(SGD(ft.losses.squared), UNIFORM, [9.0], [2.0]),
            steps=3,
        ).row
        for rate in (None, 1e-6)
    )
    assert_array_equal(exact, [0, 2, 2])
    assert_array_equal(slow, [0, 0, 0])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: examples.Pool([1.0, 2.0], [1, 1]), r"shape \(rows, features\)"),
        (lambda: examples.Pool(np.zeros((0, 2)), []), "not be empty"),
        (lambda: examples.Pool([[1.0], [2.0]], [1]), r"y must have shape \(2,\)"),
        (lambda: examples.Pool([[1.0], [np.nan]], [1, 1]), r"x\[1, 0\] is NaN"),
        (lambda: examples.Pool([[1.0]], ["cat"]), "real numbers"),
        (lambda: teach([[1.0], [2]], [1, 0], [1.0], [0.0], ft.losses.hinge), r"y\[1\] is 0"),
        (lambda: teach([[1.0, 2.0]], [1], [1.0], [0.0]), "2 features.*they have 1"),
        (lambda: teach([[1e39]], [1], np.float32([1]), [0.0]), "x.*range of float32"),
        (lambda: teachers.Surrogate(LOW, HIGH, examples.Ray()), "Surrogate.*Ray"),
        (lambda: teachers.Random(examples.Ray(1.0)), "Random.*Ray"),
        (lambda: teachers.Random(examples.Ball()), "without a radius"),
        (lambda: examples.LabelSynthesis([[1.0]], labels="sign"), "free, either"),
    ],
)
def test_bad_input_is_refused_by_name(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
