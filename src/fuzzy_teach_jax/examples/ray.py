"""Examples on the ray x = γ·(w − w*)."""

import math
from typing import ClassVar, NamedTuple

import equinox as eqx
import jax.numpy as jnp

from .. import checks
from ..checks import Number, Scalar
from ..solvers import Search, WorstCase
from ..students import Example, Student
from ..vectors import Vector, dot, nonzero, norm, polar
from .base import ExampleSet
from .closed_forms import closed_form
from .ray_problem import LABELS, RayProblem
from .ray_search import search_ray


class _Memory(NamedTuple):
    length: Scalar  # the last example, where the next search starts; 0 before the first
    label: Scalar
    aside: Scalar  # bounds the part of w off the ray's line, which a reduced run cannot see


class Ray(ExampleSet):
    """Examples x = γ·(w − w*), for γ of either sign and ‖x‖ ≤ `radius`.

    Args:
        radius: the largest ‖x‖.
        labels: `"value"` is σ(⟨w*, x⟩), `"sign"` is the sign of ⟨w*, x⟩, `"either"` lets the
            teacher choose −1 or +1, and `"free"` lets it choose any |y| ≤ `label_bound`.
            None means `"value"`, unless the loss is a Module with `default_labels`.
        label_bound: the largest |y| for `"free"` labels.
    """

    radius: Number
    labels: str | None = eqx.field(static=True)
    label_bound: Number

    reducible: ClassVar[bool] = True

    def __init__(
        self, radius: Number = math.inf, labels: str | None = None, label_bound: Number = math.inf
    ) -> None:
        self.radius = checks.number("radius", radius, infinite=True)
        self.labels = None if labels is None else checks.choice("labels", labels, LABELS)
        self.label_bound = checks.number("label_bound", label_bound, infinite=True)
        if labels != "free" and (checks.is_traced(label_bound) or self.label_bound < math.inf):
            raise ValueError('label_bound applies only with labels="free"')

    def labels_for(self, student: Student) -> str:
        labels = self.labels or getattr(student.loss, "default_labels", "value")
        return checks.choice("default_labels", labels, LABELS)

    def init(self, student: Student, w: Vector, target: Vector) -> _Memory:
        zero = jnp.zeros((), w.dtype)
        at_least_norm = len(w) ** 0.5 * jnp.max(jnp.abs(w))  # cheaper than the norm itself
        return _Memory(zero, zero, aside=jnp.minimum(at_least_norm, norm(target)))

    def best(
        self,
        state: _Memory,
        student: Student,
        w: Vector,
        target: Vector,
        score: WorstCase,
        solver: Search,
    ) -> tuple[Example, _Memory]:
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
        choice = closed_form(problem)
        if choice is None:
            choice = search_ray(problem, solver, state.length, state.label, wanted=distance > 0)
            state = state._replace(length=choice.length, label=choice.label)

        helps = choice.helps & (distance > 0)
        length, label = jnp.where(helps, choice.length, 0), jnp.where(helps, choice.label, 0)
        factor = jnp.where(helps, 1 - score.progress(problem.gain(length, label)), 1)
        return Example(length * direction, label, factor, stalled=~helps), state
