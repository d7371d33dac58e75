"""One cell of an experiment on online learning, as the rest of a sweep sees it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Protocol

import jax
import numpy as np

from ..core.identity import Identity
from .demands import Demands
from .digests import Traces, traces_of
from .points import key_words

Identify = Callable[[], dict[str, Identity]]
"""A function that traces the user's code in an experiment's parts."""


class EachRun(Protocol):
    """The runs of a batch, which may belong to several cells."""

    @property
    def runs(self) -> int: ...

    def __call__(self, work: Callable[..., Any], *tables: Any) -> Any:
        """Call `work(run, key, *arguments, *tables)` for each run, with its own cell's values."""


@dataclass(frozen=True)
class Task:
    """One cell's checked settings, in the form in which its experiment runs them."""

    arguments: tuple[Any, ...]
    """A pytree of the parts and numbers. Cells that differ only in its numbers share a batch."""
    measure: Callable[[EachRun], dict[str, Any]]
    """A function that runs a batch, checks it on the host, and returns its variables.

    It is the same for all the cells of a batch.
    """
    identify: Identify
    in_loop: int
    """The floats that one run works on."""
    returned: int
    """The floats that one run leaves on the host."""
    work: int
    """The cost of one run, roughly in student-steps."""
    tables: str = ""
    """The settings that `measure` depends on. Cells share a batch only if these agree."""
    facts: dict[str, Any] = field(default_factory=dict)
    """The variables of the results that need no run."""


@dataclass(frozen=True)
class Trial:
    """One point of an experiment's grid."""

    index: tuple[int, ...]
    runs: int
    seed: int
    dtype: np.dtype
    task: Task

    derived: ClassVar[str] = ""
    """The counterpart of `Cell.derived`. It is empty, since no default is read off a part."""
    has_rates_per_run: ClassVar[bool] = False

    @cached_property
    def setting(self) -> tuple[Any, ...]:
        return key_words(self.seed), *self.task.arguments

    @property
    def demands(self) -> Demands:
        task = self.task
        return Demands(task.tables, task.in_loop, task.returned, task.work, is_slow=True)

    @cached_property
    def traces(self) -> Traces:
        """The digests of the user's code when the sweep was planned."""
        return traces_of(self.identify())

    def identify(self) -> dict[str, Identity]:
        with jax.enable_x64(self.dtype == np.float64):
            return self.task.identify()
