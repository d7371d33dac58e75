"""Plans are replayed by a float64 NumPy student, and held to minima that can be proved."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from problems import SQUARED
from scipy.special import expit

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.claims import lookahead
from fuzzy_teach_jax.examples import Ball, Ray
from fuzzy_teach_jax.planning.search import shorten

SGD, losses = ft.students.SGD, ft.losses
FREE = Ball(1.0, "free", 1.0)
TOL = 1e-6


class Span(NamedTuple):
    """All that the planner asks of a span."""

    basis: np.ndarray
    radius: float = 1.0
    label_bound: float = 1.0

    def labels_for(self, student):
        return "free"


def squared(z, y):
    return z - y


def logistic(z, y):
    return -y * expit(-y * z)


def hinge(z, y):
    return -y * (y * z <= 1)


def with_momentum(gradient, memory, t):
    memory["m"] = 0.9 * memory.get("m", 0) + gradient
    return memory["m"]


def with_adam(gradient, memory, t):
    m = memory["m"] = 0.9 * memory.get("m", 0) + 0.1 * gradient
    v = memory["v"] = 0.999 * memory.get("v", 0) + 0.001 * gradient**2
    return m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)


def verified(
    plan, rate, w0, target, examples, tol=TOL, *, slope=squared, decay=0, rule=None, link=None
):
    """The weights along a NumPy replay, once the plan has been held to all that it promises."""
    xs, ys, target = (np.asarray(a, float) for a in (plan.x, plan.y, target))
    features = xs.shape[1]
    rows = np.c_[xs, np.ones((len(xs), len(target) - features))]
    path, memory = [np.asarray(w0, float)], {}
    for t, (x, y) in enumerate(zip(rows, ys, strict=True), 1):
        w = path[-1]
        gradient = slope(w @ x, y) * x + decay * w * (np.arange(len(w)) < features)
        path.append(w - rate * (rule(gradient, memory, t) if rule else gradient))
    distance = np.linalg.norm(np.array(path) - target, axis=1)
    rounding = 1e3 * np.finfo(plan.x.dtype).eps * np.abs(path).max()

    assert plan.steps == len(xs) == len(ys)
    assert distance[-1] <= tol < distance[:-1].min()
    np.testing.assert_allclose(plan.distance, distance, rtol=0, atol=rounding)
    assert np.linalg.norm(xs, axis=1).max() <= examples.radius
    assert np.abs(ys).max() <= examples.label_bound
    if plan.labels == "value":
        np.testing.assert_allclose(ys, (link or np.array)(rows @ target), rtol=0, atol=rounding)
    elif plan.labels == "sign":
        np.testing.assert_array_equal(ys, np.where(rows @ target < 0, -1, 1))
    elif plan.labels == "either":
        assert set(ys) <= {-1, 1}
    return np.array(path)


def greedy_steps(student, rate, w0, target, ray, tol=TOL):
    parts = ft.teachers.Omniscient(rate, ray), student, ft.rates.Constant(rate)
    run = ft.simulate(*parts, w0, target, steps=1000, tol=tol, record="full", reduce=False)
    return int(run.steps_to_tol) if run.steps_to_tol >= 0 else math.inf


@pytest.mark.slow
def test_the_documented_table(x64):
    claims = [claim for experiment in lookahead.EXPERIMENTS for claim in experiment()]
    assert all(claim.passed for claim in claims)
    assert [claim.measured for claim in claims[:4]] == pytest.approx([233, 722, 162, 331], abs=1)
    for w0, target, most in (([0, 2], [1, 0], 149), ([0, 4], [2, 0], 222)):
        plan = ft.plan(SQUARED, 0.01, w0, target, FREE, TOL)
        verified(plan, 0.01, w0, target, FREE)
        assert plan.steps <= most


def test_the_claims_fail_if_no_plan_is_found(x64, monkeypatch):
    plan = ft.plan
    monkeypatch.setattr(ft, "plan", lambda *request: plan(*request[:-1], 0))
    assert [claim.passed for claim in lookahead.planning()] == [True] * 2 + [False] * 4


@settings(max_examples=8)
@given(seed=st.integers(0, 2**32), tol=st.sampled_from([1e-2, 1e-6, 1e-10]))
@pytest.mark.slow
def test_random_plans_are_valid_and_never_longer_than_the_greedy_teacher_s(x64, seed, tol):
    rng = np.random.default_rng(seed)
    w0, target = rng.standard_normal((2, 2))
    radius, bound, gain = 10 ** rng.uniform([-0.5, 0.3, -1.3], [0.5, 1, 0])
    bounds, rate = (radius, "free", bound * radius), gain / radius**2
    plan = ft.plan(SQUARED, rate, w0, target, Ball(*bounds), tol)
    verified(plan, rate, w0, target, Ball(*bounds), tol)
    assert plan.steps <= greedy_steps(SQUARED, rate, w0, target, Ray(*bounds), tol)


def test_truthful_squared_loss_takes_its_proved_minimum(x64):
    # No example shrinks δ by more than the factor 1 − ηR². A wide tol must be used to the full.
    for tol in (0.5, 1e-9):
        plan = ft.plan(SQUARED, 0.1, [4, 4], [1, 0], Ball(2.0), tol, greedy=False)
        verified(plan, 0.1, [4, 4], [1, 0], Ball(2.0), tol)
        assert plan.steps == math.ceil(math.log(tol / 5) / math.log(1 - 0.1 * 2**2))


def test_a_bounded_slope_takes_its_proved_minimum(x64):
    def slope(z, y):
        return np.clip(z - y, -0.5, 0.5)

    # No step is longer than η·delta·R, and the labels are wide enough for every step to be so.
    examples = Ball(1.0, "free", 9.0)
    plan = ft.plan(SGD(losses.Huber(0.5)), 0.3, [4, 4], [1, 0], examples, TOL, greedy=False)
    verified(plan, 0.3, [4, 4], [1, 0], examples, slope=slope)
    assert plan.steps == math.ceil(5 / (0.3 * 0.5))


@pytest.mark.parametrize("scale", [1e-150, 1e150])
@pytest.mark.slow
def test_the_scale_of_the_weights_does_not_matter(x64, scale):
    w0, target, examples = [0, 2 * scale], [scale, 0], Ball(1.0, "free", scale)
    assert ft.plan(SQUARED, 0.01, w0, target, examples, TOL * scale, greedy=False).steps <= 149


def test_one_example_suffices_without_a_radius(x64):
    for examples in (Ball(), Ball(1e300), Ball(labels="free")):
        plan = ft.plan(SQUARED, 0.01, [4, 4], [1, 0], examples, TOL, greedy=False)
        verified(plan, 0.01, [4, 4], [1, 0], examples)
        assert plan.steps == 1


@pytest.mark.slow
def test_a_hundred_dimensions_take_as_long_as_their_plane(x64):
    w0, target = np.linalg.qr(np.random.default_rng(0).standard_normal((100, 2))).Q.T * [[2], [1]]
    plan = ft.plan(SQUARED, 0.01, w0, target, FREE, TOL, greedy=False)
    verified(plan, 0.01, w0, target, FREE)
    assert plan.steps <= 149


def test_parallel_weights_are_taught_faster_by_leaving_their_line(x64):
    plan = ft.plan(SQUARED, 0.05, [3, 0], [-2, 0], FREE, TOL)
    path = verified(plan, 0.05, [3, 0], [-2, 0], FREE)
    assert plan.steps < 0.7 * greedy_steps(SQUARED, 0.05, [3, 0], [-2, 0], Ray(1.0, "free", 1.0))
    assert np.abs(path[:, 1]).max() > 1


def test_the_greedy_sequence_is_kept_when_the_optimiser_finds_nothing(x64, monkeypatch):
    monkeypatch.setattr("fuzzy_teach_jax.planning.search.descend", lambda _, point, goal: point)
    plan = ft.plan(SQUARED, 0.01, [0, 2], [1, 0], FREE, TOL)
    verified(plan, 0.01, [0, 2], [1, 0], FREE)
    assert plan.steps == 162


@pytest.mark.slow
def test_the_hinge_loss_is_steered_along_its_jump(x64):
    student, examples = SGD(losses.hinge), Ball(1.0)
    plan = ft.plan(student, 0.1, [0, 4], [3, 0], examples, TOL, greedy=False)
    verified(plan, 0.1, [0, 4], [3, 0], examples, slope=hinge)
    assert 50 <= plan.steps <= 52  # no step is longer than ηR

    # With truthful labels ⟨w, w*⟩ never falls, so this student stays at least 1 away.
    plan = ft.plan(student, 0.1, [2, 1], [1, 0], examples, TOL, greedy=False)
    assert not plan.found
    assert plan.distance[-1] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("labels", ["sign", "either"])
@pytest.mark.slow
def test_an_intercept_needs_a_mixture_of_labels(x64, labels):
    # With one label throughout, the weights could move no farther than the intercept does.
    student, examples = SGD(losses.logistic, intercept=True), Ball(1.0, labels)
    plan = ft.plan(student, 0.3, [0, 4, 1], [2, 0, -1], examples, TOL, greedy=labels == "either")
    verified(plan, 0.3, [0, 4, 1], [2, 0, -1], examples, slope=logistic)
    assert plan.x.shape[1] == 2
    assert plan.steps <= 1.6 * math.hypot(2, 4) / 0.3  # the least for a slope of 1 throughout


@pytest.mark.slow
def test_weight_decay_can_leave_only_a_window_of_lengths(x64):
    def slope(z, y):
        return (np.tanh(z) - y) / np.cosh(z) ** 2

    # Truthful labels can offset the decay only while w is still far from the target.
    student = SGD(losses.squared, "tanh", weight_decay=0.27)
    plan = ft.plan(student, 0.2, [0, 2], [0.3, 0], Ball(1.0), TOL, greedy=False)
    verified(plan, 0.2, [0, 2], [0.3, 0], Ball(1.0), slope=slope, decay=0.27, link=np.tanh)
    assert 16 < plan.steps < 32


@pytest.mark.slow
def test_momentum_on_the_ray(x64):
    student, ray = ft.students.Optax(losses.squared, optax.sgd(1.0, momentum=0.9)), Ray(1.0)
    plan = ft.plan(student, 0.01, [4, 4], [1, 0], ray, TOL, greedy=False)
    deltas = verified(plan, 0.01, [4, 4], [1, 0], ray, rule=with_momentum)[:-1] - [[1, 0]]
    np.testing.assert_allclose(np.linalg.det(np.stack([deltas, plan.x], 1)), 0, atol=1e-12)
    # The fastest way to the target is at full radius, up to the step that would pass it.
    delta, speed, steps = 1.0, 0.0, 0
    while delta > 0:
        speed = 0.9 * speed + delta
        delta, steps = delta - 0.01 * speed, steps + 1
    assert plan.steps == steps


@pytest.mark.slow
def test_adam(x64):
    student = ft.students.Optax(losses.squared, optax.adam(1.0))
    w0, target = np.random.default_rng(0).standard_normal((2, 5))
    plan = ft.plan(student, 0.2, w0, target, FREE, TOL, greedy=False, max_steps=100)
    verified(plan, 0.2, w0, target, FREE, rule=with_adam)


@pytest.mark.slow
def test_examples_keep_to_a_span_and_what_lies_outside_it_stays(x64):
    frame = np.linalg.qr(np.random.default_rng(0).standard_normal((4, 4))).Q
    span, outside = Span(frame[:3]), frame[3]
    w0, target = 2 * frame[0] + 5 * outside, frame[1] + 5.04 * outside
    plan = ft.plan(SQUARED, 0.05, w0, target, span, 0.05)
    verified(plan, 0.05, w0, target, span, 0.05)
    np.testing.assert_allclose(plan.x @ outside, 0, atol=1e-14)
    assert plan.steps == ft.plan(SQUARED, 0.05, [0, 2], [1, 0], FREE, 0.03).steps
    assert "of length 0.04 lies outside the span" in str(
        ft.plan(SQUARED, 0.05, w0, target, span, 0.03)
    )

    # Weight decay reaches where the examples cannot, at its own pace.
    student, w0 = SGD(losses.squared, weight_decay=0.5), frame[0] + outside
    plan = ft.plan(student, 0.2, w0, 0.2 * frame[1], span, 0.01)
    verified(plan, 0.2, w0, 0.2 * frame[1], span, 0.01, decay=0.5)
    np.testing.assert_allclose(plan.x @ outside, 0, atol=1e-14)
    assert plan.steps == math.ceil(math.log(0.01) / math.log(1 - 0.2 * 0.5))


@pytest.mark.slow
def test_float32_needs_no_setting_and_says_when_it_falls_short():
    examples = Ball(1.1, "free", 1.1)  # float32 rounds 1.1 upward
    plan = ft.plan(SQUARED, 0.01, [0, 2], [1, 0], examples, 1e-4, greedy=False)
    verified(plan, 0.01, [0, 2], [1, 0], examples, 1e-4)
    assert plan.x.dtype == plan.y.dtype == plan.distance.dtype == np.float32
    assert plan.steps < 148
    assert jnp.zeros(()).dtype == np.float32

    plan = ft.plan(SQUARED, 0.01, [0, 2], [1, 0], examples, 1e-8)
    assert not plan.found
    assert "below the precision of float32" in plan.message

    # Near the origin float32 could hold this tol, but the long way there rounds more coarsely.
    plan = ft.plan(SQUARED, 0.3, [1, 2], [1e-9, 0], examples, 1e-13, greedy=False)
    assert not plan.found
    assert "replayed in float32: tol is below that precision" in plan.message


def test_a_start_within_tol_needs_no_example(x64):
    for w0, tol in (([1, 0], 0), ([1, 0.5], 0.5)):
        plan = ft.plan(SQUARED, 0.01, w0, [1, 0], FREE, tol)
        assert (plan.found, plan.steps, plan.x.shape, plan.y.shape) == (True, 0, (0, 2), (0,))
        assert plan.distance.tolist() == [tol]


def test_a_failed_plan_explains_itself_and_cannot_be_used(x64):
    plan = ft.plan(SQUARED, 0.001, [4, 4], [1, 0], Ball(1.0), TOL, greedy=False)
    assert (plan.found, plan.steps, plan.labels) == (False, None, "value")
    assert plan.distance[-1] == pytest.approx(5 * 0.999**1000, rel=1e-3)
    for part in ("max_steps = 1,000", f"reached was {plan.distance[-1]:.6g}", "raise max_steps"):
        assert part in str(plan)
    for name in ("x", "y"):
        with pytest.raises(ValueError, match="No plan was found") as error:
            getattr(plan, name)
        assert str(error.value) == plan.message


def test_other_lengths_and_numbers_compile_nothing_and_a_seed_repeats(x64, compilations):
    def loss(prediction, label):
        return (prediction - label) ** 2 * 0.4375  # no other test has compiled this one

    first = ft.plan(SGD(loss), 0.3, [0, 2], [1, 0], FREE, TOL, greedy=False)
    assert "jit(miss_and_gradient)" in compilations
    compilations.clear()
    other = ft.plan(SGD(loss), 0.1, [1, 3], [0, 1], Ball(0.8, "free", 2), 1e-3, greedy=False)
    again = ft.plan(SGD(loss), 0.3, [0, 2], [1, 0], FREE, TOL, greedy=False)
    assert other.steps > first.steps
    assert not {"jit(_teach)", "jit(miss_and_gradient)", "jit(examples_of)"} & set(compilations)
    np.testing.assert_array_equal(again.x, first.x)


@given(least=st.integers(1, 120), known=st.none() | st.integers(0, 50), unlucky=st.booleans())
def test_the_search_over_lengths_ends_on_the_least(least, known, unlucky):
    found = [] if known is None else [least + known]

    def teach_in(steps):
        assert 1 <= steps <= 100
        # An unlucky optimiser succeeds only at the limit, or from a plan that is barely longer.
        if steps >= least and (not unlucky or steps == 100 or min(found, default=999) <= steps + 3):
            found.append(steps)
            return steps

    found = [steps for steps in found if steps <= 100]
    shorten(teach_in, min(found, default=None), 100)
    assert min(found, default=None) == (least if least <= 100 else None)


class Mine(ft.examples.ExampleSet):
    def best(self, *arguments):
        raise NotImplementedError


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"student": losses.squared}, "student must be an instance"),
        ({"student": SGD(losses.squared, noise=0.1)}, "SGD student has noise"),
        ({"student": SGD(lambda prediction, label: "far")}, "must return a JAX scalar"),
        ({"student": SGD(losses.squared, intercept=True), "w0": [1], "target": [2]}, "only the"),
        ({"rate": 0}, "rate must be positive"),
        ({"rate": 1e-60}, "outside the range of float32"),
        ({"rate": ft.rates.Uniform(0.1, 0.5)}, "rate must be a number"),
        ({"w0": [[0, 2]]}, r"w0 must have shape \(d,\)"),
        ({"w0": [0, 2, 1]}, "dimensions differ"),
        ({"target": [1, np.nan]}, r"target\[1\] is NaN"),
        ({"examples": Mine()}, "a Ball, a Ray or a Span .* not Mine"),
        ({"examples": Ball}, "not <class .*Ball"),
        ({"examples": Span(np.eye(3))}, r"has shape \(3, 3\), but w0 needs \(rank, 2\)"),
        ({"tol": -1}, "tol must be 0 or more"),
        ({"max_steps": 0}, "max_steps must be at least 1"),
        ({"max_steps": 10**9}, "max_steps must be at most 10,000"),
        ({"w0": np.ones(10_001), "target": np.zeros(10_001)}, "max_steps·d must be at most"),
        ({"restarts": 0}, "restarts must be at least 1"),
        ({"seed": 0.5}, "seed must be a whole number"),
        ({"greedy": "no"}, "greedy must be true or false"),
    ],
)
def test_bad_input_is_refused_by_name(change, cause):
    request = {"student": SQUARED, "rate": 0.1, "w0": [0, 2], "target": [1, 0], "examples": FREE}
    with pytest.raises(ValueError, match=cause):
        ft.plan(**request | {"tol": 1e-3} | change)


def test_an_update_that_cannot_be_differentiated_is_refused():
    def halved(updates, params):
        return jax.lax.while_loop(lambda v: jnp.sum(v * v) > 1, lambda v: v / 2, updates)

    student = ft.students.Optax(losses.squared, optax.stateless(halved))
    with pytest.raises(ValueError, match="must differentiate the student's update"):
        ft.plan(student, 0.1, [0, 2], [1, 0], FREE, 1e-3, greedy=False)


def test_tracing_is_refused():
    with pytest.raises(ValueError, match="cannot run under jit"):
        jax.jit(lambda w0: ft.plan(SQUARED, 0.1, w0, [1, 0], FREE, 1e-3))(jnp.ones(2))
