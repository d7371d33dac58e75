"""Examples on the ray x = γ·(w − w*)."""

import math

from ..checks import Number
from ..solvers import Score, Solver
from ..students import Example, Student
from ..vectors import Vector
from .closed_forms import has_closed_form
from .ray_gradient import differentiable
from .ray_search import search_ray
from .synthetic import Memory, Synthetic


class Ray(Synthetic):
    """Examples x = γ·(w − w*), for γ of either sign and ‖x‖ ≤ `radius`.

    Args:
        radius: the largest ‖x‖.
        labels: `"value"` is σ(⟨w*, x⟩), `"sign"` is the sign of ⟨w*, x⟩, `"either"` lets the
            teacher choose −1 or +1, and `"free"` lets it choose any |y| ≤ `label_bound`.
            None means `"value"`, unless the loss is a Module with `default_labels`.
        label_bound: the largest |y| for `"free"` labels.
    """

    reducible = True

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
        problem, distance, direction = self.on_ray(state, student, w, target, score)
        choice = search_ray(problem, solver, state.length, state.label, wanted=distance > 0)
        length, label, gain = differentiable(problem, solver, choice, state.label)
        if not has_closed_form(problem, solver):
            state = state._replace(length=choice.length, label=label)
        return Example(length * direction, label, score.worst_factor(gain), ~choice.helps), state
