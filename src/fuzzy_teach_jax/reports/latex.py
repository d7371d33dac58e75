"""Tables and figures for a LaTeX document. The tables fit a page."""

import math
import re
from collections.abc import Iterator, Sequence

import xarray as xr

from ..core import checks
from ..core.printing import counted
from ..sweeps.experiments import EXPERIMENTS
from . import levels
from .batches import Results
from .cells import grid_axes, has_batches, is_teaching, is_valid, key_columns, measures, members
from .naming import Names, axis_label, checked, named, renamed, value_labels
from .numbers import DASH
from .panels import runs_in_words
from .sheets import Sheet
from .style import Picture, Width, inches, is_narrow
from .table import summary_sheet
from .text import as_latex, for_latex, literal, wrapped

_LINES_ON_A_PAGE = 40
_AT_MOST_A_LINE_WIDE = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


def latex_figure(figure: Picture, file: str, caption: str | None = None) -> str:
    """The LaTeX that puts a saved figure into a paper with its caption. It needs graphicx.

    A two-column figure gets `figure*`. The label is `fig:` and the file's name.

    Args:
        figure: one that a `_figure` function or `subplots` returned.
        file: where you saved it, as your document will find it.
        caption: your own caption, in which `$…$` is mathematics and all else is text. None is the
            figure's own.
    """
    if not re.fullmatch(r"[\w./:+ -]+", file := str(file)):
        raise ValueError(f"LaTeX cannot name the file {file!r}; keep to letters, digits and ./_-")
    text = _own(caption) if caption is not None else getattr(figure, "marked_caption", "")
    kind = "figure" if is_narrow(width := figure.get_figwidth()) else "figure*"
    lines = [
        rf"\begin{{{kind}}}[tp]",
        r"\centering",
        rf"\includegraphics[width=\ifdim{width:g}in>\linewidth\linewidth\else{width:g}in\fi]{{{file}}}",
        rf"\caption{{{as_latex(text)}}}\label{{fig:{file.rpartition('/')[2].partition('.')[0]}}}",
        rf"\end{{{kind}}}",
    ]
    return "\n".join(lines) + "\n"


def latex_table(
    results: Results,
    columns: Sequence[str] | None = None,
    intervals: bool = True,
    *,
    caption: str | bool = False,
    width: Width = None,
    names: Names = None,
) -> str:
    """A table with a row for each cell. It needs booktabs and graphicx, or longtable if it is long.

    Args:
        results: a sweep's results, the `Runs` of one call, or a dict of `Runs` by name.
        columns: the headings of `summary_table` to show after the axes. By default those that
            differ between the cells, and the rest are stated once, below the table.
        intervals: put its 95% confidence interval under each estimate.
        caption: True or a text of your own makes it a float with a caption, or several if it
            is long. False gives the bare table, for a float of yours.
        width: for a float, `"one-column"` gives `table`. `"two-column"` or None gives `table*`.
        names: your own words for axes, values and headings. `$…$` is mathematics.
    """
    results = named(results, names)
    sheet, keys = summary_sheet(results, intervals=True, aligned=True), key_columns(results)
    float_kind = "table" if is_narrow(inches(width, 2)) else "table*"
    if not intervals:
        values = {name: [_split(one)[0] for one in all_] for name, all_ in sheet.numbers.items()}
        sheet = sheet._replace(numbers=values)
    entries = sheet.words | sheet.numbers
    headings = {name.replace("\n", " "): name for name in entries if name not in keys}
    note = ""
    if columns is not None:
        asked = [columns] if isinstance(columns, str) else columns
        shown = [
            headings[checks.choice("column", name, headings)] for name in asked if name not in keys
        ]
        if not shown:
            raise ValueError(f"columns must list some of {', '.join(headings)}")
    else:
        same = {plain: name for plain, name in headings.items() if len(set(entries[name])) == 1}
        if sheet.numbers.keys() <= set(same.values()):  # no table would be left
            same = {plain: name for plain, name in same.items() if entries[name][0] == DASH}
        stated = [
            _stated(plain, one) for plain, name in same.items() if (one := entries[name][0]) != DASH
        ]
        note = f"In every row: {'; '.join(stated)}." if stated else ""
        shown = [name for name in headings.values() if name not in same.values()]
    words = {name: list(map(literal, values)) for name, values in sheet.words.items()}
    sheet = sheet._replace(words=words | _key_labels(results))
    titles = {name: wrapped(axis_label(results, name), 14) for name in keys}
    titles |= {name: _heading(results, name) for name in shown}
    if caption is True:
        caption = _caption(results, sheet, shown, intervals)
    elif caption:
        caption = _own(caption)
    return _typeset(sheet, titles, note, caption or "", float_kind)


def _own(caption: str) -> str:
    return checked({"caption": caption})["caption"]


def _key_labels(results: xr.Dataset) -> dict[str, list[str]]:
    """For each axis, its value in each row."""
    places = is_valid(results).values.nonzero() if grid_axes(results) else ()
    return {
        name: [labels[index] for index in indices]
        for axis, indices in zip(grid_axes(results), places, strict=True)
        for name in members(results, axis)
        for labels in [value_labels(results, name, digits=4)]
    }


def _heading(results: xr.Dataset, name: str) -> str:
    own = renamed(results, plain := name.replace("\n", " "), "")
    own = own or renamed(results, plain.replace(" ", "_"), "")
    return wrapped(own, 14) if own else literal(name)


