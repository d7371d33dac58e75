"""Every teacher, example set, student and rate process, held to one contract."""

import contextlib
import inspect
import itertools
import re
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import HIGH, LOW, MINIMAX, SQUARED, UNIFORM, as_numpy, cauchy, gaussian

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
    "size": 2,
    "correlation": 0.5,
    "teacher": MINIMAX,
    "schedule": rates.WarmUp(steps=1, start=1),
}


def built_in(module, base):
    """Found by name, so that a new part is tested without being listed."""
    found = (getattr(module, name) for name in module.__all__)
    return [
        kind
        for kind in found
        if inspect.isclass(kind) and base in kind.__mro__[1:] and not inspect.isabstract(kind)
    ]


def make(kind, **given):
    needed = inspect.signature(kind).parameters
    if kind is examples.Batch:
        given = {"examples": make(examples.Pool, **given)}
    if kind in (rates.Schedule, rates.PerRun):
        given = {"rates": UNIFORM}
    return kind(**{k: v for k, v in (ARGUMENTS | given).items() if k in needed})


class EachInTurn(rates.Rates):
    """Run i follows process i mod n, so that one compilation tries them all."""

    processes: tuple
    which: np.ndarray

    def init(self):
        return [process.init() for process in self.processes]

    def draw(self, state, t, noise, outcome):
        pairs = zip(self.processes, state, strict=True)
        drawn = [process.draw(its_state, t, noise, outcome) for process, its_state in pairs]
        return jnp.stack([rate for rate, _ in drawn])[self.which], [state for _, state in drawn]

    def batch_shape(self, steps):
        return self.which.shape


def every_rate_process(runs, teacher):
    processes = (make(kind) for kind in built_in(rates, rates.Rates))
    processes = tuple(one for one in processes if not (teacher.knows_the_rate and one.is_adversary))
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
@pytest.mark.slow(but=["Minimax-Ray-linear", "Minimax-Ball-linear", "Minimax-Pool-linear"])
def test_the_contract(teacher_kind, example_set, variant):
    is_linear = variant != "noisy perceptron"
    predict = (lambda z: z) if is_linear else np.tanh
    labelled = (
        {"y": predict(ARGUMENTS["y"])} if example_set in (examples.Pool, examples.Batch) else {}
    )
    shown = {"examples": make(example_set, **labelled)} if example_set else {}
    teacher, student = make(teacher_kind, loss=None, **shown), (STUDENTS | MIRROR)[variant]()
    w0, target = gaussian(16, 3)[0], np.tile(TARGET, (16, 1))
    w0[0] = target[0]
    process = every_rate_process(16, teacher)
    if teacher_kind is teachers.Examining and variant == "optax":
        with pytest.raises(ValueError, match="Examining needs a student whose step is −η·g"):
            ft.simulate(teacher, student, process, w0, target)
        return
    runs = ft.simulate(teacher, student, process, w0, target, steps=STEPS, tol=1e-9, record="full")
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
        assert np.linalg.norm(runs.x, axis=-1).max() <= RADIUS * (1 + 1e-12)

    if teacher.shows_rows:
        rows, x = ARGUMENTS["x"][runs.row[taught]], runs.x[taught]
        assert_allclose(np.cross(rows, x), 0, atol=1e-12)

    # The record replays by hand: truthful labels, the student's step, and the promised factor.
    before = runs.weights[:, :-1]
    x, y = runs.x.reshape(16, STEPS, -1, 3), runs.y.reshape(16, STEPS, -1)  # as mini-batches
    output = predict(np.einsum("rtd,rtkd->rtk", before, x))
    if runs.labels != "free":
        assert_allclose(y, predict(x @ TARGET), atol=1e-12)
    slope = (output - y) * (1 if is_linear else 1 - output**2)
    gradient = np.mean(slope[..., None] * x, axis=2)
    slack = 1e-12 if is_linear else 5 * NOISE
    assert_allclose(runs.weights[:, 1:], before - runs.rate[..., None] * gradient, atol=slack)
    if hasattr(teacher, "score"):
        delta = (before - target[:, None])[1:, 0]
        known = teacher.knows_the_rate
        ends = [runs.rate[1:, :1]] if known else (teacher.score.low, teacher.score.high)
        worst = np.max([np.linalg.norm(delta - rate * gradient[1:, 0], axis=1) for rate in ends], 0)
        assert_allclose(runs.factor[1:, 0], worst / runs.distance[1:, 0], atol=1e-9)


def as_empty_subclass(part):
    """The same part, of a subclass that adds nothing."""
    twin = object.__new__(type(type(part).__name__, (type(part),), {}))
    vars(twin).update(vars(part))
    return twin


