"""What `simulate` returns."""

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float, Int

from .. import checks
from .status import Status


class Runs(eqx.Module):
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
    x: Float[Array, "*runs steps d"] | None = None
    y: Float[Array, "*runs steps"] | None = None
    rate: Float[Array, "*runs steps"] | None = None
    factor: Float[Array, "*runs steps"] | None = None
    """Each step's worst-case factor, for the rates that the teacher believes in."""

    @property
    def dtype(self) -> np.dtype:
        """The precision that the runs were computed in."""
        return self.final_distance.dtype

    def __str__(self) -> str:
        if checks.is_traced(self):
            return repr(self)
        status = np.asarray(self.status)
        lines = [f"{status.size:,} run(s) in {self.dtype}, with {self.labels or 'unstated'} labels"]
        for kind in Status:
            if (chosen := status == kind).any():
                steps = np.median(np.asarray(self.steps_taken)[chosen])
                count = f"{chosen.sum():,} {kind.name}"
                lines.append(f"  {count} after a median of {steps:g} steps. {kind.message}")
        return "\n".join(lines)
