"""LIBSVM files: a label and then `index:value` pairs on each line."""

import io
import re
from itertools import islice
from typing import Any

import numpy as np

from ..core.printing import counted
from ..runtime import devices
from .columns import Columns, positions
from .dataset import RawData
from .extra import sklearn_datasets

_PAIRS = re.compile(r"[^\s;]+(\s+(\d+|qid):[^\s;:]+)+")
_NAME_BYTES = 100


def is_libsvm(lines: list[str]) -> bool:
    rows = (line.partition("#")[0].strip() for line in lines)
    return any(map(_PAIRS.fullmatch, islice(filter(None, rows), 20)))


def read_libsvm(
    lines: list[str], features: Columns | None, index_base: int | None, width: int | None
) -> RawData:
    numbers, labels, sparse = _parse(lines)
    notes = []
    if index_base is None:
        index_base = 0 if (sparse.indices == 0).any() else 1
        notes.append(f"took the indices to start at {index_base}")
    width = width or int(sparse.indices.max(initial=0)) + 1 - index_base
    sparse.indices -= index_base
    if len(outside := np.flatnonzero((sparse.indices < 0) | (sparse.indices >= width))):
        index = sparse.indices[outside[0]] + index_base
        line = numbers[np.searchsorted(sparse.indptr, outside[0], side="right") - 1]
        cause = "index_base is 1" if index < index_base else f"width is {width}"
        raise ValueError(f"line {line} has the index {index}, but {cause}")

    def require_memory(columns: int, rows: int) -> None:
        size = f"{counted(len(labels), 'row')} of {counted(columns, 'feature')}"
        advice = f"{size} are too many for a dense array; list fewer in features, or cut the file"
        devices.require_memory(columns * (8 * rows + _NAME_BYTES), advice, host=True)

    require_memory(width, len(labels) if features is None else 0)
    sparse.resize(len(labels), width)
    names = [f"index {index_base + column}" for column in range(width)]
    if features is not None:
        chosen = positions(features, names)
        require_memory(len(chosen), len(labels))
        sparse, names = sparse[:, chosen], [names[column] for column in chosen]
    return RawData(
        sparse.toarray(), np.array(labels, object), names, notes, lines=np.array(numbers)
    )


def _parse(lines: list[str]) -> tuple[list[int], list[str], Any]:
    """Return the rows' lines and labels, and a sparse matrix indexed as in the file."""
    numbers, labels, text = [], [], io.BytesIO()
    for number, line in enumerate(lines, 1):
        if cells := line.partition("#")[0].split():
            if ":" in cells[0] or "," in cells[0]:
                raise ValueError(f"line {number} must start with one label, not {cells[0]!r}")
            numbers.append(number)
            labels.append(cells[0])
            # scikit-learn takes only numbers as labels, and only ascending indices.
            text.write(" ".join(["0", *sorted(cells[1:], key=_index), "\n"]).encode())
    if not labels:
        raise ValueError("it has no rows")
    parse = sklearn_datasets("reading LIBSVM files").load_svmlight_file
    try:
        text.seek(0)
        return numbers, labels, parse(text, zero_based=True)[0]
    except (ValueError, OverflowError):
        last_read = numbers[text.getvalue().count(b"\n", 0, text.tell()) - 1]
        raise ValueError(
            f"line {last_read} is not a label and index:value pairs, with each index once"
        ) from None


def _index(pair: str) -> int:
    index = pair.partition(":")[0]
    return int(index) if index.isdecimal() else -1  # qid comes first
