"""The best of the ℓ1 constructions for a dimension and a margin."""

import math
from typing import ClassVar

from .base import Adversary, Instances, Labels, Separators
from .halving import LogarithmicAdversary
from .orthogonal import HadamardAdversary
from .product import ProductAdversary


class L1Adversary(Adversary):
    """Plays whichever construction forces the most mistakes, and names it in `construction`."""

    norm: ClassVar[int] = 1

    @property
    def chosen(self) -> Adversary:
        """The strongest; of equals, the first of Hadamard, logarithmic and product."""
        # If d cannot hold ⌊1/γ²⌋ Hadamard rows, those that it can hold have a margin above γ.
        order = 1 << (self.dim.bit_length() - 1)
        candidates = (
            HadamardAdversary(self.dim, max(self.margin, 1 / math.sqrt(order)), self.labels),
            LogarithmicAdversary(self.dim, self.margin, self.labels),
            ProductAdversary(self.dim, self.margin, self.labels),
        )
        return max(candidates, key=lambda adversary: adversary.rounds)

    @property
    def construction(self) -> str:
        return self.chosen.construction

    @property
    def rounds(self) -> int:
        return self.chosen.rounds

    def instances(self) -> Instances:
        return self.chosen.instances()

    def separators(self, y: Labels) -> Separators:
        return self.chosen.separators(y)
