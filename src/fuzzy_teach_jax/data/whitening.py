"""Coordinates for a linear model in which the units of the features play no part."""

import numpy as np
from jaxtyping import Float

from ..runtime import devices
from .dataset import Rows
from .minimising import Weights

Matrix = Float[np.ndarray, "_ _"]


def design_of(x: Rows, intercept: bool) -> Matrix:
    """Return the design matrix: x in float64, with a column of ones for an intercept."""
    width = x.shape[1] + intercept
    devices.require_memory(
        40 * (len(x) + 2 * width) * width, "use fewer rows or features", host=True
    )
    design = np.ones((len(x), width))
    design[:, : x.shape[1]] = x
    return design


def whitening(design: Matrix, decay: Weights) -> Matrix:
    """Return a basis B such that, with w = Bv, the squared loss has the Hessian I in v.

    Of the weights that give the same scores, Bv is the shortest.
    """
    rows, width = design.shape
    used = np.flatnonzero(design.any(axis=0))
    stacked = np.vstack([design[:, used] / np.sqrt(rows), np.diag(np.sqrt(decay[used]))])
    # The columns are scaled to one size, so that a feature in small units is not taken for a
    # collinear one.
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


def coordinates(w: Matrix, design: Matrix, decay: Weights, basis: Matrix) -> Matrix:
    """Return the v for which Bv gives the scores of w, for one w or for rows of them."""
    return (w @ design.T @ design / len(design) + w * decay) @ basis
