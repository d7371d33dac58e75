"""The default solver and its settings."""

from typing import ClassVar

import equinox as eqx

from .. import checks
from .base import Solver
from .curve import Curve, Found
from .scan import scan


class Search(Solver):
    """Newton's method where Eq. 14 has a root, and a global scan where it finds none.

    Args:
        points: samples per curve over the sizes where losses have their detail. Raise it for a
            loss whose humps or steps are narrower than a few percent of their position.
        peaks: how many crossings of q*, and how many humps, are refined on each curve.
    """

    points: int = eqx.field(static=True)
    peaks: int = eqx.field(static=True)

    takes_shortcuts: ClassVar[bool] = True

    def __init__(self, points: int = 512, peaks: int = 4) -> None:
        self.points = checks.count("points", points, least=16, most=2**16)
        self.peaks = checks.count("peaks", peaks, least=1, most=64)

    def solve(self, curve: Curve) -> Found:
        return scan(curve, self.points, self.peaks)
