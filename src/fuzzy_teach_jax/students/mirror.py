"""The student who takes mirror-descent steps."""

from typing import Any

import equinox as eqx

from ..core import checks
from ..core.checks import Scalar
from ..core.vectors import Vector
from ..geometry import Geometry
from ..losses import Loss
from ..models.base import Activation
from .base import Student
from .example import Example


class Mirror(Student):
    """A student who learns by mirror descent.

    It steps to ∇F(w⁺) = ∇F(w) − η·g, and then takes the Bregman projection onto the geometry's set.
    With `Δ = ∇F(w) − ∇F(w*)`, the example x = γΔ leaves Δ⁺ = (1 − ηq)Δ unless the projection acts.
    So for this student a `Ray` runs along Δ, and the recorded factors are those of ‖Δ‖. Distances
    stay Euclidean.

    Args:
        loss: a loss from `ft.losses`, or any function `f(prediction, label)` of two scalars.
        geometry: the potential F and its set, from `ft.geometry`. The set must hold the start and
            the target.
        activation: the activation σ that makes the student a perceptron: a name in `ACTIVATIONS`,
            or any function of one scalar. None is the identity.
    """

    geometry: Geometry = eqx.field(kw_only=True)

    is_mirror = reads_only_gradient = True

    def __init__(
        self, loss: Loss, geometry: Geometry, activation: Activation | str | None = None
    ) -> None:
        super().__init__(loss, activation)
        self.geometry = checks.part("geometry", geometry, Geometry)

    def coordinates(self, w: Vector) -> Vector:
        return self.geometry.tangent(self.geometry.to_dual(w))

    def require_weights(self, name: str, w: Any) -> None:
        self.geometry.require_inside(name, w)

    def init(self, w: Vector) -> Vector:
        """Return ∇F(w), which is kept as the state because it can hold what w rounds to 0."""
        return self.geometry.to_dual(w)

    def update(self, state: Any, w: Vector, example: Example, rate: Scalar) -> tuple[Vector, Any]:
        return self.geometry.step(state, -rate * self.mean_gradient(w, example))

    def after_gradient(self, w: Vector, gradient: Vector, rate: Scalar) -> Vector:
        return self.geometry.step(self.known_state, -rate * gradient)[0]
