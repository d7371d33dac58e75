"""One step in the plane of w and w*, as a fan of problems on lines.

Let u be the direction of δ, and v that of the part which w and w* share. An example along
e = cos θ·u + sin θ·v multiplies δ's part along e by some f and leaves the rest, so

    ‖δ⁺‖²/‖δ‖² = 1 − cos²θ·(1 − f²),

and the least f is the ray's problem for the projections of w and w* onto e.
"""

from dataclasses import replace

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from ..checks import Scalar
from ..solvers.score import removed
from ..vectors import epsilon
from .ray_problem import STAND_OFF, RayProblem


class Plane(eqx.Module):
    ray: RayProblem
    shared: Scalar  # ⟨w, v⟩ = ⟨w*, v⟩

    def line(self, angle: Scalar) -> RayProblem:
        """The problem along e. At angle 0 it is the ray's, to the last bit."""
        cos, aside = jnp.cos(angle), jnp.sin(angle) * self.shared
        return replace(
            self.ray,
            weight=cos * self.ray.weight + aside,
            target=cos * self.ray.target + aside,
            distance=cos * self.ray.distance,
        )

    @staticmethod
    def shrink(angle: Scalar, progress: Scalar) -> Scalar:
        """The share of ‖δ‖² that is removed, if the `progress` along e is 1 − f."""
        return jnp.cos(angle) ** 2 * removed(progress)

    @property
    def is_flat(self) -> Bool[Array, ""]:
        """Whether w and w* are parallel within rounding. Leaving the ray then only adds harm."""
        return self.shared <= self.ray.stand_off

    @property
    def landmarks(self) -> Float[Array, "2"]:
        """The angles at which ⟨w*, e⟩ and ⟨w, e⟩ change sign. Losses have detail near them."""
        return -jnp.arctan2(jnp.stack([self.ray.target, self.ray.weight]), self.shared)

    @property
    def fineness(self) -> Scalar:
        """The relative turn over which a difference loses least to rounding and to curvature."""
        return jnp.minimum(self.ray.tolerance**0.42, 0.25)

    def is_safe(self, angle: Scalar) -> Bool[Array, ""]:
        """Whether e is well defined, and rounding can flip neither ⟨δ, e⟩ nor a truthful sign."""
        line = self.line(angle)
        safe = ~self.is_flat & (line.distance > line.stand_off)
        if line.labels == "sign":
            target_norm = jnp.hypot(self.ray.target, self.shared)
            safe &= jnp.abs(line.target) > STAND_OFF * epsilon(angle) * target_norm
        return safe | (angle == 0)
