"""Estimating a sweep's time, by running a few of its batches in the way that the sweep would.

A first pass compiles and surveys, and a later one is timed. Its seconds are then scaled by the work
of all the chunks over the work that was timed.
"""

import itertools
import math
import time
from collections import defaultdict
from collections.abc import Hashable, Sequence
from concurrent.futures import FIRST_EXCEPTION, wait
from dataclasses import replace
from functools import cache, cached_property
from statistics import fmean
from typing import Any, NamedTuple, TypeVar

from ..core.activity import COMPILING, RUNNING, SURVEYING, Watch
from . import axes, config, workers
from .catalogue import Catalogue
from .chunks import Chunk, Group
from .job import Job
from .plan import SweepPlan, cell_of

_MOST_PROGRAMS, _CHUNKS_OF_EACH = 6, 4
_BUDGET = 15.0  # seconds, after which no further program is begun
# Running one chunk for the first of these seconds is enough to time it, and the second is too long.
_WANTED, _PATIENCE = 0.3, 2.0
_SHORTER, _FEWEST_STEPS = 16, 2  # A trial that takes too long has its steps divided by `_SHORTER`.

# Neither a loop on a GPU nor an online experiment can be stopped, so their size is limited in
# advance.
_MOST_STEPS, _MOST_FLOAT_STEPS = 2**17, 2**33
_ONLINE = {"regret": ("rounds", 2**23), "erm": ("sample_size", 2**23), "fit": ("passes", 8)}
"""The key that sets the length of a run, and the most that runs × length × dim may come to."""

_One = TypeVar("_One")


class Timing(NamedTuple):
    compile_seconds: float
    run_seconds: float
    programs_tried: int
    is_shortened: bool


class _Sample(NamedTuple):
    """What the trial of one program took."""

    compiling: float
    surveying: float
    surveys: set[Hashable]
    seconds_per_work: float
    """The seconds for each unit of work, with as many threads as the sweep would use."""
    is_shortened: bool


class _TooSlowError(Exception):
    """A pass has run for longer than a dry run should."""


def timing(
    source: config.Source, plan: SweepPlan, groups: list[Group], chunks: list[Chunk]
) -> Timing:
    """Time a few programs, starting with the one with the most work, and scale up to the rest."""
    sampler = _Sampler(source, plan, groups, min(len(workers.local_slots()), len(chunks)))
    programs = sorted(
        ((sampler.work(own), own) for own in sampler.by_program(chunks)), key=lambda one: -one[0]
    )
    samples, running, work_tried, began = list[_Sample](), 0.0, 0, time.perf_counter()
    for work, own in _spread(programs, _MOST_PROGRAMS):
        samples.append(sample := sampler.sample(own))
        running, work_tried = running + sample.seconds_per_work * work, work_tried + work
        if time.perf_counter() - began > _BUDGET:
            break
    running *= sum(work for work, _ in programs) / work_tried

    # The first trial also compiles what all programs share, so it says little of the others.
    each = [one.compiling for one in samples]
    compiling = sum(each) + (len(programs) - len(samples)) * fmean(each[1:] or each)
    surveys_tried = set().union(*(one.surveys for one in samples))
    per_survey = sum(one.surveying for one in samples) / len(surveys_tried)
    compiling += per_survey * len(sampler.surveys(chunks))
    return Timing(compiling, running, len(samples), any(one.is_shortened for one in samples))


