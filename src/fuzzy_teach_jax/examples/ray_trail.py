"""What a scan leaves behind, so that later steps can follow its tops and need not scan again.

For a loss of the residual or of the margin, a step only rescales q(‖x‖), so a lone hump stays the
only one. With an activation its shape changes too, which is why a trail holds only so far.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool

from ..checks import Scalar
from ..solvers import Search, humps
from ..solvers.scan import MINOR
from .ray_paths import choice_on, half_rays, pick
from .ray_problem import Choice, RayProblem


class Trail(NamedTuple):
    tops: tuple[Scalar, ...]
    """The best ‖x‖ on each half-ray, or 0 where its progress is minor."""
    place: tuple[Scalar, ...]
    """⟨w, u⟩, ⟨w*, u⟩ and ‖δ‖ at the scan. All are 0 if there is nothing to follow."""

    @classmethod
    def empty(cls, labels: str, zero: Scalar) -> "Trail":
        return cls((zero,) * (4 if labels == "either" else 2), (zero,) * 3)

    def holds(self, problem: RayProblem, drift: float) -> Bool[Array, ""]:
        near = [
            jnp.abs(now - then) <= drift * jnp.abs(then)
            for now, then in zip(_place(problem), self.place, strict=True)
        ]
        return near[0] & near[1] & near[2]


def _place(problem: RayProblem) -> tuple[Scalar, ...]:
    return problem.weight, problem.target, problem.distance


def scan_afresh(problem: RayProblem, solver: Search) -> tuple[Choice, Trail]:
    """The best example, and a trail if each half-ray that matters has one hump and no root."""

    def survey(setting: tuple[Scalar, Scalar]) -> tuple[Choice, Bool[Array, ""]]:
        path = problem.half_ray(*setting)
        found, is_lone = solver.survey(problem.curve(path))
        return choice_on(path, found), is_lone

    tried, is_lone = jax.lax.map(survey, half_rays(problem))
    best = pick(problem, tried)
    matters = tried.found.progress > MINOR * best.found.progress
    usable = best.helps & jnp.all(is_lone | ~matters)
    place = tuple(jnp.where(usable, number, 0) for number in _place(problem))
    return best, Trail(tuple(jnp.where(matters, tried.found.size, 0)), place)


def follow(problem: RayProblem, trail: Trail) -> tuple[Choice, Trail, Bool[Array, ""]]:
    """The best of the trail's tops, and whether all were found again."""

    def climb(setting: tuple[Scalar, ...]) -> tuple[Choice, Bool[Array, ""], Scalar]:
        *way, top = setting
        curve = problem.curve(path := problem.half_ray(*way))
        found, is_top = humps.follow(curve, top)
        found = found._replace(
            size=jnp.where(top > 0, found.size, 0), progress=jnp.where(top > 0, found.progress, 0)
        )
        # What lay just beyond the radius at the scan may have come within it.
        at_edge = curve.score.progress(jnp.minimum(curve.gain(curve.reach, 0), best_gain))
        return choice_on(path, found), is_top | (top == 0), at_edge

    best_gain = problem.score.best_gain
    tried, are_tops, at_edges = jax.lax.map(climb, (*half_rays(problem), jnp.stack(trail.tops)))
    best = pick(problem, tried)
    is_beaten = at_edges > best.found.progress * (1 + problem.tolerance + problem.blur)
    is_found = best.helps & jnp.all(are_tops & ~is_beaten)
    return best, trail._replace(tops=tuple(tried.found.size)), is_found
