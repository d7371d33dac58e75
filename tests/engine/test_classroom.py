import jax
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import HIGH, LOW, MINIMAX, RHO, SQUARED, UNIFORM, WORST, as_numpy, one_of, small_jit
from scipy.special import expit

import fuzzy_teach_jax as ft
from fuzzy_teach_jax import Status, rates, teachers

pytestmark = pytest.mark.usefixtures("x64")

RUNS, DIM, STEPS = 3, 5, 30
EIGEN = teachers.Classroom(LOW, HIGH)


def classes(students, seed=0, dim=DIM):
    """Starts, targets, and an interval for each student."""
    rng = np.random.default_rng(seed)
    low = rng.uniform(0.05, 0.3, students)
    starts, targets = rng.standard_normal((RUNS, students, dim)), rng.standard_normal((RUNS, dim))
    return starts, targets, low, low * rng.uniform(1, 3, students)


def teach(teacher, process, w0, target, student=SQUARED, steps=STEPS, **options):
    options = {"steps": steps, "record": "full"} | options
    return as_numpy(ft.teach_classroom(teacher, student, process, w0, target, **options))


@pytest.mark.parametrize("students", [3, 12])
@given(seed=st.integers(0, 10**6))
@pytest.mark.slow
def test_the_eigenvector_teacher_keeps_its_bounds_against_the_worst_rates(students, seed):
    w0, target, low, high = classes(students, seed)
    runs = teach(teachers.Classroom(low, high), rates.Worst(low, high), w0, target)
    best_gain = 2 / (low.min() + high.max())
    share = 1 - ((high.max() - low.min()) / (high.max() + low.min())) ** 2
    delta, squares = runs.weights - target[:, None, None], runs.distance**2

    total = squares.sum(axis=1)
    assert np.all(total[:, 1:] <= (1 - share / min(students, DIM)) * total[:, :-1] * (1 + 1e-9))
    along = np.einsum("rstd,rtd->rst", delta[:, :, :-1], runs.x) / best_gain**0.5
    # The bound is met with equality, and the eigenvector's length is itself off by several ε.
    rounding = 32 * np.finfo(float).eps * np.abs(runs.weights).max()
    assert np.all(
        runs.distance[..., 1:] <= np.sqrt(squares[..., :-1] - share * along**2) + rounding
    )

    top = np.linalg.svd(delta[:, :, :-1].swapaxes(1, 2), compute_uv=False)[..., 0]
    assert_allclose(np.sum(along**2, axis=1), top**2, rtol=1e-9)
    assert_allclose(np.sum(runs.x**2, axis=2), best_gain)
    assert np.all((runs.rate == low[:, None]) | (runs.rate == high[:, None]))
    assert_allclose(runs.factor * runs.distance[..., :-1], runs.distance[..., 1:], 0, rounding)


@pytest.mark.parametrize("students", [3, 12])
@pytest.mark.slow("12")
def test_the_blind_teacher_shrinks_everyone_by_rho_each_d_steps(students):
    w0, target, low, high = classes(students)
    runs = teach(teachers.BlindClassroom(low, high), rates.Worst(low, high), w0, target)
    rho = (high.max() - low.min()) / (high.max() + low.min())
    assert np.all(runs.distance[..., DIM:] <= rho * runs.distance[..., :-DIM] * (1 + 1e-9))
    assert np.all(np.diff(runs.distance) <= 1e-15)
    assert_array_equal(runs.x[0], runs.x[1])  # it looks at no student
    same = teach(teachers.BlindClassroom(LOW, HIGH), WORST, w0, target).distance
    assert_allclose(same[..., DIM:], RHO * same[..., :-DIM], rtol=1e-9)


@pytest.mark.slow
def test_the_record_replays_with_each_student_s_own_rates():
    w0, target, low, high = classes(12)
    runs = teach(teachers.Classroom(low, high), rates.Uniform(low, high), w0, target)
    w = w0
    for t in range(STEPS):
        residual = np.einsum("rsd,rd->rs", w, runs.x[:, t]) - runs.y[:, t, None]
        w = w - (runs.rate[:, :, t] * residual)[..., None] * runs.x[:, None, t]
    assert_allclose(runs.weights[:, :, -1], w, atol=1e-12)
    noise = (runs.rate - low[:, None]) / (high - low)[:, None]
    assert 0 <= noise.min() < noise.max() < 1
    assert np.abs(np.corrcoef(noise.reshape(-1, STEPS)) - np.eye(RUNS * 12)).max() < 0.8
    assert_allclose(runs.mean_distance, runs.distance.mean(axis=1))
    assert_array_equal(runs.worst_distance, runs.distance.max(axis=1))

    replay = teach(teachers.Classroom(low, high), rates.Given(runs.rate), w0, target)
    assert_allclose(replay.weights, runs.weights, atol=1e-12)


