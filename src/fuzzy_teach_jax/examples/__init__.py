"""Example sets: what a teacher may show."""

from ..students import Example
from .ball import Ball
from .base import ExampleSet
from .ray import Ray

__all__ = ["Ball", "Example", "ExampleSet", "Ray"]
