"""Reading the cells of a text table. This module picks out its rows, and pandas parses them."""

import csv
import io
import re
import warnings
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from ..core.printing import counted
from .layout import HEAD_LINES, Layout, counts_up, extent, find_decimal, find_layout
from .text import COMMENT, FLAGS, is_word, spell, split_cells, to_number

# Before 3.1, pandas rounds the last digit wrongly unless asked not to. From then on, asking warns.
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
_EXACT = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}


class TextTable(NamedTuple):
    """The cells of a text table, as numbers where they are numbers and otherwise as text."""

    numbers: Float[np.ndarray, "rows columns"]
    """The cells, with NaN where one is empty or holds text. True and False are 1 and 0."""
    texts: dict[int, dict[int, str]]
    """The cells that hold text, by column and then by row."""
    whole: Bool[np.ndarray, "columns"]
    """For each column, whether every cell is written as a whole number."""
    lines: Int[np.ndarray, "rows"]
    layout: Layout
    comments: dict[int, str]

    @property
    def header(self) -> list[str]:
        return self.layout.names or [""] * self.layout.width

    def place(self, column: int) -> str:
        return f"column {column + 1}" + f" ({self.header[column]!r})" * bool(self.header[column])

    def cell(self, row: int, column: int) -> str:
        return self.texts.get(column, {}).get(row) or spell(self.numbers[row, column])

    def finite(self, column: int) -> Float[np.ndarray, "_"]:
        return self.numbers[np.isfinite(self.numbers[:, column]), column]

    def words(self, column: int) -> list[str]:
        return list(filter(is_word, self.texts.get(column, {}).values()))

    def used_columns(self) -> list[int]:
        """Return the columns with a name or a value."""
        empty = np.isnan(self.numbers).all(axis=0)
        return [c for c, name in enumerate(self.header) if name or c in self.texts or not empty[c]]

    def counts_columns(self) -> bool:
        """Say whether the first row may be a header of numbers, such as 2019, 2020, 2021."""
        if self.layout.names or counts_up(cells := self.layout.first_row, 0):
            return not self.layout.names
        columns = [column for column, cell in enumerate(cells) if cell]
        first, below = self.numbers[0, columns], self.numbers[1:, columns]
        is_whole = len(columns) > 2 and all(cells[column].isdecimal() for column in columns)
        if not (is_whole and len(below) and first[1] > first[0]) or np.diff(first, 2).any():
            return False
        # A short row of data may rise evenly by chance, so it must also be unlike the others.
        is_third_class = len({*below[:, -1]}) == 2 < len(below) and first[-1] not in below[:, -1]
        is_long = len(first) > 5 and np.diff(below[0], 2).any()
        return bool(is_long or is_third_class or (below % 1 > 0).mean(axis=0).max() > 0.5)

    def counts_rows(self, column: int, *, as_written: bool = True) -> bool:
        """Say whether `column` is 0, 1, 2, … or 1, 2, 3, …. With `as_written`, 1.0 is not 1."""
        numbers = self.numbers[:, column]
        counts = numbers[0] in (0, 1) and (np.diff(numbers) == 1).all()
        return bool(counts and (self.whole[column] or not as_written))


def read_table(
    lines: list[str], sep: str, decimal: str | None, header: int | bool | None = None
) -> TextTable:
    """Read a table from its lines. If `decimal` or `header` is None, it is guessed."""
    if decimal not in (None, ".", ","):
        raise ValueError(f'decimal must be "." or ",", not {decimal!r}')
    rows, comments = _rows_and_comments(lines, sep, header)
    head = {n: split_cells(rows[n], sep) for n in islice(rows, HEAD_LINES + (header or 0))}
    layout = find_layout(head, comments, sep, header)
    comments.pop(layout.header_line, None)
    rows = {line: text for line, text in rows.items() if line >= layout.first_line}
    mark = decimal or find_decimal({line: head[line] for line in head if line in rows}, sep)

    frame, texts = _parse(rows, sep, mark, layout.width), {}
    kinds = np.array([dtype.kind for dtype in frame.dtypes])
    for column in np.flatnonzero(~np.isin(kinds, list("iuf"))).tolist():
        frame[column], texts[column] = _sort_out(frame[column], mark, grouped=decimal is not None)
    texts = {column: found for column, found in texts.items() if found}
    return TextTable(
        frame.to_numpy(float), texts, kinds == "i", np.array([*rows]), layout, comments
    )


def _rows_and_comments(
    lines: list[str], sep: str, header: int | bool | None
) -> tuple[dict[int, str], dict[int, str]]:
    """Return the non-empty rows and the comments, each keyed by its first line, counted from 1."""
    rows, comments, last = {}, {}, 0
    has_content = re.compile(rf'[^\s"{re.escape(sep)}]').search
    lines = [line.replace("\t", " ").strip() for line in lines] if sep == " " else lines
    for line, text in enumerate(lines, 1):
        if line <= last:
            continue
        if comment := COMMENT.match(text):
            text = text[comment.end() :]
            if line != header:
                comments[line] = text
                continue
        if '"' in text:  # a quoted cell may hold line breaks, but must not swallow whole rows
            parts = [text, *lines[line : line + 100]]
            reader = csv.reader((f"{p}\n" for p in parts), delimiter=sep, skipinitialspace=True)
            cells, parts = next(reader), parts[: reader.line_num]
            text, last = "\n".join(parts), line + len(parts) - 1
            is_open = cells[-1].endswith("\n") and text.count('"') % 2
            if is_open or sum(part.count(sep) >= len(cells) - 1 for part in parts) > 1:
                raise ValueError(f"line {line} opens a quote that is not closed")
        if has_content(text):
            rows[line] = text
    return rows, comments


def _parse(rows: dict[int, str], sep: str, decimal: str, width: int) -> pd.DataFrame:
    """Parse the rows into `width` columns. A longer row is refused, as its cells may be shifted."""
    for line, text in rows.items():
        if text.count(sep) >= width and (count := extent(split_cells(text, sep))) > width:
            raise ValueError(
                f"line {line} has {count} cells, but the table has {counted(width, 'column')}; "
                f"quote any cell that holds {sep!r}"
            )
    # Under a full header, pandas fills up short rows. It warns of a column with numbers and text.
    text = "\n".join([sep.join(map(str, range(width))), *rows.values()])
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        return pd.read_csv(
            io.BytesIO(text.encode()), sep=sep, decimal=decimal, usecols=range(width),
            skipinitialspace=True, index_col=False, keep_default_na=False, na_values=[""], **_EXACT,
        ).rename(columns=int)  # fmt: skip


def _sort_out(
    cells: pd.Series, decimal: str, grouped: bool
) -> tuple[Float[np.ndarray, "rows"], dict[int, str]]:
    """Split a column in which pandas met text into its numbers and its text."""
    codes, distinct = pd.factorize(cells)
    # pandas may have read a stretch of the column as floats. An empty cell has the code −1.
    spelled = [str(c).replace(".", decimal) if isinstance(c, float) else str(c) for c in distinct]
    spelled = [*map(str.strip, spelled), ""]
    numbers = np.array([to_number(cell, decimal, grouped=grouped) for cell in spelled])
    rows = np.flatnonzero(np.isnan(numbers)[codes]).tolist()
    if set(numbers[~np.isnan(numbers)]) <= {0, 1}:  # among other numbers, True is stray text
        numbers = np.fmax(numbers, [FLAGS.get(cell.lower(), np.nan) for cell in spelled])
    return numbers[codes], {row: text for row in rows if (text := spelled[codes[row]])}
