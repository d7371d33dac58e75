"""What a sweep keeps of each run. A classroom counts as one run, as good as its worst student."""

from typing import Any

import numpy as np

from ..engine import Status

Arrays = dict[str, np.ndarray]

_PER_RUN = ("status", "final_distance", "initial_distance", "steps_to_tol", "steps_taken")
_WORST_FIRST = (Status.DIVERGED, Status.STALLED, Status.RUNNING, Status.AT_PRECISION)


def by_run(fields: dict[str, Any], keeps_rows: bool) -> tuple[Arrays, Arrays]:
    """From the engine's fields, the variables of each run, and the curves that are only tallied."""
    kept, distance = {name: fields[name] for name in _PER_RUN}, fields["distance"]
    curves = fields.get("measures", {})
    if kept["status"].ndim == 2:
        has = [(kept["status"] == status).any(axis=1) for status in _WORST_FIRST]
        kept = {name: values.max(axis=1) for name, values in kept.items()}
        kept["status"] = np.select(has, _WORST_FIRST, Status.CONVERGED)
        kept["steps_to_tol"] = np.where(np.any(has, axis=0), -1, kept["steps_to_tol"])
        curves = curves | {"mean_distance": distance}
        curves = {name: curve.mean(axis=1, dtype=float) for name, curve in curves.items()}
        distance = distance.max(axis=1)
    kept |= {f"final_{name}": curve[:, -1] for name, curve in curves.items()}
    if keeps_rows and "row" in fields:
        kept["row"] = fields["row"]
    return kept, curves | {"distance": distance}
