"""Fitting w* for a student with one score ⟨w, x⟩. JAX's float64 must be switched on."""

import jax
import numpy as np

from ..students import Student
from .dataset import Labels, Rows
from .minimising import RegularisedLoss, RowLosses, Weights, approximate, refine
from .separation import SEPARABLE, falling_sides, no_minimiser, not_converged, separable
from .whitening import coordinates, design_of, whitening


def fit_one_score(student: Student, x: Rows, y: Labels, start: Weights | None) -> Weights:
    """Return the minimiser of least norm, to rounding error, even if the loss has kinks."""
    design = design_of(x, student.intercept)
    decay = decay_of(student, design.shape[1])
    basis = whitening(design, decay)
    objective = RegularisedLoss(RowLosses(student), design @ basis, y, basis.T * decay @ basis)
    v, converged, flat = np.zeros(0), True, False
    if basis.size:
        falling = falling_sides(objective.losses, y)
        v = approximate(
            objective, None if start is None else coordinates(start, design, decay, basis)
        )
        if not decay.any() and (falling * (objective.design @ v) > 0).all():
            raise _no_minimiser(student)
        v, converged, flat = refine(objective, v)
        # If a loss only approaches its infimum, the gradient also vanishes on the way to infinity.
        if falling.any() and (flat or not converged):
            if separable(design[:, decay == 0] if decay.any() else objective.design, falling):
                raise _no_minimiser(student)
            converged &= bool(decay.any())
    if not converged:
        raise not_converged(bool(decay.any()))
    w = basis @ v
    if not np.isclose(student.penalty(w), decay @ w**2 / 2, rtol=1e-6, atol=0):
        raise ValueError("fit needs a penalty that is a weighted sum of squares")
    return w


def decay_of(student: Student, size: int) -> Weights:
    """Return the weight decay of each entry of w, if the penalty is a weighted sum of squares."""
    return np.asarray(jax.grad(lambda w: 1.0 * student.penalty(w))(np.ones(size)))


def _no_minimiser(student: Student) -> ValueError:
    if student.weight_decay is None:
        return no_minimiser(SEPARABLE)
    return no_minimiser("the intercept grows, since every label is on one side; use both classes")
