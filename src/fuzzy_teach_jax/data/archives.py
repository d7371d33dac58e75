"""Files of named arrays: NumPy's `.npz` and MATLAB's `.mat`."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from ..runtime import devices
from .columns import Column, Columns, position, positions
from .dataset import RawData
from .layout import LABEL_NAMES
from .text import FORMATS, folded, listed

_FEATURE_NAMES = ("x", "features", "data")


def archive_format(path: Path) -> str | None:
    with path.open("rb") as file:
        start = file.read(11)
    if start[:4] in (b"PK\3\4", b"PK\5\6") and path.suffix.lower() != ".zip":
        return "npz"
    return "mat" if start in (b"MATLAB 5.0 ", b"MATLAB 7.3 ") else None


def read_archive(
    path: Path, format: str, label: Column | None, features: Columns | None
) -> RawData:
    """Read the features and labels of an archive.

    In `label` and `features`, a name picks an array and a position picks a column of the features'
    array.
    """
    arrays = _npz_arrays(path) if format == "npz" else _mat_arrays(path)
    if isinstance(features, list | tuple) and len(features) == 1 and isinstance(features[0], str):
        features = features[0]
    asked, features = (features, None) if isinstance(features, str) else (None, features)
    tables = [key for key, array in arrays.items() if math.prod(array.shape[1:]) > 1]
    x_key = _pick("features", asked, list(arrays), _FEATURE_NAMES, tables)
    x = arrays[x_key]
    if x.dtype.kind not in "biuf" or not x.ndim:
        raise ValueError(f"{x_key!r} must hold rows of real numbers, not {x.dtype} {x.shape}")
    notes = [f"flattened each row of {x_key!r} from {x.shape[1:]}"] if x.ndim > 2 else []
    x = x.reshape(len(x), math.prod(x.shape[1:]))
    x = x if x.dtype == np.float32 else x.astype(float, copy=False)
    names = [f"{x_key}[{column}]" for column in range(x.shape[1])]
    chosen = list(range(len(names))) if features is None else positions(features, names)

    if label is None or isinstance(label, str):
        others = [key for key in arrays if key != x_key]
        y = arrays[y_key := _pick("label", label, list(arrays), ("y", *LABEL_NAMES), others)]
        is_column = y.shape in ((len(x),), (len(x), 1)) and y.dtype.kind in "biufUS"
        if y_key == x_key or not is_column:
            raise ValueError(
                f"{y_key!r} must hold one label for each of the {len(x):,} rows of {x_key!r}, "
                f"not {y.dtype} {y.shape}"
            )
    else:
        target = position("label", label, names)
        if features is not None and target in chosen:
            raise ValueError(f"position {label} is the label, so features must not list it")
        y_key, y, chosen = names[target], x[:, target], [c for c in chosen if c != target]
    if chosen != list(range(len(names))):
        x, names = x[:, chosen], [names[column] for column in chosen]
    y = y.ravel().astype(str if y.dtype.kind in "bUS" else float)
    return RawData(x, y, names, notes, label_place=f"the label {y_key!r}")


def _npz_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = dict(archive)
    except ValueError as error:
        raise ValueError(f"it must hold only arrays of numbers or strings ({error})") from None
    if not arrays or not all(isinstance(array, np.ndarray) for array in arrays.values()):
        raise ValueError(f"it is a spreadsheet or an archive without arrays; {FORMATS}")
    if {"format", "shape", "data"} <= arrays.keys() and arrays["format"].dtype.kind in "SU":
        raise ValueError(
            "it holds a sparse matrix of SciPy's, and no labels; export both with "
            "numpy.savez(path, x=scipy.sparse.load_npz(this).toarray(), y=y)"
        )
    return arrays


def _mat_arrays(path: Path) -> dict[str, np.ndarray]:
    from scipy.io import loadmat

    try:
        found = loadmat(str(path), appendmat=False, squeeze_me=True, spmatrix=False)
    except Exception as error:  # SciPy has no one class for a file that it cannot read
        raise ValueError(f"it is damaged or too new; save it with -v7 ({error})") from None
    arrays = {key: value for key, value in found.items() if not key.startswith("__")}
    size = sum(8 * math.prod(np.shape(value)) for value in arrays.values())
    devices.require_memory(size, "save fewer rows or features", host=True)
    return {key: _plain(value) for key, value in arrays.items()}


def _plain(value: Any) -> np.ndarray:
    """Return a dense NumPy array. A MATLAB cell array of names becomes an array of strings."""
    array = value.toarray() if hasattr(value, "toarray") else np.asarray(value)
    is_names = array.dtype == object and all(isinstance(cell, str) for cell in array.flat)
    return array.astype(str) if is_names else array


def _pick(option: str, asked: str | None, keys: list[str], usual: tuple, fitting: list[str]) -> str:
    """Pick the array that is `asked` for, else one with a usual name, else the only fit."""
    if asked is not None:
        return keys[position(option, asked, keys)]
    candidates = [key for key in keys if folded(key) in usual] or fitting
    if len(candidates) != 1:
        raise ValueError(f"set {option} to the name of one of its arrays: {listed(keys)}")
    return candidates[0]
