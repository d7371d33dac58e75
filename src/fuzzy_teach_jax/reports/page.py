"""The report as one HTML page, which needs no other file and runs no script."""

import base64
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import xarray as xr

from .cells import grid_axes, is_teaching, is_valid, members
from .table import notes, status_sheet, summary_sheet

_MOST_ROWS = 500


class Shown(NamedTuple):
    """A figure on the page."""

    png: bytes
    inches: float
    caption: str

    @property
    def encoded(self) -> str:
        return base64.b64encode(self.png).decode()


def page(results: xr.Dataset, title: str, pictures: dict[str, Shown]) -> str:
    """The page, with `pictures` under their headings. The runs of direct calls have no config."""
    text = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    template = jinja2.Template(text, autoescape=True, undefined=jinja2.StrictUndefined)
    kinds = "config", "files", "sources", "versions"
    stored = {name: json.loads(results.attrs.get(name, "{}")) for name in kinds}
    return template.render(
        title=title,
        experiment=results.attrs["experiment"],
        cells=int(is_valid(results).sum()),
        runs=int(results.attrs["runs"]),
        axes={" with ".join(members(results, a)): results.sizes[a] for a in grid_axes(results)},
        pictures=pictures,
        summary=summary_sheet(results, _MOST_ROWS, intervals=True),
        statuses=status_sheet(results, _MOST_ROWS) if is_teaching(results) else None,
        notes=notes(results),
        settings=list(_settings(stored.pop("config"))),
        device=results.attrs.get("device"),
        **stored,
    )


def _settings(value: Any, where: str = "") -> Iterator[tuple[str, str]]:
    """Each value of a config, by its dotted key."""
    if isinstance(value, dict):
        for key, one in value.items():
            yield from _settings(one, f"{where}.{key}".lstrip("."))
    elif isinstance(value, list) and any(isinstance(one, dict) for one in value):
        for place, one in enumerate(value):
            yield from _settings(one, f"{where}[{place}]")
    elif value is not None:
        yield where, json.dumps(value, ensure_ascii=False)
