"""A learner against an adversary, with the count reported only once its proof is checked."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ..core import checks
from ..core.printing import Summarised
from ..core.tracing import would_trace
from ..engine.draws import Index, Stream, one_key, uniform
from ..runtime import devices, inputs
from ..runtime.tiles import over_runs, tile_size
from .adversaries.base import Adversary, Instances, Labels, Separators
from .learners import Learner
from .rounds import Progress, begin, floats_of, one_round, ready, tally

MOST_ENTRIES = 2**28
"""The largest rounds × dim that is played. The instances are held dense."""
ROUNDING = 1e-11
"""The relative error allowed in the check, since most constructions meet a limit exactly."""


class SeparatorError(RuntimeError):
    """Raised by `play` if an adversary's instances or separator have the wrong norm or margin."""


@dataclass(frozen=True, eq=False)
class Game(Summarised):
    """The result of `play`: the rounds, and the separator that proves the labels were separable.

    Its floats are NumPy's float64. `y`, `separator`, `mistakes` and `margin` lead with a runs axis
    if `play` was given `runs`.

    Attributes:
        x: the instances, of shape (rounds, d). All runs share them.
        y: the labels that the adversary gave.
        separator: a vector of norm at most 1 that separates the labelled instances.
        mistakes: the number of the learner's wrong predictions.
        margin: the least y⟨separator, x⟩ over the rounds, as checked.
        forced: the mistakes that the construction forces on any learner. Under coin labels it is an
            expectation.
        bound: the learner's mistake bound, or NaN if it has none in the adversary's norm.
        construction: the name of the adversary's construction.
        labels: `"opposite"` or `"coin"`.
        norm: the norm that bounds the separator, 1 or 2.
    """

    x: Float[np.ndarray, "rounds d"] = field(repr=False)
    y: Float[np.ndarray, "*runs rounds"] = field(repr=False)
    separator: Float[np.ndarray, "*runs d"] = field(repr=False)
    mistakes: Int[np.ndarray, "*runs"]
    margin: Float[np.ndarray, "*runs"]
    forced: float
    bound: float
    construction: str
    labels: str
    norm: int

    def __str__(self) -> str:
        rounds, dim = self.x.shape
        expected = " in expectation" if self.labels == "coin" else ""
        bound = f"none in ℓ{self.norm}" if math.isnan(self.bound) else f"{self.bound:.6g}"
        return (
            f"{np.size(self.mistakes):,} run(s) of {rounds:,} round(s) in d = {dim:,}: "
            f"{self.construction} construction, {self.labels} labels\n"
            f"mistakes: {tally(self.mistakes)}; forced: {self.forced:,}{expected}; "
            f"the learner's bound: {bound}\n"
            f"checked: a separator with ‖w‖{'₁₂'[self.norm - 1]} ≤ 1 has margin "
            f"{np.min(self.margin):.6g}"
        )


def play(
    learner: Learner,
    adversary: Adversary,
    *,
    runs: int | None = None,
    key: PRNGKeyArray | None = None,
    first_run: int = 0,
) -> Game:
    """Play a learner against an adversary, who labels each instance after the learner's prediction.

    The learner works in JAX's default precision. Before a count is reported, the norms and the
    margin of the separator are checked in float64. `play` cannot run under `jit`.

    Args:
        learner: a `Perceptron`, a `Winnow`, or your own `Learner`.
        adversary: an `L2Adversary`, an `L1Adversary`, or any other `Adversary`.
        runs: repeats the game this many times with different draws, and gives the results a runs
            axis.
        key: the source of the coins and of a random learner's draws; `jax.random.key(0)` if None.
        first_run: the index of the first run, for splitting one batch over several calls.

    Returns:
        The rounds played, the mistakes beside their bounds, and the separator.

    Raises:
        ValueError: for bad input, or if rounds × d is above 2²⁸ or would not fit in memory.
        SeparatorError: if the adversary fails the check.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> game = ft.online.play(ft.online.Perceptron(), ft.online.L2Adversary(4, margin=0.5))
        >>> int(game.mistakes), game.bound
        (4, 4.0)
    """
    checks.part("adversary", adversary, Adversary)
    dtype = jax.dtypes.canonicalize_dtype(float)
    player, key = ready(learner, dtype), one_key(key)
    if would_trace((key, player)):
        raise ValueError("play checks its proof on the host, so it cannot be traced; use runs=")
    runs = inputs.count_runs(runs, {})
    require_playable(adversary, runs or 1)
    run = inputs.run_indices(runs, first_run)

    def each_run(work: Callable[..., Any], *tables: Any) -> Any:
        shared, tile = (key, player, *tables), tile_size(len(run), floats_of(adversary.dim))
        return over_runs(work, (run, *shared), (0, *[None] * len(shared)), len(run), tile)

    x, fields = checked_games(adversary, dtype, each_run)
    return Game(
        x,
        **{name: values if runs else values[0] for name, values in fields.items()},
        forced=adversary.forced,
        bound=bound_against(learner, adversary),
        construction=adversary.construction,
        labels=adversary.labels,
        norm=adversary.norm,
    )


