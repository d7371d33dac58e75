"""Running every experiment."""

from collections.abc import Callable, Iterable
from logging import LogRecord

import jax

from ..runtime import cautions, devices
from ..runtime.stopping import threads
from . import convex, corrections, extensions, knowledge, lookahead, mistakes, outputs, paper, pools
from .claim import Claim

Experiment = Callable[[], Iterable[Claim]]

EXPERIMENTS: tuple[Experiment, ...] = (
    *paper.EXPERIMENTS,
    *corrections.EXPERIMENTS,
    *extensions.EXPERIMENTS,
    *knowledge.EXPERIMENTS,
    *pools.EXPERIMENTS,
    *outputs.EXPERIMENTS,
    *lookahead.EXPERIMENTS,
    *convex.EXPERIMENTS,
    *mistakes.EXPERIMENTS,
)


def reproduce(advance: Callable[[], None] = lambda: None) -> list[Claim]:
    """Every claim, measured in float64. `advance` is called as each experiment ends."""

    def measure(experiment: Experiment) -> list[Claim]:
        with jax.enable_x64(True):
            claims = list(experiment())
        advance()
        return claims

    def is_news(record: LogRecord) -> bool:
        return record.msg != cautions.NO_GUARANTEE  # One experiment takes L = 0 on purpose.

    cautions.log.addFilter(is_news)
    try:
        # Nearly all the time goes on compiling, which threads can share out.
        with threads(min(devices.cores(), 4)) as pool:
            return [claim for claims in pool.map(measure, EXPERIMENTS) for claim in claims]
    finally:
        cautions.log.removeFilter(is_news)
