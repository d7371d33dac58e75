"""What `simulate` and `teach_classroom` return."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from ..core import checks
from ..core.printing import Summarised
from ..engine.advice import NOTICEABLE, Obstacle
from ..engine.status import Status
from .cautions import NOT_FINITE
from .origin import Origin

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


class Runs(Summarised, eqx.Module):
    """The record of a batch of runs, as `simulate` returns it.

    It is a pytree whose arrays all lead with the runs, or have no such axis for a single run.
    Fields that `record` left out are None. After a run has stopped, its `distance` and `weights`
    repeat, `x`, `y` and `rate` are 0 and `factor` is 1. To take means over the steps, use
    `to_xarray`, which has NaN there.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> teacher, student = ft.teachers.Minimax(0.25, 0.75), ft.students.SGD(ft.losses.squared)
        >>> parts = teacher, student, ft.rates.Constant(0.25), [[1.0], [8.0]], [0.0]
        >>> runs = ft.simulate(*parts, steps=4, tol=0.6, record="full")
        >>> len(runs), int(runs[1].steps_to_tol)
        (2, 4)
        >>> runs[0].to_xarray()["gain"].values.round(3).tolist()  # q* = 2/(L + U)
        [2.0, nan, nan, nan]
    """

    status: Int[Array, "*runs"]
    """A `Status` per run."""
    final_distance: Float[Array, "*runs"]
    """‖w − w*‖ when the run stopped."""
    initial_distance: Float[Array, "*runs"]
    """‖w₀ − w*‖."""
    steps_to_tol: Int[Array, "*runs"]
    """The examples it took to converge, or −1."""
    steps_taken: Int[Array, "*runs"]
    """The examples shown before the run stopped, for whatever reason."""
    labels: str | None = eqx.field(static=True)
    """The kind of labels shown."""
    distance: Float[Array, "*runs steps+1"] | None = None
    """‖wₜ − w*‖ at the start and after each step."""
    weights: Float[Array, "*runs steps+1 d"] | None = None
    """wₜ at the start and after each step."""
    x: Float[Array, "*runs steps features"] | None = None
    """x and y have the shapes that were shown. A `Batch` adds an axis to them and to `row`."""
    y: Float[Array, "*runs steps"] | None = None
    """The label of each example."""
    rate: Float[Array, "*runs steps"] | None = None
    """The learning rate η that the student used at each step."""
    factor: Float[Array, "*runs steps"] | None = None
    """Each step's worst-case factor, for the rates that the teacher believes in."""
    row: Int[Array, "*runs steps"] | None = None
    """The row shown at each step, or −1 once the run has stopped. None unless there is a pool."""
    measures: dict[str, Float[Array, "*runs steps+1"]] | None = None
    """Each of the call's `measures` at the start and after each step."""
    final_measures: dict[str, Float[Array, "*runs"]] | None = None
    """Each of the call's `measures` when the run stopped."""
    unresolved: Bool[Array, "*runs"] | None = None
    """Whether q varied too fast for the search at some step, which may then have lost progress."""
    cautions: tuple[str, ...] = eqx.field(static=True, default=())
    """What an eager call found to be wrong with the loss or the search. It logs them too."""
    target: Float[Array, "*runs d"] | None = None
    """Each run's w*. Only the full record has it."""
    batch_size: int | None = eqx.field(static=True, default=None)
    """The examples in each mini-batch, if `x` or `row` is recorded and has that axis."""
    has_model: bool = eqx.field(static=True, default=False)
    """Whether `x` is recorded and is the input of a model, and so no vector like w."""

    is_classroom: ClassVar[bool] = False
    """Whether a students axis follows the runs axis."""

    @property
    def dtype(self) -> np.dtype:
        """The precision that the runs were computed in."""
        return self.final_distance.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        """(runs,) for a batch and () for a single run. An outer `vmap` adds an axis in front."""
        return self.status.shape[: self.status.ndim - self.is_classroom]

    @property
    def origin(self) -> Origin | None:
        """The parts of the call, from which figures take [L, U] and the loss.

        They are no part of the pytree, so that results of different parts can be stacked and
        compared. Indexing keeps them. After `jit`, `vmap`, `jax.tree.map` or pickling this is None.
        """
        return vars(self).get("_origin")

    def with_origin(self, origin: Origin | None) -> Self:
        """Set `origin` on a record that has just been made, and return the record."""
        object.__setattr__(self, "_origin", origin)
        return self

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a single run has no length; give simulate several starts, or runs=")
        return self.shape[0]

    def __bool__(self) -> bool:
        return math.prod(self.shape) > 0

    def __iter__(self) -> Iterator[Self]:
        return (self[number] for number in range(len(self)))

    def __getitem__(self, index: Any) -> Self:
        """Some of the runs, chosen as NumPy would choose from an array of `shape`.

        Args:
            index: a number gives one run, with no runs axis. A slice, a list of numbers or a mask
                such as `runs.status == ft.Status.STALLED` gives a batch.

        Raises:
            IndexError: if there is no such run. A traced index is not checked.
        """
        if not self.shape:
            raise IndexError("this is a single run, so there are no runs to choose from")
        parts = index if isinstance(index, tuple) else (index,)
        if not (is_traced := checks.is_traced(index)):
            # JAX would clamp an index that is out of range, and would let one reach the steps.
            try:
                np.broadcast_to(0, self.shape)[parts]
            except IndexError as error:
                kind = "classrooms" if self.is_classroom else "runs"
                cause = f"cannot choose from {kind} of shape {self.shape}: {error}"
                raise IndexError(cause) from None
            parts = tuple(
                np.asarray(one, None if one else int) if isinstance(one, list) else one
                for one in parts
            )

        def chosen(field: Any) -> Any:
            place = (*parts, *[slice(None)] * (field.ndim - len(self.shape)))
            if is_traced or checks.is_traced(field):
                return jnp.asarray(field)[place]
            if not isinstance(field, jax.Array) or any(
                d.platform != "cpu" for d in field.devices()
            ):
                return field[place]
            # NumPy needs no copy of an array on the host, and JAX would compile for each shape.
            with jax.enable_x64(), jax.default_device(min(field.devices(), key=str)):
                return jax.device_put(np.asarray(field)[place])

        return jax.tree.map(chosen, self).with_origin(self.origin)

    def to_pandas(self) -> "pd.DataFrame":
        """How each run ended, as a table with a row for each run, or for each student of a class.

        The columns are `status` and `status_name`, the first and last distances, `steps_taken`,
        `steps_to_tol`, which is NaN for a run that did not converge, and `final_NAME` for each
        measure. For a row for each step, use `to_xarray()["distance"].to_dataframe()`.
        """
        return self._labelled().frame(self)

    def to_xarray(self) -> "xr.Dataset":
        """Every recorded field with named axes, and NaN for the steps that were not taken.

        States lie along `step`, from 0 to `steps`. What happened between step t and step t + 1 lies
        at `lesson` t. The other axes are `run`, `student`, `member` (of a mini-batch), `weight`,
        `feature` and `output`. Each measure is a variable of its own.

        With δ = w − w* before a step and δ⁺ after it, the full record also gives:

        - `gamma`, γ = ⟨x, δ⟩/‖δ‖². On the ray, x = γδ. Elsewhere γδ is the part of x along δ, and
          an intercept counts as a last feature of 1. Each example of a mini-batch has its own γ.
          For a student with a model, x is no vector like w, and γ is NaN.
        - `gain`, q = ⟨δ − δ⁺, δ⟩/(η‖δ‖²), so that the step multiplies the error along δ by 1 − ηq.
          For a plain student, q = γ·ℓ′(⟨w, x⟩, y). For any other, it includes all that moved the
          student, such as momentum, weight decay and noise. It is NaN where η = 0.

        Both come from the recorded weights, so they lose digits as ‖δ‖ nears the rounding of w.
        """
        return self._labelled().dataset(self)

    def _labelled(self) -> Any:
        if checks.is_traced(self):
            raise ValueError("these runs are traced; convert them outside jit, vmap or grad")
        from . import labelled  # xarray takes a while to import, and `simulate` does not need it

        return labelled

    def _conditions(self) -> frozenset[Obstacle] | None:
        """What can have kept these runs from converging, or None if the parts are not known."""
        if self.origin is None:
            return None
        is_running = np.asarray(self.status) == Status.RUNNING
        is_farther = np.asarray(self.final_distance) / (1 + NOTICEABLE) > np.asarray(
            self.initial_distance
        )
        has_grown = 2 * (is_running & is_farther).sum() > is_running.sum()
        return self.origin.conditions | ({Obstacle.GROWING} if has_grown else set())

    def __str__(self) -> str:
        if checks.is_traced(self):
            return repr(self)
        status = np.asarray(self.status)
        counted = "student(s)" if self.is_classroom else "run(s)"
        lines = [
            f"{status.size:,} {counted} in {self.dtype}, with {self.labels or 'unstated'} labels"
        ]
        conditions = self._conditions()
        for kind in Status:
            if (chosen := status == kind).any():
                steps = np.median(np.asarray(self.steps_taken)[chosen])
                count = f"{chosen.sum():,} {kind.name}"
                is_explained = NOT_FINITE in self.cautions and kind != Status.CONVERGED
                advice = "" if is_explained else kind.advice(self.labels, conditions)
                lines.append(f"  {count} after a median of {steps:g} steps. {advice}")
        return "\n".join([*lines, *(f"Caution: {caution}" for caution in self.cautions)])


