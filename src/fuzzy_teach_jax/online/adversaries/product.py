"""About 1/(3γ²) Hadamard rows in each of about log₂d halving phases."""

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
    """The greedy 0, 1, 2, 4, 8, 15, 16, 32, 51, … below 2^bits, whose pairwise XORs all differ."""
    chosen, xors = np.zeros(0, int), np.zeros(1, int)
    free = np.ones(1 << bits, bool)
    while free[new := free.argmax()]:
        free[new ^ xors] = False  # a fourth number would repeat an XOR if it were that of three
        chosen, xors = np.append(chosen, new), np.append(xors, new ^ chosen)
    return tuple(chosen.tolist())


@cache
def _design(dim: int, most_rows: int) -> tuple[tuple[int, ...], int]:
    """The s₁ … s_k and the number of phases r that make k·r largest; of equals, the least k."""
    designs = []
    for bits in range(min(dim.bit_length() - 1, MOST_BITS) + 1):
        s = distinct_xors(bits)[:most_rows]
        designs.append((s, dim.bit_length() - bits))
        if len(s) == most_rows:
            break
    return max(designs, key=lambda design: len(design[0]) * design[1])


class ProductAdversary(Adversary):
    """Shows a_t ⊗ c_l for k Hadamard rows a_t of length N, in each of r = ⌊log₂(d/N)⌋ + 1 phases.

    No four of the rows multiply to 1, so ‖Aᵀv‖₁/N ≥ ‖v‖₁/√(3k − 2) by their fourth moment. By
    duality each phase has a z in [−1, 1]ᴺ with y_t⟨a_t, z⟩/N ≥ 1/√(3k − 2), which is at least γ.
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
    """A z in [−1, 1]ⁿ with ⟨row, z⟩/n ≥ `margin` for every row, if there is one."""
    k, n = rows.shape
    vote = np.sign(rows.sum(axis=0))  # usually enough, and far cheaper than the program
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
