"""What the mathematics predicts: bounds on the distance, and its exact distributions.

The formulas work in NumPy's float64, and their arguments broadcast, so a grid is one call. Here
δ = w − w* is the student's error, and the gain q of an example is the number for which the step
gives δ⁺ = (1 − ηq)·δ.
"""

from .bounds import (
    best_gain,
    classroom_factor,
    distance_bound,
    examples_needed,
    fixed_scale_factor,
    guess_factor,
    radius_needed,
    rho,
)
from .laws import (
    fixed_scale_distance,
    mean_square_factor,
    power_loss_distance,
    uniform_cdf,
    uniform_mean_square,
    uniform_quantile,
    uniform_rate,
)

__all__ = [
    "best_gain",
    "classroom_factor",
    "distance_bound",
    "examples_needed",
    "fixed_scale_distance",
    "fixed_scale_factor",
    "guess_factor",
    "mean_square_factor",
    "power_loss_distance",
    "radius_needed",
    "rho",
    "uniform_cdf",
    "uniform_mean_square",
    "uniform_quantile",
    "uniform_rate",
]
