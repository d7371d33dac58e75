"""The search for the best line of the plane."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ..core.checks import Scalar
from ..core.conditionals import Flag
from ..core.gradients import select
from ..core.loops import batched_like
from ..core.vectors import epsilon
from ..solvers import Solver, samples
from ..solvers.line import ROUNDING_MARGIN, Choice
from .plane import Plane, cos_and_sin

# The grid has _EVEN lines at even angles, and _CLOSE on each side of each change of sign.
_EVEN, _CLOSE = 31, 7
# The _PEAKS best local maxima get _PROBES probes each, and the best of them gets the rest.
_PEAKS, _PROBES = 3, 7
_CONTENDS = 0.25  # A maximum below this share of the highest gets no probes.
_GOLDEN = (3 - 5**0.5) / 2


class Fan(NamedTuple):
    """Three lines: one just before the best, the best, and one just after it."""

    tilts: Float[Array, "3"]
    choices: Choice


class _Bracket(NamedTuple):
    """Three tilts in order, of which the middle one removes the most of ‖δ‖²."""

    before: Scalar
    middle: Scalar
    after: Scalar
    shrink: Scalar

    @property
    def golden_probe(self) -> Scalar:
        """The golden-section point in the wider of the two gaps."""
        left, right = self.before - self.middle, self.after - self.middle
        return self.middle + _GOLDEN * jnp.where(right > -left, right, left)

    def narrowed(self, tilt: Scalar, shrink: Scalar) -> "_Bracket":
        better = shrink > self.shrink
        middle, end = jnp.where(better, tilt, self.middle), jnp.where(better, self.middle, tilt)
        before, after = select(end < middle, (end, self.after), (self.before, end))
        before, after = select(end == middle, (self.before, self.after), (before, after))
        return _Bracket(before, middle, after, jnp.maximum(shrink, self.shrink))


def search_plane(plane: Plane, solver: Solver, on_ray: Choice, needed: Flag) -> Fan:
    """Find the best line, by golden-section search around the best maxima of a grid of lines."""
    peaks, zero = _peaks(plane, solver, needed), jnp.zeros_like(plane.shared)
    compared = _PEAKS * _PROBES
    refined = compared + (14 if zero.dtype == jnp.float32 else 44)
    # The best line is often the last that has a root. That is a double root, which has no
    # derivative, so the search stops just short of it.
    nearly_root = plane.ray.score.most_progress(zero.dtype) * (1 - epsilon(zero) ** 0.55)
    to_beat = plane.shrink(zero, on_ray.progress) * (1 + 4 * plane.ray.tolerance)
    sign_changes, fineness = plane.sign_changes, plane.fineness
    estimates_suffice = zero.dtype == jnp.float32 and solver.estimate(plane.ray) is not None
    is_contender = peaks.shrink > _CONTENDS * peaks.shrink[0]
    # The state is the bracket being narrowed, and the best of those before it.
    State = tuple[_Bracket, _Bracket]
    Step = tuple[State, Scalar, Flag]  # A step adds the next tilt, and whether it is worth solving.

    def next_peak(state: State, i: Int[Array, ""]) -> Step:
        peak = jax.tree.map(lambda leaf: leaf[i // _PROBES], peaks)
        return (
            (peak._replace(shrink=zero), _better(*state)),
            peak.middle,
            is_contender[i // _PROBES],
        )

    def narrow(state: State, i: Int[Array, ""]) -> Step:
        return state, state[0].golden_probe, (i >= compared) | is_contender[i // _PROBES]

    def resume_the_best(state: State, i: Int[Array, ""]) -> Step:
        return narrow((_better(*state), state[1]), i)

    def around_the_best(state: State, i: Int[Array, ""]) -> Step:
        best = jnp.where(state[0].shrink > to_beat, state[0].middle, 0)
        # This turn is small beside the detail near the best line, and large beside rounding.
        room = jnp.minimum(jnp.max(jnp.abs(sign_changes - best)), cos_and_sin(best)[0] / 2)
        turn = jnp.maximum(fineness * room, 4 * ROUNDING_MARGIN * epsilon(best))
        return state, best + (i - refined - 1).astype(best.dtype) * turn, jnp.bool_(True)

    # One loop makes every probe, so that the solver is compiled once.
    stages = [next_peak, narrow, resume_the_best, around_the_best]
    schedule = ([0] + [1] * (_PROBES - 1)) * _PEAKS + [2] + [1] * (refined - compared - 1) + [3] * 3

    def probe(state: State, turn: tuple[Any, Any]) -> tuple[State, Fan]:
        i, stage = turn
        (bracket, best), tilt, wanted = jax.lax.switch(stage, stages, state, i)
        wanted &= needed & plane.is_safe(tilt)
        solve = partial(_solved, plane, solver, tilt, wanted)
        estimate = partial(_estimated, plane, solver, tilt, wanted)
        choice = jax.lax.cond(i < refined, estimate, solve) if estimates_suffice else solve()
        shrink = plane.shrink(tilt, jnp.minimum(choice.progress, nearly_root))
        bracket = select(i < refined, bracket.narrowed(tilt, shrink), bracket)
        return (bracket, best), Fan(tilt, choice)

    turns = np.arange(len(schedule), dtype=np.int32), np.array(schedule, np.int32)
    empty = batched_like(plane.shared, _Bracket(zero, zero, zero, zero))
    _, probes = jax.lax.scan(probe, (empty, empty), turns)
    return jax.tree.map(lambda leaf: leaf[-3:], probes)


def _solved(plane: Plane, solver: Solver, tilt: Scalar, wanted: Flag) -> Choice:
    no_start = jnp.zeros_like(tilt), jnp.zeros_like(tilt)
    return solver.best_on(plane.line(tilt), no_start, wanted).only_if(wanted)


def _estimated(plane: Plane, solver: Solver, tilt: Scalar, wanted: Flag) -> Choice:
    """Estimate the progress of `_solved`, leaving its other fields empty."""
    if (progress := solver.estimate(line := plane.line(tilt))) is None:
        return _solved(plane, solver, tilt, wanted)
    return Choice.nothing(line)._replace(helps=wanted).with_solution(progress=progress)


def _better(one: _Bracket, other: _Bracket) -> _Bracket:
    return select(one.shrink > other.shrink, one, other)


def _peaks(plane: Plane, solver: Solver, needed: Flag) -> _Bracket:
    """Bracket each of the highest local maxima of the grid by its neighbours, and stack them."""
    grid = _grid(plane)

    def visit(last: Scalar, _: None) -> tuple[Scalar, tuple[Scalar, Scalar]]:
        tilt = jnp.min(jnp.where(grid > last, grid, 1))  # This is cheaper than a sort.
        wanted = needed & plane.is_safe(tilt)
        return tilt, (tilt, plane.shrink(tilt, _estimated(plane, solver, tilt, wanted).progress))

    first = batched_like(plane.shared, jnp.full_like(grid[0], -1))
    _, (tilts, shrinks) = jax.lax.scan(visit, first, length=len(grid))
    heights = jnp.where(samples.is_peak(shrinks), shrinks, 0)
    places, tilts = samples.highest(heights, _PEAKS), jnp.pad(tilts, 1, constant_values=(-1, 1))
    return _Bracket(tilts[places], tilts[places + 1], tilts[places + 2], heights[places])


def _grid(plane: Plane) -> Float[Array, "tilts"]:
    """Return tilts at even angles, the ray among them, and denser ones at each change of sign."""
    marks = plane.sign_changes
    least = 2 * ROUNDING_MARGIN * epsilon(marks)
    finest = jnp.minimum(jnp.abs(marks[0] - marks[1]), cos_and_sin(marks[0])[0] / 2)
    finest = jnp.clip(finest, 8 * least, 0.05)
    offsets = jnp.append(jnp.geomspace(finest / 4, 0.05, _CLOSE, dtype=marks.dtype), least)
    close = marks[:, None] + jnp.concatenate([-offsets, offsets])[None]
    # This is the same line, turned by 180°.
    close = jnp.where(jnp.abs(close) > 1, -1 / close, close)
    even = np.tan((np.arange(_EVEN) - _EVEN // 2) * np.pi / (_EVEN + 1) / 2)
    return jnp.concatenate([even.astype(marks.dtype), close.ravel()])
