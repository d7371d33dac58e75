"""Gradient descent on the size of the example, by any optax optimiser."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax

from .. import checks
from ..checks import Scalar
from ..gradients import select
from .base import Solver
from .curve import Curve, Found

_NEAR = 1e-3  # a descent that ends with a root within this share of its size has found that root


class Gradient(Solver):
    """Descends log²(q/q*)/2 in log ‖x‖ from several starts, and keeps the best example it meets.

    That has the optima of Eq. 6 without the kink at the root, and is the same at every scale.

    Args:
        optimiser: any optax optimiser. None is Adam with a step that decays from 1 to 10⁻⁶.
        steps: the optimiser's steps from each start.
        starts: how many, spread evenly in log ‖x‖ over where losses have their detail. Two more
            are added, at the roots of the squared and the absolute loss.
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

    def solve(self, curve: Curve) -> Found:
        bottom, top = curve.window
        share = ((np.arange(self.starts) + 0.5) / self.starts).astype(top.dtype)
        spread = jnp.exp2(bottom + (top - bottom) * share)
        starts = jnp.minimum(jnp.concatenate([spread, jnp.stack(curve.guesses)]), curve.reach)
        sizes, progress = jax.vmap(lambda size: self._descend(curve, size))(starts)

        found = curve.judge(sizes[jnp.argmax(progress)])
        gain, rise = jax.jvp(lambda size: curve.gain(size, 0), (found.size,), (found.size,))
        near_root = jnp.abs(gain - curve.score.best_gain) < _NEAR * jnp.abs(rise)
        inside = (found.size < curve.reach) & (found.progress > 0)
        return found._replace(is_root=found.is_root | (near_root & inside))

    def _descend(self, curve: Curve, start: Scalar) -> tuple[Scalar, Scalar]:
        """The best size met on the way from `start`, and its progress."""
        optimiser = optax.with_extra_args_support(
            self.optimiser or optax.adam(optax.exponential_decay(1.0, self.steps, 1e-6), 0.5, 0.9)
        )
        # The parameter is log(size/start), since it is resolved more finely near 0.
        least, most = (
            jnp.log(end) - jnp.log(start) for end in (jnp.finfo(start.dtype).tiny, curve.reach)
        )

        def size_at(log_size: Scalar) -> Scalar:
            return jnp.where(log_size > most, curve.reach, start * jnp.exp(log_size))

        @jax.custom_jvp
        def misfit(log_size: Scalar) -> Scalar:
            return misfit_and_slope(log_size)[0]

        @misfit.defjvp
        def _(at: tuple[Scalar], change: tuple[Scalar]) -> tuple[Scalar, Scalar]:
            value, slope = misfit_and_slope(*at)
            return value, slope * change[0]

        def misfit_and_slope(log_size: Scalar) -> tuple[Scalar, Scalar]:
            # Forward mode, as for the student's slope. Where q ≤ 0 there is nothing to descend.
            size = size_at(log_size)
            gain, rise = jax.jvp(lambda size: curve.gain(size, 0), (size,), (size,))
            miss = jnp.log(gain / curve.score.best_gain)
            slope = miss * (rise / gain)
            return select(jnp.isfinite(slope), (miss**2 / 2, slope), (jnp.inf, 0))

        def step(_: int, carry: tuple[Scalar, Any, tuple[Scalar, Scalar]]) -> Any:
            log_size, state, best = carry
            value, slope = misfit_and_slope(log_size)
            move, state = optimiser.update(
                slope, state, log_size, value=value, grad=slope, value_fn=misfit
            )
            moved = jnp.clip(optax.apply_updates(log_size, move), least, most)
            log_size = jnp.where(jnp.isnan(moved), log_size, moved)
            size = jnp.where(log_size >= most, curve.reach, size_at(log_size))
            progress = curve.safe_progress(size)
            return log_size, state, select(progress > best[1], (size, progress), best)

        zero = jnp.zeros_like(start)
        first = (zero, optimiser.init(zero), (start, curve.safe_progress(start)))
        return jax.lax.fori_loop(0, self.steps, step, first)[2]
