import jax
import numpy as np
import optax
import pytest
from IPython.core.formatters import DisplayFormatter

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.losses import squared
from fuzzy_teach_jax.students import SGD


def cauchy(prediction, label, width):
    return jax.numpy.log1p(((prediction - label) / width) ** 2)


class Cycle(ft.rates.Rates):
    rates: list
    period: int = 2

    def draw(self, state, t, noise, outcome):
        return self.rates[0], state


def shown(value):
    """What a notebook would show, by MIME type."""
    return DisplayFormatter().format(value)[0]


@pytest.mark.parametrize(
    ("part", "text"),
    [
        (ft.teachers.Minimax(0.1, 0.5), "Minimax(low=0.1, high=0.5)"),
        (
            ft.teachers.Omniscient(0.3, ft.examples.Ball(2, "either"), noise=0),
            "Omniscient(rate=0.3, examples=Ball(radius=2, labels='either'), noise=0)",
        ),
        (
            ft.teachers.MeanSquare(ft.rates.TwoPoint(1, 3)),
            "MeanSquare(low=1, high=3, mean=2, variance=1)",
        ),
        (ft.examples.Pool(np.eye(3, 2), np.ones(3)), "Pool(x=float64[3, 2], y=float64[3])"),
        (
            SGD(jax.tree_util.Partial(cauchy, width=3), "sigmoid", intercept=True),
            "SGD(loss=cauchy(width=3), activation=sigmoid, intercept=True)",
        ),
        (
            ft.students.Optax(squared, optax.scale(2)),
            "Optax(loss=Squared(), transform=GradientTransformation)",
        ),
        (ft.geometry.PNorm(1.5, 2), "PNorm(p=1.5, radius=2)"),
        (ft.geometry.Euclidean(2), "Euclidean(domain=Ball(radius=2))"),
        (ft.online.L1Adversary(256, 0.25), "L1Adversary(dim=256, margin=0.25)"),
        (Cycle([0.1, np.float32(0.2)]), "Cycle(rates=[0.1, 0.2])"),
    ],
)
def test_a_part_shows_the_call_that_makes_it(part, text):
    assert repr(part) == shown(part)["text/plain"] == text


def test_a_traced_part_can_be_printed(capsys):
    jax.eval_shape(lambda rate: print(ft.rates.Constant(rate)), 0.5)
    assert capsys.readouterr().out == "Constant(rate=float32[])\n"


@pytest.mark.slow
def test_a_notebook_shows_each_result_s_summary():
    parts = ft.teachers.Minimax(0.1, 0.5), SGD(squared), ft.rates.Constant(0.3)
    results = {
        "1 CONVERGED after a median of 1 steps": ft.simulate(*parts, [2.0], [1.0], tol=1e-4),
        "mistakes: 1;": ft.online.fit(ft.online.Perceptron(), [[1.0]], [1]),
        "forced: 4": ft.online.play(ft.online.Perceptron(), ft.online.L2Adversary(4, 0.5)),
        "A plan of 0 examples": ft.plan(SGD(squared), 0.1, [1.0], [1.0], ft.examples.Ray(), 0.1),
        "runs per cell  7": ft.sweeps.dry_run({"runs": 7, "teacher": parts[0]}, trial=False),
    }
    for words, result in results.items():
        assert words in shown(result)["text/plain"] == str(result)


def test_a_notebook_shows_a_sweep_s_table_and_figure():
    teachers = [{"name": "<b>", "low": 0.1, "high": 0.5}, {"name": "sure", "low": 0.5, "high": 0.5}]
    results = ft.sweep({"runs": 4, "teacher": teachers, "rates": "worst"})
    table = ft.reports.summary_table(results)
    assert table["ρ"].to_dict() == {"<b>": "0.667", "sure": "0"}
    assert "&lt;b&gt;" in shown(table)["text/html"]
    assert ft.reports.summary_table(results.isel(teacher=1))["median steps"].tolist() == ["1"]
    assert "image/png" in shown(ft.reports.convergence_figure(results))
