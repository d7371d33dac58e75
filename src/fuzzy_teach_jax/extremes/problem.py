"""One teaching problem, checked once and then run many times with other rates or draws."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import equinox as eqx
import jax
import numpy as np

from ..core.identity import Identity
from ..core.precision import full_precision
from ..core.tracing import would_trace
from ..engine import draws, loop
from ..engine.setting import BatchSetting, Setting
from ..rates import Rates
from ..runtime import cautions, devices, identities, inputs, memory
from ..runtime.batches import run_batch, surveyed
from ..runtime.sizes import Sizes
from ..runtime.stopping import Stop
from ..runtime.tiles import tile_size
from ..students import Student
from ..teachers import Teacher

_LEAST_TILE = 1024
_ROUNDING = 2  # in ε·‖w*‖: every step rounds w, and later steps shrink those errors


@dataclass(frozen=True)
class TeachingProblem:
    """A teacher, a student, a start and a target, ready for batches of `runs` runs."""

    shared: Setting
    identity: Identity
    sizes: Sizes
    runs: int
    stop: Stop

    @classmethod
    def of(
        cls,
        parts: tuple[Teacher, Student, Rates],
        w0: Any,
        target: Any,
        *,
        key: Any,
        steps: int,
        tol: Any,
        runs: int,
        stop: Stop,
    ) -> "TeachingProblem":
        """The arguments are those of `simulate` for a single start, and are checked as there."""
        w0, target = inputs.weights(w0, target, batches=False)
        dtype, key = w0.dtype, draws.words_of(key)
        teacher, student, rates = parts = inputs.parts(*parts, dtype)
        inputs.require_labels(teacher, student)
        if rates.batch_shape(steps):
            raise ValueError("rates must be one process, not one for each run or student")
        if len(w0) == student.intercept:
            raise ValueError("with an intercept, w0 needs an entry for each feature and one more")
        inputs.require_held(student, w0, target)
        inputs.require_losses(teacher, student, dtype)
        tol = inputs.tolerance(tol, dtype)
        sizes = Sizes.of(teacher, student, {}, w0.shape, steps, "distance", reduce=True)
        identity = Identity.of_all(identities.of_parts(*parts, {}, sizes, dtype).values())
        if identity.is_traced or would_trace((*parts, w0, target, tol, key)):
            raise ValueError(
                "this search cannot run under jit, vmap or grad, since it adapts to its runs"
            )
        teacher.require_steps(steps)
        run: Any = np.zeros(runs, np.uint32)
        batch = _with_own(Setting(*parts, {}, tol, key, run, w0, target), run=run)
        memory.require_for(batch, sizes, runs, _tile(runs, sizes.in_loop))
        with full_precision():
            batch = surveyed(batch, dtype, runs * steps)
        return cls(batch.whole, identity, sizes, runs, stop)

    @property
    def dtype(self) -> np.dtype:
        return self.shared.w0.dtype

    @property
    def steps(self) -> int:
        return self.sizes.steps

    @property
    def target_norm(self) -> float:
        return float(np.linalg.norm(np.asarray(self.shared.target, float)))

    def run(self, **own: Any) -> dict[str, np.ndarray]:
        """The fields of `Runs` for a batch whose runs differ only in these fields of `Setting`.

        Each is run 0 of the key, so each can be repeated by itself with `simulate`.
        """
        batch = _with_own(self.shared, run=self.shared.run, **own)
        tiling = partial(_tile, self.runs)
        with full_precision():
            fields = run_batch(loop.SOLO, batch, self.identity, self.sizes, tiling, self.stop)
        fields = jax.device_get(fields)
        self.stop.check()
        return fields

    def warn(self, fields: dict[str, np.ndarray]) -> None:
        """Log what `simulate` would about these runs. A search does so for one batch only."""
        cautions.of_runs(self.shared.teacher, self.shared.student, fields)

    def rounding(self, distance: float) -> float:
        """About how far rounding moves a last distance of this size."""
        epsilon = float(np.finfo(self.dtype).eps)
        return epsilon * (_ROUNDING * self.target_norm + self.steps * distance)


def _tile(runs: int, floats_per_run: int) -> int:
    """A search makes hundreds of calls, which threads for tiny tiles would slow down."""
    return min(runs, tile_size(max(runs, 2 * devices.cores() * _LEAST_TILE), floats_per_run))


def _with_own(shared: Setting, **own: Any) -> BatchSetting:
    is_own = Setting._make(name in own and eqx.is_array for name in Setting._fields)
    return BatchSetting.of(shared._replace(**own), is_own)
