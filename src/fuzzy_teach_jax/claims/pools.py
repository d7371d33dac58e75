"""Teaching from rows, and teaching a classroom."""

from collections.abc import Iterator
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

import fuzzy_teach_jax as ft

from .claim import Claim
from .setup import DIM, EARLY, EXACT, HIGH, LOW, RUNS, at_the_ends, factors, teach

claim, squared = Claim.worst_of, ft.losses.squared

_ROWS = np.random.default_rng(3).standard_normal((16, DIM))
_UNITS = _ROWS / np.linalg.norm(_ROWS, axis=1, keepdims=True)
_TARGET = np.array([1.0, 0, -1, 2])


def _errors(examples: ft.examples.ExampleSet) -> tuple[Any, Float[np.ndarray, "runs early+1 d"]]:
    runs = teach(ft.teachers.Minimax(LOW, HIGH, examples), squared, at_the_ends(), target=_TARGET)
    return runs, runs.weights[:, : EARLY + 1] - _TARGET


def _factor_at(cosine_squared: np.ndarray) -> np.ndarray:
    return np.sqrt(1 - (1 - ft.theory.rho(LOW, HIGH) ** 2) * cosine_squared)


def pool() -> Iterator[Claim]:
    runs, delta = _errors(ft.examples.Pool(_ROWS, _ROWS @ _TARGET))
    delta = delta[:, :-1, None]
    steps = np.sum(delta * _ROWS, axis=-1, keepdims=True) * _ROWS
    worst = np.maximum(*(np.linalg.norm(delta - end * steps, axis=-1) for end in (LOW, HIGH)))
    least = worst.min(axis=-1) / runs.distance[:, :EARLY]
    statement = "the row shown has the least worst factor of all the rows"
    yield claim("pool", statement, least, runs.factor[:, :EARLY], EXACT)


def rescaled_pool() -> Iterator[Claim]:
    runs, delta = _errors(ft.examples.RescaledPool(_ROWS))
    best = np.max((delta[:, :-1] @ _UNITS.T) ** 2, axis=-1) / runs.distance[:, :EARLY] ** 2
    statement = "a rescaled row gives √(1 − (1 − ρ²)cos²θ), at the least angle θ to δ"
    yield claim("pool", statement, _factor_at(best), factors(runs), EXACT)


def span() -> Iterator[Claim]:
    _, delta = _errors(ft.examples.Span(_ROWS[:2]))
    inside = np.linalg.norm(delta @ np.linalg.qr(_ROWS[:2].T).Q, axis=-1)
    statement = "in the span of the rows, δ's projection shrinks by ρ"
    yield claim("pool", statement, ft.theory.rho(LOW, HIGH), inside[:, 1:] / inside[:, :-1], EXACT)


def label_synthesis() -> Iterator[Claim]:
    runs, delta = _errors(ft.examples.LabelSynthesis(_ROWS))
    along = np.sum(delta[:, :-1] * _UNITS[runs.row[:, :EARLY]], axis=-1) / runs.distance[:, :EARLY]
    statement = "a chosen label gives √(1 − (1 − ρ²)cos²θ) on a random row"
    yield claim("pool", statement, _factor_at(along**2), factors(runs), EXACT)


def _class_distances(kind: Any, students: int) -> Float[np.ndarray, "runs students steps+1"]:
    """Each student has its own interval within [L, U], and the worst rates in it."""
    low, high = jnp.linspace(LOW, 0.3, students), jnp.linspace(0.3, HIGH, students)
    parts = kind(low, high), ft.students.SGD(squared), ft.rates.Worst(low, high)
    w0 = np.random.default_rng(4).standard_normal((RUNS, students, DIM))
    return np.asarray(ft.teach_classroom(*parts, w0, _TARGET, steps=16).distance)


def classroom() -> Iterator[Claim]:
    for students, size in ((DIM - 1, "N < d"), (3 * DIM, "N > d")):
        distance = _class_distances(ft.teachers.Classroom, students)
        total = np.sum(distance**2, axis=1)
        bound = ft.theory.classroom_factor(LOW, HIGH, students, DIM)
        statement = f"the top eigenvector shrinks Σ‖δᵢ‖² by 1 − (1 − ρ²)/min(N, d), for {size}"
        yield claim("classroom", statement, bound, total[:, 1:] / total[:, :-1], EXACT, "≤")
    steps = distance[..., 1:] / distance[..., :-1]
    yield claim("classroom", "… and no student is ever harmed", 1, steps, EXACT, "≤")


def blind_classroom() -> Iterator[Claim]:
    distance = _class_distances(ft.teachers.BlindClassroom, 3 * DIM)
    rounds = distance[..., DIM:] / distance[..., :-DIM]
    statement = "showing the axes in turn shrinks every student by ρ each d steps"
    yield claim("classroom", statement, ft.theory.rho(LOW, HIGH), rounds, EXACT, "≤")


EXPERIMENTS = (pool, rescaled_pool, span, label_synthesis, classroom, blind_classroom)
