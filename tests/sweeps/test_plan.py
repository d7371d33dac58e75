import functools

import numpy as np
import pytest

import fuzzy_teach_jax as ft

TEACHER = "[teacher]\nlow = 0.1\nhigh = 0.5\n"


def axes(plan):
    return {axis.name: axis.labels for axis in plan.axes}


def test_lists_are_axes_at_any_depth(plan_of):
    plan = plan_of(
        """
        dim = [2, 3]
        [teacher]
        low = 0.1
        high = [0.2, 1]
        examples = { radius = [1, inf] }
        [student]
        loss = { kind = "huber", delta = [0.1, 1.0] }
        [rates]
        rates = [0.1, 0.2]
        kind = "given"
    """.replace("dim =", "steps = 2\ndim =")
    )
    assert axes(plan) == {
        "dim": [2, 3],
        "teacher_high": [0.2, 1],
        "teacher_examples_radius": [1, np.inf],
        "student_loss_delta": [0.1, 1.0],
    }
    cell = next(cell for cell in plan.cells if cell.index == (1, 0, 1, 0))
    assert (cell.dim, cell.teacher.high, cell.teacher.examples.radius) == (3, 0.2, np.inf)
    assert cell.student.loss == ft.losses.Huber(0.1)


def test_a_list_inside_one_alternative_spreads_along_its_axis(plan_of):
    plan = plan_of("""
        [[teacher]]
        name = "robust"
        low = 0.1
        high = [0.2, 0.5]
        [[teacher]]
        name = "guess"
        kind = "omniscient"
        rate = 0.3
        [student]
        loss = ["squared", { kind = "power", p = [3, 4] }]
        [start]
        values = [[1, 2], [3, 4]]
    """)
    assert axes(plan) == {
        "teacher": ["robust(high=0.2)", "robust(high=0.5)", "guess"],
        "student_loss": ["squared", "power(p=3)", "power(p=4)"],
        "start_values": ["[1, 2]", "[3, 4]"],
    }
    assert {(cell.rates.low, cell.rates.high) for cell in plan.cells} == {
        (0.1, 0.2),
        (0.1, 0.5),
        (0.3, 0.3),
    }


def test_ranges_and_ties(plan_of):
    plan = plan_of("""
        tie = ["teacher.low", "Teacher_High"]
        dim = { log = [1, 4], count = 6 }
        tol = [0, { log = [1e-3, 1e-1], count = 3 }]
        [teacher]
        low = { Linear = [0.1, 0.3], count = 3 }
        high = [0.5, 0.5, 0.9]
    """)
    assert axes(plan) == {
        "dim": [1, 2, 3, 4],
        "tol": [0, 0.001, 0.01, 0.1],
        "teacher_low": [0.1, 0.2, 0.3],
    }
    intervals = {(cell.teacher.low, cell.teacher.high) for cell in plan.cells}
    assert intervals == {(0.1, 0.5), (0.2, 0.5), (0.3, 0.9)}


def test_a_vast_grid_is_refused_before_any_cell_is_made(plan_of, monkeypatch):
    monkeypatch.delattr("fuzzy_teach_jax.sweeps.plan.cell_of")
    monkeypatch.delattr("fuzzy_teach_jax.sweeps.axes._axes")
    wide = "{ linear = [1, 2], count = 10_000 }"
    for header in ("[teacher]", "[[teacher]]"):
        with pytest.raises(ValueError, match="1,000,000,000,000 cells and the limit is 100,000"):
            plan_of(f"{header}\nlow = {wide}\nhigh = {wide}\nexamples.radius = {wide}")


def test_a_config_as_people_save_it(plan_of):
    clean = plan_of(TEACHER + '[rates]\nkind = "two_point"\np_high = 0.2\n')
    teacher = "\ufeff\r\n[Teacher]\r\nLow = 0.1\r\nHIGH = 0.5\r\n"
    saved = plan_of(teacher + '[RATES]\r\nKind = "Two-Point"\r\np-high = 0.2')
    assert saved.cells == clean.cells


def test_the_user_s_own_parts(plan_of):
    plan = plan_of(
        TEACHER
        + '[student]\nloss = { kind = "mine.py:loss", k = [1, 2] }\n[rates]\nkind = "mine.py:Slow"',
        mine_py="""
import fuzzy_teach_jax as ft
from neighbour_of_mine import POWER

def loss(prediction, label, k):
    return k * (prediction - label) ** POWER

class Slow(ft.rates.Rates):
    low: float
    def draw(self, state, t, noise, outcome):
        return self.low, state
""",
        neighbour_of_mine_py="POWER = 2",
    )
    assert [cell.student.loss(3.0, 0.0) for cell in plan.cells] == [9, 18]
    assert plan.cells[0].rates.low == 0.1


