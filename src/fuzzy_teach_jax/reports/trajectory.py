"""One run's path, in the plane of w₀ and w*."""

from itertools import pairwise
from typing import Any

import numpy as np
from jaxtyping import Float
from matplotlib import colormaps, rcParams
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch
from matplotlib.patheffects import withStroke

from ..runtime.result import Runs
from .lessons import one_run, steps_of
from .style import COLOURS, Keys, add_own_legend, count_along, look, paper

Points = Float[np.ndarray, "*points d"]

_MOST_ARROWS = 40
_FARTHEST = 5  # first distances from w*. A path that goes beyond has diverged, and leaves the view.


def plot_trajectory(run: Runs, axes: Axes) -> None:
    """Draw one run's path w₀, w₁, … in the plane of w₀ and w*, with the examples that it was shown.

    The plane passes through the origin, and both axes have the same scale. With d ≤ 2 they are the
    weights themselves. Otherwise the first runs along w*, and the labels say if the path had to be
    projected. A path along one line, as on the ray, is drawn as hops, so that overshoots show.

    Each example x is drawn as a vector from the origin, or from w* if the origin is far away. All
    are scaled by one factor, which the legend gives. A model's x is no vector like w, and is left
    out. A classroom has a path for each student, in the plane of their mean start.

    Args:
        run: one run with the full record, such as `runs[0]`.
        axes: where to draw.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> teacher, student = ft.teachers.Minimax(0.25, 0.75), ft.students.SGD(ft.losses.squared)
        >>> parts = teacher, student, ft.rates.Constant(0.25), [[1.0], [8.0]], [0.0]
        >>> runs = ft.simulate(*parts, steps=4, tol=0.6, record="full")
        >>> figure, axes = ft.reports.subplots()
        >>> ft.reports.plot_trajectory(runs[1], axes)
        >>> axes.lines[0].get_xdata().round(3).tolist()  # each step halves the distance
        [8.0, 4.0, 2.0, 1.0, 0.5]
    """
    run = one_run(run, "target")
    steps, target = steps_of(run), np.asarray(run.target, float)
    paths = np.asarray(run.weights, float)[..., : steps + 1, :].reshape(-1, steps + 1, len(target))
    with np.errstate(over="ignore", invalid="ignore"):
        distances = np.linalg.norm(paths - target, axis=-1)
    is_near = distances <= _FARTHEST * distances[:, 0].max()
    basis = plane_of(paths[:, 0].mean(axis=0), target, paths[is_near])
    errors = paths[is_near] - target
    outside = np.linalg.norm(errors - errors @ basis.T @ basis, axis=-1).max()
    flat = np.where(np.isfinite(distances)[..., None], paths, np.nan) @ basis.T
    goal, times = basis @ target, Normalize(0, max(steps, 1))
    view = np.vstack([flat[is_near], goal])
    shades = ListedColormap(colormaps["viridis"](np.linspace(0, 0.9, 256)))
    size = rcParams["lines.markersize"]

    with paper(axes):
        for seat, path in enumerate(flat):
            if len(flat) == 1:
                _draw_path(axes, path, goal, reach=np.ptp(view, axis=0).max())
            else:  # in the colours of `plot_history`
                axes.plot(*path.T, color=look(seat, len(flat))["color"], linewidth=0.7, zorder=1)
        colours: Any = {"cmap": shades, "norm": times, "linewidths": 0}
        when = np.tile(np.arange(steps + 1), len(flat))
        across, up = flat.reshape(-1, 2).T
        dots = axes.scatter(across, up, s=size**2 / len(flat) ** 0.3, c=when, zorder=3, **colours)
        keys: Keys = {"$w_t$": Line2D([], [], color="grey", marker="o")}
        if not run.has_model and steps:
            x = _as_weights(np.asarray(run.x, float)[:steps], len(target)) @ basis.T
            name, base, tips = _placed(x, goal, view)
            if len(tips) <= _MOST_ARROWS:
                spokes = LineCollection([(base, tip) for tip in tips], colors="0.8", zorder=0.8)
                axes.add_collection(spokes, autolim=False).set(linestyle=":", linewidth=0.6)
            when = np.repeat(np.arange(steps), len(tips) // steps)
            colours |= {"marker": "x", "linewidths": 0.9}
            axes.scatter(tips[:, 0], tips[:, 1], s=(1.1 * size) ** 2, c=when, zorder=2, **colours)
            keys[name] = Line2D([], [], color="grey", marker="x", linestyle="none")
            view = np.vstack([view, tips[np.isfinite(tips).all(axis=1)]])
        axes.plot(
            *goal, "*", color=COLOURS[1], markersize=2.8 * size, mec="white", mew=0.4, zorder=4
        )
        _name_ends(axes, flat[:, 0], goal)
        _frame(
            axes,
            view,
            len(target),
            bool(target.any()),
            bool(outside > 1e-3 * distances[:, 0].max()),
        )
        bar = axes.figure.colorbar(dots, ax=axes, label="step $t$", pad=0.03, aspect=25)
        bar.ax.spines[:].set_visible(False)
        count_along(bar.ax.yaxis)
        tight: Any = {"columnspacing": 0.6, "handlelength": 1, "borderaxespad": 0.1}
        add_own_legend(axes, keys, loc="upper center", ncols=2, handletextpad=0.3, **tight)


def plane_of(start: Points, target: Points, path: Points) -> Float[np.ndarray, "2 d"]:
    """Orthonormal rows that span w* and w₀. If those are parallel, the path gives the second."""
    if len(target) <= 2:
        return np.eye(2, len(target))
    basis = np.empty((0, len(target)))
    for candidates in (target[None], start[None], path, path, *[np.eye(3, len(target))] * 2):
        rest = candidates - candidates @ basis.T @ basis
        lengths = np.linalg.norm(rest, axis=1)
        if len(basis) < 2 and lengths.max() > 1e-5 * np.linalg.norm(candidates, axis=1).max():
            basis = np.vstack([basis, rest[lengths.argmax()] / lengths.max()])
    return basis


def _as_weights(x: Float[np.ndarray, "steps *size features"], dim: int) -> Points:
    """Every example as a row, with the 1 that an intercept multiplies."""
    rows = x.reshape(-1, x.shape[-1])
    return np.pad(rows, ((0, 0), (0, dim - rows.shape[1])), constant_values=1)


def _placed(x: Points, goal: Points, view: Points) -> tuple[str, Points, Points]:
    """The examples' name in the legend, their base and their tips. They never dwarf the path."""
    reach = np.linalg.norm(view - goal, axis=1).max() or 1.0
    longest = np.nanmax(np.where(np.isfinite(x), np.abs(x), 0)) or reach
    scale = 1.0
    if not reach / 8 < longest < 1.5 * reach:
        power = 10 ** np.floor(np.log10(reach / longest))
        scale = power * max(digit for digit in (1, 2, 5) if digit * power * longest <= 1.01 * reach)
    name = "x_t" if scale == 1 else rf"{scale:g}\,x_t" if 1e-4 < scale < 1e5 else ""
    name = name or rf"{scale / power:g}×10^{{{np.log10(power):.0f}}}\,x_t"
    if np.linalg.norm(goal) > 3 * reach:
        return rf"examples, at $w^{{\!*}} + {name}$", goal, goal + scale * x
    return f"examples ${name}$", np.zeros(2), scale * x


def _draw_path(axes: Axes, path: Points, goal: Points, reach: float) -> None:
    errors = (path - goal)[np.isfinite(path).all(axis=1)]
    spread = np.linalg.svd(errors, compute_uv=False)
    hops = spread[-1] <= 1e-3 * spread[0] and len(path) <= 4 * _MOST_ARROWS
    axes.plot(*path.T, color="0.8" if hops else "0.45", linewidth=0.6, zorder=1)
    for start, end in pairwise(path[: _MOST_ARROWS + 1]):
        if reach / 25 < np.linalg.norm(end - start) < 4 * reach:
            style: Any = {"connectionstyle": f"arc3,rad={0.3 * hops}", "mutation_scale": 7}
            arrow = FancyArrowPatch(
                start, end, arrowstyle="-|>", color="0.3", linewidth=0.6, **style
            )
            axes.add_artist(arrow).set_in_layout(False)


def _name_ends(axes: Axes, starts: Points, goal: Points) -> None:
    """Names go behind the start, and on the side of the target that the first hop avoids."""
    way = goal - starts.mean(axis=0)
    ahead = way / np.linalg.norm(way) if way.any() else np.array([1.0, 0.0])
    names = [(r"$w^{\!*}$", goal, 13 * np.array([-ahead[1], ahead[0]]))]
    style: Any = {"ha": "center", "va": "center", "textcoords": "offset points", "zorder": 5}
    for text, point, offset in names + [("$w_0$", starts[0], -9 * ahead)] * (len(starts) == 1):
        label = axes.annotate(text, point, offset, **style)
        label.set(path_effects=[withStroke(linewidth=2, foreground="white")], in_layout=False)


def _frame(axes: Axes, view: Points, dim: int, has_target: bool, is_projected: bool) -> None:
    low, high = view.min(axis=0), view.max(axis=0)
    margin = 0.1 * ((high - low).max() or 1)
    # The legend gets room of its own at the top, since Matplotlib would lay it over the arrows.
    axes.dataLim.set_points(np.array([low - margin, high + margin * np.array([1, 3.8])]))
    axes.margins(0)
    axes.set_aspect("equal", adjustable="datalim")
    labels = (
        (r"along $w^{\!*}$", r"across $w^{\!*}$") if has_target else ("along $w_0$", "across $w_0$")
    )
    if dim <= 2:
        labels = "first weight" if dim == 2 else "weight", "second weight" * (dim == 2)
    axes.set(xlabel=labels[0] + f" (projected from $d = {dim}$)" * is_projected, ylabel=labels[1])
    if dim == 1:
        axes.set_yticks([])
    axes.grid(alpha=0.3)
