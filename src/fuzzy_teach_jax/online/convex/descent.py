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
from .minimising import StoppingRule, minimise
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
    accuracy: StoppingRule


class _Learner(NamedTuple):
    """The state of mirror descent between rounds."""

    w: Vector
    theta: Vector
    total: Scalar
    lost: Scalar
    """The rounding error of `total` (Kahan summation), which matters over a million rounds."""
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
    """Run online mirror descent on your data, and measure its regret.

    Each of the m rounds takes one datum, steps to ∇F(w⁺) = ∇F(w) − η∇f(w, datum), and projects onto
    W. The best fixed point in hindsight is then solved for. If F is σ-strongly convex with range
    B², and G bounds the gradients, the average regret is at most B²/(ηm) + ηG²/(2σ). The tuned
    η = √(2σB²/(G²m)) makes that √(2G²B²/(σm)).

    Args:
        geometry: the potential F and its set W, which must be bounded.
        loss: a function `f(w, datum)` that is convex in w, or `OnRows(f)` for an
            `f(prediction, label)`.
        data: an array, or a tuple or dict of arrays, with a leading axis of rounds. For `OnRows` it
            is `(x, y)`. Its first float array sets the precision.
        dim: the length of w. It is needed unless `start` or `OnRows` gives it.
        lipschitz: G, a bound on the dual norm of the gradients. `OnRows` works it out.
        batched: whether the data, and so the results, lead with a runs axis.
        start: the first point; the centre of W if None. Any other point has a larger bound.
        rate: the step size η; the tuned one if None.
        form: `"two-step"` steps in the dual space and projects. `"argmin"` solves each step as a
            minimisation.
        record: `"summary"` keeps nothing for each round, `"losses"` keeps its loss, and `"full"`
            also its weights.
        tol: the solver stops at a duality gap of `tol` times the scale of the objective. None is
            2·10⁻⁶ in float32 and 10⁻⁹ in float64.
        passes: the most passes over the data that the solver may take.

    Returns:
        The regret, its bound, and the best fixed point.

    Raises:
        ValueError: for bad input, or if the run meets a gradient longer than G, a loss that is not
            finite, or proof that the loss is not convex. Under `jit` those three checks are
            skipped.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> rows, loss = ([[1.0], [1.0]], [1.0, 1.0]), ft.online.OnRows(ft.losses.absolute)
        >>> run = ft.online.mirror_descent(ft.geometry.Euclidean(1.0), loss, rows, rate=0.5)
        >>> round(float(run.regret), 3), float(run.bound)  # it loses 1 and then ½; w = 1 loses 0
        (0.75, 0.75)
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
    """Run `mirror_descent` from the centre of W on random sequences of losses.

    Args:
        geometry: the potential F and its set W, which must be bounded.
        sequence: a name in `SEQUENCES`, or your own `LossSequence`.
        dim: the dimension d.
        rounds: the length m of each sequence.
        runs: the number of independent runs.
        key: the source of the draws; `jax.random.key(0)` if None. A draw depends only on the key,
            the run's index and the round.
        first_run: the index of the first run, for splitting one batch over several calls.
        dtype: float32 or float64; JAX's default float if None.
        rate: the step size η; the tuned one if None.
        form: `"two-step"` or `"argmin"`, as in `mirror_descent`.
        record: `"summary"`, `"losses"` or `"full"`, as in `mirror_descent`.
        tol: the solver stops at a duality gap of `tol` times the scale of the objective. None is
            2·10⁻⁶ in float32 and 10⁻⁹ in float64.
        passes: the most passes over the data that the solver may take.

    Returns:
        The regret and its bound, with an entry for each run.
    """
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
    """Check the arguments of `regret_experiment`, and return it ready to run."""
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
    """Return the number of floats that one run records."""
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
    if start is not None:  # From another start, B² must bound Δ(w, start) over W.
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
