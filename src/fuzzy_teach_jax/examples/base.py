"""What every example set provides."""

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
    """A set of examples that can be searched. A subclass supplies `best`."""

    reduced_dim: ClassVar[int] = 1
    """What `reducible` promises: 1 if x is along w − w*, 2 if it is in the plane of w and w*."""
    has_rows: ClassVar[Any] = False
    """Whether each example is a row or a multiple of one, and carries that `row`."""
    batch_shape: ClassVar[Any] = ()
    """(size,) if it shows a `MiniBatch` at each step."""
    cannot_draw: ClassVar[bool] = declaration(True, "draw")
    """A set that supplies `draw` can serve the `Random` teacher."""
    permitted_x: ClassVar[str | None] = declaration(None, "best", otherwise=None)
    """`"ray"` if it holds the multiples of w − w* within its radius, and `"all"` if every x."""
    searches_one_line: ClassVar[bool] = declaration(False, "best", "best_along")
    """Whether a step is one call of the solver's `best_on`, whose `unresolved` its state keeps."""

    def init(self, student: Student, w: Vector, target: Vector) -> Any:
        """The state before the first search."""
        return None

    @abc.abstractmethod
    def best(
        self, state: Any, forecast: Forecast, solver: Solver, key: PRNGKeyArray
    ) -> tuple[Example, Any]:
        """The example whose forecast is best, and the next state."""

    def best_batch(
        self, state: Any, forecast: Forecast, solver: Solver, key: PRNGKeyArray, size: int
    ) -> tuple[Example, Any]:
        """As `best`, for a `MiniBatch` of `size` examples. A `Batch` needs this."""
        raise ValueError(
            f"a teacher cannot choose a Batch from a {type(self).__name__}; use a Pool, a Ball or "
            "LabelSynthesis, or the Random teacher"
        )

    def draw_batch(self, student: Student, target: Vector, key: PRNGKeyArray, size: int) -> Example:
        """A `MiniBatch` of `size` draws."""
        drawn = jax.vmap(lambda key: self.draw(student, target, key))(jax.random.split(key, size))
        return MiniBatch(drawn.x, drawn.y, row=drawn.row)

    def require_batches_of(self, size: int) -> None:
        """Refuse a size of batch that it cannot fill."""

    def draw(self, student: Student, target: Vector, key: PRNGKeyArray) -> Example:
        """A uniformly drawn example with a truthful label."""
        raise NotImplementedError

    def require_drawable(self) -> None:
        """Refuse a set that `draw` does not work on."""
        if self.cannot_draw:
            raise ValueError(
                f"Random cannot draw from a {type(self).__name__}; use a Pool or a Ball"
            )

    def labels_for(self, student: Student) -> str | None:
        """The kind of labels that `student` will be shown."""
        return None

    def searches_gain_curves(self, student: Student) -> bool:
        """Whether it searches lines along which a gain q describes this student's step."""
        return False

    def workspace(self, student: Student) -> int:
        """The floats that one run's search holds beyond a few vectors."""
        return 0

    def batch_workspace(self, student: Student, size: int) -> int:
        """`workspace` for a batch."""
        return self.workspace(student) + size * student.predictor.floats_per_row

    def example_floats(self, student: Student, dim: int) -> int:
        """The floats of one example's x, y and row, if w has `dim` entries."""
        return dim + 2
