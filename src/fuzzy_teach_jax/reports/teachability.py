"""Pictures of why a loss can or cannot be taught."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ..theory.verdict import Teachability
from .panels import Picture
from .text import literal

_STALL_COLOUR, _MARK_COLOUR = "lightgrey", "crimson"


def teachability_figure(found: Teachability, name: str = "") -> Figure:
    """`plot_gain` beside `plot_factor`, under the verdict."""
    figure = Picture(figsize=(11.5, 5.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    plot_gain(found, left)
    plot_factor(found, right)
    figure.suptitle(
        literal(f"{name}: {found.verdict}" if name else found.verdict)
        + f"\nfor rates in [{found.low:g}, {found.high:g}], ‖x‖ ≤ {found.radius:g} "
        f'and "{found.labels}" labels (numerical evidence, not a proof)'
    )
    return figure


def plot_gain(found: Teachability, axes: Axes) -> None:
    """q(γ) at the witness, against the gains that help."""
    gamma, gains, best = found.curve
    best_gain, too_much = 2 / (found.low + found.high), 2 / found.high
    axes.set(xlim=(np.abs(gamma).min(), gamma.max() * 1.2), xscale="log")
    axes.axhspan(0, too_much, color="tab:green", alpha=0.1, label="helps: 0 < q < 2/U")
    axes.axhline(best_gain, color="black", linestyle="--", linewidth=1, label="q* = 2/(L + U)")
    for name, gain in gains.items():
        gain = _parted_at_jumps(gain, too_much)
        for side, line in ((gamma > 0, "-"), (gamma < 0, ":")):
            label = f"γ {'>' if line == '-' else '<'} 0, {name}"
            axes.plot(np.abs(gamma[side]), gain[side], line, linewidth=2, label=label)
    if best:
        axes.plot(abs(best[0]), best[1], "o", color=_MARK_COLOUR, label="best example")

    # A gain far below q* would lie flat on a linear axis.
    shown = np.concatenate(list(gains.values()))
    shown = np.clip(shown[np.isfinite(shown)], -too_much, too_much)
    if best and best[1] < best_gain / 20:
        axes.set(yscale="log", ylim=(best[1] / 1e3, too_much * 3))
    else:
        axes.set(ylim=(np.min(shown, initial=0) - too_much / 20, too_much * 1.3))
    (w,), (target,) = found.witness
    axes.set(xlabel="|γ|, where x = γδ", ylabel="gain q = γ·ℓ′")
    axes.set_title(f"The gain where it is worst: w* = {target:.4g}, ‖δ‖ = {w - target:.3g}")
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=2, frameon=False)
    axes.grid(alpha=0.25)


def _parted_at_jumps(gain: np.ndarray, scale: float) -> np.ndarray:
    """`gain` with a gap at each jump, where a joining line would suggest a root."""
    with np.errstate(invalid="ignore"):
        rise = np.abs(np.diff(gain, prepend=gain[0]))
        jumps = rise > scale / 100 + 10 * np.maximum(np.roll(rise, 1), np.roll(rise, -1))
    return np.where(jumps, np.nan, gain)


def plot_factor(found: Teachability, axes: Axes) -> None:
    """The best worst-case factor at each (⟨w*, u⟩, ‖δ‖)."""
    targets, distances, progress = found.landscape
    helped = np.ma.masked_equal(progress, 0)
    colours = colormaps["viridis_r"].with_extremes(bad=_STALL_COLOUR)
    most, least = 1 - found.rho, np.min(progress[progress > 0], initial=1)
    norm: Normalize
    # Factors close to 1 can be told apart only by their gap to it.
    if least < most / 30:
        values, norm, meaning = helped, LogNorm(least, most), "1 − best worst-case factor"
        colours = colormaps["viridis"].with_extremes(bad=_STALL_COLOUR)
    else:
        values, norm, meaning = 1 - helped, Normalize(found.rho, 1), "best worst-case factor"

    half_width = (targets[1] - targets[0]) / 2 or 0.5
    across = np.linspace(targets[0] - half_width, targets[-1] + half_width, len(targets) + 1)
    half_ratio = np.sqrt(distances[0] / distances[1])
    up = np.append(distances * half_ratio, distances[-1] / half_ratio)
    mesh = axes.pcolormesh(across, up, values, cmap=colours, norm=norm)
    axes.figure.colorbar(mesh, ax=axes, label=f"{meaning} (ρ = {found.rho:.3g})")

    (w,), (target,) = found.witness
    (worst,) = axes.plot(
        target, w - target, "X", color=_MARK_COLOUR, markersize=11, mec="white", clip_on=False
    )
    keys: dict[str, Line2D | Patch] = {"worst point": worst}
    if (progress == 0).any():
        keys["stalls"] = Patch(color=_STALL_COLOUR)
    axes.legend(
        keys.values(), keys, loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=2, frameon=False
    )
    axes.set(yscale="log", xlabel="⟨w*, u⟩", ylabel="‖δ‖", title="The factor per step")
