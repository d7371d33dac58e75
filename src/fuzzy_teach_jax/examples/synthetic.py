"""What the sets of made-to-order examples share: a radius, a kind of label, and lines."""

import math
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp

from .. import checks
from ..checks import Number, Scalar
from ..solvers import Solver
from ..solvers.search import RootsOnly
from ..students import Example, Student
from ..vectors import Vector, dot, nonzero, norm, shortened
from .base import ExampleSet
from .closed_forms import has_closed_form
from .forecast import Forecast
from .forecast_line import ForecastLine
from .labels import LABELS, label_of, labels_for, truthful
from .ray_gradient import differentiable
from .ray_problem import Choice, RayProblem
from .ray_search import search_ray
from .ray_trail import Trail


class Memory(NamedTuple):
    length: Scalar  # the last example on its line, where the next search starts; 0 at first
    label: Scalar
    aside: Scalar  # bounds the part of w off the ray's line, which a reduced run cannot see
    trail: Trail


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
        trail = Trail.empty(self.labels_for(student), zero)
        return Memory(zero, zero, jnp.minimum(norm(w), norm(target)), trail)

    def line(
        self, state: Memory, forecast: Forecast, distance: Scalar, direction: Vector
    ) -> RayProblem:
        """The problem along a unit `direction`, in which δ has the length `distance` ≥ 0."""
        student, dtype = forecast.student, forecast.w.dtype
        weight, target = (
            dot(student.split(v)[0], direction) for v in (forecast.w, forecast.target)
        )
        problem = RayProblem(
            student=student,
            score=forecast.score,
            labels=self.labels_for(student),
            radius=jnp.asarray(self.radius, dtype),
            label_bound=jnp.asarray(self.label_bound, dtype),
            weight=weight,
            target=target,
            distance=nonzero(distance),
            weight_norm=jnp.maximum(norm(forecast.w), jnp.abs(weight) + state.aside),
        )
        return problem if forecast.is_plain else ForecastLine.of(problem, forecast, direction)

    def best_along(
        self, state: Memory, forecast: Forecast, solver: Solver, distance: Scalar, direction: Vector
    ) -> tuple[Example, Memory]:
        """The best example on one `line`. A plain student's factor is that along the line."""
        problem = self.line(state, forecast, distance, direction)
        wanted = distance > 0 if forecast.is_plain else jnp.any(forecast.w != forecast.target)
        choice, trail = search_ray(problem, solver, state.length, state.label, state.trail, wanted)
        return self.show(state._replace(trail=trail), problem, solver, choice, direction)

    def show(
        self, state: Memory, problem: RayProblem, solver: Solver, choice: Choice, direction: Vector
    ) -> tuple[Example, Memory]:
        """`choice` as an example that can be differentiated."""
        if type(solver) is RootsOnly:  # which is never differentiated, and so traces sooner
            length, label, gain = *choice[:2], problem.gain(*choice[:2])
        else:
            length, label, gain = differentiable(problem, solver, choice, state.label)
        if isinstance(problem, ForecastLine):
            # Such a student moves by itself, so a step that cannot help is no reason to stop.
            label = jnp.where(choice.helps, label, problem.idle_label)
            return problem.forecast.example(length * direction, label), state
        if not has_closed_form(problem, solver):
            state = state._replace(length=choice.length, label=label)
        factor = problem.score.worst_factor(gain)
        return Example(length * direction, label, factor, stalled=~choice.helps), state

    def labelled(self, student: Student, target: Vector, x: Vector, **more: Any) -> Example:
        """x, shortened to the radius if need be, with its truthful label."""
        x = shortened(x, norm(x), self.radius)
        labels = truthful(student, self.labels_for(student))
        y = jnp.clip(label_of(student, labels, x, target, 0), -self.label_bound, self.label_bound)
        return Example(x, y, **more)
