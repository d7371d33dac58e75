"""The base class of example sets."""

import abc
from typing import Any, ClassVar

import jax
from jaxtyping import PRNGKeyArray

from ..core.parts import Reducible, declaration
from ..core.vectors import Vector
from ..solvers import Solver
from ..solvers.forecast import Forecast
from ..students import Example, MiniBatch, Student


class ExampleSet(Reducible):
    """The base class of the sets of examples that a teacher searches.

    A subclass supplies `best`. With `best_batch` it can also go in a `Batch`, and with `draw` it
    can serve the `Random` teacher.
    """

    reduced_dim: ClassVar[int] = 1
    """The dimension that a `reducible` run needs: 1 if x is along δ, 2 if in w's plane with w*."""
    has_rows: ClassVar[Any] = False
    """Whether each example is a row or a multiple of one, and carries that `row`."""
    batch_shape: ClassVar[Any] = ()
    """The shape (size,) if it shows a `MiniBatch` at each step, and otherwise ()."""
    cannot_draw: ClassVar[bool] = declaration(True, "draw")
    """Whether it lacks `draw`, which the `Random` teacher needs."""
    permitted_x: ClassVar[str | None] = declaration(None, "best", otherwise=None)
    """`"ray"` if it holds every multiple of w − w* within its radius, `"all"` if every such x."""
    searches_one_line: ClassVar[bool] = declaration(False, "best", "best_along")
    """Whether a step is one call of the solver's `best_on`, whose `unresolved` its state keeps."""

    def init(self, student: Student, w: Vector, target: Vector) -> Any:
        """Return the set's state before the first search. By default it is None.

        Args:
            student: the student, as the teacher believes it to be.
            w: the starting weights.
            target: the target weights.
        """
        return None

    @abc.abstractmethod
    def best(
        self, state: Any, forecast: Forecast, solver: Solver, key: PRNGKeyArray
    ) -> tuple[Example, Any]:
        """Find the example that the teacher prefers.

        Args:
            state: what `init` or the last call returned.
            forecast: what any example would do to the student. The best example has the least
                `forecast.change(forecast.candidate(x, y))`.
            solver: the teacher's method for searching along a line.
            key: a random key, new for each run and step.

        Returns:
            `forecast.example(x, y)` for the best x and y, and the next state.
        """

    def best_batch(
        self, state: Any, forecast: Forecast, solver: Solver, key: PRNGKeyArray, size: int
    ) -> tuple[Example, Any]:
        """Find the mini-batch that the teacher prefers.

        Args:
            state: what `init` or the last call returned.
            forecast: what any example or mini-batch would do to the student.
            solver: the teacher's method for searching along a line.
            key: a random key, new for each run and step.
            size: the number of examples in the batch.

        Returns:
            `forecast.shown(MiniBatch(x, y))` for the best batch, and the next state.
        """
        raise ValueError(
            f"a teacher cannot choose a Batch from a {type(self).__name__}; use a Pool, a Ball or "
            "LabelSynthesis, or the Random teacher"
        )

    def draw_batch(self, student: Student, target: Vector, key: PRNGKeyArray, size: int) -> Example:
        """Draw a `MiniBatch` of `size` random examples."""
        drawn = jax.vmap(lambda key: self.draw(student, target, key))(jax.random.split(key, size))
        return MiniBatch(drawn.x, drawn.y, row=drawn.row)

    def require_batches_of(self, size: int) -> None:
        """Refuse a size of batch that it cannot fill."""

    def draw(self, student: Student, target: Vector, key: PRNGKeyArray) -> Example:
        """Draw an example uniformly, with a truthful label."""
        raise NotImplementedError

    def require_drawable(self) -> None:
        """Refuse a set that `draw` does not work on."""
        if self.cannot_draw:
            raise ValueError(
                f"Random cannot draw from a {type(self).__name__}; use a Pool or a Ball"
            )

    def labels_for(self, student: Student) -> str | None:
        """Return the kind of labels that `student` will be shown."""
        return None

    def searches_gain_curves(self, student: Student) -> bool:
        """Say whether it searches lines along which a gain q describes this student's step."""
        return False

    def workspace(self, student: Student) -> int:
        """Return the number of floats that one run's search holds, beyond a few vectors."""
        return 0

    def batch_workspace(self, student: Student, size: int) -> int:
        """Return the `workspace` of a search for `size` examples."""
        return self.workspace(student) + size * student.predictor.floats_per_row

    def example_floats(self, student: Student, dim: int) -> int:
        """Return the number of floats in one example's x, y and row, if w has `dim` entries."""
        return dim + 2