def test_a_bare_list_of_numbers_is_a_start(plan_of):
    (cell,) = plan_of("start = [0, 0, 1]\n" + TEACHER).cells
    assert cell.start.values.tolist() == [[0, 0, 1]]


def test_a_file_sets_the_runs_and_the_dimension(plan_of):
    plan = plan_of(TEACHER + '[start]\nfile = "w.csv"', w_csv="1.5,2\n3,4\n5,6\n")
    assert (plan.config["runs"], plan.config["dim"]) == (3, 2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("step = 3\n" + TEACHER, "unknown key 'step'.*did you mean 'steps'"),
        ("steps = -1\n[teacher]\nlow = 0\nhihg = 1", r"'hihg' in \[teacher\]; did you mean 'high'"),
        ('[student]\nloss = "gone.py:f"\n[rates]\nlo = 1', "unknown key 'lo'"),
        (TEACHER + "steps = 3", "belongs at the top"),
        (TEACHER + "radius = 3", r"belongs in \[teacher.examples\]"),
        (TEACHER + "LOW = 0.2", "given twice"),
        (TEACHER + '[student]\nloss = { knd = "huber" }', "did you mean 'kind'"),
        (TEACHER + '[student]\nloss = "sqaured"', r"\[student.loss\].*did you mean 'squared'"),
        (TEACHER + '[student]\nloss = "power"', "power needs p"),
        (TEACHER + '[student]\nloss = "gone.py:f"', "there is no file .*gone.py"),
        (TEACHER + '[student]\nloss = "mine.py"', "mine.py:my_loss"),
        (TEACHER + '[student]\nloss = "mine.py:pare"', "did you mean 'pair'"),
        (TEACHER + '[student]\nloss = ["squared", "mine.py:pair"]', "must return a JAX scalar"),
        (TEACHER + '[student]\nloss = "broken.py:f"', "broken.py failed: SyntaxError"),
        (TEACHER + '[rates]\nkind = "mine.py:Plain"', "instance of ft.rates.Rates"),
        (TEACHER + '[start]\nkind = "mine.py:Plain"', r"\[start\]"),
        ("", "minimax needs low and high"),
        ("[teacher]\nlow = [-1, 0.1]\nhigh = 1", r"\[teacher\] low must be 0 or more"),
        ("[teacher]\nlow = nan\nhigh = 1", "low is NaN"),
        ('[teacher]\nlow = "0.1"\nhigh = 1', "low must be a number"),
        ("[teacher]\nlow = 2\nhigh = 1", "must not exceed high"),
        ("[teacher]\nlow = [2, 3]\nhigh = 1", "no cell is valid"),
        ("[teacher]\nlow = []\nhigh = 1", "empty list"),
        ("[teacher]\nlow = [1, 1.0]\nhigh = 1", "more than once"),
        ("runs = -5\n" + TEACHER, "runs must be at least 1"),
        ("runs = [5, 6]\n" + TEACHER, "runs cannot be an axis"),
        ("dim = 0\n" + TEACHER, "dim must be at least 1"),
        ('precision = "half"\n' + TEACHER, "unknown precision"),
        ("dim = 3\n" + TEACHER + "[start]\nvalues = [1, 2]", "start has 2, dim has 3"),
        (TEACHER + "[target]\nvalues = [1, nan]", "NaN"),
        (TEACHER + "[rates]\nrates = [0.1]", "too short for 100 steps"),
        ("runs = 1e12\n" + TEACHER, r"about [\d,.]+ GB.*lower runs"),
        (f"seed = {list(range(999))}\nsteps = {list(range(999))}\n" + TEACHER, "998,001 cells"),
        (TEACHER + '[student]\nloss = "huber"\ndelta = 1', "belongs with its loss"),
        (TEACHER + "[start]\nscale = [1, 1e39]", r"\[start\].*range of float32"),
        ("[teacher]\nlow = 1e-50\nhigh = 1", "teacher.low is 1e-50, outside the range"),
        ('keep = "some"\n' + TEACHER, "unknown keep"),
        ("tol = { log = [0, 1], count = 3 }\n" + TEACHER, "each end of tol must be positive"),
        ("tol = { log = [1, 2] }\n" + TEACHER, r"reads { log = \[first, last\], count = n }"),
        ("tol = { log = [1, 2], count = 1e12 }\n" + TEACHER, "at most 100,?000"),
        ('tie = ["tol", "dims"]\ntol = [1, 2]\ndim = [1]\n' + TEACHER, "did you mean 'dim'"),
        ('tie = ["tol", "dim"]\ntol = [1, 2]\ndim = [1]\n' + TEACHER, "tol has 2, dim has 1"),
        ('tie = "tol"\n' + TEACHER, "two or more keys"),
        ("runs = \n", "not valid TOML.*line 1"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_config_is_refused_by_cause(plan_of, text, cause):
    with pytest.raises(ValueError, match=cause):
        plan_of(text, mine_py="def pair(p, y): return p, y\nclass Plain: pass", broken_py="def f(")


def test_every_teacher_example_set_and_solver_has_a_name_in_configs(plan_of):
    plan = plan_of("""
        [[teacher]]
        kind = "Rate-Estimating"
        low = 0.1
        high = 0.5
        loss = { kind = "huber", delta = 2 }
        noise = 0.01
        [[teacher]]
        kind = "mean_square"
        law = { kind = "two_point", low = 0.1, high = 0.5, p_high = 0.25 }
        examples = { kind = "ball", radius = 3 }
        [[teacher]]
        kind = "fixed_scale"
        gamma = -1
        labels = "Either"
        [[teacher]]
        low = 0.1
        high = [0.5, 0.6]
        solver = { kind = "gradient", steps = 9, optimiser = { kind = "sgd", learning_rate = 0.1 } }
        [student]
        noise = 0.02
        [rates]
        low = 0.1
        high = 0.5
    """)
    estimating, mean_square, fixed, first, second = (cell.teacher for cell in plan.cells)
    assert estimating == ft.teachers.RateEstimating(0.1, 0.5, loss=ft.losses.Huber(2), noise=0.01)
    assert mean_square == ft.teachers.MeanSquare(
        ft.rates.TwoPoint(0.1, 0.5, 0.25), ft.examples.Ball(3)
    )
    assert fixed == ft.teachers.FixedScale(-1, "either")
    assert (first.solver.steps, first.loss, plan.cells[0].student.noise) == (9, None, 0.02)
    assert first.solver.optimiser is second.solver.optimiser, "or each cell would compile anew"
    assert "loss" not in plan.config["teacher"][3], "it believes the true loss, not the default one"


@pytest.mark.parametrize("depth", [60, 3000])
@pytest.mark.parametrize(
    "nested",
    [
        lambda n: "tol = " + "[" * n + "]" * n,
        lambda n: "teacher = " + "{ low = " * n + "1" + " }" * n,
        lambda n: "teacher" + ".low" * n + " = 1",
        lambda n: "[teacher" + ".examples" * n + "]",
    ],
    ids=["lists", "tables", "keys", "header"],
)
def test_a_file_that_is_nested_too_deep_is_refused(plan_of, nested, depth):
    with pytest.raises(ValueError, match=r"config\.toml has tables or lists nested more than"):
        plan_of(nested(depth))


def test_a_dict_that_is_nested_too_deep_or_contains_itself_is_refused():
    deep = functools.reduce(lambda inner, _: {"low": (inner,)}, range(3000), 1)
    table, twice, array = {}, [], np.empty(1, object)
    table["examples"], twice[:], array[0] = table, [twice, twice], array
    for teacher in (deep, table, twice, array):
        with pytest.raises(ValueError, match="more than 50 deep, or contains itself"):
            ft.sweep({"teacher": teacher})


WITH_OPTIONS = """
import numpy as np
import fuzzy_teach_jax as ft

def loss(prediction, label, power=2, **options):
    assert options.keys() == {"delta", "Shift"}
    return options["delta"] * (prediction - label) ** power + options["Shift"]

def wrapped(*arguments, **options):
    return loss(*arguments, **options)

class Halved(ft.rates.Uniform):
    def __init__(self, **ends):
        super().__init__(ends["low"] / 2, ends["high"] / 2)

def rows(**options):
    return np.eye(options["size"]), np.arange(options["size"]) + 0.5
"""


@pytest.mark.parametrize("name", ["loss", "wrapped"])
def test_a_loss_with_options_gets_the_keys_of_its_table(plan_of, name):
    table = f'Kind = "mine.py:{name}"\nname = "mine"\ndelta = [3, 5]\nShift = 1\npower = 4'
    plan = plan_of(f"{TEACHER}[student.loss]\n{table}", mine_py=WITH_OPTIONS)
    assert [cell.student.loss(2.0, 0.0) for cell in plan.cells] == [49, 81]


def test_other_parts_with_options_get_their_keys_too(plan_of):
    rates = '[rates]\nkind = "mine.py:Halved"\nlow = 0.2\nhigh = 0.8\n'
    data = '[data]\nkind = "mine.py:rows"\nsize = 7\ntest = 0\n[target]\nkind = "normal"'
    (cell,) = plan_of(TEACHER + rates + data, mine_py=WITH_OPTIONS).cells
    assert (cell.setting.rates.span, cell.dim) == ((0.1, 0.4), 7)
