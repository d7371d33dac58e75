"""Writing a sweep's page, figures and tables."""

import io
import math
from os import PathLike
from pathlib import Path

import xarray as xr
from matplotlib.figure import Figure

from ..sweeps.folder import PAGE, locked, report_files, write
from ..sweeps.results import RESULTS
from .cells import is_teaching, is_valid, of_a_sweep, summary
from .convergence import convergence_figure
from .experiments import experiment_figure
from .heat_maps import heat_map_figure, long_axes
from .latex import latex_table
from .page import page
from .steps import steps_figure
from .text import for_spreadsheets

_HEADINGS = {"convergence": "Convergence", "heat_map": "Heat maps", "steps": "Examples needed"}


@of_a_sweep
def write_report(
    results: xr.Dataset,
    folder: str | PathLike[str],
    x: str | None = None,
    y: str | None = None,
    confidence: bool = False,
) -> list[Path]:
    """Write `report.html`, the figures, `summary.csv` and `summary.tex`, and return their paths.

    `results` may be a selection of a sweep's cells. `x` and `y` are the heat maps' axes, by default
    the two longest. `confidence` is that of `convergence_figure`.
    An earlier report in `folder` is replaced.
    """
    path, experiment = Path(folder), results.attrs["experiment"]
    if not is_valid(results).any():
        raise ValueError("there is nothing to report: these cells have low > high and are masked")
    names = report_files(experiment)
    if not any((path / name).exists() for name in (RESULTS, PAGE)):
        for name in names:
            if (path / name).exists():
                raise ValueError(f"{path / name} already exists; choose another folder")
    with locked(path):
        files, pictures = dict[str, bytes](), {}
        for name, figure in _figures(results, x, y, confidence).items():
            files |= {f"{name}.{form}": _drawn(figure, form) for form in ("png", "pdf")}
            pictures[_HEADINGS.get(name, "Results")] = files[f"{name}.png"]
        files["summary.csv"] = csv(results).encode("utf-8-sig")
        files["summary.tex"] = latex_table(results).encode()
        # Python holds a name that the locale cannot read as escaped bytes, which may be UTF-8.
        title = path.resolve().name.encode(errors="surrogateescape").decode(errors="replace")
        files[PAGE] = page(results, title, pictures).encode()
        for name in names:  # the page comes last, so that it vouches for the rest
            if name in files:
                write(path / name, files[name])
            else:
                (path / name).unlink(missing_ok=True)
    return [path / name for name in names if name in files]


def csv(results: xr.Dataset) -> str:
    frame = summary(results).replace(-math.inf, math.nan)  # "-inf" would be read as a formula
    for name in (name for name in frame if frame[name].dtype.kind not in "iufb"):
        frame[name] = frame[name].map(for_spreadsheets)
    return frame.to_csv(index=False, lineterminator="\r\n")


def _figures(
    results: xr.Dataset, x: str | None, y: str | None, confidence: bool
) -> dict[str, Figure]:
    has_map = x or y or len(long_axes(results)) > 1
    maps = {"heat_map": heat_map_figure(results, x, y)} if has_map else {}
    if not is_teaching(results):
        return {results.attrs["experiment"]: experiment_figure(results), **maps}
    return {
        "convergence": convergence_figure(results, confidence),
        **maps,
        "steps": steps_figure(results),
    }


def _drawn(figure: Figure, form: str) -> bytes:
    figure.savefig(content := io.BytesIO(), format=form, dpi=150)
    figure.set_layout_engine("none")  # it is laid out now, and doing so again doubles the time
    return content.getvalue()
