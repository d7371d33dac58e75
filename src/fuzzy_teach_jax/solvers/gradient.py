"""Gradient descent on the size of the example, by any optax optimiser."""

from dataclasses import replace
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax

from ..core import checks
from ..core.checks import Scalar
from ..core.gradients import select
from . import samples
from .base import Solver
from .curve import Curve, Solution

# So many points are checked for a false slope, and the descent stays short of the first.
_CHECKED_POINTS = 512
_NEAR = 1e-3  # A descent that ends within this relative distance of a root has found that root.


class Gradient(Solver):
    """A solver that finds the example's length by gradient descent, with any optax optimiser.

    It descends log²(q/q*)/2 in log ‖x‖ from several starts, and keeps the best example that it
    meets. That objective has the optima of Eq. 6 without the kink at the root, and is the same at
    every scale. The method is local and far slower than `Search`. It falls short at jumps, and may
    report a stall where `Search` would not.

    Args:
        optimiser: any optax optimiser. None is Adam with a step that decays from 1 to 10⁻⁶.
        steps: the number of the optimiser's steps from each start.
        starts: the number of starts, spread evenly in log ‖x‖. Two more are added, at the roots of
            the squared and the absolute loss.
    """

    optimiser: optax.GradientTransformation | None = eqx.field(static=True)
    steps: int = eqx.field(static=True)
    starts: int = eqx.field(static=True)

    def __init__(
        self,
        optimiser: optax.GradientTransformation | None = None,
        steps: int = 200,
        starts: int = 8,
    ) -> None:
        if optimiser is not None and not isinstance(optimiser, optax.GradientTransformation):
            raise ValueError(
                f"optimiser must be an optax optimiser, such as optax.adam(0.1), not {optimiser!r}"
            )
        self.optimiser = optimiser
        self.steps = checks.count("steps", steps, least=1, most=10**6)
        self.starts = checks.count("starts", starts, least=1, most=2**10)

    def solve(self, curve: Curve) -> Solution:
        s = samples.grid(curve, _CHECKED_POINTS)
        reach = jnp.min(jnp.where(samples.has_false_slope(curve, s), s, curve.reach))
        curve = replace(curve, reach=reach)
        bottom, top = curve.window
        share = ((np.arange(self.starts) + 0.5) / self.starts).astype(top.dtype)
        spread = jnp.exp2(bottom + (top - bottom) * share)
        best = jnp.asarray(curve.line.score.best_gain, top.dtype)
        usual = jnp.stack([jnp.sqrt(best), best * curve.line.distance])
        starts = jnp.minimum(jnp.concatenate([spread, usual]), curve.reach)
        lengths, progress = jax.vmap(lambda s: self._descend(curve, s))(starts)

        found = curve.at(lengths[jnp.argmax(progress)])
        gain, rise = jax.jvp(curve.gain, (found.s,), (found.s,))
        near_root = jnp.abs(gain - curve.best_gain) < _NEAR * jnp.abs(rise)
        inside = (found.s < curve.reach) & (found.progress > 0)
        return found._replace(is_root=found.is_root | (near_root & inside))

    def _descend(self, curve: Curve, start: Scalar) -> tuple[Scalar, Scalar]:
        """Descend from `start`, and return the best s met and its progress."""
        optimiser = optax.with_extra_args_support(
            self.optimiser or optax.adam(optax.exponential_decay(1.0, self.steps, 1e-6), 0.5, 0.9)
        )
        # The parameter is log(s/start), since it is resolved more finely near 0.
        least, most = (
            jnp.log(end) - jnp.log(start) for end in (jnp.finfo(start.dtype).tiny, curve.reach)
        )

        def length_at(log_s: Scalar) -> Scalar:
            return jnp.where(log_s > most, curve.reach, start * jnp.exp(log_s))

        @jax.custom_jvp
        def misfit(log_s: Scalar) -> Scalar:
            return misfit_and_slope(log_s)[0]

        @misfit.defjvp
        def _(at: tuple[Scalar], change: tuple[Scalar]) -> tuple[Scalar, Scalar]:
            value, slope = misfit_and_slope(*at)
            return value, slope * change[0]

        def misfit_and_slope(log_s: Scalar) -> tuple[Scalar, Scalar]:
            # This uses forward mode, like the student's slope. Where q ≤ 0 there is nothing to
            # descend.
            s = length_at(log_s)
            gain, rise = jax.jvp(curve.gain, (s,), (s,))
            miss = jnp.log(gain / curve.best_gain)
            slope = miss * (rise / gain)
            return select(jnp.isfinite(slope), (miss**2 / 2, slope), (jnp.inf, 0))

        def step(_: int, carry: tuple[Scalar, Any, tuple[Scalar, Scalar]]) -> Any:
            log_s, state, best = carry
            value, slope = misfit_and_slope(log_s)
            move, state = optimiser.update(
                slope, state, log_s, value=value, grad=slope, value_fn=misfit
            )
            moved = jnp.clip(optax.apply_updates(log_s, move), least, most)
            log_s = jnp.where(jnp.isnan(moved), log_s, moved)
            s = jnp.where(log_s >= most, curve.reach, length_at(log_s))
            progress = curve.progress(s)
            return log_s, state, select(progress > best[1], (s, progress), best)

        zero = jnp.zeros_like(start)
        first = (zero, optimiser.init(zero), (start, curve.progress(start)))
        return jax.lax.fori_loop(0, self.steps, step, first)[2]
