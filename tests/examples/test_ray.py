import brute_force
import jax
import jax.numpy as jnp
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
    gaussian,
    minimax,
    one_of,
    scattered,
    searched,
    student_among,
)

import fuzzy_teach_jax as ft
from fuzzy_teach_jax import Status
from fuzzy_teach_jax.students import SGD

pytestmark = pytest.mark.usefixtures("x64")

HINGES = {"closed form": SGD(ft.losses.hinge), "searched": SGD(searched(ft.losses.hinge))}
either_hinge = pytest.mark.parametrize("student", HINGES.values(), ids=HINGES)


BUILT_IN = {
    loss: searched(loss)
    for loss in (
        ft.losses.squared,
        ft.losses.absolute,
        ft.losses.Power(1.5),
        ft.losses.Power(4),
        ft.losses.Huber(0.4),
    )
}


@pytest.mark.parametrize(
    ("loss", "labels"),
    [
        *((loss, {"labels": "value"}) for loss in BUILT_IN),
        (ft.losses.hinge, {"labels": "sign"}),
        (ft.losses.hinge, {"labels": "either"}),
        (ft.losses.squared, {"labels": "free", "label_bound": 0.7}),
    ],
)
@pytest.mark.slow("loss5", "loss6", "loss7")
def test_closed_forms_match_the_search(loss, labels):
    w0, target = scattered(64)
    hidden = one_of(BUILT_IN.values(), BUILT_IN[loss]) if loss in BUILT_IN else searched(loss)
    students = SGD(loss), SGD(hidden)
    for radius in (np.inf, 1.0):
        teacher = minimax(radius=radius, **labels)
        formula, search = (
            ft.simulate(teacher, student, UNIFORM, w0.astype(float), target, steps=4, record="full")
            for student in students
        )
        assert_array_equal(formula.status, search.status)
        for field in ("distance", "x", "y", "factor"):
            assert_allclose(getattr(formula, field), getattr(search, field), rtol=1e-6, atol=1e-10)


@pytest.mark.slow
def test_a_subclass_of_a_built_in_loss_is_searched():
    class Steeper(ft.losses.Huber):
        def __call__(self, prediction, label):
            return 9 * super().__call__(prediction, label)

    runs = ft.simulate(minimax(), SGD(Steeper()), WORST, [2.0, 1.0], [1.0, 0.0], steps=3)
    assert_allclose(runs.final_distance, 2**0.5 * RHO**3, rtol=1e-12)


def hinge_run(teacher, student, rates, w0):
    return ft.simulate(teacher, student, rates, w0, [1.0, 0.0], steps=200, tol=1e-9, record="full")


@either_hinge
@pytest.mark.slow("searched")
def test_hinge_from_beyond_the_target_needs_untruthful_labels(student):
    truthful = hinge_run(minimax(labels="sign"), student, WORST, [2.0, 1.0])
    assert (truthful.status, truthful.steps_taken) == (Status.STALLED, 0)
    assert_allclose(truthful.distance, 2**0.5)
    assert_array_equal(truthful.x, 0)
    assert (
        hinge_run(minimax(labels="either"), student, WORST, [2.0, 1.0]).status == Status.CONVERGED
    )


@either_hinge
@pytest.mark.slow("searched")
def test_hinge_stalls_after_the_minimax_step_overshoots(student):
    runs = hinge_run(minimax(labels="sign"), student, ft.rates.Worst(HIGH, HIGH), [0.2, 0.5])
    assert (runs.status, runs.steps_taken) == (Status.STALLED, 1)
    assert_allclose(runs.final_distance, 0.628932, atol=5e-7)


@either_hinge
@pytest.mark.slow("searched")
def test_hinge_converges_for_a_teacher_who_assumes_the_highest_rate(student):
    teacher = ft.teachers.Omniscient(HIGH, ft.examples.Ray(labels="sign"))
    rates = ft.rates.Given(np.repeat(np.linspace(LOW, HIGH, 9)[:, None], 200, axis=1))
    assert_array_equal(hinge_run(teacher, student, rates, [0.2, 0.5]).status, Status.CONVERGED)


@either_hinge
@pytest.mark.slow("searched")
def test_an_example_at_a_jump_replays_on_the_same_side(student):
    """Most of w lies off the ray, where a reduced run cannot see it but rounding can."""
    _, target = gaussian(256, 512, np.float32)
    target *= 300
    w0 = target + 0.1 * gaussian(256, 512, np.float32, seed=1)[0]
    runs = ft.simulate(
        minimax(labels="either"), student, UNIFORM, w0, target, steps=4, record="full"
    )
    weights, x, y = np.asarray(runs.weights[:, :-1]), np.asarray(runs.x), np.asarray(runs.y)
    for dtype in (np.float32, np.float64):
        margins = y * np.einsum("rtd,rtd->rt", weights.astype(dtype), x.astype(dtype))
        assert margins.max() <= 1
        assert np.mean(margins > 0.99) > 0.3


