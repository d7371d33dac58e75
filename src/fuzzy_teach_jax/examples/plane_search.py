"""The search for the best line of the plane."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ..checks import Scalar
from ..gradients import select
from ..solvers import Solver
from ..solvers.scan import highest_humps
from ..vectors import epsilon
from .plane import Plane
from .ray_problem import STAND_OFF, Choice
from .ray_search import solve

Angles = Float[Array, "angles"]

_EVEN, _CLOSE = 31, 7  # angles spread evenly, and closing in on each side of each landmark
_HUMPS, _LOOKS = 3, 6  # this many humps get this many probes each before the best gets the rest
_GOLDEN = (3 - 5**0.5) / 2


class Tilt(NamedTuple):
    """Three lines: one just before the best, the best, and one just after it."""

    angles: Float[Array, "3"]
    choices: Choice


def search_plane(plane: Plane, solver: Solver) -> Tilt:
    """Solve a fan of lines, then narrow in on the best by golden sections."""
    grid = _grid(plane)
    dtype = grid.dtype
    surveyed = len(grid) + _HUMPS * _LOOKS
    refined = surveyed + (24 if dtype == jnp.float32 else 44)
    # The best line is often the last that has a root. That is a double root, which has no
    # derivative, so the search stops a hair short of it.
    score = plane.ray.score
    nearly_root = score.most_progress(dtype) * (1 - epsilon(grid) ** 0.55)
    Seen = tuple[Angles, Angles]  # in order, with what each removes of ‖δ‖²

    # One loop makes every probe, so that the solver is compiled once.
    def probe(seen: Seen, i: Int[Array, ""]) -> tuple[Seen, tuple[Scalar, Choice]]:
        angles, shrinks = seen
        top = jnp.argmax(shrinks).astype(jnp.int32)
        hump = jnp.where(i < surveyed, highest_humps(shrinks, _HUMPS)[i % _HUMPS], top)
        on_ray = jnp.max(jnp.where(angles == 0, shrinks, 0))
        best = jnp.where(shrinks[top] > on_ray * (1 + 4 * plane.ray.tolerance), angles[top], 0)
        angle = jnp.select(
            [i < len(grid), i < refined],
            [grid[jnp.minimum(i, len(grid) - 1)], _golden_step(angles, angles[hump])],
            best + (i - refined - 1).astype(dtype) * _width(plane, best),
        )

        choice = solve(plane.line(angle), solver)
        choice = choice._replace(helps=choice.helps & plane.is_safe(angle))
        progress = jnp.minimum(choice.found.progress, jnp.where(angle == 0, 1, nearly_root))
        shrink = jnp.where(choice.helps, plane.shrink(angle, progress), 0)
        return select(i < refined, _insert(seen, angle, shrink), seen), (angle, choice)

    unseen = jnp.full(refined, jnp.inf, dtype), jnp.full(refined, -1, dtype)
    _, probes = jax.lax.scan(probe, unseen, jnp.arange(refined + 3))
    return Tilt(*jax.tree.map(lambda leaf: leaf[-3:], probes))


def _grid(plane: Plane) -> Angles:
    """Even angles, 0 among them, and ever closer ones on both sides of each landmark."""
    marks = plane.landmarks
    least = 2 * STAND_OFF * epsilon(marks)
    finest = jnp.clip(jnp.minimum(jnp.abs(marks[0] - marks[1]), jnp.cos(marks[0])), 8 * least, 0.1)
    offsets = jnp.append(jnp.geomspace(finest / 4, 0.1, _CLOSE, dtype=marks.dtype), least)
    close = marks[:, None] + jnp.concatenate([-offsets, offsets])[None]
    close = jnp.where(jnp.abs(close) > np.pi / 2, close - np.pi * jnp.sign(close), close)
    even = (np.arange(_EVEN) - _EVEN // 2) * np.pi / (_EVEN + 1)
    return jnp.concatenate([even.astype(marks.dtype), close.ravel()])


def _golden_step(angles: Angles, centre: Scalar) -> Scalar:
    """A point in the wider of the two gaps beside `centre`."""
    before = jnp.max(jnp.where(angles < centre, angles, -np.pi / 2)) - centre
    after = jnp.min(jnp.where(angles > centre, angles, np.pi / 2), initial=np.pi / 2) - centre
    return centre + _GOLDEN * jnp.where(after > -before, after, before)


def _insert(seen: tuple[Angles, Angles], angle: Scalar, shrink: Scalar) -> tuple[Angles, Angles]:
    behind = np.arange(len(seen[0])) - jnp.sum(seen[0] < angle)
    angles, shrinks = (
        jnp.select([behind < 0, behind == 0], [old, new], jnp.roll(old, 1))
        for old, new in zip(seen, (angle, shrink), strict=True)
    )
    return angles, shrinks


def _width(plane: Plane, angle: Scalar) -> Scalar:
    """A turn that is small beside the detail near `angle`, and large beside rounding."""
    detail = jnp.minimum(jnp.max(jnp.abs(plane.landmarks - angle)), jnp.cos(angle))
    return jnp.maximum(plane.fineness * detail, 4 * STAND_OFF * epsilon(angle))
