"""The models themselves, how a loss and a measure meet them, and what is refused."""

import explicit
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from explicit import CASES, problem
from scipy.special import log_softmax
from sklearn import metrics

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.examples import Ball, Batch, Example, LabelSynthesis, Pool
from fuzzy_teach_jax.measures import Accuracy, MeanLoss, Objective
from fuzzy_teach_jax.models import MLP, Function, Linear
from fuzzy_teach_jax.students import SGD
from fuzzy_teach_jax.teachers import Minimax

ENTROPY, SQUARED = ft.losses.cross_entropy, ft.losses.squared
X, Y, W0, TARGET = problem(12)
SOFTMAX = SGD(ENTROPY, model=Linear(4, 3))
RATES = ft.rates.Constant(0.3)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.slow("network")
def test_a_model_has_the_documented_layout_and_its_conversions_are_inverse(name):
    model, forward, _ = CASES[name]
    w = problem(model.size)[2].astype(np.float32)
    np.testing.assert_allclose(model.predict(w, X[0]), forward(w, X[0]), rtol=1e-5, atol=1e-6)
    np.testing.assert_array_equal(model.flatten(model.unflatten(w)), w)
    starts = jax.vmap(model.init)(jax.random.split(jax.random.key(0), 2))
    assert starts.shape == (2, model.size)
    assert (starts[0] != starts[1]).any()


def test_a_network_starts_with_outputs_of_the_size_of_its_inputs():
    model = MLP([300, 200, 100])
    for weights, bias in model.unflatten(model.init(jax.random.key(0))):
        assert np.var(weights) * weights.shape[1] == pytest.approx(1, rel=0.05)
        assert not bias.any()


def test_a_function_takes_shapes_and_python_floats_and_keeps_other_leaves():
    like = {"a": jax.ShapeDtypeStruct((2,), float), "b": 0.0, "power": 2, "name": "mine"}
    model = Function(lambda p, x: (p["a"] @ x + p["b"]) ** p["power"], like)
    assert model.predict(jnp.array([1.0, 2.0, 3.0]), jnp.ones(2)) == 36
    assert (model.size, model.input_shape) == (3, (2,))


def test_cross_entropy_takes_an_index_or_probabilities_and_does_not_overflow():
    logits = jnp.array([1000.0, 0.0, 999.0])
    expected = -log_softmax(np.array(logits, float))
    assert [ENTROPY(logits, label) for label in (0, 1.0, 2)] == pytest.approx(expected, rel=1e-6)
    assert ENTROPY(logits, jnp.array([0.5, 0, 0.5])) == pytest.approx(expected[::2].mean())


ONE_HOT = np.eye(3)[Y]


@pytest.mark.parametrize(
    ("loss", "y", "expected"),
    [
        (ENTROPY, Y, lambda z: -log_softmax(z, 1)[ONE_HOT > 0]),
        (ENTROPY, ONE_HOT, lambda z: -log_softmax(z, 1)[ONE_HOT > 0]),
        (
            optax.softmax_cross_entropy_with_integer_labels,
            Y.astype(float),
            lambda z: -log_softmax(z, 1)[ONE_HOT > 0],
        ),
        (lambda z, y: -z[y], Y, lambda z: -z[ONE_HOT > 0]),
        (lambda z, y: -z @ jax.nn.one_hot(y, 3), Y, lambda z: -z[ONE_HOT > 0]),
        (SQUARED, Y, lambda z: np.sum((z - ONE_HOT) ** 2, 1) / 2),
        (lambda z, y: (z - y) ** 4, X[:, :3], lambda z: np.sum((z - X[:, :3]) ** 4, 1)),
        (ft.losses.hinge, Y, lambda z: np.maximum(0, 1 - (2 * ONE_HOT - 1) * z).sum(1)),
        (optax.l2_loss, Y, lambda z: np.sum((z - ONE_HOT) ** 2, 1) / 2),
        (optax.softmax_cross_entropy, ONE_HOT, lambda z: -log_softmax(z, 1)[ONE_HOT > 0]),
        (lambda z, y: jnp.sum(z - y), X[:, 0], lambda z: z.sum(1) - 3 * X[:, 0]),
        (lambda z, y: z[1] * (z[0] - y), X[:, 0], lambda z: z[:, 1] * (z[:, 0] - X[:, 0])),
    ],
)
def test_each_kind_of_loss_gets_the_label_that_it_needs(loss, y, expected):
    value = MeanLoss(X, y)(SGD(loss, model=Linear(4, 3)), jnp.asarray(W0))
    assert value == pytest.approx(expected(X @ W0.reshape(3, 4).T).mean(), rel=1e-5)


