"""The timer that all benchmarks share."""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from ..runtime.result import Runs

REPEATS = 5


def steps_taught(runs: Runs) -> int:
    return int(np.sum(np.asarray(runs.steps_taken), dtype=np.int64))


def nanoseconds(seconds: float) -> str:
    return np.format_float_positional(seconds * 1e9, 3, fractional=False, trim="-")


def race(
    jobs: Sequence[Callable[[], Any]], repeats: int = REPEATS
) -> tuple[list[float], list[float]]:
    """Return each job's first and median time. The jobs take turns, so noise affects all alike."""

    def seconds(job: Callable[[], Any]) -> float:
        began = time.perf_counter()
        jax.block_until_ready(job())
        return time.perf_counter() - began

    first, *rounds = ([seconds(job) for job in jobs] for _ in range(1 + repeats))
    return first, [statistics.median(times) for times in zip(*rounds, strict=True)]
