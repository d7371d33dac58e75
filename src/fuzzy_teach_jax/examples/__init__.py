"""Example sets: what a teacher may show."""

from ..students import Example
from .base import ExampleSet
from .ray import Ray

__all__ = ["Example", "ExampleSet", "Ray"]
