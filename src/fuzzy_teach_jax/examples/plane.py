"""One step in the plane of w and w*, as a fan of problems on lines.

Let u be the direction of δ, and v that of the part which w and w* share. An example along
e = cos θ·u + sin θ·v multiplies δ's part along e by some f and leaves the rest, so

    ‖δ⁺‖²/‖δ‖² = 1 − cos²θ·(1 − f²),

and the least f is the ray's problem for the projections of w and w* onto e. A line is given by its
tilt t = tan(θ/2) in (−1, 1), whose cosine and sine are rational and so far cheaper than those of θ.
"""

from dataclasses import replace

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from ..core.checks import Scalar
from ..core.vectors import epsilon
from ..solvers.line import ROUNDING_MARGIN, Line
from ..solvers.score import removed


def cos_and_sin(tilt: Scalar) -> tuple[Scalar, Scalar]:
    """Return cos θ and sin θ for t = tan(θ/2)."""
    inverse = 1 / (1 + tilt * tilt)
    return (1 - tilt) * (1 + tilt) * inverse, 2 * tilt * inverse


class Plane(eqx.Module):
    """The lines through the origin in the plane of w and w*."""

    ray: Line
    shared: Scalar  # This is ⟨w, v⟩, which equals ⟨w*, v⟩.

    def line(self, tilt: Scalar) -> Line:
        """Return the problem along e. With no tilt it is the ray's, to the last bit."""
        (cos, sin), ray = cos_and_sin(tilt), self.ray
        orthogonal = sin * self.shared
        return replace(
            ray, a=cos * ray.a + orthogonal, b=cos * ray.b + orthogonal, distance=cos * ray.distance
        )

    @staticmethod
    def shrink(tilt: Scalar, progress: Scalar) -> Scalar:
        """Return the share of ‖δ‖² that is removed, if the `progress` along e is 1 − f."""
        return cos_and_sin(tilt)[0] ** 2 * removed(progress)

    @property
    def is_flat(self) -> Bool[Array, ""]:
        """Whether w and w* are parallel within rounding. Leaving the ray then only adds harm."""
        return self.shared <= self.ray.rounding_margin

    @property
    def sign_changes(self) -> Float[Array, "2"]:
        """The tilts at which ⟨w*, e⟩ and ⟨w, e⟩ change sign. Losses have detail near them."""
        along = jnp.stack([self.ray.b, self.ray.a])
        return -along / (jnp.hypot(along, self.shared) + self.shared)

    @property
    def fineness(self) -> Scalar:
        """The relative step in tilt for a finite difference, balancing rounding and curvature."""
        return jnp.minimum(self.ray.tolerance**0.42, 0.25)

    def is_safe(self, tilt: Scalar) -> Bool[Array, ""]:
        """Say whether rounding can flip neither the sign of ⟨δ, e⟩ nor a truthful label."""
        line = self.line(tilt)
        safe = line.distance > line.rounding_margin
        if line.labels == "sign":
            target_norm = jnp.hypot(self.ray.b, self.shared)
            safe &= jnp.abs(line.b) > ROUNDING_MARGIN * epsilon(tilt) * target_norm
        return safe | (tilt == 0)