class _Sampler:
    """Runs pieces of a sweep's chunks in local threads, and drops their results."""

    def __init__(
        self, source: config.Source, plan: SweepPlan, groups: list[Group], threads: int
    ) -> None:
        self.source, self.plan, self.groups, self.threads = source, plan, groups, threads
        self.is_teaching = plan.experiment == "teaching"
        self.length_key, self.most_work = _ONLINE.get(plan.experiment, ("", 0))

    def by_program(self, chunks: list[Chunk]) -> list[list[Chunk]]:
        """Return the chunks that share compiled code."""
        program = cache(lambda group: self.groups[group].program if self.is_teaching else group)
        found = defaultdict(list)
        for chunk in chunks:
            found[program(chunk.group)].append(chunk)
        return list(found.values())

    def surveys(self, chunks: list[Chunk]) -> set[Hashable]:
        """Return a key for each survey that `chunks` need: one for each value of a loss."""
        firsts = (self.groups[number].cells[0] for number in {chunk.group for chunk in chunks})
        return {cell.surveyed for cell in firsts} if self.is_teaching else {()}

    def work(self, chunks: list[Chunk], longest: int = 2**63) -> int:
        """Count the work of `chunks`, with runs cut to `longest`. Time should be proportional."""

        def of_a_run(cell: Any) -> int:
            length = min(self._length(cell), longest)
            if self.is_teaching:  # drawing an entry of a start costs about as much as a cheap step
                return cell.sizes.students * (length + cell.dim)
            return length * self._online(cell, "dim")

        return sum(chunk.size * of_a_run(self._first_cell(chunk)) for chunk in chunks)

    def sample(self, chunks: list[Chunk]) -> _Sample:
        """Time the program of `chunks`, with ever fewer steps until that is quick enough."""
        chosen = _spread(chunks, _CHUNKS_OF_EACH)
        length = self._safe_length(chosen[0])
        while True:
            try:
                return self._passes(chosen, length)
            except _TooSlowError:
                length = max(length // _SHORTER, _FEWEST_STEPS)

    def _passes(self, chunks: list[Chunk], length: int) -> _Sample:
        is_shortened = any(self._length(self._first_cell(one)) > length for one in chunks)
        job = self._shortened(chunks, length) if is_shortened else Job(self.plan, self.groups)
        turns = math.ceil(len(chunks) / self.threads)
        can_shorten = self.is_teaching and length > _FEWEST_STEPS
        patience = _PATIENCE * turns if can_shorten else math.inf
        # The first chunk compiles alone, or its compiling would hide the time of the others'
        # surveys.
        first, *others = (self._first_batches(chunk, 1) for chunk in chunks)
        cold = _run(job, [first], patience), _run(job, others, patience)
        compiling, surveying = (sum(one[key] for one in cold) for key in (COMPILING, SURVEYING))

        # A chunk has a fixed cost beside that of its batches, so quick batches are timed several at
        # once.
        for_all = list(itertools.islice(itertools.cycle(chunks), turns * self.threads))
        timed = [self._first_batches(chunk, 1) for chunk in for_all]
        seconds = sum(_run(job, timed, patience).values())
        count = max(1, int(_WANTED * turns / seconds))
        if (longer := [self._first_batches(chunk, count) for chunk in for_all]) != timed:
            timed, seconds = longer, sum(_run(job, longer, math.inf).values())
        per_work = seconds / self.work(timed, length)
        return _Sample(compiling, surveying, self.surveys(chunks), per_work, is_shortened)

    def _first_batches(self, chunk: Chunk, count: int) -> Chunk:
        group = self.groups[chunk.group]
        cells = group.width * max(1, count // math.ceil(len(chunk.runs) / group.depth))
        return chunk._replace(cells=chunk.cells[:cells], runs=chunk.runs[: count * group.depth])

    def _safe_length(self, chunk: Chunk) -> int:
        group, cell = self.groups[chunk.group], self._first_cell(chunk)
        runs = group.width * group.depth
        if self.is_teaching:
            most = min(_MOST_STEPS, _MOST_FLOAT_STEPS / (runs * cell.sizes.in_step))
        else:
            most = self.most_work / (runs * self._online(cell, "dim"))
        return int(min(self._length(cell), max(most, _FEWEST_STEPS)))

    def _shortened(self, chunks: list[Chunk], length: int) -> Job:
        """Return a job for `chunks` alone, whose runs take `length` steps, rounds or passes."""
        groups, short = list(self.groups), []
        for number in {chunk.group for chunk in chunks}:
            cells = list(groups[number].cells)
            for place in {0}.union(*(chunk.cells for chunk in chunks if chunk.group == number)):
                cells[place] = self._with_length(cells[place], length)
                short.append(cells[place])
            groups[number] = replace(groups[number], cells=cells)
        return Job(replace(self.plan, cells=short), groups)

    def _with_length(self, cell: Any, length: int) -> Any:
        if self.is_teaching:
            return replace(cell, steps=length)
        settings, catalogue = self._as_read
        length = min(length, self._length(cell))
        return cell_of(cell.index, settings[cell.index] | {self.length_key: length}, catalogue)

    def _first_cell(self, chunk: Chunk) -> Any:
        return self.groups[chunk.group].cells[chunk.cells[0]]

    def _length(self, cell: Any) -> int:
        return cell.steps if self.is_teaching else self._online(cell, self.length_key)

    def _online(self, cell: Any, key: str) -> int:
        """Return a size of an online experiment, or 1 if it has no such key."""
        return int(self._settings[cell.index].get(key, 1))

    @cached_property
    def _settings(self) -> dict[tuple[int, ...], config.Table]:
        return dict(axes.cells(self.plan.config, self.plan.axes))

    @cached_property
    def _as_read(self) -> tuple[dict[tuple[int, ...], config.Table], Catalogue]:
        """Each cell's settings in the form that it is built from, which a plan does not keep."""
        table, catalogue = config.read(self.source)
        return dict(axes.cells(table, self.plan.axes)), catalogue


def _run(job: Job, chunks: list[Chunk], patience: float) -> dict[str, float]:
    """Run the chunks, and return each activity's seconds. Give up after `patience` seconds."""
    with Watch() as watch, workers.local() as started:
        waiting = set(map(started.assign(job), chunks))
        while waiting:
            if watch.seconds(RUNNING) > patience:
                raise _TooSlowError
            done, waiting = wait(waiting, timeout=0.1, return_when=FIRST_EXCEPTION)
            for future in done:
                future.result()
        return {one: watch.seconds(one) for one in (COMPILING, SURVEYING, RUNNING)}


def _spread(items: Sequence[_One], most: int) -> list[_One]:
    """Pick up to `most` of the items, evenly spread from the first to the last."""
    count = min(most, len(items))
    return [items[round(i * (len(items) - 1) / max(count - 1, 1))] for i in range(count)]
