"""What a sweep keeps of each run. A classroom counts as one run, as good as its worst student."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ..engine.status import Status, code

Arrays = dict[str, np.ndarray]
Curves = dict[str, Float[Array, "steps+1 runs"]]

PER_RUN = ("status", "final_distance", "initial_distance", "steps_to_tol", "steps_taken")
_WORST_FIRST = (Status.DIVERGED, Status.STALLED, Status.RUNNING, Status.AT_PRECISION)


def by_run(ends: dict[str, Any], curves: dict[str, Any]) -> tuple[dict[str, Array], Curves]:
    """Return the variables and curves of each run, combining the students of a classroom."""
    others, distance = {n: c for n, c in curves.items() if n != "distance"}, curves["distance"]
    if ends["status"].ndim == 2:
        has = [(ends["status"] == code(status)).any(axis=1) for status in _WORST_FIRST]
        ends = {name: values.max(axis=1) for name, values in ends.items()}
        ends["status"] = jnp.select(has, list(map(code, _WORST_FIRST)), code(Status.CONVERGED))
        ends["steps_to_tol"] = jnp.where(jnp.stack(has).any(axis=0), -1, ends["steps_to_tol"])
        others = others | {"mean_distance": distance}
        others = {name: curve.mean(axis=2, dtype=float) for name, curve in others.items()}
        distance = distance.max(axis=2)
    finals = {f"final_{name}": curve[-1] for name, curve in others.items()}
    return ends | finals, others | {"distance": distance}
