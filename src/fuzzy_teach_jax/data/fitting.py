"""The weights that a student should end at: the minimiser of its objective on a data set."""

from typing import Any

import jax
import numpy as np
from jaxtyping import ArrayLike, Float, PRNGKeyArray

from ..core import checks
from ..students import Student
from ..students.labels import require_data
from .fit_linear import fit_linear, is_linear
from .fit_network import fit_network
from .fit_one_score import fit_one_score
from .minimising import Weights
from .preparing import checked_pair


def fit(
    student: Student,
    x: Float[ArrayLike, "rows *features"],
    y: Float[ArrayLike, "rows *outputs"],
    *,
    start: Float[ArrayLike, "d"] | None = None,
    key: PRNGKeyArray | None = None,
) -> Weights:
    """Find the target w* that minimises a student's objective on a data set.

        w* = argmin over w of  mean ℓ(f(w, xᵢ), yᵢ) + student.penalty(w)

    With no model or a `Linear` one, it is the shortest of the weights that give the same
    predictions, and a local minimum if the loss is not convex.

    Any other model gets at most 2,000 steps of L-BFGS toward a local minimum. The fit counts as
    converged if no entry of the gradient exceeds 10⁻⁴ times the largest at a random start. If one
    does, as is usual at the kinks of a ReLU network, the weights are returned with a warning on the
    logger `fuzzy_teach_jax.data`. Curvature is not tested, so a saddle point would pass.

    Args:
        student: the student whose model, loss and weight decay make the objective.
        x: the inputs, one for each row.
        y: a number, a class index or a vector for each row.
        start: the weights to descend from. A network's default is `model.init(key)`. Softmax
            regression has one answer, and does not use it.
        key: the key that draws a network's start, in place of `start`. The default is
            `jax.random.key(0)`.

    Returns:
        The weights, as one flat NumPy vector in float64.

    Raises:
        ValueError: if no minimiser exists, as when the classes are separable and the logistic loss
            has no weight decay, or if none was found.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> student = ft.students.SGD(ft.losses.squared, model=ft.models.Linear(1, 2))
        >>> ft.data.fit(student, [[1], [2]], [[3, -1], [6, -2]]).round(9).tolist()
        [3.0, -1.0]
    """
    student = checks.part("student", student, Student)
    rows, labels = checked_pair(x, y)
    if start is not None and key is not None:
        raise ValueError("key only draws a start, so give either start or key")
    key = _checked_key(key)
    model = student.model
    if model is None and rows.ndim != 2:
        raise ValueError(
            f"x must have shape (rows, features) for a student with no model, not {rows.shape}"
        )
    size = rows.shape[1] + student.intercept if model is None else model.size
    first = None if start is None else _checked_start(start, size)
    with jax.enable_x64(True), np.errstate(all="ignore"):
        require_data("the data", student, rows, labels)
        if model is None:
            return fit_one_score(student, rows, labels, first)
        if is_linear(student):
            return fit_linear(student, rows, labels, first)
    # Drawn in the caller's precision, this is the very start that the caller's `init` gives.
    drawn = np.asarray(model.init(key), float)
    with jax.enable_x64(True), np.errstate(all="ignore"):
        return fit_network(student, rows, labels, drawn if first is None else first, drawn)


def _checked_start(start: Any, size: int) -> Weights:
    start = np.asarray(checks.real_array("start", start), float)
    if start.shape != (size,):
        raise ValueError(
            f"start has shape {start.shape}, but this student has {size:,} weights on these data"
        )
    return checks.finite_floats("start", start)


def _checked_key(key: Any) -> PRNGKeyArray:
    if key is None:
        return jax.random.key(0)
    try:
        jax.eval_shape(jax.random.split, key)
    except (TypeError, ValueError):
        raise ValueError(f"key must be one key, such as jax.random.key(0), not {key!r}") from None
    return key
