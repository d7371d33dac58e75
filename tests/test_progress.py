"""What the command says while a sweep runs. The clock is the test's own."""

import io
from threading import Event

import jax
import jax.numpy as jnp
import pytest
from rich.console import Console

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.cli import progress
from fuzzy_teach_jax.core import activity
from fuzzy_teach_jax.core.printing import duration


@pytest.fixture
def clock():
    return [0.0]


@pytest.fixture
def status(clock):
    with activity.Watch(clock=lambda: clock[0]) as watch:
        yield progress.SweepStatus(watch)


def test_the_time_left_counts_neither_compiling_nor_runs_saved_earlier(status, clock, capsys):
    def slow_to_compile(x):
        clock[0] += 500
        said.append((status.doing, status.details))
        return x

    said = []
    clock[0] += 70  # planning
    status.tell(600, 1000)
    assert "Resuming: 600 of 1,000 runs" in capsys.readouterr().err
    clock[0] += 30
    assert status.doing == "Starting"
    jax.jit(slow_to_compile).trace(1.0)
    assert said == [("Compiling", "60% of 1,000 runs")]
    clock[0] += 4
    status.tell(700, 1000)
    assert status.doing == "Running"
    assert status.details == "70% of 1,000 runs, about 12 s of running left"
    status.tell(1000, 1000)
    assert status.doing == "Saving"


def test_the_time_left_follows_the_recent_pace(status, clock):
    status.tell(0, 100)
    for seconds in [1] * 50 + [30] * 4:
        clock[0] += seconds
        status.tell(status.saved + 1, 100)
    assert status.seconds_per_run == 30


def test_a_worker_that_is_lost_while_compiling_does_not_stop_the_clock(status):
    status.tell(0, 10)
    activity.relay("lost", activity.COMPILING)
    assert status.doing == "Compiling"
    status.tell(1, 10)
    assert status.doing == "Running"


@pytest.mark.slow
def test_a_survey_is_announced():
    def unseen(prediction, label):
        return jnp.sqrt(1.0625 + (prediction - label) ** 2)

    teacher, student = ft.teachers.Minimax(0.1, 0.5), ft.students.SGD(unseen)
    with activity.Watch((seen := []).append):
        teacher.prepared_for(student, jnp.dtype("float32"), 10**6)
    assert {activity.SURVEYING, activity.COMPILING} < set(seen)
    assert seen[-1] == activity.RUNNING


@pytest.mark.parametrize("is_terminal", [True, False])
def test_the_status_is_shown_while_no_chunk_arrives(is_terminal, monkeypatch):
    class Stream(io.StringIO):
        def write(self, text):
            if "Surveying" in text and "25% of 8 runs" in text:
                shown.set()
            return super().write(text)

    shown, stream = Event(), Stream()
    console = Console(file=stream, force_terminal=is_terminal, width=100, _environ={})
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setattr(progress, "Console", lambda **_: console)
    monkeypatch.setattr(progress, "_FIRST_LINE", 0.01)
    with progress.of_sweep() as status, activity.surveying():
        status.tell(2, 8)
        assert shown.wait(60)
    assert ("\x1b" in stream.getvalue()) == is_terminal


def test_a_duration_has_two_digits():
    seconds = (0, 2.34, 9.97, 89, 150, 7000, 1e6, 1e9)
    words = "0.1 s, 2.3 s, 10 s, 89 s, 2.5 min, 1.9 h, 12 days, 12,000 days"
    assert ", ".join(map(duration, seconds)) == words
