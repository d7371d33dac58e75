"""Example sets: what a teacher may show."""

from ..solvers.forecast import Forecast
from ..students import Example, MiniBatch
from .ball import Ball
from .base import ExampleSet
from .batch import Batch
from .label_synthesis import LabelSynthesis
from .pool import Pool
from .ray import Ray
from .rescaled import RescaledPool
from .span import Span

__all__ = [
    "Ball",
    "Batch",
    "Example",
    "ExampleSet",
    "Forecast",
    "LabelSynthesis",
    "MiniBatch",
    "Pool",
    "Ray",
    "RescaledPool",
    "Span",
]