@pytest.mark.parametrize("name", ["network", "tied"])
@pytest.mark.slow
def test_measures_score_the_real_model(name, x64):
    model, forward, decayed = CASES[name]
    x, y, w0, target = problem(model.size)
    measures = {"index": Accuracy(x, y), "vector": Accuracy(x, np.eye(3)[y])}
    measures |= {"loss": MeanLoss(x, y), "objective": Objective(x, y)}
    parts = Minimax(0.1, 0.5, Pool(x, y)), SGD(ENTROPY, model=model, weight_decay=0.1), RATES
    run = ft.simulate(*parts, w0, target, steps=3, record="full", measures=measures)
    for t, w in enumerate(np.asarray(run.weights)):
        logits = np.array([forward(w, row) for row in x])
        right = metrics.accuracy_score(y, logits.argmax(1))
        loss = metrics.log_loss(y, np.exp(log_softmax(logits, 1)))
        expected = right, right, loss, loss + 0.05 * decayed @ w**2
        assert [run.measures[name][t] for name in measures] == pytest.approx(expected)


@pytest.mark.parametrize("y", [np.sign(X[:, 0]), X[:, 0] > 0, (X[:, :1] > 0)], ids=range(3))
def test_the_accuracy_of_one_output_is_that_of_a_student_with_no_model(y):
    w, y = jnp.asarray(W0[:4]), y.astype(float)
    found = Accuracy(X, y)(SGD(SQUARED, model=Linear(4, 1)), w)
    assert found == Accuracy(X, y.ravel())(SGD(SQUARED), w)


@pytest.mark.slow
def test_a_changed_function_gets_the_new_answer():
    settings = {"scale": 1.0}
    model = Function(lambda w, x: settings["scale"] * (w @ x), np.zeros((3, 4)))
    parts = ft.teachers.Random(Pool(X, Y)), SGD(ENTROPY, model=model), RATES

    def moved():
        return np.ptp(ft.simulate(*parts, W0, TARGET, steps=1).distance)

    assert moved() > 0
    settings["scale"] = 0.0
    assert moved() == 0


class ShowsMatrices(ft.teachers.Teacher):
    def choose(self, state, student, w, target, key):
        return Example(jnp.eye(2), target), state


def test_ones_own_teacher_and_student_may_use_any_shapes():
    settings = {"share": 1.0}

    class Solves(ft.students.Student):
        def update(self, state, w, example, rate):
            assert example.x.shape == (2, 2)
            return w - settings["share"] * rate * example.x.T @ (example.x @ w - example.y), state

    for settings["share"], left in ((1.0, 0.7), (2.0, 0.4)):
        parts = ShowsMatrices(), Solves(SQUARED), RATES
        run = ft.simulate(*parts, [2.0, 1.0], [1.0, 1.0], steps=2, record="full")
        assert (run.x.shape, run.y.shape) == ((2, 2, 2), (2, 2))
        assert run.final_distance == pytest.approx(left**2, rel=1e-5)


@pytest.mark.parametrize("model", [None, Function(jnp.dot, np.zeros(2), features=2)])
def test_rows_that_ones_own_teacher_shows_are_a_mini_batch(model):
    student = SGD(SQUARED, model=model)
    run = ft.simulate(ShowsMatrices(), student, RATES, [2.0, 1.0], [1.0, 1.0], steps=1)
    assert run.final_distance == pytest.approx(1 - 0.3 / 2)


