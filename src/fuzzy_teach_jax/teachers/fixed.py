"""The teacher of Theorems 1 and 4, who keeps one γ throughout."""

from typing import Any, ClassVar

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from ..core import checks
from ..core.checks import Number
from ..core.vectors import Vector, dot, polar
from ..losses import Loss
from ..observations import Observation
from ..solvers.labels import LABELS, label, labels_for
from ..students import Example, Student
from .observing import Observing


class FixedScale(Observing):
    """Always shows x = gamma·(w − w*). If 0 < ν ≤ q ≤ 1/U throughout, each step gains 1 − Lν.

    It believes in no rate, so its examples have no `factor`. It stalls where the slope is 0.

    Args:
        gamma: the multiple of w − w* that it shows, of either sign.
        labels: as for `Ray`, but not `"free"`. With `"either"` it shows the label of larger q.
        loss: the loss that it takes the student to have. None is the true one.
        noise: the standard deviation of each entry in its view of w. None is an exact view.
        observation: another view of w, from `ft.observations`.
    """

    gamma: Number
    labels: str | None = eqx.field(static=True)

    def __init__(
        self,
        gamma: Number,
        labels: str | None = None,
        *,
        loss: Loss | None = None,
        noise: Number | None = None,
        observation: Observation | None = None,
    ) -> None:
        super().__init__(loss, noise, observation=observation)
        self.gamma = checks.number("gamma", gamma, negative=True)
        self.labels = None if labels is None else _usable(checks.choice("labels", labels, LABELS))

    needs_weights: ClassVar[bool] = True
    reducible = Observing.sees_exactly

    def labels_for(self, student: Student) -> str:
        student.require_one_score(type(self).__name__, "Minimax with a Pool or a Ball")
        return _usable(labels_for(self.believed(student), self.labels))

    def teach(
        self, state: Any, student: Student, view: Vector, target: Vector, key: PRNGKeyArray
    ) -> tuple[Example, Any]:
        (weights, intercept), (goal, goal_intercept) = student.split(view), student.split(target)
        distance, direction = polar(
            student.split(student.coordinates(view) - student.coordinates(target))[0]
        )
        length = self.gamma * distance
        score = length * dot(weights, direction) + intercept
        plus_gains_more = length * student.slope(score, 1) > length * student.slope(score, -1)
        chosen = jnp.where(plus_gains_more, 1, -1)
        offset = goal_intercept if student.intercept else None
        y = label(student, self.labels_for(student), length, dot(goal, direction), chosen, offset)
        stalled = (student.slope(score, y) == 0) & student.is_plain
        return Example(jnp.where(stalled, 0, length) * direction, y, stalled=stalled), state


def _usable(labels: str) -> str:
    if labels == "free":
        raise ValueError(
            'FixedScale cannot use "free" labels, since it has no rate to choose them for; '
            "use Minimax or Omniscient"
        )
    return labels