@pytest.mark.parametrize(
    ("student", "labels", "used", "truth"),
    [
        (SQUARED, None, "value", lambda score: score),
        (SGD(ft.losses.squared, jnp.tanh), None, "value", np.tanh),
        (SGD(ft.losses.logistic), None, "sign", np.sign),
        (SGD(ft.losses.hinge), None, "sign", np.sign),
        (SQUARED, "sign", "sign", np.sign),
    ],
)
@pytest.mark.slow(but=["<lambda>", "student3"])
def test_truthful_labels(student, labels, used, truth):
    w0, target = gaussian()
    runs = ft.simulate(minimax(labels=labels), student, UNIFORM, w0, target, steps=2, record="full")
    shown = np.asarray(runs.rate) > 0
    assert runs.labels == used
    assert shown.any()
    assert_allclose(runs.y[shown], truth(np.einsum("rd,rtd->rt", target, runs.x))[shown], rtol=1e-9)


@either_hinge
@pytest.mark.slow("searched")
def test_the_sign_of_zero_is_plus_one(student):
    runs = hinge_run(minimax(labels="sign"), student, WORST, [1.0, 0.25])
    assert runs.y[0] == 1
    assert_allclose(runs.x[0], [0, -0.25 / 0.3])


FREE = {
    "squared": brute_force.of_residual(lambda r: r**2 / 2, lambda r: r),
    **{name: brute_force.AWKWARD[name] for name in ("peak, then flat", "sigmoid student")},
    "hinge": brute_force.AWKWARD["hinge, either label"],
}


@pytest.mark.parametrize("case", FREE.values(), ids=FREE)
@pytest.mark.slow
def test_free_labels_are_as_good_as_a_grid_over_length_and_label(case):
    w0, target = scattered(16)
    student = student_among(FREE.values(), case)
    for radius, bound in [
        (1.0, 1.0),
        (4.0, 0.3),
        (0.5, 6.0),
        (np.inf, 0.5),
        (1.0, np.inf),
        (np.inf, np.inf),
    ]:
        teacher = minimax(radius=radius, labels="free", label_bound=bound)
        runs = ft.simulate(
            teacher, student, UNIFORM, w0.astype(float), target, steps=2, record="full"
        )
        runs = jax.tree.map(np.asarray, runs)
        assert np.abs(runs.y).max() <= bound
        assert np.linalg.norm(runs.x, axis=-1).max() <= radius * (1 + 1e-12)
        for run, t in np.ndindex(runs.y.shape):
            w, x, y = runs.weights[run, t], runs.x[run, t], runs.y[run, t]
            box = min(radius, 20), min(bound, 20)
            best = brute_force.best_factor_with_free_labels(case, w, target[run], LOW, HIGH, *box)
            found = brute_force.replayed_factor(case, w, target[run], x, y, LOW, HIGH)
            assert found <= best + 1.1e-3 * (1 - best) + 1e-12, (radius, bound, run, t)


@pytest.mark.parametrize(("w0", "target", "steps"), [([0, 2], [1, 0], 162), ([0, 4], [2, 0], 331)])
def test_bounded_labels_and_radius_take_the_known_number_of_steps(w0, target, steps):
    teacher = ft.teachers.Omniscient(0.01, ft.examples.Ray(1.0, "free", 1.0))
    runs = ft.simulate(teacher, SQUARED, ft.rates.Constant(0.01), w0, target, steps=400, tol=1e-6)
    assert runs.steps_to_tol == steps


@pytest.mark.slow
def test_a_relu_student_at_zero_stalls_and_one_near_zero_does_not():
    w0 = np.float32([[0, 0], [1e-9, 0]])
    runs = ft.simulate(minimax(), SGD(ft.losses.squared, jax.nn.relu), WORST, w0, [1, 0.3], steps=1)
    assert_array_equal(runs.status, [Status.STALLED, Status.RUNNING])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"radius": 0}, "radius must be positive"),
        ({"radius": np.nan}, "radius is NaN"),
        ({"labels": "signs"}, "did you mean 'sign'"),
        ({"label_bound": 1}, "only with labels"),
        ({"labels": "free", "label_bound": -1}, "label_bound must be positive"),
    ],
)
def test_bad_rays_are_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        ft.examples.Ray(**settings)
