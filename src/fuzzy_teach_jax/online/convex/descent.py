"""Mirror descent, and its regret against the best fixed point."""

from typing import Any, Literal, NamedTuple, get_args

import jax
import jax.numpy as jnp
from jaxtyping import ArrayLike, Float, PRNGKeyArray

from ...core import checks
from ...core.checks import Number, Scalar
from ...core.vectors import Vector, dot
from ...engine.draws import Index
from ...geometry import Geometry
from ...runtime.inputs import in_precision
from . import bounds, requests
from .minimising import Accuracy, minimise
from .objectives import ConvexLoss, Drawn, Losses, Stored
from .problems import SEQUENCES, LossSequence
from .results import Regret

Form = Literal["two-step", "argmin"]
Record = Literal["summary", "losses", "full"]
_MOST_STORED = 2**18
"""Drawn data of up to this many floats in a run are kept for the solver's passes."""


class _Settings(NamedTuple):
    rate: Scalar | None
    form: str
    record: str
    accuracy: Accuracy


class _Learner(NamedTuple):
    w: Vector
    theta: Vector
    total: Scalar
    lost: Scalar
    """What rounding took from the total (Kahan), which matters over a million rounds."""
    steepest: Scalar
    step_gap: Scalar


def mirror_descent(
    geometry: Geometry,
    loss: ConvexLoss,
    data: Any,
    *,
    dim: int | None = None,
    lipschitz: Number | None = None,
    batched: bool = False,
    start: Float[ArrayLike, "d"] | None = None,
    rate: Number | None = None,
    form: Form = "two-step",
    record: Record = "summary",
    tol: Number | None = None,
    passes: int = requests.PASSES,
) -> Regret:
    """Play one round on each datum, then solve for the best fixed point.

    Args:
        geometry: the potential, on a bounded set.
        loss: `f(w, datum)`, convex in w; or `OnRows(f)` for an `f(prediction, label)`.
        data: an array, or a tuple or dict of arrays, with a leading axis of rounds. Its first
            float array sets the precision.
        dim: the length of w, unless `start` or `OnRows` gives it.
        lipschitz: G, a bound on the gradients' dual norm. `OnRows` works it out.
        batched: whether the data have a runs axis before the rounds.
        start: the first point; the centre if None. Any other has a larger bound.
        rate: η; the tuned one if None.
        form: `"two-step"` steps in the dual and projects, and `"argmin"` solves each step.
        record: `"losses"` keeps each round's loss, and `"full"` also the weights.
        tol: the duality gap at which the best point is solved, relative to the scale of the loss.
        passes: the most passes over the data that the solver may take.
    """
    if start is not None:
        start = checks.real_array("start", start)
        if start.ndim != 1 or dim not in (None, len(start)):
            raise ValueError(f"start must have shape ({dim or 'd'},), not {start.shape}")
        dim = len(start)
    loss, data, runs, rounds, dim, dtype, known = requests.table(loss, data, dim, batched)
    geometry = requests.geometry(geometry, dim, dtype)
    if start is not None:
        start = in_precision(start if start.dtype.kind == "f" else start.astype(float), dtype)
        geometry.require_inside("start", start)
    stated = requests.optional("lipschitz", lipschitz, dtype)
    settings = _settings(rate, form, record, tol, passes, dtype)
    shared = geometry, loss, dim, stated, start, settings
    kept = _recorded(record, rounds, dim)
    fields = requests.each_run(
        _on_data, data, shared, runs=runs, count=rounds, dim=dim, kept=kept, known=known
    )
    requests.require_sound(fields)
    return Regret(**(fields if batched else jax.tree.map(lambda field: field[0], fields)))


def regret_experiment(
    geometry: Geometry,
    sequence: str | LossSequence,
    dim: int,
    rounds: int,
    *,
    runs: int,
    key: PRNGKeyArray | None = None,
    first_run: int = 0,
    dtype: Any = None,
    rate: Number | None = None,
    form: Form = "two-step",
    record: Record = "summary",
    tol: Number | None = None,
    passes: int = requests.PASSES,
) -> Regret:
    """`mirror_descent` from the centre on seeded draws; `SEQUENCES` has the names."""
    seeded = seeded_regret(geometry, sequence, dim, rounds, dtype, rate, form, record, tol, passes)
    requests.require_sound(fields := seeded.fields(runs, key, first_run))
    return Regret(**fields)


def seeded_regret(
    geometry: Geometry,
    sequence: str | LossSequence,
    dim: int,
    rounds: int,
    dtype: Any,
    rate: Number | None,
    form: Form,
    record: Record = "summary",
    tol: Number | None = None,
    passes: int = requests.PASSES,
) -> requests.Seeded:
    """`regret_experiment`, checked but not yet run."""
    dim, dtype = checks.count("dim", dim, least=1), requests.precision(dtype)
    rounds = checks.count("rounds", rounds, least=1, most=requests.MOST_ROUNDS)
    sequence = requests.named("sequence", sequence, SEQUENCES, LossSequence)
    settings = _settings(rate, form, record, tol, passes, dtype)
    requests.geometry(geometry, dim, dtype)
    arguments, kept = (geometry, sequence, dim, rounds, settings), _recorded(record, rounds, dim)
    return requests.Seeded(_on_draws, arguments, dtype, rounds, dim, kept=kept)


