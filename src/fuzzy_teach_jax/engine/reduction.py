"""The change of coordinates that makes a run one- or two-dimensional.

On the ray, δ = w − w* never leaves the line of u = δ₀/‖δ₀‖, and only ⟨w, u⟩ and ⟨w*, u⟩ enter the
loss. In the ball, w and the examples never leave the plane of w₀ and w*.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ..parts import Reducible
from ..students import Student
from ..teachers import Teacher
from ..vectors import Vector, aside, dot, polar
from .stepping import State


def least_dim(*parts: Any) -> int | None:
    """The dimension that a run needs if each part, and each that it holds, is reducible, or None.

    An inherited declaration does not count, since the subclass may have broken the promise.
    """
    dim = 1
    for part in filter(_is_part, parts):
        held = least_dim(*jax.tree.leaves(vars(part), is_leaf=_is_part))
        if held is None or "reducible" not in vars(type(part)) or not part.reducible:
            return None
        dim = max(dim, held, getattr(part, "reduced_dim", 1))
    return dim


def _is_part(node: Any) -> bool:
    return isinstance(node, Reducible)


def project(teacher: Teacher, student: Student, state: State, dim: int) -> State:
    """The same run on its line or in its plane."""
    distance, direction = polar(state.w - state.target)
    w, target = dot(state.w, direction), dot(state.target, direction)
    # Keep the smaller coordinate, which may be exactly 0, and let the distance fix the other.
    keep_w = jnp.abs(w) < jnp.abs(target)
    w, target = jnp.where(keep_w, w, target + distance), jnp.where(keep_w, w - distance, target)
    shared = [] if dim == 1 else [aside(state.w, state.target, direction)[0]]
    w, target = jnp.stack([w, *shared]), jnp.stack([target, *shared])

    # Vectors in the parts' states take the new dimension. All else keeps what it learnt from the
    # full vectors, such as the norms that rounding depends on.
    memories = jax.tree.map(
        lambda full, reduced: full if jnp.shape(full) == jnp.shape(reduced) else reduced,
        state.memories,
        (teacher.init(student, w, target), student.init(w), state.memories[2]),
    )
    return state._replace(w=w, target=target, memories=memories)


def lift(
    w0: Vector,
    target: Vector,
    reduced_target: Float[Array, "k"],
    weights: Float[Array, "steps+1 k"],
    x: Float[Array, "steps k"],
) -> tuple[Float[Array, "steps+1 d"], Float[Array, "steps d"]]:
    """The weights and examples of a reduced run, in the full dimension."""
    _, direction = polar(w0 - target)
    basis = [direction] + ([] if len(reduced_target) == 1 else [aside(w0, target, direction)[1]])

    def in_full(rows: Float[Array, "n k"]) -> Float[Array, "n d"]:
        return jnp.sum(rows[:, :, None] * jnp.stack(basis)[None], axis=1)

    # Until the student moves, it holds w0 to the last bit.
    moved = jnp.any(weights != weights[:1], axis=1, keepdims=True)
    lifted = target[None] + in_full(weights - reduced_target[None])
    return jnp.where(moved, lifted, w0[None]), in_full(x)
