"""Every example in the ball ‖x‖ ≤ R."""

import math
from typing import ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from .. import checks
from ..checks import Number, Scalar
from ..solvers import Solver
from ..solvers.rarely import rarely
from ..students import Example, Student
from ..vectors import Vector, aside, gaussian_like, polar
from .ball_descent import descend
from .forecast import Forecast
from .plane import Plane
from .plane_gradient import differentiable_angle
from .plane_search import Tilt, search_plane
from .ray_gradient import differentiable
from .ray_search import shortcut, solve_group
from .synthetic import Memory, Synthetic


class Ball(Synthetic):
    """Every x with ‖x‖ ≤ `radius`. The arguments are those of `Ray`.

    The best x lies in the plane of w and w*, since any other part adds to the step and not to
    the scores. A root on the ray cannot be beaten, so the plane is searched only if there is none.
    Neither holds for a student that is not plain, whose example is a descent from the ray's.
    """

    reducible = True
    reduced_dim: ClassVar[int] = 2

    def __init__(
        self, radius: Number = math.inf, labels: str | None = None, label_bound: Number = math.inf
    ) -> None:
        super().__init__(radius, labels, label_bound)

    def best(
        self, state: Memory, forecast: Forecast, solver: Solver, key: PRNGKeyArray
    ) -> tuple[Example, Memory]:
        if forecast.is_plain:
            return self._best_in_plane(state, forecast, solver)

        def change(x: Vector, y: Scalar) -> Scalar:
            return forecast.change(forecast.candidate(x, y))

        on_ray, state = self.best_along(state, forecast, solver, *polar(forecast.error))
        start = on_ray.x, jnp.asarray(on_ray.y)
        return forecast.example(
            *descend(self, forecast.student, forecast.target, change, start)
        ), state

    def draw(self, student: Student, target: Vector, key: PRNGKeyArray) -> Example:
        weights, _ = student.split(target)
        # The first d entries of a uniform point on the sphere in d + 2 are uniform in the ball.
        _, direction = polar(gaussian_like(key, jnp.pad(weights, (0, 2))))
        return self.labelled(student, target, self.radius * direction[:-2])

    def require_drawable(self) -> None:
        if not checks.is_traced(self.radius) and self.radius == math.inf:
            raise ValueError("Random cannot draw from a Ball without a radius")

    def _best_in_plane(
        self, state: Memory, forecast: Forecast, solver: Solver
    ) -> tuple[Example, Memory]:
        w, target, score = forecast.w, forecast.target, forecast.score
        distance, u = polar(forecast.error)
        ray = self.line(state, forecast, distance, u)
        shared, v = aside(w, target, u)
        plane, wanted = Plane(ray, shared), distance > 0

        on_ray = shortcut(ray, solver, state.length, state.label, wanted)
        on_ray = on_ray._replace(helps=on_ray.helps & wanted)
        untilted = jax.tree.map(
            lambda leaf: jnp.stack([leaf] * 3), Tilt(jnp.zeros_like(distance), on_ray)
        )
        searched = wanted & ~on_ray.found.is_root
        tilt = rarely(searched, lambda: search_plane(plane, solver), untilted, solve_group())

        angle = differentiable_angle(plane, solver, tilt, searched & ~plane.is_flat)
        choice = jax.tree.map(lambda leaf: leaf[1], tilt.choices)
        length, label, gain = differentiable(plane.line(angle), solver, choice, state.label)
        cos, sin = jnp.cos(angle), jnp.sin(angle)
        factor = jnp.hypot(sin, cos * score.worst_factor(gain))
        example = Example(length * (cos * u + sin * v), label, factor, stalled=~choice.helps)
        return example, state._replace(length=choice.length, label=label)
