"""The format of `results.nc`, and keeping one sweep's results from replacing another's."""

import json
import platform
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Final

import jax
import numpy as np
import xarray as xr

from .. import __version__, devices
from ..engine import Status
from .bands import QUANTILES, kept_steps
from .experiments import EXPERIMENTS
from .plan import Plan
from .recording import MEASURES

FORMAT_VERSION = 1
MASKED = -1
"""The status of the runs of a cell with low > high."""

_ENGINE: Final = "h5netcdf"
_UNSET = {"f": np.nan, "i": -1, "b": False, "O": ""}


def empty(plan: Plan) -> xr.Dataset:
    """A dataset for `plan` in which every cell is still masked."""
    coords: dict[str, Any] = {axis.name: axis.labels for axis in plan.axes}
    grid = tuple(coords)
    coords["run"] = np.arange(plan.runs)

    def variable(dims: tuple[str, ...], fill: Any, dtype: Any, meaning: str) -> xr.Variable:
        shape = [len(coords[dim]) for dim in grid + dims]
        return xr.Variable(grid + dims, np.full(shape, fill, dtype), {"long_name": meaning})

    if plan.experiment == "teaching":
        variables = _of_teaching(plan, coords, variable)
    else:
        variables = {
            name: variable(("run",) * per_run, _UNSET[np.dtype(dtype).kind], dtype, meaning)
            for name, (meaning, dtype, per_run) in EXPERIMENTS[plan.experiment].variables.items()
        }
    variables["valid"] = variable((), False, bool, "false where low > high")
    return xr.Dataset(variables, coords, _attributes(plan))


def _of_teaching(
    plan: Plan, coords: dict[str, Any], variable: Callable[..., xr.Variable]
) -> dict[str, xr.Variable]:
    """Adds the coordinates that they need to `coords`."""
    coords |= {"quantile": list(QUANTILES), "step": kept_steps(plan.steps)}
    real, run = np.result_type(*{cell.dtype for cell in plan.cells}), ("run",)
    variables = {
        "status": variable(run, MASKED, np.int8, "why the run stopped"),
        "final_distance": variable(run, np.nan, real, "last distance to the target"),
        "initial_distance": variable(run, np.nan, real, "first distance to the target"),
        "steps_to_tol": variable(run, -1, np.int32, "examples needed to converge, or -1"),
        "steps_taken": variable(run, 0, np.int32, "examples shown"),
        "relative_distance": variable(
            ("quantile", "step"), np.nan, float, "quantiles of distance over first distance"
        ),
        "measured_rate": variable((), np.nan, float, "geometric mean factor per step"),
        "rho": variable((), np.nan, float, "(U - L)/(U + L) of the teacher's interval"),
        "lowest_rate": variable((), np.nan, float, "lowest rate the students can have"),
        "highest_rate": variable((), np.nan, float, "highest rate the students can have"),
        "labels": variable((), "", object, "kind of labels shown"),
    }
    if any(cell.students for cell in plan.cells):
        variables |= {
            "final_mean_distance": variable(run, np.nan, real, "last mean distance in the class"),
            "relative_mean_distance": variable(
                ("quantile", "step"), np.nan, float, "quantiles of mean distance over its first"
            ),
        }
    for name in plan.cells[0].measures:
        meaning = MEASURES[name]
        variables |= {
            name: variable(("step",), np.nan, float, f"{meaning}, mean over the runs"),
            f"{name}_error": variable(("step",), np.nan, float, "standard error of that mean"),
            f"final_{name}": variable(run, np.nan, real, f"last {meaning}"),
            f"target_{name}": variable((), np.nan, float, f"{meaning} of the target"),
        }
    if plan.cells[0].keeps_rows:
        coords["lesson"] = np.arange(plan.steps)
        variables["row"] = variable(("run", "lesson"), -1, np.int32, "training row shown, or -1")
    if plan.cells[0].data:
        variables["rows_used"] = variable((), "", object, "the data's size, classes and omissions")
    variables["status"].attrs |= {
        "flag_values": np.array([MASKED, *Status], np.int8),
        "flag_meanings": " ".join(["MASKED", *(status.name for status in Status)]),
    }
    return variables


def _attributes(plan: Plan) -> dict[str, Any]:
    versions = {
        "fuzzy-teach-jax": __version__,
        "jax": jax.__version__,
        "numpy": np.__version__,
        "python": platform.python_version(),
    }
    return {
        "experiment": plan.experiment,
        "format_version": FORMAT_VERSION,
        "config": json.dumps(plan.config, ensure_ascii=False),
        "files": json.dumps(plan.digests, ensure_ascii=False),
        "versions": json.dumps(versions),
        "device": devices.default_device().device_kind,
    }


def save(dataset: xr.Dataset, path: Path) -> None:
    """Write `path` whole or not at all."""
    partial = path.with_name(path.name + ".partial")
    try:
        dataset.to_netcdf(partial, engine=_ENGINE)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def load_finished(plan: Plan, path: Path) -> xr.Dataset:
    """The results at `path`, or a `ValueError` that says how they differ from `plan`'s."""
    try:
        dataset = xr.load_dataset(path, engine=_ENGINE)
        stored = {name: json.loads(dataset.attrs[name]) for name in ("config", "files")}
    except (OSError, KeyError, ValueError):
        raise ValueError(f"{path} exists and is not a readable results file") from None
    if (version := dataset.attrs.get("format_version")) != FORMAT_VERSION:
        raise ValueError(f"{path} has format version {version}, which this version cannot read")
    changes = list(_differences(stored["config"], plan.config, ""))
    changes += [
        f"the file {name} has changed"
        for name, digest in plan.digests.items()
        if stored["files"].get(name, digest) != digest
    ]
    if changes:
        raise ValueError(f"{path} holds the results of another sweep ({'; '.join(changes[:3])})")
    return dataset


def _differences(old: Any, new: Any, where: str) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(old.get(key), new.get(key), f"{where}.{key}".lstrip("."))
    elif old != new:
        before, after = (json.dumps(value, ensure_ascii=False) for value in (old, new))
        yield (
            f"{where} was {before} and is now {after}"
            if len(before + after) < 80
            else f"{where} differs"
        )