def test_a_function_may_compute_in_another_precision(x64):
    def apply(w, x):
        return jax.lax.dot(w, x).astype(jnp.float32)  # `dot` refuses two different types

    model, teacher = Function(apply, np.zeros((3, 4))), Minimax(0.1, 0.5, Pool(X, Y))
    assert model.predict(W0, np.uint8([1, 0, 0, 0])) == pytest.approx(W0[::4])
    ours, theirs = (
        ft.simulate(teacher, student, RATES, W0, TARGET, steps=2).final_distance
        for student in (SGD(ENTROPY, model=model), SOFTMAX)
    )
    assert ours == pytest.approx(float(theirs), rel=1e-6)


@pytest.mark.parametrize(
    "loss", [lambda z, y: jnp.linalg.norm(z - y, 1), lambda z, y: -y @ jnp.log(z)]
)
@pytest.mark.slow("<lambda>1")
def test_a_loss_that_is_least_at_the_targets_outputs_gets_them_as_its_label(loss):
    model = Function(lambda w, x: jax.nn.softmax(w @ x), np.zeros((3, 4)), features=4)
    parts = ft.teachers.Random(Ball(1)), SGD(loss, model=model), RATES
    run = ft.simulate(*parts, W0, TARGET, steps=1, record="full")
    assert np.log(run.y[0]) == pytest.approx(log_softmax(TARGET.reshape(3, 4) @ run.x[0]), rel=1e-5)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.slow(but=["linear"])
def test_a_subclass_that_changes_predict_is_taught_as_what_it_is(name, x64):
    model, forward, _ = CASES[name]

    class Doubled(type(model)):
        def predict(self, w, x):
            return 2 * super().predict(w, x)

    doubled = object.__new__(Doubled)
    vars(doubled).update(vars(model))
    x, y, w0, target = problem(model.size)
    parts = Minimax(0.1, 0.9, Pool(x, y)), SGD(ENTROPY, model=doubled), RATES
    run = ft.simulate(*parts, w0, target, steps=3, record="full")
    gradients = explicit.row_gradients(lambda *at: 2 * forward(*at), explicit.cross_entropy, x, y)
    explicit.assert_taught_as(run, gradients, target, explicit.worst(0.1, 0.9), (0.1, 0.9))


def teach(examples, student=SOFTMAX, w0=W0, teacher=Minimax, **options):
    return lambda: ft.simulate(teacher(0.1, 0.5, examples), student, RATES, w0, w0 + 1, **options)


def with_loss(loss):
    return SGD(loss, model=Linear(4, 3))


def by(teacher):
    return teach(None, teacher=lambda *_: teacher)


