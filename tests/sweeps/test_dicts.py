import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.sweeps.plan import make_plan

TEACHER = {"low": 0.1, "high": 0.5}


@pytest.mark.slow
def test_a_dict_is_the_same_sweep_as_its_toml(config_of):
    def cauchy(prediction, label, width):
        return jnp.log1p(((prediction - label) / width) ** 2)

    class Halving(ft.rates.Rates):
        first: float

        def draw(self, state, t, noise, outcome):
            return self.first * jnp.where(t > 0, 0.5, 1), state

    from_file = ft.sweep(
        config_of(
            "runs = 4\nsteps = 2\nrates = { rates = [0.4, 0.2] }\nteacher.low = [0.1, 0.2]\n"
            'teacher.high = 0.5\nstudent.loss = { kind = "mine.py:cauchy", width = [5, 6] }',
            mine_py="import jax.numpy as jnp\n"
            "def cauchy(p, y, width): return jnp.log1p(((p - y) / width) ** 2)",
        )
    )
    from_dict = ft.sweep(
        {
            "runs": np.int64(4),
            "steps": 2,
            "rates": Halving(0.4),
            "teacher": {"kind": ft.teachers.Minimax, "low": np.array([0.1, 0.2]), "high": 0.5},
            "student": {"loss": {"kind": cauchy, "width": range(5, 7)}},
        }
    )
    # The user's process states no interval, so the teacher's belief cannot be checked against it.
    unstated = ["lowest_rate", "highest_rate", "conditions"]
    assert all("rates_unchecked" in one for one in from_dict["conditions"].values.flat)
    xr.testing.assert_allclose(from_dict.drop_vars(unstated), from_file.drop_vars(unstated))


@pytest.mark.slow
def test_ready_parts_and_arrays_in_a_dict():
    x, y = ft.data.clouds(30, 3)
    student = ft.students.SGD(ft.losses.logistic, weight_decay=0.1)
    teachers = [ft.teachers.Minimax(0.1, high, ft.examples.Pool(x, y)) for high in (0.5, 2.0)]
    shared = {"runs": 5, "steps": 4, "rates": ft.rates.Uniform(0.1, 0.2), "data": (x, y)}
    parts = ft.sweep(shared | {"teacher": teachers, "student": student})
    tables = ft.sweep(
        shared
        | {
            "teacher": {"low": 0.1, "high": [0.5, 2.0]},
            "student": {"loss": "logistic", "weight_decay": 0.1},
        }
    )
    pool = "Pool(x=float64[30, 3], y=float64[30])"
    assert parts["teacher"].values.tolist() == [
        f"Minimax(low=0.1, high={high}, examples={pool})" for high in (0.5, 2)
    ]
    assert_allclose(parts["final_distance"], tables["final_distance"], rtol=1e-6)


@pytest.mark.slow
def test_a_changed_function_or_global_is_another_sweep(tmp_path):
    def config(source):
        exec(source, names := {"__name__": "__main__"})
        teacher = {"low": 0.1, "high": 0.5}
        return {"runs": 2, "steps": 0, "teacher": teacher, "student": {"loss": names["loss"]}}

    source = "K = 2\ndef loss(p, y): return K * (p - y) ** 2"
    first = ft.sweep(config(source), tmp_path)
    xr.testing.assert_identical(ft.sweep(config(source), tmp_path), first)
    for edited in (source.replace("K = 2", "K = 3"), source.replace("** 2", "** 4")):
        with pytest.raises(ValueError, match="loss has changed"):
            ft.sweep(config(edited), tmp_path)


@pytest.mark.slow
def test_ready_parts_are_named_by_all_that_differs_from_their_defaults():
    teachers = [ft.teachers.Minimax(0.1, 0.5, ft.examples.Ray(r)) for r in (np.inf, 2)]
    students = [ft.students.SGD(ft.losses.Huber(0.5), "tanh")]
    found = ft.sweep({"runs": 1, "steps": 0, "teacher": teachers, "student": students})
    assert found["teacher"].values.tolist() == [
        "Minimax(low=0.1, high=0.5)",
        "Minimax(low=0.1, high=0.5, examples=Ray(radius=2))",
    ]
    assert found["student"].item() == "SGD(loss=Huber(delta=0.5), activation=tanh)"


X, Y = [[1.0, 0.0], [0.0, 2.0], [1.0, 1.0]], [1.0, -1.0, 1.0]


@pytest.mark.parametrize(
    "data", [(X, Y), [X, Y], [np.array(X), np.array(Y)], (pd.DataFrame(X), pd.Series(Y))]
)
def test_data_may_be_any_pair(data):
    (cell,) = make_plan({"teacher": TEACHER, "data": data}).cells
    assert cell.data.startswith("3 rows to teach from and 0 held out, of 2 features")


def test_numpy_spellings_of_settings():
    found = ft.sweep(
        {
            "steps": 1,
            "precision": np.float64,
            "teacher": {"low": jnp.array([0.1, 0.3], jnp.float32), "high": 0.3},
            "rates": np.array([[0.1], [0.15]]),
        }
    )
    assert found["teacher_low"].values.tolist() == [0.1, 0.3]
    shrink = found["final_distance"] / found["initial_distance"]
    assert_allclose(shrink, [[1 / 2, 1 / 4], [2 / 3, 1 / 2]], rtol=1e-12)


