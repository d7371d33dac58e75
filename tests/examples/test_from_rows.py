"""The rescaled pool, the span and label synthesis, against formulas and float64 grids."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import (
    HIGH,
    LOW,
    RHO,
    SQUARED,
    UNIFORM,
    WORST,
    as_numpy,
    gaussian,
    one_of,
    searched,
    small_jit,
)
from scipy.linalg import orth
from scipy.special import expit

import fuzzy_teach_jax as ft
from fuzzy_teach_jax import Status, examples, teachers
from fuzzy_teach_jax.students import SGD

pytestmark = pytest.mark.usefixtures("x64")

BEST_GAIN = 2 / (LOW + HIGH)
X = np.random.default_rng(3).standard_normal((12, 4)) * np.geomspace(0.1, 10, 12)[:, None]
UNITS = X / np.linalg.norm(X, axis=1, keepdims=True)
SLOPES = {
    ft.losses.squared: lambda z, y: z - y,
    ft.losses.logistic: lambda z, y: -y * expit(-y * z),
    ft.losses.hinge: lambda z, y: np.where(y * z <= 1, -y, 0),
}


def teach(shown, student=SQUARED, problem=None, rates=UNIFORM, steps=8, teacher=teachers.Minimax):
    w0, target = problem or gaussian(6, 4 + student.intercept)
    runs = ft.simulate(
        teacher(LOW, HIGH, shown), student, rates, w0, target, steps=steps, record="full"
    )
    return as_numpy(runs), np.asarray(runs.weights) - target[..., None, :]


def worst_factors(loss, x, y, w, target, decay=0.0):
    """For candidates along any leading axes."""
    gradient = SLOPES[loss](x @ w, y)[..., None] * x + decay * w
    left = (np.linalg.norm(w - rate * gradient - target, axis=-1) for rate in (LOW, HIGH))
    return np.maximum(*left) / np.linalg.norm(w - target)


@pytest.mark.parametrize("loss", [ft.losses.squared, searched(ft.losses.Huber(0.3))])
@pytest.mark.slow
def test_with_roots_the_rescaled_pool_shows_the_best_aligned_row(loss):
    runs, delta = teach(examples.RescaledPool(X), SGD(loss), rates=WORST)
    squares = (delta[:, :-1] @ UNITS.T / runs.distance[:, :-1, None]) ** 2
    assert_array_equal(runs.row, squares.argmax(axis=2))
    expected = np.sqrt(1 - (1 - RHO**2) * squares.max(axis=2))
    assert_allclose(runs.distance[:, 1:] / runs.distance[:, :-1], expected, rtol=1e-9)
    assert_allclose(runs.factor, expected, rtol=1e-9)
    along = np.sum(runs.x * UNITS[runs.row], axis=2, keepdims=True)
    assert_allclose(runs.x, along * UNITS[runs.row], atol=1e-12)


@pytest.mark.parametrize("decay", [0.0, 0.2])
@pytest.mark.slow
def test_without_roots_the_rescaled_pool_matches_a_grid_over_rows_and_lengths(decay):
    radius, target = 3.0, gaussian(6, 4)[1]
    x = np.linspace(-radius, radius, 8001)[:, None, None] * UNITS
    for loss in (ft.losses.logistic, ft.losses.hinge):
        student = SGD(one_of(SLOPES, loss), weight_decay=decay)
        runs, _ = teach(examples.RescaledPool(X, radius, "sign"), student, steps=3)
        assert np.linalg.norm(runs.x, axis=2).max() <= radius * (1 + 1e-12)
        for run, t in np.ndindex(6, 3):
            y = np.where(x @ target[run] < 0, -1, 1)
            grid = worst_factors(loss, x, y, runs.weights[run, t], target[run], decay)
            if t >= runs.steps_taken[run]:
                assert runs.status[run] == Status.STALLED and grid.min() >= 1 - 1e-12
                continue
            assert grid.min() - 1e-3 <= runs.factor[run, t] <= grid.min() + 1e-9
            assert grid[:, runs.row[run, t]].min() <= grid.min() + 1e-4


@pytest.mark.slow
def test_a_rescaled_pool_passes_over_zero_rows_and_stalls_at_right_angles():
    problem = np.array([[3.0, 4.0]]), np.array([[1.0, 1.0]])
    pool = examples.RescaledPool([[0.0, 0.0], [5.0, 0.0]])
    runs, delta = teach(pool, problem=problem, rates=ft.rates.Constant(0.3))
    assert_array_equal(runs.row[0, :2], [1, -1])
    assert runs.status == Status.STALLED
    assert_allclose(delta[0, -1], [0, 3], atol=1e-14)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_span_shrinks_the_projection_by_rho_and_stalls_on_the_rest(dtype):
    # Rank 2, in rows of very different lengths that were rounded to float32.
    rows = (np.random.default_rng(1).standard_normal((9, 2)) @ X[[0, 11]]).astype(np.float32)
    rows = np.concatenate([rows, X[[0]], 0 * X[[0]]], dtype=np.float32)
    span = examples.Span(rows)
    assert span.basis.shape == (2, 4)
    assert_allclose(span.basis.T @ span.basis, (b := orth(X[[0, 11]].T)) @ b.T, atol=1e-6)

    runs, delta = teach(span, problem=gaussian(6, 4, dtype), rates=WORST, steps=100)
    inside = np.linalg.norm(delta @ span.basis.T, axis=2)
    rest = delta - delta @ span.basis.T @ span.basis
    eps = np.finfo(dtype).eps
    assert_allclose(inside[:, :9], inside[:, :1] * RHO ** np.arange(9), atol=64 * eps)
    assert_allclose(rest, np.broadcast_to(rest[:, :1], rest.shape), atol=64 * eps)
    assert np.all(runs.status == Status.STALLED)
    assert inside[:, -1].max() < 64 * eps


@pytest.mark.slow
def test_a_span_of_everything_is_the_ray():
    (span, _), (ray, _) = (teach(shown, steps=100) for shown in (examples.Span(X), examples.Ray()))
    assert_allclose(span.distance, ray.distance, atol=1e-13)
    assert np.all(span.status == Status.AT_PRECISION)


@pytest.mark.parametrize("loss", [ft.losses.squared, searched(ft.losses.squared)])
@pytest.mark.slow("<lambda>")
def test_label_synthesis_has_the_squared_loss_s_formula(loss):
    x = np.concatenate([X, 0 * X[:3]])
    for bound in (np.inf, 1.0):
        runs, delta = teach(examples.LabelSynthesis(x, bound), SGD(loss))
        assert_array_equal(runs.x, x[runs.row])
        real = runs.row < len(X)
        shown, w, delta = runs.x[real], runs.weights[:, :-1][real], delta[:, :-1][real]
        y = np.sum((w - BEST_GAIN * delta / np.sum(shown**2, 1, keepdims=True)) * shown, axis=1)
        assert_allclose(runs.y[real], np.clip(y, -bound, bound), rtol=1e-9, atol=1e-9)
        assert_array_equal(np.diff(runs.distance)[~real], np.zeros(np.sum(~real)))
        assert np.sum(~real) > 0 and np.all(runs.status == Status.RUNNING)


@pytest.mark.parametrize(
    ("shown", "grid"),
    [({"label_bound": 4.0}, np.linspace(-4, 4, 40001)), ({"labels": "either"}, np.array([-1, 1]))],
)
@pytest.mark.slow
def test_label_synthesis_matches_a_grid_of_labels(shown, grid):
    target = gaussian(6, 4)[1]
    for loss in SLOPES:
        runs, _ = teach(examples.LabelSynthesis(X, **shown), SGD(one_of(SLOPES, loss)))
        for run, t in np.ndindex(runs.y.shape):
            least = worst_factors(
                loss, runs.x[run, t], grid, runs.weights[run, t], target[run]
            ).min()
            assert least - 1e-3 <= runs.factor[run, t] <= least + 1e-9


@pytest.mark.slow
def test_random_shows_the_rows_that_label_synthesis_does_with_true_labels():
    def random(low, high, shown):
        return teachers.Random(shown, low, high)

    shown, target = examples.LabelSynthesis(X), gaussian(6, 4)[1]
    (chosen, _), (true, _) = (
        teach(shown, teacher=one, steps=2) for one in (teachers.Minimax, random)
    )
    assert_array_equal(true.row, chosen.row)
    assert (true.labels, chosen.labels) == ("value", "free")
    assert_allclose(true.y, np.sum(true.x * target[:, None], axis=2), atol=1e-12)
    assert np.all(chosen.factor[:, 0] <= true.factor[:, 0])


@pytest.mark.slow
def test_random_is_uniform_in_a_ball():
    teacher = teachers.Random(examples.Ball(0.1))
    x = ft.simulate(
        teacher, SQUARED, UNIFORM, np.ones(3), np.zeros(3), runs=4000, steps=1, record="full"
    ).x
    volumes = np.sort((np.linalg.norm(x[:, 0], axis=1) / 0.1) ** 3)
    assert np.abs(volumes - np.linspace(0, 1, 4000)).max() < 1.95 / 4000**0.5
    assert np.abs(x.mean(axis=0)).max() < 4 * x.std() / 4000**0.5


@pytest.mark.parametrize(
    "make",
    [
        lambda x: examples.Pool(x, x[:, 0]),
        lambda x: examples.RescaledPool(x, 1.0),
        lambda x: examples.Span(x[:2], 5.0),
        lambda x: examples.LabelSynthesis(x),
    ],
    ids=["pool", "rescaled", "span", "labels"],
)
@pytest.mark.slow
def test_gradients_match_differences(make):
    w0, target = gaussian(3, 4)
    w0[0] = target[0]

    @small_jit
    @jax.value_and_grad
    def left(at):
        teacher = teachers.Minimax(LOW, HIGH + at[0], make(UNITS + at[1]))
        runs = ft.simulate(
            teacher,
            SQUARED,
            UNIFORM,
            w0 * (1 + at[2] * np.arange(3)[:, None]),
            target,
            steps=3,
            record="full",
        )
        return runs.final_distance.sum() + runs.factor.sum()

    differences = [(left(1e-6 * axis)[0] - left(-1e-6 * axis)[0]) / 2e-6 for axis in np.eye(3)]
    assert_allclose(left(np.zeros(3))[1], differences, rtol=1e-6, atol=1e-8)
