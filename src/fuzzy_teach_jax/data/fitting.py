"""The weights that a student should end at: the minimiser of its objective on a data set."""

import jax
import numpy as np
from jaxtyping import Float

from ..core import checks
from ..runtime import devices
from ..students import Student
from ..students.labels import require_usable
from .dataset import Labels, Rows
from .minimising import Objective, RowLosses, Weights, approach, finish
from .preparing import checked_pair

Matrix = Float[np.ndarray, "_ _"]


def fit(student: Student, x: Rows, y: Labels) -> Weights:
    """w*, which minimises the mean of ℓ(σ(⟨w, x⟩), y) plus `student.penalty(w)`, in float64.

    Of the weights that give the same scores it is the shortest. If the objective is not convex,
    it is a local minimum. A ValueError says if there is no minimiser or none was found.
    """
    student = checks.part("student", student, Student)
    x, y = checked_pair(x, y)
    width = x.shape[1] + student.intercept
    devices.require_memory(
        40 * (len(x) + 2 * width) * width, "use fewer rows or features", host=True
    )
    design = np.ones((len(x), width))
    design[:, : x.shape[1]] = x

    with jax.enable_x64(True), np.errstate(all="ignore"):
        require_usable(student, y)
        decay = np.asarray(jax.grad(lambda w: 1.0 * student.penalty(w))(np.ones(width)))
        basis = _whitening(design, decay)
        objective = Objective(RowLosses(student), design @ basis, y, basis.T * decay @ basis)
        v, converged, flat = np.zeros(0), True, False
        if basis.size:
            falling = _falling_sides(objective.losses, y)
            v = approach(objective)
            if not decay.any() and (falling * (objective.design @ v) > 0).all():
                raise _no_minimiser(student)
            v, converged, flat = finish(objective, v)
            # Where a loss only fades, the gradient also vanishes on the way to infinity.
            if falling.any() and (flat or not converged):
                if _separable(design[:, decay == 0] if decay.any() else objective.design, falling):
                    raise _no_minimiser(student)
                converged &= bool(decay.any())
        w = basis @ v
        if not np.isclose(student.penalty(w), decay @ w**2 / 2, rtol=1e-6, atol=0) and converged:
            raise ValueError("fit needs a penalty that is a weighted sum of squares")
    if not converged:
        raise ValueError(
            "the fit did not converge, and the loss may have no minimum on this data; "
            f"{'raise' if decay.any() else 'set'} weight_decay, or standardise the features"
        )
    return w


def _whitening(design: Matrix, decay: Weights) -> Matrix:
    """B such that in w = Bv the squared loss has the Hessian I, and w is as short as it can be."""
    rows, width = design.shape
    used = np.flatnonzero(design.any(axis=0))
    stacked = np.vstack([design[:, used] / np.sqrt(rows), np.diag(np.sqrt(decay[used]))])
    # Columns of one size, so that a feature in small units is not taken for a collinear one.
    sizes = np.abs(stacked).max(axis=0)
    stacked /= sizes
    _, singular, directions = np.linalg.svd(np.linalg.qr(stacked, mode="r"))
    kept = singular > singular.max(initial=0) * np.finfo(float).eps * max(rows, width) ** 0.5 * 16
    # Rounding in a null direction would be magnified by a small column's large weight.
    null = np.where(np.abs(directions[~kept]) > 1e-13, directions[~kept], 0).T / sizes[:, None]
    spanning = directions[kept].T / singular[kept] / sizes[:, None]
    if null.size:
        null /= np.linalg.norm(null, axis=0)
        spanning -= null @ np.linalg.lstsq(null, spanning)[0]
    basis = np.zeros((width, kept.sum()))
    basis[used] = spanning
    return basis


def _falling_sides(losses: RowLosses, y: Labels) -> Float[np.ndarray, "rows"]:
    """±1 where a row's loss falls for ever as its score goes to ±∞, and otherwise 0."""
    labels, rows = np.unique(y, return_inverse=True)
    scores = np.concatenate([[0], 2.0 ** np.arange(-2, 6, 0.5), 2.0 ** np.arange(6, 200, 8)])
    sides = np.zeros(len(labels))
    for side in (-1, 1):
        grid = np.broadcast_arrays(side * scores, labels[:, None])
        slopes = losses.with_slopes(grid[0].ravel(), grid[1].ravel())[1]
        falls = -side * np.nan_to_num(slopes).reshape(len(labels), -1)
        # A slope that fades until it underflows is not one that ends, as the hinge's does.
        fades = ((falls > 0) & (falls < 1e-9 * falls[:, :1])).any(axis=1) | (falls[:, -1] > 0)
        sides[fades & (falls >= 0).all(axis=1)] = side
    return sides[rows]


def _separable(design: Matrix, sides: Float[np.ndarray, "rows"]) -> bool:
    """Whether some direction moves a score to its falling side, and none in any other way."""
    from scipy.optimize import LinearConstraint, milp

    if not design.size:
        return False
    margins = design * np.where(sides == 0, 1, sides)[:, None]
    limits = LinearConstraint(margins, 0, np.abs(sides))
    # The largest sum of margins within [0, 1] is 0, or else at least 1.
    result = milp(-margins.sum(axis=0), constraints=limits, bounds=(-np.inf, np.inf))
    return bool(result.success and result.fun < -0.5)


def _no_minimiser(student: Student) -> ValueError:
    if student.weight_decay is not None:
        cause = "the intercept grows, since every label is on one side; use both classes"
    else:
        cause = "w grows, since the data are separable, wholly or in part; set weight_decay"
    return ValueError(f"no minimiser exists: the loss keeps falling as {cause}")
