"""Reading users' tables."""

import csv
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
from jaxtyping import Float

_SEPARATORS = ("\t", ";", "|", ",")
_COMMENT = re.compile(r"\s*#+(\s|$)")  # with the space, or a spreadsheet's #N/A would be one
_MISSING = re.compile(r"n/?a|nan|null|none|\?|#[a-z/0]+[!?]|#n/a", re.IGNORECASE)


def read_vectors(path: Path, decimal: str | None = None) -> Float[np.ndarray, "rows columns"]:
    """A `.npy` file, or a text table of numbers, with one vector per row.

    A text table with a single column is one vector, which is how `numpy.savetxt` writes one.
    Rows of text above the numbers (a title, a header) and empty rows and columns are passed over.
    The separator follows from the content, and so does `decimal` unless it is given.
    """
    try:
        if path.suffix.lower() == ".npy":
            table = np.load(path, allow_pickle=False).astype(float, casting="same_kind")
        else:
            table = _parse(path.read_text(encoding="utf-8-sig"), decimal)
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it as CSV in UTF-8, or as .npy") from None
    except (ValueError, TypeError, EOFError) as error:
        raise ValueError(f"{path}: {error}") from None
    if table.ndim not in (1, 2):
        raise ValueError(f"{path} must hold one vector per row, but has shape {table.shape}")
    return np.atleast_2d(table)


def _parse(text: str, decimal: str | None) -> Float[np.ndarray, "rows columns"]:
    lines = ["" if _COMMENT.match(line) else line for line in text.splitlines()]
    # Titles may hold any punctuation, so only lines without words vote on the separator.
    numeric = "\n".join(line for line in lines if not re.search(r"[^\W\d_eE]", line))
    voters = numeric if re.search(r"\d", numeric) else text
    separator = next((mark for mark in _SEPARATORS if mark in voters), " ")
    if decimal == "," and separator == ",":
        separator = " "
    elif decimal is None:
        decimal = _decimal_mark(numeric, separator)

    rows = csv.reader(io.StringIO("\n".join(lines)), delimiter=separator, skipinitialspace=True)
    cells = pd.DataFrame(dict(enumerate(map(str.strip, row))) for row in rows).fillna("")
    cells = cells.loc[(cells != "").any(axis=1)]
    spelled = cells.map(lambda cell: cell.replace(decimal, ".").replace("−", "-"))
    numbers = spelled.map(_to_number).astype(float)
    if not numbers.notna().any(axis=None):
        raise ValueError("it holds no numbers")

    first = _starts_the_data(cells, numbers).idxmax()
    above, body, numbers = cells.loc[: first - 1], cells.loc[first:], numbers.loc[first:]
    used = (body != "").any(axis=0)
    has_header = len(above) > 0 and (above.iloc[-1] != "").sum() >= max(used.sum() - 1, 1)
    if has_header and separator != " " and (above.iloc[-1] != "").sum() > 1:
        used |= above.iloc[-1] != ""  # a column with a name and no values is a fault
    numbers = numbers.loc[:, used]
    if len(faults := np.argwhere(~np.isfinite(numbers.to_numpy()))):
        row, column = numbers.index[faults[0, 0]], numbers.columns[faults[0, 1]]
        found = repr(cells.loc[row, column]) if cells.loc[row, column] else "nothing"
        raise ValueError(f"line {row + 1}, column {column + 1} holds {found}, not a finite number")
    _refuse_numbering(body.loc[:, used], has_header)
    return numbers.to_numpy().T if numbers.shape[1] == 1 else numbers.to_numpy()


def _starts_the_data(cells: pd.DataFrame, numbers: pd.DataFrame) -> pd.Series:
    """Whether each row could be the first of data. One with gaps is, so that it is reported."""
    is_data = numbers.notna() | cells.map(lambda cell: bool(_MISSING.fullmatch(cell)))
    filled = (cells != "").sum(axis=1)
    # A title may hold a number too, but it is mostly words and is not as wide as the table.
    mostly_data = 2 * is_data.sum(axis=1) >= filled
    return is_data.any(axis=1) & (mostly_data | (filled == filled.iloc[-1]))


def _decimal_mark(numeric: str, separator: str) -> str:
    if separator != ",":
        return "," if "," in numeric and "." not in numeric else "."
    lines = [line.strip() for line in numeric.splitlines() if line.strip()]
    if any(re.search(r"\d,\d{2}", line) for line in lines) and all(
        re.fullmatch(r"[-+]?\d+(,\d+)?(\s+[-+]?\d+(,\d+)?)*", line) for line in lines
    ):
        raise ValueError(
            f"the comma in {lines[0]!r} may be a separator or a decimal mark; "
            'set decimal = "." or ","'
        )
    return "."


def _to_number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return np.nan


def _refuse_numbering(body: pd.DataFrame, has_header: bool) -> None:
    """pandas and R save row and column numbers by default, and they would pass for weights."""

    def counts(cells: pd.Series, *firsts: int) -> bool:
        return any(list(cells) == [str(first + i) for i in range(len(cells))] for first in firsts)

    if min(body.shape) < 2:
        return
    if has_header and counts(body.iloc[:, 0], 0, 1):
        suspect = "column seems to number the rows"
    elif not has_header and counts(body.iloc[0], 0):
        suspect = "row seems to number the columns"
    else:
        return
    raise ValueError(f"the first {suspect}; remove it, or write its numbers like 1.0 to keep it")
