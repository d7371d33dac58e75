"""The search for the best example on the ray, over both signs and all permitted labels."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from .. import devices
from ..checks import Number, Scalar
from ..solvers import Search
from ..solvers.curve import Curve, Found, best_of, tolerance
from ..solvers.rarely import rarely
from .ray_problem import DETAIL, Choice, Path, RayProblem

Settings = tuple[Float[Array, "paths"], Float[Array, "paths"]]
"""The two numbers that single out each of several paths."""


class _Best(NamedTuple):
    length: Scalar
    label: Scalar
    found: Found


def search_ray(
    problem: RayProblem, solver: Search, length: Scalar, label: Scalar, wanted: Bool[Array, ""]
) -> Choice:
    """The best example, given the last one. A root is optimal, so the first one found ends it."""
    march_group, scan_group = (256, 64) if devices.on_cpu() else (2**18, 2**14)

    path = problem.half_ray(jnp.where(length < 0, -1, 1).astype(length.dtype), label)
    found = solver.follow(problem.curve(path), jnp.abs(length))
    best = _Best(*path(found.size), found)
    best = rarely(wanted & ~best.found.is_root, lambda: _march(problem, solver), best, march_group)
    best = rarely(wanted & ~best.found.is_root, lambda: _scan(problem, solver), best, scan_group)
    length = _not_differentiable(
        best.length,
        problem.gain(best.length, best.label),
        problem.score.best_gain,
        problem.radius,
        problem.label_bound,
    )
    return Choice(length, best.label, helps=best.found.progress > 0)


@jax.custom_jvp
def _not_differentiable(length: Scalar, *what_it_depends_on: Number) -> Scalar:
    """`length`. Autodiff would take it for a constant and return a wrong gradient in silence."""
    return length


@_not_differentiable.defjvp
def _refuse_gradient(primals: Any, tangents: Any) -> Any:
    raise NotImplementedError(
        "gradients do not pass through the search for γ. They pass through the closed forms: SGD "
        "with no activation and the built-in squared, absolute, power, Huber or hinge loss"
    )


def _march(problem: RayProblem, solver: Search) -> _Best:
    best_gain = problem.score.best_gain
    # Well below the roots of the absolute and squared losses, and below a score of 1.
    start = jnp.minimum(best_gain * problem.distance, 1 / problem.scale) / 16
    return _best_path(
        problem,
        problem.half_ray,
        _half_rays(problem),
        lambda curve, _: solver.march(curve, start),
    )


def _scan(problem: RayProblem, solver: Search) -> _Best:
    best = _best_path(
        problem, problem.half_ray, _half_rays(problem), lambda curve, _: solver.scan(curve)
    )
    return _free_the_label(problem, solver, best) if problem.labels == "free" else best


def _half_rays(problem: RayProblem) -> Settings:
    """The sign and the chosen label of each half-ray worth searching."""
    dtype = problem.weight.dtype
    if problem.labels in ("value", "sign"):
        return jnp.array([1, -1], dtype), jnp.zeros(2, dtype)
    signs, labels = jnp.array([[1, -1, 1, -1], [-1, 1, 1, -1]], dtype)
    if problem.labels == "either":
        return signs, labels
    # With no bound, try the label that is sure to give the squared loss a root within the radius.
    best_gain = problem.score.best_gain
    ample = 2 * (
        jnp.sqrt(best_gain) * problem.scale + best_gain * problem.distance / problem.radius
    )
    return signs, labels * jnp.where(jnp.isinf(problem.label_bound), ample, problem.label_bound)


def _free_the_label(problem: RayProblem, solver: Search, extreme: _Best) -> _Best:
    """Improve on the best extreme label, which only a convex loss is sure to prefer.

    For a loss of the residual, q is a function of the length times a function of the residual.
    So find the best residual at a few lengths, then the best length at that residual.
    """
    dtype, bound = problem.weight.dtype, problem.label_bound

    def prediction(length: Scalar) -> Scalar:
        return problem.student.predict(length * problem.weight).astype(dtype)

    def example(length: Scalar, residual: Scalar) -> tuple[Scalar, Scalar]:
        return length, jnp.clip(prediction(length) - residual, -bound, bound)

    def scan_residuals(curve: Curve, length: Scalar) -> Found:
        reach = jnp.minimum(bound + jnp.abs(prediction(length)), jnp.finfo(dtype).max / 16)
        detail = (jnp.asarray(DETAIL[0], dtype), jnp.asarray(DETAIL[1], dtype))
        return solver.scan(replace(curve, reach=reach, unbounded=jnp.isinf(bound), detail=detail))

    usual = jnp.minimum(1 / problem.scale, problem.reach)
    edge = jnp.where(jnp.isinf(problem.radius), usual, problem.reach)
    lengths = jnp.stack([extreme.length, edge, -edge, usual, -usual])
    by_residual = _best_path(
        problem,
        lambda length, sign: lambda size: example(length, sign * size),
        (jnp.repeat(lengths, 2), jnp.tile(jnp.array([1, -1], dtype), len(lengths))),
        scan_residuals,
    )
    residual = prediction(by_residual.length) - by_residual.label
    by_length = _best_path(
        problem,
        lambda sign, residual: lambda size: example(sign * size, residual),
        (jnp.array([1, -1, 1, -1], dtype), residual * jnp.array([1, -1, -1, 1], dtype)),
        lambda curve, _: solver.scan(curve),
    )
    tried = jax.tree.map(lambda *leaves: jnp.stack(leaves), extreme, by_residual, by_length)
    return _pick(problem, tried)


def _best_path(
    problem: RayProblem,
    make_path: Callable[[Scalar, Scalar], Path],
    settings: Settings,
    solve: Callable[[Curve, Scalar], Found],
) -> _Best:
    """Solve every path, telling `solve` its first setting, and keep the best example."""

    def solve_path(setting: tuple[Scalar, Scalar]) -> _Best:
        path = make_path(*setting)
        found = solve(problem.curve(path), setting[0])
        return _Best(*path(found.size), found)

    return _pick(problem, jax.lax.map(solve_path, settings))


def _pick(problem: RayProblem, tried: _Best) -> _Best:
    """The best of stacked examples; among equals, the one of least ‖x‖."""
    index, _ = best_of(tried.found._replace(size=jnp.abs(tried.length)), tolerance(problem.blur))
    return jax.tree.map(lambda leaf: leaf[index], tried)
