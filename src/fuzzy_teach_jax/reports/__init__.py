"""Tables and figures, for a sweep's results and for the `Runs` of direct calls.

A `_figure` function returns a whole figure at its printed size, with a `caption` that is not in the
image. A `plot_` function draws on a Matplotlib `Axes` of yours, or on one from `subplots`.
"""

from .cells import summary
from .convergence import convergence_figure, plot_convergence
from .experiments import experiment_figure, plot_experiment
from .gains import plot_gain
from .heat_maps import heat_map_figure, plot_heat_map
from .latex import latex_figure, latex_table
from .lessons import plot_history, plot_rows
from .overview import lesson_figure
from .report import write_report
from .steps import plot_steps, steps_figure
from .style import subplots
from .table import summary_table
from .teachability import plot_factor, teachability_figure
from .trajectory import plot_trajectory

__all__ = [
    "convergence_figure",
    "experiment_figure",
    "heat_map_figure",
    "latex_figure",
    "latex_table",
    "lesson_figure",
    "plot_convergence",
    "plot_experiment",
    "plot_factor",
    "plot_gain",
    "plot_heat_map",
    "plot_history",
    "plot_rows",
    "plot_steps",
    "plot_trajectory",
    "steps_figure",
    "subplots",
    "summary",
    "summary_table",
    "teachability_figure",
    "write_report",
]
