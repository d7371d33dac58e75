"""Weka's ARFF files, which are tables whose header is a list of declarations."""

import re

_ATTRIBUTE = re.compile(r"""\s*@attribute\s+(?:'(.*?)'|"(.*?)"|([^\s{]+))""", re.IGNORECASE)


def is_arff(lines: list[str]) -> bool:
    first = next((line for line in map(str.strip, lines) if line and line[0] != "%"), "")
    return first.lower().startswith("@relation")


def as_table(lines: list[str]) -> tuple[list[str], str, int]:
    """Rewrite an ARFF file as a text table, with the columns' names in place of `@data`.

    Returns:
        The table's lines, its separator, and the number of its header's line.
    """
    header = next((n for n, line in enumerate(lines, 1) if line.lower().split() == ["@data"]), 0)
    rows = [re.sub(r"^\s*%.*", "", line) for line in lines[header:]]
    if not header or any(row.lstrip().startswith("{") for row in rows):
        raise ValueError("only ARFF files with dense rows below @data are read; export it as CSV")
    names = ["".join(found.groups("")) for found in map(_ATTRIBUTE.match, lines[:header]) if found]
    sep = "," if any("," in row for row in rows) else " "
    rows = [row if '"' in row else re.sub(r"\B'|'\B", '"', row) for row in rows]
    return [""] * (header - 1) + [sep.join(f'"{name}"' for name in names), *rows], sep, header
