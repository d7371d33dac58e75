"""The file `results.nc`, and the attributes that say which sweep it belongs to."""

import difflib
import io
import json
import logging
import platform
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Final

import jax
import numpy as np
import xarray as xr

from .. import __version__
from ..engine import Status
from ..runtime import devices
from .config import KEYS
from .digests import is_comparable, unchecked
from .plan import SweepPlan
from .schema import MASKED

FORMAT_VERSION = 1
RESULTS = "results.nc"

_ENGINE: Final = "h5netcdf"
_UNCHECKED = (
    "The results in the folder are used although there is no telling whether these have changed: "
    "%s. Either an earlier version of fuzzy-teach-jax wrote them, or the code has a callback. If "
    "you have changed the code, its data or anything that it reads, they are out of date: run the "
    "sweep again with --overwrite (in Python, overwrite=True)."
)

log = logging.getLogger("fuzzy_teach_jax.sweeps")


def empty(plan: SweepPlan) -> xr.Dataset:
    """Return a dataset for `plan` in which every cell is still masked."""
    grid, (variables, lengths) = tuple(axis.name for axis in plan.axes), plan.schema
    coordinates = {
        **{one.name: (axis.name, one.labels) for axis in plan.axes for one in axis.members},
        **{dim: (dim, _array(values)) for dim, values in lengths.items()},
    }
    dataset, blanks = xr.Dataset(coords=coordinates, attrs=identity(plan)), {}
    for name, variable in variables.items():
        shape = [dataset.sizes[dim] for dim in grid + variable.dims]
        values = np.full(shape, variable.fill, variable.dtype)
        blanks[name] = grid + variable.dims, values, {"long_name": variable.meaning}
    dataset.update(blanks)  # at once, since each update aligns all the variables
    if "status" in dataset:
        dataset["status"].attrs |= {
            "flag_values": np.array([MASKED, *Status], np.int8),
            "flag_meanings": " ".join(["MASKED", *(status.name for status in Status)]),
        }
    return dataset


def _array(values: Any) -> np.ndarray:
    return np.arange(len(values)) if isinstance(values, range) else np.asarray(values)


def identity(plan: SweepPlan) -> dict[str, Any]:
    """Return the attributes that identify the sweep: its config, digests and sources."""
    described = {"config": plan.config, "files": plan.digests, "sources": plan.sources}
    return {
        "format_version": FORMAT_VERSION,
        "experiment": plan.experiment,
        "runs": plan.runs,
        **{name: json.dumps(v, ensure_ascii=False, default=str) for name, v in described.items()},
    }


def origin() -> dict[str, str]:
    """Return the versions of the software and the kind of device that this thread computes with."""
    return {
        "fuzzy-teach-jax": __version__,
        "jax": jax.__version__,
        "numpy": np.__version__,
        "python": platform.python_version(),
        "device": devices.default_device().device_kind,
    }


def origins(of_chunks: Iterable[dict[str, str]]) -> dict[str, str]:
    """Return the attributes that say what computed the chunks.

    Several values are joined by commas.
    """
    found = list(of_chunks)
    joined = {name: ", ".join(sorted({one[name] for one in found})) for name in found[0]}
    return {"device": joined.pop("device"), "versions": json.dumps(joined)}


def encoded(dataset: xr.Dataset) -> memoryview:
    """Encode the results file in memory, since HDF5 does not survive a full disk."""
    packed = {
        name: {"zlib": True, "complevel": 1}
        for name, variable in dataset.data_vars.items()
        if variable.size > 4096 and variable.dtype.kind in "if" and "run" not in variable.dims
    }
    dataset.to_netcdf(content := io.BytesIO(), engine=_ENGINE, encoding=packed)
    return content.getbuffer()


def load(path: str | PathLike[str]) -> xr.Dataset:
    """Load the results of a sweep. None of the code that its config names is run.

    Args:
        path: the sweep's folder, or the file `results.nc` itself.

    Returns:
        The dataset that `sweep` returned, with a dimension for each axis of the grid.

    Raises:
        ValueError: if the sweep is not finished, or the file is damaged or has an unknown format.
    """
    file = Path(path) / RESULTS if Path(path).is_dir() else Path(path)
    if not file.exists():
        raise ValueError(f"there is no {file}; if a sweep was interrupted, run it again to finish")
    try:
        dataset = xr.load_dataset(file, engine=_ENGINE)
        version = dataset.attrs["format_version"]
    except (OSError, KeyError, ValueError):
        raise ValueError(f"{file} is not a readable results file") from None
    if version != FORMAT_VERSION:
        raise ValueError(f"{file} has format version {version}, which this version cannot read")
    if missing := {"experiment", "runs", "config", "files", "sources"} - dataset.attrs.keys():
        raise ValueError(
            f"{file} is not a whole results file: it lacks {', '.join(sorted(missing))}"
        )
    return dataset


def differences(stored: Mapping[Any, Any], plan: SweepPlan) -> list[str]:
    """List the ways in which `plan` differs from the sweep whose attributes are `stored`."""
    old, new = (
        {name: json.loads(attributes[name]) for name in ("config", "files", "sources")}
        for attributes in (stored, identity(plan))
    )
    # A key that is newer than the stored sweep had its default there.
    defaults = KEYS.get(old["config"].get("experiment"), {})
    old["config"] = {key: defaults[key] for key in new["config"] if key in defaults} | old["config"]
    unknown = unchecked(old["files"], new["files"])
    edits = [
        f"{name} has changed{_edit(old['sources'].get(name), new['sources'].get(name))}"
        for name, digest in new["files"].items()
        if is_comparable(old["files"].get(name), digest) and old["files"][name] != digest
    ]
    then = json.loads(stored.get("versions", "{}")).get("jax", jax.__version__)
    if edits and then != jax.__version__:
        edits.append(f"JAX was {then}, and may have traced the same code in another way")
    changes = [*_changed_keys(old["config"], new["config"], ""), *edits]
    if unknown and not changes:
        log.warning(_UNCHECKED, ", ".join(unknown))
    return changes


def _changed_keys(old: Any, new: Any, where: str) -> Iterator[str]:
    before, after = (json.dumps(value, ensure_ascii=False) for value in (old, new))
    if old == new or before == after:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _changed_keys(old.get(key), new.get(key), f"{where}.{key}".lstrip("."))
    elif len(before + after) < 100:
        yield f"{where} was {before} and is now {after}"
    elif not (isinstance(old, list) and isinstance(new, list)):
        yield f"{where} differs"
    elif len(old) != len(new):
        yield f"{where} had {len(old)} entries and now has {len(new)}"
    else:
        for place, pair in enumerate(zip(old, new, strict=True)):
            yield from _changed_keys(pair[0], pair[1], f"{where}[{place}]")


def _edit(old: str | None, new: str | None) -> str:
    """Describe the first lines that differ between two texts, if both are known."""
    if old is None or new is None:
        return ""
    before, after = old.splitlines(), new.splitlines()
    for kind, i, j, k, m in difflib.SequenceMatcher(None, before, after).get_opcodes():
        if kind != "equal":
            was, now = (" ".join(" ".join(t).split())[:100] for t in (before[i:j], after[k:m]))
            return f" at line {k + 1}, from {was!r} to {now!r}"
    return ""
