"""Guessing which character separates the columns of a table."""

import re
from itertools import chain

from .layout import HEAD_LINES, extent, later_half
from .text import COMMENT, is_number, is_value, split_cells

_SEPARATORS = ("\t", ";", "|", ",")
_LETTER = re.compile(r"[^\W\d_eE]")  # This matches any letter but the e of an exponent.
_DECIMAL_COMMAS = re.compile(r"([-+]?\d+(,\d+)?(\s+|$))+")
_THOUSANDS = re.compile(r"[-+]?\d{1,3}( \d{3})+([.,]\d+)?")


def find_separator(lines: list[str], decimal: str | None, may_be_one_column: bool = False) -> str:
    """Return the separator that yields the most numbers, or " " for runs of spaces and tabs."""
    lines = [line for line in lines if re.search(r"\w", line) and not COMMENT.match(line)]
    head = lines[:HEAD_LINES]
    bare = [line.strip() for line in head if not _LETTER.search(line)]
    sample = later_half(head)[-10:] + bare[:3]

    def values(mark: str) -> int:
        rows = [split_cells(line, mark) for line in sample if mark != decimal or '"' in line]
        return sum(is_value(cell) for row in rows if len(row) > 1 for cell in row[:100])

    best = max(_SEPARATORS, key=values)
    if not values(best) or (best == "\t" and _is_aligned(lines)):
        return " "
    if best == "," and not decimal and all(map(_DECIMAL_COMMAS.fullmatch, bare)):
        # 1,25 may be one number or two, and 1,5 2,5 two numbers or three cells.
        for line in bare:
            if " " in line or (may_be_one_column and re.search(r",\d\d", line)):
                raise ValueError(
                    f"the comma in {line!r} may be a separator or a decimal mark; "
                    'set decimal = "." or ","'
                )
    return best


def _is_aligned(lines: list[str]) -> bool:
    """Say whether the columns are aligned by runs of spaces and tabs, not split by single tabs.

    That is so if the runs make the rows equally long where single tabs do not. Otherwise two tabs
    enclose an empty cell, and a space belongs to its cell.
    """
    head = lines[:HEAD_LINES]
    rows = [line for line in head if "\t" in line.strip()] + later_half(head)
    rows += {line.count("\t"): line for line in lines[HEAD_LINES:]}.values()
    by_runs, by_tabs = ([split_cells(row, sep) for row in rows] for sep in " \t")
    if len(set(map(len, by_runs))) > 1:
        return False
    parted = set(chain(*by_tabs)) - {"", *chain(*by_runs)}
    numbers = [[*map(is_number, c.split())] for c in parted if not _THOUSANDS.fullmatch(c)]
    is_ragged = len(set(map(len, by_tabs))) > 1 and len(set(map(extent, by_tabs))) > 1
    return any(map(all, numbers)) or (is_ragged and all(map(any, numbers)))
