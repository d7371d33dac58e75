"""The change of coordinates that makes a run on the ray one-dimensional.

δ = w − w* never leaves the line of u = δ₀/‖δ₀‖, and only ⟨w, u⟩ and ⟨w*, u⟩ enter the loss.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ..examples import ExampleSet
from ..students import Student
from ..teachers import Teacher
from ..vectors import Vector, dot, polar
from .stepping import State


def is_exact(*parts: Any) -> bool:
    """Whether each part, and each part that it holds, declares it in its own class.

    An inherited declaration does not count, since the subclass may have broken the promise.
    """

    def is_part(node: Any) -> bool:
        return isinstance(node, Teacher | Student | ExampleSet)

    return all(
        vars(type(part)).get("reducible", False)
        and is_exact(*jax.tree.leaves(vars(part), is_leaf=is_part))
        for part in filter(is_part, parts)
    )


def project(state: State) -> State:
    """The same run on its line. The limits and the parts' states keep the full vectors' norms."""
    distance, direction = polar(state.w - state.target)
    w, target = dot(state.w, direction), dot(state.target, direction)
    # Keep the smaller coordinate, which may be exactly 0, and let the distance fix the other.
    keep_w = jnp.abs(w) < jnp.abs(target)
    w, target = jnp.where(keep_w, w, target + distance), jnp.where(keep_w, w - distance, target)
    return state._replace(w=w[None], target=target[None])


def lift(
    w0: Vector,
    target: Vector,
    line_target: Float[Array, "1"],
    line_weights: Float[Array, "steps+1 1"],
    line_x: Float[Array, "steps 1"],
) -> tuple[Float[Array, "steps+1 d"], Float[Array, "steps d"]]:
    """The weights and examples of a reduced run, in the full dimension."""
    _, direction = polar(w0 - target)
    weights = target[None] + (line_weights - line_target[None]) * direction[None]
    # Until the student moves, it holds w0 to the last bit.
    return jnp.where(line_weights == line_weights[:1], w0[None], weights), line_x * direction[None]
