"""Every example in the ball ‖x‖ ≤ R."""

import math
from functools import partial
from typing import ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from ..core import checks
from ..core.checks import Number, Scalar
from ..core.conditionals import sparse_cond
from ..core.vectors import Vector, gaussian_like, orthogonal_part, polar
from ..solvers import Solver
from ..solvers.derivatives import differentiable
from ..solvers.descent import descend
from ..solvers.forecast import Forecast
from ..students import Example, Student
from ..students.example import first_of
from . import for_models
from .plane import Plane, cos_and_sin
from .plane_gradient import differentiable_tilt
from .plane_search import Fan, search_plane
from .synthetic import Memory, Synthetic


class Ball(Synthetic):
    """The set of every example with ‖x‖ ≤ `radius`, in any direction.

    Each step is at least as good as on the `Ray`. For a plain student the best x lies in the plane
    of w and the target, and that plane is searched if Eq. 14 has no root on the ray. Any other
    student gets a local minimum, by descent from the ray's best example.

    For a `Linear` model with the squared loss, x lies along the top singular vector of W − W*. Any
    other model gets a local minimum, by descent in x and in a free label.

    Args:
        radius: the bound R on ‖x‖.
        labels: the kind of labels: `"value"`, `"sign"`, `"either"` or `"free"`, as for `Ray`. None
            is the loss's default.
        label_bound: the bound on |y| for `"free"` labels.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> ft.teachers.Minimax(0.1, 0.5, ft.examples.Ball(radius=2)).examples
        Ball(radius=2)
    """

    reducible = searches_lines = serves_models = True
    permitted_x = "all"
    reduced_dim: ClassVar[int] = 2

    def __init__(
        self, radius: Number = math.inf, labels: str | None = None, label_bound: Number = math.inf
    ) -> None:
        super().__init__(radius, labels, label_bound)

    def best(
        self, state: Memory, forecast: Forecast, solver: Solver, key: PRNGKeyArray
    ) -> tuple[Example, Memory]:
        if not forecast.student.has_one_score:
            return first_of(for_models.in_ball(self, forecast, solver, key, 1)), state
        if forecast.is_plain:
            return self._best_in_plane(state, forecast, solver)

        def change(x: Vector, y: Scalar) -> Scalar:
            return forecast.change(forecast.candidate(x, y))

        on_ray, state = self.best_along(state, forecast, solver, *polar(forecast.error))
        start = on_ray.x, jnp.asarray(on_ray.y)
        return forecast.example(
            *descend(self, forecast.student, forecast.target, change, start)
        ), state

    def best_batch(
        self, state: Memory, forecast: Forecast, solver: Solver, key: PRNGKeyArray, size: int
    ) -> tuple[Example, Memory]:
        if forecast.student.has_one_score:
            return self.copies_of_best(state, forecast, solver, key, size)
        return for_models.in_ball(self, forecast, solver, key, size), state

    def draw(self, student: Student, target: Vector, key: PRNGKeyArray) -> Example:
        shape = student.input_shape(target)
        # The first d entries of a uniform point on the sphere in d + 2 are uniform in the ball.
        _, direction = polar(gaussian_like(key, jnp.zeros(math.prod(shape) + 2, target.dtype)))
        return self.labelled(student, target, self.radius * direction[:-2].reshape(shape))

    def require_drawable(self) -> None:
        if not checks.is_traced(self.radius) and self.radius == math.inf:
            raise ValueError("Random cannot draw from a Ball without a radius")

    def _best_in_plane(
        self, state: Memory, forecast: Forecast, solver: Solver
    ) -> tuple[Example, Memory]:
        w, target, score = forecast.w, forecast.target, forecast.score
        distance, u = polar(forecast.error)
        ray = self.line(state, forecast, distance, u)
        shared, v = orthogonal_part(w, target, u)
        plane, wanted = Plane(ray, shared), distance > 0

        on_ray = solver.best_on(ray, state.last, wanted).only_if(wanted)
        untilted = jax.tree.map(
            lambda leaf: jnp.stack([leaf] * 3), Fan(jnp.zeros_like(distance), on_ray)
        )
        searched = wanted & ~on_ray.is_root & ~plane.is_flat
        search = partial(search_plane, plane, solver, on_ray)
        fan = sparse_cond(searched, search, untilted, share=1 / 8, limits=(1024, 2**20))

        tilt = differentiable_tilt(plane, solver, fan, searched)
        choice = jax.tree.map(lambda leaf: leaf[1], fan.choices)
        s, y, gain = differentiable(plane.line(tilt), solver, choice, state.last[1])
        cos, sin = cos_and_sin(tilt)
        factor = jnp.hypot(sin, cos * score.worst_factor(gain))
        example = Example(s * (cos * u + sin * v), y, factor, stalled=~choice.helps)
        return example, state.after(solver, ray, choice)