def _caption(results: xr.Dataset, sheet: Sheet, shown: list[str], intervals: bool) -> str:
    """What the columns that are shown mean."""
    if not is_teaching(results):
        runs = counted(int(results.attrs["runs"]), "run")
        about = literal(EXPERIMENTS[results.attrs["experiment"]].caption)
        return f"{about} Means of {runs}" + ", ± half the 95% confidence interval" * intervals + "."
    entries = [entry for name in shown for entry in sheet.numbers.get(name, ())]
    steps = [name for name in shown if name.endswith("\nsteps")]
    unit = "mini-batches" if has_batches(results) else "examples"
    means = {meaning.replace(" ", "\n") for meaning in measures(results).values()}
    sentences = {
        f"Each row sums up {runs_in_words(results)}.": True,
        f"Steps are the {unit} by which that share of all the runs had converged.": steps,
        "A dash means that it never did.": any(DASH in sheet.numbers[name] for name in steps),
        "The measured rate is the geometric mean of the factor by which a step multiplied the "
        "distance to the target.": "measured\nrate" in shown,
        "$ρ = (U − L)/(U + L)$ is the best factor that a teacher can guarantee.": "ρ" in shown,
        f"Distances are the {levels.middle(results).noun} over the runs, at the last step.": any(
            name.endswith(("final\ndistance", "\nstudent")) for name in shown
        ),
        "Measures are means at the last step.": means & {*shown},
        "Brackets hold 95% confidence intervals.": any("[" in entry for entry in entries),
        "± is half a 95% confidence interval.": any("±" in entry for entry in entries),
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def _split(entry: str) -> tuple[str, str]:
    """A number, and the interval that follows it."""
    value, _, interval = entry.partition(" ")
    return value, interval


def _typeset(sheet: Sheet, titles: dict[str, str], note: str, caption: str, float_kind: str) -> str:
    """The columns that `titles` has. The titles, the caption and the sheet's words are marked."""
    sides = "".join("l" if name in sheet.words else "r" for name in titles)
    headings = (
        rf"\shortstack[{side}]{{\strut{{}}{_stacked(title)}\strut}}"
        for side, title in zip(sides, titles.values(), strict=True)
    )
    head, rows = " & ".join(headings) + r" \\", list(_rows(sheet, list(titles)))
    pages = math.ceil(sum(map(len, rows)) / _LINES_ON_A_PAGE)
    is_long = pages > 1 and not caption
    package = "longtable" if is_long else "graphicx"
    lines = [rf"% Needs \usepackage{{booktabs,{package}}}. Intervals are for 95% confidence."]
    if not caption:
        return "\n".join(lines + _tabular(sides, head, rows, note, is_long)) + "\n"
    # A longtable is refused in a document of two columns, so each page is a float of its own.
    size = math.ceil(len(rows) / pages)
    for first in range(0, len(rows), size):
        lines += [
            rf"\begin{{{float_kind}}}[tp]",
            rf"\caption{{{'The last table, continued.' if first else as_latex(caption)}}}",
            r"\centering\smallskip",
            *_tabular(sides, head, rows[first : first + size], note, is_long=False),
            rf"\end{{{float_kind}}}",
        ]
    return "\n".join(lines) + "\n"


def _stacked(title: str) -> str:
    return r"\\".join(map(as_latex, title.split("\n")))


def _stated(heading: str, entry: str) -> str:
    """What a column says if it is the same in every row."""
    return f"{entry} {heading}" if heading == "labels" or "%" in entry else f"{heading} {entry}"


def _tabular(sides: str, head: str, rows: list[list[str]], note: str, is_long: bool) -> list[str]:
    kind, size = ("longtable", "scriptsize") if is_long else ("tabular", "footnotesize")
    table = [
        rf"\begin{{{kind}}}{{{sides}}}",
        r"\toprule",
        head,
        r"\midrule" + r"\endhead" * is_long,
        *(line for row in rows for line in row),
        r"\bottomrule",
        rf"\end{{{kind}}}",
    ]
    if not is_long:
        table = [r"\noindent" + _AT_MOST_A_LINE_WIDE, *table[:-1], table[-1] + "}"]
    return [
        rf"\begingroup\setlength{{\tabcolsep}}{{4pt}}\{size}",
        *table,
        *([r"\par\smallskip\noindent " + for_latex(note)] if note else []),
        r"\par\endgroup",
    ]


def _rows(sheet: Sheet, names: list[str]) -> Iterator[list[str]]:
    """For each cell, the line of its numbers and that of any intervals."""
    columns = [
        [(word, "") for word in sheet.words[name]]
        if name in sheet.words
        else map(_split, sheet.numbers[name])
        for name in names
    ]
    for row in zip(*columns, strict=True):
        values, intervals = zip(*row, strict=True)
        # The empty group keeps a rule from taking an opening bracket as its option, and the star
        # keeps a page from ending between a number and its interval.
        lines = ["{}" + " & ".join(map(as_latex, values)) + r" \\" + "*" * any(intervals)]
        if any(intervals):
            small = (one and rf"\scriptsize {for_latex(one)}" for one in intervals)
            lines.append("{}" + " & ".join(small) + r" \\[2pt]")
        yield lines
