"""A prediction beside its measurement."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from jaxtyping import ArrayLike

Relation = Literal["=", "≤", "≥"]


@dataclass(frozen=True)
class Claim:
    """It passes if `measured` stands in `relation` to `predicted`, within `tolerance`."""

    source: str
    statement: str
    predicted: float
    measured: float
    tolerance: float
    relation: Relation = "="
    printed: str | None = None
    """What the source says, if that is wrong. The claim is then the counterexample."""
    corrected: str | None = None
    """What it should say."""

    @classmethod
    def worst_of(
        cls,
        source: str,
        statement: str,
        predicted: ArrayLike,
        measured: ArrayLike,
        tolerance: float,
        relation: Relation = "=",
        printed: str | None = None,
        corrected: str | None = None,
    ) -> "Claim":
        """The claim for whichever of many measurements is farthest from passing."""
        expected, found = np.broadcast_arrays(
            *(np.asarray(a, float) for a in (predicted, measured))
        )
        worst = np.argmax(_excess(expected, found, relation))  # NaN counts as the largest
        pair = float(expected.flat[worst]), float(found.flat[worst])
        return cls(source, statement, *pair, tolerance, relation, printed, corrected)

    @property
    def passed(self) -> bool:
        return bool(_excess(self.predicted, self.measured, self.relation) <= self.tolerance)

    @property
    def verdict(self) -> str:
        if not self.passed:
            return "FAILS"
        return "holds" if self.printed is None else "wrong as printed"


def _excess(predicted: ArrayLike, measured: ArrayLike, relation: Relation) -> np.ndarray:
    gap = np.subtract(measured, predicted)
    return {"=": np.abs(gap), "≤": gap, "≥": -gap}[relation]
