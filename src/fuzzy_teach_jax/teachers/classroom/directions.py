"""Classroom teachers for the squared loss, who choose only a direction.

Let [L, U] cover every student's interval. The example x = √q*·v with ‖v‖ = 1 and q* = 2/(L + U)
leaves ‖δ⁺‖² ≤ ‖δ‖² − (1 − ρ²)⟨δ, v⟩² for each student, so nobody is ever harmed.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from ...core import checks
from ...core.checks import Number
from ...core.gradients import differentiated_as
from ...core.spectra import eigh
from ...core.vectors import Vector, epsilon, nonzero, polar, products
from ...solvers.labels import label_of, labels_for, truthful
from ...students import Example, Student
from .base import Seats, WithIntervals


class _AlongADirection(WithIntervals):
    radius: Number

    def __init__(
        self,
        low: Float[ArrayLike, "*students"],
        high: Float[ArrayLike, "*students"],
        radius: Number = math.inf,
    ) -> None:
        super().__init__(low, high)
        self.radius = checks.number("radius", radius, infinite=True)

    @property
    def rho(self) -> Number:
        """The factor ρ = (U − L)/(U + L) of the interval that covers every student's."""
        return self.covering.rho

    def labels_for(self, student: Student) -> str:
        student.require_one_score(type(self).__name__, "NumericalClassroom with a Pool")
        if student.intercept:
            raise ValueError(
                f"{type(self).__name__} chooses no step for an intercept; use NumericalClassroom"
            )
        return truthful(student, labels_for(student, None))

    def show(self, direction: Vector, student: Student, w: Seats, target: Vector) -> Example:
        x = jnp.minimum(jnp.sqrt(self.covering.best_gain), self.radius) * direction
        y = label_of(student, self.labels_for(student), x, target, 0)
        return self.with_factors(Example(x, y), student, w, target)


class Classroom(_AlongADirection):
    """A teacher who shows a class the direction of its main error.

    With δᵢ = wᵢ − target, it shows x = √q*·v with a truthful label, where v is the top eigenvector
    of Σδᵢδᵢᵀ. The best gain and ρ are those of the interval that covers all the students' rates.
    For N plain students with the squared loss, no student is harmed, and each step multiplies
    Σ‖δᵢ‖² by at most 1 − (1 − ρ²)/min(N, d). Other students get no guarantee.

    Args:
        low: the lowest rate L, as one number for all students or one for each.
        high: the highest rate U, in the same form.
        radius: the bound on ‖x‖. The guarantee needs at least √q* = √(2/(L + U)).

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> float(ft.teachers.Classroom(low=[0.25, 0.5], high=[0.5, 0.75]).rho)  # of [0.25, 0.75]
        0.5
    """

    def choose(
        self, state: Any, student: Student, w: Seats, target: Vector, key: PRNGKeyArray
    ) -> tuple[Example, Any]:
        return self.show(main_direction(errors(student, w, target)), student, w, target), state


class BlindClassroom(_AlongADirection):
    """A teacher who shows a class each coordinate axis in turn, without observing any student.

    It shows x = √q*·eⱼ with a truthful label. For plain students with the squared loss, every d
    steps multiply each student's distance by at most ρ. Other students get no guarantee.

    Args:
        low: the lowest rate L, as one number for all students or one for each.
        high: the highest rate U, in the same form.
        radius: the bound on ‖x‖. The guarantee needs at least √q* = √(2/(L + U)).
    """

    def init(self, student: Student, w: Seats, target: Vector) -> Int[Array, ""]:
        super().init(student, w, target)
        return jnp.int32(0)

    def choose(
        self, state: Int[Array, ""], student: Student, w: Seats, target: Vector, key: PRNGKeyArray
    ) -> tuple[Example, Int[Array, ""]]:
        axes = len(target)
        direction = jax.nn.one_hot(state, axes, dtype=w.dtype)
        return self.show(direction, student, w, target), (state + 1) % axes


def errors(student: Student, w: Seats, target: Vector) -> Float[Array, "students features"]:
    """Return each student's error δᵢ, without the intercept."""
    return jax.vmap(lambda w: student.split(w - target)[0])(w)


def main_direction(rows: Float[Array, "n d"]) -> Vector:
    """Return the top eigenvector of Σ row·rowᵀ, with its largest entry positive."""
    rows = rows / nonzero(jax.lax.stop_gradient(jnp.max(jnp.abs(rows))))
    if len(rows) < rows.shape[1]:  # The smaller Gram matrix has the same top eigenvalue.
        _, v = polar(products(rows.T, _top_eigenvector(rows.T)))
    else:
        v = _top_eigenvector(rows)
    return v * jnp.sign(v[jnp.argmax(jnp.abs(v))])


def _top_eigenvector(rows: Float[Array, "n k"]) -> Float[Array, "k"]:
    gram = jnp.einsum("ni,nj->ij", rows, rows, precision=jax.lax.Precision.HIGHEST)
    values, vectors = eigh(gram)
    # JAX's derivative is NaN if any two eigenvalues tie. This one needs only a distinct top one.
    gaps = values[-1] - values
    reach = jnp.where(gaps > 8 * epsilon(gaps) * values[-1], 1 / nonzero(gaps), 0)
    top = vectors[:, -1]
    return differentiated_as(
        top, products(vectors, reach * products(vectors.T, products(gram, top)))
    )
