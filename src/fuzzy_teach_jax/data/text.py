"""Reading text files, and telling whether a cell is a number, a word or a missing value."""

import csv
import lzma
import math
import re
import tarfile
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pandas.io.common import get_handle

FORMATS = "CSV, TSV, ARFF, LIBSVM, .npz and .mat files are read, so export it as one of those"
FLAGS = {"false": 0.0, "true": 1.0}
# A space must follow the #, or a spreadsheet's #N/A would be a comment.
COMMENT = re.compile(r"\s*#+(\s|$)")
_MISSING = re.compile(r"|n/?a|<na>|nan|null|none|\?|#[a-z/0]+[!?]|#n/a", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,'’\xa0\u202f])\d{3}(\1\d{3})*(?!\1)([.,]\d+)?")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn any error in reading a file into a `ValueError` that names the file."""
    try:
        yield
    except (OSError, ImportError) as error:
        raise ValueError(f"cannot read {path}: {getattr(error, 'strerror', 0) or error}") from None
    except (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError) as error:
        raise ValueError(f"{path} is damaged, or of another format: {error}") from None
    except UnicodeError:
        raise ValueError(f"{path} is not UTF-8 text; {FORMATS}, with text in UTF-8") from None
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from None


def read_lines(path: Path) -> list[str]:
    """Return the lines of a text file, which is decompressed if its suffix says so."""
    with get_handle(path.absolute(), "r", encoding="utf-8-sig", compression="infer") as file:
        lines = [line.rstrip("\r\n") for line in file.handle]
    if any("\0" in line for line in lines):  # pandas would cut the cell short
        raise UnicodeError
    return lines


def split_cells(line: str, sep: str) -> list[str]:
    line = line.replace("\t", " ").strip() if sep == " " else line
    return [cell.strip() for cell in next(csv.reader([line], delimiter=sep, skipinitialspace=True))]


def to_number(cell: str, decimal: str = ".", *, grouped: bool = False) -> float:
    """Parse a number, or return NaN. `grouped` admits the other mark between thousands."""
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
    """Say whether `cell` is a number with either decimal mark."""
    return any(not math.isnan(to_number(cell, mark, grouped=True)) for mark in ".,")


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def is_value(cell: str) -> bool:
    return cell.lower() in FLAGS or is_number(cell)


def is_word(cell: str) -> bool:
    return not is_missing(cell) and not is_value(cell)


def spell(number: float) -> str:
    """Return the shortest text that reads back as `number`, or an empty string for NaN."""
    return "" if math.isnan(number) else repr(float(number) + 0.0).removesuffix(".0")


def folded(name: str) -> str:
    """Normalise a name for comparison: without case or padding, and with _ as a space."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def listed(items: list, most: int = 8) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(repr, items[:most])) + more
