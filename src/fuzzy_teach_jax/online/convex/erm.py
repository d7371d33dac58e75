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
from .minimising import StoppingRule, minimise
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
    """Minimise the mean loss on your data plus β·F(w), over the set W.

    If F is σ-strongly convex with range B², G bounds the gradients and there are m examples, the
    expected excess risk is at most βB² + 2G²/(σβm). The tuned β = √(2G²/(σB²m)) makes that
    √(8G²B²/(σm)).

    Args:
        geometry: the potential F and its set W, which must be bounded unless `beta` is given.
        loss: a function `f(w, datum)` that is convex in w, or `OnRows(f)` for an
            `f(prediction, label)`.
        data: an array, or a tuple or dict of arrays, with a leading axis of examples. For `OnRows`
            it is `(x, y)`. Its first float array sets the precision.
        dim: the length of w. It is needed unless `OnRows` gives it.
        lipschitz: G, a bound on the dual norm of the gradients. The bound on the risk needs a G
            that holds for the data's whole distribution, so it is NaN unless you give one.
        batched: whether the data, and so the results, lead with a runs axis.
        beta: the weight β of the regulariser; the tuned one if None.
        tol: the solver stops at a duality gap of `tol` times the scale of the objective. None is
            2·10⁻⁶ in float32 and 10⁻⁹ in float64.
        passes: the most passes over the data that the solver may take.

    Returns:
        The minimiser, its objective and duality gap, and the bound.

    Raises:
        ValueError: in the same cases as `mirror_descent`.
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
    """Measure the true excess risk of `regularised_erm` on random samples.

    Args:
        geometry: the potential F and its set W, which must be bounded.
        problem: a name in `PROBLEMS`, or your own `Problem`.
        dim: the dimension d.
        sample_size: the number m of examples in each sample.
        runs: the number of independent samples.
        key: the source of the draws; `jax.random.key(0)` if None. A draw depends only on the key,
            the run's index and the round.
        first_run: the index of the first run, for splitting one batch over several calls.
        dtype: float32 or float64; JAX's default float if None.
        beta: the weight β of the regulariser; the tuned one if None.
        tol: the solver stops at a duality gap of `tol` times the scale of the objective. None is
            2·10⁻⁶ in float32 and 10⁻⁹ in float64.
        passes: the most passes over the data that the solver may take.

    Returns:
        Each run's minimiser and exact excess risk, and the bound on their expectation.
    """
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
    """Check the arguments of `erm_experiment`, and return it ready to run."""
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
    accuracy: StoppingRule,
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
    accuracy: StoppingRule,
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
    accuracy: StoppingRule,
) -> dict[str, Any]:
    """Solve regularised ERM on one sample, and return the fields of `ERM`."""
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
