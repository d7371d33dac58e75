"""The record of a batch as labelled arrays, with NaN for the steps that were not taken."""

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from jaxtyping import Float

from ..engine.status import Status

if TYPE_CHECKING:
    import pandas as pd

    from .result import Runs

_MEANINGS = {
    "status": "why the run stopped",
    "final_distance": "last distance to the target",
    "initial_distance": "first distance to the target",
    "steps_to_tol": "steps needed to converge",
    "steps_taken": "steps taken",
    "unresolved": "whether the search was too coarse at some step",
    "distance": "distance to the target",
    "weights": "the student's weights",
    "target": "the target's weights",
    "x": "example shown",
    "y": "label shown",
    "row": "row of the pool shown",
    "rate": "learning rate η",
    "factor": "worst-case factor for the rates that the teacher assumes",
    "gamma": "γ = ⟨x, δ⟩/‖δ‖²",
    "gain": "q = ⟨δ − δ⁺, δ⟩/(η‖δ‖²)",
}
_PER_STUDENT = ("status", "final_distance", "initial_distance", "steps_to_tol", "steps_taken")


def dataset(runs: "Runs") -> xr.Dataset:
    """See `Runs.to_xarray`."""
    found, (per_run, per_student) = _endings(runs), _dims(runs)
    member = ("member",) * (runs.batch_size is not None)
    taken = found["steps_taken"].variable

    def add(
        name: str, dims: tuple[str, ...], values: Any, inner: str = "", label: str = ""
    ) -> None:
        """Axes beyond `dims` are named after `inner`."""
        if values is None:
            return
        variable = xr.Variable(
            dims + _numbered(inner, np.ndim(values) - len(dims)), np.array(values)
        )
        for time, extra in (("step", 1), ("lesson", 0)):
            if time in dims:
                # All in a class see an example as long as any of them learns.
                count = taken.max([dim for dim in taken.dims if dim not in dims]) + extra
                variable = variable.where(
                    xr.Variable(time, np.arange(variable.sizes[time])) < count
                )
        found[name] = variable
        found[name].attrs["long_name"] = label or _MEANINGS[name]

    add("distance", (*per_student, "step"), runs.distance)
    for name, curve in (runs.measures or {}).items():
        add(_measure_name(name), (*per_student, "step"), curve, label=str(name))
    add("weights", (*per_student, "step", "weight"), runs.weights)
    add("target", (*per_run, "weight"), runs.target)
    add("x", (*per_run, "lesson", *member), runs.x, "feature")
    add("y", (*per_run, "lesson", *member), runs.y, "output")
    if runs.row is not None:
        row = np.asarray(runs.row)
        add("row", (*per_run, "lesson", *member), np.where(row < 0, np.nan, row))
    add("rate", (*per_student, "lesson"), runs.rate)
    add("factor", (*per_student, "lesson"), runs.factor)
    if runs.target is not None:
        gamma, gain = gamma_and_gain(runs)
        add("gamma", (*per_student, "lesson", *member), gamma)
        add("gain", (*per_student, "lesson"), gain)
    return found.assign_coords({dim: np.arange(size) for dim, size in found.sizes.items()})


def frame(runs: "Runs") -> "pd.DataFrame":
    """See `Runs.to_pandas`."""
    endings = _endings(runs)
    order = _dims(runs)[1]
    if not runs.shape:
        endings, order = endings.expand_dims("run"), ("run", *order)
    table = endings.to_dataframe(order)
    names = table["status"].astype("category").cat.set_categories([one.value for one in Status])
    table.insert(1, "status_name", names.cat.rename_categories([one.name for one in Status]))
    return table


def gamma_and_gain(
    runs: "Runs",
) -> tuple[Float[np.ndarray, "*examples"], Float[np.ndarray, "*runs steps"]]:
    """γ and q of every step of a full record. They mean nothing where no step was taken."""
    w, target, x, rate = (
        np.asarray(field, float) for field in (runs.weights, runs.target, runs.x, runs.rate)
    )
    if runs.batch_size is None:
        x = np.expand_dims(x, len(runs.shape) + 1)
    if runs.is_classroom:
        target, x = target[..., None, :], np.expand_dims(x, len(runs.shape))
    error = w[..., :-1, :] - target[..., None, :]
    with np.errstate(all="ignore"):
        # In units of its largest entry, the squares of δ neither overflow nor underflow.
        unit = np.abs(error).max(axis=-1, keepdims=True)
        dual = error / unit / (np.sum((error / unit) ** 2, axis=-1, keepdims=True) * unit)
        gain = np.where(rate > 0, -np.sum(np.diff(w, axis=-2) * dual, axis=-1) / rate, np.nan)
        if runs.has_model:
            gamma = np.full((*gain.shape, runs.batch_size or 1), np.nan)
        else:  # x has no entry for an intercept, whose feature is 1
            features = x.shape[-1]
            gamma = np.einsum("...kd,...d->...k", x, dual[..., :features])
            gamma = gamma + dual[..., features:].sum(axis=-1, keepdims=True)
    return gamma if runs.batch_size else gamma[..., 0], gain


def _endings(runs: "Runs") -> xr.Dataset:
    """The variables with one value for each run or student."""
    per_run, per_student = _dims(runs)
    found = xr.Dataset(attrs={"labels": runs.labels or "unstated"})
    for name in _PER_STUDENT:
        found[name] = per_student, np.array(getattr(runs, name)), {"long_name": _MEANINGS[name]}
    found["steps_to_tol"] = found["steps_to_tol"].where(found["steps_to_tol"] >= 0)
    found["status"].attrs |= {
        "flag_values": np.array(list(Status), np.int32),
        "flag_meanings": " ".join(status.name for status in Status),
    }
    for name, values in (runs.final_measures or {}).items():
        meaning = {"long_name": f"last {name}"}
        found[f"final_{_measure_name(name)}"] = per_student, np.array(values), meaning
    if runs.unresolved is not None:
        meaning = {"long_name": _MEANINGS["unresolved"]}
        found["unresolved"] = per_run, np.array(runs.unresolved), meaning
    return found


def _dims(runs: "Runs") -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The names of the axes of a field with a value for each run, and for each student."""
    per_run = _numbered("run", len(runs.shape))
    return per_run, per_run + ("student",) * runs.is_classroom


def _numbered(name: str, count: int) -> tuple[str, ...]:
    return (name,) if count == 1 else tuple(f"{name}_{number}" for number in range(count))


def _measure_name(name: object) -> str:
    """A measure never replaces one of the record's own variables or axes."""
    axes = ("run", "student", "step", "lesson", "member", "weight", "feature", "output")
    return f"measure_{name}" if name in (*_MEANINGS, *axes) else str(name)
