"""What `plan` returns."""

from dataclasses import dataclass, field

from jaxtyping import Array, Float

from ..core.printing import Summarised


@dataclass(frozen=True, eq=False)
class Plan(Summarised):
    """The result of `plan`: the shortest sequence that was found, or why there is none.

    Attributes:
        message: a summary of the plan. If there is none, it says what was tried, how close that
            came and what to change. Printing the plan shows it.
        labels: the kind of labels: `"value"`, `"sign"`, `"either"` or `"free"`.
        distance: ‖w − w*‖ at the start and after each example, of shape (steps + 1,). If no plan
            was found, it is that of the attempt that came closest.
    """

    message: str
    labels: str
    distance: Float[Array, "steps+1"] = field(repr=False)
    _examples: tuple[Array, Array] | None = field(repr=False)

    @property
    def found(self) -> bool:
        """Whether a sequence was found that meets `tol`."""
        return self._examples is not None

    @property
    def steps(self) -> int | None:
        """The number of examples, or None if no plan was found."""
        return len(self.y) if self.found else None

    @property
    def x(self) -> Float[Array, "steps features"]:
        """The inputs to show, in order. Reading it raises `ValueError` if no plan was found."""
        return self._required()[0]

    @property
    def y(self) -> Float[Array, "steps"]:
        """The labels of `x`. Reading it raises `ValueError` if no plan was found."""
        return self._required()[1]

    def _required(self) -> tuple[Array, Array]:
        if self._examples is None:
            raise ValueError(self.message)
        return self._examples

    def __str__(self) -> str:
        return self.message
