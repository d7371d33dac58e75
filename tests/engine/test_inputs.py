import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import MINIMAX, RHO, SQUARED, UNIFORM, WORST

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.runtime import inputs
from fuzzy_teach_jax.students import SGD
from fuzzy_teach_jax.sweeps.plan import make_plan


def simulate(
    teacher=MINIMAX, student=SQUARED, rates=UNIFORM, w0=(2.0, 1.0), target=(1.0, 0.0), **options
):
    return ft.simulate(teacher, student, rates, w0, target, **{"steps": 3} | options)


@pytest.mark.parametrize(
    ("arguments", "lead"),
    [
        ({}, ()),
        ({"runs": 1}, (1,)),
        ({"runs": 5}, (5,)),
        ({"w0": np.full((5, 2), 2)}, (5,)),
        ({"w0": np.full((1, 2), 2), "target": jnp.ones((5, 2))}, (5,)),
        ({"rates": ft.rates.Given(np.full((5, 3), 0.1))}, (5,)),
    ],
)
def test_shapes(arguments, lead):
    runs = simulate(record="full", **arguments)
    assert runs.status.shape == runs.final_distance.shape == runs.steps_to_tol.shape == lead
    assert runs.distance.shape == (*lead, 4)
    assert (runs.weights.shape, runs.x.shape) == ((*lead, 4, 2), (*lead, 3, 2))
    assert runs.y.shape == runs.rate.shape == runs.factor.shape == (*lead, 3)


def test_smaller_records_leave_fields_out():
    assert simulate(record="summary").distance is None
    assert simulate(record="distance").weights is None


@pytest.mark.parametrize("steps", [0, 1, 17, 34])
def test_any_number_of_steps(x64, steps):
    runs = simulate(rates=WORST, steps=steps, record="full")
    assert_allclose(runs.distance, 2**0.5 * RHO ** np.arange(steps + 1), rtol=1e-8)


@pytest.mark.parametrize(
    ("enabled", "given", "used"),
    [
        (False, float, "float32"),
        (False, int, "float32"),
        (True, int, "float64"),
        (True, "float32", "float32"),
    ],
)
def test_the_precision_is_that_of_w0(enabled, given, used):
    with jax.enable_x64(enabled):
        runs = simulate(w0=np.full((1000, 2), 3, given), target=np.ones(2), record="full")
    assert {str(field.dtype) for field in (runs, runs.weights, runs.rate, runs.y)} == {used}
    assert used in str(runs)


