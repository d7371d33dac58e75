"""Mistake bounds from above and from below, and the first research problem."""

from collections.abc import Iterator

import numpy as np

import fuzzy_teach_jax as ft

from .claim import Claim
from .setup import EXACT

claim = Claim.worst_of

_DIM = 256  # for every game, so that they share their compiled code
_MARGINS = np.array([1, 1 / 2, 1 / 4, 1 / 10])
_INVERSE_SQUARES = np.array([1, 4, 16, 100])


def _games(adversary: type[ft.online.Adversary]) -> list[list[ft.online.Game]]:
    """The perceptron's game at each margin, then Winnow's."""
    return [
        [ft.online.play(learner(margin), adversary(_DIM, margin)) for margin in _MARGINS]
        for learner in (lambda _: ft.online.Perceptron(), ft.online.Winnow)
    ]


def _of(games: list[list[ft.online.Game]], field: str) -> np.ndarray:
    return np.array([[getattr(game, field) for game in row] for row in games])


def in_l2() -> Iterator[Claim]:
    games = _games(ft.online.L2Adversary)
    mistakes, source = _of(games, "mistakes"), "Problem 1"
    statement = "a margin γ in ℓ2 can force ⌊1/γ²⌋ mistakes, on the perceptron and on Winnow"
    yield claim(source, statement, _INVERSE_SQUARES, mistakes, 0)
    statement = "… which is the perceptron's bound, so that bound is tight"
    yield claim(source, statement, _of(games, "bound")[0], mistakes[0], EXACT)


def in_l1() -> Iterator[Claim]:
    source = "Challenge 2"
    mistakes = _of(_games(ft.online.HadamardAdversary), "mistakes")
    yield claim(source, "a margin γ in ℓ1 can force ⌊1/γ²⌋ mistakes", _INVERSE_SQUARES, mistakes, 0)
    mistakes = _of(_games(ft.online.LogarithmicAdversary), "mistakes")
    yield claim(source, "… and ⌊log₂d⌋ + 1, at any margin", np.log2(_DIM) + 1, mistakes, 0)


def product() -> Iterator[Claim]:
    games, source = _games(ft.online.L1Adversary), "Research 1"
    mistakes = _of(games, "mistakes")
    statement = "at d = 256 and γ = 1/4 the product forces 6·5 mistakes, where those force 16 and 9"
    yield claim(source, statement, 6 * 5, mistakes[:, 2], 0)
    statement = "no construction takes Winnow past 2·ln(2d)/γ² mistakes"
    yield claim(source, statement, 2 * np.log(2 * _DIM) * _INVERSE_SQUARES, mistakes[1], 0, "≤")


def coin_labels(runs: int = 1024) -> Iterator[Claim]:
    adversary = ft.online.L1Adversary(_DIM, 1 / 4, labels="coin")
    game = ft.online.play(ft.online.Perceptron(), adversary, runs=runs)
    statement = "fair-coin labels force half as many in expectation (within 4 standard errors)"
    error = np.sqrt(adversary.rounds / 4 / runs)
    yield claim("Research 1", statement, adversary.rounds / 2, game.mistakes.mean(), 4 * error)


EXPERIMENTS = (in_l2, in_l1, product, coin_labels)
