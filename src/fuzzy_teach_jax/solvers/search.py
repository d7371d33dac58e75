"""The default solver and its settings."""

from typing import ClassVar

import equinox as eqx
from jaxtyping import Array, Bool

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
        drift: a scan's lone hump is followed until ‖δ‖, or w or w* along the line, has changed
            by this share. 0 scans at every step that has no root.
    """

    points: int = eqx.field(static=True)
    peaks: int = eqx.field(static=True)
    drift: float = eqx.field(static=True)

    takes_shortcuts: ClassVar[bool] = True

    def __init__(self, points: int = 512, peaks: int = 4, drift: float = 0.2) -> None:
        self.points = checks.count("points", points, least=16, most=2**16)
        self.peaks = checks.count("peaks", peaks, least=1, most=64)
        self.drift = float(checks.number("drift", drift, zero=True))
        if self.drift >= 1:
            raise ValueError(f"drift must be below 1, not {drift}")

    def solve(self, curve: Curve) -> Found:
        return self.survey(curve)[0]

    def survey(self, curve: Curve) -> tuple[Found, Bool[Array, ""]]:
        """`solve`, and whether its answer is a lone hump."""
        return scan(curve, self.points, self.peaks)


class RootsOnly(Search):
    """`Search` without its scan or derivatives, for the engine's first pass over the ray."""

    def __init__(self) -> None:
        super().__init__()
