"""A warning for starts and targets that float32 cannot tell apart well enough."""

import logging
from typing import Any

import numpy as np
from jaxtyping import Float

IN_PYTHON = 'call jax.config.update("jax_enable_x64", True) first, and give w0 in float64'

# Rounding counts as a change of the problem if it moves a start by this share of its distance.
_SHARE = 0.01

log = logging.getLogger("fuzzy_teach_jax")


def why_changed(
    w0: Float[np.ndarray, "*runs d"], target: Float[np.ndarray, "*runs d"]
) -> str | None:
    """Say how rounding to float32 changes w0 − target, or return None if it is under 1%."""
    with np.errstate(all="ignore"):  # weights that are not finite are refused elsewhere
        # Only a start this close to its target can be affected. One entry rules out most starts,
        # which spares a pass over the rest.
        size = np.sqrt(np.einsum("...i,...i", target, target, dtype=float))
        reach = 2 * float(np.finfo(np.float32).eps) / _SHARE * size
        close = np.abs(np.subtract(w0[..., 0], target[..., 0], dtype=float)) < reach
        if not close.any():
            return None
        w, goal = (rows[close] for rows in np.broadcast_arrays(w0, target))
        exact, rounded = w.astype(float) - goal, w.astype(np.float32) - goal.astype(np.float32)
        distance, error = _norms(exact), _norms(rounded - exact)
        # A distance that is itself an error of float64 was meant to be 0.
        changed = (error > _SHARE * distance) & (distance > 1e-14 * _norms(goal))
        # Among many random starts, a few lie that close by chance. Their errors are tiny.
        if changed.sum() <= 1e-3 * close.size and not (error[changed] > 1e-3).any():
            return None
        worst = np.argmax(np.where(changed, error / distance, 0))
        return (
            f"Rounding to float32 changes the problem: a start at the distance "
            f"{distance[worst]:.3g} from its target moves by {error[worst]:.3g} relative to it."
        )


def warn(change: str, switch: str) -> None:
    log.warning("%s For float64, %s.", change, switch)


def _norms(rows: Any) -> Float[np.ndarray, "runs"]:
    return np.linalg.norm(rows.astype(float), axis=-1)
