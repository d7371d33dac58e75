"""Quick looks for what makes a teacher seem worse than it is: a faulty loss, or a coarse search."""

import logging
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ..core.checks import Scalar
from ..core.programs import call_compiled
from ..engine import Status
from ..losses import is_stable
from ..students import Student
from ..students.identities import loss_identity
from ..teachers.base import Instructor
from . import devices
from .inputs import in_precision

NOT_FINITE = (
    "The loss or its slope is not finite at any prediction that was tried, so nothing can be "
    "taught. Look in it for a division by zero, or a root or logarithm of a negative number."
)
UNRESOLVED = (
    "In some runs the gain varies faster than the search samples it, so their steps may make less "
    "than the best progress. Raise points and peaks, as in ft.solvers.Search(points=8192, "
    "peaks=16), set drift=0 there to scan at every step, or use float64."
)

NO_GUARANTEE = (
    "The teacher believes that the rate can be 0, so nothing is guaranteed: ρ = 1, and a student "
    "with that rate never moves. It teaches as it would for a very small positive lowest rate."
)

_SIZES = np.geomspace(2**-10, 2**12, 705)  # over the search's fine window
_STEEP = 1e6  # a slope beyond this really does blow up, and no teacher wants it

log = logging.getLogger("fuzzy_teach_jax")


def of_runs(teacher: Instructor, student: Student, fields: dict[str, Any]) -> tuple[str, ...]:
    """The cautions for a batch that has been taught. Each is logged as a warning."""
    never_began = (fields["steps_taken"] == 0) & (fields["status"] != Status.CONVERGED.value)
    found = (NOT_FINITE,) * bool(
        never_began.any() and is_never_finite(student, fields["final_distance"].dtype)
    ) + (UNRESOLVED,) * is_unresolved(fields)
    found += (NO_GUARANTEE,) * teacher.allows_rate_zero
    for caution in found:
        log.warning(caution)
    return found


def is_unresolved(fields: dict[str, Any]) -> bool:
    return bool(devices.array_module().asarray(fields.get("unresolved", False)).any())


def is_never_finite(student: Student, dtype: np.dtype) -> bool:
    """Whether the loss or its slope is NaN or infinite at every ⟨w, x⟩ that is tried."""
    if not student.has_one_score:
        return False
    return not _is_stable(student) and not np.isfinite(_tried(student, dtype)).all(axis=0).any()


def first_overflow(student: Student, dtype: np.dtype) -> float | None:
    """The least |⟨w, x⟩| above 1 at which a moderate slope turns NaN or infinite, if any."""
    if _is_stable(student):
        return None
    slopes = np.abs(_tried(student, dtype)[1])
    breaks = ((slopes[:, :-1] < _STEEP) & ~np.isfinite(slopes[:, 1:])).any(axis=0)
    breaks &= _SIZES[1:] > 1
    return float(_SIZES[1:][breaks][0]) if breaks.any() else None


def _is_stable(student: Student) -> bool:
    """Such a loss needs no look, which costs a compilation."""
    return student.activation is None and is_stable(student.loss)


def _tried(student: Student, dtype: np.dtype) -> Float[np.ndarray, "2 2 sizes"]:
    """The losses and the slopes, for ⟨w, x⟩ of each sign."""
    outputs = jnp.asarray(np.stack([_SIZES, -_SIZES]).astype(dtype))
    student = in_precision(student, dtype)
    identity = loss_identity(student, dtype)
    return np.asarray(call_compiled(_losses_and_slopes, student, outputs, identity=identity))


def _losses_and_slopes(student: Student, outputs: Float[Array, "2 sizes"]) -> Array:
    one = jnp.ones((), outputs.dtype)
    label = one if student.needs_signs else student.predict(one / 2)

    def both(z: Scalar) -> tuple[Scalar, Scalar]:
        return student.loss_at(z, label).astype(z.dtype), student.slope(z, label)

    return jnp.stack(jax.vmap(jax.vmap(both))(outputs))
