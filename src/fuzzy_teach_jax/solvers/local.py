"""Local methods in one positive variable: Newton, a parabolic fit, bisection, pattern search."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int

from ..core import hardware
from ..core.checks import Number, Scalar
from ..core.conditionals import Flag, for_any
from ..core.fusion import computed_once
from ..core.loops import batched_like, few_times
from ..core.vectors import epsilon, from_bits, to_bits
from .curve import NOISE, Curve

_State = TypeVar("_State")

ACROSS = 3
"""An answer lies one rounding margin from a jump, so this many margins reach its other side."""


def newton(curve: Curve, s: Scalar, most: Scalar) -> Scalar:
    """Take a few Newton steps for q(s) = q*, up to s = `most`. The caller checks the result.

    Locally q ∝ sᵖ, so s should be multiplied by (q*/q)^(1/p). The Padé form (1 + h)/(1 − h) of
    that, with h = (q* − q)/(p·(q* + q)), needs no logarithm and is exact for p = 1. Its absolute
    value still moves s the right way if |h| > 1. Where q is flat or not finite, s may become NaN.
    """
    s, most, per_best = computed_once((jnp.minimum(s, most), most, 1 / curve.best_gain))
    for _ in range(2 if s.dtype == jnp.float32 else 4):
        gain, rise = (per_best * value for value in jax.jvp(curve.gain, (s,), (s,)))  # rise = p·q
        part, whole = (1 - gain) * gain, (1 + gain) * rise  # h = part/whole
        # Each step gets a kernel of its own, since a CPU overlaps the runs in a short kernel but
        # waits for each division in a long one.
        s = computed_once(jnp.minimum(s * jnp.abs((whole + part) / (whole - part)), most))
    return s


def parabola(curve: Curve, s: Scalar) -> tuple[Scalar, Flag]:
    """Find a smooth peak of q near s, or the edge, and say whether the curve confirms it.

    It fits a parabola to three samples, more closely in each round. If the peak is smooth, q at the
    vertex is what the parabola predicts. A kink or a jump fails that test.
    """
    error = curve.line.tolerance
    finest = jnp.minimum(jnp.sqrt(jnp.sqrt(error)) / 4, 0.25)

    def fit(turn: Int[Array, ""], state: tuple[Scalar, Scalar]) -> tuple[Scalar, Scalar]:
        s, _ = state
        h = jnp.maximum(jnp.array([2**-6, 2**-11, 0], s.dtype)[turn], finest)
        below, here, above = (curve.gain(s * ratio) for ratio in (1 - h, 1, 1 + h))
        slope, bend = (above - below) / 2, 2 * here - below - above
        move = jnp.where(bend > jnp.abs(slope) / 2, slope / bend, 2 * jnp.sign(slope))
        predicted = jnp.where(jnp.abs(move) < 2, here + slope * move / 2, jnp.nan)
        return computed_once((jnp.minimum(s * (1 + h * move), curve.reach), predicted))

    s, predicted = few_times(1 if s.dtype == jnp.float32 else 3, fit, (s, s))
    agrees = jnp.abs(curve.gain(s) - predicted) <= predicted * (4 * error + epsilon(s) ** 0.7)
    return s, agrees | (s == curve.reach)


def is_beside_a_drop(curve: Curve, s: Scalar, gain: Scalar) -> Flag:
    """Say whether q drops below `gain`, or is not finite, within a few rounding margins of s."""
    beyond = jnp.minimum(curve.gain(s, -ACROSS), curve.gain(s, ACROSS))
    return ~(beyond >= gain * (1 - NOISE - 16 * curve.line.residual_error))


def bisect(
    holds: Callable[[Scalar], Flag], low: Scalar, high: Scalar, needed: Flag
) -> tuple[Scalar, Scalar]:
    """Find two neighbouring floats in [low, high] such that `holds` is true at only the first.

    It halves the number of floats in between, so it ends after one step for each bit.
    """
    first, gap = to_bits(low), to_bits(high) - to_bits(low)
    bits = 8 * low.dtype.itemsize - 1

    def halve(turn: Int[Array, ""], offset: Array) -> Array:
        trial = offset + (jnp.ones_like(offset) << (bits - 1 - turn).astype(offset.dtype))
        return jnp.where((trial < gap) & holds(from_bits(first + trial)), trial, offset)

    last = first + _repeat(bits, needed, halve, batched_like(gap, jnp.zeros_like(first)))
    return from_bits(last), jnp.minimum(from_bits(last + 1), high)


def pattern_search(
    height: Callable[[Scalar], Scalar], s: Scalar, ratio: Number, reach: Scalar, needed: Flag
) -> tuple[Scalar, Scalar]:
    """Find the highest point within the factor `ratio` of s, and its height.

    It probes both sides of the best point so far, at half the distance in each round. No slope or
    continuity is needed.
    """
    info = jnp.finfo(s.dtype)
    least, most = to_bits(jnp.asarray(info.tiny)), to_bits(reach)
    width = to_bits(jnp.asarray(ratio, s.dtype)) - to_bits(jnp.ones_like(s))

    def probe(turn: Int[Array, ""], best: tuple[Scalar, Scalar]) -> tuple[Scalar, Scalar]:
        # The first turn measures the start, so that `height` is compiled once.
        step = jnp.where(turn == 0, 0, width >> ((turn - 1) // 2).astype(width.dtype))
        here = to_bits(best[0])
        move = jnp.clip(jnp.where(turn % 2 == 1, -step, step), least - here, most - here)
        value = height(trial := from_bits(here + move))
        return computed_once((jnp.where(value > best[1], trial, best[0]), jnp.fmax(value, best[1])))

    start = s, batched_like(s, jnp.full_like(s, -jnp.inf))
    return _repeat(2 * (info.nmant + info.nexp - 4) + 1, needed, probe, start)


def _repeat(times: int, needed: Flag, step: Callable, state: _State) -> _State:
    """Run `lax.fori_loop` if any run needs it. The other runs must ignore the answer."""

    def loop(turns: Any) -> _State:  # With `jit`, `vmap` traces the step once.
        return jax.lax.fori_loop(jnp.int32(0), turns, jax.jit(step), state)

    if hardware.current().is_cpu:  # A CPU compiles a loop of zero turns sooner than a conditional.
        return loop(jnp.where(for_any(needed), jnp.int32(times), 0))
    # A GPU would wait for the host at each turn of that loop.
    return jax.lax.cond(for_any(needed), lambda: loop(jnp.int32(times)), lambda: state)
