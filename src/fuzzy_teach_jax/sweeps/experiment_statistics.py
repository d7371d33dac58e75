"""The statistics of an experiment on online learning: its tally, and what that comes to.

Each array has a column for each cell. A sweep tallies one cell at a time, and a report all at once.
"""

from typing import Any

import numpy as np
from jaxtyping import Shaped

from ..core.intervals import share_interval
from .experiments import Experiment
from .tallies import Counts, Extremes, Moments, Tally


def tallied(experiment: Experiment) -> list[str]:
    """The variables that `tally` reads: those of each run, and the bound."""
    return [name for name, one in experiment.variables.items() if one.per_run or name == "bound"]


def meanings(experiment: Experiment) -> dict[str, str]:
    """What each statistic is, by its name in the results."""
    found = {}
    for name in experiment.measured:
        found[f"mean_{name}"] = f"mean {experiment.variables[name].meaning}"
        found[f"mean_{name}_interval"] = f"95% confidence interval of mean_{name}"
    for name in _ranged(experiment):
        for end in Extremes._fields:
            found[f"{end}_{name}"] = f"{end} {experiment.variables[name].meaning}"
    for name, event in experiment.events.items():
        found[f"{name}_runs"] = f"runs that {event.meaning}"
        found[f"{name}_share"] = f"share of the runs that {event.meaning}"
        found[f"{name}_share_interval"] = f"95% confidence interval of {name}_share"
    return found


def tally(experiment: Experiment, runs: dict[str, Shaped[np.ndarray, "runs cells"]]) -> Tally:
    """The totals of some runs. `runs` has the variables that are `tallied`."""
    totals: Tally = {f"moments_{name}": Moments.of(runs[name]) for name in experiment.measured}
    totals |= {f"extremes_{name}": Extremes.of(values) for name, values in runs.items()}
    for name, event in experiment.events.items():
        happened = event.happens(runs)
        totals[name] = Counts.of(2 * np.arange(happened.shape[1]) + happened)  # two bins a cell
    return totals


def variables(experiment: Experiment, totals: dict[str, Any]) -> dict[str, np.ndarray]:
    """The statistics of whole cells, and their bound. An interval has a last axis for its ends."""
    found: dict[str, np.ndarray] = {}
    for name in experiment.measured:
        moments = totals[f"moments_{name}"]
        found |= {f"mean_{name}": moments.mean, f"mean_{name}_interval": moments.interval}
    for name in _ranged(experiment):
        for end, values in totals[f"extremes_{name}"]._asdict().items():
            found[f"{end}_{name}"] = values.astype(float)
    for name in experiment.events:
        table = np.zeros((len(moments.mean), 2), np.int64)
        table.flat[totals[name].bins] = totals[name].counts
        found[f"{name}_runs"] = count = table[:, 1]
        found[f"{name}_share"] = count / moments.runs
        found[f"{name}_share_interval"] = share_interval(count, moments.runs)
    if "bound" in experiment.variables:
        found["bound"] = bound = totals["extremes_bound"].largest  # all runs have the same one
        for name in ("above_bound_share", "above_bound_share_interval"):
            found[name][np.isnan(bound)] = np.nan  # 0 would say that a bound has held
    return found


def _ranged(experiment: Experiment) -> list[str]:
    """The variables whose extremes are stored: each run's numbers, but not its flags."""
    each = experiment.variables.items()
    return [name for name, one in each if one.per_run and one.dtype is not bool]
