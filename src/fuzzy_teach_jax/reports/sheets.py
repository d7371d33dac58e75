"""A table of ready text, and its forms for a terminal and for LaTeX."""

from typing import NamedTuple

from rich import box
from rich.table import Table
from rich.text import Text

from .text import for_latex

_ROWS_ON_A_PAGE = 40


def terminal_table() -> Table:
    return Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)


class Sheet(NamedTuple):
    """Columns by their headings, which may have several lines. Numbers are aligned to the right."""

    words: dict[str, list[str]]
    numbers: dict[str, list[str]]

    @property
    def headings(self) -> list[str]:
        return [*self.words, *self.numbers]

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*self.words.values(), *self.numbers.values(), strict=True))

    def for_terminal(self) -> Table:
        table = terminal_table()
        for heading in self.headings:
            table.add_column(Text(heading), justify="left" if heading in self.words else "right")
        for row in self.rows:
            table.add_row(*map(Text, row))  # as Text, brackets in a user's name are not markup
        return table

    def for_latex(self) -> str:
        """A `tabular`, or a `longtable` if it would not fit on a page."""
        rows, sides = self.rows, "l" * len(self.words) + "r" * len(self.numbers)
        is_long = len(rows) > _ROWS_ON_A_PAGE
        kind = "longtable" if is_long else "tabular"
        headings = (
            rf"\shortstack[{side}]{{" + r"\\".join(map(for_latex, heading.split("\n"))) + "}"
            for side, heading in zip(sides, self.headings, strict=True)
        )
        lines = [
            rf"% Needs \usepackage{{booktabs{',longtable' * is_long}}}.",
            rf"\begin{{{kind}}}{{{sides}}}",
            r"\toprule",
            " & ".join(headings) + r" \\",
            r"\midrule" + r"\endhead" * is_long,
            # The empty group keeps a rule from taking an opening bracket as its option.
            *("{}" + " & ".join(map(for_latex, row)) + r" \\" for row in rows),
            r"\bottomrule",
            rf"\end{{{kind}}}",
        ]
        return "\n".join(lines) + "\n"
