"""Labels that a loss cannot take are refused wherever data meets a loss, and no others are."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax.scipy.special import xlogy
from numpy.testing import assert_allclose
from problems import HIGH, LOW, MINIMAX, SQUARED, UNIFORM
from scipy.optimize import fsolve
from scipy.special import expit

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.core.programs import MostRecent
from fuzzy_teach_jax.examples import Pool, RescaledPool
from fuzzy_teach_jax.measures import Accuracy, MeanLoss, Objective
from fuzzy_teach_jax.students import SGD, labels
from fuzzy_teach_jax.students.labels import require_usable
from fuzzy_teach_jax.sweeps.plan import make_plan
from fuzzy_teach_jax.teachers import Minimax, Random

FILE = Path(__file__).parent / "data" / "files" / "zero-one-labels.csv"
X, BITS = np.hsplit(np.loadtxt(FILE, delimiter=",", skiprows=1), [2])
BITS = BITS.ravel()
LOGITS, HINGE = SGD(optax.sigmoid_binary_cross_entropy), SGD(optax.hinge_loss)
COUNTS, REALS = [0, 1, 2, 7, 3000], [-4e5, -1, 0, 1e-9, 0.3, 1, 2, 777.7, 1e9]


def cross_entropy(p, y):
    return -y * jnp.log(p) - (1 - y) * jnp.log(1 - p)


def clipped(p, y):
    return cross_entropy(jnp.clip(p, 1e-6, 1 - 1e-6), y)


def tukey(p, y):
    return 1 - (1 - jnp.minimum((p - y) ** 2, 1)) ** 3


def poisson(p, y):
    return p - xlogy(y, p)


def linear(p, y):
    return 1 - y * p


REFUSED = {
    "logits, signs": (LOGITS, [-1, 1], "no lower bound for the label -1"),
    "logits, one class": (LOGITS, [-1], "no lower bound for the label -1"),
    "logits, 1 and 2": (LOGITS, [1, 2], "no lower bound for the label 2"),
    "focal": (SGD(optax.sigmoid_focal_loss), [-1, 1], "for the label -1"),
    "sigmoid, signs": (SGD(cross_entropy, "sigmoid"), [-1, 1], "no lower bound for the label -1"),
    "sigmoid, 1 and 2": (SGD(cross_entropy, "sigmoid"), [1, 2], "no lower bound for the label 2"),
    "clipped": (SGD(clipped, "sigmoid"), [-1, 1], "no lower bound for the label -1"),
    "poisson": (SGD(poisson, jnp.exp), [-3, 0, 5], "no lower bound for the label -3"),
    "hinge, bits": (HINGE, [0, 1], "no slope for the label 0"),
    "hinge, a 0 among many": (HINGE, np.arange(-30, 70), "no slope for the label 0"),
    "hinge, 1 and 2": (HINGE, [1, 2], "the same way for every label, from 1 to 2"),
    "exponential": (SGD(lambda p, y: jnp.exp(-y * p)), [0, 1], "no slope for the label 0"),
    "linear": (SGD(linear), [0, 1], "no slope for the label 0"),
    "logarithms": (SGD(lambda p, y: (p - jnp.log(y)) ** 2), [0, 4], "never finite for the label 0"),
}
ACCEPTED = {
    "logits": (LOGITS, [0, 1e-6, 0.1, 0.999, 1]),
    "logits, high labels": (LOGITS, [0.999, 1]),
    "focal": (SGD(optax.sigmoid_focal_loss), [0, 1]),
    "sigmoid": (SGD(cross_entropy, "sigmoid"), [0, 0.3, 1]),
    "clipped": (SGD(clipped, "sigmoid"), [0, 0.3, 1]),
    "hinge": (HINGE, [-1, 1]),
    "hinge, one class": (HINGE, [1]),
    "smooth hinge": (SGD(lambda p, y: jax.nn.softplus(y * p * 7) / 7 - y * p), [-1, 1]),
    "linear, signs": (SGD(linear), [-1, 1]),
    "linear, reals": (SGD(linear), REALS),
    "poisson, exp": (SGD(poisson, jnp.exp), COUNTS),
    "poisson, softplus": (SGD(poisson, jax.nn.softplus), COUNTS),
    "poisson, identity": (SGD(poisson), COUNTS),
    "poisson, logarithms": (SGD(lambda p, y: jnp.exp(p) - y * p), COUNTS),
    "squared": (SGD(optax.l2_loss), REALS),
    "squared, less a constant": (SGD(lambda p, y: p**2 / 2 - y * p), REALS),
    "squared, sigmoid": (SGD(optax.l2_loss, "sigmoid"), REALS),
    "squared, relu": (SGD(optax.l2_loss, "relu"), [-2, -1]),
    "squared, step": (SGD(optax.l2_loss, jnp.sign), [-1, 1]),
    "one side": (SGD(lambda p, y: jnp.maximum(y - p, 0)), REALS),
    "tukey": (SGD(tukey), REALS),
    "tukey, tanh": (SGD(tukey, "tanh"), REALS),
    "tukey of a link": (SGD(lambda p, y: tukey(jnp.exp(p), y)), [300, 500]),
    "correntropy": (SGD(lambda p, y: -jnp.exp(-((p - y) ** 2))), REALS),
    "linex": (SGD(lambda p, y: jnp.exp(p - y) - (p - y)), REALS),
}


@pytest.mark.parametrize("x64", [False, True], ids=["float32", "float64"])
class TestTheLossItself:
    @pytest.mark.parametrize("name", REFUSED)
    def test_shows_a_misfit(self, name, x64):
        student, y, cause = REFUSED[name]
        with jax.enable_x64(x64), pytest.raises(ValueError, match=cause + ".*classes=False.*±1"):
            require_usable(student, y)

    @pytest.mark.parametrize("name", ACCEPTED)
    def test_takes_its_own_labels(self, name, x64):
        student, y = ACCEPTED[name]
        with jax.enable_x64(x64):
            assert labels._evaluate(student, np.zeros(16))  # so it passes by judgement
            require_usable(student, y)


@given(
    st.lists(st.floats(-1e12, 1e12), min_size=1, max_size=30),
    st.sampled_from(["squared", "squared, sigmoid", "tukey", "correntropy", "linex"]),
)
def test_a_regression_loss_takes_any_labels(y, name):
    require_usable(ACCEPTED[name][0], y)


def test_a_subclass_that_replaces_a_built_in_loss_is_judged_anew():
    class Margin(ft.losses.Huber):
        def __call__(self, prediction, label):
            return super().__call__(label * prediction, 1.0)

    with pytest.raises(ValueError, match="no slope for the label 0"):
        require_usable(SGD(Margin()), BITS)


def test_a_loss_is_judged_by_what_it_computes_now():
    settings = {"shift": 0.0}
    student = SGD(lambda p, y: optax.hinge_loss(p, y - settings["shift"]))
    with pytest.raises(ValueError, match="no slope"):
        require_usable(student, BITS)
    settings["shift"] = 0.5
    require_usable(student, BITS)


def test_the_refusal_of_fit_leads_to_the_right_target():
    student = SGD(optax.sigmoid_binary_cross_entropy, weight_decay=0.1)
    with pytest.raises(ValueError, match=r"no lower bound for the label -1.*classes=False"):
        ft.data.fit(student, *ft.data.load(FILE))
    root = fsolve(lambda w: (expit(X @ w) - BITS) @ X / len(X) + 0.1 * w, [0, 0], xtol=1e-12)
    assert_allclose(ft.data.fit(student, *ft.data.load(FILE, classes=False)), root, rtol=1e-9)
    assert_allclose(root, [0.770, -1.047], atol=5e-4)


class Wrapper(ft.teachers.Teacher):
    """A user's teacher, who says nothing of the pool that it holds."""

    pool: Pool

    def choose(self, state, student, w, target, key):
        return self.pool.draw(student, target, key), state


