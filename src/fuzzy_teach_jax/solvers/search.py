"""The settings of the search, and its three stages from cheapest to surest."""

import equinox as eqx

from .. import checks
from ..checks import Scalar
from . import newton, scan
from .curve import Curve, Found


class Search(eqx.Module):
    """Newton's method where Eq. 14 has a root, and a global scan where it finds none.

    Args:
        points: samples per curve over the sizes where losses have their detail. Raise it for a
            loss whose humps or steps are narrower than a few percent of their position.
        peaks: how many crossings of q*, and how many humps, are refined on each curve.
    """

    points: int = eqx.field(static=True)
    peaks: int = eqx.field(static=True)

    def __init__(self, points: int = 512, peaks: int = 4) -> None:
        self.points = checks.count("points", points, least=16, most=2**16)
        self.peaks = checks.count("peaks", peaks, least=1, most=64)

    def follow(self, curve: Curve, size: Scalar) -> Found:
        """The root near the last step's `size`, if there is one."""
        return curve.judge(newton.follow(curve, size))

    def march(self, curve: Curve, size: Scalar) -> Found:
        """The first root above the small `size`, if Newton's method meets one."""
        return curve.judge(newton.march(curve, size))

    def scan(self, curve: Curve) -> Found:
        """The global optimum."""
        return scan.scan(curve, self.points, self.peaks)
