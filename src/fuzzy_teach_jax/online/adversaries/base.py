"""The base class of adversaries."""

import abc
from typing import ClassVar

import numpy as np
from jaxtyping import Float

from ...core import checks
from ...core.parts import Part
from ..margins import checked_margin

Instances = Float[np.ndarray, "rounds d"]
Labels = Float[np.ndarray, "runs rounds"]
Separators = Float[np.ndarray, "runs d"]


class Adversary(Part):
    """The base class of adversaries, whose instances can be separated however they are labelled.

    The instances are fixed in advance, and only their labels depend on the learner. A subclass
    supplies `norm`, `rounds`, `instances` and `separators`, in NumPy's float64.

    Args:
        dim: the dimension d.
        margin: the margin γ, in (0, 1].
        labels: `"opposite"` contradicts each prediction. `"coin"` tosses a fair coin, so the
            adversary need not see a random learner's prediction.
    """

    dim: int
    margin: float
    labels: str
    norm: ClassVar[int]
    """The norm that bounds the separator, 1 or 2. Instances are at most 1 in the dual norm."""

    def __init__(self, dim: int, margin: float, labels: str = "opposite") -> None:
        if checks.is_traced(margin):
            raise ValueError("an adversary's margin sets a shape, so it cannot be traced")
        self.dim = checks.count("dim", dim, least=1, most=2**48)
        self.margin = float(checked_margin(margin))
        self.labels = checks.choice("labels", labels, ("opposite", "coin"))

    @property
    def construction(self) -> str:
        """The name of the construction, as results report it."""
        return type(self).__name__

    @property
    @abc.abstractmethod
    def rounds(self) -> int:
        """The number of instances that are shown."""

    @property
    def forced(self) -> float:
        """The mistakes forced on any learner: one a round, or half that on average under a coin."""
        return self.rounds / 2 if self.labels == "coin" else self.rounds

    @abc.abstractmethod
    def instances(self) -> Instances:
        """Return the instances in the order that they are shown, of shape (rounds, d)."""

    @abc.abstractmethod
    def separators(self, y: Labels) -> Separators:
        """Return a w for each row of labels y, with ‖w‖ ≤ 1 and yₜ⟨w, xₜ⟩ ≥ `margin` for all t."""

    def _require_dim(self, least: int, rule: str) -> None:
        if self.dim < least:
            raise ValueError(
                f"dim = {self.dim} is too small for margin = {self.margin:g}: the "
                f"{self.construction} construction needs dim ≥ {least}, {rule}"
            )

    def _padded(self, rows: Float[np.ndarray, "n used"]) -> Float[np.ndarray, "n d"]:
        return np.pad(np.asarray(rows, float), [(0, 0), (0, self.dim - rows.shape[1])])
