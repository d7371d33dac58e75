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

_PROCESS, _PROGRAM = 450e6, 100e6  # bytes: Python with its libraries, and one compiled loop
_BIN, _OCCUPIED = 3, 700  # a bin's compressed bytes, and the bins of a band six decades wide


@dataclass(frozen=True)
class Estimate(Summarised):
    """The counts are exact, and the bytes and seconds are rough."""

    cells: int
    masked_cells: int
    runs: int
    """In each cell."""
    student_steps: int | None
    """If no run stops early. None for the experiments on online learning."""
    compilations: int
    """Of the loop, on each device. For online learning it is the most that there can be."""
    chunks: int
    memory: int
    disk: int
    """At its fullest, with the chunks beside the results."""
    compile_seconds: float | None = field(default=None, compare=False)
    """For tracing, compiling and surveying. Both times are None if there was no trial."""
    run_seconds: float | None = field(default=None, compare=False)
    """For running all chunks on this machine, without saving them or writing a report."""
    programs_tried: int = field(default=0, compare=False)
    """How many of the compiled programs the trial ran."""
    is_shortened: bool = field(default=False, compare=False)
    """Whether the trial had fewer steps than the sweep, and scaled its time up to all of them."""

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
    """One batch with its temporaries, and the tables that its runs share."""
    cell = group.cells[0]
    per_run = 12 * cell.demands.floats + 4 * cell.sizes.in_step
    shared = sum(map(np.size, jax.tree.leaves(cell.setting)))
    return (group.width * group.depth * per_run + 2 * shared) * cell.dtype.itemsize
