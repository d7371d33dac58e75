"""What every solver provides."""

import abc
from typing import ClassVar

from ..printing import Part
from .curve import Curve, Found


class Solver(Part):
    """A way to find the best candidate on a curve. A subclass supplies `solve`."""

    takes_shortcuts: ClassVar[bool] = False
    """Whether a closed form, or a root that Newton's method finds, may answer in its place."""

    @abc.abstractmethod
    def solve(self, curve: Curve) -> Found:
        """The best size on `curve`. No gradient passes through the way it is found."""
