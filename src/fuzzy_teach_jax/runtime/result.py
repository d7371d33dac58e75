"""What `simulate` and `teach_classroom` return."""

from typing import ClassVar

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from ..core import checks
from ..core.printing import Summarised
from ..engine.status import Status
from .cautions import NOT_FINITE


class Runs(Summarised, eqx.Module):
    """The record of a batch of runs. Fields that `record` left out are None."""

    status: Int[Array, "*runs"]
    """A `Status` per run."""
    final_distance: Float[Array, "*runs"]
    initial_distance: Float[Array, "*runs"]
    steps_to_tol: Int[Array, "*runs"]
    """The examples it took to converge, or −1."""
    steps_taken: Int[Array, "*runs"]
    """The examples shown before the run stopped, for whatever reason."""
    labels: str | None = eqx.field(static=True)
    """The kind of labels shown."""
    distance: Float[Array, "*runs steps+1"] | None = None
    weights: Float[Array, "*runs steps+1 d"] | None = None
    x: Float[Array, "*runs steps features"] | None = None
    """x and y have the shapes that were shown. A `Batch` adds an axis to them and to `row`."""
    y: Float[Array, "*runs steps"] | None = None
    rate: Float[Array, "*runs steps"] | None = None
    factor: Float[Array, "*runs steps"] | None = None
    """Each step's worst-case factor, for the rates that the teacher believes in."""
    row: Int[Array, "*runs steps"] | None = None
    """The row shown at each step, or −1 once the run has stopped. None unless there is a pool."""
    measures: dict[str, Float[Array, "*runs steps+1"]] | None = None
    final_measures: dict[str, Float[Array, "*runs"]] | None = None
    unresolved: Bool[Array, "*runs"] | None = None
    """Whether q varied too fast for the search at some step, which may then have lost progress."""
    cautions: tuple[str, ...] = eqx.field(static=True, default=())
    """What an eager call found to be wrong with the loss or the search. It logs them too."""

    _counted: ClassVar[str] = "run(s)"

    @property
    def dtype(self) -> np.dtype:
        """The precision that the runs were computed in."""
        return self.final_distance.dtype

    def __str__(self) -> str:
        if checks.is_traced(self):
            return repr(self)
        status = np.asarray(self.status)
        labels = self.labels or "unstated"
        lines = [f"{status.size:,} {self._counted} in {self.dtype}, with {labels} labels"]
        for kind in Status:
            if (chosen := status == kind).any():
                steps = np.median(np.asarray(self.steps_taken)[chosen])
                count = f"{chosen.sum():,} {kind.name}"
                is_explained = NOT_FINITE in self.cautions and kind != Status.CONVERGED
                advice = "" if is_explained else kind.advice(self.labels)
                lines.append(f"  {count} after a median of {steps:g} steps. {advice}")
        return "\n".join([*lines, *(f"Caution: {caution}" for caution in self.cautions)])


class ClassroomRuns(Runs):
    """The record of a batch of classrooms.

    A students axis follows the runs axis in every field but the `x`, `y` and `row` that all share.
    `steps_to_tol` is the step since which a student has stayed within tol.
    """

    _counted: ClassVar[str] = "student(s)"

    @property
    def mean_distance(self) -> Float[Array, "*runs steps+1"]:
        """The mean over each class, at each step."""
        return jnp.mean(self._curves, axis=-2)

    @property
    def worst_distance(self) -> Float[Array, "*runs steps+1"]:
        """The largest in each class, at each step."""
        return jnp.max(self._curves, axis=-2)

    @property
    def _curves(self) -> Float[Array, "*runs students steps+1"]:
        if self.distance is None:
            raise ValueError('record="summary" keeps no curves; use final_distance.max(axis=-1)')
        return self.distance

    def __str__(self) -> str:
        if checks.is_traced(self):
            return repr(self)
        final = np.asarray(self.final_distance)
        mean, worst = np.median(final.mean(axis=-1)), np.median(final.max(axis=-1))
        return (
            f"{super().__str__()}\nIn the median of {final[..., 0].size:,} classroom(s), the mean "
            f"student ends at distance {mean:.3g} and the worst at {worst:.3g}."
        )
