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
    """Read weight vectors, such as starts or targets, from a file with one vector in each row.

    A text table with a single column is one vector, which is how `numpy.savetxt` writes one. A
    title or a header above the numbers is skipped, and so are empty rows and columns. The separator
    follows from the content.

    Args:
        path: a `.npy` file, or a text table of numbers.
        decimal: a text table's decimal mark, `"."` or `","`. By default it follows from the
            content.

    Returns:
        A float64 array with shape (vectors, d).

    Raises:
        ValueError: if the file cannot be read or holds anything but numbers, or if its first row or
            column seems to be an index.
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
        first = table.layout.first_row  # A short row such as 1, 2, 3 is more likely to be weights.
        if table.counts_columns() and (len(first) > 3 or counts_up(first, 0)):
            raise ValueError(f"the first row seems to number the columns; {advice}")
    return numbers.T if len(used) == 1 else numbers
