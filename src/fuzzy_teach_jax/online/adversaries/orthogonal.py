"""The constructions that show ⌊1/γ²⌋ orthogonal instances, in ℓ2 and in ℓ1."""

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from jaxtyping import Float

from ..margins import inverse_square
from .base import Adversary, Instances, Labels, Separators


def hadamard_rows(indices: Sequence[int]) -> Float[np.ndarray, "rows n"]:
    """Return the given rows s of the smallest Hadamard matrix, H(s, b) = (−1)^popcount(s & b)."""
    columns = np.arange(1 << max(indices).bit_length())
    return 1.0 - 2.0 * (np.bitwise_count(np.array(indices)[:, None] & columns) & 1)


class L2Adversary(Adversary):
    """An adversary that forces k = ⌊1/γ²⌋ mistakes, with a separator in the ℓ2 ball.

    It shows the first k basis vectors. For labels y, the separator is y/√k. This matches the
    perceptron's bound.

    Args:
        dim: the dimension d, at least k.
        margin: the margin γ, in (0, 1].
        labels: `"opposite"` contradicts each prediction. `"coin"` tosses a fair coin, and forces
            half as many mistakes in expectation.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> ft.online.L2Adversary(dim=100, margin=0.1).forced
        100
    """

    norm: ClassVar[int] = 2

    def __check_init__(self) -> None:
        self._require_dim(self.rounds, "which is ⌊1/γ²⌋")

    @property
    def construction(self) -> str:
        return "basis"

    @property
    def rounds(self) -> int:
        return inverse_square(self.margin)

    def instances(self) -> Instances:
        return np.eye(self.rounds, self.dim)

    def separators(self, y: Labels) -> Separators:
        return self._padded(y / math.sqrt(self.rounds))


class HadamardAdversary(Adversary):
    """An adversary that forces k = ⌊1/γ²⌋ mistakes, with a separator in the ℓ1 ball.

    It shows k rows H of the n × n Hadamard matrix, where n is the least power of two that is at
    least k. For labels y, the separator is Hᵀy/(n√k).

    Args:
        dim: the dimension d, at least n.
        margin: the margin γ, in (0, 1].
        labels: `"opposite"` contradicts each prediction. `"coin"` tosses a fair coin, and forces
            half as many mistakes in expectation.
    """

    norm: ClassVar[int] = 1

    def __check_init__(self) -> None:
        self._require_dim(1 << (self.rounds - 1).bit_length(), "the least power of two ≥ ⌊1/γ²⌋")

    @property
    def construction(self) -> str:
        return "hadamard"

    @property
    def rounds(self) -> int:
        return inverse_square(self.margin)

    def instances(self) -> Instances:
        return self._padded(hadamard_rows(range(self.rounds)))

    def separators(self, y: Labels) -> Separators:
        h = hadamard_rows(range(self.rounds))
        k, n = h.shape
        return self._padded(y @ h / (n * math.sqrt(k)))
