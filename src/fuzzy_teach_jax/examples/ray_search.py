"""The search for the best example on the ray, over both signs and all permitted labels."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from .. import devices
from ..checks import Scalar
from ..solvers import Solver, newton
from ..solvers.curve import NOISE, Curve, Found, best_of
from ..solvers.rarely import rarely
from .closed_forms import closed_form, has_closed_form
from .ray_problem import Choice, Path, RayProblem

Settings = tuple[Float[Array, "paths"], Float[Array, "paths"]]
"""The two numbers that single out each of several paths."""


def search_ray(
    problem: RayProblem, solver: Solver, length: Scalar, label: Scalar, wanted: Bool[Array, ""]
) -> Choice:
    """The best example, given the last one. A root is optimal, so the first one found ends it."""
    choice = shortcut(problem, solver, length, label, wanted)
    if not has_closed_form(problem, solver):
        needed = wanted & ~choice.found.is_root
        choice = rarely(needed, lambda: solve(problem, solver), choice, solve_group())
    return choice._replace(helps=choice.helps & wanted)


def shortcut(
    problem: RayProblem, solver: Solver, length: Scalar, label: Scalar, wanted: Bool[Array, ""]
) -> Choice:
    """The closed form, or else a root if Newton's method finds one."""
    if has_closed_form(problem, solver):
        return closed_form(problem)
    if not (solver.takes_shortcuts and problem.has_roots):
        zero, no = jnp.zeros_like(length), jnp.bool_(False)
        return Choice(zero, zero, no, Found(zero, zero, no, zero))
    path = problem.half_ray(jnp.where(length < 0, -1, 1).astype(length.dtype), label)
    curve = problem.curve(path)
    followed = _choice(path, curve.judge(newton.follow(curve, jnp.abs(length))))
    group = 256 if devices.on_cpu() else 2**18
    return rarely(wanted & ~followed.found.is_root, lambda: _march(problem), followed, group)


def solve(problem: RayProblem, solver: Solver) -> Choice:
    """The best example, with no help from the last one."""
    if has_closed_form(problem, solver):
        return closed_form(problem)
    best = _best_path(problem, problem.half_ray, _half_rays(problem), solver.solve)
    return _free_the_label(problem, solver, best) if problem.labels == "free" else best


def solve_group() -> int:
    """How many runs to `solve` side by side."""
    return 64 if devices.on_cpu() else 2**14


def _march(problem: RayProblem) -> Choice:
    # Well below the roots of the absolute and squared losses, and below a score of 1.
    start = jnp.minimum(problem.score.best_gain * problem.distance, 1 / problem.scale) / 16
    shortest = _best_path(
        problem,
        problem.half_ray,
        _half_rays(problem),
        lambda curve: curve.judge(newton.march(curve, start), NOISE),
    )
    # If rounding leaves the shortest root in doubt, a longer one must not win: the scan decides.
    path = problem.half_ray(jnp.sign(shortest.length), shortest.label)
    return _choice(path, problem.curve(path).judge(shortest.found.size))


def _half_rays(problem: RayProblem) -> Settings:
    """The sign and the chosen label of each half-ray worth searching."""
    dtype = problem.weight.dtype
    if problem.labels in ("value", "sign"):
        return jnp.array([1, -1], dtype), jnp.zeros(2, dtype)
    signs, labels = jnp.array([[1, -1, 1, -1], [-1, 1, 1, -1]], dtype)
    return signs, labels if problem.labels == "either" else labels * problem.extreme_label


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
        return _choice(path, found._replace(limit=jnp.zeros_like(length)))

    usual = jnp.minimum(1 / problem.scale, problem.reach)
    edge = jnp.where(jnp.isinf(problem.radius), usual, problem.reach)
    lengths = jnp.stack([extreme.length, edge, -edge, usual, -usual])
    settings = jnp.repeat(lengths, 2), jnp.tile(jnp.array([1, -1], dtype), len(lengths))
    by_residual = _pick(problem, jax.lax.map(best_residual, settings))
    residual = problem.prediction(by_residual.length) - by_residual.label
    by_length = _best_path(
        problem,
        lambda sign, residual: lambda size: example(sign * size, residual),
        (jnp.array([1, -1, 1, -1], dtype), residual * jnp.array([1, -1, -1, 1], dtype)),
        solver.solve,
    )
    tried = jax.tree.map(lambda *leaves: jnp.stack(leaves), extreme, by_residual, by_length)
    return _pick(problem, tried)


def _best_path(
    problem: RayProblem,
    make_path: Callable[[Scalar, Scalar], Path],
    settings: Settings,
    solve: Callable[[Curve], Found],
) -> Choice:
    """Solve every path, and keep the best example."""

    def solve_path(setting: tuple[Scalar, Scalar]) -> Choice:
        path = make_path(*setting)
        return _choice(path, solve(problem.curve(path)))

    return _pick(problem, jax.lax.map(solve_path, settings))


def _choice(path: Path, found: Found) -> Choice:
    length, label = path(found.size)
    return Choice(length, label, found.progress > 0, found._replace(size=jnp.abs(length)))


def _pick(problem: RayProblem, tried: Choice) -> Choice:
    """The best of stacked examples; among equals, the one of least ‖x‖."""
    index, _ = best_of(tried.found, problem.tolerance)
    return jax.tree.map(lambda leaf: leaf[index], tried)
