"""What it is worth to know the rate, to know a schedule, and to see w."""

from collections.abc import Iterator

import numpy as np

import fuzzy_teach_jax as ft

from .claim import Claim
from .setup import EARLY, EXACT, HIGH, LOW, STEPS, anywhere, at_the_ends, minimax, teach

claim, losses, theory = Claim.worst_of, ft.losses, ft.theory


def oracle() -> Iterator[Claim]:
    runs = teach(ft.teachers.Oracle(), losses.squared, anywhere(), tol=EXACT)
    statement = "an oracle who knows each ηₜ needs one example"
    yield claim("the oracle", statement, 1, runs.steps_to_tol, 0)


def known_schedule() -> Iterator[Claim]:
    teacher = ft.teachers.Scheduled(minimax(), ft.rates.Cosine(steps=EARLY))
    cosine = (1 + np.cos(np.pi * np.minimum(np.arange(STEPS) / EARLY, 1))) / 2
    runs = teach(teacher, losses.squared, cosine * at_the_ends())
    left = runs.distance[:, EARLY] / runs.initial_distance
    statement = "with rates in cₜ·[L, U] for a known cosine cₜ, T = 8 steps leave ρᵀ"
    yield claim("schedules", statement, theory.rho(LOW, HIGH) ** EARLY, left, EXACT)


def exams() -> Iterator[Claim]:
    # In the full dimension, since on a line one question is a whole exam.
    blind = teach(ft.teachers.Examining(LOW, HIGH), losses.squared, anywhere(), reduce=False)
    seeing = teach(minimax(), losses.squared, anywhere())
    statement = "with exact answers ⟨w, x⟩, the weights are those under a teacher who sees w"
    yield claim("exams", statement, seeing.weights, blind.weights, EXACT)


EXPERIMENTS = (oracle, known_schedule, exams)