@pytest.mark.slow
def test_draws_do_not_depend_on_the_size_of_the_batch_or_the_class():
    w0, target, _, _ = classes(12)
    whole = teach(EIGEN, UNIFORM, w0, target)
    part = teach(EIGEN, UNIFORM, w0[2, :3], target[2], first_run=2)
    assert part.distance.shape == (3, STEPS + 1)
    assert_array_equal(part.rate, whole.rate[2, :3])
    assert teach(EIGEN, UNIFORM, w0[0], target[0], runs=RUNS).status.shape == (RUNS, 12)


@pytest.mark.parametrize("teacher", [EIGEN, MINIMAX])
def test_a_class_of_one_is_a_run(teacher):
    w0, target, _, _ = classes(1)
    alone = ft.simulate(MINIMAX, SQUARED, UNIFORM, w0[:, 0], target, steps=STEPS, tol=1e-6)
    runs = teach(teacher, UNIFORM, w0, target, tol=1e-6)
    assert_allclose(runs.distance[:, 0], alone.distance, atol=1e-12)
    assert_array_equal(runs.steps_to_tol[:, 0], alone.steps_to_tol)


@pytest.mark.slow
def test_a_class_goes_on_until_its_last_student_arrives():
    w0, target, _, _ = classes(3)
    w0[:, 0] = target
    runs = teach(EIGEN, UNIFORM, w0, target, tol=1e-2)
    assert np.all(runs.status == Status.CONVERGED)
    assert_array_equal(runs.steps_to_tol, np.argmax(runs.distance <= 1e-2, axis=2))
    last = runs.steps_to_tol.max(axis=1, keepdims=True)
    assert_array_equal(runs.steps_taken, np.repeat(last, 3, axis=1))
    assert_array_equal(runs.x.any(axis=2), np.arange(STEPS) < last)
    assert "worst" in str(runs)


def test_a_teacher_of_one_passes_over_a_student_whom_it_cannot_help():
    teacher = teachers.Minimax(LOW, HIGH, ft.examples.Span([[1.0, 0.0]]))
    runs = teach(teacher, rates.Constant(0.3), [[1.0, 9.0], [3.0, 1.0]], [1.0, 1.0], tol=1e-9)
    assert_array_equal(runs.status, [Status.STALLED, Status.CONVERGED])


def test_a_student_who_diverges_leaves_and_the_others_are_taught():
    w0, target, _, _ = classes(3)
    runs = teach(EIGEN, rates.Constant([99.0, 0.3, 0.25]), w0, target, tol=1e-3)
    assert_array_equal(runs.status, [[Status.DIVERGED, Status.CONVERGED, Status.CONVERGED]] * RUNS)
    assert np.isfinite(runs.weights).all()
    assert np.all(runs.x.any(axis=2).sum(axis=1) == runs.steps_taken.max(axis=1))


@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_the_scale_does_not_matter_in_float32(scale):
    w0, target, _, _ = classes(3)
    usual, scaled = (
        teach(EIGEN, UNIFORM, np.float32(w0 * by), target * by, steps=5).distance / by
        for by in (1, scale)
    )
    assert_allclose(scaled, usual, rtol=1e-3)


SLOPES = {
    ft.losses.squared: lambda z, y: z - y,
    ft.losses.Huber(0.3): lambda z, y: np.clip(z - y, -0.3, 0.3),
    ft.losses.logistic: lambda z, y: -y * expit(-y * z),
}


def worst_sums(loss, x, y, w, target, low, high, carried=0.0):
    """Σᵢ max ‖δᵢ⁺‖² for each candidate."""
    step = SLOPES[loss](x @ w.T, np.reshape(y, (-1, 1)))[..., None] * x[:, None] + carried
    left = (np.sum((w - end[:, None] * step - target) ** 2, axis=2) for end in (low, high))
    return np.maximum(*left).sum(axis=1)


@pytest.mark.parametrize(
    ("labels", "losses"), [("value", list(SLOPES)[:2]), ("either", [ft.losses.logistic])]
)
@pytest.mark.slow
def test_the_numerical_teacher_mostly_finds_the_best_of_a_grid_over_the_disc(labels, losses):
    w0, target, low, high = classes(6, dim=2)
    points = np.linspace(0, 4, 120)[:, None] * np.exp(1j * np.linspace(0, 2 * np.pi, 240))
    grid = np.c_[points.real.ravel(), points.imag.ravel()]
    teacher = teachers.NumericalClassroom(low, high, ft.examples.Ball(4.0, labels))
    for loss in losses:
        student = ft.students.SGD(one_of(SLOPES, loss))
        runs = teach(teacher, rates.Worst(low, high), w0, target, student, steps=4)
        assert np.linalg.norm(runs.x, axis=2).max() <= 4 * (1 + 1e-12)
        total = np.sum(runs.distance**2, axis=1)
        shares = []
        for run, t in np.ndindex(RUNS, 4):
            seen = runs.weights[run, :, t], target[run], low, high
            ys = [grid @ target[run]] if labels == "value" else [-1, 1]
            least = min(worst_sums(loss, grid, y, *seen).min() for y in ys)
            shares.append((total[run, t] - total[run, t + 1]) / (total[run, t] - least))
        # The sum has several minima, and the descent is local.
        assert np.quantile(shares, 0.25) > 0.999
        assert min(shares) > 0.9


