"""What a sweep keeps of each run. A classroom counts as one run, as good as its worst student."""

import numpy as np

from ..engine import ClassroomRuns, Runs, Status

Arrays = dict[str, np.ndarray]

_PER_RUN = ("status", "final_distance", "initial_distance", "steps_to_tol", "steps_taken")
_WORST_FIRST = (Status.DIVERGED, Status.STALLED, Status.RUNNING, Status.AT_PRECISION)


def by_run(runs: Runs, keeps_rows: bool) -> tuple[Arrays, Arrays]:
    """The variables that are stored for each run, and the curves that are only tallied."""
    kept = {name: np.asarray(getattr(runs, name)) for name in _PER_RUN}
    distance = np.asarray(runs.distance)
    curves = {name: np.asarray(curve) for name, curve in (runs.measures or {}).items()}
    if isinstance(runs, ClassroomRuns):
        has = [(kept["status"] == status).any(axis=1) for status in _WORST_FIRST]
        kept = {name: values.max(axis=1) for name, values in kept.items()}
        kept["status"] = np.select(has, _WORST_FIRST, Status.CONVERGED)
        kept["steps_to_tol"] = np.where(np.any(has, axis=0), -1, kept["steps_to_tol"])
        curves = {name: curve.mean(axis=1, dtype=float) for name, curve in curves.items()}
        mean, distance = distance.mean(axis=1, dtype=float), distance.max(axis=1)
        kept["final_mean_distance"] = mean[:, -1]
        relative = {"relative_distance": distance, "relative_mean_distance": mean}
    else:
        relative = {"relative_distance": distance}
    kept |= {f"final_{name}": curve[:, -1] for name, curve in curves.items()}
    if keeps_rows and runs.row is not None:
        kept["row"] = np.asarray(runs.row)
    return kept, curves | relative
