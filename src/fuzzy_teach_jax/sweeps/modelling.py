"""A config's [student.model] table: the sizes that it may leave to the data."""

from collections.abc import Collection
from typing import Any

import numpy as np

from ..core import checks
from ..losses import takes_classes
from .config import WIDTH_KEYS, Table
from .datasets import Prepared


def sizes(table: Table, required: Collection[str], rows: Prepared | None, loss: Any) -> Table:
    """Return the `features`, `outputs` and `widths` among a model's `required` arguments."""

    def size(key: str) -> Any:
        if key in table:
            return table[key]
        if rows is None:
            raise ValueError(f"{table['kind']} needs {key}, or a [data] table to take it from")
        return _features(rows) if key == "features" else _outputs(rows, loss)

    found = {key: size(key) for key in ("features", "outputs") if key in required}
    if "widths" not in required:
        return found
    if "widths" in table:
        if others := [key for key in WIDTH_KEYS if key in table and key not in required]:
            raise ValueError(f"give either widths or {others[0]}, not both")
        return found
    if "hidden" not in table:
        raise ValueError(
            f"{table['kind']} needs hidden, as in hidden = [32], or widths, as in [64, 32, 10]"
        )
    layers = table["hidden"] if isinstance(table["hidden"], list) else [table["hidden"]]
    hidden = [checks.count("each of hidden", width, least=1) for width in layers]
    return found | {"widths": [size("features"), *hidden, size("outputs")]}


def _features(rows: Prepared) -> int | tuple[int, ...]:
    shape = rows.train[0].shape[1:]
    return shape[0] if len(shape) == 1 else shape


def _outputs(rows: Prepared, loss: Any) -> int:
    y = np.concatenate([rows.train[1], rows.test[1]])
    if y.ndim > 1:
        return y[0].size
    if rows.has_signs:
        return 2 if takes_classes(loss) else 1
    labels = np.unique(y)
    if rows.classes:
        return rows.classes
    are_indices = len(labels) > 1 and np.array_equal(labels, np.arange(len(labels)))
    if takes_classes(loss) and not are_indices:
        raise ValueError(
            f"the loss takes classes, but the {len(labels):,} labels from {labels[0]:g} to "
            f'{labels[-1]:g} are not 0, 1, 2, …; set classes = "indices" in [data], or outputs here'
        )
    if are_indices and not takes_classes(loss):
        # With one output, a cross-entropy of the user's own would silently be constant.
        raise ValueError(
            f"the labels 0 to {len(labels) - 1} may be classes or numbers; "
            f"set outputs = {len(labels)} for classes, or outputs = 1 for numbers"
        )
    return len(labels) if are_indices else 1
