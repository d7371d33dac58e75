"""Every example in the ball ‖x‖ ≤ R."""

import math
from typing import ClassVar

import jax
import jax.numpy as jnp

from ..checks import Number
from ..solvers import Score, Solver
from ..solvers.rarely import rarely
from ..students import Example, Student
from ..vectors import Vector, aside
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
    """

    reducible = True
    reduced_dim: ClassVar[int] = 2

    def __init__(
        self, radius: Number = math.inf, labels: str | None = None, label_bound: Number = math.inf
    ) -> None:
        super().__init__(radius, labels, label_bound)

    def best(
        self,
        state: Memory,
        student: Student,
        w: Vector,
        target: Vector,
        score: Score,
        solver: Solver,
    ) -> tuple[Example, Memory]:
        ray, distance, u = self.on_ray(state, student, w, target, score)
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
