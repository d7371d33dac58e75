"""The change of coordinates that makes a run one- or two-dimensional.

On the ray, δ = w − w* never leaves the line of u = δ₀/‖δ₀‖, and only ⟨w, u⟩ and ⟨w*, u⟩ enter the
loss. In the ball, w and the examples never leave the plane of w₀ and w*.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ..core import hardware
from ..core.checks import Scalar
from ..core.fusion import add_each, computed_once
from ..core.parts import Reducible
from ..core.vectors import Vector, dot, orthogonal_part, polar
from ..students import Student
from ..teachers import Teacher
from .stepping import State


def least_dim(*parts: Any) -> int | None:
    """Return the dimension to which a run reduces, or None if a part or sub-part forbids it."""
    dim = 1
    for part in filter(_is_part, parts):
        held = least_dim(*jax.tree.leaves(vars(part), is_leaf=_is_part))
        if held is None or not part.reducible:
            return None
        dim = max(dim, held, getattr(part, "reduced_dim", 1))
    return dim


def _is_part(node: Any) -> bool:
    return isinstance(node, Reducible)


def project(teacher: Teacher, student: Student, state: State, dim: int) -> State:
    """Return the state of the same run on its line (`dim` = 1) or in its plane (`dim` = 2)."""
    distance, direction = polar(state.w - state.target)
    w, target = _apart(dot(state.w, direction), dot(state.target, direction), distance)
    shared = [] if dim == 1 else [orthogonal_part(state.w, state.target, direction)[0]]
    return moved(teacher, student, state, jnp.stack([w, *shared]), jnp.stack([target, *shared]))


def into_plane(w: Vector, target: Vector) -> tuple[Vector, Vector, Scalar]:
    """Return w and w* in plane coordinates, and ‖δ‖, from one pass over both.

    The coordinates are the component along u and the norm of the rest, so norms are kept. The
    squares are not scaled, so ‖δ‖ is NaN where they could overflow or underflow.
    """
    error, info = w - target, jnp.finfo(w.dtype)
    # Adding the smallest float makes the square 0 only if the entry is 0.
    squares = target * target + jnp.where(target == 0, 0, info.tiny)
    terms = error * error, w * error, target * error, squares
    square, on_w, on_target, target_square = _sums(terms)

    def is_accurate(square: Scalar) -> Array:
        return (square > float(info.tiny) ** 0.5) & (square < float(info.max) ** 0.5)

    accurate = is_accurate(square) & (is_accurate(target_square) | (target_square == 0))
    distance = jnp.where(accurate, jnp.sqrt(square), jnp.nan)
    along_w, along_target = _apart(on_w / distance, on_target / distance, distance)
    rest = jnp.sqrt(jnp.maximum(target_square - along_target**2, 0))
    along_w, along_target, rest, distance = computed_once((along_w, along_target, rest, distance))
    return jnp.stack([along_w, rest]), jnp.stack([along_target, rest]), distance


def _sums(terms: tuple[Vector, ...]) -> tuple[Scalar, ...]:
    """Sum each vector, all in one pass.

    With `jnp.sum`, XLA would read the inputs again for each.
    """

    def down_columns(tables: tuple[Array, ...]) -> tuple[Array, ...]:
        zeros = [jnp.zeros((), table.dtype) for table in tables]
        return tuple(jax.lax.reduce(list(tables), zeros, add_each, (0,)))

    # A CPU adds up several columns at once, but a single one entry by entry.
    columns = math.gcd(len(terms[0]), 8 if hardware.current().is_cpu else 1)  # a GPU would copy
    return down_columns(down_columns(tuple(term.reshape(-1, columns) for term in terms)))


def _apart(w: Scalar, target: Scalar, distance: Scalar) -> tuple[Scalar, Scalar]:
    """Keep the smaller coordinate, which may be exactly 0, and let the distance fix the other."""
    keep_w = jnp.abs(w) < jnp.abs(target)
    return jnp.where(keep_w, w, target + distance), jnp.where(keep_w, w - distance, target)


def moved(teacher: Teacher, student: Student, state: State, w: Vector, target: Vector) -> State:
    """Return `state` in the coordinates of `w` and `target`."""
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
    """Map the weights and examples of a reduced run back to the full dimension."""
    _, direction = polar(w0 - target)
    basis = [direction] + (
        [] if len(reduced_target) == 1 else [orthogonal_part(w0, target, direction)[1]]
    )

    def in_full(rows: Float[Array, "n k"]) -> Float[Array, "n d"]:
        return jnp.sum(rows[:, :, None] * jnp.stack(basis)[None], axis=1)

    # Until the student moves, it holds w0 to the last bit.
    moved = jnp.any(weights != weights[:1], axis=1, keepdims=True)
    lifted = target[None] + in_full(weights - reduced_target[None])
    return jnp.where(moved, lifted, w0[None]), in_full(x)
