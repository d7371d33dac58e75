"""Why a run stops."""

from enum import IntEnum
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from ..core.checks import Number, Scalar
from ..core.vectors import epsilon
from .advice import Conditions, for_at_precision, for_diverged, for_running, for_stalled


class Status(IntEnum):
    """The state of a run. Of the four ways to stop, the first that applies wins."""

    RUNNING = 0
    """The steps ran out before the run stopped."""
    CONVERGED = 1
    """The distance to the target is within `tol`."""
    DIVERGED = 2
    """The distance grew a millionfold or stopped being finite."""
    AT_PRECISION = 3
    """The distance reached the rounding floor 8·ε·‖w*‖, which lies above `tol`."""
    STALLED = 4
    """No permitted example makes progress for every rate that the teacher assumes."""

    @property
    def message(self) -> str:
        """What happened, with every cause that is possible and what to change."""
        return _MESSAGES[self]

    def advice(self, labels: str | None, conditions: Conditions | None = None) -> str:
        """`message`, less what does not apply to a run.

        Args:
            labels: the kind of labels that it was shown.
            conditions: what holds in its setting, as results record it. None means unknown.
        """
        if conditions is None or self is Status.CONVERGED:
            return _STALLS.get(labels, self.message) if self is Status.STALLED else self.message
        if self is Status.STALLED:
            return for_stalled(conditions, labels)
        if self is Status.AT_PRECISION:
            return for_at_precision(conditions)
        return for_running(conditions) if self is Status.RUNNING else for_diverged(conditions)


_NO_PROGRESS = "No permitted example makes progress for every rate the teacher believes in. "
_OTHER_CAUSES = (
    "narrow the interval, or start the student where its loss has a slope. What lies outside the "
    "span of a set's rows cannot be taught. A steep or saturating loss can also stall on rounding "
    "alone, and then float64 gets further than float32."
)
_STALLS: dict[str | None, str] = {
    "sign": _NO_PROGRESS
    + (
        "Truthful signs never lower ⟨w, w*⟩, so they cannot undo an overshoot, or bring back a "
        'student who starts beyond the target. Allow "either" labels, or make overshooting rarer '
        "with a smaller radius or a teacher who assumes the highest rate."
    ),
    "value": _NO_PROGRESS
    + 'A loss of the margin needs "sign" or "either" labels. Otherwise allow "free" labels or a '
    + f"larger radius, {_OTHER_CAUSES}",
    "either": f"{_NO_PROGRESS}Allow a larger radius, {_OTHER_CAUSES}",
    "free": f"{_NO_PROGRESS}Allow a larger radius or label_bound, {_OTHER_CAUSES}",
}

_MESSAGES = {
    Status.RUNNING: (
        "The steps ran out first. Raise steps, or a radius that slows teaching. "
        "A fixed pool, noise, weight decay or a teacher wrong about the loss can hold the distance "
        "above tol for good. "
        "Steps smaller than the rounding of w do not move it, and need float64."
    ),
    Status.CONVERGED: "The distance to the target is within tol.",
    Status.DIVERGED: (
        "The distance grew a millionfold or stopped being finite. "
        "Widen the teacher's interval until it covers the true rates. If it does, the teacher is "
        "wrong about the loss, or its gamma or the noise is too large. With data, the rows are too "
        "long for the rate: standardise them, or lower the rates."
    ),
    Status.AT_PRECISION: (
        "The distance reached the rounding floor, 8·ε·‖target‖, which lies above tol. Raise tol, "
        'or go from float32 to float64: precision = "float64" in a config; in Python, '
        'jax.config.update("jax_enable_x64", True) and a float64 w0.'
    ),
    Status.STALLED: (
        f'{_NO_PROGRESS}Allow other labels ("either" or "free") or a larger radius, {_OTHER_CAUSES}'
    ),
}


class Limits(NamedTuple):
    """The distances at which a run stops."""

    tol: Scalar  # −1 if it lies below the floor, where reaching it would be an accident
    floor: Scalar
    ceiling: Scalar

    @classmethod
    def of(cls, distance: Scalar, target_norm: Number, tol: Number) -> "Limits":
        floor = 8 * epsilon(distance) * target_norm
        return cls(
            tol=jnp.where(tol >= floor, tol, -1).astype(distance.dtype),
            # A target at the origin has no floor of its own, but steps underflow near it.
            floor=jnp.maximum(floor, 64 * float(jnp.finfo(distance.dtype).tiny)),
            ceiling=1e6 * jnp.maximum(distance, target_norm),
        )

    def status(self, distance: Scalar, stalled: bool | Bool[Array, ""]) -> Int[Array, ""]:
        status = jnp.where(stalled, code(Status.STALLED), code(Status.RUNNING))
        status = jnp.where(distance <= self.floor, code(Status.AT_PRECISION), status)
        diverged = ~jnp.isfinite(distance) | (distance > self.ceiling)
        status = jnp.where(diverged, code(Status.DIVERGED), status)
        return jnp.where(distance <= self.tol, code(Status.CONVERGED), status)


def code(status: Status) -> Int[Array, ""]:
    """`status` as it is held in arrays, whatever the default integer is."""
    return jnp.int32(status.value)
