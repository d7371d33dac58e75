"""The search for the best example on the ray, over both signs and all permitted labels."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool

from .. import devices
from ..checks import Scalar
from ..gradients import select
from ..solvers import Search, Solver, newton
from ..solvers.curve import NOISE, Found
from ..solvers.rarely import rarely
from ..solvers.search import RootsOnly
from . import ray_trail
from .closed_forms import closed_form, has_closed_form
from .ray_paths import best_path, choice_on, half_rays, pick
from .ray_problem import Choice, RayProblem
from .ray_trail import Trail

Flag = Bool[Array, ""]
Root = tuple[Scalar, Scalar, Flag]
"""A length and a label, and whether they are a root."""


def search_ray(
    problem: RayProblem, solver: Solver, length: Scalar, label: Scalar, trail: Trail, wanted: Flag
) -> tuple[Choice, Trail]:
    """The best example, given the last one. A root is optimal, so the first one found ends it."""
    if has_closed_form(problem, solver) or type(solver) is RootsOnly:
        choice = shortcut(problem, solver, length, label, wanted)
    elif type(solver) is Search and solver.drift and problem.has_roots and problem.labels != "free":
        choice, trail = _with_trail(problem, solver, length, label, trail, wanted)
    else:
        choice = shortcut(problem, solver, length, label, wanted)
        needed = wanted & ~choice.found.is_root
        choice = rarely(needed, lambda: solve(problem, solver), choice, solve_group())
    return choice._replace(helps=choice.helps & wanted), trail


def shortcut(
    problem: RayProblem, solver: Solver, length: Scalar, label: Scalar, wanted: Flag
) -> Choice:
    """The closed form, or else a root if Newton's method finds one. If not, it does not help."""
    if has_closed_form(problem, solver):
        return closed_form(problem)
    if not (solver.takes_shortcuts and problem.has_roots):
        return _at_root(problem, *_no_root(length))
    return _at_root(problem, *_or_march(problem, _follow(problem, length, label), wanted))


def _with_trail(
    problem: RayProblem, solver: Search, length: Scalar, label: Scalar, trail: Trail, wanted: Flag
) -> tuple[Choice, Trail]:
    """Follow the last root or the last tops. Failing that, march, and failing that, scan."""
    on_trail, no = wanted & trail.holds(problem, solver.drift), jnp.bool_(False)
    root = rarely(wanted & ~on_trail, lambda: _follow(problem, length, label), _no_root(length))
    lost = _at_root(problem, *_no_root(length)), trail, no
    top, trail, is_top = rarely(on_trail, lambda: ray_trail.follow(problem, trail), lost)
    root = _or_march(problem, root, wanted & ~is_top)
    found = select(is_top, top, _at_root(problem, *root))
    trail = trail._replace(place=select(is_top, trail.place, (0, 0, 0)))
    needed = wanted & ~is_top & ~found.found.is_root
    return rarely(
        needed, lambda: ray_trail.scan_afresh(problem, solver), (found, trail), solve_group()
    )


def solve(problem: RayProblem, solver: Solver) -> Choice:
    """The best example, with no help from the last one."""
    if has_closed_form(problem, solver):
        return closed_form(problem)
    best = best_path(problem, problem.half_ray, half_rays(problem), solver.solve)
    return _free_the_label(problem, solver, best) if problem.labels == "free" else best


def solve_group() -> int:
    """How many runs to `solve` side by side."""
    return 64 if devices.on_cpu() else 2**14


def _no_root(like: Scalar) -> Root:
    return jnp.zeros_like(like), jnp.zeros_like(like), jnp.bool_(False)


def _at_root(problem: RayProblem, length: Scalar, label: Scalar, is_root: Flag) -> Choice:
    most = problem.score.most_progress(length.dtype)
    found = Found(jnp.abs(length), jnp.where(is_root, most, 0), is_root, jnp.zeros_like(length))
    return Choice(length, label, is_root, found)


def _follow(problem: RayProblem, length: Scalar, label: Scalar) -> Root:
    path = problem.half_ray(jnp.where(length < 0, -1, 1).astype(length.dtype), label)
    curve = problem.curve(path)
    size = newton.follow(curve, jnp.abs(length))
    return *path(size), curve.is_root(size)


def _or_march(problem: RayProblem, root: Root, wanted: Flag) -> Root:
    group = 1024 if devices.on_cpu() else 2**18
    return rarely(wanted & ~root[2], lambda: _march(problem), root, group)


def _march(problem: RayProblem) -> Root:
    # Well below the roots of the absolute and squared losses, and below a score of 1.
    start = jnp.minimum(problem.score.best_gain * problem.distance, 1 / problem.scale) / 16
    shortest = best_path(
        problem,
        problem.half_ray,
        half_rays(problem),
        lambda curve: curve.judge(newton.march(curve, start), NOISE),
    )
    # If rounding leaves the shortest root in doubt, a longer one must not win: the scan decides.
    path = problem.half_ray(jnp.sign(shortest.length), shortest.label)
    return shortest.length, shortest.label, problem.curve(path).is_root(shortest.found.size)


def _free_the_label(problem: RayProblem, solver: Solver, extreme: Choice) -> Choice:
    """Improve on the best extreme label, which only a convex loss is sure to prefer.

    For a loss of the residual, q is a function of the length times a function of the residual.
    So find the best residual at a few lengths, then the best length at that residual.
    """
    dtype, bound = problem.weight.dtype, problem.label_bound

    def example(length: Scalar, residual: Scalar) -> tuple[Scalar, Scalar]:
        return length, jnp.clip(problem.prediction(length) - residual, -bound, bound)

    def best_residual(setting: tuple[Scalar, Scalar]) -> Choice:
        length, sign = setting

        def path(size: Scalar) -> tuple[Scalar, Scalar]:
            return example(length, sign * size)

        found = solver.solve(problem.residual_curve(length, path))
        return choice_on(path, found._replace(limit=jnp.zeros_like(length)))

    usual = jnp.minimum(1 / problem.scale, problem.reach)
    edge = jnp.where(jnp.isinf(problem.radius), usual, problem.reach)
    lengths = jnp.stack([extreme.length, edge, -edge, usual, -usual])
    settings = jnp.repeat(lengths, 2), jnp.tile(jnp.array([1, -1], dtype), len(lengths))
    by_residual = pick(problem, jax.lax.map(best_residual, settings))
    residual = problem.prediction(by_residual.length) - by_residual.label
    by_length = best_path(
        problem,
        lambda sign, residual: lambda size: example(sign * size, residual),
        (jnp.array([1, -1, 1, -1], dtype), residual * jnp.array([1, -1, -1, 1], dtype)),
        solver.solve,
    )
    tried = jax.tree.map(lambda *leaves: jnp.stack(leaves), extreme, by_residual, by_length)
    return pick(problem, tried)
