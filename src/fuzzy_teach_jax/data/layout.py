"""Finding a table's header, its first row of data and its decimal mark from its first lines."""

import re
from collections.abc import Callable
from itertools import chain, zip_longest
from statistics import median_high
from typing import NamedTuple, TypeVar

from .text import FLAGS, folded, is_number, is_value, is_word, split_cells

HEAD_LINES = 200
LABEL_NAMES = ("label", "labels", "class", "target")
Cells = dict[int, list[str]]
"""The cells of some rows, by line."""
_Item = TypeVar("_Item")


class Layout(NamedTuple):
    first_line: int
    """The line on which the data start."""
    first_row: list[str]
    width: int
    header_line: int
    """The header's line. If there is no header it is 0, and `names` is None."""
    names: list[str] | None
    titles: Cells
    """The other lines above the data."""
    is_guessed: bool


def find_decimal(rows: Cells, sep: str) -> str:
    """Choose the decimal mark by a vote of the numbers in which it cannot group thousands."""
    votes, doubtful = {".": 0, ",": 0}, None
    for line, row in rows.items():
        for cell in (cell for cell in row if "." in cell or "," in cell):
            if re.fullmatch(r"[-+−]?[1-9]\d{0,2}([.,]\d{3})+", cell):
                # A point may group thousands if the comma is the decimal mark, which semicolons
                # between the columns suggest.
                if not doubtful and ("," in cell or sep == ";"):
                    doubtful = f"line {line} holds {cell!r}"
            elif is_number(cell):
                votes[max(".,", key=cell.rfind)] += 1
    if doubtful and not any(votes.values()):
        raise ValueError(
            f'{doubtful}, whose mark may be decimal or group thousands; set decimal = "." or ","'
        )
    return "," if votes[","] > votes["."] else "."


def find_layout(
    rows: Cells, comments: dict[int, str], sep: str, header: int | bool | None
) -> Layout:
    """Find the header and the data. `header` is a line, False for none, or None to guess it."""
    if not any(is_value(cell) for row in rows.values() for cell in row):
        advice = "; if it should, set sep to the mark between columns" * (len(rows) > 2)
        raise ValueError(f"it has no rows, or no numbers in them{advice}")
    if header and header not in rows:
        raise ValueError(f"header is {header}, but no row starts on that line")
    if not (body := later_half([row for line, row in rows.items() if line > (header or 0)])):
        raise ValueError(f"there are no rows below the header on line {header}")
    width = median_high(map(extent, body))
    columns = enumerate(zip_longest(*body[-10:], fillvalue=""))
    numeric = [c for c, cs in columns if sum(map(is_value, cs)) >= (sum(map(is_word, cs)) or 1)]
    # "true" can be a column's name, in a table whose rows never hold it.
    flag_names = FLAGS if FLAGS.keys().isdisjoint(map(str.lower, chain(*body))) else ()

    def has_names(row: list[str]) -> bool:
        cells = [row[column] for column in numeric if column < len(row)]
        return any(is_word(cell) or cell.lower() in flag_names for cell in cells)

    # A short line of numbers and names, such as "150,4,sick,well", is a title and not a row.
    others = {
        line: row for line, row in rows.items()
        if not (extent(row) < width - 1 and has_names(row) and any(map(is_number, row)))
    }  # fmt: skip
    line = _header_line(others, has_names, body, sep) if header is None else int(header)
    if not (start := next((n for n in rows if n > line), 0) if line else _first_row(others, width)):
        raise ValueError("there are no rows below the header")
    names, length = rows.get(line), median_high(len(rows[n]) for n in rows if n >= start)
    if names and len(names) == width - 1 and _begin_with_row_names(body):
        names = ["", *names]  # as R writes it
    if header is None and not line and (names := _names(comments.get(start - 1, ""), sep, length)):
        line = start - 1
    titles = {n: row for n, row in rows.items() if n < start and n != line}
    width = len(names) if names else length
    return Layout(start, rows[start], width, line, names, titles, is_guessed=header is None)


def filled(row: list[str]) -> int:
    return len(row) - row.count("")


def extent(row: list[str]) -> int:
    """Count the cells of `row`, without the empty ones at its end."""
    return next((column for column in range(len(row), 0, -1) if row[column - 1]), 0)


def counts_up(row: list[str], *firsts: int) -> bool:
    """Say whether the numbers in `row` count up from one of `firsts`, as pandas' names do."""
    numbers = list(filter(is_number, row))
    counts = ([str(first + i) for i in range(len(numbers))] for first in firsts)
    return len(numbers) > 1 and numbers in counts


def _header_line(
    rows: Cells, has_names: Callable[[list[str]], bool], body: list[list[str]], sep: str
) -> int:
    """Find the last line above the data that has words where they have numbers, or return 0."""
    width, full = median_high(map(extent, body)), median_high(map(filled, body))
    header = 0
    for line, row in rows.items():
        numbers = sum(map(is_number, row))
        if counts_up(row, 0, 1) and not header:  # such as 0,1,2,label
            labels = {cell for cell in row if folded(cell) in LABEL_NAMES}
            if labels and not any(labels & set(other) for other in body):
                return line
        if 2 * numbers > filled(row) or (numbers and (header or filled(row) == full)):
            break  # the data have begun
        # Spaces split any title into cells, and a spreadsheet pads one with empty cells.
        as_wide = len(row) == width if sep == " " else len(row) >= width
        as_r_writes = len(row) == width - 1 > 1 and _begin_with_row_names(body)
        as_full = 2 * filled(row) >= full and (filled(row) >= min(full, 2) or not row[0])
        if has_names(row) and not numbers and (as_wide or as_r_writes) and as_full:
            header = line
    return header


def _first_row(rows: Cells, width: int) -> int:
    """Find the first line of data in a table with no header.

    A title is mostly words, and narrower than the table. A row with missing values counts as data,
    so that it is reported.
    """
    for line, row in rows.items():
        data = sum(not is_word(cell) for cell in row if cell)
        if 2 * data >= filled(row) or filled(row) == width > 1 or (data and len(row) == width):
            return line
    return min(rows)


def _names(comment: str, sep: str, width: int) -> list[str] | None:
    """Return the names in a comment that is a header, as `numpy.savetxt` writes one, or None."""
    cells = split_cells(comment.strip(), sep)
    is_prose = sep == " " and not any(folded(cell) in (*LABEL_NAMES, "y") for cell in cells)
    is_header = len(cells) == width > 1 and not is_prose and not any(map(is_number, cells))
    return cells if is_header else None


def _begin_with_row_names(body: list[list[str]]) -> bool:
    firsts = [row[0] for row in body]
    return len(set(firsts)) == len(firsts) > 1 and all(c.isdigit() or is_word(c) for c in firsts)


def later_half(items: list[_Item]) -> list[_Item]:
    """Drop the first half of `items`, so that titles cannot sway a guess about the rows."""
    return items[len(items) // 2 :]
