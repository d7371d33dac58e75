"""How a teacher scores the gain q of a step δ⁺ = (1 − ηq)δ."""

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

from ..checks import Number


class WorstCase(eqx.Module):
    """The worst factor |1 − ηq| over η in [low, high]: a V in q (Eq. 6)."""

    low: Number
    high: Number

    @property
    def best_gain(self) -> Number:
        """q* = 2/(L + U), the bottom of the V (Eq. 14)."""
        return 2 / (self.low + self.high)

    @property
    def rho(self) -> Number:
        """ρ = (U − L)/(U + L), the factor at q*. No example beats it."""
        return (self.high - self.low) / (self.high + self.low)

    def progress(self, gain: Float[Array, "*n"]) -> Float[Array, "*n"]:
        """1 − max(|1 − Lq|, |1 − Uq|), or −∞ where q is not finite.

        It is expanded so that a tiny progress is not lost in 1 − (1 − Lq).
        """
        short, far = self.low * gain, self.high * gain
        return jnp.where(
            jnp.isfinite(gain), jnp.minimum(jnp.minimum(short, far), 2 - far), -jnp.inf
        )
