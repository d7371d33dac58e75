"""From a config to a plan, to chunks of runs, to results."""

from .estimate import Estimate
from .results import load
from .run import dry_run, sweep

__all__ = ["Estimate", "dry_run", "load", "sweep"]
