"""Steps that look their example up in the survey, against the manual's Eq. 6 and the scan."""

import re
from pathlib import Path

import brute_force
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.tree_util import Partial
from numpy.testing import assert_allclose, assert_array_equal
from problems import (
    MINIMAX,
    UNIFORM,
    WORST,
    as_numpy,
    cauchy,
    gaussian,
    minimax,
    scattered,
    small_jit,
)

import fuzzy_teach_jax as ft
from fuzzy_teach_jax import Status
from fuzzy_teach_jax.solvers import surveying
from fuzzy_teach_jax.students import SGD

pytestmark = pytest.mark.usefixtures("x64")

# Slow rates keep a run far from the target, and the wide belief leaves it with no root.
LOW, HIGH, STEPS = 0.01, 0.3, 40
CASES = brute_force.AWKWARD | brute_force.TREACHEROUS


def student_of(name):
    return SGD(CASES[name].loss, CASES[name].activation)


def teach(name, radius, dtype=float, rows=slice(None), **search):
    w0, target = (vectors[rows].astype(dtype) for vectors in scattered(24, seed=1))
    parts = ft.examples.Ray(radius), ft.solvers.Search(**search)
    teacher, rates = ft.teachers.Minimax(LOW, HIGH, *parts), ft.rates.Uniform(LOW, 3 * LOW)
    options = {"steps": STEPS, "record": "full", "first_run": rows.start or 0}
    return as_numpy(ft.simulate(teacher, student_of(name), rates, w0, target, **options))


