"""Text files and their cells: what is a comment, a number or a gap."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

COMMENT = re.compile(r"\s*#+(\s|$)")  # with the space, or a spreadsheet's #N/A would be one
_MISSING = re.compile(r"|n/?a|<na>|nan|null|none|\?|#[a-z/0]+[!?]|#n/a", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,'’\xa0\u202f])\d{3}(\1\d{3})*(?!\1)([.,]\d+)?")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Makes whatever goes wrong with a file a ValueError that names it."""
    try:
        yield
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror or error}") from None
    except UnicodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it uncompressed, in UTF-8") from None
    except (ValueError, EOFError, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from None


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    with path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(file, 1):
            if "\0" in line:  # UTF-16 can pass for UTF-8, and pandas would cut the cell short
                raise UnicodeError
            yield number, line


def split_cells(line: str, sep: str) -> list[str]:
    line = line.strip() if sep == " " else line
    return [cell.strip() for cell in next(csv.reader([line], delimiter=sep, skipinitialspace=True))]


def to_number(cell: str, decimal: str = ".", *, grouped: bool = False) -> float:
    """NaN unless `cell` is a number. `grouped` admits the other mark between thousands."""
    cell = cell.replace("−", "-")
    other = "," if decimal == "." else "."
    match = _GROUPED.fullmatch(cell)
    if match and match[1] != decimal and (grouped or match[1] != other or match[3]):
        cell = cell.replace(match[1], "")
    try:
        return math.nan if other in cell or "_" in cell else float(cell.replace(decimal, "."))
    except ValueError:
        return math.nan


def is_number(cell: str) -> bool:
    """With either decimal mark."""
    return any(not math.isnan(to_number(cell, mark, grouped=True)) for mark in ".,")


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def is_word(cell: str) -> bool:
    return not is_missing(cell) and not is_number(cell)


def spell(number: float) -> str:
    """The shortest text that reads back as `number`, and none for NaN."""
    return "" if math.isnan(number) else repr(float(number) + 0.0).removesuffix(".0")


def folded(name: str) -> str:
    """The form in which names are compared: without case or padding, and with _ as a space."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def listed(items: list, most: int = 8) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(repr, items[:most])) + more