def teach(teacher, student=HINGE, run=ft.simulate, w0=(1.0, 1.0), **options):
    return run(teacher, student, UNIFORM, w0, [0.0, 0.0], **options)


POOL = Pool(X, BITS)
MEETINGS = {
    "fit": lambda: ft.data.fit(HINGE, X, BITS),
    "pool": lambda: teach(Minimax(LOW, HIGH, POOL)),
    "random": lambda: teach(Random(POOL)),
    "a user's teacher": lambda: teach(Wrapper(POOL)),
    "belief": lambda: teach(Minimax(LOW, HIGH, POOL, loss=optax.hinge_loss), SQUARED),
    "classroom": lambda: teach(Random(POOL), run=ft.teach_classroom, w0=np.eye(2)),
    "init": lambda: teach(Random(POOL), run=ft.init),
    "objective": lambda: teach(MINIMAX, measures={"a": Objective(X, BITS)}),
    "accuracy": lambda: teach(MINIMAX, measures={"a": Accuracy(X, BITS)}),
    "a measure alone": lambda: MeanLoss(X, BITS)(HINGE, jnp.ones(2)),
    "a measure under jit": lambda: jax.jit(lambda w: MeanLoss(X, BITS)(HINGE, w))(jnp.ones(2)),
    "online": lambda: ft.online.mirror_descent(
        ft.geometry.Euclidean(), ft.online.OnRows(optax.hinge_loss), (X, BITS)
    ),
}


