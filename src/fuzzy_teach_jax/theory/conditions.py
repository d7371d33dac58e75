"""The paper's four sufficient conditions, checked at each point of a grid."""

from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np
from jaxtyping import Bool

from ..core.checks import Number, Scalar
from ..core.parts import replaced
from ..core.vectors import Vector
from ..examples import Ray
from ..solvers import Solver, WorstCase
from ..solvers.curve import NOISE
from ..students import SGD, Example, Student
from ..teachers import FixedScale
from .points import Grid, Steps, at_points, best_steps, tends_to_zero


@dataclass(frozen=True)
class Condition:
    """One of the paper's sufficient conditions. It counts as true in an `if` when it holds.

    Attributes:
        statement: the condition, in words.
        holds: whether it held at every point tried, or None if it does not apply.
        evidence: the numbers that support it, or the point where it failed.
    """

    statement: str
    holds: bool | None
    evidence: str

    def __bool__(self) -> bool:
        return bool(self.holds)


@dataclass(frozen=True)
class Region:
    """A student, its examples, and the grid of points to check, with a row for each distance."""

    student: Student
    examples: Ray
    solver: Solver
    low: float
    high: float
    targets: Grid
    distances: Grid

    def best_steps(self, cap: float = np.inf, student: Student | None = None) -> Steps:
        score = WorstCase(self.low, self.high, cap)
        return best_steps(
            student or self.student, self.examples, score, self.solver, self.targets, self.distances
        )

    @property
    def least_rows(self) -> int:
        """The number of rows in two decades of distance, the fewest that show a trend."""
        return int(np.sum(self.distances[:, 0] >= self.distances[0, 0] / 101))

    def farthest(self, rows: int) -> "Region":
        return replace(self, targets=self.targets[:rows], distances=self.distances[:rows])

    def first(self, chosen: Bool[np.ndarray, "rows columns"]) -> str:
        """Describe the first of the `chosen` points."""
        return f"⟨w*, u⟩ = {self.targets[chosen][0]:.4g}, ‖δ‖ = {self.distances[chosen][0]:.4g}"

    def grows(self, steps: Steps) -> bool:
        """Say whether the examples, which must all help, grow without bound as δ → 0."""
        return self.tends_to_zero(1 / np.abs(steps.length))

    def tends_to_zero(self, values: Grid) -> bool:
        return tends_to_zero(values.min(axis=1), self.distances[:, 0])


def check_conditions(region: Region, minimax: Steps) -> dict[int, Condition]:
    """Check each condition, by equation number. (3) and (4) take η = U, the worst rate."""
    third = _some_gamma("some γ has 0 < q ≤ 1/U, at each point", region, region.student)
    return {
        3: third,
        4: _lipschitz(region, third),
        12: _one_gamma(region),
        14: _root(region, minimax),
    }


def has_root(region: Region, minimax: Steps) -> Bool[np.ndarray, "rows columns"]:
    miss = np.abs(minimax.gain * (region.low + region.high) / 2 - 1)
    return miss <= min(1e-6 + 2 * minimax.rounding.max(), NOISE)


def _root(region: Region, minimax: Steps) -> Condition:
    statement = "some γ has q = 2/(L + U), at each point"
    if (roots := has_root(region, minimax)).all():
        growth = ", which grows without bound as δ → 0" if region.grows(minimax) else ""
        return Condition(statement, True, f"with ‖x‖ ≤ {np.abs(minimax.length).max():.4g}{growth}")
    return Condition(statement, False, f"no root at {region.first(~roots)}")


def _some_gamma(statement: str, region: Region, student: Student) -> Condition:
    steps = region.best_steps(1 / region.high, student)
    if not steps.helps.all():
        return Condition(statement, False, f"no such γ at {region.first(~steps.helps)}")
    if region.tends_to_zero(steps.gain):
        return Condition(statement, True, "but the most it can be falls to 0 with ‖δ‖")
    return Condition(statement, True, f"and it can be kept above {steps.gain.min():.4g}")


