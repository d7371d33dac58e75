"""A table of ready text, and its form for a terminal."""

from typing import NamedTuple

from rich import box
from rich.table import Table
from rich.text import Text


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
