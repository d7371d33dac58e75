import io

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import HIGH, LOW, RHO, SQUARED, WORST, as_numpy, cauchy, one_of, pseudo_huber

import fuzzy_teach_jax as ft
from fuzzy_teach_jax import Status, losses
from fuzzy_teach_jax.examples import Ball, Ray
from fuzzy_teach_jax.students import SGD


def insensitive(prediction, label):
    return jnp.maximum(jnp.abs(prediction - label) - 0.1, 0)


def dead_zone(prediction, label):
    return insensitive(prediction, label) ** 2 / 2


def flat_bottom(prediction, label):
    return jnp.log1p((prediction - label) ** 4)


def log_cosh(prediction, label):
    return jnp.log(jnp.cosh(prediction - label))


def undefined(prediction, label):
    return jnp.sqrt(-1 - (prediction - label) ** 2)


def cross_entropy(score, true_score):
    return jax.nn.softplus(score) - jax.nn.sigmoid(true_score) * score


OWN = pseudo_huber, cauchy, insensitive, dead_zone, flat_bottom, log_cosh, undefined, cross_entropy


def own(loss):
    return SGD(one_of(OWN, loss))


def perceptron(name):
    activations = ft.students.ACTIVATIONS
    return SGD(losses.squared, one_of(activations.values(), activations[name]))


# The verdict, and which of the conditions (3), (4), (12) and (14) hold, as worked out on paper.
CASES = {
    "squared": (SQUARED, Ray(), "exponential", {3, 4, 14}),
    "squared, short examples": (SQUARED, Ray(0.5), "exponential", {3, 4}),
    "absolute": (SGD(losses.absolute), Ray(), "exponential", {3, 4, 12, 14}),
    "cusp": (SGD(losses.Power(0.9)), Ray(), "exponential", {3, 4, 14}),
    "quartic": (SGD(losses.Power(4)), Ray(), "exponential", {3, 4, 14}),
    "quartic in a radius": (SGD(losses.Power(4)), Ray(1), "slow", {3, 4}),
    "cubic in a radius": (SGD(losses.Power(3)), Ray(2), "slow", {3, 4}),
    "hinge": (SGD(losses.hinge), Ray(), "stalls", set()),
    "hinge, either label": (SGD(losses.hinge), Ray(labels="either"), "exponential", {3, 4, 12, 14}),
    "pseudo-Huber": (own(pseudo_huber), Ray(), "exponential", {3, 4, 14}),
    "Cauchy": (own(cauchy), Ray(), "exponential", {3, 4}),
    "ε-insensitive": (own(insensitive), Ray(), "stalls", set()),
    "dead zone": (own(dead_zone), Ray(), "exponential", {3, 4, 14}),
    "dead zone in a radius": (own(dead_zone), Ray(2), "stalls", set()),
    "flat bottom in a radius": (own(flat_bottom), Ray(1), "slow", {3, 4}),
    "sigmoid": (perceptron("sigmoid"), Ray(), "exponential", {3, 4}),
    "tanh": (perceptron("tanh"), Ray(), "exponential", {3, 4}),
    "ReLU": (perceptron("relu"), Ray(), "stalls", {4}),
    "leaky ReLU": (perceptron("leaky_relu"), Ray(), "exponential", {3, 4, 14}),
}
STEPS, TOL = 6000, 1e-4


def starts(witness):
    """The witness, and 15 other points of the domain, in three dimensions."""
    rng = np.random.default_rng(0)
    delta, target = rng.standard_normal((2, 16, 3))
    for vectors in (delta, target):
        vectors *= rng.uniform(0.2, 1, (16, 1)) / np.linalg.norm(vectors, axis=1, keepdims=True)
    w0 = target + delta
    w0[0], target[0] = (np.pad(vector, (0, 2)) for vector in witness)
    return w0, target


