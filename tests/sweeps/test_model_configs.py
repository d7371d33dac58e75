"""Configs with models and mini-batches give what the same calls in Python give."""

import json
import runpy
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from typer.testing import CliRunner

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.cli import app
from fuzzy_teach_jax.engine.draws import Stream
from fuzzy_teach_jax.sweeps.plan import make_plan

EXAMPLES = Path(__file__).parents[2] / "examples"
Y = np.arange(45.0) % 3
X = np.random.default_rng(0).standard_normal((45, 4)) + np.eye(4)[Y.astype(int)]
INTERVAL = {"low": 0.2, "high": 0.8}
SOFTMAX = {"loss": "cross_entropy", "weight_decay": 0.1, "model": "linear"}
BASE = {"runs": 3, "steps": 4, "data": (X, Y), "student": SOFTMAX, "teacher": INTERVAL}
UNFITTED = BASE | {"target": "init"}
MY_MODELS = """
import jax.numpy as jnp
import fuzzy_teach_jax as ft

like = {"gain": jnp.zeros(()), "W": jnp.zeros((3, 4))}

def apply(params, x):
    return jnp.exp(params["gain"]) * (params["W"] @ x)

def low_rank(features, outputs, rank=1):
    like = jnp.zeros((outputs, rank)), jnp.zeros((rank, features))
    return ft.models.Function(lambda p, x: p[0] @ (p[1] @ x), like)
"""


def points(cell):
    """The starts and the targets of all of a cell's runs."""
    shape = (cell.students, cell.dim) if cell.students else (cell.dim,)
    asked = (cell.start, Stream.STARTS, shape), (cell.target, Stream.TARGETS, shape[-1:])
    return [
        np.asarray(law.rows(cell.seed, stream, range(cell.runs), shape, cell.dtype))
        for law, stream, shape in asked
    ]


def with_model(model, **student):
    return UNFITTED | {"student": SOFTMAX | {"model": model} | student}


@pytest.mark.slow
def test_the_command_teaches_many_classes_as_the_same_calls_in_python_do(config_of, tmp_path):
    names = np.array(["ash", "elm", "oak"])[Y.astype(int)]
    table = pd.DataFrame(X, columns=list("abcd")).assign(tree=names)
    text = """
        runs = 5
        steps = 6
        tie = ["student.model", "teacher.examples"]
        data = { file = "trees.csv", label = "tree", test = 0.2 }
        start = { kind = "near_target", scale = 0.3 }
        record = { test_loss = true, accuracy = true, rows = true }
        teacher = { low = 0.2, high = 0.8, examples = ["pool", { size = 3 }] }
        [student]
        loss = "cross_entropy"
        weight_decay = 0.05
        model = [{ intercept = true }, { hidden = 3 }]
    """
    config = config_of(text, trees_csv=table.to_csv(index=False))
    command = ["run", str(config), "--out", str(tmp_path), "--chunk-runs", "3"]
    printed = CliRunner().invoke(app, command, catch_exceptions=False).stdout
    assert "A step is one mini-batch" in printed
    assert pd.read_csv(tmp_path / "summary.csv")["batch_size"].tolist() == [1, 3]

    results, cells = ft.sweeps.load(tmp_path), make_plan(config).cells
    (x, y), test = ft.data.split(X, Y, test=0.2)
    pool = ft.examples.Pool(x, y)
    measures = {"test_loss": ft.measures.MeanLoss(*test), "accuracy": ft.measures.Accuracy(*test)}
    for i, model in enumerate([ft.models.Linear(4, 3, intercept=True), ft.models.MLP([4, 3, 3])]):
        student = ft.students.SGD(ft.losses.cross_entropy, weight_decay=0.05, model=model)
        target = ft.data.fit(student, x, y)
        examples, size = [(pool, 1), (ft.examples.Batch(pool, 3), 3)][i]
        parts = ft.teachers.Minimax(0.2, 0.8, examples), student, ft.rates.Uniform(0.2, 0.8)
        runs = ft.simulate(*parts, points(cells[i])[0], target, steps=6, measures=measures)
        cell = results.isel(student_model=i)
        assert_array_equal(cell["row"][..., :size], runs.row.reshape(5, 6, size))
        assert (cell["row"][..., size:] == -1).all()
        assert_allclose(cell["final_distance"], runs.final_distance, rtol=1e-4)
        for name, curves in runs.measures.items():
            assert_allclose(cell[name], curves.mean(axis=0), rtol=1e-4)
    assert "already holds" in CliRunner().invoke(app, command).stdout


