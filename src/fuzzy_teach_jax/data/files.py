"""Loading a data set from a file of any format."""

from os import PathLike
from pathlib import Path
from typing import Any

from ..core import checks
from .archives import archive_format, read_archive
from .arff import as_table, is_arff
from .columns import Column, Columns, choose_columns
from .dataset import Dataset, assemble
from .labels import Classes, checked_classes
from .libsvm import is_libsvm, read_libsvm
from .separators import find_separator
from .tables import read_table
from .text import read_lines, reading

_OPTIONS = {
    **dict.fromkeys(("csv", "tsv", "arff"), ("label", "sep", "decimal", "header", "ignore")),
    **dict.fromkeys(("npz", "mat"), ("label",)),
    "libsvm": ("index_base", "width"),
}


def load(
    path: str | PathLike[str],
    label: Column | None = None,
    features: Columns | None = None,
    format: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    *,
    header: int | bool | None = None,
    classes: Classes = None,
    missing: str | None = None,
    index_base: int | None = None,
    width: int | None = None,
    ignore: Columns | None = None,
) -> Dataset:
    r"""Read a data set from a CSV, TSV, ARFF, LIBSVM, `.npz` or `.mat` file.

    Two classes become −1 and +1. Three or more named classes become 0, 1, 2, … in alphabetical
    order, and the result's `.classes` has their names. Other numbers stay as they are.

    Args:
        path: the file. A text file is decompressed if its suffix says that it is compressed.
        label: the label's column, by name or by position from 0, or the name of its array in an
            archive. By default it is guessed, and the result's `.notes` say how.
        features: the features' columns, given in the same way. By default they are all the others,
            except those that only number or name the rows.
        format: `"csv"`, `"tsv"`, `"arff"`, `"libsvm"`, `"npz"` or `"mat"`. By default it follows
            from the content.
        sep: the character between columns, where `" "` means any run of spaces and tabs. By default
            it follows from the content.
        decimal: the decimal mark, `"."` or `","`. By default it follows from the content.
        header: the header's line, counted from 1, or False if there is none. By default it follows
            from the content.
        classes: which classes to keep. `[negative, positive]` picks two. A longer list picks those
            classes and numbers them from 0 in its order. `"indices"` numbers all the classes from
            0, even two or numeric ones. False keeps numeric labels as they are.
        missing: `"drop"` leaves out the rows that lack a value. By default they are refused.
        index_base: the first index of a LIBSVM file. By default it is 1, unless the index 0 occurs.
        width: the number of features of a LIBSVM file. By default the largest index sets it.
        ignore: columns of a table to leave out, by name or by position.

    Returns:
        A `Dataset` of dense arrays, which unpacks as `x, y`.

    Raises:
        ValueError: if the file cannot be read, or could be read in more than one way. The message
            names the cause and the argument to set.

    Example:
        >>> import pathlib, tempfile
        >>> import fuzzy_teach_jax as ft
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "pets.csv")
        ...     _ = path.write_text("mass,height,kind\n4,25,cat\n20,50,dog\n")
        ...     x, y = ft.data.load(path, label="kind", classes=["cat", "dog"])
        >>> x.tolist(), y.tolist()
        ([[4.0, 25.0], [20.0, 50.0]], [-1.0, 1.0])
    """
    if not isinstance(path, str | PathLike):
        raise ValueError(f"path must name a file, not {path!r}")
    path, classes = Path(path).expanduser(), checked_classes(classes)
    drop = missing is not None and _choice("missing", missing, ("drop", "refuse")) == "drop"
    if header is not None and header is not False:
        header = 1 if header is True else checks.count("header", header, 1, 10**6)
    if index_base is not None:
        index_base = checks.count("index_base", index_base, 0, 1)
    if width is not None:
        width = checks.count("width", width, 1, 2**31 - 1)
    if format is not None:
        format = _choice("format", format, tuple(_OPTIONS))
    if sep is not None and (not isinstance(sep, str) or len(sep.encode()) != 1 or sep in '"\r\n'):
        raise ValueError(f'sep must be one character (" " for any spaces and tabs), not {sep!r}')
    options = {"label": label, "sep": sep, "decimal": decimal, "header": header, "ignore": ignore}

    with reading(path):
        format = format or archive_format(path)
        lines = [] if format in ("npz", "mat") else read_lines(path)
        format = format or ("arff" if is_arff(lines) else "libsvm" if is_libsvm(lines) else "csv")
        for name, value in (options | {"index_base": index_base, "width": width}).items():
            if value is not None and name not in _OPTIONS[format]:
                raise ValueError(f"its format is {format!r}, to which {name} does not apply")
        if format in ("npz", "mat"):
            found = read_archive(path, format, label, features)
        elif format == "libsvm":
            found = read_libsvm(lines, features, index_base, width)
        else:
            if format == "arff":
                lines, sep, header = as_table(lines)
            sep = sep or ("\t" if format == "tsv" else find_separator(lines, decimal))
            table = read_table(lines, sep, decimal, header)
            found = choose_columns(table, label, features, ignore)
        return assemble(path.name, found, classes, drop)


def _choice(name: str, value: Any, options: tuple[str, ...]) -> str:
    return checks.choice(name, value.lower() if isinstance(value, str) else value, options)
