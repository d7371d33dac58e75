"""Teaching f(w, x) = W·x with several outputs and the squared loss, where Δ = W − W*."""

from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

import fuzzy_teach_jax as ft

from .claim import Claim
from .setup import DIM, EARLY, EXACT, HIGH, LOW, RUNS, at_the_ends

claim = Claim.worst_of

_OUTPUTS = 3
_ROWS = np.random.default_rng(5).standard_normal((16, DIM))

Matrices = Float[np.ndarray, "runs early outputs d"]


def _teach(examples: ft.examples.ExampleSet) -> tuple[Any, Matrices, Matrices]:
    """The full record, and W and Δ before each step."""
    model = ft.models.Linear(DIM, _OUTPUTS)
    w0, target = np.random.default_rng(6).standard_normal((2, RUNS, model.size))
    teacher = ft.teachers.Minimax(LOW, HIGH, examples)
    parts = teacher, ft.students.SGD(ft.losses.squared, model=model), ft.rates.Given(at_the_ends())
    runs = jax.tree.map(np.asarray, ft.simulate(*parts, w0, target, steps=EARLY, record="full"))
    w = runs.weights[:, :-1]
    return runs, *(one.reshape(RUNS, EARLY, _OUTPUTS, DIM) for one in (w, w - target[:, None]))


def singular_values() -> Iterator[Claim]:
    rho = ft.theory.rho(LOW, HIGH)
    for size in (1, 2, _OUTPUTS):
        runs, _, delta = _teach(ft.examples.Batch(ft.examples.Ball(), size))
        squares = np.linalg.svd(delta, compute_uv=False) ** 2
        left = 1 - (1 - rho**2) * squares[..., :size].sum(axis=-1) / squares.sum(axis=-1)
        measured = (runs.distance[:, 1:] / runs.distance[:, :-1]) ** 2
        statement = f"a batch of {size} leaves ‖Δ‖² − (1 − ρ²)·Σσⱼ², over the {size} largest σⱼ"
        yield claim("several outputs", statement, left, measured, EXACT)
    statement = "… so a batch as large as the rank of Δ reaches ρ"
    yield claim("several outputs", statement, rho, np.sqrt(measured), EXACT)


def labels() -> Iterator[Claim]:
    runs, w, delta = _teach(ft.examples.LabelSynthesis(_ROWS))
    x, best = _ROWS[runs.row], ft.theory.best_gain(LOW, HIGH)
    outputs, errors = (np.einsum("rtkd,rtd->rtk", matrix, x) for matrix in (w, delta))
    squares = np.sum(x * x, axis=-1, keepdims=True)
    statement = "the best label of a row is y = Wx − q*·Δx/‖x‖²"
    yield claim("several outputs", statement, outputs - best * errors / squares, runs.y, EXACT)
    removed = (1 - ft.theory.rho(LOW, HIGH) ** 2) * np.sum(errors**2 / squares, axis=-1)
    before, after = runs.distance[:, :-1] ** 2, runs.distance[:, 1:] ** 2
    statement = "… and it leaves ‖Δ‖² − (1 − ρ²)·‖Δx‖²/‖x‖²"
    yield claim("several outputs", statement, 1 - removed / before, after / before, EXACT)


EXPERIMENTS = (singular_values, labels)
