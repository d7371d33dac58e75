"""Tables, figures and the report. Each `plot_` function draws on a Matplotlib `Axes` of yours."""

from .cells import summary
from .convergence import convergence_figure, plot_convergence
from .experiments import experiment_figure, plot_experiment
from .heat_maps import heat_map_figure, plot_heat_map
from .latex import latex_table
from .report import write_report
from .steps import plot_steps, steps_figure
from .table import summary_table
from .teachability import plot_factor, plot_gain, teachability_figure

__all__ = [
    "convergence_figure",
    "experiment_figure",
    "heat_map_figure",
    "latex_table",
    "plot_convergence",
    "plot_experiment",
    "plot_factor",
    "plot_gain",
    "plot_heat_map",
    "plot_steps",
    "steps_figure",
    "summary",
    "summary_table",
    "teachability_figure",
    "write_report",
]
