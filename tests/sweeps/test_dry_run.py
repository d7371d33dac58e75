"""The trial of a dry run. Where a time is checked, the passes report costs that the test sets."""

import jax.numpy as jnp
import pytest

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.sweeps import timing, workers

SMALL = {"dim": 2, "keep": "statistics", "teacher": {"low": 0.1, "high": 0.5}}


@pytest.fixture
def passes(monkeypatch):
    """A step of a run takes 1 µs, as does an entry of its start, and a program 5 s to compile."""
    found, compiled = [], set()

    def run(job, chunks, patience):
        cells = [job.groups[chunk.group].cells[chunk.cells[0]] for chunk in chunks]
        seconds = sum(
            1e-6 * chunk.size * (cell.steps + cell.dim)
            for chunk, cell in zip(chunks, cells, strict=True)
        )
        if seconds > patience:
            raise timing._TooSlowError
        new = {cell.steps for cell in cells} - compiled
        compiled.update(new)
        found.append(seconds)
        return {"compiling": 5.0 * len(new), "surveying": 0.0, "running": seconds}

    monkeypatch.setattr(timing, "_run", run)
    monkeypatch.setattr(timing, "_BUDGET", float("inf"))
    monkeypatch.setattr(workers, "local_slots", lambda: [None] * 2)
    return found


@pytest.mark.parametrize(
    ("runs", "steps", "tried", "is_shortened"),
    [(10**9, [20], 1, False), (1000, range(10, 50), 6, False), (1000, [10**6], 1, True)],
)
def test_a_short_trial_is_scaled_to_the_whole_sweep(passes, runs, steps, tried, is_shortened):
    estimate = ft.sweeps.dry_run(SMALL | {"runs": runs, "steps": steps})
    assert estimate.run_seconds == pytest.approx(1e-6 * runs * sum(n + 2 for n in steps))
    assert estimate.compile_seconds == 5 * len(steps)
    assert (estimate.programs_tried, estimate.is_shortened) == (tried, is_shortened)
    assert ("shorter runs" in str(estimate)) == is_shortened
    assert sum(passes) < 15


def test_a_trial_that_is_too_slow_is_stopped_and_run_with_fewer_steps(monkeypatch):
    monkeypatch.setattr(timing, "_PATIENCE", -1)
    assert ft.sweeps.dry_run(SMALL | {"runs": 4, "steps": 32}).is_shortened


def test_a_long_online_experiment_is_tried_with_fewer_rounds(monkeypatch):
    monkeypatch.setitem(timing._ONLINE, "regret", ("rounds", 64))
    estimate = ft.sweeps.dry_run({"experiment": "regret", "runs": 2, "dim": 2, "rounds": 10**6})
    assert estimate.is_shortened
    assert "(an estimate)" in next(line for line in str(estimate).split("\n") if "running" in line)


def test_the_trial_shows_an_error_that_only_running_brings_out():
    class Falling(ft.rates.Rates):
        def draw(self, state, t, noise, outcome):
            return jnp.asarray(0.15 - 0.1 * t, noise.dtype), state

    config = SMALL | {"runs": 4, "steps": 4, "rates": Falling}
    assert ft.sweeps.dry_run(config, trial=False).run_seconds is None
    with pytest.raises(ValueError, match=r"drew the rate -0\.05"):
        ft.sweeps.dry_run(config)
