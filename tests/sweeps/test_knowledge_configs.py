"""Schedules, and teachers who know more or less, as configs write them."""

import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import RHO

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.sweeps.plan import make_plan

SMALL = {"runs": 8, "dim": 2, "steps": 6, "tol": 0}
BELIEF = {"low": 0.1, "high": 0.5}
SCHEDULED = """
runs = 8
dim = 2
steps = 6
tol = 0
precision = "float64"
rates = { kind = "schedule", rates = "worst" }
[teacher]
teacher = { low = 0.1, high = 0.5 }
schedule = [
    { kind = "cosine", steps = [6, 12] },
    { kind = "Warm-up", steps = 3, start = 0.1 },
    { kind = "step decay", every = 2 },
    { kind = "exponential_decay", init_value = 1.0, transition_steps = 2, decay_rate = 0.5 },
    "mine.py:halving",
]
"""


def cells(config):
    return make_plan(config).cells


@pytest.mark.slow
def test_the_rates_follow_the_teacher_s_schedule_of_any_kind(tmp_path):
    (tmp_path / "mine.py").write_text("def halving(t):\n    return 0.5**t\n")
    (tmp_path / "config.toml").write_text(SCHEDULED)
    results = ft.sweep(tmp_path / "config.toml")
    assert results.sizes["teacher_schedule"] == 6
    assert_allclose(results.final_distance / results.initial_distance, RHO**6, rtol=1e-9)
    assert_allclose(results.rho, RHO)


@pytest.mark.slow
def test_an_optax_schedule_in_a_dict_and_an_oracle():
    rates = {"schedule": optax.cosine_decay_schedule(0.3, 10)}
    results = ft.sweep(SMALL | {"tol": 1e-4, "teacher": "oracle", "rates": rates})
    assert_array_equal(results.steps_to_tol, 1)


def test_parts_inside_parts_are_built_and_can_be_axes():
    inner = [{"kind": "uniform"}, {"kind": "markov", "correlation": [0.5, 0.9]}]
    teacher = BELIEF | {"observation": {"noise": 0.1}}
    found = cells(SMALL | {"teacher": teacher, "rates": {"kind": "per_run", "rates": inner}})
    assert [repr(cell.rates.rates) for cell in found] == [
        "Uniform(low=0.1, high=0.5)",
        "Markov(low=0.1, high=0.5, correlation=0.5)",
        "Markov(low=0.1, high=0.5, correlation=0.9)",
    ]
    assert repr(found[0].teacher.observation) == "Weights(noise=0.1)"


class Staged(ft.rates.Rates):
    rate: float

    def __init__(self, schedule):
        self.rate = {"slow": 0.1, "cosine": 0.2}[schedule]

    def draw(self, state, t, noise, outcome):
        return self.rate, state


def cosine(prediction, label):
    return (prediction - label) ** 2


def test_a_user_s_own_words_keep_their_meaning():
    rates = {"kind": Staged, "schedule": ["slow", "cosine"]}
    found = cells(SMALL | {"teacher": BELIEF, "rates": rates})
    assert [cell.rates.rate for cell in found] == [0.1, 0.2]
    plan = make_plan(SMALL | {"teacher": BELIEF, "student": {"loss": [cosine, "huber"]}})
    assert plan.axes[0].labels == ["cosine", "huber"]


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"rates": 0.1}, 'use { kind = "constant", rate = 0.1 }'),
        ({"rates": "cosine"}, 'use kind = "schedule"'),
        ({"rates": optax.constant_schedule(0.1)}, 'use kind = "schedule"'),
        ({"rates": ft.rates.Cosine(9)}, 'use kind = "schedule"'),
        ({"rates": {"kind": "per_run", "low": 0.1}}, "rates = { low = 0.1, high = 0.5 }"),
        ({"teacher": "oracle", "rates": BELIEF | {"kind": "worst"}}, "picks the rate after"),
        ({"teacher": {"teacher": BELIEF, "schedule": {"steps": 9}}}, "uniform needs low and high"),
        ({"teacher": BELIEF | {"kind": "examining", "noise": 1}, "dim": 5000}, "at most 4,096"),
    ],
)
def test_slips_are_refused_before_anything_runs(config, cause):
    with pytest.raises(ValueError, match=cause):
        make_plan(SMALL | {"teacher": BELIEF} | config)


def test_a_lowest_rate_of_zero_is_swept_with_a_warning(caplog):
    results = ft.sweep(SMALL | {"teacher": {"low": [0, 0.1], "high": 0.5}})
    assert_allclose(results.rho, [1, RHO])
    assert np.all(results.final_distance < results.initial_distance)
    assert caplog.text.count("nothing is guaranteed") == 1
    assert ["rate_zero" in one for one in ft.reports.summary(results)["conditions"]] == [
        True,
        False,
    ]
