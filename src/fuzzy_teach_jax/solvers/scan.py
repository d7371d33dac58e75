"""The global search of one curve: sample it everywhere, then refine what looks best."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from ..core.checks import Scalar
from ..core.conditionals import Flag, for_any
from ..core.gradients import select
from ..core.loops import batched_like
from . import samples
from .curve import NOISE, Curve, Solution, best_of
from .local import bisect, pattern_search
from .samples import Samples

_FINER_PASSES = 16


class _Pass(NamedTuple):
    best: Solution
    oscillates: Flag
    """Whether q has several high peaks that are about as narrow as the gaps in the grid."""
    stretch: tuple[Scalar, Scalar]
    """The range of s whose samples make over a third of the best progress, widened by 2."""


def scan(curve: Curve, points: int, most_peaks: int) -> Solution:
    """Find the best point of `curve`: a root, a peak, one side of a jump, or the edge.

    If there is no root and q oscillates, as for a periodic loss, the promising range of s is
    sampled again with 16 times as many points. All passes share one loop, so they compile once.
    """
    whole = samples.grid(curve, points)
    share = np.linspace(0, 1, len(whole), dtype=whole.dtype)
    State = tuple[Int[Array, ""], _Pass]

    def is_open(state: State) -> Flag:
        turn, (best, oscillates, _) = state
        return (turn == 0) | (oscillates & ~best.is_root & (turn <= _FINER_PASSES))

    @jax.jit  # so that `vmap` traces it once
    def next_pass(state: State) -> State:
        turn, seen = state
        low, high = seen.stretch
        finer = low * (high / low) ** ((turn.astype(low.dtype) - 1 + share) / _FINER_PASSES)
        new = _one_pass(
            curve, jnp.where(turn == 0, whole, jnp.minimum(finer, curve.reach)), most_peaks
        )
        best = select(new.best.progress > seen.best.progress, new.best, seen.best)
        best = best._replace(unresolved=(seen.best.unresolved | new.oscillates) & ~best.is_root)
        seen = select(is_open(state), seen._replace(best=best), seen)
        return turn + 1, select(turn == 0, new, seen)

    one, no = jnp.ones_like(curve.reach), jnp.bool_(False)
    blank = _Pass(Solution(one, one, no, one, no), no, (one, one))
    start = jnp.int32(0), batched_like(whole[0], blank)
    return jax.lax.while_loop(lambda state: for_any(is_open(state)), next_pass, start)[1].best


def _one_pass(curve: Curve, s: Samples, most_peaks: int) -> _Pass:
    """Sample the curve at `s`, and refine the best crossings of q* and the best peaks."""
    line, is_real = curve.line, ~samples.has_false_slope(curve, s)
    gains = jax.vmap(curve.gain)(s)
    progress = jnp.where(is_real, curve.score.progress(gains), -jnp.inf)
    is_short, is_peak = gains < curve.best_gain, samples.is_peak(progress)

    # Where q passes q* there is a root or a jump. The first few such places are bisected.
    crosses = (is_short[:-1] != is_short[1:]) & is_real[:-1] & is_real[1:]
    earliest = np.arange(len(s), 1, -1, dtype=s.dtype)
    crossings = samples.highest(jnp.where(crosses, earliest, 0), most_peaks)

    def sides(i: Int[Array, ""]) -> tuple[Scalar, Scalar]:
        return bisect(lambda at: curve.is_short(at) == is_short[i], s[i], s[i + 1], crosses[i])

    crossed = crosses[crossings]
    before, after = select(crossed, jax.vmap(sides)(crossings), (s[0], s[0]))

    # Both sides of each crossing compete with the sampled peaks to start a pattern search. Its
    # range is widened, since keeping clear of a jump or an overshoot can take as much as the
    # residual's rounding error.
    peaks = samples.highest(jnp.where(is_peak, progress, 0), most_peaks)
    places = jnp.concatenate([crossings, crossings + 1, peaks])
    starts = jnp.concatenate([before, after, jnp.where(is_real[peaks], s[peaks], s[0])])
    chosen = samples.highest(curve.score.progress(jax.vmap(curve.gain)(starts)), most_peaks)
    widening = (1 + 2 * jnp.minimum(line.residual_error, 0.5)) ** 2

    def top_near(k: Int[Array, ""]) -> tuple[Scalar, Scalar]:
        ratio = samples.spacing(s, places[k]) * widening
        return pattern_search(curve.progress, starts[k], ratio, curve.reach, jnp.bool_(True))

    maxima, heights = jax.vmap(top_near)(chosen)
    most = jnp.maximum(jnp.max(progress), jnp.max(heights))
    is_level, least, limit = samples.plateau(curve.progress, s, progress, most, line.tolerance)
    is_level &= curve.unbounded

    # After bisection only the loss's own rounding error is left, such as that of σ(z) − y near
    # z = 0.
    slack = jnp.pad(jnp.where(crossed, NOISE, 0).astype(s.dtype), (0, most_peaks))
    solutions = jax.vmap(curve.at)(
        jnp.concatenate([after, jnp.where(is_level, least, maxima)]), slack
    )
    best = best_of(solutions, line.tolerance, solutions)
    best = best._replace(limit=jnp.where(is_level & (best.s == least), limit, 0))

    beside = jnp.pad(progress, 1, mode="edge")
    is_narrow = is_peak & (jnp.minimum(beside[:-2], beside[2:]) < 0.9 * progress)
    # Near the rounding floor every curve is jagged, and finer samples would not help.
    oscillates = (jnp.sum(is_narrow & (progress > most / 10)) > 2) & (line.residual_error < 2**-5)
    matters = progress > most / 3
    high = jnp.minimum(
        jnp.max(jnp.where(matters, s, s[0])), jnp.min(jnp.where(is_short, jnp.inf, s))
    )
    low = jnp.minimum(jnp.min(jnp.where(matters, s, jnp.inf)), high)
    return _Pass(best, oscillates, (low / 2, jnp.minimum(2 * high, curve.reach)))
