"""⌊1/γ²⌋ orthogonal instances, in ℓ2 and in ℓ1."""

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from jaxtyping import Float

from ..margins import inverse_square
from .base import Adversary, Instances, Labels, Separators


def hadamard_rows(indices: Sequence[int]) -> Float[np.ndarray, "rows n"]:
    """The rows b ↦ (−1)^popcount(s & b) of the least Hadamard matrix that has each s."""
    columns = np.arange(1 << max(indices).bit_length())
    return 1.0 - 2.0 * (np.bitwise_count(np.array(indices)[:, None] & columns) & 1)


class L2Adversary(Adversary):
    """Shows e₁ … e_k, with k = ⌊1/γ²⌋ ≤ d. The separator is y/√k."""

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
    """Shows k = ⌊1/γ²⌋ rows H of the n × n Hadamard matrix, n ≤ d. The separator is Hᵀy/(n√k)."""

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