@pytest.mark.slow
def test_a_sweep_over_batch_sizes_is_the_same_calls_in_python():
    teacher = {"kind": "random", "examples": {"size": [2, 5]}}
    config = BASE | {"teacher": teacher, "rates": INTERVAL, "start": {"scale": 0}}
    results = ft.sweep(config)
    model = ft.models.Linear(4, 3)
    student = ft.students.SGD(ft.losses.cross_entropy, weight_decay=0.1, model=model)
    ends = np.zeros(12), ft.data.fit(student, X, Y)
    for size in (2, 5):
        random = ft.teachers.Random(ft.examples.Batch(ft.examples.Pool(X, Y), size))
        runs = ft.simulate(random, student, ft.rates.Uniform(0.2, 0.8), *ends, runs=3, steps=4)
        cell = results.sel(teacher_examples_size=size)
        assert_allclose(cell["final_distance"], runs.final_distance, rtol=1e-5)
        assert cell["batch_size"] == size
    ft.reports.plot_convergence(results, axes := Figure().subplots())
    assert axes.get_xlabel() == "mini-batches shown"


def test_with_no_data_a_full_batch_reaches_the_linear_law():
    """Once the batch is as large as the rank of W − W*, the worst rates leave ρ = 0.6 a step."""
    teacher = INTERVAL | {"examples": {"size": 2, "examples": {"kind": "ball", "radius": 10}}}
    student = {"model": {"features": 3, "outputs": 2}}
    results = ft.sweep(
        {"runs": 4, "steps": 3, "teacher": teacher, "student": student, "rates": "worst"}
    )
    assert_allclose(results["final_distance"] / results["initial_distance"], 0.6**3, rtol=1e-4)


def test_a_batch_of_rows_has_no_rho():
    config = {"data": "clouds", "teacher": INTERVAL | {"examples": {"size": 2}}}
    assert np.isnan(make_plan(config).cells[0].facts()["rho"])


@pytest.mark.slow
def test_an_own_function_teaches_as_in_python_and_an_edit_is_noticed(tmp_path):
    like, gain = {"W": jnp.ones((3, 4))}, [2.0]

    def apply(params, x):
        return gain[0] * (params["W"] @ x)

    config = with_model({"apply": apply, "like": like})
    results = ft.sweep(config, tmp_path)
    model = ft.models.Function(apply, like)
    student = ft.students.SGD(ft.losses.cross_entropy, weight_decay=0.1, model=model)
    parts = ft.teachers.Minimax(0.2, 0.8, ft.examples.Pool(X, Y)), student
    ends = points(make_plan(config).cells[0])
    runs = ft.simulate(*parts, ft.rates.Uniform(0.2, 0.8), *ends, steps=4)
    assert_allclose(results["final_distance"], runs.final_distance, rtol=1e-5)

    like["W"] = jnp.zeros((3, 4))  # only its shapes count
    assert_array_equal(ft.sweep(config, tmp_path)["final_distance"], results["final_distance"])
    gain[0] = 3.0
    with pytest.raises(ValueError, match="has changed"):
        ft.sweep(config, tmp_path)


def test_models_in_a_file_get_their_sizes_from_the_data(plan_of):
    plan = plan_of(
        """
        data = { file = "rows.csv", classes = false }
        teacher = { low = 0.1, high = 0.2 }
        target = "init"
        [student]
        loss = "cross_entropy"
        model = [
            { kind = "my.py:low_rank", rank = [1, 2] },
            { kind = "function", apply = "my.py:apply", like = "my.py:like" },
        ]
        """,
        my_py=MY_MODELS,
        rows_csv=pd.DataFrame(X, columns=list("abcd")).assign(label=Y).to_csv(index=False),
    )
    assert [cell.dim for cell in plan.cells] == [7, 14, 13]
    assert plan.sources == {"my.py": MY_MODELS}


