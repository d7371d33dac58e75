"""The base class of synthetic example sets, which have a radius, a kind of label, and lines."""

import math
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, PRNGKeyArray

from ..core import checks
from ..core.checks import Number, Scalar
from ..core.parts import declaration
from ..core.vectors import Vector, dot, nonzero, norm, shortened
from ..solvers import Solver
from ..solvers.derivatives import differentiable
from ..solvers.forecast import Forecast
from ..solvers.forecast_line import ForecastLine
from ..solvers.labels import LABELS, label_of, labels_for, truthful
from ..solvers.line import Choice, Line
from ..students import Example, Student
from ..students.example import copies_of
from ..students.labels import require_truthful, require_usable
from . import for_models
from .base import ExampleSet


class Memory(NamedTuple):
    """The state that a search along lines keeps from step to step."""

    last: tuple[Scalar, Scalar]
    """The previous example's signed length and label, for a warm start; zeros at first."""
    orthogonal: Scalar
    """A bound on the part of w off the ray's line, which a reduced run cannot see."""
    unresolved: Bool[Array, ""]
    """Whether q has varied too fast for the search's samples at any step."""

    def after(self, solver: Solver, line: Line, choice: Choice) -> "Memory":
        last = jax.lax.stop_gradient(choice[:2]) if solver.needs_start(line) else self.last
        return self._replace(last=last, unresolved=self.unresolved | choice.solution.unresolved)


def was_unresolved(state: Any) -> Bool[Array, ""] | None:
    """Say whether any search in a teacher's `state` was unresolved; None if it holds none."""
    nodes = jax.tree.leaves(state, is_leaf=lambda node: isinstance(node, Memory))
    flags = [node.unresolved for node in nodes if isinstance(node, Memory)]
    return jnp.any(jnp.stack([jnp.any(flag) for flag in flags])) if flags else None


class Synthetic(ExampleSet):
    """A set of examples with ‖x‖ ≤ `radius` and one kind of label. A subclass gives directions."""

    radius: Number
    labels: str | None = eqx.field(static=True)
    label_bound: Number
    bounds_labels: bool = eqx.field(static=True, repr=False)

    serves_models: ClassVar[bool] = False
    """Whether it can teach a student who has a model."""
    searches_lines: ClassVar[bool] = declaration(False, "best")
    """Whether `best` searches lines for the forecast's own student, so that a survey serves it."""

    def __init__(self, radius: Number, labels: str | None, label_bound: Number) -> None:
        self.radius = checks.number("radius", radius, infinite=True)
        self.labels = None if labels is None else checks.choice("labels", labels, LABELS)
        self.label_bound = checks.number("label_bound", label_bound, infinite=True)
        self.bounds_labels = checks.is_traced(label_bound) or bool(self.label_bound < math.inf)
        if labels != "free" and self.bounds_labels:
            raise ValueError('label_bound applies only with labels="free"')

    def require_labels(self, student: Student) -> None:
        """Refuse a loss that cannot take −1 and +1, or a model's outputs, if those are shown."""
        if student.model is not None:
            if self.labels_for(student) == "value":
                require_truthful(student, student.model)
        elif self.labels in ("sign", "either"):
            advice = f'labels="{self.labels}" shows −1 and +1, so choose another kind of labels.'
            require_usable(student, [-1.0, 1.0], advice)

    def labels_for(self, student: Student) -> str:
        labels = labels_for(student, self.labels)
        if not self.serves_models:
            student.require_one_score(type(self).__name__)
        if not student.has_one_score:
            for_models.require_labels(student, labels, self.bounds_labels)
        return labels

    def workspace(self, student: Student) -> int:
        return 0 if student.model is None else for_models.workspace(student.model)

    def searches_gain_curves(self, student: Student) -> bool:
        return self.searches_lines and student.is_plain

    def init(self, student: Student, w: Vector, target: Vector) -> Memory:
        zero = jnp.zeros((), w.dtype)
        return Memory((zero, zero), jnp.minimum(norm(w), norm(target)), jnp.bool_(False))

    def line(self, state: Memory, forecast: Forecast, distance: Scalar, direction: Vector) -> Line:
        """Return the problem along a unit `direction`, in which δ has the length `distance` ≥ 0."""
        on_target = dot(forecast.student.split(forecast.target)[0], direction)
        line = self.projected(state, forecast, forecast.on_weights(direction), on_target, distance)
        return line if forecast.is_plain else ForecastLine.of(line, forecast, direction)

    def projected(
        self, state: Memory, forecast: Forecast, a: Scalar, b: Scalar, distance: Scalar
    ) -> Line:
        """Return a plain student's problem on a line onto which w and w* project as a and b."""
        return Line(
            student=forecast.student,
            score=forecast.score,
            labels=self.labels_for(forecast.student),
            radius=jnp.asarray(self.radius, a.dtype),
            label_bound=jnp.asarray(self.label_bound, a.dtype),
            a=a,
            b=b,
            distance=nonzero(distance),
            weight_norm=jnp.maximum(norm(forecast.w), jnp.abs(a) + state.orthogonal),
        )

    def best_along(
        self, state: Memory, forecast: Forecast, solver: Solver, distance: Scalar, direction: Vector
    ) -> tuple[Example, Memory]:
        """Find the best example on one `line`. A plain student's factor is that along the line."""
        line = self.line(state, forecast, distance, direction)
        wanted = distance > 0 if forecast.is_plain else jnp.any(forecast.w != forecast.target)
        choice = solver.best_on(line, state.last, wanted).only_if(wanted)
        example = self.show(state, forecast, solver, line, choice, direction)
        return example, state.after(solver, line, choice)

    def show(
        self,
        state: Memory,
        forecast: Forecast,
        solver: Solver,
        line: Line,
        choice: Choice,
        direction: Vector,
    ) -> Example:
        """Turn `choice` into an example that can be differentiated."""
        s, y, gain = differentiable(line, solver, choice, state.last[1])
        if line.has_gain:
            return Example(s * direction, y, line.score.worst_factor(gain), stalled=~choice.helps)
        # Such a student moves by itself, so a step that cannot help is no reason to stop.
        return forecast.example(s * direction, jnp.where(choice.helps, y, line.idle_label))

    def labelled(self, student: Student, target: Vector, x: Vector, **more: Any) -> Example:
        """Return x, shortened to the radius if need be, with its truthful label."""
        x = shortened(x, norm(x.ravel()), self.radius)
        labels = truthful(student, self.labels_for(student))
        if student.has_one_score:
            y = label_of(student, labels, x, target, 0)
        else:
            y = for_models.labelled(student, labels, target, x[None])[0]
        return Example(x, jnp.clip(y, -self.label_bound, self.label_bound), **more)

    def copies_of_best(
        self, state: Memory, forecast: Forecast, solver: Solver, key: PRNGKeyArray, size: int
    ) -> tuple[Example, Memory]:
        """Fill a batch with the best example. Where one example reaches ρ, no batch beats it."""
        example, state = self.best(state, forecast, solver, key)
        return copies_of(example, size), state
