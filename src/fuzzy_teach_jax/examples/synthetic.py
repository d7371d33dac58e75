"""What the ray and the ball share: examples made to order, within a radius."""

import math
from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp

from .. import checks
from ..checks import Number, Scalar
from ..solvers import Score
from ..students import Student
from ..vectors import Vector, dot, nonzero, norm, polar
from .base import ExampleSet
from .labels import LABELS, labels_for
from .ray_problem import RayProblem


class Memory(NamedTuple):
    length: Scalar  # the last example on the ray, where the next search starts; 0 before the first
    label: Scalar
    aside: Scalar  # bounds the part of w off the ray's line, which a reduced run cannot see


class Synthetic(ExampleSet):
    """Examples with ‖x‖ ≤ `radius` and one kind of label. A subclass says which directions."""

    radius: Number
    labels: str | None = eqx.field(static=True)
    label_bound: Number

    def __init__(self, radius: Number, labels: str | None, label_bound: Number) -> None:
        self.radius = checks.number("radius", radius, infinite=True)
        self.labels = None if labels is None else checks.choice("labels", labels, LABELS)
        self.label_bound = checks.number("label_bound", label_bound, infinite=True)
        if labels != "free" and (checks.is_traced(label_bound) or self.label_bound < math.inf):
            raise ValueError('label_bound applies only with labels="free"')

    def labels_for(self, student: Student) -> str:
        return labels_for(student, self.labels)

    def init(self, student: Student, w: Vector, target: Vector) -> Memory:
        zero = jnp.zeros((), w.dtype)
        at_least_norm = len(w) ** 0.5 * jnp.max(jnp.abs(w))  # cheaper than the norm itself
        return Memory(zero, zero, aside=jnp.minimum(at_least_norm, norm(target)))

    def on_ray(
        self, state: Memory, student: Student, w: Vector, target: Vector, score: Score
    ) -> tuple[RayProblem, Scalar, Vector]:
        """The problem along δ = w − w*, with ‖δ‖ and δ's direction."""
        distance, direction = polar(w - target)
        weight = dot(w, direction)
        problem = RayProblem(
            student=student,
            score=score,
            labels=self.labels_for(student),
            radius=jnp.asarray(self.radius, w.dtype),
            label_bound=jnp.asarray(self.label_bound, w.dtype),
            weight=weight,
            target=dot(target, direction),
            distance=nonzero(distance),
            weight_norm=jnp.maximum(norm(w), jnp.abs(weight) + state.aside),
        )
        return problem, distance, direction