@pytest.mark.parametrize("name", MEETINGS)
def test_wherever_data_meets_a_loss(name):
    with pytest.raises(ValueError, match="no slope for the label 0"):
        MEETINGS[name]()


def test_signs_that_a_set_makes_up_are_checked_too():
    with pytest.raises(ValueError, match=r'label -1.*labels="sign"'):
        teach(Minimax(LOW, HIGH, RescaledPool(X, labels="sign")), LOGITS)


def test_tracers_are_passed_over():
    def mean_loss(y, scale):
        student = SGD(lambda p, y: scale * optax.hinge_loss(p, y))
        return MeanLoss(X, y)(student, jnp.zeros(2))

    assert jax.jit(mean_loss, static_argnums=1)(BITS, 2.0) == 2
    assert jax.jit(lambda scale: mean_loss(BITS, scale))(2.0) == 2


def config(student=LOGITS, classes=None, **more):
    data = {"file": FILE, "classes": classes}
    return {"teacher": {"low": LOW, "high": HIGH}, "student": student, "data": data} | more


@pytest.mark.parametrize(
    ("more", "place"),
    [
        ({"target": [1, 0]}, "teacher"),
        ({"teacher": MINIMAX}, "target"),
        ({"teacher": MINIMAX, "target": [1, 0], "record": {"objective": True}}, "record"),
    ],
)
def test_a_config_is_refused_by_its_table(more, place):
    with pytest.raises(ValueError, match=rf"\[{place}\].*label -1.*classes = false"):
        make_plan(config(**more))


def test_the_cells_of_a_sweep_share_one_check(monkeypatch):
    calls = []
    monkeypatch.setattr(labels, "_FAULTS", MostRecent(4))
    monkeypatch.setattr(labels, "_evaluate", lambda *arguments: calls.append(arguments))
    teacher, record = {"low": LOW, "high": [0.5, 0.6, 0.7]}, {"objective": True}
    plan = make_plan(config(LOGITS, False, teacher=teacher, target=[1, 0], record=record))
    assert len([cell.facts() for cell in plan.cells]) == 3
    assert len(calls) == 1  # the pool and the measure have the same labels


@pytest.mark.parametrize(
    ("student", "threshold"),
    [(LOGITS, 0), (SQUARED, 0.5), (SGD(cross_entropy, "sigmoid"), 0), (SGD(tukey), 0.5)],
)
def test_accuracy_of_zeros_and_ones_divides_where_the_loss_does(student, threshold):
    scores = np.array([-200, -3, -0.2, 0.2, 0.4, 0.6, 3, 200])
    y = (scores > threshold) * 1.0
    y[1] = 1
    assert Accuracy(scores[:, None], y)(student, jnp.ones(1)) == 7 / 8