@pytest.mark.parametrize(
    ("model", "widths"),
    [
        ({"hidden": 5}, [(4, 5, 3)]),
        ({"hidden": [5, 2]}, [(4, 5, 2, 3)]),
        ({"hidden": [[5], [2]], "outputs": 7}, [(4, 5, 7), (4, 2, 7)]),
        ({"widths": [4, 2, 3]}, [(4, 2, 3)]),
        ({"kind": ["linear", "mlp"], "hidden": 6}, [(4, 3), (4, 6, 3)]),
        (ft.models.MLP([4, 9, 3]), [(4, 9, 3)]),
    ],
)
def test_the_ways_to_give_layers(model, widths):
    assert [cell.student.model.layout[0] for cell in make_plan(with_model(model)).cells] == widths


@pytest.mark.parametrize(
    ("y", "loss", "outputs"),
    [
        (X[:, 0], "squared", 1),
        (X[:, :2], "squared", 2),
        (np.sign(X[:, 0]), "logistic", 1),
        (np.sign(X[:, 0]), "cross_entropy", 2),
    ],
)
def test_the_outputs_follow_the_labels_and_the_loss(y, loss, outputs):
    (cell,) = make_plan(with_model("linear", loss=loss) | {"data": (X, y)}).cells
    assert cell.student.model.outputs == outputs
    assert_allclose(cell.teacher.examples.y, y > 0 if loss == "cross_entropy" else y, rtol=1e-6)


def test_each_data_set_on_an_axis_gives_the_model_its_own_size():
    plan = make_plan(UNFITTED | {"data": {"kind": "clouds", "rows": 10, "dim": [2, 5]}})
    assert [cell.dim for cell in plan.cells] == [4, 10]


def test_the_record_of_a_config_names_the_defaults_that_were_used():
    config = make_plan(with_model({"hidden": 2})).config
    assert config["student"]["model"]["activation"] == {"kind": "tanh"}
    assert config["start"] == {"kind": "init"}


@pytest.mark.slow
def test_starts_follow_the_model_s_init_and_do_not_depend_on_the_other_runs():
    config = with_model({"hidden": 9}) | {"runs": 200, "start": {"scale": 2}}
    (cell,) = make_plan(config).cells
    w0, target = points(cell)
    first, bias, second = w0[:, :36], w0[:, 36:45], w0[:, 45:72]
    assert stats.kstest(first.ravel(), stats.norm(scale=2 / 2).cdf).pvalue > 0.01
    assert stats.kstest(second.ravel(), stats.norm(scale=2 / 3).cdf).pvalue > 0.01
    assert not bias.any()
    assert abs(np.corrcoef(first.ravel(), target[:, :36].ravel())[0, 1]) < 0.05
    assert_array_equal(cell.start.rows(0, Stream.STARTS, range(7, 9), (75,), cell.dtype), w0[7:9])


def test_a_student_with_no_model_keeps_its_draws_beside_one_that_has_one():
    config = {"runs": 3, "data": "clouds", "teacher": INTERVAL, "target": "init"}
    beside = make_plan(config | {"student": {"model": ["none", "linear"]}}).cells[0]
    (alone,) = make_plan(config | {"target": "normal"}).cells
    assert_array_equal(points(beside), points(alone))


@pytest.mark.parametrize("students", [None, 2])
def test_starts_near_the_target_surround_each_run_s_own(students):
    start = {"kind": "near_target", "scale": 0.01}
    (cell,) = make_plan(UNFITTED | {"runs": 100, "start": start, "students": students}).cells
    w0, target = points(cell)
    offsets = w0 - (target[:, None] if students else target)
    assert stats.kstest(offsets.ravel(), stats.norm(scale=0.01).cdf).pvalue > 0.01
    assert len(np.unique(w0[..., 0])) == w0[..., 0].size


@pytest.mark.slow
def test_a_network_s_target_follows_its_own_seed_in_both_precisions():
    config = with_model({"hidden": 2}) | {"target": {"seed": [0, 1]}}
    cells = make_plan(config | {"precision": ["float64", "float32"]}).cells
    first, other, again, _ = (cell.target.values for cell in cells)
    assert_array_equal(first, again)
    assert_array_equal(first[0], ft.data.fit(cells[2].student, X, Y))
    assert np.abs(first - other).max() > 0.01


