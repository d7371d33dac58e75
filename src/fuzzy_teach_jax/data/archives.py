"""NumPy's `.npz` files."""

import math
import zipfile
import zlib
from pathlib import Path

import numpy as np

from .columns import Column, Columns, position, positions
from .dataset import Found
from .layout import LABEL_NAMES
from .text import folded, listed

_FEATURE_NAMES = ("x", "features", "data")


def is_archive(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in (b"PK\3\4", b"PK\5\6")


def read_archive(path: Path, label: Column | None, features: Columns | None) -> Found:
    """A name picks an array, and a position picks a column of the features' array."""
    arrays = _arrays(path)
    keys = list(arrays)
    if isinstance(features, list | tuple) and len(features) == 1 and isinstance(features[0], str):
        features = features[0]
    if isinstance(features, str):
        x_key, features = keys[position("features", features, keys)], None
    else:
        tables = [key for key in keys if math.prod(arrays[key].shape[1:]) > 1]
        x_key = _default("features", keys, _FEATURE_NAMES, tables)
    x = arrays[x_key]
    if x.dtype.kind not in "biuf" or not x.ndim:
        raise ValueError(f"{x_key!r} must hold rows of real numbers, not {x.dtype} {x.shape}")
    notes = [f"flattened each row of {x_key!r} from {x.shape[1:]}"] if x.ndim > 2 else []
    x = x.reshape(len(x), math.prod(x.shape[1:]))
    x = x if x.dtype == np.float32 else x.astype(float, copy=False)
    names = [f"{x_key}[{column}]" for column in range(x.shape[1])]
    chosen = list(range(len(names))) if features is None else positions(features, names)

    if label is None or isinstance(label, str):
        if label is None:
            others = [key for key in keys if key != x_key]
            label = _default("label", keys, ("y", *LABEL_NAMES), others)
        y_key = keys[position("label", label, keys)]
        y = arrays[y_key]
        if (
            y_key == x_key
            or y.shape not in ((len(x),), (len(x), 1))
            or y.dtype.kind not in "biufUS"
        ):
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
    return Found(x, y, names, notes, label_place=f"the label {y_key!r}")


def _arrays(path: Path) -> dict[str, np.ndarray]:
    advice = "save it with numpy.savez(path, x=x, y=y), or as CSV"
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = dict(archive)
    except (zipfile.BadZipFile, zlib.error):
        raise ValueError(f"it is damaged, or no .npz file; {advice}") from None
    except ValueError as error:
        raise ValueError(f"it must hold only arrays of numbers or strings ({error})") from None
    if not arrays or not all(isinstance(array, np.ndarray) for array in arrays.values()):
        raise ValueError(f"it is a spreadsheet or an archive without arrays; {advice}")
    return arrays


def _default(option: str, keys: list[str], usual: tuple[str, ...], fitting: list[str]) -> str:
    """The one array with a usual name, or else the only one that fits."""
    candidates = [key for key in keys if folded(key) in usual] or fitting
    if len(candidates) != 1:
        raise ValueError(f"set {option} to the name of one of its arrays: {listed(keys)}")
    return candidates[0]
