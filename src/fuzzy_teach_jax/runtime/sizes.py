"""The sizes that tiles and memory depend on."""

import math
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from ..core import hardware
from ..engine import reduction
from ..students import Student
from .inputs import Measures


@dataclass(frozen=True)
class Sizes:
    """The sizes of one run, from which its tile and its memory are worked out."""

    seats: tuple[int, ...]
    """The shape of the class: (students,) for a classroom, and otherwise ()."""
    dim: int
    loop_dim: int
    """The dimension that the loop works in."""
    steps: int
    record: str
    measures: int
    workspace: int
    """The floats that the teacher and the measures need for one student."""
    trials: int = 0
    """The entries of the pool times the students, if steps must be tried on each row; else 0."""
    example: int | None = None
    """The floats of one step's x, y and row, or None if x is a single vector like w."""

    @classmethod
    def of(
        cls,
        teacher: Any,
        student: Student,
        measures: Measures,
        start_shape: tuple[int, ...],
        steps: int,
        record: str,
        reduce: bool,
    ) -> "Sizes":
        *seats, dim = start_shape
        reduces = reduce and not measures and not seats
        loop_dim = min(dim, (reduces and reduction.least_dim(teacher, student)) or dim)
        longest = max((math.prod(np.shape(a)[:1]) for a in jax.tree.leaves(measures)), default=0)
        per_row = 1 if student.model is None else student.model.floats_per_prediction
        workspace = teacher.workspace(student) + teacher.state_floats(loop_dim) + longest * per_row
        tables = [a for a in jax.tree.leaves(teacher) if np.ndim(a) >= 2]
        tables = [np.size(a) if student.has_one_score else len(a) * dim for a in tables]
        trials = 0 if student.follows_gradient else math.prod(seats) * max(tables, default=0)
        is_usual = student.has_one_score and not teacher.batch_shape
        example = None if is_usual else teacher.example_floats(student, dim)
        sizes = tuple(seats), dim, loop_dim, steps, record, len(measures), workspace, trials
        return cls(*sizes, example)

    @property
    def students(self) -> int:
        return math.prod(self.seats)

    def recorded(self, dim: int) -> int:
        """Count the floats of the run's record, if its vectors have `dim` entries."""
        full = dim + (self.example or dim + 2) + 2
        per_step = {"summary": 0, "distance": 1, "curves": 1, "full": full}[self.record]
        return self.students * (self.steps + 1) * (per_step and per_step + self.measures)

    @property
    def in_step(self) -> int:
        """The floats that one step works on."""
        return self.students * (self.loop_dim + self.workspace)

    @property
    def in_cache(self) -> int:
        """The floats that should stay in cache."""
        return self.in_step + self.recorded(self.loop_dim) // 32

    @property
    def in_loop(self) -> int:
        """The floats that the run counts for when a tile of the default device is sized."""
        return hardware.current().load(self.in_cache, self.trials)
