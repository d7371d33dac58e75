"""Planning as optimal control: where a sequence of controls takes the student, and its gradient.

A control is a row of unconstrained numbers that stands for one permitted example. The arrays have
room for the longest plan and the loops stop at `steps`, so a new length compiles nothing.
"""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ..core.checks import Number, Scalar
from ..core.vectors import Vector, dot, nonzero, norm, polar, products
from ..solvers.labels import label_at, sign_label
from ..students import Example, Student

Control = Float[Array, "rank+1"]
Controls = Float[Array, "max_steps rank+1"]
Learner = tuple[Vector, Any]  # A student's weights, and the state of its update rule.


def label(student: Student, labels: str, target: Vector, x: Vector, chosen: Scalar) -> Scalar:
    """Return the label of `x`. Where the kind of labels leaves a choice, it follows `chosen`."""
    chosen = sign_label(chosen) if labels == "either" else chosen
    return label_at(student, labels, dot(target, student.features(x)), chosen)


class Bound(eqx.Module):
    """A smooth map onto the ball ‖v‖ ≤ `limit`, for vectors whose useful size is about `unit`."""

    limit: Number
    unit: Number

    def __call__(self, control: Vector) -> Vector:
        """Return the vector along `control` of length limit·sin(unit·‖control‖/limit).

        The best examples mostly lie on the bound. A sine makes that an ordinary smooth minimum,
        where a clip would leave a kink and a tanh would never arrive.
        """
        # At 1e-10, sin(a)/a is 1.
        angle = jnp.maximum(self.unit * norm(control) / self.limit, 1e-10)
        return self.unit * jnp.sin(angle) / angle * control


class Course(eqx.Module):
    """A student that is to go from `w0` to `target`, and the examples that it may be shown."""

    student: Student
    rate: Number
    w0: Vector
    target: Vector
    basis: Float[Array, "rank features"] | None  # None stands for the identity.
    x_bound: Bound
    y_bound: Bound
    rounding_margin: Number
    """The relative distance kept from a jump, so that a rounded replay lands on the same side."""
    labels: str = eqx.field(static=True)
    on_ray: bool = eqx.field(static=True)

    def example(self, w: Vector, control: Control) -> Example:
        """Return the example for a control. Its last entry chooses y, and the others choose x."""
        student, x, y = self.student, self.x_bound(control[:-1]), self.y_bound(control[-1:])[0]
        if self.on_ray:
            x = x[0] * polar(student.split(w - self.target)[0])[1]
        elif self.basis is not None:
            x = products(self.basis.T, x)
        if self.labels == "sign" and not self.on_ray:
            x = self._on_side(x, sign_label(y))
        y = label(student, self.labels, self.target, x, y)
        if student.closed_form_name == "hinge" and not student.intercept:
            # Past a margin of 1 nothing is learnt, and no gradient leads back. Stop x short of it.
            x = x / jnp.maximum(1, y * dot(w, x) * (1 + self.rounding_margin))
            y = label(student, self.labels, self.target, x, y)
        return Example(x, y)

    def _on_side(self, x: Vector, side: Scalar) -> Vector:
        """Move x toward the middle of one `side` of the plane ⟨w*, x⟩ = 0, until it lies there.

        A label that changed as x crossed over would be a jump that no gradient warns of.
        """
        normal, intercept = self.student.split(self.target)
        if self.basis is not None:
            normal = products(self.basis.T, products(self.basis, normal))
        steepness, direction = polar(normal)
        past_boundary = self.x_bound.unit + 2 * jnp.abs(intercept) / nonzero(steepness)
        middle = side * jnp.minimum(self.x_bound.limit, past_boundary) * direction
        here, there = (side * (dot(normal, v) + intercept) for v in (x, middle))
        share = jnp.maximum(self.rounding_margin * there - here, 0) / nonzero(there - here)
        return x + jnp.where(there > 0, share, 0) * (middle - x)

    def step(self, learner: Learner, control: Control) -> Learner:
        w, state = learner
        return self.student.update(state, w, self.example(w, control), jnp.asarray(self.rate))

    def follow(self, controls: Controls, steps: int) -> tuple[Vector, Learner]:
        """Return the last weights, and the weights and state before each step."""

        def advance(t: int, carry: tuple[Learner, Learner]) -> tuple[Learner, Learner]:
            learner, past = carry
            past = jax.tree.map(lambda rows, row: rows.at[t].set(row), past, learner)
            return self.step(learner, controls[t]), past

        first = jax.tree.map(jnp.asarray, (self.w0, self.student.init(self.w0)))
        blank = jax.tree.map(lambda a: jnp.zeros((len(controls), *a.shape), a.dtype), first)
        (w, _), past = jax.lax.fori_loop(0, steps, advance, (first, blank))
        return w, past


def examples_of(course: Course, controls: Controls, steps: int) -> Example:
    """Return the examples that the controls stand for. Rows past `steps` mean nothing."""
    _, (weights, _) = course.follow(controls, steps)
    return jax.vmap(course.example)(weights, controls)


def miss_and_gradient(course: Course, controls: Controls, steps: int) -> tuple[Scalar, Controls]:
    """Return the cost (‖w_T − w*‖/‖w₀ − w*‖)²/2 and its gradient, by the adjoint recursion.

    This is reverse mode written out, since JAX's own needs a loop of fixed length.
    """
    w, past = course.follow(controls, steps)

    def retreat(back: int, carry: tuple[Learner, Controls]) -> tuple[Learner, Controls]:
        (adjoint, gradient), t = carry, steps - 1 - back
        floats, counters = eqx.partition(jax.tree.map(lambda a: a[t], past), eqx.is_inexact_array)

        def step(floats: Learner, control: Control) -> Learner:
            after = course.step(eqx.combine(floats, counters), control)
            return eqx.filter(after, eqx.is_inexact_array)

        adjoint, row = jax.vjp(step, floats, controls[t])[1](adjoint)
        return adjoint, gradient.at[t].set(row)

    scale = norm(course.w0 - course.target)
    delta = (w - course.target) / scale
    unfelt = jax.tree.map(lambda a: jnp.zeros_like(a[0]), eqx.filter(past[1], eqx.is_inexact_array))
    last = (delta / scale, unfelt), jnp.zeros_like(controls)
    _, gradient = jax.lax.fori_loop(0, steps, retreat, last)
    # Adam's square root, for one, has no derivative while its gradients are 0.
    return dot(delta, delta) / 2, jnp.where(jnp.isfinite(gradient), gradient, 0)


def padded(rows: Float[np.ndarray, "n *rest"], length: int) -> Float[np.ndarray, "length *rest"]:
    """Return `rows` followed by zeros, up to that length."""
    return np.concatenate([rows, np.zeros((length - len(rows), *rows.shape[1:]), rows.dtype)])
