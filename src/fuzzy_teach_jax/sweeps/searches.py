"""The cells of the experiments `worst_rates` and `tail_probability`. Each is one whole search."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core import checks
from ..engine import Status
from ..engine.draws import Stream
from ..extremes import TailProbability, WorstRates, tail, worst
from ..runtime.stopping import Stop
from .building import Builder, blame
from .catalogue import plain
from .config import Table
from .points import Values, key_words
from .teaching import Cell, make_cell
from .trials import Task

_ENDINGS = {Status.RUNNING: "all steps"}
_INTERVAL_KINDS = (
    "uniform",
    "worst",
)  # the default, and the adversary that this search improves on


def worst_rates(settings: Table, builder: Builder, dtype: np.dtype) -> Task:
    """The task of a cell. [rates] gives only the interval, which is by default the teacher's."""
    steps, budget = worst.checked_sizes(settings["steps"], settings["budget"])
    if plain(str(settings["rates"]["kind"])) not in _INTERVAL_KINDS:
        raise ValueError(
            "[rates] gives only the interval that the search chooses from, so leave out its kind"
        )
    # An oracle is refused the adversary, but not a sequence that is fixed beforehand.
    cell = _cell(settings | {"rates": settings["rates"] | {"kind": "uniform"}}, builder, dtype)

    def search(stop: Stop) -> dict[str, Any]:
        (low, high), key = cell.rates.span, key_words(cell.seed)
        found = worst.find(
            cell.teacher, cell.student, low, high, *_points(cell), steps, key, budget, stop
        )
        return variables_of(found)

    return _task(settings, cell, search, runs=3 * budget)


def tail_probability(settings: Table, builder: Builder, dtype: np.dtype) -> Task:
    """The task of a cell."""
    steps = checks.count("steps", settings["steps"], least=1)
    effort = tail.Effort.checked(*(settings[name] for name in tail.Effort._fields))
    effort.require_memory(steps, dtype)
    cell = _cell(settings, builder, dtype)

    def search(stop: Stop) -> dict[str, Any]:
        parts, (w0, target) = (cell.teacher, cell.student, cell.setting.rates), _points(cell)
        found = tail.estimate(
            parts, w0, target, steps, cell.tol, key_words(cell.seed), effort, stop
        )
        distance = float(np.linalg.norm(np.subtract(w0, target, dtype=float)))
        return variables_of(found) | {"initial_distance": distance}

    return _task(settings, cell, search, runs=64 * effort.chains * effort.repeats)


def variables_of(found: WorstRates | TailProbability) -> dict[str, Any]:
    """A search's answer as the variables of a cell."""
    if isinstance(found, WorstRates):
        return {
            "final_distance": found.final_distance,
            "ends_distance": found.ends_distance,
            "final_one_step_distance": float(found.one_step_distance[-1]),
            "ends_exhausted": found.ends_exhausted,
            "ending": _ENDINGS.get(found.status, found.status.name.lower().replace("_", " ")),
            "lowest_rate": found.low,
            "highest_rate": found.high,
            "caution": found.caution,
            "rate": found.rates,
            "distance": found.distance,
            "one_step_distance": found.one_step_distance,
        }
    return {
        "probability": found.probability,
        "probability_low": found.interval[0],
        "probability_high": found.interval[1],
        "verdict": found.verdict,
        "caution": found.caution,
        "by_step": found.by_step,
        "by_step_low": found.by_step_interval[:, 0],
        "by_step_high": found.by_step_interval[:, 1],
    }


def _cell(settings: Table, builder: Builder, dtype: np.dtype) -> Cell:
    """The cell of a teaching sweep with these parts, and with one start and one target."""
    rest = {"runs": None, "tol": 0.0, "students": None, "record": None}
    cell = make_cell((), rest | settings, builder, settings["seed"], dtype)
    for role, points in (("start", cell.start), ("target", cell.target)):
        if isinstance(points, Values) and len(points.values) > 1:
            with blame(role):
                raise ValueError(f"has {len(points.values)} rows, but this experiment takes one")
    if cell.has_rates_per_run:
        raise ValueError("[rates] has a row for each run, but this experiment takes one process")
    return cell


def _points(cell: Cell) -> tuple[np.ndarray, np.ndarray]:
    """The start and the target of run 0 of a teaching sweep with the same seed."""
    w0, target = (
        np.asarray(points.rows(cell.seed, stream, range(1), (cell.dim,), cell.dtype))[0]
        for points, stream in ((cell.start, Stream.STARTS), (cell.target, Stream.TARGETS))
    )
    return w0, target


def _task(
    settings: Table,
    cell: Cell,
    search: Callable[[Stop], dict[str, Any]],
    runs: int,
) -> Task:
    """`runs` is about how many the search takes."""
    return Task(
        arguments=(),
        measure=lambda each_run: search(each_run.stop),
        identify=cell.identify,
        in_loop=cell.sizes.in_cache,
        returned=3 * cell.steps,
        work=runs * cell.steps,
        tables=json.dumps(settings, default=str),  # so that each cell is a chunk of its own
        facts={"rows_used": cell.data},
        steps=cell.steps,
    )
