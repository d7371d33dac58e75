"""Teachers who know more about the rate than an interval, or less about w than its value."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import HIGH, LOW, MINIMAX, RHO, SQUARED, UNIFORM, WORST, as_numpy, cauchy, gaussian
from scipy import stats

import fuzzy_teach_jax as ft
from fuzzy_teach_jax import Status
from fuzzy_teach_jax.examples import Batch, Example, LabelSynthesis, Pool, RescaledPool
from fuzzy_teach_jax.observations import Answers, Observation, Weights
from fuzzy_teach_jax.rates import Cosine, PerRun, Schedule, StepDecay, Uniform, WarmUp
from fuzzy_teach_jax.teachers import (
    Examining,
    Imitation,
    Minimax,
    Observing,
    Oracle,
    Scheduled,
    Surrogate,
    kalman,
)

pytestmark = pytest.mark.usefixtures("x64")

W0, TARGET = gaussian()
ROWS = gaussian(12, seed=1)[0] / 3


def run(teacher, rates=UNIFORM, student=SQUARED, w0=W0, target=TARGET, steps=12, **options):
    options = {"record": "full"} | options
    return as_numpy(ft.simulate(teacher, student, rates, w0, target, steps=steps, **options))


def factors(runs):
    return runs.distance[:, 1:] / runs.distance[:, :-1]


@pytest.mark.parametrize("loss", [ft.losses.squared, cauchy])
@pytest.mark.slow("cauchy")
def test_the_oracle_needs_one_example_where_there_is_a_root(loss):
    runs = run(Oracle(), student=ft.students.SGD(loss), w0=TARGET + W0 / 20, tol=1e-10)
    assert_array_equal(runs.steps_to_tol, 1)
    assert_array_equal(runs.rate[:, 0], run(MINIMAX).rate[:, 0])  # Looking ahead changes no draw.


def test_under_a_radius_the_oracle_s_factor_is_the_real_one():
    runs = run(Oracle(ft.examples.Ray(radius=1)))
    assert_allclose(factors(runs), 1 - runs.rate)
    assert_allclose(runs.factor, 1 - runs.rate)


def test_the_oracle_waits_out_a_rate_of_zero():
    runs = run(Oracle(), Schedule(WarmUp(4), UNIFORM), tol=1e-10)
    assert_array_equal(runs.steps_to_tol, 2)
    assert_array_equal(runs.factor[:, 0], 1)


@pytest.mark.parametrize("schedule", [Cosine(12), optax.exponential_decay(2.0, 3, 0.3)])
def test_a_known_schedule_leaves_exactly_rho_to_the_t(schedule):
    runs = run(Scheduled(MINIMAX, schedule), Schedule(schedule, WORST))
    assert_allclose(runs.final_distance, RHO**12 * runs.initial_distance, rtol=1e-10)
    assert_allclose(runs.factor, RHO)


def test_a_step_at_which_the_schedule_is_zero_is_lost_but_ends_no_run():
    schedule = Cosine(8, warm_up=2)
    runs = run(Scheduled(MINIMAX, schedule), Schedule(schedule, WORST))
    expected = np.tile([1] + [RHO] * 7 + [1] * 4, (32, 1))
    assert_allclose(factors(runs), expected)
    assert_allclose(runs.factor, expected)
    assert_array_equal(runs.status, Status.RUNNING)


def test_a_teacher_who_learns_the_rate_learns_it_through_a_schedule():
    schedule = StepDecay(1, 0.5, peak=3)
    teacher = Scheduled(ft.teachers.RateEstimating(LOW, HIGH), schedule)
    runs = run(teacher, Schedule(schedule, PerRun(UNIFORM)), tol=1e-10)
    assert_array_equal(runs.steps_to_tol, 2)


DECAY = {"factor": 0.5}


@pytest.mark.slow
def test_a_schedule_that_has_changed_since_the_last_call_is_compiled_again(monkeypatch):
    def schedule(t):
        return DECAY["factor"] ** t

    for factor in (0.5, 0.25):
        monkeypatch.setitem(DECAY, "factor", factor)
        runs = run(Scheduled(MINIMAX, schedule), Schedule(StepDecay(1, factor), WORST))
        assert_allclose(factors(runs), RHO)


class Counting(ft.teachers.Teacher):
    def choose(self, state, student, w, target, key, t):
        return Example(jnp.zeros_like(w), t), state


class OtherNames(ft.teachers.Teacher):
    def choose(self, s, student, w, t, k, rate=7.0):
        return Example(0 * t, rate), s


@pytest.mark.slow
def test_a_teacher_gets_the_step_only_if_it_asks_for_it():
    assert_array_equal(run(Counting()).y, np.tile(np.arange(12), (32, 1)))
    assert_array_equal(run(OtherNames()).y, 7)
    seated = ft.teach_classroom(Counting(), SQUARED, UNIFORM, W0, TARGET[0], steps=3, record="full")
    assert_array_equal(seated.y, [0, 1, 2])


class OwnUniform(ft.rates.Rates):
    def draw(self, state, t, noise, outcome, key):
        return jax.random.uniform(key, (), noise.dtype, LOW, HIGH), state


@pytest.mark.parametrize("teacher", [Oracle(ft.examples.Ray(1)), Scheduled(MINIMAX, Cosine(40))])
@pytest.mark.slow
def test_a_loop_of_one_s_own_takes_the_same_steps(teacher):
    for rates in (UNIFORM, OwnUniform()):
        state = ft.init(teacher, SQUARED, rates, W0[0], TARGET[0])
        for t in range(3):
            state, _ = ft.step(teacher, SQUARED, rates, state, t, jax.random.key(0))
        assert_allclose(state.w, run(teacher, rates).weights[0, 3])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_with_a_lowest_rate_of_zero_uniform_rates_still_follow_the_gamma_law(dtype):
    w0 = np.ones((4096, 1), dtype)
    runs = run(Minimax(0, HIGH), Uniform(0, HIGH), w0=w0, target=0 * w0, steps=4, record="summary")
    assert stats.kstest(-np.log(runs.final_distance), stats.gamma(4).cdf).pvalue > 0.01
    assert "nothing is guaranteed" in runs.cautions[0]
    assert Minimax(0, HIGH).rho == ft.theory.rho(0, HIGH) == 1


@pytest.mark.parametrize(
    "examples",
    [ft.examples.Ray(1), ft.examples.Ball(1), RescaledPool(ROWS, 1), Pool(ROWS, ROWS @ TARGET[0])],
    ids=lambda examples: type(examples).__name__,
)
@pytest.mark.slow
def test_a_lowest_rate_of_zero_is_the_limit_of_small_ones(examples):
    student = ft.students.SGD(cauchy)
    limit, near = (
        run(Minimax(low, HIGH, examples), student=student, target=TARGET[0], steps=4)
        for low in (0, 1e-7)
    )
    assert_allclose(limit.distance, near.distance, rtol=1e-3)
    assert np.all(limit.final_distance < limit.initial_distance)
    assert_allclose(limit.factor, 1)


@pytest.mark.parametrize(
    ("student", "examples"),
    [
        (SQUARED, ft.examples.Ray()),
        (ft.students.SGD(ft.losses.absolute), ft.examples.Ray(2)),
        (ft.students.SGD(ft.losses.squared, "tanh"), Pool(ROWS, np.tanh(ROWS @ TARGET[0]))),
        (ft.students.SGD(ft.losses.squared, intercept=True), Pool(ROWS[:, 1:], ROWS[:, 0])),
        (ft.students.SGD(ft.losses.squared, weight_decay=0.1), Pool(ROWS, ROWS @ TARGET[0])),
        (ft.students.SGD(ft.losses.squared, noise=0.01), Batch(Pool(ROWS, ROWS @ TARGET[0]), 2)),
    ],
    ids=["plain", "absolute", "tanh", "intercept", "decay", "batch"],
)
@pytest.mark.slow("absolute", "tanh", "intercept", "decay", "batch")
def test_exact_exams_teach_as_minimax_does(student, examples):
    blind, seeing = (
        run(kind(LOW, HIGH, examples), student=student, target=TARGET[0], reduce=False)
        for kind in (Examining, Minimax)
    )
    assert_allclose(blind.weights, seeing.weights, atol=1e-11)


@pytest.mark.slow
def test_exact_exams_reach_the_rounding_floor_from_far_away():
    w0, target = (1e4 * W0).astype(np.float32), TARGET.astype(np.float32)
    runs = run(Examining(LOW, HIGH), WORST, w0=w0, target=target, steps=80, reduce=False)
    assert_array_equal(runs.status, Status.AT_PRECISION)


def test_after_the_first_exam_one_question_is_asked_along_the_example():
    teacher, key = Examining(LOW, HIGH), jax.random.key(0)

    @jax.jit
    def second_example(unseen):
        w, target = jnp.array([3.0, 0]), jnp.zeros(2)
        _, state = teacher.choose(teacher.init(SQUARED, w, target), SQUARED, w, target, key)
        return teacher.choose(state, SQUARED, jnp.array([1.0, unseen]), target, key)[0].x

    assert_array_equal(second_example(5.0), second_example(0.0))


def at_face_value(noise, steps, runs, dim):
    """The last distances under a teacher who believes each answer, in NumPy."""
    rng = np.random.default_rng(0)
    error = rng.standard_normal((runs, dim))
    believed = error + noise * rng.standard_normal((runs, dim))
    for _ in range(steps):
        u = believed / np.linalg.norm(believed, axis=1, keepdims=True)
        gain = rng.uniform(LOW, HIGH, (runs, 1)) * 2 / (LOW + HIGH)
        error -= gain * np.sum(error * u, axis=1, keepdims=True) * u
        answer = np.sum(error * u, axis=1, keepdims=True) + noise * rng.standard_normal((runs, 1))
        believed = answer * u
    return np.linalg.norm(error, axis=1)


def left_by(teacher, loss, dtype, steps):
    w0, target = gaussian(256, dtype=dtype)
    student = ft.students.SGD(loss)
    return run(teacher, UNIFORM, student, w0, target, steps=steps, record="summary").final_distance


@pytest.mark.parametrize(
    ("loss", "dtype", "noise"),
    [(ft.losses.squared, np.float64, 0.1), (ft.losses.absolute, np.float32, 1e-3)],
    ids=["squared", "absolute"],
)
@pytest.mark.slow
def test_the_filter_ends_closer_than_teachers_who_take_answers_at_face_value(loss, dtype, noise):
    filtered = np.median(left_by(Examining(LOW, HIGH, noise=noise), loss, dtype, 60))
    assert filtered < 0.3 * np.median(at_face_value(noise, 60, 256, 5))
    # This one asks d questions at every step.
    assert filtered < 0.3 * np.median(left_by(Minimax(LOW, HIGH, noise=noise), loss, dtype, 60))


@pytest.mark.slow
def test_the_filter_goes_on_teaching_once_its_mean_has_reached_the_target():
    left = left_by(Examining(LOW, HIGH, noise=0.1), ft.losses.squared, np.float32, 150)
    assert np.median(left) < 2e-6


@given(st.integers(0, 2**32 - 1))
def test_a_step_of_the_filter_is_the_textbook_one_for_a_linear_student(seed):
    rng = np.random.default_rng(seed)
    (mean, u), (root, x) = rng.standard_normal((2, 3)), rng.standard_normal((2, 3, 3))
    y, answer, u = rng.standard_normal(3), rng.standard_normal(), u / np.linalg.norm(u)
    covariance, rate, variance, noise, decay = root @ root.T, 0.3, 0.02, 0.1, 0.05
    student = ft.students.SGD(ft.losses.squared, weight_decay=decay, noise=0.2)
    found = filter_step(kalman.Belief(mean, covariance), student, x, y, rate, variance, u, answer)

    hessian = x.T @ x / 3 + decay * np.eye(3)
    gradient, transition = hessian @ mean - x.T @ y / 3, np.eye(3) - rate * hessian
    mean, covariance = (
        mean - rate * gradient,
        (
            transition @ covariance @ transition.T
            + variance * (np.outer(gradient, gradient) + hessian @ covariance @ hessian)
            + (rate**2 + variance) * 0.2**2 * np.eye(3)
        ),
    )
    gain = covariance @ u / (u @ covariance @ u + noise**2)
    assert_allclose(found.mean, mean + gain * (answer - mean @ u), atol=1e-10)
    assert_allclose(found.covariance, covariance - np.outer(gain, u @ covariance), atol=1e-10)


@jax.jit
def filter_step(belief, student, x, y, rate, variance, u, answer):
    return kalman.corrected(kalman.predicted(belief, student, x, y, rate, variance), u, answer, 0.1)


@pytest.mark.parametrize("kind", [Surrogate, Imitation])
@pytest.mark.parametrize("examples", [Pool, RescaledPool, LabelSynthesis])
@pytest.mark.slow("RescaledPool", "LabelSynthesis")
def test_what_no_answer_shows_changes_no_choice(kind, examples):
    rows = ROWS * [1, 1, 1, 1, 0]
    examples = Pool(rows, rows @ TARGET[0]) if examples is Pool else examples(rows, 2.0)
    w0 = np.concatenate([W0[:8], W0[:8] + np.array([0, 0, 0, 0, 1e3])])
    shown = [
        run(kind(LOW, HIGH, examples), w0=half, target=TARGET[0], steps=4)
        for half in (w0[:8], w0[8:])
    ]
    assert np.median(shown[0].final_distance / shown[0].initial_distance) < 1
    assert_array_equal(shown[0].x, shown[1].x)
    assert_array_equal(shown[0].y, shown[1].y)


class AxisByAxis(Observing):
    """Asks about one axis at each step, and teaches along it."""

    def first_state(self, student, w, target):
        return 0, w

    def teach(self, state, student, view, target, key):
        x = (jnp.arange(len(target)) == state[0] % len(target)) * (2 / (LOW + HIGH)) ** 0.5
        seen = jnp.sum(jnp.abs(state[1] - target))
        return Example(x, x @ target, factor=view.answers(x[None])[0] + seen), (
            state[0] + 1,
            state[1],
        )


def test_a_teacher_of_one_s_own_who_observes_answers_is_not_handed_w():
    runs = run(AxisByAxis(observation=Answers()), WORST)
    assert_allclose(runs.factor, np.sum(runs.weights[:, :-1] * runs.x, axis=-1))
    assert_allclose(runs.distance[:, 10], RHO**2 * runs.initial_distance)


class Rounded(Observation):
    def view(self, student, w, target, key):
        return jnp.round(w)


@pytest.mark.slow
def test_noise_is_one_observation_among_others():
    short, long = Minimax(LOW, HIGH, noise=0.1), Minimax(LOW, HIGH, observation=Weights(0.1))
    assert_array_equal(run(short).weights, run(long).weights)
    x, seen = run(Minimax(LOW, HIGH, observation=Rounded())).x[:, 0], np.round(W0) - TARGET
    unit = seen / np.linalg.norm(seen, axis=1, keepdims=True)
    assert_allclose(np.abs(np.sum(x * unit, axis=1)), np.linalg.norm(x, axis=1))


@pytest.mark.parametrize("noise", [None, 0.05])
@pytest.mark.slow
def test_derivatives_pass_through_a_schedule_and_an_exam(noise):
    @jax.jit
    def left(peak):
        teacher = Scheduled(Examining(LOW, HIGH, noise=noise), Cosine(8, peak))
        parts = teacher, SQUARED, Schedule(Cosine(8), UNIFORM), W0[0], TARGET[0]
        return ft.simulate(*parts, steps=3, reduce=False).final_distance

    expected = (left(1.1 + 1e-6) - left(1.1 - 1e-6)) / 2e-6
    assert_allclose(jax.grad(left)(1.1), expected, rtol=1e-5)


class OwnAdversary(ft.rates.Rates):
    def draw(self, state, t, noise, outcome):
        return jnp.where(outcome(LOW) > outcome(HIGH), LOW, HIGH), state


class OwnSearch(Minimax):
    def teach(self, *arguments):
        return super().teach(*arguments)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: run(Oracle(), WORST), "picks the rate after seeing the example"),
        (lambda: run(Oracle(), Schedule(Cosine(9), WORST)), "picks the rate after"),
        (lambda: run(Oracle(), OwnAdversary()), "OwnAdversary.* picks the rate after"),
        (lambda: ft.teach_classroom(Oracle(), SQUARED, UNIFORM, W0, TARGET[0]), "one student"),
        (lambda: Scheduled(Oracle(), Cosine(9)), "needs no schedule"),
        (lambda: Scheduled(ft.teachers.FixedScale(1), Cosine(9)), "no belief about the rate"),
        (lambda: Scheduled(OwnSearch(LOW, HIGH), Cosine(9)), "can_be_scheduled"),
        (lambda: Minimax(LOW, HIGH, observation=Answers()), "needs a view of w.*Examining"),
        (lambda: Minimax(LOW, HIGH, noise=1, observation=Weights()), "either noise or observ"),
        (
            lambda: run(Examining(LOW, HIGH, noise=1), w0=np.ones(5000), target=np.zeros(5000)),
            "at most 4,096",
        ),
    ],
)
def test_what_cannot_work_is_refused_with_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
