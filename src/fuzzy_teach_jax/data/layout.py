"""What a table's first lines say: its separator, decimal mark and header."""

import re
from itertools import zip_longest
from statistics import median_high
from typing import NamedTuple, TypeVar

from .text import folded, is_missing, is_number, is_word, split_cells

LABEL_NAMES = ("label", "labels", "class", "target")
_SEPARATORS = ("\t", ";", "|", ",")
_LETTER = re.compile(r"[^\W\d_eE]")  # but for an exponent's
_Item = TypeVar("_Item")


class Layout(NamedTuple):
    first_line: int
    """The data start here."""
    width: int
    names: list[str] | None
    titles: dict[int, list[str]]
    """The cells of the other lines above the data, by line."""


def find_separator(lines: list[str], decimal: str | None) -> str:
    """The mark that sets the most numbers apart, or else a space."""
    lines = _later_half(lines)[-10:] + [line for line in lines if not _LETTER.search(line)][:3]

    def numbers(mark: str) -> int:
        rows = [split_cells(line, mark) for line in lines if mark != decimal or '"' in line]
        return sum(is_number(cell) for row in rows if len(row) > 1 for cell in row[:100])

    best = max(_SEPARATORS, key=numbers)
    return best if numbers(best) else " "


def refuse_doubtful_commas(lines: list[str], may_be_one_column: bool) -> None:
    """`1,25` may be one number or two, and `1,5 2,5` two numbers or three cells."""
    lines = [line.strip() for line in lines if not _LETTER.search(line)]
    if all(re.fullmatch(r"[-+]?\d+(,\d+)?(\s+[-+]?\d+(,\d+)?)*", line) for line in lines):
        for line in lines:
            if " " in line or (may_be_one_column and re.search(r",\d\d", line)):
                raise ValueError(
                    f"the comma in {line!r} may be a separator or a decimal mark; "
                    'set decimal = "." or ","'
                )


def find_decimal(rows: dict[int, list[str]], sep: str) -> str:
    """The mark in most of the numbers where it cannot be a mark between thousands."""
    votes, doubtful = {".": 0, ",": 0}, None
    for line, row in rows.items():
        for cell in (cell for cell in row if "." in cell or "," in cell):
            if re.fullmatch(r"[-+−]?[1-9]\d{0,2}([.,]\d{3})+", cell):
                # A point groups thousands only where commas are taken, hence the semicolons.
                if not doubtful and ("," in cell or sep == ";"):
                    doubtful = f"line {line} holds {cell!r}"
            elif is_number(cell):
                votes[max(".,", key=cell.rfind)] += 1
    if doubtful and not any(votes.values()):
        raise ValueError(
            f'{doubtful}, whose mark may be decimal or group thousands; set decimal = "." or ","'
        )
    return "," if votes[","] > votes["."] else "."


def find_layout(rows: dict[int, list[str]], sep: str, header: int | bool | None) -> Layout:
    """Where the data start among `rows`. `header` is its line, False for none, or None to look."""
    body = _later_half([row for line, row in rows.items() if line > (header or 0)])
    if not body:
        raise ValueError(f"there are no rows below the header on line {header}")
    width = median_high(map(extent, body))
    if header is None:
        header = _header_line(rows, body, sep)
    names = rows[header] if header else None
    if names is not None and len(names) == width - 1 and _begin_with_row_names(body):
        names = ["", *names]  # as R writes it
    start = header + 1 if header else _first_data_line(rows, width)
    titles = {line: row for line, row in rows.items() if line < start and line != header}
    lengths = [len(row) for line, row in rows.items() if line >= start]
    return Layout(start, len(names) if names else median_high(lengths), names, titles)


def filled(row: list[str]) -> int:
    return len(row) - row.count("")


def extent(row: list[str]) -> int:
    """The cells of `row`, without the empty ones at its end."""
    return next((column for column in range(len(row), 0, -1) if row[column - 1]), 0)


def counts_up(row: list[str], *firsts: int) -> bool:
    """Whether the numbers in `row` are 0, 1, 2, …, which is how pandas names columns."""
    numbers = list(filter(is_number, row))
    counts = ([str(first + i) for i in range(len(numbers))] for first in firsts)
    return len(numbers) > 1 and numbers in counts


def _header_line(rows: dict[int, list[str]], body: list[list[str]], sep: str) -> int | bool:
    """The last line that has words where the rows have numbers, above the first row of numbers."""
    sample = body[-10:]
    width, full = median_high(map(extent, body)), median_high(map(filled, body))
    columns = enumerate(zip_longest(*sample, fillvalue=""))
    numeric = [
        c for c, cells in columns if sum(map(is_number, cells)) >= (sum(map(is_word, cells)) or 1)
    ]
    header: int | bool = False
    for line, row in rows.items():
        has_names = any(is_word(row[column]) for column in numeric if column < len(row))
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
        if has_names and not numbers and (as_wide or as_r_writes) and as_full:
            header = line
    return header


def _first_data_line(rows: dict[int, list[str]], width: int) -> int:
    """A row with gaps is data, so that it is reported. A title is mostly words, and less wide."""
    for line, row in rows.items():
        data = sum(is_number(cell) or is_missing(cell) for cell in row if cell)
        if 2 * data >= filled(row) or (filled(row) == width and (data or width > 1)):
            return line
        if data and len(row) == width:
            return line
    return min(rows)


def _begin_with_row_names(body: list[list[str]]) -> bool:
    firsts = [row[0] for row in body]
    return len(set(firsts)) == len(firsts) > 1 and all(c.isdigit() or is_word(c) for c in firsts)


def _later_half(items: list[_Item]) -> list[_Item]:
    """Titles may hold any punctuation and numbers, so the first lines get no vote."""
    return items[len(items) // 2 :]