def public_parts():
    """A call that each public class of part takes part in, and how to swap that part in it."""
    w0, target = gaussian(4, 3)[0], TARGET
    minimax, pool = make(teachers.Minimax, loss=None), make(examples.Pool)

    def simulate(teacher=minimax, student=SQUARED, process=UNIFORM, **options):
        return ft.simulate(teacher, student, process, w0, target, steps=STEPS, **options)

    def by(**given):
        return make(teachers.Minimax, loss=None, **given)

    for kind in built_in(teachers, teachers.Teacher):
        shown = {"examples": pool} if (kind, examples.Ray) not in set(pairs()) else {}
        yield make(kind, loss=None, **shown), lambda part: simulate(part, record="full")
    for kind in built_in(teachers, teachers.ClassroomTeacher):
        yield make(kind), lambda part: ft.teach_classroom(part, SQUARED, UNIFORM, w0, target)
    for kind in built_in(examples, examples.ExampleSet):
        yield make(kind), lambda part: simulate(by(examples=part), record="full")
    for student in (STUDENTS | MIRROR).values():
        yield student(), lambda part: simulate(student=part, record="full")
    for kind in built_in(rates, rates.Rates):
        yield make(kind), lambda part: simulate(process=part)
    yield ft.observations.Weights(NOISE), lambda part: simulate(by(observation=part))
    for schedule in (rates.Cosine(4), rates.WarmUp(4), rates.StepDecay(2)):
        yield schedule, lambda part: simulate(process=rates.Schedule(part))
    for kind in built_in(ft.solvers, ft.solvers.Solver):
        yield kind(), lambda part: simulate(by(solver=part), students.SGD(cauchy))
    for loss in (ft.losses.squared, ft.losses.absolute, ft.losses.Power(3), ft.losses.Huber()):
        yield loss, lambda part: simulate(student=students.SGD(part))
    for loss in (ft.losses.hinge, ft.losses.logistic):
        yield loss, lambda part: simulate(student=students.SGD(part))
    for model in (
        ft.models.Linear(3, 1),
        ft.models.MLP([2, 1]),
        ft.models.Function(jnp.dot, np.zeros(3)),
    ):
        rows = by(examples=examples.Pool(pool.x[:, : model.input_shape[0]], pool.y))
        yield model, lambda part, rows=rows: simulate(rows, make(students.SGD, model=part))
    for name in ft.measures.__all__:
        measure = getattr(ft.measures, name)(ARGUMENTS["x"], np.sign(ARGUMENTS["y"]))
        yield measure, lambda part: simulate(measures={"it": part})
    for geometry in (ft.geometry.Euclidean(9.0), ft.geometry.Entropy(), ft.geometry.PNorm(1.5)):
        yield geometry, lambda part: jax.vmap(part.step)(np.abs(w0), w0)
    for domain in built_in(ft.geometry, ft.geometry.Domain):
        yield domain(), lambda part: jax.vmap(ft.geometry.Euclidean(domain=part).step)(w0, w0)
    for learner in (ft.online.Perceptron(), ft.online.Winnow(0.5)):
        yield learner, lambda part: ft.online.fit(part, w0, np.array([1.0, -1, 1, -1]))


PARTS = list(public_parts())


@pytest.mark.parametrize(("part", "call"), PARTS, ids=[type(part).__name__ for part, _ in PARTS])
@pytest.mark.slow(but=["Minimax", "Ray", "SGD", "Uniform", "Squared", "Linear", "Perceptron"])
def test_an_empty_subclass_gives_its_base_s_results(part, call):
    """Both calls trace to one program with the same constants, so they agree for every input."""
    ours, theirs = (jax.make_jaxpr(partial(call, one))() for one in (as_empty_subclass(part), part))
    assert re.sub("0x[0-9a-f]+", "", str(ours)) == re.sub("0x[0-9a-f]+", "", str(theirs))
    for one, other in zip(ours.consts, theirs.consts, strict=True):
        assert_array_equal(one, other)


@pytest.mark.slow
def test_an_empty_subclass_is_accepted_wherever_its_base_is():
    student, ray, loss = map(as_empty_subclass, (SQUARED, examples.Ray(1), ft.losses.Huber(0.5)))
    assert ft.teachability(student, LOW, HIGH, ray).rate == pytest.approx(1 - LOW)
    assert_allclose(ft.theory.radius_needed(LOW, HIGH, loss, distance=3), 20)
    plans = (
        ft.plan(*parts[:1], 0.25, [0.0, 2.0], [1.0, 0.0], parts[1], tol=1e-3)
        for parts in ((student, ray), (SQUARED, examples.Ray(1)))
    )
    assert_array_equal(*(plan.x for plan in plans))
    mirror, problem = MIRROR["mirror"](), gaussian(4, 3)
    twins = (as_empty_subclass(mirror), mirror)
    runs = (ft.simulate(MINIMAX, one, UNIFORM, *problem, steps=2, record="full") for one in twins)
    assert_array_equal(*(one.x for one in runs))


class Logged(students.SGD):
    def update(self, state, w, example, rate):
        return super().update(state, w, example, rate)


class Declared(Logged):
    follows_gradient = True


@pytest.mark.slow
def test_a_subclass_that_overrides_a_method_declares_what_still_holds():
    problem = MINIMAX, ft.rates.Worst(LOW, HIGH), [2.0, 1.0], [1.0, 0.0]

    def status(kind):
        return ft.simulate(problem[0], kind(ft.losses.hinge), *problem[1:], steps=2).status

    assert (status(Logged), status(Declared)) == (Status.RUNNING, Status.STALLED)
    assert ft.teachability(Declared(ft.losses.hinge), LOW, HIGH).verdict == "stalls"
    with pytest.raises(ValueError, match="follows_gradient = True"):
        ft.teachability(Logged(ft.losses.hinge), LOW, HIGH)


def test_a_method_from_a_mixin_undoes_a_declaration_too():
    class Doubling:
        def update(self, state, w, example, rate):
            return w - 2 * rate * self.gradient(w, example), state

    student = type("Doubled", (Doubling, students.SGD), {})(ft.losses.squared)
    assert not student.follows_gradient and not student.reducible
    assert type("Further", (Declared,), {}).follows_gradient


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
