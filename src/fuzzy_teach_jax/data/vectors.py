"""Files of weight vectors."""

from os import PathLike
from pathlib import Path

import numpy as np
from jaxtyping import Float

from .layout import counts_up
from .separators import find_separator
from .tables import read_table
from .text import read_lines, reading


def read_vectors(
    path: str | PathLike[str], decimal: str | None = None
) -> Float[np.ndarray, "rows columns"]:
    """A `.npy` file, or a text table of numbers, with one vector per row.

    A text table with a single column is one vector, which is how `numpy.savetxt` writes one.
    Rows of text above the numbers (a title, a header) and empty rows and columns are passed over.
    The separator follows from the content, and so does `decimal` unless it is given.
    """
    with reading(path := Path(path).expanduser()):
        if path.suffix.lower() != ".npy":
            return _from_table(path, decimal)
        array = np.load(path, allow_pickle=False)
    if not isinstance(array, np.ndarray) or array.dtype.kind not in "biuf":
        raise ValueError(f"{path} must hold one array of real numbers")
    if array.ndim not in (1, 2):
        raise ValueError(f"{path} must hold one vector per row, but has shape {array.shape}")
    return np.atleast_2d(array.astype(float))


def _from_table(path: Path, decimal: str | None) -> Float[np.ndarray, "rows columns"]:
    lines = read_lines(path)
    table = read_table(lines, find_separator(lines, decimal, may_be_one_column=True), decimal)
    used = table.used_columns()
    numbers = table.numbers[:, used]
    if len(faults := np.argwhere(~np.isfinite(numbers))):
        row, column = faults[0, 0], used[faults[0, 1]]
        found = repr(cell) if (cell := table.cell(row, column)) else "nothing"
        raise ValueError(
            f"line {table.lines[row]}, column {column + 1} holds {found}, not a finite number"
        )
    if min(numbers.shape) > 1:
        # pandas and R save row and column numbers by default, and they would pass for weights.
        advice = "remove it, or write its numbers like 1.0 to keep it"
        if table.layout.names and table.counts_rows(used[0]):
            raise ValueError(f"the first column seems to number the rows; {advice}")
        first = table.layout.first_row  # of which a short 1, 2, 3 is a likely start
        if table.counts_columns() and (len(first) > 3 or counts_up(first, 0)):
            raise ValueError(f"the first row seems to number the columns; {advice}")
    return numbers.T if len(used) == 1 else numbers
