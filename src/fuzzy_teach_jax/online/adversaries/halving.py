"""The logarithmic construction: each instance halves the set of ±e_j that could separate."""

from typing import ClassVar

import numpy as np
from jaxtyping import Float

from .base import Adversary, Instances, Labels, Separators
from .orthogonal import hadamard_rows


def bit_rows(r: int) -> Float[np.ndarray, "r columns"]:
    """Return the rows c₀(j) = 1 and c_l(j) = (−1)^(bit l − 1 of j), for j < 2^(r−1)."""
    return hadamard_rows([0, *(1 << bit for bit in range(r - 1))])


def with_products(z: Float[np.ndarray, "*batch r"]) -> Float[np.ndarray, "*batch columns"]:
    """Return a w with ‖w‖₁ ≤ 1 and ⟨w, c_l⟩ = z_l, for any z in [−1, 1]ʳ.

    w(j) = ∏ (1 + z_l·c_l(j))/2 − ∏ (1 − z_l·c_l(j))/2, the mean of the ±e_j that fits independent
    signs with the means z.
    """

    def product(z: np.ndarray) -> np.ndarray:
        p = (1 + z[..., :1]) / 2
        for level in range(1, z.shape[-1]):  # Each level doubles the columns, by bit l − 1 of j.
            mean = z[..., level, None]
            p = np.concatenate([p * (1 + mean) / 2, p * (1 - mean) / 2], axis=-1)
        return p

    return product(z) - product(-z)


class LogarithmicAdversary(Adversary):
    """An adversary that forces ⌊log₂d⌋ + 1 mistakes, with a separator in the ℓ1 ball.

    It shows the vector of ones, and then for each bit of the coordinate's index the vector that is
    ±1 according to that bit. Each instance halves the set of signed basis vectors that fit the
    labels so far. The one that remains separates them all, with margin 1.

    Args:
        dim: the dimension d.
        margin: the margin γ, in (0, 1].
        labels: `"opposite"` contradicts each prediction. `"coin"` tosses a fair coin, and forces
            half as many mistakes in expectation.
    """

    norm: ClassVar[int] = 1

    @property
    def construction(self) -> str:
        return "logarithmic"

    @property
    def rounds(self) -> int:
        return self.dim.bit_length()

    def instances(self) -> Instances:
        return self._padded(bit_rows(self.rounds))

    def separators(self, y: Labels) -> Separators:
        return self._padded(with_products(y))
