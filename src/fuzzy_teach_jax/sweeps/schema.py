"""The variables and coordinates of a sweep's results, apart from its axes."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..engine import Status
from . import experiment_statistics
from .config import Table
from .experiments import EXPERIMENTS, Experiment
from .recording import MEASURES
from .statistics import kept_steps
from .teaching import Cell

MASKED = -1
"""The status of the runs of a cell with low > high."""

_UNSET = {"f": np.nan, "i": -1, "b": False, "O": ""}


class Variable(NamedTuple):
    meaning: str
    dims: tuple[str, ...] = ()
    """Its dimensions after those of the grid."""
    dtype: Any = float
    unset: Any = None

    @property
    def fill(self) -> Any:
        """Its value in a masked cell."""
        return _UNSET[np.dtype(self.dtype).kind] if self.unset is None else self.unset


class Schema(NamedTuple):
    variables: dict[str, Variable]
    coordinates: dict[str, Any]

    @classmethod
    def of(cls, cells: Sequence[Any], config: Table) -> "Schema":
        known: dict[str, Any] = {"run": range(cells[0].runs)}
        if config["experiment"] == "teaching":
            variables = _statistics(cells) | (_runs(cells) if config["keep"] == "runs" else {})
            steps = kept_steps({cell.steps for cell in cells})
            known |= {
                "quantile": config["quantiles"],
                "step": steps,
                "lesson": range(steps[-1]),
                "member": range(_largest_batch(cells)),
                "examples": range(steps[-1] + 1),
                "status_name": [status.name for status in Status],
                "end": ["low", "high"],
            }
        else:
            variables = _of_experiment(EXPERIMENTS[config["experiment"]], config["keep"] == "runs")
            known["end"] = ["low", "high"]
        variables["valid"] = Variable("false where low > high", dtype=bool)
        used = {dim for variable in variables.values() for dim in variable.dims}
        return cls(variables, {dim: values for dim, values in known.items() if dim in used})

    def size(self, cells: int) -> int:
        """Return the bytes of the results of a grid."""
        lengths = {dim: len(values) for dim, values in self.coordinates.items()}
        return 8 * sum(lengths.values()) + cells * sum(
            np.dtype(variable.dtype).itemsize * math.prod(lengths[dim] for dim in variable.dims)
            for variable in self.variables.values()
        )


def _of_experiment(experiment: Experiment, keeps_runs: bool) -> dict[str, Variable]:
    variables = {
        name: Variable(meaning, ("run",) * per_run, dtype)
        for name, (meaning, dtype, per_run) in experiment.variables.items()
        if keeps_runs or not per_run
    }
    for name, meaning in experiment_statistics.meanings(experiment).items():
        dims = ("end",) * name.endswith("_interval")
        variables[name] = Variable(meaning, dims, np.int64 if name.endswith("_runs") else float)
    return variables


def _largest_batch(cells: Sequence[Cell]) -> int:
    """Return the size of the largest mini-batch, or 0 if no cell shows any."""
    return max((size for cell in cells for size in cell.teacher.batch_shape), default=0)


def _runs(cells: Sequence[Cell]) -> dict[str, Variable]:
    real, run = np.result_type(*{cell.dtype for cell in cells}), ("run",)
    variables = {
        "status": Variable("why the run stopped", run, np.int8, MASKED),
        "final_distance": Variable("last distance to the target", run, real),
        "initial_distance": Variable("first distance to the target", run, real),
        "steps_to_tol": Variable("examples needed to converge, or -1", run, np.int32),
        "steps_taken": Variable("examples shown", run, np.int32, 0),
    }
    if any(cell.students for cell in cells):
        variables["final_mean_distance"] = Variable("last mean distance in the class", run, real)
    for name in cells[0].measures:
        variables[f"final_{name}"] = Variable(f"last {MEASURES[name]}", run, real)
    if cells[0].keeps_rows:
        dims = (*run, "lesson", *["member"] * bool(_largest_batch(cells)))
        variables["row"] = Variable("training row shown, or -1", dims, np.int32)
    return variables


def _statistics(cells: Sequence[Cell]) -> dict[str, Variable]:
    step, quantile, status = ("step",), ("quantile",), ("status_name",)
    estimates = {
        "status_share": Variable("share of the runs", status),
        "steps_quantile": Variable("examples by which that share had converged", quantile),
        "final_distance_quantile": Variable("quantiles of the last distance", quantile),
        "relative_distance": Variable("quantiles of distance over first distance", quantile + step),
        "log_distance": Variable("mean natural logarithm of distance", step),
        "log_relative_distance": Variable("mean logarithm of distance over first distance", step),
        "measured_rate": Variable("geometric mean factor per step"),
    }
    exact = {
        "status_count": Variable("runs", status, np.int64, 0),
        "steps_histogram": Variable("runs by examples shown", (*status, "examples"), np.int64, 0),
        "rho": Variable("(U - L)/(U + L) of the teacher's interval"),
        "lowest_rate": Variable("lowest rate the students can have"),
        "highest_rate": Variable("highest rate the students can have"),
        "labels": Variable("kind of labels shown", dtype=object),
        "conditions": Variable("what can keep the runs from converging", dtype=object),
    }
    if any(cell.students for cell in cells):
        estimates |= {
            "final_mean_distance_quantile": Variable("quantiles of last mean distance", quantile),
            "relative_mean_distance": Variable(
                "quantiles of mean distance over its first", quantile + step
            ),
        }
    for name in cells[0].measures:
        estimates[name] = Variable(f"mean {MEASURES[name]}", step)
        estimates[f"final_{name}_mean"] = Variable(f"mean last {MEASURES[name]}")
        exact[f"target_{name}"] = Variable(f"{MEASURES[name]} of the target")
    if _largest_batch(cells):
        exact["batch_size"] = Variable("examples in each step", dtype=np.int32)
    if cells[0].data:
        exact["rows_used"] = Variable("the data's size, classes and omissions", dtype=object)
    intervals = {
        f"{name}_interval": Variable(f"95% confidence interval of {name}", (*one.dims, "end"))
        for name, one in estimates.items()
    }
    return estimates | intervals | exact