@pytest.mark.parametrize("name", ["sigmoid student", "jump down to flat", "wavy"])
@pytest.mark.slow("wavy", "jump")
def test_every_step_is_as_good_as_the_manual_s_eq_6(name):
    page = (Path(__file__).parents[2] / "docs" / "method.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], reference := {})
    label = CASES[name].activation or (lambda z: z)

    @jax.jit
    def best_factor(w, target, radius):
        def loss(z, y):
            return CASES[name].loss(label(z), y)

        return reference["minimax_example"](loss, label, w, target, LOW, HIGH, radius)[2]

    for radius in (np.inf, 1.5):
        runs, targets = teach(name, radius), scattered(24, seed=1)[1].astype(float)
        for weights, target, factors in zip(runs.weights[:8], targets, runs.factor, strict=False):
            best = np.array([best_factor(w, target, radius) for w in weights[:-1]])
            assert np.all(1 - factors >= (1 - best) * (1 - 1e-6))
            assert_allclose(1 - factors, 1 - best, rtol=1e-3)  # the reference's grid is 0.14% wide


@pytest.mark.parametrize("name", ["sigmoid student", "jump down to flat", "wavy"])
@pytest.mark.slow
def test_the_survey_teaches_as_scanning_does(name):
    for radius in (np.inf, 1.5):
        surveyed, scanned = (teach(name, radius, drift=drift) for drift in (0.2, 0))
        assert_array_equal(surveyed.status, scanned.status)
        assert_allclose(1 - surveyed.factor, 1 - scanned.factor, rtol=1e-5, atol=1e-12)


@pytest.mark.parametrize(("dtype", "slack"), [(np.float32, 1e-3), (np.float64, 1e-6)])
@pytest.mark.slow
def test_steps_with_no_root_are_the_best_by_brute_force(dtype, slack):
    case, (_, targets) = CASES["sigmoid student"], scattered(24, seed=1)
    runs = teach("sigmoid student", np.inf, dtype)
    rootless = np.flatnonzero(runs.factor[:, -1] > 1.001 * (HIGH - LOW) / (HIGH + LOW))
    assert len(rootless) >= 8
    for run in rootless[:8]:
        for t in (1, 17, STEPS - 1):
            problem = runs.weights[run, t], targets[run]
            shown = runs.x[run, t], runs.y[run, t]
            ours = brute_force.replayed_factor(case, *problem, *shown, LOW, HIGH)
            best = brute_force.best_factor(case, *problem, LOW, HIGH, np.inf)
            assert 1 - ours >= (1 - best) * (1 - slack)


@pytest.mark.parametrize("name", ["sigmoid student", "periodic loss"])
@pytest.mark.slow("periodic")
def test_a_run_does_not_depend_on_its_batch(name):
    """Both batches fill a tile of one size, so they agree to the bit."""
    whole, part = teach(name, 30.0), teach(name, 30.0, rows=slice(7, 24))
    for ours, theirs in zip(jax.tree.leaves(part), jax.tree.leaves(whole), strict=True):
        assert_array_equal(ours, theirs[7:])


@pytest.mark.slow
def test_one_survey_serves_every_interval_radius_and_entry_point(monkeypatch):
    made, make = [], surveying._concrete_survey
    monkeypatch.setattr(surveying, "_concrete_survey", lambda *of: made.append(of) or make(*of))

    def welsch(prediction, label, width):
        return -jnp.expm1(-(((prediction - label) / width) ** 2))

    def run(w0, width=1.0, **settings):
        student = SGD(Partial(welsch, width=width))
        return ft.simulate(minimax(**settings), student, UNIFORM, w0, [1.0, 0.0], steps=1)

    w0 = np.array([2.0, 3.0])
    run(w0), run(w0, low=0.2, high=0.3, radius=0.5)
    jax.eval_shape(run, w0)
    jax.eval_shape(jax.grad(lambda w0: run(w0).final_distance), w0)
    ft.teachability(SGD(Partial(welsch, width=1.0)), 0.1, 0.5)
    assert len(made) == 1
    # The peak of r·ℓ′(r) is 2/e high at any width, and lies at r = width.
    assert_allclose(run(w0, 2.0).final_distance, run(w0).final_distance, rtol=1e-9)
    assert len(made) == 2


@pytest.mark.slow
def test_a_traced_loss_is_surveyed_inside_the_program():
    """At the peak q = 2·width/(e·‖δ‖²), so a step at the rate η leaves ‖δ‖ − 2η·width/(e·‖δ‖)."""
    distances = np.linspace(2, 5, 512)

    def left(width):
        student = SGD(lambda p, y: -width * jnp.expm1(-(((p - y) / width) ** 2)))
        parts = MINIMAX, student, ft.rates.Constant(0.1)
        return ft.simulate(*parts, 1 + distances[:, None], [1.0], steps=1).final_distance.sum()

    slope = -np.sum(0.2 / np.e / distances)
    found = small_jit(jax.vmap(jax.value_and_grad(left)))(np.array([0.5, 2.0]))
    assert_allclose(found, [distances.sum() + slope * np.array([0.5, 2]), [slope] * 2], rtol=1e-6)


@pytest.mark.slow
def test_a_swept_parameter_gets_a_survey_for_each_value():
    def truncated(prediction, label, width):
        return jnp.minimum((prediction - label) ** 2, width**2) / 2

    config = {
        "runs": 1,
        "steps": 1,
        "precision": "float64",
        "student": {"loss": {"kind": truncated, "width": [0.5, 1.0, 2.0]}},
        "teacher": {"low": 0.1, "high": 0.5},
        "rates": {"kind": "constant", "rate": 0.1},
        "start": {"kind": "values", "values": np.array([5.0])},
        "target": {"kind": "values", "values": np.array([1.0])},
    }
    # At the jump q = width²/‖δ‖².
    left = ft.sweep(config)["final_distance"].values.ravel()
    assert_allclose(left, 4 * (1 - 0.1 * np.array([0.5, 1, 2]) ** 2 / 16), rtol=1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.slow("float64")
def test_a_slope_that_only_rounding_made_is_not_used(dtype):
    """The peak of 2r²/(r² + 1)² is ½ at r = 1, so ‖δ‖ follows a known recurrence down to 0.4."""
    student, problem = student_of("redescending quotient"), (dtype([3, 4]), [0, 1])
    runs = ft.simulate(MINIMAX, student, WORST, *problem, steps=256, tol=1e-4, record="full")
    assert runs.steps_to_tol == 201
    assert_allclose(np.linalg.norm(runs.x[0]) * 18**0.5, 1, rtol=1e-3)
    if dtype == np.float64:
        found = ft.teachability(student, 0.1, 0.5, max_distance=8)
        assert_allclose(found.rate, 1 - 0.1 * 0.5 / 64, rtol=1e-9)


@pytest.mark.parametrize(
    ("solver", "decay"), [(ft.solvers.Search(), 1e-9), (ft.solvers.Gradient(), None)]
)
@pytest.mark.slow
def test_nor_is_it_by_the_scan_or_the_gradient_solver(solver, decay):
    student = SGD(CASES["redescending quotient"].loss, weight_decay=decay)
    teacher = ft.teachers.Minimax(0.1, 0.5, solver=solver)
    runs = ft.simulate(teacher, student, WORST, np.float32([3, 4]), [0, 1], steps=1, record="full")
    assert_allclose(np.linalg.norm(runs.x[0]) * 18**0.5, 1, rtol=1e-2)


@pytest.mark.slow
def test_a_slope_is_not_called_false_because_the_loss_cancels():
    """In float32 this loss moves in steps of 12, and is 0 up to r = 3."""
    student = SGD(lambda p, y: 1e8 * (jnp.sqrt(1 + ((p - y) / 1e4) ** 2) - 1))
    teacher = minimax(radius=1.0)
    runs = ft.simulate(teacher, student, WORST, np.float32([3, 4]), [0, 1], steps=40)
    assert_allclose(runs.distance / runs.initial_distance, 0.9 ** np.arange(41), rtol=1e-3)


@pytest.mark.parametrize("name", ["periodic activation", "periodic loss"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.slow
def test_a_step_never_does_harm_where_a_period_is_as_short_as_rounding(name, dtype):
    parts = minimax(1e-4, 5e-4), student_of(name), ft.rates.Worst(1e-4, 5e-4)
    runs = ft.simulate(*parts, *gaussian(16, 64, dtype), steps=64, tol=1e-3, record="full")
    assert runs.factor.max() <= 1
    assert np.all(np.diff(runs.distance) <= 0)
    assert np.all(runs.status == Status.CONVERGED)


@pytest.mark.parametrize("loss", [ft.losses.squared, cauchy])
@pytest.mark.slow("cauchy")
def test_nor_does_one_near_the_rounding_floor(loss):
    """With L = U/99, a gain that is 1% too high overshoots."""
    parts = minimax(0.01, 0.99), SGD(loss), ft.rates.Uniform(0.01, 0.99)
    w0, target = gaussian(256, 16, np.float32)
    runs = ft.simulate(*parts, target + w0 / 1000, target, steps=64, record="full")
    assert np.all(runs.status == Status.AT_PRECISION)
    assert runs.factor.max() <= 1


@pytest.mark.slow
def test_a_periodic_loss_gets_its_last_peak_or_a_warning(caplog):
    """q·‖δ‖² = r·sin r, cut at r = 18·R. Within R = 30 its peaks are 1% apart."""
    case, problem = CASES["periodic loss"], ([0.0, 19.0], [0.0, 1.0])

    def step(radius, **search):
        parts = ft.examples.Ray(radius), ft.solvers.Search(**search)
        teacher, rates = ft.teachers.Minimax(0.01, 0.05, *parts), ft.rates.Constant(0.01)
        return ft.simulate(teacher, SGD(case.loss), rates, *problem, steps=1, record="full")

    best = brute_force.best_factor(case, *problem, 0.01, 0.05, 30)
    assert_allclose(1 - step(30).factor[0], 1 - best, rtol=1e-6)
    assert not caplog.messages
    assert (coarse := step(500)).unresolved
    assert "points=8192" in str(coarse) and "points=8192" in caplog.text
    assert not step(500, points=8192, peaks=16).unresolved


@pytest.mark.parametrize("drift", [-0.1, 1, np.nan, "far"])
def test_a_bad_drift_is_refused(drift):
    with pytest.raises(ValueError, match="drift"):
        ft.solvers.Search(drift=drift)


class Truncated(eqx.Module):
    """Its best example has the residual `width`. The other fields are none of the library's."""

    width: float
    key: jax.Array
    formula = "squared"

    def __call__(self, prediction, label):
        return jnp.minimum((prediction - label) ** 2, self.width**2) / 2


class Widening(ft.teachers.Minimax):
    def choose(self, state, student, w, target, key):
        wider = eqx.tree_at(lambda one: one.loss.width, student, 3 * student.loss.width)
        return super().choose(state, wider, w, target, key)


class Short(ft.solvers.Search):
    def solve(self, curve):
        return curve.at(jnp.full_like(curve.reach, 0.125))


@pytest.mark.parametrize(
    ("teacher", "length"),
    [
        (MINIMAX, 0.25),
        (Widening(0.1, 0.5), 0.75),
        (ft.teachers.Minimax(0.1, 0.5, solver=Short()), 0.125),
    ],
    ids=["as it is", "another belief", "another solve"],
)
@pytest.mark.slow
def test_the_survey_answers_only_for_what_was_surveyed(teacher, length):
    student = SGD(Truncated(1.0, jax.random.key(0)))
    runs = ft.simulate(teacher, student, UNIFORM, [5.0], [1.0], steps=1, record="full")
    assert_allclose(runs.x[0], [length], rtol=1e-9)


class GivesUp(ft.solvers.Solver):
    def solve(self, curve):
        return curve.at(jnp.zeros_like(curve.reach))._replace(unresolved=jnp.bool_(True))


def test_a_stall_that_a_coarse_search_may_have_caused_is_reported():
    teacher = ft.teachers.Minimax(0.1, 0.5, solver=GivesUp())
    runs = ft.simulate(teacher, SGD(cauchy), UNIFORM, [5.0], [1.0], steps=2)
    assert runs.status == Status.STALLED
    assert runs.unresolved