class WrongShape(ft.teachers.Teacher):
    def choose(self, state, student, w, target, key):
        return ft.examples.Example(w[:1], 0.0), state


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"w0": [1.0, np.nan]}, r"w0\[1\] is NaN"),
        ({"w0": [0.0, np.nan], "target": [0.0, 0.0]}, r"w0\[1\] is NaN"),
        ({"target": [[0, 0], [np.inf, 0]]}, r"target\[1, 0\] is NaN or infinite"),
        ({"w0": [1e300, 0]}, "infinite in float32"),
        ({"w0": [1.0, 2.0, 3.0]}, "dimensions differ"),
        ({"w0": 1.0}, "w0 must have shape"),
        ({"w0": np.ones((0, 2))}, "not be empty"),
        ({"w0": ["a", "b"]}, "real numbers"),
        ({"w0": np.ones(2, np.float16)}, "float32 or float64"),
        ({"w0": np.ones((3, 2)), "target": np.ones((4, 2))}, "w0 has 3, target has 4"),
        ({"w0": np.ones((3, 2)), "runs": 4}, "w0 has 3, runs= has 4"),
        ({"rates": ft.rates.Given([0.1, 0.2])}, "too short for 3 steps"),
        ({"steps": -1}, "steps must be at least 0"),
        ({"steps": 2.5}, "steps must be a whole number"),
        ({"runs": 0}, "runs must be at least 1"),
        ({"first_run": -1}, "first_run must be at least 0"),
        ({"first_run": 2**32}, "first_run . runs must be at most"),
        ({"tol": -1}, "tol must be 0 or more"),
        ({"tol": np.nan}, "tol is NaN"),
        ({"student": SGD(jax.tree_util.Partial(jnp.add, np.nan))}, "student.loss.* is NaN"),
        ({"record": "ful"}, "did you mean 'full'"),
        ({"key": 0}, "jax.random.key"),
        ({"student": ft.losses.squared}, "ft.students.Student"),
        ({"rates": 0.1}, "use ft.rates.Constant"),
        ({"teacher": WrongShape()}, "x must have shape"),
        ({"student": SGD(lambda p, y: jnp.stack([p, y]))}, r"scalar, but returned shape \(2,\)"),
        ({"student": SGD(lambda p, y: None)}, "returned None"),
        ({"student": SGD(lambda r: r**2)}, r"f\(prediction, label\)"),
        ({"student": SGD(lambda p, y: math.sqrt(p - y))}, "jax.numpy"),
        ({"student": SGD(lambda p, y: p if p > y else y)}, "jnp.where"),
        ({"student": SGD(ft.losses.squared, lambda z: z[None])}, "activation must return"),
        ({"runs": 10**9, "steps": 1000, "record": "full"}, r'about [\d,.]+ GB.*record="summary"'),
        ({"runs": 10**12, "record": "summary"}, "GB.*first_run"),
    ],
)
def test_bad_input_is_refused_by_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        simulate(**arguments)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((0, 0), "high must be positive"),
        ((-1, 1), "low must be 0 or more"),
        ((0.5, 0.1), "must not exceed high"),
        ((0.1, np.nan), "high is NaN"),
        ((0.1, np.inf), "high must be finite"),
        ((np.ones(2), 2), "one number"),
        ((0.1, 0.5, 10.0), "ft.examples.ExampleSet"),
    ],
)
def test_bad_teachers_are_refused(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        ft.teachers.Minimax(*arguments)


HIDDEN = np.ma.array([2.0, 1.0], mask=[False, True])


@pytest.mark.parametrize(
    "call",
    [
        lambda: simulate(w0=HIDDEN),
        lambda: simulate(target=[HIDDEN, HIDDEN]),
        lambda: simulate(w0=[2.0, np.ma.masked]),
        lambda: simulate(tol=np.ma.masked),
        lambda: simulate(steps=np.ma.array(3, mask=True)),
        lambda: simulate(student=SGD(jax.tree_util.Partial(jnp.add, HIDDEN))),
        lambda: ft.rates.Given(HIDDEN),
        lambda: ft.rates.Uniform(HIDDEN, 3),
        lambda: ft.examples.Pool(np.eye(2), HIDDEN),
        lambda: ft.data.fit(SQUARED, HIDDEN[:, None], [1, 2]),
        lambda: ft.data.standardise(HIDDEN[:, None]),
        lambda: make_plan({"teacher": MINIMAX, "start": HIDDEN}),
        lambda: make_plan({"teacher": MINIMAX, "start": HIDDEN[None]}),
        lambda: make_plan({"teacher": MINIMAX, "data": (np.eye(2), HIDDEN)}),
        lambda: make_plan({"teacher": {"low": 0.1, "high": HIDDEN}}),
    ],
)
def test_masked_entries_are_refused(call):
    with pytest.raises(ValueError, match="has masked entries"):
        call()


def test_a_masked_array_that_hides_nothing_is_an_array():
    assert simulate(w0=np.ma.array([4.0, 4.0])).initial_distance == 5


NEAR, FAR = [1e8 + 1, 0], [1e8, 0]
SWITCH = 'jax.config.update("jax_enable_x64", True)'


@pytest.mark.parametrize(
    ("call", "switch"),
    [
        (lambda: simulate(w0=NEAR, target=FAR), SWITCH),
        (lambda: simulate(w0=[1 + 1e-9, 0]), SWITCH),
        (lambda: ft.init(MINIMAX, SQUARED, UNIFORM, np.array(NEAR, int), FAR), SWITCH),
        (
            lambda: inputs.weights([[FAR, NEAR]] * 3, [FAR] * 3, batches=True, classroom=True),
            SWITCH,
        ),
        (lambda: inputs.weights([[3, 1]] * 9999 + [NEAR], FAR, batches=True), SWITCH),
        (lambda: make_plan({"teacher": MINIMAX, "start": NEAR, "target": FAR}), "precision ="),
        (
            lambda: make_plan(
                {"teacher": MINIMAX, "start": {"mean": 1e8}, "target": FAR[:1], "tol": [0, 1]}
            ),
            "precision =",
        ),
    ],
)
def test_a_distance_that_float32_changes_gets_one_warning(call, switch, caplog):
    call()
    (record,) = caplog.records
    assert record.levelname == "WARNING"
    assert switch in record.message


def test_rounding_that_changes_nothing_gets_no_warning(caplog):
    draw = np.random.default_rng(0).standard_normal
    for w0, target in [
        (draw((2**21, 1)), draw((2**21, 1))),  # of which a few are close by chance
        (1e30 * draw((9, 3)), 1e30 * draw(3)),
        ([0.1 + 0.2], [0.3]),
        ([1e8 + 8, 0], FAR),
        ([1e8, 0.1], FAR),
    ]:
        inputs.weights(w0, target, batches=True)
    with jax.enable_x64(True):
        inputs.weights(NEAR, FAR, batches=True)
    make_plan({"teacher": MINIMAX, "start": NEAR, "target": FAR, "precision": "float64"})
    assert not caplog.records
