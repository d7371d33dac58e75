"""Every teacher, example set, student and rate process, held to one contract."""

import contextlib
import inspect
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import optax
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
    "transform": optax.sgd(1.0),
    "x": gaussian(60, 3, seed=1)[0] / 3,
}


def built_in(module, base):
    """Found by name, so that a new part is tested without being listed."""
    found = (getattr(module, name) for name in module.__all__)
    return [kind for kind in found if inspect.isclass(kind) and base in kind.__mro__[1:]]


def make(kind, **given):
    needed = inspect.signature(kind).parameters
    return kind(**{k: v for k, v in (ARGUMENTS | given).items() if k in needed})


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


def pairs():
    """Each teacher with each example set that it accepts."""
    for teacher in built_in(teachers, teachers.Teacher):
        if "examples" not in inspect.signature(teacher).parameters:
            yield teacher, None
            continue
        for example_set in built_in(examples, examples.ExampleSet):
            with contextlib.suppress(ValueError):
                make(teacher, examples=make(example_set))
                yield teacher, example_set


TARGET = gaussian(1, 3)[1][0]
ARGUMENTS["y"] = ARGUMENTS["x"] @ TARGET
STUDENTS = {
    "linear": lambda: make(students.SGD),
    "noisy perceptron": lambda: make(students.SGD, activation="tanh", noise=NOISE),
    "optax": lambda: make(students.Optax),
}
MIRROR = {"mirror": lambda: make(students.Mirror, geometry=ft.geometry.Euclidean())}


def cases():
    """Each case compiles anew, so a teacher or a set meets each other student once, not always."""
    yield from ((*pair, "linear") for pair in pairs())
    for student in list(STUDENTS)[1:]:
        met = set()
        for least_new in (2, 1):
            for pair in pairs():
                if len(set(pair) - met) >= least_new:
                    met |= set(pair)
                    yield *pair, student
    yield teachers.Minimax, examples.Ray, "mirror"


def test_every_kind_of_student_is_tried():
    tried = {type(make()) for make in (STUDENTS | MIRROR).values()}
    assert tried == set(built_in(students, students.Student))


def test_only_the_pairs_that_cannot_work_are_refused():
    searching = [one for one, example_set in pairs() if example_set is examples.Pool]
    refused = set(itertools.product(searching, built_in(examples, examples.ExampleSet))) - set(
        pairs()
    )
    from_w = examples.Ray, examples.Ball, examples.Span
    blind = itertools.product((teachers.Surrogate, teachers.Imitation), from_w)
    assert refused == {(teachers.Random, examples.Ray), *blind}


@pytest.mark.parametrize(("teacher_kind", "example_set", "variant"), list(cases()))
@pytest.mark.slow(
    "noisy perceptron",
    "optax",
    "Imitation-Rescaled",
    "Imitation-Label",
    "Surrogate-Rescaled",
    "Surrogate-Label",
)
def test_the_contract(teacher_kind, example_set, variant):
    is_linear = variant != "noisy perceptron"
    predict = (lambda z: z) if is_linear else np.tanh
    labelled = {"y": predict(ARGUMENTS["y"])} if example_set is examples.Pool else {}
    shown = {"examples": make(example_set, **labelled)} if example_set else {}
    teacher, student = make(teacher_kind, loss=None, **shown), (STUDENTS | MIRROR)[variant]()
    w0, target = gaussian(16, 3)[0], np.tile(TARGET, (16, 1))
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

    if teacher.shows_rows:
        rows, x = ARGUMENTS["x"][runs.row[taught]], runs.x[taught]
        assert_allclose(np.cross(rows, x), 0, atol=1e-12)

    # The record replays by hand: truthful labels, the student's step, and the promised factor.
    before = runs.weights[:, :-1]
    output = predict(np.sum(before * runs.x, axis=2))
    if runs.labels != "free":
        assert_allclose(runs.y, predict(np.sum(target[:, None] * runs.x, axis=2)), atol=1e-12)
    slope = (output - runs.y) * (1 if is_linear else 1 - output**2)
    gradient = slope[..., None] * runs.x
    slack = 1e-12 if is_linear else 5 * NOISE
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
