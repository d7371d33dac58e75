"""Mistake bounds from above and from below, and the first research problem."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import ArrayLike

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


def _margins(games: list[list[ft.online.Game]], mistakes: ArrayLike) -> np.ndarray:
    """Each separator's margin over γ, worked out here, or NaN unless there were these `mistakes`.

    An adversary can always label against the learner. What has to be shown is that those labels
    still have a separator with the margin.
    """

    def margin(game: ft.online.Game) -> float:
        longest = np.linalg.norm(game.x, 2 if game.norm == 2 else np.inf, axis=1).max()
        sizes = longest * np.linalg.norm(game.separator, game.norm)
        return float(np.min(game.y * (game.x @ game.separator)) / sizes)

    margins = np.array([[margin(game) for game in row] for row in games])
    return np.where(_of(games, "mistakes") == mistakes, margins / _MARGINS, np.nan)


def in_l2() -> Iterator[Claim]:
    games, source = _games(ft.online.L2Adversary), "Problem 1"
    statement = "after ⌊1/γ²⌋ mistakes of the perceptron or Winnow, an ℓ2 separator's margin over γ"
    yield claim(source, statement, 1, _margins(games, _INVERSE_SQUARES), EXACT, "≥")
    statement = "… so the perceptron's bound is tight: its mistakes"
    yield claim(source, statement, _of(games, "bound")[0], _of(games, "mistakes")[0], EXACT)


def in_l1() -> Iterator[Claim]:
    margins = _margins(_games(ft.online.HadamardAdversary), _INVERSE_SQUARES)
    statement = "after ⌊1/γ²⌋ mistakes, an ℓ1 separator's margin over γ"
    yield claim("Challenge 2", statement, 1, margins, EXACT, "≥")
    margins = _margins(_games(ft.online.LogarithmicAdversary), np.log2(_DIM) + 1) * _MARGINS
    statement = "… and after ⌊log₂d⌋ + 1 mistakes, a separator's margin is still 1"
    yield claim("Challenge 2", statement, 1, margins, EXACT)


def product() -> Iterator[Claim]:
    games, source = _games(ft.online.L1Adversary), "Research 1"
    statement = "at d = 256 and γ = 1/4, after 6·5 mistakes (not 16 or 9), the margin over γ"
    yield claim(source, statement, 1, _margins(games, 6 * 5)[:, 2], EXACT, "≥")
    statement = "no construction takes Winnow past 2·ln(2d)/γ² mistakes"
    bounds = 2 * np.log(2 * _DIM) * _INVERSE_SQUARES
    yield claim(source, statement, bounds, _of(games, "mistakes")[1], 0, "≤")


def coin_labels(runs: int = 1024) -> Iterator[Claim]:
    adversary = ft.online.L1Adversary(_DIM, 1 / 4, labels="coin")
    game = ft.online.play(ft.online.Perceptron(), adversary, runs=runs)
    statement = "fair-coin labels force half as many in expectation (within 4 standard errors)"
    error = np.sqrt(adversary.rounds / 4 / runs)
    yield claim("Research 1", statement, adversary.rounds / 2, game.mistakes.mean(), 4 * error)


EXPERIMENTS = (in_l2, in_l1, product, coin_labels)
