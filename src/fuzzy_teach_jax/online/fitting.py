"""Running a learner over a fixed sequence of examples."""

from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from ..core import checks, hardware
from ..core.printing import Summarised
from ..core.tracing import would_trace
from ..engine.draws import Index, one_key
from ..runtime import devices, inputs
from ..runtime.tiles import over_runs, tile_size
from .learners import Learner
from .rounds import (
    MOST_ROUNDS,
    Progress,
    begin,
    floats_of,
    one_round,
    ready,
    tally,
)

_LONG_TABLE = 2**12  # A run's own rows stream from memory if they hold more floats than this.


class Fit(Summarised, eqx.Module):
    """The result of `fit`. The fields lead with a runs axis if the inputs do.

    Attributes:
        weights: the learner's weights after the last round.
        mistakes: the number of wrong predictions, over all passes.
        updates: the number of updates. It can exceed `mistakes`, since a score of 0 with the label
            −1 is a right prediction and still an update.
    """

    weights: Float[Array, "*runs d"]
    mistakes: Int[Array, "*runs"]
    updates: Int[Array, "*runs"]

    def __str__(self) -> str:
        if checks.is_traced(self):
            return repr(self)
        counts = f"mistakes: {tally(self.mistakes)}; updates: {tally(self.updates)}"
        return f"{self.mistakes.size:,} run(s); {counts}"


def fit(
    learner: Learner,
    x: Float[ArrayLike, "*runs rounds d"] | Sequence[Any],
    y: Float[ArrayLike, "*runs rounds"] | Sequence[Any],
    *,
    passes: int = 1,
    key: PRNGKeyArray | None = None,
    runs: int | None = None,
    first_run: int = 0,
) -> Fit:
    """Run an online learner over the rows of x in order. It predicts each label before seeing it.

    Args:
        learner: a `Perceptron`, a `Winnow`, or your own `Learner`.
        x: the instances, of shape (rounds, d) or (runs, rounds, d). Its dtype sets the precision.
        y: the labels, −1 or +1, of shape (rounds,) or (runs, rounds). If x or y has no runs axis,
            all runs share it.
        passes: the number of times to go through the rows.
        key: the source of a random learner's draws; `jax.random.key(0)` if None.
        runs: repeats one sequence this many times, with different draws.
        first_run: the index of the first run, for splitting one batch over several calls.

    Returns:
        The final weights, and the counts of mistakes and updates.

    Raises:
        ValueError: for bad input. Under `jit` or `vmap`, where values cannot be checked, a run with
            a bad label or a score that is not finite has NaN weights and the counts −1.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> fitted = ft.online.fit(ft.online.Perceptron(), [[1.0, 0.0], [1.0, 2.0]], [1, -1])
        >>> fitted.weights.tolist(), int(fitted.mistakes)
        ([0.0, -2.0], 2)
    """
    x, y = _sequences(x, y)
    dtype = jax.dtypes.canonicalize_dtype(x.dtype if x.dtype in (np.float32, np.float64) else float)
    learner, key = ready(learner, dtype), one_key(key)
    rounds, dim = x.shape[-2:]
    passes = checked_passes(passes, rounds)
    lengths = {"x": len(x) if x.ndim == 3 else None, "y": len(y) if y.ndim == 2 else None}
    runs = inputs.count_runs(runs, lengths)
    traced = would_trace((key, learner, x, y))
    if not traced:
        needed = 3 * (runs or 1) * (dim + 4) * dtype.itemsize
        devices.require_memory(needed, "split the runs over several calls with first_run=")
        # A score that reads every entry of x shows a bad one, which saves a pass over the examples.
        if not learner.reads_every_entry:
            checks.finite_floats("x", x)

    # All runs share an array whose runs axis has length 1.
    shown = [a[0] if length == 1 else a for a, length in zip((x, y), lengths.values(), strict=True)]
    axes = [None if length in (None, 1) else 0 for length in lengths.values()]
    with np.errstate(over="ignore"):  # an entry that overflows is reported below
        shown = [a.astype(dtype, copy=False) for a in shown]
    run = inputs.run_indices(runs, first_run)
    tile = None if traced or len(run) == 1 else _tile(len(run), dim, rounds if axes[0] == 0 else 0)
    arguments = run, key, learner, *shown, np.asarray(passes, np.int32)
    result = over_runs(fit_one, arguments, (0, None, None, *axes, None), len(run), tile)
    require_no_fault(result, x, y, dtype)
    return jax.tree.map(lambda field: jnp.asarray(field if runs else field[0]), result)


def checked_passes(passes: Any, rounds: int) -> int:
    return checks.count("passes", passes, least=1, most=MOST_ROUNDS // rounds)


def require_no_fault(result: Fit, x: Any, y: Any, dtype: np.dtype) -> None:
    """Raise an error that names the cause if any run reports a fault, by the count −1."""
    if not checks.is_traced(result) and np.min(result.mistakes) < 0:
        _require_signs(y)
        checks.finite_floats("x", x)
        raise ValueError(f"the learner's score is not finite in {dtype}; rescale x or use float64")


def _sequences(x: Any, y: Any) -> tuple[Any, Any]:
    x, y = checks.real_array("x", x), checks.real_array("y", y)
    if x.ndim not in (2, 3) or x.size == 0:
        raise ValueError(
            f"x must have shape (rounds, d) or (runs, rounds, d) and not be empty, not {x.shape}"
        )
    rounds = x.shape[-2]
    if y.ndim not in (1, 2) or y.size == 0 or y.shape[-1] != rounds:
        raise ValueError(
            f"x has {rounds} rows, so y must have shape ({rounds},) or (runs, {rounds}), "
            f"not {y.shape}"
        )
    if not checks.is_traced(y):
        checks.signs(np.atleast_2d(y)[0])  # The loop checks the labels of the other runs.
    return x, y


def _tile(runs: int, dim: int, own_rows: int) -> int:
    tile = tile_size(runs, max(dim * own_rows, floats_of(dim)))
    return min(tile, hardware.current().tile_streams) if dim * own_rows > _LONG_TABLE else tile


def fit_one(
    run: Index,
    key: PRNGKeyArray,
    learner: Learner,
    x: Float[Array, "rounds d"],
    y: Float[Array, "rounds"],
    passes: Int[Array, ""],
) -> Fit:
    """Do one run of `fit`. After a fault, its weights are NaN and its counts are −1."""

    def step(t: Index, progress: Progress) -> Progress:
        row = jax.lax.rem(t, jnp.int32(len(x)))
        return one_round(learner, progress, x[row], lambda _: y[row], key, run, t)[0]

    start = begin(learner, jnp.zeros_like(x[0]), key, run)
    state, (mistakes, updates, faults) = jax.lax.fori_loop(
        jnp.int32(0), passes * len(x), step, start
    )

    def unless_faulty(field: Array, otherwise: float) -> Array:
        return jnp.where(faults == 0, field, otherwise)

    weights = jax.tree.map(
        lambda w: unless_faulty(w, jnp.nan) if eqx.is_inexact_array(w) else w,
        learner.weights(state),
    )
    return Fit(weights, unless_faulty(mistakes, -1), unless_faulty(updates, -1))


def _require_signs(y: Any) -> None:
    for run, labels in enumerate(np.atleast_2d(y)):
        if fault := checks.why_not_signs(labels):
            raise ValueError(f"in run {run}, {fault}")
