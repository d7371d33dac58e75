"""What `teachability` returns."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float

from ..core.printing import Summarised
from .bounds import rho
from .conditions import Condition

Verdict = Literal["exponential", "slow", "stalls"]


class Witness(NamedTuple):
    """A start and a target for `ft.simulate`. One dimension is enough to show the worst case."""

    w: Float[np.ndarray, "1"]
    target: Float[np.ndarray, "1"]


class Landscape(NamedTuple):
    """The best worst-case progress at each point of the grid.

    Progress is 1 minus the factor per step, and keeps digits that a factor near 1 would lose.
    """

    targets: Float[np.ndarray, "columns"]
    distances: Float[np.ndarray, "rows"]
    progress: Float[np.ndarray, "rows columns"]


class GainCurve(NamedTuple):
    """The gain q(γ) at the witness, for the label shown there or for each that could have been."""

    gamma: Float[np.ndarray, "n"]
    gains: dict[str, Float[np.ndarray, "n"]]
    best: tuple[float, float] | None
    """The γ and q of the best example, if one helps."""


@dataclass(frozen=True)
class Teachability(Summarised):
    """The result of `teachability`: numerical evidence on how well a student can be taught.

    Printing it gives a report, and `ft.reports.teachability_figure` draws it.

    Attributes:
        verdict: `"exponential"`, `"slow"` or `"stalls"`.
        reason: the reason for the verdict, in words.
        cautions: signs that overflow, rounding or unsuitable labels have shaped the answer.
        rate: the worst factor per step that was found.
        witness: the pair `(w, target)` at which `rate` was found, in one dimension, ready for
            `ft.simulate`.
        conditions: the paper's conditions (3), (4), (12) and (14), by number. Each has a
            `statement`, `holds` and `evidence`.
        radius_needed: the longest example that Eq. 14 needed. It is infinite if some point has no
            root, or if the examples grow without bound.
        low: the lowest rate L.
        high: the highest rate U.
        radius: the bound on ‖x‖ that was used.
        labels: the kind of labels that was used.
        landscape: the grid's `targets` and `distances`, and the `progress` at each point, which is
            1 minus the factor.
        curve: the gain against γ at the witness, as `gamma`, `gains` and the `best` point.
    """

    verdict: Verdict
    reason: str
    cautions: tuple[str, ...]
    rate: float
    witness: Witness
    conditions: dict[int, Condition]
    radius_needed: float
    low: float
    high: float
    radius: float
    labels: str
    landscape: Landscape = field(repr=False)
    curve: GainCurve = field(repr=False)

    @property
    def rho(self) -> float:
        """The best possible factor per step, ρ = (U − L)/(U + L)."""
        return float(rho(self.low, self.high))

    def __str__(self) -> str:
        targets, distances, _ = self.landscape
        gap = self.landscape.progress.min()
        rate = f"1 − {gap:.3g}" if 0 < gap < 1e-4 else f"{self.rate:.6g}"
        lines = [
            f"verdict      {self.verdict}: {self.reason}",
            f"worst rate   {rate} per step, where ρ = {self.rho:.6g} is the best possible",
            f"worst at     w = {self.witness.w.tolist()}, w* = {self.witness.target.tolist()}",
            "",
        ]
        for number, condition in self.conditions.items():
            state = {True: "holds", False: "fails", None: "n/a"}[condition.holds]
            lines.append(f"{f'({number})':<5} {state + ':':<7}{condition.statement}")
            lines.append(f"{'':<13}{condition.evidence}")
        return "\n".join(
            [
                *lines,
                *(f"\nCaution: {caution}" for caution in self.cautions),
                "",
                "This is numerical evidence, not a proof. It was gathered in float64 over",
                f"{distances.min():.3g} ≤ ‖δ‖ ≤ {distances.max():.3g} and "
                f"|⟨w*, u⟩| ≤ {targets.max():.3g}, for rates in [{self.low:g}, {self.high:g}],",
                f'‖x‖ ≤ {self.radius:g} and "{self.labels}" labels.',
            ]
        )