class ClassroomRuns(Runs):
    """The record of a batch of classrooms, as `teach_classroom` returns it.

    A students axis follows the runs axis in every field but the `x`, `y`, `row`, `target` and
    `unresolved` that all share. `steps_to_tol` is the step since which a student has stayed within
    tol. An index chooses whole classrooms.
    """

    is_classroom: ClassVar[bool] = True

    @property
    def mean_distance(self) -> Float[Array, "*runs steps+1"]:
        """The mean over each class, at each step."""
        return jnp.mean(self._curves, axis=-2)

    @property
    def worst_distance(self) -> Float[Array, "*runs steps+1"]:
        """The largest in each class, at each step."""
        return jnp.max(self._curves, axis=-2)

    @property
    def _curves(self) -> Float[Array, "*runs students steps+1"]:
        if self.distance is None:
            raise ValueError('record="summary" keeps no curves; use final_distance.max(axis=-1)')
        return self.distance

    def __str__(self) -> str:
        if checks.is_traced(self):
            return repr(self)
        if not self:
            return super().__str__()
        final = np.asarray(self.final_distance)
        mean, worst = np.median(final.mean(axis=-1)), np.median(final.max(axis=-1))
        return (
            f"{super().__str__()}\nIn the median of {final[..., 0].size:,} classroom(s), the mean "
            f"student ends at distance {mean:.3g} and the worst at {worst:.3g}."
        )
