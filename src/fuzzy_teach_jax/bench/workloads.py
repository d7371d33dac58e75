"""The problems that the library and its peers are timed on."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jaxtyping import Float

from .. import losses
from ..core.checks import Scalar
from ..examples import ExampleSet, Pool, Ray
from ..rates import Uniform
from ..runtime.result import Runs
from ..runtime.simulation import simulate
from ..students import SGD, Student
from ..sweeps import sweep
from ..teachers import Minimax
from .timing import steps_taught

RUNS, DIM, STEPS = 2**17, 64, 64
POOL_ROWS = 2048
BELIEF = (0.01, 0.99)
TRUE_RATES = (0.01, 0.11)  # well short of the belief's middle, so that no run ends early
BEST_GAIN = 2 / sum(BELIEF)

Rows = Float[np.ndarray, "rows d"]
Job = Callable[..., Runs]


def pseudo_huber(prediction: Scalar, label: Scalar) -> Scalar:
    """Workload B's loss, which the library sees as a plain function."""
    return jnp.sqrt(1 + (prediction - label) ** 2) - 1


def cauchy(prediction: Scalar, label: Scalar) -> Scalar:
    return jnp.log1p((prediction - label) ** 2)


def truncated(prediction: Scalar, label: Scalar) -> Scalar:
    return jnp.minimum((prediction - label) ** 2, 1) / 2


def starts_and_targets(runs: int, dim: int = DIM) -> tuple[Rows, Rows]:
    """Draw w₀ ~ N(0, I) and w* ~ N(0, I/d), in float32."""
    rng = np.random.default_rng(0)
    w0, target = (rng.standard_normal((runs, dim), np.float32) for _ in range(2))
    target /= np.float32(dim**0.5)
    return w0, target


def pool(rows: int = POOL_ROWS, dim: int = DIM) -> tuple[Rows, Float[np.ndarray, "rows"]]:
    """Draw rows from N(0, I/d) in float32, labelled by their side of a random plane."""
    rng = np.random.default_rng(1)
    x = rng.standard_normal((rows, dim), np.float32)
    x /= np.float32(dim**0.5)
    return x, np.sign(x @ rng.standard_normal(dim, np.float32))


@dataclass(frozen=True)
class Workload:
    about: str
    student: Student
    has_pool: bool = False
    examples: ExampleSet = field(default_factory=Ray)
    belief: tuple[float, float] = BELIEF
    true_rates: tuple[float, float] = TRUE_RATES
    share: float = 1
    """Its share of the standard number of runs. A workload whose steps cost more has fewer."""

    def runs(self, size: int = RUNS) -> int:
        return max(1, int(size * self.share))

    def on(self, w0: Any, target: Any, examples: ExampleSet | None = None, **options: Any) -> Job:
        """Return a function of no arguments that calls `simulate` on these starts and targets."""
        parts = (
            Minimax(*self.belief, examples or self.examples),
            self.student,
            Uniform(*self.true_rates),
        )
        options = {"steps": STEPS, "record": "summary", **options}
        return partial(simulate, *parts, w0, target, **options)

    def job(self, size: int = RUNS, **options: Any) -> Job:
        """Return the call on the standard inputs, which are already on the device."""
        examples = Pool(*jax.device_put(pool())) if self.has_pool else None
        w0, target = jax.device_put(starts_and_targets(self.runs(size)))
        return self.on(w0, target, examples, **options)

    def taught(self, runs: Runs) -> int:
        return steps_taught(runs)

    def input_bytes(self, size: int) -> int:
        """Return the bytes of the starts and targets, with room for one copy."""
        return 16 * DIM * self.runs(size)


class SweptWorkload:
    """Workload S. Unlike A's, its time includes drawing the starts and the targets."""

    about = "A as a sweep, with its statistics"

    def runs(self, size: int = RUNS) -> int:
        return min(32 * size, 2**32)

    def job(self, size: int = RUNS) -> Callable[[], xr.Dataset]:
        config = {
            "runs": self.runs(size),
            "dim": DIM,
            "steps": STEPS,
            "tol": 0,
            "keep": "statistics",
            "teacher": dict(zip(("low", "high"), BELIEF, strict=True)),
            "rates": dict(zip(("low", "high"), TRUE_RATES, strict=True)),
        }
        return partial(sweep, config)

    def taught(self, results: xr.Dataset) -> int:
        return int((results["steps_histogram"] * results["examples"]).sum())

    def input_bytes(self, size: int) -> int:
        return 0


WORKLOADS = {
    "A": Workload("squared loss", SGD(losses.squared)),
    "B": Workload("a user's loss", SGD(pseudo_huber)),
    "C": Workload(
        f"a pool of {POOL_ROWS:,} rows", SGD(losses.logistic), has_pool=True, share=1 / 64
    ),
    "D": Workload("a sigmoid student, with no root", SGD(losses.squared, "sigmoid")),
}
HARD = {
    "H1": Workload("an edge: B's loss, R = 1", SGD(pseudo_huber), examples=Ray(1), share=1 / 4),
    "H2": Workload("a limit: log(1 + r²)", SGD(cauchy), share=1 / 4),
    "H3": Workload("a jump: min(r², 1)/2", SGD(truncated), share=1 / 4),
    "H4": Workload("logistic, R = 1", SGD(losses.logistic), examples=Ray(1), share=1 / 4),
    "H5": Workload(
        "a sigmoid student, rates on [0.1, 0.4]",
        SGD(losses.squared, "sigmoid"),
        belief=(0.1, 0.4),
        true_rates=(0.1, 0.4),
        share=1 / 4,
    ),
}
"""Workload H: the cases in which Eq. 14 mostly has no root."""
ALL: dict[str, Any] = {**WORKLOADS, **HARD, "S": SweptWorkload()}
