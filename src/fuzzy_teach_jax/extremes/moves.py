"""Metropolis proposals for the randomness of a run. Each is reversible under that randomness' law.

The noise of a step is Φ(z) for a standard normal z, and its keys are those of a uniformly drawn run
index. There are two kinds of proposal, each with a size s:

- all of z takes the preconditioned Crank–Nicolson step z′ = √(1 − s²)·z + s·ξ;
- one step, and each other step with the probability s², draws its z and its index again.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, UInt32

from ..core.identity import Identity
from ..core.programs import call_compiled
from ..engine import draws
from ..engine.setting import StepDraws
from ..runtime.compiling import compiler_options

_ACCEPTANCE = 0.35  # the share of proposals that the sizes are tuned to have accepted
_SPREAD = 0.4  # of log s between chains, so that no one size has to suit them all
_LEAST_SHARE = 0.1  # so that a kind of proposal which has not mattered so far is still tried
_SPARE_BITS = 9  # those of a 32-bit word that a float32 has no use for


class Points(NamedTuple):
    """The randomness of some runs."""

    z: Float[np.ndarray, "*runs steps"]
    index: UInt32[np.ndarray, "*runs steps"]  # type: ignore[assignment]


@dataclass
class Proposer:
    """Makes the proposals, and tunes the size of each kind to the share that is accepted."""

    rng: np.random.Generator
    sizes: Float[np.ndarray, "2"] = field(default_factory=lambda: np.array([0.6, 0.3]))
    share: float = 0.5
    """That of the first kind. It falls if none is ever rejected, as when only the keys matter."""

    def propose(
        self, points: Points, settled: int
    ) -> tuple[Points, StepDraws, Bool[np.ndarray, "runs"]]:
        """The proposals, the same as the engine takes them, and which are of the second kind.

        Only the first `settled` steps decide whether a proposal is accepted, so all later ones are
        drawn afresh. With none settled, the proposals are independent runs.
        """
        runs, rng = len(points.z), self.rng
        redraws = rng.random(runs) >= self.share
        size = np.where(redraws, *self.sizes[::-1]) * np.exp(_SPREAD * rng.standard_normal(runs))
        chosen = np.where(redraws, rng.integers(max(settled, 1), size=runs), -1).astype(np.int32)
        words = rng.integers(2**32, size=2, dtype=np.uint32)
        numbers = np.minimum(size, 1).astype(points.z.dtype), chosen, np.array(settled, np.int32)
        options = compiler_options(runs, points.z.shape[1], steps=np.inf)
        z, index, noise = jax.device_get(
            call_compiled(_propose, *points, *numbers, words, identity=Identity(), options=options)
        )
        return Points(z, index), StepDraws(noise, index), redraws

    def tune(self, redraws: Bool[np.ndarray, "runs"], accepted: Bool[np.ndarray, "runs"]) -> None:
        tried = np.bincount(redraws, minlength=2)
        acceptance = np.bincount(redraws, accepted, minlength=2) / np.maximum(tried, 1)
        self.sizes = np.minimum(self.sizes * np.exp(acceptance - _ACCEPTANCE), 1)
        self.share = float(np.clip(2 * (1 - acceptance[0]), _LEAST_SHARE, 0.5))


def _propose(
    z: Float[Array, "runs steps"],
    index: UInt32[Array, "runs steps"],
    size: Float[Array, "runs"],
    chosen: Int[Array, "runs"],
    settled: Int[Array, ""],
    words: UInt32[Array, "2"],
) -> tuple[Array, Array, Array]:
    """`chosen` is the step that a run is sure to draw again, or −1 for the first kind."""
    run, t = (jax.lax.broadcasted_iota(jnp.int32, z.shape, axis) for axis in (0, 1))
    bits, new_index = draws.threefry((words[0], words[1]), run, t)
    whole = (bits >> _SPARE_BITS).astype(jnp.int32).astype(jnp.float32)
    xi = 2**0.5 * draws.inverse_erf(whole * 2.0**-22 - (1 - 2.0**-23)).astype(z.dtype)
    coin = (bits % 2**_SPARE_BITS + 1).astype(z.dtype) / 2**_SPARE_BITS
    s, chosen = size[:, None], chosen[:, None]
    is_fresh = (t >= settled) | (t == chosen) | ((chosen >= 0) & (coin <= s**2))
    z = jnp.where(is_fresh, xi, jnp.where(chosen >= 0, z, jnp.sqrt(1 - s**2) * z + s * xi))
    info = jnp.finfo(z.dtype)
    # A logarithm or a quantile function would turn 0 or 1 into an infinite rate.
    noise = jnp.clip(jax.lax.erfc(-z * 0.5**0.5) / 2, info.tiny, 1 - info.epsneg)
    return z, jnp.where(is_fresh, new_index, index), noise