class _SteepestActivation(Student):
    """The student of Eq. 4, which takes the activation's slope to be its Lipschitz constant."""

    lipschitz: Number

    def __init__(self, student: Student, lipschitz: float) -> None:
        super().__init__(student.loss, student.activation)
        self.lipschitz = lipschitz

    def slope(self, score: Scalar, label: Number) -> Scalar:
        return self.lipschitz * SGD(self.loss).slope(self.predict(score), label)

    def update(self, state: Any, w: Vector, example: Example, rate: Scalar) -> tuple[Vector, Any]:
        return w - rate * self.gradient(w, example), state


def _lipschitz(region: Region, third: Condition) -> Condition:
    statement = "some γ has 0 < γ·ℓ′·Lip σ ≤ 1/U, at each point"
    if region.student.activation is None:
        return Condition(statement, third.holds, "with no activation it is (3)")
    lipschitz, within = (_steepest(region.student, decades) for decades in (12, 9))
    if not 0 < lipschitz <= 1.01 * within < np.inf:
        return Condition(statement, None, "the activation's slope has no positive, finite bound")
    found = _some_gamma(statement, region, _SteepestActivation(region.student, lipschitz))
    if not found:
        return found
    return Condition(statement, True, f"with Lip σ = {lipschitz:.4g}; it bounds q only from above")


def _steepest(student: Student, decades: int) -> float:
    """Return the largest |σ′| at 0 and at scores of size 10^−decades to 10^decades."""
    sizes = np.logspace(-decades, decades, 200 * decades + 1)
    slopes = at_points(_activation_slope, (student,), np.concatenate([-sizes, [0], sizes]))
    return float(np.max(np.abs(slopes), where=~np.isnan(slopes), initial=0))


def _activation_slope(student: Student, score: Scalar) -> Scalar:
    return jax.grad(student.predict)(score)


def _one_gamma(region: Region) -> Condition:
    statement = "one γ has ν ≤ q ≤ 1/U at every point, for some ν > 0"
    labels = region.examples.labels_for(region.student)
    if labels == "free":
        return Condition(statement, None, "it is not stated for free labels")
    # A fixed γ makes residuals of the order of ‖δ‖², which rounding reaches that much sooner.
    rows = int(np.sum(region.distances[:, 0] > 0.99e-5))
    region = region.farthest(max(rows, region.least_rows))
    most = min(float(region.examples.radius) / region.distances.max(), 1e12)
    sizes = np.geomspace(most * 1e-24, most, 97)
    gammas = np.concatenate([sizes, -sizes])
    for _ in range(4):  # Each round looks more closely around the best γ of the one before.
        gains = at_points(
            _fixed_gain,
            (region.student, FixedScale(1.0, labels)),
            gammas[:, None, None],
            region.targets,
            region.distances,
        )
        # Rounding in the nearest points may lift q just above a bound that it meets exactly.
        allowed = ((gains > 0) & (gains * region.high <= 1 + 1e-6)).all(axis=(1, 2))
        if not allowed.any():
            return Condition(statement, False, "no γ was found with 0 < q ≤ 1/U at every point")
        best = np.argmax(np.where(allowed, gains.min(axis=(1, 2)), 0))
        gamma, gain, spacing = gammas[best], gains[best], gammas[1] / gammas[0]
        gammas = gamma * spacing ** np.linspace(-1, 1, 17)
        gammas = np.clip(gammas, -most, most)
    if region.tends_to_zero(1 / gain):
        return Condition(statement, False, "with a fixed γ, q grows without bound as δ → 0")
    if region.tends_to_zero(gain):
        return Condition(statement, False, f"γ = {gamma:.3g} has 0 < q ≤ 1/U, but ν = 0")
    return Condition(statement, True, f"γ = {gamma:.3g} has ν = {gain.min():.3g}")


def _fixed_gain(
    student: Student, teacher: FixedScale, gamma: Scalar, along: Scalar, distance: Scalar
) -> Scalar:
    w, target = (along + distance)[None], along[None]
    example, _ = replaced(teacher, gamma=gamma).choose(None, student, w, target, jax.random.key(0))
    return student.gradient(w, example)[0] / (w - target)[0]
