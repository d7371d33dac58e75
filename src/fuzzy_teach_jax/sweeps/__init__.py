"""Sweeps: running a grid of experiments from a config, and loading their results."""

from .estimate import Estimate
from .results import load
from .run import dry_run, sweep

__all__ = ["Estimate", "dry_run", "load", "sweep"]
