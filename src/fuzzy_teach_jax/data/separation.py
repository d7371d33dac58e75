"""Detecting data on which a loss falls for ever as the weights grow, so that it has no minimum."""

import numpy as np
from jaxtyping import Float

from .dataset import Labels
from .minimising import RowLosses
from .whitening import Matrix

PerClass = Float[np.ndarray, "rows classes"]

SEPARABLE = "w grows, since the data are separable, wholly or in part; set weight_decay"

_LARGEST_PROGRAM = 10**6  # entries of a linear program that takes a few seconds


def no_minimiser(cause: str) -> ValueError:
    return ValueError(f"no minimiser exists: the loss keeps falling as {cause}")


def not_converged(has_decay: bool) -> ValueError:
    remedy = "raise" if has_decay else "set"
    return ValueError(
        "the fit did not converge, and the loss may have no minimum on this data, as when classes "
        f"are separable; {remedy} weight_decay, or standardise the features"
    )


def falling_sides(losses: RowLosses, y: Labels) -> Float[np.ndarray, "rows"]:
    """Return ±1 for each row whose loss falls for ever as its score goes to ±∞, and otherwise 0."""
    labels, rows = np.unique(y, return_inverse=True)
    scores = np.concatenate([[0], 2.0 ** np.arange(-2, 6, 0.5), 2.0 ** np.arange(6, 200, 8)])
    sides = np.zeros(len(labels))
    for side in (-1, 1):
        grid = np.broadcast_arrays(side * scores, labels[:, None])
        slopes = losses.with_slopes(grid[0].ravel(), grid[1].ravel())[1]
        falls = -side * np.nan_to_num(slopes).reshape(len(labels), -1)
        # A slope that shrinks until it underflows still counts as falling. One that drops to 0 at
        # once, as the hinge's does, does not.
        fades = ((falls > 0) & (falls < 1e-9 * falls[:, :1])).any(axis=1) | (falls[:, -1] > 0)
        sides[fades & (falls >= 0).all(axis=1)] = side
    return sides[rows]


def separable(design: Matrix, sides: Float[np.ndarray, "rows"]) -> bool:
    """Say whether some change of w moves scores only toward their `sides`, by a linear program.

    At least one score must move, and those whose side is 0 must stay where they are.
    """
    from scipy.optimize import LinearConstraint, milp

    if not design.size:
        return False
    margins = design * np.where(sides == 0, 1, sides)[:, None]
    limits = LinearConstraint(margins, 0, np.abs(sides))
    # The largest sum of margins within [0, 1] is 0, or else at least 1.
    result = milp(-margins.sum(axis=0), constraints=limits, bounds=(-np.inf, np.inf))
    return bool(result.success and result.fun < -0.5)


def classes_separable(design: Matrix, shares: PerClass) -> bool:
    """Say whether a softmax with these class probabilities has no minimiser.

    For large data only a cheaper test or none is made, so separable classes may be missed.
    """
    classes = shares.shape[1]
    if design.size * classes**2 > _LARGEST_PROGRAM:
        # One class against the rest is a far smaller program, and is the usual case.
        sides = np.where(shares > 0, shares == shares.sum(axis=1, keepdims=True), -1.0)
        is_small = design.size * classes <= 2 * _LARGEST_PROGRAM
        return is_small and any(separable(design, one) for one in sides.T)
    # A row's own class may gain on each class of probability 0, and must stay level with the rest.
    own = shares.argmax(axis=1)
    rows, others = np.nonzero(np.arange(classes) != own[:, None])
    gains = np.eye(classes)[own[rows]] - np.eye(classes)[others]
    pairs = (gains[:, 1:, None] * design[rows, None, :]).reshape(len(rows), -1)
    return separable(pairs, 1.0 * (shares[rows, others] == 0))


def separates(logits: PerClass, shares: PerClass) -> bool:
    """Say whether each row's own class has its largest logit, so scaling lowers the loss."""
    behind = logits.max(axis=1, keepdims=True) - logits
    return bool(behind.any() and not behind[shares > 0].any())
