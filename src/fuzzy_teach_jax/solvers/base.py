"""What every solver provides."""

import abc
from typing import ClassVar

from ..core.checks import Scalar
from ..core.parts import Part
from ..core.rarely import Flag, rarely
from .curve import Curve, Solution
from .family import Family
from .free_labels import with_best_label
from .line import Choice, Line

Start = tuple[Scalar, Scalar]
"""The signed length and the label of the previous step's example, or zeros."""


class Solver(Part):
    """A way to find the best example on a line. A subclass supplies `solve`.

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
        """`curve.at(s)` for the best s. No gradient passes through the way that it is found."""

    def best_on(self, line: Line, start: Start, wanted: Flag) -> Choice:
        """The example that minimises Eq. 6 on `line`. Unless it is `wanted`, none is looked for."""
        return self.solve_all(line, wanted, Choice.nothing(line))

    def needs_start(self, line: Line) -> bool:
        """Whether `best_on` reads its `start`, so that a run has to keep it."""
        return False

    def solve_all(self, line: Line, needed: Flag, otherwise: Choice) -> Choice:
        """The best that `solve` finds for both signs and all permitted labels, if `needed`."""

        def best(_: Flag) -> Choice:
            choice = line.best_among(line.half_line, line.half_lines, self.solve)
            return with_best_label(line, self.solve, choice) if line.labels == "free" else choice

        return rarely(needed, best, otherwise, share=1 / 64, limits=(16, 2**14))

    def estimate(self, line: Line) -> Scalar | None:
        """The progress of `best_on` within about 10⁻⁴, if there is a quick way to it."""
        return None

    def upper_bound(self, line: Line) -> Scalar:
        """A progress that no example on `line` exceeds, found far sooner than the best one is."""
        return line.score.most_progress(line.a.dtype)

    def prepared(self, family: Family) -> "Solver":
        """This solver, after any work that serves all the lines of a `family` at once."""
        return self

    def without_branches(self) -> "Solver | None":
        """A copy whose `best_on` has no conditional, for a GPU, if there is one.

        Where this solver would turn to a slow method, the copy shows nothing and marks its answer
        `unresolved`. The engine then repeats that run's block of steps with this solver.
        """
        return None
