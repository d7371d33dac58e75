"""Writing a sweep's page, figures and tables."""

import io
import math
from os import PathLike
from pathlib import Path

import xarray as xr
from matplotlib.figure import Figure

from ..sweeps.folder import PAGE, locked, report_files, write
from ..sweeps.results import RESULTS
from .batches import Results
from .cells import is_teaching, is_valid, summary
from .convergence import convergence_figure
from .experiments import experiment_figure
from .heat_maps import heat_map_figure, long_axes
from .latex import latex_figure, latex_table
from .naming import Names, named
from .page import Shown, page
from .steps import steps_figure
from .style import Picture, Width, inches
from .text import for_spreadsheets

_HEADINGS = {"convergence": "Convergence", "heat_map": "Heat maps", "steps": "Examples needed"}


def write_report(
    results: Results,
    folder: str | PathLike[str],
    x: str | None = None,
    y: str | None = None,
    confidence: bool = False,
    *,
    width: Width = None,
    names: Names = None,
) -> list[Path]:
    """Write `report.html`, the figures, `summary.csv`, `summary.tex` and `floats.tex`.

    `floats.tex` has each figure and the table with its caption.

    Args:
        results: a sweep's results or a selection of its cells, the `Runs` of one call, or a dict
            of `Runs` by name.
        folder: where to write. An earlier report there is replaced.
        x: the heat maps' horizontal axis. None is the longest.
        y: the heat maps' vertical axis. None is the next longest.
        confidence: draw the medians' 95% confidence intervals in place of the spread.
        width: `"one-column"`, `"two-column"` or inches. None is one column for a figure with a
            single panel, and else two.
        names: your own words for axes, values and variables, in the figures and the LaTeX.

    Returns:
        The paths of the files.
    """
    results = named(results, names)
    inches(width)
    path, experiment = Path(folder), results.attrs["experiment"]
    if not is_valid(results).any():
        raise ValueError("there is nothing to report: these cells have low > high and are masked")
    wanted = report_files(experiment)
    if not any((path / name).exists() for name in (RESULTS, PAGE)):
        for name in wanted:
            if (path / name).exists():
                raise ValueError(f"{path / name} already exists; choose another folder")
    with locked(path):
        files, pictures, floats = dict[str, bytes](), {}, []
        for name, figure in _figures(results, x, y, confidence, width).items():
            files |= {f"{name}.{form}": _drawn(figure, form) for form in ("png", "pdf")}
            if name == "steps" and not results["status_count"].sel(status_name="CONVERGED").sum():
                continue  # it has nothing to show
            shown = Shown(files[f"{name}.png"], figure.get_figwidth(), figure.caption)
            pictures[_HEADINGS.get(name, "Results")] = shown
            floats.append(latex_figure(figure, f"{name}.pdf"))
        floats.append(latex_table(results, caption=True, width=width))
        files["floats.tex"] = "\n".join(floats).encode()
        files["summary.csv"] = csv(results).encode("utf-8-sig")
        files["summary.tex"] = latex_table(results).encode()
        # Python holds a name that the locale cannot read as escaped bytes, which may be UTF-8.
        title = path.resolve().name.encode(errors="surrogateescape").decode(errors="replace")
        files[PAGE] = page(results, title, pictures).encode()
        for name in wanted:  # the page comes last, so that it vouches for the rest
            if name in files:
                write(path / name, files[name])
            else:
                (path / name).unlink(missing_ok=True)
    return [path / name for name in wanted if name in files]


def csv(results: xr.Dataset) -> str:
    frame = summary(results).replace(-math.inf, math.nan)  # "-inf" would be read as a formula
    for name in (name for name in frame if frame[name].dtype.kind not in "iufb"):
        frame[name] = frame[name].map(for_spreadsheets)
    return frame.to_csv(index=False, lineterminator="\r\n")


def _figures(
    results: xr.Dataset, x: str | None, y: str | None, confidence: bool, width: Width
) -> dict[str, Picture]:
    has_map = x or y or len(long_axes(results)) > 1
    maps = {"heat_map": heat_map_figure(results, x, y, width=width)} if has_map else {}
    if not is_teaching(results):
        return {results.attrs["experiment"]: experiment_figure(results, width=width), **maps}
    figures = {}
    if "relative_distance" in results:  # a summary of runs has no curves
        figures["convergence"] = convergence_figure(results, confidence, width=width)
    return {**figures, **maps, "steps": steps_figure(results, width=width)}


def _drawn(figure: Figure, form: str) -> bytes:
    figure.savefig(content := io.BytesIO(), format=form, dpi=200 if form == "png" else 300)
    figure.set_layout_engine("none")  # it is laid out now, and doing so again doubles the time
    return content.getvalue()
