"""The one set-up that the teaching experiments share, so that they share their compiled code."""

from typing import Any

import jax
import numpy as np
from jaxtyping import ArrayLike, Float

import fuzzy_teach_jax as ft

LOW, HIGH = 0.1, 0.5
RUNS, STEPS, DIM = 64, 64, 4
EARLY = 8
"""Factors are measured over this many steps, while the distance is far above rounding."""
EXACT = 1e-9
"""The tolerance of a claim that is exact but for rounding."""

Table = Float[np.ndarray, "runs steps"]


def teach(
    teacher: ft.teachers.Teacher,
    loss: Any,
    rates: ArrayLike,
    w0: Any = None,
    target: Any = None,
    *,
    activation: str | None = None,
    tol: float = 0.0,
    reduce: bool = True,
) -> Any:
    """The full record as NumPy arrays, from random starts unless some are given.

    `rates` broadcasts to (RUNS, STEPS). Given vectors are padded with zeros to DIM.
    """
    drawn = np.random.default_rng(0).standard_normal((2, RUNS, DIM))
    start, goal = (
        default if given is None else np.pad(given, (0, DIM - np.size(given))) + 0 * default
        for given, default in ((w0, drawn[0]), (target, drawn[1] / DIM**0.5))
    )
    process = ft.rates.Given(np.broadcast_to(np.asarray(rates, float), (RUNS, STEPS)))
    student = ft.students.SGD(loss, activation)
    parts = teacher, student, process, start, goal
    runs = ft.simulate(*parts, steps=STEPS, tol=tol, record="full", reduce=reduce)
    return jax.tree.map(np.asarray, runs)


def minimax(**ray: Any) -> ft.teachers.Minimax:
    return ft.teachers.Minimax(LOW, HIGH, ft.examples.Ray(**ray))


def at_the_ends() -> Table:
    """L or U at random, which is as bad as rates can be."""
    return np.random.default_rng(1).choice([LOW, HIGH], (RUNS, STEPS))


def anywhere() -> Table:
    """Rates all over [L, U]; the first run always has L and the second U."""
    rates = np.random.default_rng(2).uniform(LOW, HIGH, (RUNS, STEPS))
    rates[:2] = [[LOW], [HIGH]]
    return rates


def each_fixed() -> Float[np.ndarray, "runs 1"]:
    """A fixed rate for each run, from L to U."""
    return np.linspace(LOW, HIGH, RUNS)[:, None]


def factors(runs: Any) -> Float[np.ndarray, "runs early"]:
    """‖δ⁺‖/‖δ‖ at each of the first steps, and 0 once a lucky run has all but arrived."""
    before, after = runs.distance[:, :EARLY], runs.distance[:, 1 : EARLY + 1]
    return after / np.where(before < 1e-6, np.inf, before)


def share(runs: Any, status: ft.Status) -> float:
    return float(np.mean(runs.status == status))


def lengths(runs: Any) -> Table:
    return np.linalg.norm(runs.x, axis=-1)
