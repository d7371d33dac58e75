"""A checked request for a plan, and the replay by which every sequence is judged."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ..core import checks
from ..core.checks import Scalar
from ..core.identity import Identity
from ..core.programs import call_compiled
from ..core.vectors import Vector, norm
from ..runtime import inputs
from ..students import Example, Student
from ..students.identities import student_identity
from ..students.labels import require_usable_in
from .course import Learner, label, padded

MOST_STEPS = 10_000
MOST_NUMBERS = {True: 10**7, False: 10**6}
"""The largest max_steps·d, by whether the student is plain and so is optimised in a plane."""

HostVector = Float[Any, "d"]  # These are NumPy arrays, which hold float64 whatever JAX's setting.


class Replay(NamedTuple):
    x: Float[np.ndarray, "steps features"]
    y: Float[np.ndarray, "steps"]
    distance: Float[np.ndarray, "steps+1"]


@dataclass(frozen=True)
class Request:
    """The arguments of `plan`, with their numbers rounded to the precision of the answer."""

    student: Student
    identity: Identity
    rate: float
    w0: HostVector
    target: HostVector
    tol: float
    max_steps: int
    # `radius` and `label_bound` lie a little inside the set's, so that rounding cannot pass those.
    radius: float
    label_bound: float
    labels: str
    on_ray: bool
    basis: Float[Any, "rank features"] | None

    @classmethod
    def checked(
        cls, student: Any, rate: Any, w0: Any, target: Any, examples: Any, tol: Any, max_steps: Any
    ) -> "Request":
        if checks.is_traced((student, rate, w0, target, examples, tol)):
            raise ValueError("plan cannot run under jit, vmap or grad, since it chooses a length")
        _require_foreseeable(checks.part("student", student, Student))
        w0, target = map(np.asarray, inputs.weights(w0, target, batches=False))
        dtype, dim = w0.dtype, len(w0)
        with np.errstate(all="ignore"):
            inputs.require_finite(np.hypot.reduce(w0 - target), w0, target)
        if dim <= student.intercept:
            raise ValueError("w0 holds only the intercept; it needs one entry more than x")
        inputs.require_in_range("rate", rate := float(checks.number("rate", rate)), dtype)
        basis = _basis(examples, dim - student.intercept)
        max_steps = checks.count("max_steps", max_steps, least=1, most=MOST_STEPS)
        if max_steps * dim > (most := MOST_NUMBERS[student.is_plain]):
            raise ValueError(
                f"max_steps·d must be at most {most:,} for this student, but is "
                f"{max_steps:,}·{dim:,}; lower max_steps"
            )
        student = inputs.in_precision(student, dtype)
        identity = student_identity(student, dim, dtype)
        require_usable_in(examples, student)
        inputs.require_held(student, w0, target)
        inside = 1 - 4 * float(np.finfo(dtype).eps)
        return cls(
            student=student,
            identity=identity,
            rate=float(dtype.type(rate)),
            w0=w0,
            target=target,
            tol=float(checks.number("tol", tol, zero=True)),
            max_steps=max_steps,
            radius=inside * float(examples.radius),
            label_bound=inside * float(examples.label_bound),
            labels=examples.labels_for(student),
            on_ray=basis is None and examples.permitted_x == "ray",
            basis=basis,
        )

    @property
    def eps(self) -> float:
        return float(np.finfo(self.w0.dtype).eps)

    def replay(self, x: Float[np.ndarray, "n features"], y: Float[np.ndarray, "n"]) -> Replay:
        """Teach the examples as they would be returned, up to tol or else to the least distance."""
        dtype, steps = self.w0.dtype, len(x)
        with np.errstate(all="ignore"):  # An overflow shows as a distance that is not finite.
            excess = np.hypot.reduce(x.astype(float), 1, keepdims=True, initial=0) / self.radius
            x = (x / np.maximum(excess, 1)).astype(dtype)
            y = np.clip(y.astype(float), -self.label_bound, self.label_bound).astype(dtype)
        shown = padded(x, self.max_steps), padded(y, self.max_steps)
        problem = self.student, dtype.type(self.rate), self.w0, self.target
        run = call_compiled(_teach, *problem, *shown, self.labels, identity=self.identity)
        y, distance = (np.asarray(array) for array in run)
        distance = distance[: steps + 1]
        end = np.nanargmin(np.maximum(distance.astype(float), self.tol))
        return Replay(x[:end], y[:end], distance[: end + 1])


def _teach(
    student: Student, rate: Scalar, w0: Vector, target: Vector, x: Array, y: Array, labels: str
) -> tuple[Array, Array]:
    """Return the labels, made truthful again for the rounded x, and the distance at each step."""

    def step(learner: Learner, shown: tuple[Vector, Scalar]) -> tuple[Learner, Scalar]:
        w, state = learner
        return student.update(state, w, Example(*shown), rate), norm(w - target)

    y = jax.vmap(partial(label, student, labels, target))(x, y)
    (w, _), before = jax.lax.scan(step, (w0, student.init(w0)), (x, y))
    return y, jnp.append(before, norm(w - target))


def _require_foreseeable(student: Student) -> None:
    student.require_one_score("plan", "simulate")
    if getattr(student, "noise", None) or not student.without_noise().is_deterministic:
        raise ValueError(
            f"this {type(student).__name__} student has noise, and a plan made in advance cannot "
            "allow for it; leave out the noise, or teach it with ft.simulate"
        )


def _basis(examples: Any, features: int) -> Float[np.ndarray, "rank features"] | None:
    """Return orthonormal rows that span the permitted x, or None if the set is not a span."""
    if getattr(examples, "permitted_x", None) and not isinstance(examples, type):
        return None
    if not hasattr(examples, "basis"):
        name = repr(examples) if isinstance(examples, type | str) else type(examples).__name__
        raise ValueError(f"examples must be a Ball, a Ray or a Span from ft.examples, not {name}")
    basis = np.asarray(examples.basis, float)
    if basis.shape[1:] != (features,) or not len(basis):
        raise ValueError(
            f"the basis of the examples has shape {basis.shape}, but w0 needs (rank, {features}) "
            "with a rank of at least 1"
        )
    return np.linalg.qr(basis.T).Q.T  # A float32 basis is not orthonormal in float64.
