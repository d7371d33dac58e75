"""The base class of solvers."""

import abc
from typing import ClassVar

from ..core.checks import Scalar
from ..core.conditionals import Flag, sparse_cond
from ..core.parts import Part
from .curve import Curve, Solution
from .family import Family
from .free_labels import with_best_label
from .line import Choice, Line

Start = tuple[Scalar, Scalar]
"""The signed length and the label of the previous step's example, or zeros."""


class Solver(Part):
    """The base class of methods that find the best example along a line.

    A subclass supplies `solve`. The library calls it for both signs of γ and for each permitted
    label, keeps the best answer, and supplies that answer's derivatives.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> import fuzzy_teach_jax as ft
        >>> class OnAGrid(ft.solvers.Solver):
        ...     def solve(self, curve):
        ...         lengths = jnp.minimum(jnp.arange(1.0, 9.0) / 2, curve.reach)
        ...         return curve.at(lengths[jnp.argmax(jax.vmap(curve.progress)(lengths))])
        >>> teacher = ft.teachers.Minimax(0.1, 0.4, solver=OnAGrid())
        >>> parts = teacher, ft.students.SGD(ft.losses.squared), ft.rates.Constant(0.125)
        >>> float(ft.simulate(*parts, [3.0], [1.0], steps=1).final_distance)  # q = 2²
        1.0
    """

    takes_shortcuts: ClassVar[bool] = False
    """Whether a closed form or a survey of the loss may answer in the place of `solve`."""

    @abc.abstractmethod
    def solve(self, curve: Curve) -> Solution:
        """Find the s in (0, `curve.reach`] with the most `curve.progress`.

        No gradient passes through the search, so it need not be differentiable.

        Args:
            curve: the examples of one half-line, and the score on which they compete.

        Returns:
            `curve.at(s)` for the best s.
        """

    def best_on(self, line: Line, start: Start, wanted: Flag) -> Choice:
        """Find the example that minimises Eq. 6 on `line`. Skip the search unless `wanted`."""
        return self.solve_all(line, wanted, Choice.nothing(line))

    def needs_start(self, line: Line) -> bool:
        """Say whether `best_on` reads its `start`, so that a run has to keep it."""
        return False

    def solve_all(self, line: Line, needed: Flag, otherwise: Choice) -> Choice:
        """If `needed`, return the best that `solve` finds over both signs and all labels."""

        def best(_: Flag) -> Choice:
            choice = line.best_among(line.half_line, line.half_lines, self.solve)
            return with_best_label(line, self.solve, choice) if line.labels == "free" else choice

        return sparse_cond(needed, best, otherwise, share=1 / 64, limits=(16, 2**14))

    def estimate(self, line: Line) -> Scalar | None:
        """Estimate the progress of `best_on` within about 10⁻⁴, or return None if that is slow."""
        return None

    def upper_bound(self, line: Line) -> Scalar:
        """Return a quick upper bound on the progress of any example on `line`."""
        return line.score.most_progress(line.a.dtype)

    def prepared(self, family: Family) -> "Solver":
        """Return this solver after any work that serves all the lines of a `family` at once."""
        return self

    def without_branches(self) -> "Solver | None":
        """Return a copy whose `best_on` has no conditional, for a GPU, or None if there is none.

        Where this solver would turn to a slow method, the copy shows nothing and marks its answer
        `unresolved`. The engine then repeats that run's block of steps with this solver.
        """
        return None
