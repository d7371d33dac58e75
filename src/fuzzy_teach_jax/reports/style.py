"""The look that all figures share: their widths, type, colours and captions."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context, rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from ..core import checks
from .text import as_plain

Width = str | float | None
WIDTHS = {"one-column": 3.25, "two-column": 6.75}
"""In inches. They are those of ICML and AISTATS, and within 5% of most two-column journals'."""

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555", "#882255")
"""Okabe and Ito's, with a grey and a wine in place of their black and their pale yellow."""
MARKERS = "os^DvPX<"
NEVER = "#707070"
"""The colour of what is infinite or stalls. It is dark, since bright means good."""

_SETTINGS: dict[Any, Any] = {
    "font.family": ["STIXGeneral", "DejaVu Sans"],  # both come with Matplotlib
    "mathtext.fontset": "stix",
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titlepad": 4,
    "axes.labelsize": 9,
    "axes.labelpad": 2.5,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "legend.columnspacing": 1.4,
    "legend.handletextpad": 0.5,
    "legend.labelspacing": 0.3,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "grid.linewidth": 0.4,
    **{
        f"{axis}tick.{name}": value
        for axis in "xy"
        for name, value in {
            "labelsize": 8,
            "major.size": 2.5,
            "major.width": 0.6,
            "major.pad": 2,
            "minor.size": 1.5,
            "minor.width": 0.4,
        }.items()
    },
    "text.usetex": False,
    "savefig.dpi": 300,
    "savefig.bbox": "standard",  # cropping would change the width, and so the size of the type
    "pdf.fonttype": 42,  # many publishers refuse the default, Type 3
    "ps.fonttype": 42,
}


class Picture(Figure):
    """A figure at its printed size, with TrueType fonts. Notebooks show it without pyplot."""

    marked_caption = ""
    """The caption, with its mathematics between dollar signs."""

    @property
    def caption(self) -> str:
        """What the figure shows, as plain text. It is not drawn in the image."""
        return as_plain(self.marked_caption)

    def draw(self, renderer: Any) -> None:
        with paper():  # ticks are made as late as this
            super().draw(renderer)

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with paper():
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        self.savefig(content := io.BytesIO(), format="png", dpi=self.dpi)
        return content.getvalue()


@contextmanager
def paper(axes: Axes | None = None) -> Iterator[None]:
    """Draw in the library's style, unless `axes` belong to a figure that has the user's own."""
    is_ours = axes is None or isinstance(axes.figure.figure, Picture)
    with rc_context(_SETTINGS) if is_ours else nullcontext():
        yield


def inches(width: Width, panels: int = 1) -> float:
    """The width that was asked for. None is one column for one panel, and else two."""
    if width is None:
        return WIDTHS["one-column" if panels == 1 else "two-column"]
    if isinstance(width, str):
        try:
            width = float(width)  # the command line gives numbers as text
        except ValueError:
            return WIDTHS[checks.choice("width", width, WIDTHS)]
    if isinstance(width, bool) or not isinstance(width, int | float) or not 2 <= width <= 30:
        raise ValueError(
            f'width must be "one-column", "two-column" or 2 to 30 inches, not {width!r}'
        )
    return float(width)


def is_narrow(width: float) -> bool:
    """Whether a figure of so many inches goes into one column."""
    return width < 4.5


def new_picture(width: float, height: float) -> Picture:
    """An empty figure of that size in inches."""
    with paper():
        return Picture(figsize=(width, height), dpi=150, layout="constrained")


def subplots(
    rows: int = 1, columns: int = 1, *, width: Width = None, height: float | None = None
) -> tuple[Picture, Any]:
    """An empty figure in the style of the report's, and its axes, for the `plot_` functions.

    Args:
        rows: the number of rows of panels.
        columns: the number of panels in a row.
        width: `"one-column"` (3.25 in), `"two-column"` (6.75 in) or a number of inches. None is
            one column if a row has one panel, and else two.
        height: in inches. None gives each panel a shape of about 4 to 3.

    Returns:
        The figure and its axes, as `matplotlib.pyplot.subplots` returns them.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> figure, (left, right) = ft.reports.subplots(1, 2, width="two-column")
        >>> float(figure.get_figwidth())
        6.75
    """
    rows, columns = (
        checks.count(name, count, least=1, most=12)
        for name, count in (("rows", rows), ("columns", columns))
    )
    across = inches(width, columns)
    usual = rows * panel_height(across / columns) + 0.3
    figure = new_picture(
        across, usual if height is None else float(checks.number("height", height))
    )
    with paper():
        return figure, figure.subplots(rows, columns)


def panel_height(width: float) -> float:
    """The height in inches that suits a panel of that width."""
    return float(np.clip(0.45 * width + 0.7, 1.35, 2.6))


def look(number: int, count: int) -> dict[str, Any]:
    """The colour and the marker of one of `count` series. Markers tell them apart in grey too."""
    if count <= len(COLOURS):
        return {"color": COLOURS[number], "marker": MARKERS[number] if count > 1 else "none"}
    return {"color": colormaps["viridis"](0.9 * number / (count - 1)), "marker": "none"}


Keys = dict[str, Artist]
"""A legend's entries."""


def add_legend(figure: Figure, keys: Keys) -> None:
    """Put a legend below the panels, and make the figure taller by its height."""
    if not keys:
        return
    with paper():
        for rows in range(1, len(keys) + 1):
            options: Any = {"loc": "outside lower center", "ncols": math.ceil(len(keys) / rows)}
            legend = figure.legend(keys.values(), keys, borderaxespad=0.1, **options)
            box = legend.get_window_extent()
            if box.width <= figure.bbox.width or rows == len(keys):
                break
            legend.remove()
    figure.set_figheight(figure.get_figheight() + box.height / figure.dpi)


def add_own_legend(axes: Axes, keys: Keys, **options: Any) -> None:
    """Put a legend inside one panel."""
    if keys:
        size = min(8, 0.85 * rcParams["font.size"])
        box: Any = {"frameon": True, "framealpha": 0.8, "edgecolor": "0.85", "fancybox": False}
        legend = axes.legend(keys.values(), keys, fontsize=size, **box, **options)
        legend.get_frame().set_linewidth(0.4)


def count_along(axis: Axis) -> None:
    """Ticks at whole numbers."""
    axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def label_narrow_log(axis: Axis) -> None:
    """Plain numbers on a log axis that spans too few powers of ten to be read by them."""
    low, high = sorted(axis.get_view_interval())
    if axis.get_scale() != "log":
        return
    axis.set_minor_locator(NullLocator())
    if high < 300 * low:
        spread = LogLocator(subs=(1, 2, 3, 5) if high < 12 * low else (1, 2, 5))
        ticks = MaxNLocator(5, steps=[1, 2, 5, 10]) if high < 4 * low else spread
        axis.set(major_locator=ticks, major_formatter="{x:g}")
