"""Regularised empirical risk minimisation, and its excess risk."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from ...core import checks
from ...core.checks import Number, Scalar
from ...core.vectors import Vector
from ...engine.draws import Index
from ...geometry import Geometry
from . import bounds, requests
from .minimising import Accuracy, minimise
from .objectives import ConvexLoss, Drawn, Stored
from .problems import PROBLEMS, Problem
from .results import ERM, ExcessRisk


def regularised_erm(
    geometry: Geometry,
    loss: ConvexLoss,
    data: Any,
    *,
    dim: int | None = None,
    lipschitz: Number | None = None,
    batched: bool = False,
    beta: Number | None = None,
    tol: Number | None = None,
    passes: int = requests.PASSES,
) -> ERM:
    """argmin over W of the mean loss + βF, with the tuned β if `beta` is None.

    The other arguments are those of `mirror_descent`. With a `beta`, W may be unbounded. The bound
    needs a G that holds for the whole law of the data, so it is NaN unless `lipschitz` is given.
    """
    loss, data, runs, count, dim, dtype, known = requests.table(loss, data, dim, batched)
    shared = (
        requests.geometry(geometry, dim, dtype, unbounded=beta is not None),
        loss,
        dim,
        requests.optional("lipschitz", lipschitz, dtype),
        requests.optional("beta", beta, dtype),
        requests.accuracy(tol, passes, dtype),
    )
    fields = requests.each_run(_on_data, data, shared, runs=runs, count=count, dim=dim, known=known)
    requests.require_sound(fields)
    return ERM(**(fields if batched else jax.tree.map(lambda field: field[0], fields)))


def erm_experiment(
    geometry: Geometry,
    problem: str | Problem,
    dim: int,
    sample_size: int,
    *,
    runs: int,
    key: PRNGKeyArray | None = None,
    first_run: int = 0,
    dtype: Any = None,
    beta: Number | None = None,
    tol: Number | None = None,
    passes: int = requests.PASSES,
) -> ExcessRisk:
    """The true excess risk of `regularised_erm` on seeded samples; `PROBLEMS` has the names."""
    seeded = seeded_erm(geometry, problem, dim, sample_size, dtype, beta, tol, passes)
    requests.require_sound(fields := seeded.fields(runs, key, first_run))
    return ExcessRisk(**fields)


def seeded_erm(
    geometry: Geometry,
    problem: str | Problem,
    dim: int,
    sample_size: int,
    dtype: Any,
    beta: Number | None,
    tol: Number | None = None,
    passes: int = requests.PASSES,
) -> requests.Seeded:
    """`erm_experiment`, checked but not yet run."""
    dim, dtype = checks.count("dim", dim, least=1), requests.precision(dtype)
    count = checks.count("sample_size", sample_size, least=1, most=requests.MOST_ROUNDS)
    requests.geometry(geometry, dim, dtype)
    arguments = (
        geometry,
        requests.named("problem", problem, PROBLEMS, Problem),
        dim,
        count,
        requests.optional("beta", beta, dtype),
        requests.accuracy(tol, passes, dtype),
    )
    return requests.Seeded(_on_draws, arguments, dtype, count, dim, held=count * dim)


def _on_data(
    data: Any,
    geometry: Geometry,
    loss: ConvexLoss,
    dim: int,
    stated: Scalar | None,
    beta: Scalar | None,
    accuracy: Accuracy,
) -> dict[str, Any]:
    losses, centre = Stored(loss, data), geometry.centre(dim, accuracy.tol.dtype)
    unknown = jnp.full((), jnp.nan, centre.dtype)
    needed = beta is None or stated is not None
    lipschitz = requests.lipschitz(geometry, losses, stated) if needed else unknown
    fields = solve(geometry, losses, lipschitz, centre, beta, accuracy)
    return fields | {"bound": unknown} if stated is None else fields


def _on_draws(
    run: Index,
    key: PRNGKeyArray,
    geometry: Geometry,
    problem: Problem,
    dim: int,
    count: int,
    beta: Scalar | None,
    accuracy: Accuracy,
) -> dict[str, Any]:
    centre = geometry.centre(dim, accuracy.tol.dtype)
    losses = Drawn(problem, geometry, centre, key, run, count).stored()
    lipschitz = jnp.asarray(problem.lipschitz(geometry, centre), centre.dtype)
    fields = solve(geometry, losses, lipschitz, centre, beta, accuracy)
    return fields | {"excess_risk": problem.excess_risk(geometry, centre, fields["weights"])}


def solve(
    geometry: Geometry,
    losses: Stored,
    lipschitz: Scalar,
    centre: Vector,
    beta: Scalar | None,
    accuracy: Accuracy,
) -> dict[str, Any]:
    """The fields of `ERM` for one sample."""
    constants = geometry.sigma, geometry.b_squared(len(centre)), lipschitz, losses.count
    beta = jnp.asarray(bounds.tuned_beta(*constants) if beta is None else beta, centre.dtype)
    least = minimise(geometry, losses, centre, beta, accuracy)
    return {
        "weights": least.point,
        "objective": least.value,
        "gap": least.gap,
        "converged": least.converged,
        "beta": beta,
        "bound": bounds.risk_bound(*constants, beta),
        "lipschitz": lipschitz,
        "steepest": least.steepest,
    }
