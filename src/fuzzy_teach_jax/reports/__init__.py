"""Tables and figures."""

from .teachability import plot_factor, plot_gain, teachability_figure

__all__ = ["plot_factor", "plot_gain", "teachability_figure"]