@pytest.mark.parametrize("name", CASES)
@pytest.mark.slow
def test_the_verdict_agrees_with_long_simulations(name):
    student, examples, verdict, conditions = CASES[name]
    found = ft.teachability(student, LOW, HIGH, examples)  # with float64 switched off
    assert not jax.config.jax_enable_x64
    assert found.verdict == verdict
    assert {number for number, holds in found.conditions.items() if holds} == conditions

    with jax.enable_x64(True):
        teacher = ft.teachers.Minimax(LOW, HIGH, examples)
        runs = ft.simulate(teacher, student, WORST, *starts(found.witness), steps=STEPS, tol=TOL)
        runs = as_numpy(runs)
    factors = runs.distance[:, 1:] / runs.distance[:, :-1]
    if verdict == "stalls":
        assert (runs.status[0], runs.steps_taken[0], found.rate) == (Status.STALLED, 0, 1)
    elif verdict == "slow":
        assert np.all(runs.status[1:] == Status.RUNNING)
        # Twice the steps do not square the distance; they divide it by 2^(1/(p − 2)).
        halving = runs.distance[1:, -1] / runs.distance[1:, STEPS // 2]
        assert np.all((halving > 0.49) & (halving < 0.72))
        assert found.rate >= factors[1:].max()
    else:
        assert np.all(runs.status == Status.CONVERGED)
        assert_allclose(factors[0, 0], found.rate, rtol=1e-6)
        assert factors[np.arange(STEPS) < runs.steps_taken[:, None]].max() <= found.rate + 1e-3 * (
            1 - found.rate
        )


@pytest.mark.slow
def test_the_worst_rate_and_point_worked_by_hand():
    """The Cauchy loss has q < 1/‖δ‖², and the search settles for 99.9% of that."""
    found = ft.teachability(own(cauchy), LOW, HIGH, max_distance=3)
    assert_allclose(1 - found.rate, 0.999 * LOW / 9, rtol=1e-6)
    assert_allclose(found.witness.w - found.witness.target, [3])
    assert found.radius_needed == np.inf
    absolute = ft.teachability(SGD(losses.absolute), LOW, HIGH, max_distance=3)
    assert_allclose([absolute.rate, absolute.radius_needed], [RHO, 10])
    assert "γ = 2 has ν = 2" in str(absolute)
    assert "numerical evidence, not a proof" in str(absolute)


@pytest.mark.parametrize(
    ("p", "radius", "verdict"),
    [(2, 1e-3, "exponential"), (1.9, 1e-3, "exponential"), (2.1, 10, "slow"), (4, 1e9, "slow")],
)
@pytest.mark.parametrize("domain", [(1, 1), (1e-3, 0), (100, 1e4)])
@pytest.mark.slow("slow")
def test_a_slow_loss_is_told_from_a_small_rate_even_before_the_radius_binds(
    p, radius, verdict, domain
):
    assert ft.teachability(SGD(losses.Power(p)), LOW, HIGH, Ray(radius), *domain).verdict == verdict


@pytest.mark.parametrize(
    ("student", "slope"), [(perceptron("sigmoid"), 1 / 16), (own(cross_entropy), 1 / 4)]
)
@pytest.mark.slow
def test_rounding_inside_the_loss_is_not_taken_for_a_missing_root(student, slope):
    """Near w = w* = 0, q = slope·‖x‖², but σ(z) − y cancels."""
    found = ft.teachability(student, LOW, HIGH, Ray(1e9), 1e-3, 1e-3)
    assert (found.verdict, found.cautions) == ("exponential", ())
    assert_allclose(found.radius_needed, (0.3 * slope) ** -0.5, rtol=1e-3)


@pytest.mark.slow
def test_overflow_and_nan_are_pointed_out():
    assert not ft.teachability(own(log_cosh), LOW, HIGH).cautions
    assert "overflow" in str(ft.teachability(own(log_cosh), LOW, HIGH, max_distance=20))
    found = ft.teachability(own(undefined), LOW, HIGH)
    assert "NaN" in str(found)
    ft.reports.teachability_figure(found).savefig(io.BytesIO())


def test_a_known_rate():
    assert ft.teachability(SQUARED, 0.3, 0.3).rate == pytest.approx(0, abs=1e-15)


@pytest.mark.slow
def test_the_ball_stalls_at_its_witness_too():
    found = ft.teachability(SGD(losses.hinge), LOW, HIGH, Ball())
    teacher = ft.teachers.Minimax(LOW, HIGH, Ball())
    assert found.verdict == "stalls"
    assert ft.simulate(teacher, SGD(losses.hinge), WORST, *found.witness).status == Status.STALLED


def test_the_figure_shows_the_gain_and_the_factor():
    found = ft.teachability(SQUARED, LOW, HIGH, Ray(1))
    gain_axes, factor_axes, _ = ft.reports.teachability_figure(found, "$a$").axes
    gamma, gain = gain_axes.lines[1].get_data()
    assert_allclose(gain, gamma**2)  # at ‖δ‖ = 1
    assert_allclose(factor_axes.collections[0].get_array(), 1 - LOW, rtol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((losses.squared, LOW, HIGH), "student must be an instance"),
        ((SQUARED, -1, HIGH), "low must be 0 or more"),
        ((SQUARED, LOW, HIGH, 3.0), "a Ray or a Ball"),
        ((SQUARED, LOW, HIGH, Ray(), np.inf), "max_distance must be finite"),
        ((SQUARED, LOW, HIGH, Ray(), 1e-9), "too near for float64"),
        ((SGD(lambda p, y: float(p)), LOW, HIGH), "must use jax.numpy"),
    ],
)
def test_bad_arguments_are_refused(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        ft.teachability(*arguments)


@pytest.mark.slow
def test_a_loss_of_the_margin_that_is_given_as_a_function_gets_advice_on_labels():
    def focal(prediction, label):
        margin = label * prediction
        return jax.nn.sigmoid(-margin) ** 2 * jax.nn.softplus(-margin)

    assert "--labels sign" in str(ft.teachability(SGD(focal), LOW, HIGH))
    assert not ft.teachability(SGD(losses.absolute), LOW, HIGH).cautions


def test_with_a_lowest_rate_of_zero_the_verdict_blames_the_rate_and_not_the_loss():
    found = ft.teachability(SQUARED, 0, HIGH)
    assert (found.verdict, found.rate) == ("stalls", 1)
    assert "nothing is guaranteed for any loss" in found.cautions[0]
