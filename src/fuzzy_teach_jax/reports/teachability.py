"""Pictures of why a loss can or cannot be taught."""

import numpy as np
from matplotlib import colormaps, rcParams
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.patches import Patch

from ..theory.verdict import Teachability
from .gains import at_witness
from .style import (
    COLOURS,
    NEVER,
    Keys,
    Picture,
    Width,
    add_legend,
    add_own_legend,
    inches,
    is_narrow,
    paper,
    subplots,
)
from .text import literal


def teachability_figure(found: Teachability, name: str = "", *, width: Width = None) -> Picture:
    """`plot_gain` beside `plot_factor`. The verdict is in its `caption`.

    Args:
        found: what `ft.teachability` returned.
        name: what the caption calls the loss.
        width: `"one-column"`, `"two-column"` or inches. None is two columns.
    """
    across = inches(width, 2)
    figure, (first, second) = subplots(*((2, 1) if is_narrow(across) else (1, 2)), width=across)
    with paper():
        add_legend(figure, at_witness(found, first) | _factor(found, second))
    (w,), (target,) = found.witness
    bound = rf", $\Vert x\Vert  ≤ {found.radius:g}$" * (found.radius < np.inf)
    figure.marked_caption = (
        f"Teaching {literal(name) or 'the loss'} for rates in "
        f"$[{found.low:g}, {found.high:g}]${bound} and {found.labels} labels. "
        f"Verdict: {found.verdict} (numerical evidence, not a proof). "
        rf"First: the gain at the worst point, where $w^* = {target:.4g}$ and "
        rf"$\Vert δ\Vert  = {w - target:.3g}$. Second: the best worst-case factor of a step. "
        "Brighter is better."
    )
    return figure


def plot_factor(found: Teachability, axes: Axes) -> None:
    """Draw the best worst-case factor of a step at each ⟨w*, u⟩ and ‖δ‖, where u = δ/‖δ‖.

    Brighter is better, and points where teaching stalls are grey.

    Args:
        found: what `ft.teachability` returned.
        axes: where to draw.
    """
    with paper(axes):
        add_own_legend(axes, _factor(found, axes))


def _factor(found: Teachability, axes: Axes) -> Keys:
    targets, distances, progress = found.landscape
    helped = np.ma.masked_equal(progress, 0)
    colours = colormaps["viridis_r"].with_extremes(bad=NEVER)
    most, least = 1 - found.rho, np.min(progress[progress > 0], initial=1)
    norm: Normalize
    # Factors close to 1 can be told apart only by their gap to it.
    if least < most / 30:
        values, norm, meaning = helped, LogNorm(least, most), "1 − best factor"
        colours = colormaps["viridis"].with_extremes(bad=NEVER)
    else:
        values, norm, meaning = 1 - helped, Normalize(found.rho, 1), "best factor"

    half_width = (targets[1] - targets[0]) / 2 or 0.5
    across = np.linspace(targets[0] - half_width, targets[-1] + half_width, len(targets) + 1)
    half_ratio = np.sqrt(distances[0] / distances[1])
    up = np.append(distances * half_ratio, distances[-1] / half_ratio)
    mesh = axes.pcolormesh(across, up, values, cmap=colours, norm=norm, rasterized=True)
    bar = axes.figure.colorbar(mesh, ax=axes, label=f"{meaning} ($ρ$ = {found.rho:.3g})", pad=0.03)
    bar.ax.spines[:].set_visible(False)

    (w,), (target,) = found.witness
    size = 2 * rcParams["lines.markersize"]
    (worst,) = axes.plot(
        target, w - target, "X", color=COLOURS[1], markersize=size, mec="white", clip_on=False
    )
    axes.set(yscale="log", xlabel=r"$⟨w^{\!*}, u⟩$", ylabel=r"$\Vert δ\Vert $")
    return {"worst point": worst} | (
        {"stalls": Patch(color=NEVER)} if (progress == 0).any() else {}
    )