@pytest.mark.slow
def test_the_numerical_teacher_picks_a_numpy_loop_s_rows_for_students_with_momentum():
    w0, target, low, high = classes(6)
    rng, loss = np.random.default_rng(1), ft.losses.logistic
    x, y = rng.standard_normal((30, DIM)), rng.choice([-1.0, 1.0], 30)
    teacher = teachers.NumericalClassroom(low, high, ft.examples.Pool(x, y))
    student = ft.students.Optax(loss, optax.sgd(1.0, momentum=0.5))
    runs = teach(teacher, rates.Uniform(low, high), w0, target, student, steps=8)
    for run in range(RUNS):
        w, velocity = w0[run], 0.0
        for t in range(8):
            row = np.argmin(worst_sums(loss, x, y, w, target[run], low, high, 0.5 * velocity))
            assert runs.row[run, t] == row
            velocity = 0.5 * velocity + SLOPES[loss](w @ x[row], y[row])[:, None] * x[row]
            w = w - runs.rate[run, :, t, None] * velocity


@pytest.mark.slow
def test_the_numerical_teacher_stalls_if_no_example_helps():
    teacher, student = teachers.NumericalClassroom(LOW, HIGH), ft.students.SGD(ft.losses.hinge)
    runs = teach(teacher, UNIFORM, [[2.0], [3.0], [1.0]], [1.0], student, steps=2)
    assert_array_equal(runs.status, [Status.STALLED, Status.STALLED, Status.CONVERGED])
    assert not runs.steps_taken.any()


@pytest.mark.parametrize("students", [2, 7])
@pytest.mark.slow
def test_gradients_match_differences(students):
    w0, target, _, _ = classes(students)
    w0[0] = target[0]

    @small_jit
    @jax.value_and_grad
    def left(at):
        teacher, moved = (
            teachers.Classroom(LOW, HIGH + at[0]),
            w0 + at[1] * (w0 - target[:, None]) ** 2,
        )
        return ft.teach_classroom(
            teacher, SQUARED, UNIFORM, moved, target, steps=3
        ).final_distance.sum()

    differences = [(left(1e-6 * axis)[0] - left(-1e-6 * axis)[0]) / 2e-6 for axis in np.eye(2)]
    assert_allclose(left(np.zeros(2))[1], differences, rtol=1e-6)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda w0: teach(EIGEN, UNIFORM, w0[0], w0[0]), r"\(students, d\)"),
        (lambda w0: teach(EIGEN, rates.Constant([1, 2]), w0, w0[0]), "2 students.*has 3"),
        (lambda w0: teach(teachers.Classroom([1, 2], 3), UNIFORM, w0, w0[0]), "2 students.*has 3"),
        (lambda w0: teach(EIGEN, UNIFORM, w0 * np.nan, w0[0]), r"w0\[0, 0\] is NaN"),
        (lambda w0: teach(EIGEN, UNIFORM, w0, w0[0], steps=10**9, runs=10**4), "GB of memory"),
        (lambda w0: teachers.Classroom([0.1, 0.6], 0.5), r"low \(0.6\) must not exceed"),
        (lambda w0: teachers.Classroom([0.1, -1], 0.5), "every entry of low must be 0 or more"),
        (lambda w0: rates.Uniform([0.1, 0.2], [1, 2, 3]), "shapes do not match"),
        (lambda w0: teachers.NumericalClassroom(1, 2, ft.examples.Ray()), "Ball or a Pool"),
        (lambda w0: teach(teachers.RateEstimating(1, 2), UNIFORM, w0, w0[0]), "about one student"),
        (
            lambda w0: teach(
                EIGEN, UNIFORM, w0, w0[0], ft.students.SGD(ft.losses.squared, intercept=True)
            ),
            "intercept; use",
        ),
        (lambda w0: ft.simulate(EIGEN, SQUARED, UNIFORM, w0, w0), "call ft.teach_classroom"),
    ],
)
def test_bad_input_is_refused_by_name(call, cause):
    with pytest.raises(ValueError, match=cause):
        call(np.ones((3, 2)))
