"""Reading users' tables."""

import csv
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
from jaxtyping import Float

_SEPARATORS = ("\t", ";", "|", ",")
_MISSING = ("na", "n/a", "#n/a", "nan", "null", "none", "?")


def read_vectors(path: Path, decimal: str | None = None) -> Float[np.ndarray, "rows columns"]:
    """A `.npy` file, or a text table of numbers, with one vector per row.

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
    lines = ["" if line.lstrip().startswith("#") else line for line in text.splitlines()]
    # Titles may hold any punctuation, so only lines without words vote on the separator.
    numeric = "\n".join(line for line in lines if not re.search(r"[^\W\d_eE]", line))
    separator = next((mark for mark in _SEPARATORS if mark in numeric), " ")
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
    header, numbers = cells.loc[: first - 1], numbers.loc[first:]
    used = (cells.loc[first:] != "").any(axis=0)
    numbers = numbers.loc[:, used]
    if len(faults := np.argwhere(~np.isfinite(numbers.to_numpy()))):
        row, column = numbers.index[faults[0, 0]], numbers.columns[faults[0, 1]]
        found = repr(cells.loc[row, column]) if cells.loc[row, column] else "nothing"
        raise ValueError(f"line {row + 1}, column {column + 1} holds {found}, not a finite number")
    _refuse_numbering(numbers, header.loc[:, used], cells.loc[first, used].tolist())
    return numbers.to_numpy()


def _starts_the_data(cells: pd.DataFrame, numbers: pd.DataFrame) -> pd.Series:
    """Whether each row could be the first of data. One with gaps is, so that it is reported."""
    is_data = numbers.notna() | cells.map(lambda cell: cell.lower() in _MISSING)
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


def _refuse_numbering(numbers: pd.DataFrame, header: pd.DataFrame, first_row: list[str]) -> None:
    """pandas saves row and column numbers by default, and they would pass for weights."""
    rows, columns = numbers.shape
    if min(rows, columns) < 2:
        return
    if header.empty and first_row == [str(column) for column in range(columns)]:
        raise ValueError(
            "the first row may be a header that numbers the columns; remove it, "
            "or write 0.0 for its 0 if it is a vector"
        )
    counts_rows = numbers.iloc[0, 0] in (0, 1) and (numbers.iloc[:, 0].diff().iloc[1:] == 1).all()
    if not header.empty and header.iloc[-1, 0] == "" and counts_rows:
        raise ValueError("the first column has no name and numbers the rows; remove it")