def test_a_user_s_own_names_keep_their_meaning_without_a_model():
    def cross_entropy(prediction, label, model=1.0, hidden=1.0):
        return model * hidden * (prediction - label) ** 2

    loss = {"kind": cross_entropy, "model": 2.0, "hidden": [1.0, 2.0]}
    plan = make_plan({"teacher": INTERVAL, "student": {"loss": loss}})
    assert json.dumps(plan.config["student"]["loss"]) == json.dumps(
        loss | {"kind": "cross_entropy"}
    )
    assert plan.shape == (2,)


def teaching(**teacher):
    return BASE | {"teacher": INTERVAL | teacher}


SIGNS = {"data": "clouds", "student": {"loss": "logistic"}}
REFUSED = [
    (BASE | {"student": {"loss": "cross_entropy"}}, r"\[student\] cross_entropy needs .* model"),
    (teaching(examples="ray"), r"\[teacher\] a Ray cannot teach this student"),
    (teaching(kind="imitation"), r"\[teacher\] Imitation needs a student with one score"),
    (teaching(kind="classroom") | {"students": 2}, r"\[teacher\] Classroom needs a student"),
    (teaching(examples="span"), r"\[teacher\] Span needs a student with one score"),
    (teaching(examples={"size": 46}), r"\[teacher.examples\] .*46"),
    (teaching(examples={"size": 2, "examples": {"size": 2}}), "cannot hold a Batch"),
    (teaching(examples={"size": 2, "radius": 1}), "belongs to what the batch holds"),
    (teaching(examples={"kind": "pool", "size": 2}), "'size' in .* for another kind"),
    (teaching(examples={"size": 2, "examples": "rescaled_pool"}) | SIGNS, "cannot choose a Batch"),
    ({"student": {"model": "linear"}}, r"linear needs features, or a \[data\] table"),
    (with_model("mlp"), r"\[student.model\] mlp needs hidden"),
    (with_model({"hidden": 0}), "each of hidden"),
    (with_model({"hidden": 2, "widths": [4, 2, 3]}), "either widths or hidden"),
    (with_model({"features": 5}), r"shape \(4,\), but the model .* takes \(5,\)"),
    (with_model({"outputs": 2}), "out of range: a model with 2 outputs"),
    (with_model("linear", intercept=True), "they belong to the model"),
    (BASE | {"student": {"geometry": "entropy", "model": "linear"}}, "'model' in .* another kind"),
    (with_model("linear", loss="squared"), "may be classes or numbers; set outputs = 3"),
    (with_model({"apply": "tanh", "like": "x"}), "apply names an object in a file"),
    (with_model(lambda params, x: x), 'kind = "function", with this as its apply'),
    (BASE | {"data": (X, Y + 1)}, 'set classes = "indices"'),
    (BASE | {"dim": 4}, "the model has 12, dim has 4; dim counts a model's weights"),
    (BASE | {"start": [1.0, 2.0]}, "the model has 12, start has 2"),
    (BASE | {"start": "near_target"}, "near_target needs scale"),
    (BASE | {"target": "near_target"}, "near_target"),
]


@pytest.mark.parametrize(("config", "message"), REFUSED, ids=[one[1][-30:] for one in REFUSED])
def test_what_makes_no_sense_is_refused_by_name_before_the_fit(config, message, monkeypatch):
    monkeypatch.setattr(ft.data, "fit", lambda *_, **__: pytest.fail("the target was fitted"))
    with pytest.raises(ValueError, match=message):
        make_plan(config)


@pytest.mark.slow
def test_the_example_s_best_single_rows_are_those_that_leave_the_least_alone():
    kind = runpy.run_path(EXAMPLES / "my_batches.py")["BestSingleRows"]
    w0, target = np.random.default_rng(1).standard_normal((2, 3, 4))
    config = teaching(examples={"size": 5, "examples": kind}) | {"steps": 1, "runs": 1}
    ends = {"start": w0.ravel(), "target": target.ravel()}
    student = {"loss": "cross_entropy", "model": "linear"}
    results = ft.sweep(config | ends | {"student": student, "record": {"rows": True}})

    errors = special.softmax(X @ w0.T, axis=1) - np.eye(3)[Y.astype(int)]
    gradients = errors[:, :, None] * X[:, None, :]
    left = [np.linalg.norm(w0 - rate * gradients - target, axis=(1, 2)) for rate in (0.2, 0.8)]
    assert_array_equal(results["row"][0, 0], np.argsort(np.maximum(*left))[:5])