def checked_games(
    adversary: Adversary, dtype: np.dtype, each_run: Callable[..., Any]
) -> tuple[Instances, dict[str, np.ndarray]]:
    """Play and check the games, and return the instances and the per-run fields of `Game`.

    `each_run(work, *tables)` must stack `work(run, key, learner, *tables)` over all runs, which may
    differ in their key and their learner.
    """
    x = np.asarray(adversary.instances(), float)
    _check_instances(adversary, x)
    y, mistakes = _played(x, adversary.labels == "coin", dtype, each_run)
    separator = np.asarray(adversary.separators(y.copy()), float)
    margin = _checked_margin(adversary, x, y, separator)
    return x, {"y": y, "separator": separator, "mistakes": mistakes, "margin": margin}


def bound_against(learner: Learner, adversary: Adversary) -> float:
    """Return the learner's mistake bound, or NaN if it has none in the adversary's norm."""
    applies = learner.norm == adversary.norm
    return learner.mistake_bound(adversary.dim, adversary.margin) if applies else math.nan


def require_playable(adversary: Adversary, runs: int) -> None:
    """Refuse a game that is past the limit or the free memory, without building any of it."""
    rounds, dim = adversary.rounds, adversary.dim
    if rounds * dim > MOST_ENTRIES:
        raise ValueError(
            f"{rounds:,} rounds in dim = {dim:,} are too many to play: rounds × dim must be at "
            f"most {MOST_ENTRIES:,}. The adversary's `forced` gives the count without playing"
        )
    capacity = _capacity(rounds, dim)
    way_out = "lower dim, raise margin, or split the runs over several calls with first_run="
    devices.require_memory(32 * (rounds * dim + runs * (dim + capacity)), way_out, host=True)
    # The device holds the padded instances, all labels twice, and the learners of some tiles.
    at_once = min(runs, tile_size(runs, floats_of(dim)) * devices.tiles_at_once())
    devices.require_memory(8 * (capacity * (dim + 2 * runs) + at_once * floats_of(dim)), way_out)


def _capacity(rounds: int, dim: int) -> int:
    """Return the rounds to make room for, so that games of one dimension share compiled code.

    Instances that can be given any labels are independent, so there are at most dim of them.
    """
    return max(rounds, min(dim, max(2**22 // dim, 1 << (rounds - 1).bit_length())))


def _played(
    x: Instances, coin: bool, dtype: np.dtype, each_run: Callable[..., Any]
) -> tuple[Labels, Int[np.ndarray, "runs"]]:
    rounds, dim = x.shape
    padded = np.zeros((_capacity(rounds, dim), dim), dtype)
    padded[:rounds] = x
    y, counts = each_run(_play_one, padded, np.asarray(rounds, np.int32), np.asarray(coin))
    mistakes, _, faults = np.asarray(counts, np.int64).T
    if faults.any():
        raise ValueError(f"the learner's score is NaN or infinite in {dtype}")
    return np.asarray(y)[:, :rounds].astype(float), mistakes


def _play_one(
    run: Index,
    key: PRNGKeyArray,
    learner: Learner,
    x: Float[Array, "capacity d"],
    rounds: Int[Array, ""],
    coin: Bool[Array, ""],
) -> tuple[Float[Array, "capacity"], Int[Array, "3"]]:
    def step(t: Index, carry: tuple[Progress, Array]) -> tuple[Progress, Array]:
        progress, labels = carry
        toss = jnp.where(uniform(key, Stream.TEACHER, run, t) < 0.5, 1, -1)
        progress, y = one_round(
            learner, progress, x[t], lambda guess: jnp.where(coin, toss, -guess), key, run, t
        )
        return progress, labels.at[t].set(y)

    start = begin(learner, jnp.zeros_like(x[0]), key, run), jnp.zeros_like(x[:, 0])
    progress, labels = jax.lax.fori_loop(jnp.int32(0), rounds, step, start)
    return labels, progress.counts


def _check_instances(adversary: Adversary, x: Instances) -> None:
    if adversary.norm not in (1, 2):
        raise ValueError(f"an adversary's norm must be 1 or 2, not {adversary.norm!r}")
    shape = adversary.rounds, adversary.dim
    _require(adversary, x.shape == shape, f"its instances have shape {x.shape}, not {shape}")
    longest = np.linalg.norm(x, np.inf if adversary.norm == 1 else 2, axis=1).max()
    _require(adversary, longest <= 1 + ROUNDING, f"an instance has norm {longest}, above 1")


def _checked_margin(
    adversary: Adversary, x: Instances, y: Labels, w: Separators
) -> Float[np.ndarray, "runs"]:
    shape = len(y), adversary.dim
    _require(adversary, w.shape == shape, f"its separators have shape {w.shape}, not {shape}")
    longest = np.linalg.norm(w, adversary.norm, axis=1).max()
    _require(adversary, longest <= 1 + ROUNDING, f"its separator has norm {longest}, above 1")
    margin = np.min(y * (w @ x.T), axis=1)
    fault = f"its separator has margin {margin.min()}, below {adversary.margin}"
    _require(adversary, margin.min() >= adversary.margin * (1 - ROUNDING), fault)
    return margin


def _require(adversary: Adversary, holds: Any, fault: str) -> None:
    if not holds:
        raise SeparatorError(f"the {adversary.construction} adversary proves nothing: {fault}")
