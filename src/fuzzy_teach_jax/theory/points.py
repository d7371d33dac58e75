"""One step of teaching, tried at many points (⟨w*, u⟩, ‖δ‖).

On the ray those two numbers are all that matter, so each point is a student in one dimension.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float

from ..core.checks import Scalar
from ..core.vectors import polar
from ..examples import Forecast, Ray
from ..runtime import inputs
from ..runtime.tiles import over_runs
from ..solvers import Score, Solver
from ..students import Student
from ..students.identities import loss_identity
from ..teachers import Minimax

Grid = Float[np.ndarray, "*points"]

_TILE = 128  # With one size of tile, every grid of points for a loss shares its compiled code.
_STRIDE = 3.1e-4  # At so fine a spacing, a smooth gain has no fourth difference.


class Steps(NamedTuple):
    """The best example at each point. Every field is 0 where no example helps."""

    length: Grid
    label: Grid
    gain: Grid
    rounding: Grid
    """How far rounding can move the gain, as a share of it."""
    overflows: Grid
    """This is 1 where a slightly longer example has no finite slope, and 0 elsewhere."""

    @property
    def helps(self) -> Bool[np.ndarray, "*points"]:
        return self.gain > 0


def best_steps(
    student: Student, examples: Ray, score: Score, solver: Solver, targets: Grid, distances: Grid
) -> Steps:
    """Find the step that scores best at each point."""
    with jax.enable_x64(True):
        teacher, dtype = Minimax(1, 1, examples, solver), np.dtype(np.float64)
        student = inputs.in_precision(student, dtype)
        solver = teacher.prepared_for(student, dtype, targets.size).solver
    return Steps(*at_points(_best_step, (student, examples, score, solver), targets, distances))


def at_points(work: Callable[..., Any], parts: tuple[Any, ...], *grids: Any) -> Any:
    """Evaluate `work(*parts, *point)` at each point of the broadcast `grids`, in float64.

    The first of the `parts` is the student.
    """
    grids = np.broadcast_arrays(*(np.asarray(grid, np.float64) for grid in grids))
    with jax.enable_x64(True):
        parts = inputs.in_precision(parts, np.dtype(float))
        answers = over_runs(
            work,
            (*parts, *(g.ravel() for g in grids)),
            (None,) * len(parts) + (0,) * len(grids),
            grids[0].size,
            _TILE,
            floats_per_run=1,
            known=loss_identity(parts[0], np.dtype(float)),
        )
        return jax.tree.map(lambda leaf: np.asarray(leaf).reshape(grids[0].shape), answers)


def _best_step(
    student: Student, examples: Ray, score: Score, solver: Solver, along: Scalar, distance: Scalar
) -> tuple[Scalar, ...]:
    w, target = (along + distance)[None], along[None]
    state = examples.init(student, w, target)
    forecast = Forecast.of(student, w, target, score)
    example, _ = examples.best(state, forecast, solver, jax.random.key(0))
    line = examples.line(state, forecast, *polar(w - target))
    length, label = example.x[0], jnp.asarray(example.y)
    # Shift by half a rounding error: a whole one may reach the jump that the example stops short
    # of.
    gain, less, more = (line.gain(length, label, shift) for shift in (0, -0.5, 0.5))

    # Rounding inside the loss shows as roughness on both sides; a real jump is on one side only.
    lengths = length * (1 + _STRIDE * jnp.arange(-8, 9).astype(length.dtype))
    gains = jax.vmap(lambda length: line.gain(length, line.label(length, label)))(lengths)
    roughness = jnp.nanmin(jnp.abs(jnp.diff(jnp.stack([gains[:9], gains[8:]]), 4)).max(axis=1)) / 4
    rounding = jnp.fmax(jnp.abs(more - less), roughness) / gain
    step = length, label, gain, rounding, jnp.where(jnp.isfinite(gains[-1]), 0.0, 1.0)
    return tuple(jnp.where(example.stalled, 0, field) for field in step)


def tends_to_zero(
    values: Float[np.ndarray, "distances"], distances: Float[np.ndarray, "distances"]
) -> bool:
    """Say whether positive `values` still fall toward 0 at the end of the falling `distances`.

    A value with a positive limit levels off, losing far less in each decade than in the one
    before. One that falls as a power or a logarithm of the distance does not.
    """
    at = np.log10(distances[-1]) + np.arange(3)
    last, middle, first = np.interp(at, np.log10(distances[::-1]), np.log10(values[::-1]))
    return bool(middle - last > max(0.003, 0.6 * (first - middle)))
