"""What a run depends on, and batches of runs that differ in any of it."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import equinox as eqx
import jax
from jaxtyping import Array, Float, PRNGKeyArray, UInt32

from ..core.checks import Scalar
from ..core.vectors import Vector
from ..rates import Rates
from ..students import Student

Measures = Mapping[str, Callable[[Student, Vector], Scalar]]


class StepDraws(NamedTuple):
    """All the randomness of one run, given step by step in place of what its index would draw."""

    noise: Float[Array, "steps"]
    """The number in (0, 1) behind each rate."""
    run: UInt32[Array, "steps"]
    """Step t takes the keys that step t of this run would have."""


class Setting(NamedTuple):
    """All that one run depends on."""

    teacher: Any
    student: Student
    rates: Rates
    measures: Measures
    tol: Scalar
    key: PRNGKeyArray | UInt32[Array, "2"]
    run: UInt32[Array, ""]
    w0: Float[Array, "*students d"]
    target: Vector
    rates_key: Any = None
    """What the loop derives from `key` for the draws of the rates, once for all its steps."""
    step_draws: StepDraws | None = None
    """Set by a search over the randomness itself. It is never shared between runs."""


class BatchSetting(NamedTuple):
    """Each leaf of a setting is in one of the two halves, and None in the other."""

    own: Setting
    """The leaves that lead with the runs, of which `run` is always one."""
    shared: Setting

    @classmethod
    def of(cls, setting: Setting, is_own: Any) -> "BatchSetting":
        """`is_own` has a flag, or a test of a leaf, for each leaf or subtree of `setting`."""
        return cls(*eqx.partition(setting, is_own))

    @property
    def runs(self) -> int:
        return len(self.own.run)

    @property
    def whole(self) -> Setting:
        """Both halves together, for their classes and shapes."""
        return eqx.combine(self.own, self.shared)

    def map(self, work: Callable[..., Any], *per_run: Any) -> Any:
        """`work(setting, *rows)` for each run."""

        def one(own: Setting, *rows: Any) -> Any:
            return work(eqx.combine(own, self.shared), *rows)

        return jax.vmap(one)(self.own, *per_run)

    def with_teacher(self, teacher: Any) -> "BatchSetting":
        """The batch with a teacher who has the leaves of this one, and more that all runs share."""
        own = set(map(id, jax.tree.leaves(self.own.teacher)))
        halves = eqx.partition(teacher, lambda leaf: id(leaf) in own)
        return BatchSetting(
            *(half._replace(teacher=new) for half, new in zip(self, halves, strict=True))
        )

    def without(self, *fields: str) -> "BatchSetting":
        blank: dict[str, Any] = dict.fromkeys(fields)
        return BatchSetting(self.own._replace(**blank), self.shared._replace(**blank))
