"""Fitting any model to a local minimum by L-BFGS. JAX's float64 must be switched on."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ..core.checks import Scalar
from ..core.identity import identify
from ..core.programs import call_compiled
from ..core.vectors import Vector
from ..losses import takes_classes
from ..runtime import devices
from ..students import Student
from .dataset import Inputs, Targets, log
from .minimising import Weights
from .separation import SEPARABLE, no_minimiser, not_converged

ValueAndGradient = Callable[[Weights], tuple[float, Weights]]

STEPS = 2000
TOLERANCE = 1e-4
"""The largest entry of a gradient that counts as converged, as a share of that at the start."""

_MEMORY = 10  # the pairs of vectors that L-BFGS keeps
_FLOATS_AT_ONCE = 2**23


def fit_network(student: Student, x: Inputs, y: Targets, start: Weights, drawn: Weights) -> Weights:
    """Descend from `start`. The gradient at the random weights `drawn` scales the tolerance."""
    devices.require_memory(8 * (2 * _MEMORY + 20) * len(start), "use a smaller model", host=True)
    objective = _objective(student, x, y, start)
    # A start that is nearly a minimum must not tighten the test.
    gradient_size = max(
        gradient_size_at(objective, start), np.nan_to_num(abs(objective(drawn)[1]).max())
    )
    w = descend(objective, start, gradient_size, STEPS)
    is_free = not student.penalty(jnp.asarray(w))
    # Such a loss comes this near to 0 only as the weights run to infinity.
    if is_free and _never_reaches_zero(student) and objective(w)[0] < 1e-6:
        raise no_minimiser(SEPARABLE)
    check_convergence(student, objective, w, gradient_size)
    return w


def gradient_size_at(objective: ValueAndGradient, start: Weights) -> float:
    """Return the largest absolute entry of the gradient at `start`, which must be finite."""
    value, gradient = objective(start)
    if not (np.isfinite(value) and np.isfinite(gradient).all()):
        raise ValueError("the loss or its gradient is not finite on this data, at the start")
    return float(np.abs(gradient).max())


def descend(
    objective: ValueAndGradient,
    start: Weights,
    gradient_size: float,
    steps: int,
    goal: float = 1e-9,
) -> Weights:
    """Run L-BFGS until the gradient is `goal` times `gradient_size`, or until no step helps."""
    from scipy.optimize import minimize

    def guarded(w: Weights) -> tuple[float, Weights]:
        value, gradient = objective(w)
        if value < np.inf and np.isfinite(gradient).all():
            return value, gradient
        # SciPy's line search backs away from a high value, but gives up at an infinite one.
        return at_start + abs(at_start) + gradient_size, np.zeros_like(w)

    at_start = objective(start)[0]
    options = {"maxiter": steps, "maxcor": _MEMORY, "ftol": 0, "gtol": goal * gradient_size}
    return minimize(guarded, start, jac=True, method="L-BFGS-B", options=options | {"maxls": 50}).x


def check_convergence(
    student: Student, objective: ValueAndGradient, w: Weights, gradient_size: float
) -> None:
    """Refuse weights that have diverged, and warn if their gradient is above the `TOLERANCE`."""
    value, gradient = objective(w)
    left = np.abs(gradient).max()
    if left <= TOLERANCE * gradient_size:
        return
    # Only a loss with no lower bound takes a descent to where the objective is this far below 0.
    if not (np.isfinite(left) and value > -1e6 * gradient_size):
        raise not_converged(student.weight_decay is not None)
    log.warning(
        "fit stopped at an objective of %.6g, where the gradient is %.1e of its size at the start "
        "and %.0e counts as converged. That is usual at kinks, such as a ReLU's. Otherwise pass "
        "the result as start to go on, raise weight_decay, or standardise the features",
        *(value, left / gradient_size, TOLERANCE),
    )


def _never_reaches_zero(student: Student) -> bool:
    """Say whether the loss stays positive at every margin, as the logistic loss does."""
    if student.needs_signs:
        return bool(student.loss(jnp.array(30.0), jnp.array(1.0)) > 0)
    return takes_classes(student.loss)


def _objective(student: Student, x: Inputs, y: Targets, like: Weights) -> ValueAndGradient:
    """Make the objective on all the rows, which works through them in pieces that fit memory."""
    count = -(-len(x) * student.predictor.floats_per_prediction // _FLOATS_AT_ONCE)
    pieces = (np.array_split(array, min(max(count, 1), len(x))) for array in (x, y))
    chunks = [(jnp.asarray(a, float), jnp.asarray(b)) for a, b in zip(*pieces, strict=True)]
    identity = identify(_value_and_gradient, student, like, *chunks[0])

    def objective(w: Weights) -> tuple[float, Weights]:
        value, gradient = 0.0, np.zeros_like(w)
        for rows, labels in chunks:
            found = call_compiled(_value_and_gradient, student, w, rows, labels, identity=identity)
            value += len(rows) / len(x) * float(found[0])
            gradient += len(rows) / len(x) * np.asarray(found[1])
        return value, gradient

    return objective


def _value_and_gradient(
    student: Student, w: Vector, x: Float[Array, "rows *features"], y: Float[Array, "rows *outputs"]
) -> tuple[Scalar, Vector]:
    scores, pullback = jax.vjp(lambda w: student.scores(w, x), w)
    penalty, penalty_gradient = jax.value_and_grad(lambda w: 1.0 * student.penalty(w))(w)
    (gradient,) = pullback(jax.vmap(student.slope)(scores, y) / len(x))
    return jnp.mean(jax.vmap(student.loss_at)(scores, y)) + penalty, gradient + penalty_gradient
