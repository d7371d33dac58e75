"""The best of the ℓ1 constructions for a dimension and a margin."""

import math
from typing import ClassVar

from .base import Adversary, Instances, Labels, Separators
from .halving import LogarithmicAdversary
from .orthogonal import HadamardAdversary
from .product import ProductAdversary


class L1Adversary(Adversary):
    """The strongest of the ℓ1 adversaries for a dimension and a margin.

    It plays whichever of `HadamardAdversary`, `LogarithmicAdversary` and `ProductAdversary` forces
    the most mistakes, and names it in `construction`.

    Args:
        dim: the dimension d.
        margin: the margin γ, in (0, 1].
        labels: `"opposite"` contradicts each prediction. `"coin"` tosses a fair coin, and forces
            half as many mistakes in expectation.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> adversary = ft.online.L1Adversary(dim=256, margin=0.25)
        >>> adversary.construction, adversary.forced
        ('product', 30)
    """

    norm: ClassVar[int] = 1

    @property
    def chosen(self) -> Adversary:
        """The adversary that is played. Ties go to Hadamard, then logarithmic, then product."""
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
