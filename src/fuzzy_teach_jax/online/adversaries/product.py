"""The product construction: about 1/(3γ²) Hadamard rows in each of about log₂d phases."""

from functools import cache
from typing import ClassVar

import numpy as np
from jaxtyping import Float
from scipy.optimize import linprog

from ..margins import inverse_square
from .base import Adversary, Instances, Labels, Separators
from .halving import bit_rows, with_products
from .orthogonal import hadamard_rows

MOST_BITS = 20
"""The rows come from a Hadamard matrix of order at most 2²⁰, which keeps their search short."""


@cache
def distinct_xors(bits: int) -> tuple[int, ...]:
    """Return the greedy sequence 0, 1, 2, 4, 8, 15, … below 2^bits whose pairwise XORs differ."""
    chosen, xors = np.zeros(0, int), np.zeros(1, int)
    free = np.ones(1 << bits, bool)
    while free[new := free.argmax()]:
        free[new ^ xors] = False  # The XOR of three chosen numbers would repeat a pair's XOR.
        chosen, xors = np.append(chosen, new), np.append(xors, new ^ chosen)
    return tuple(chosen.tolist())


@cache
def _design(dim: int, most_rows: int) -> tuple[tuple[int, ...], int]:
    """Return the row indices s₁ … s_k and the number of phases r that maximise k·r.

    Of designs that tie, the one with the least k is returned.
    """
    designs = []
    for bits in range(min(dim.bit_length() - 1, MOST_BITS) + 1):
        s = distinct_xors(bits)[:most_rows]
        designs.append((s, dim.bit_length() - bits))
        if len(s) == most_rows:
            break
    return max(designs, key=lambda design: len(design[0]) * design[1])


class ProductAdversary(Adversary):
    """An adversary that forces about log₂(d)/(3γ²) mistakes for large d, in the ℓ1 ball.

    It combines the Hadamard and logarithmic constructions. In each of r = ⌊log₂(d/N)⌋ + 1 phases it
    shows a ⊗ c for k Hadamard rows a of length N, where c is that phase's instance of
    `LogarithmicAdversary`.

    No four of the rows multiply to 1, so their fourth moment gives ‖Aᵀv‖₁/N ≥ ‖v‖₁/√(3k − 2). By
    duality, each phase has a z in [−1, 1]ᴺ with y⟨a, z⟩/N ≥ 1/√(3k − 2), which is at least γ.

    Args:
        dim: the dimension d.
        margin: the margin γ, in (0, 1].
        labels: `"opposite"` contradicts each prediction. `"coin"` tosses a fair coin, and forces
            half as many mistakes in expectation.
    """

    norm: ClassVar[int] = 1

    @property
    def construction(self) -> str:
        return "product"

    @property
    def rounds(self) -> int:
        s, phases = self._design
        return len(s) * phases

    @property
    def _design(self) -> tuple[tuple[int, ...], int]:
        return _design(self.dim, (inverse_square(self.margin) + 2) // 3)

    def instances(self) -> Instances:
        s, phases = self._design
        x = np.einsum("tb,lj->ltbj", hadamard_rows(s), bit_rows(phases))
        return self._padded(x.reshape(self.rounds, -1))

    def separators(self, y: Labels) -> Separators:
        s, phases = self._design
        a = hadamard_rows(s)
        labellings, which = np.unique(y.reshape(-1, len(s)), axis=0, return_inverse=True)
        z = np.stack([_agreeing(labels[:, None] * a, self.margin) for labels in labellings])
        z = z[which.reshape(len(y), phases)].swapaxes(1, 2)
        return self._padded(with_products(z).reshape(len(y), -1) / a.shape[1])


def _agreeing(rows: Float[np.ndarray, "k n"], margin: float) -> Float[np.ndarray, "n"]:
    """Return a z in [−1, 1]ⁿ with ⟨row, z⟩/n ≥ `margin` for every row, if there is one."""
    k, n = rows.shape
    # A majority vote usually has the margin, and is far cheaper than the linear program.
    vote = np.sign(rows.sum(axis=0))
    if np.min(rows @ vote) / n >= margin:
        return vote
    # Maximise m over (z, m), subject to m ≤ ⟨row, z⟩.
    program = linprog(
        np.append(np.zeros(n), -1),
        A_ub=np.column_stack([-rows, np.ones(k)]),
        b_ub=np.zeros(k),
        bounds=[(-1, 1)] * n + [(0, None)],
    )
    if not program.success:
        raise RuntimeError(f"the linear program for a separator failed: {program.message}")
    return np.clip(program.x[:n], -1, 1)
