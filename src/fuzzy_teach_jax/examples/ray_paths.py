"""The half-rays of a problem, and the best example among several paths."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ..checks import Scalar
from ..solvers.curve import Curve, Found, best_of
from .ray_problem import Choice, Path, RayProblem

Settings = tuple[Float[Array, "paths"], Float[Array, "paths"]]
"""The two numbers that single out each of several paths."""


def half_rays(problem: RayProblem) -> Settings:
    """The sign and the chosen label of each half-ray worth searching."""
    dtype = problem.weight.dtype
    if problem.labels in ("value", "sign"):
        return jnp.array([1, -1], dtype), jnp.zeros(2, dtype)
    signs, labels = jnp.array([[1, -1, 1, -1], [-1, 1, 1, -1]], dtype)
    return signs, labels if problem.labels == "either" else labels * problem.extreme_label


def best_path(
    problem: RayProblem,
    make_path: Callable[[Scalar, Scalar], Path],
    settings: Settings,
    solve: Callable[[Curve], Found],
) -> Choice:
    """Solve every path, and keep the best example."""

    def solve_path(setting: tuple[Scalar, Scalar]) -> Choice:
        path = make_path(*setting)
        return choice_on(path, solve(problem.curve(path)))

    return pick(problem, jax.lax.map(solve_path, settings))


def choice_on(path: Path, found: Found) -> Choice:
    length, label = path(found.size)
    return Choice(length, label, found.progress > 0, found._replace(size=jnp.abs(length)))


def pick(problem: RayProblem, tried: Choice) -> Choice:
    """The best of stacked examples; among equals, the one of least ‖x‖."""
    return best_of(tried.found, problem.tolerance, tried)
