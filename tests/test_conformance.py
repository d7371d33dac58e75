"""Every teacher with every example set, student and rate process, held to one contract."""

import inspect
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import HIGH, LOW, SQUARED, UNIFORM, as_numpy, gaussian

import fuzzy_teach_jax as ft
from fuzzy_teach_jax import Status, examples, rates, students, teachers

pytestmark = pytest.mark.usefixtures("x64")

RADIUS, STEPS, NOISE = 1.5, 4, 1e-4
ARGUMENTS = {
    "low": LOW,
    "high": HIGH,
    "rate": 0.3,
    "gamma": 0.2,
    "law": UNIFORM,
    "rates": [0.1, 0.5, 0.2, 0.4],
    "radius": RADIUS,
    "loss": ft.losses.squared,
}


def built_in(module, base):
    """Found by name, so that a new part is tested without being listed."""
    found = (getattr(module, name) for name in module.__all__)
    return [kind for kind in found if inspect.isclass(kind) and base in kind.__mro__[1:]]


def make(kind, **given):
    needed = inspect.signature(kind).parameters
    return kind(**{k: v for k, v in ARGUMENTS.items() if k in needed} | given)


class EachInTurn(rates.Rates):
    """Run i follows process i mod n, so that one compilation tries them all."""

    processes: tuple
    which: np.ndarray

    def draw(self, state, t, noise, outcome):
        drawn = [process.draw(None, t, noise, outcome)[0] for process in self.processes]
        return jnp.stack(drawn)[self.which], state

    def batch_shape(self, steps):
        return self.which.shape


def every_rate_process(runs):
    processes = tuple(make(kind) for kind in built_in(rates, rates.Rates))
    spread = jax.tree.map(lambda leaf: np.broadcast_to(leaf, (runs, *np.shape(leaf))), processes)
    return EachInTurn(spread, np.arange(runs) % len(processes))


TEACHERS = [
    (teacher, example_set)
    for teacher in built_in(teachers, teachers.Teacher)
    for example_set in (
        built_in(examples, examples.ExampleSet)
        if "examples" in inspect.signature(teacher).parameters
        else [None]
    )
]
VARIANTS = {"linear": {}, "noisy perceptron": {"activation": "tanh", "noise": NOISE}}
STUDENTS = list(itertools.product(built_in(students, students.Student), VARIANTS))


@pytest.mark.parametrize(("student_kind", "variant"), STUDENTS)
@pytest.mark.parametrize(("teacher_kind", "example_set"), TEACHERS)
def test_the_contract(teacher_kind, example_set, student_kind, variant):
    shown = {"examples": make(example_set)} if example_set else {}
    teacher = make(teacher_kind, loss=None, **shown)
    student = make(student_kind, **VARIANTS[variant])
    w0, target = gaussian(16, 3)
    w0[0] = target[0]
    runs = ft.simulate(
        teacher, student, every_rate_process(16), w0, target, steps=STEPS, tol=1e-9, record="full"
    )
    runs = as_numpy(runs)

    assert (runs.status[0], runs.steps_taken[0]) == (Status.CONVERGED, 0)
    assert np.all(runs.steps_taken[1:] > 0)
    assert np.median(runs.final_distance[1:] / runs.initial_distance[1:]) < 1
    assert_array_equal(runs.weights[:, 0], w0)
    assert_allclose(
        runs.distance, np.linalg.norm(runs.weights - target[:, None], axis=2), atol=1e-12
    )
    taught = np.arange(STEPS) < runs.steps_taken[:, None]
    assert np.all((runs.rate[taught] >= LOW) & (runs.rate[taught] <= HIGH))
    assert not runs.x[~taught].any()
    if example_set:
        assert np.linalg.norm(runs.x, axis=2).max() <= RADIUS * (1 + 1e-12)

    # The record replays by hand: truthful labels, the student's step, and the promised factor.
    predict = (lambda z: z) if variant == "linear" else np.tanh
    before = runs.weights[:, :-1]
    output = predict(np.sum(before * runs.x, axis=2))
    assert_allclose(runs.y, predict(np.sum(target[:, None] * runs.x, axis=2)), atol=1e-12)
    slope = (output - runs.y) * (1 if variant == "linear" else 1 - output**2)
    gradient = slope[..., None] * runs.x
    slack = 1e-12 if variant == "linear" else 5 * NOISE
    assert_allclose(runs.weights[:, 1:], before - runs.rate[..., None] * gradient, atol=slack)
    if hasattr(teacher, "score"):
        delta = (before - target[:, None])[1:, 0]
        ends = (teacher.score.low, teacher.score.high)
        worst = np.max([np.linalg.norm(delta - rate * gradient[1:, 0], axis=1) for rate in ends], 0)
        assert_allclose(runs.factor[1:, 0], worst / runs.distance[1:, 0], atol=1e-9)


class FreelyLabelled(ft.losses.Huber):
    default_labels = "free"


@pytest.mark.parametrize(
    ("pair", "names"),
    [
        (lambda: teachers.FixedScale(1, "free"), 'FixedScale.*"free"'),
        (
            lambda: ft.simulate(
                teachers.FixedScale(1), students.SGD(FreelyLabelled()), UNIFORM, [1.0], [0.0]
            ),
            'FixedScale.*"free"',
        ),
        (lambda: teachers.MeanSquare(rates.Worst(LOW, HIGH)), "MeanSquare.*Worst"),
        (lambda: teachers.MeanSquare(rates.Decaying(LOW, HIGH)), "MeanSquare.*Decaying"),
        (lambda: teachers.Minimax(LOW, HIGH, ft.solvers.Search()), "ExampleSet.*Search"),
        (lambda: teachers.Minimax(LOW, HIGH, solver=examples.Ball()), "Solver.*Ball"),
        (lambda: ft.simulate(SQUARED, SQUARED, UNIFORM, [1.0], [0.0]), "Teacher.*SGD"),
        (
            lambda: ft.teachability(students.SGD(ft.losses.squared, noise=0.1), LOW, HIGH),
            "teachability.*SGD with noise",
        ),
    ],
)
def test_a_pair_that_makes_no_sense_is_refused_by_name(pair, names):
    with pytest.raises(ValueError, match=names):
        pair()
