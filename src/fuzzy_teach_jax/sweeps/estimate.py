"""What a sweep will cost, before it is run."""

import math
from dataclasses import dataclass, field

import jax
import numpy as np
from rich.filesize import decimal

from ..core.printing import Summarised, counted, duration
from ..core.programs import MOST_PROGRAMS
from .chunks import Chunk, Group
from .plan import COPIES, SweepPlan

# These are the bytes of Python with its libraries, and of one compiled loop.
_PROCESS, _PROGRAM = 450e6, 100e6
# These are a bin's compressed bytes, and the number of bins that six decades of distance occupy.
_BIN, _OCCUPIED = 3, 700


@dataclass(frozen=True)
class Estimate(Summarised):
    """What a sweep will cost, as `dry_run` finds it. Print it for a summary.

    The counts are exact, and the bytes and seconds are rough.

    Attributes:
        cells: the number of cells of the grid that will be run.
        masked_cells: the number of cells that are left out because low > high.
        runs: the number of runs in each cell.
        student_steps: the total number of steps if no run stops early. It is None for the
            experiments on online learning.
        compilations: how often the loop is compiled on each device. For online learning it is an
            upper bound.
        chunks: the number of chunks, each of which is saved when it is finished.
        memory: the bytes of memory that the sweep needs.
        disk: the most bytes on disk, which is when both the chunks and the results are there.
        compile_seconds: the time for tracing, compiling and surveying, or None with no trial.
        run_seconds: the time for running all chunks on this machine, without saving them or writing
            a report, or None with no trial.
        programs_tried: how many of the compiled programs the trial ran.
        is_shortened: whether the trial took fewer steps than the sweep will, and scaled its time
            up.
    """

    cells: int
    masked_cells: int
    runs: int
    student_steps: int | None
    compilations: int
    chunks: int
    memory: int
    disk: int
    compile_seconds: float | None = field(default=None, compare=False)
    run_seconds: float | None = field(default=None, compare=False)
    programs_tried: int = field(default=0, compare=False)
    is_shortened: bool = field(default=False, compare=False)

    @classmethod
    def of(
        cls, plan: SweepPlan, groups: list[Group], chunks: list[Chunk], slots: int
    ) -> "Estimate":
        grid, steps, programs = math.prod(plan.shape), None, len(groups)
        stored, working, tallies = plan.schema.size(grid), 0, 0
        if plan.experiment == "teaching":
            steps = plan.runs * sum(cell.steps * cell.sizes.students for cell in plan.cells)
            programs = len({group.program for group in groups})
            working = min(slots, len(chunks)) * max(map(_working_bytes, groups))
            # A chunk with part of a cell saves its occupied bins.
            parts = (len(chunk.runs) for chunk in chunks if len(chunk.runs) < plan.runs)
            tallies = _BIN * len(plan.kept_steps) * sum(min(runs, _OCCUPIED) for runs in parts)
        code = _PROCESS + _PROGRAM * min(programs, MOST_PROGRAMS // 2)  # a set-up and a loop each
        return cls(
            len(plan.cells), grid - len(plan.cells), plan.runs, steps, programs, len(chunks),
            memory=int(code + working + COPIES * stored), disk=2 * stored + tallies,
        )  # fmt: skip

    def __str__(self) -> str:
        masked = f", and {self.masked_cells:,} masked" * bool(self.masked_cells)
        is_teaching = self.student_steps is not None
        rows = {
            "cells": f"{self.cells:,}{masked}",
            "runs per cell": f"{self.runs:,}",
            **({"student-steps": f"at most {self.student_steps:,}"} if is_teaching else {}),
            "compilations": f"{'at most ' * (not is_teaching)}{self.compilations:,}",
            "chunks": f"{self.chunks:,}",
            "memory": f"about {decimal(self.memory)} (an estimate)",
            "disk": f"up to about {decimal(self.disk)} (an estimate)",
        }
        if self.compile_seconds is not None and self.run_seconds is not None:
            tried = counted(self.programs_tried, "program")
            if self.is_shortened:
                tried += ", with shorter runs; runs that stop early take less"
            rows |= {
                "compiling": f"about {duration(self.compile_seconds)} (an estimate)",
                "running": f"about {duration(self.run_seconds)} on this machine (an estimate)",
                "trial": f"a few batches of {tried}",
            }
        return "\n".join(f"{name:<15}{value}" for name, value in rows.items())


def _working_bytes(group: Group) -> int:
    """Estimate the bytes of one batch with its temporaries, and of the tables that it shares."""
    cell = group.cells[0]
    per_run = 12 * cell.demands.floats + 4 * cell.sizes.in_step
    shared = sum(map(np.size, jax.tree.leaves(cell.setting)))
    return (group.width * group.depth * per_run + 2 * shared) * cell.dtype.itemsize