POOL = Pool(X, Y)
UNKNOWN_SHAPE = SGD(SQUARED, model=Function(lambda w, x: w * x.sum(), np.zeros((3, 4))))
REFUSED = {
    "a label too large": (teach(Pool(X, Y + 1)), r"y\[\d+\] = 3 is out of range.* 0 to 2"),
    "a negative label": (teach(Pool(X, np.sign(X[:, 0]))), r"= -1 is out.*\(y \+ 1\)/2"),
    "a fractional label": (teach(Pool(X, Y / 2), with_loss(SQUARED)), "0.5 is out of range"),
    "a label that would index": (teach(Pool(X, Y + 1), with_loss(lambda z, y: z[y])), "range"),
    "a measure's label": (teach(POOL, measures={"a": Accuracy(X, Y + 1)}), "'a'.*out of range"),
    "a label that a wrapper would drop": (
        teach(Pool(X, Y + 1), with_loss(lambda z, y: ENTROPY(z, y))),
        "3 is out of range",
    ),
    "an index that would broadcast": (
        teach(POOL, with_loss(optax.softmax_cross_entropy)),
        r"look like class indices.*np.eye\(3\)",
    ),
    "vectors that would index": (
        teach(Pool(X, ONE_HOT), with_loss(lambda z, y: z[y])),
        "the loss failed",
    ),
    "logits as a made-to-order label": (
        teach(Ball(1), with_loss(optax.softmax_cross_entropy)),
        "not least at the target.*label_for",
    ),
    "a pytree of weights": (
        lambda: ft.simulate(Minimax(0.1, 0.5, POOL), SOFTMAX, RATES, {"w": W0}, TARGET),
        r"w0 must.*flatten\(params\)",
    ),
    "a negative probability": (teach(Pool(X, X[:, :3])), "probabilities.*negative"),
    "a short label": (teach(Pool(X, X[:, :2]), with_loss(SQUARED)), r"shapes \(3,\) and \(2,\)"),
    "a column of classes": (teach(Pool(X, Y[:, None]), with_loss(SQUARED)), r"has shape \(1,\)"),
    "a large batch": (lambda: Batch(POOL, 24), "size 24 is larger than its pool of 23 rows"),
    "an empty batch": (lambda: Batch(POOL, 0), "size must be at least 1"),
    "a batch of batches": (lambda: Batch(Batch(POOL, 2), 2), "cannot hold a Batch"),
    "short weights": (teach(POOL, w0=W0[:-1]), r"w0 has shape \(11,\).*Linear.* has 12 weights"),
    "short rows": (teach(Pool(X[:, :3], Y)), r"the pool has shape \(3,\).*takes \(4,\)"),
    "rows that apply fails on": (
        teach(Pool(X[:, :3], Y), SGD(ENTROPY, model=CASES["tied"].model), np.zeros(20)),
        r"apply failed.*\(3,\)",
    ),
    "other params": (lambda: MLP([2, 3]).flatten([np.zeros((2, 3)), np.zeros(3)]), "shapes"),
    "one width": (lambda: MLP([3]), "widths must list"),
    "no parameter": (lambda: Function(jnp.dot, [1, 2]), "no parameter"),
    "an activation too": (lambda: SGD(SQUARED, "tanh", model=Linear(1, 1)), "belong to the model"),
    "no model": (lambda: SGD(SQUARED, model=jnp.dot), "ft.models.Model.*ft.models.Function"),
    "cross-entropy alone": (teach(POOL, SGD(ENTROPY), W0[:4]), "give the student a model"),
    "vectors alone": (teach(Pool(X, X), SGD(SQUARED), W0[:4]), "needs a student with a model"),
    "classes alone": (
        teach(POOL, SGD(SQUARED), W0[:4], measures={"a": Accuracy(X, Y)}),
        "−1 and \\+1",
    ),
    "a ray": (teach(ft.examples.Ray()), "a Ray cannot teach.*Pool or a Ball"),
    "a span": (teach(ft.examples.Span(X)), "Span needs a student with one score"),
    "rescaled rows": (teach(ft.examples.RescaledPool(X)), "RescaledPool needs a student with one"),
    "a batch of rescaled rows": (
        teach(Batch(ft.examples.RescaledPool(X), 2), SGD(SQUARED), W0[:4]),
        "Batch from a RescaledPool",
    ),
    "either label": (teach(Ball(1, "either")), '"either" needs a student with one score'),
    "signs as probabilities": (teach(Ball(1, "sign")), '"sign" makes no sense'),
    "bounded probabilities": (teach(LabelSynthesis(X, 1)), "label_bound makes no sense"),
    "x of unknown shape": (teach(Ball(), UNKNOWN_SHAPE), "features="),
    "imitation": (teach(POOL, teacher=ft.teachers.Imitation), "Imitation needs"),
    "a surrogate's labels": (teach(LabelSynthesis(X), teacher=ft.teachers.Surrogate), "Surrogate"),
    "a fixed scale": (by(ft.teachers.FixedScale(1.0)), "FixedScale needs"),
    "a classroom": (
        lambda: ft.teach_classroom(ft.teachers.Classroom(0.1, 0.5), SOFTMAX, RATES, [W0], TARGET),
        "Classroom needs",
    ),
    "a plan": (lambda: ft.plan(SOFTMAX, 0.1, W0, TARGET, Ball(1), 0.1), "plan needs"),
    "teachability": (lambda: ft.teachability(SOFTMAX, 0.1, 0.5), "teachability needs"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_makes_no_sense_is_refused_by_name_before_any_teaching(case, compilations):
    attempt, message = REFUSED[case]
    with pytest.raises(ValueError, match=message):
        attempt()
    assert not any("teach" in name for name in compilations)