def _settings(rate: Any, form: str, record: str, tol: Any, passes: int, dtype: Any) -> _Settings:
    return _Settings(
        requests.optional("rate", rate, dtype),
        checks.choice("form", form, get_args(Form)),
        checks.choice("record", record, get_args(Record)),
        requests.accuracy(tol, passes, dtype),
    )


def _recorded(record: str, rounds: int, dim: int) -> int:
    """The floats that one run records."""
    return rounds * {"summary": 0, "losses": 1, "full": 1 + dim}[record]


def _on_data(
    data: Any,
    geometry: Geometry,
    loss: ConvexLoss,
    dim: int,
    stated: Scalar | None,
    start: Vector | None,
    settings: _Settings,
) -> dict[str, Any]:
    losses, centre = Stored(loss, data), geometry.centre(dim, settings.accuracy.tol.dtype)
    lipschitz = requests.lipschitz(geometry, losses, stated)
    return _regret(geometry, losses, lipschitz, centre, start, settings)


def _on_draws(
    run: Index,
    key: PRNGKeyArray,
    geometry: Geometry,
    sequence: LossSequence,
    dim: int,
    rounds: int,
    settings: _Settings,
) -> dict[str, Any]:
    centre = geometry.centre(dim, settings.accuracy.tol.dtype)
    drawn = Drawn(sequence, geometry, centre, key, run, rounds)
    losses = drawn.stored() if rounds * dim <= _MOST_STORED else drawn
    lipschitz = jnp.asarray(sequence.lipschitz(geometry, centre), centre.dtype)
    return _regret(geometry, losses, lipschitz, centre, None, settings)


def _regret(
    geometry: Geometry,
    losses: Losses,
    lipschitz: Scalar,
    centre: Vector,
    start: Vector | None,
    settings: _Settings,
) -> dict[str, Any]:
    b_squared = geometry.b_squared(len(centre))
    if start is not None:  # B² has to bound Δ(w, start) over W
        slope = geometry.to_dual(start)
        climb = geometry.potential(start) - geometry.potential(centre)
        b_squared += dot(slope, start) + geometry.domain.support(-slope) - climb
    constants = geometry.sigma, b_squared, lipschitz, losses.count
    tuned = settings.rate is None
    rate = jnp.asarray(bounds.tuned_rate(*constants) if tuned else settings.rate, centre.dtype)
    learner, kept = _descend(geometry, losses, centre if start is None else start, rate, settings)
    best = minimise(geometry, losses, centre, None, settings.accuracy)
    mean_loss = learner.total / losses.count
    return {
        "regret": mean_loss - best.value,
        "bound": bounds.regret_bound(*constants, rate),
        "mean_loss": mean_loss,
        "best_loss": best.value,
        "best": best.point,
        "gap": jnp.where(jnp.isfinite(mean_loss), best.gap, jnp.nan),
        "converged": best.converged,
        "rate": rate,
        "lipschitz": lipschitz,
        "steepest": learner.steepest,
        "final": learner.w,
        "step_gap": learner.step_gap if settings.form == "argmin" else None,
        **kept,
    }


def _descend(
    geometry: Geometry, losses: Losses, start: Vector, rate: Scalar, settings: _Settings
) -> tuple[_Learner, dict[str, Any]]:
    def play(carry: tuple[_Learner, Index], _: None) -> tuple[Any, dict[str, Any]]:
        now, t = carry
        loss, gradient = jax.value_and_grad(losses)(now.w, t)
        step_gap = now.step_gap
        if settings.form == "two-step":
            w, theta = geometry.step(now.theta, -rate * gradient)
        else:
            w = geometry.argmin(now.theta - rate * gradient, now.w)
            theta = geometry.to_dual(w)
            slope = rate * gradient - now.theta + theta
            step_gap = jnp.maximum(step_gap, dot(slope, w) + geometry.domain.support(-slope))
        total = now.total + (loss + now.lost)
        lost = (loss + now.lost) - (total - now.total)
        steepest = jnp.maximum(now.steepest, geometry.dual_norm(gradient))
        kept = {
            "losses": None if settings.record == "summary" else loss,
            "weights": now.w if settings.record == "full" else None,
        }
        return (_Learner(w, theta, total, lost, steepest, step_gap), t + 1), kept

    zero = jnp.zeros((), start.dtype)
    first = _Learner(start, geometry.to_dual(start), zero, zero, zero, zero)
    (last, _), kept = jax.lax.scan(play, (first, jnp.array(0)), length=losses.count)
    return last, kept
