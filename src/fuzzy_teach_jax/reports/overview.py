"""All the pictures of one run in one figure."""

from collections.abc import Callable
from functools import partial

from matplotlib.axes import Axes

from ..runtime.result import Runs
from .gains import plot_gain, why_no_curve
from .lessons import belief_of, one_run, plot_history, plot_rows
from .style import Picture, Width, inches, is_narrow, new_picture, paper
from .text import listed
from .trajectory import plot_trajectory

_HISTORIES = {
    "distance": "the distance to the target",
    "gamma": "the scale $γ$ of each example",
    "gain": "its gain $q$",
    "rate": "the student's rate $η$",
}


def lesson_figure(run: Runs, *, step: int = 0, width: Width = None) -> Picture:
    """What the teacher did in one run, with a `caption`.

    The large panels are `plot_trajectory`, and `plot_rows` for a pool or else `plot_gain`.
    The small ones are `plot_history` for the distance, γ, q and η. Panels that do not apply are
    left out.

    Args:
        run: one run with the full record, such as `runs[0]`.
        step: the step whose gain curve is drawn.
        width: `"one-column"`, `"two-column"` or inches. None is two columns.
    """
    run = one_run(run, "target")
    path = "the path of the weights in the plane of $w_0$ and $w^*$"
    above: dict[str, Callable[[Runs, Axes], None]] = {
        path + ", with the examples shown" * (not run.has_model): plot_trajectory
    }
    if run.row is not None:
        above["the rows of the pool that were shown"] = plot_rows
    elif run.origin and not why_no_curve(run):
        above[f"the gain curve at step {step}"] = partial(plot_gain, step=step)
    below = [name for name in _HISTORIES if name != "gamma" or not run.has_model]

    across = inches(width, 2)
    with paper():
        if is_narrow(across):
            heights = [2.1, 1.7, 2.4] if len(above) > 1 else [2.1, 2.4]
            figure = new_picture(across, sum(heights))
            *tops, bottom = figure.subfigures(
                len(heights), 1, height_ratios=heights, squeeze=False
            ).flat
            upper = [top.subplots() for top in tops]
            lower = [bottom.add_subplot(2, 2, number + 1) for number in range(len(below))]
        elif len(above) == 1:
            figure = new_picture(across, 2.7)
            left, right = figure.subfigures(1, 2, wspace=0.04, squeeze=False).flat
            upper = [left.subplots()]
            lower = [right.add_subplot(2, 2, number + 1) for number in range(len(below))]
        else:
            figure = new_picture(across, 3.9)
            top, bottom = figure.subfigures(2, 1, height_ratios=[2.4, 1.5], squeeze=False).flat
            upper = [*top.subplots(1, 2, gridspec_kw={"wspace": 0.08})]
            lower = [*bottom.subplots(1, len(below))]
        for plot, axes in zip(above.values(), upper, strict=True):
            plot(run, axes)
        for name, axes in zip(below, lower, strict=True):
            plot_history(run, axes, name)
            if axes is not lower[0]:
                axes.sharex(lower[0])
    (low, high), is_plain = belief_of(run), run.origin and run.origin.student.is_plain
    figure.marked_caption = (
        f"One {'classroom' if run.is_classroom else 'run'}: {', and '.join(above)}. "
        f"The small panels show {listed([_HISTORIES[name] for name in below])}, at each step."
        + f" The teacher assumes rates in $[L, U] = [{low:g}, {high:g}]$." * (low < high)
        + " The best gain is $q^* = 2/(L + U)$." * bool(low < high and is_plain)
    )
    return figure