@pytest.mark.slow
def test_a_range_of_counts_is_whole():
    solver = {"points": {"log": [100, 1000], "count": 3}}
    found = ft.sweep({"runs": 1, "steps": 0, "teacher": TEACHER | {"solver": solver}})
    assert found["teacher_solver_points"].values.tolist() == [100, 316, 1000]


def test_an_import_inside_a_loss_is_told_where_to_go(plan_of):
    with pytest.raises(ValueError, match="Import your own modules at the top"):
        plan_of(
            'teacher = { low = 0.1, high = 0.5 }\nstudent.loss = "mine.py:loss"',
            mine_py="def loss(p, y):\n    import scales\n    return scales.K * (p - y) ** 2",
            scales_py="K = 2",
        )


def test_a_ratio_sets_high_from_low():
    plan = make_plan({"teacher": {"low": [0.1, 0.2], "ratio": [0.5, 3]}})
    assert [axis.name for axis in plan.axes] == ["teacher_low", "teacher_ratio"]
    assert_allclose([cell.teacher.high for cell in plan.cells], [0.3, 0.6])  # 0.5 is masked
    assert_allclose([cell.rates.span for cell in plan.cells], [(0.1, 0.3), (0.2, 0.6)])
    (cell,) = make_plan({"teacher": TEACHER, "rates": {"ratio": 2}}).cells
    assert cell.rates.span == (0.1, 0.2)
    for teacher, cause in [(TEACHER, "either high or ratio"), ({}, "needs low")]:
        with pytest.raises(ValueError, match=cause):
            make_plan({"teacher": teacher | {"ratio": 2}})


def test_a_centre_stays_fixed_while_the_ratio_varies():
    plan = make_plan({"teacher": {"centre": 0.3, "ratio": [0.5, 1, 2, 5]}})  # 0.5 is masked
    intervals = [(0.3, 0.3), (0.2, 0.4), (0.1, 0.5)]
    assert_allclose([(cell.teacher.low, cell.teacher.high) for cell in plan.cells], intervals)
    assert_allclose([cell.rates.span for cell in plan.cells], intervals)
    rates = [{"ratio": 2}, {"centre": 0.6, "ratio": 2}, {"low": 0.25, "ratio": 2}, {"high": 0.7}]
    plan = make_plan({"teacher": {"centre": 0.3, "ratio": 5}, "rates": rates})
    spans = [(0.2, 0.4), (0.4, 0.8), (0.25, 0.5), (0.1, 0.7)]
    assert_allclose([cell.rates.span for cell in plan.cells], spans)


@pytest.mark.parametrize(
    ("teacher", "cause"),
    [
        ({"centre": 0.3}, "centre needs ratio"),
        ({"ratio": 2}, "needs low and high, or centre and ratio"),
        ({"centre": 0.3, "ratio": 2, "low": 0.1}, "centre cannot go with low;"),
        ({"centre": 0.3, "low": 0.1, "high": 0.5}, "centre cannot go with low and high"),
        ({"centre": 0, "ratio": 2}, "centre must be positive"),
        ({"center": 0.3, "ratio": 2}, "did you mean 'centre'"),
    ],
)
def test_an_interval_needs_exactly_two_keys(teacher, cause):
    with pytest.raises(ValueError, match=cause):
        make_plan({"teacher": teacher})


def test_a_part_with_its_own_centre_keeps_it():
    def named(low, high, centre):
        return ft.rates.Uniform(low, centre)

    def unnamed(low, high, **options):
        return ft.rates.Uniform(low, options["centre"])

    for kind in (named, unnamed):
        (cell,) = make_plan({"teacher": TEACHER, "rates": {"kind": kind, "centre": 0.25}}).cells
        assert cell.rates.span == (0.1, 0.25)


def test_the_rates_do_not_inherit_a_teacher_s_own_centre():
    def centred(centre, width):
        return ft.teachers.Minimax(centre - width, centre + width)

    teacher = {"kind": centred, "centre": 0.75, "width": 0.25}
    (cell,) = make_plan({"teacher": teacher, "rates": {"ratio": 3}}).cells
    assert cell.rates.span == (0.5, 1.5)


def test_a_loss_that_overflows_is_warned_of_once(caplog):
    def log_cosh(prediction, label):
        return jnp.log(jnp.cosh(prediction - label))

    def stable(prediction, label):
        return jnp.logaddexp(prediction - label, label - prediction)

    def exponential(prediction, label):  # its slope really is too large
        return jnp.exp(-prediction * label)

    losses = [log_cosh, stable, exponential, "logistic"]
    make_plan({"teacher": TEACHER, "student": {"loss": losses, "weight_decay": [0, 0.1]}})
    (message,) = caplog.messages
    # The grid's first size past 89.4 − 0.5, where cosh exceeds float32's largest number.
    assert "log_cosh stops being finite at scores of about 91 in float32" in message
