"""Checks on what a part's methods return, which name a mistake before the compiled loop does."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .example import Example


def first_state(state: Any, dtype: np.dtype) -> Any:
    """Return the state from `init`, with its Python floats in the run's precision."""

    def settled(leaf: Any) -> Any:
        kind = jax.typeof(leaf)
        is_loose = kind.weak_type and jnp.issubdtype(kind.dtype, jnp.floating)
        return jnp.asarray(leaf, dtype) if is_loose else leaf

    return jax.tree.map(settled, state)


def next_state(part: Any, method: str, state: Any, before: Any) -> Any:
    """Return `state` in the dtypes that it had `before`, refusing any other change of type."""

    def refusal(old: object, new: object) -> ValueError:
        return ValueError(
            f"{type(part).__name__}.{method} must return a state like the one that its `init` "
            f"returns, but {old} became {new}"
        )

    def as_before(old_leaf: Any, leaf: Any) -> Any:
        old, new = jax.typeof(old_leaf), jax.typeof(leaf)
        if old.shape == new.shape and old.dtype == new.dtype:
            return leaf
        if old.shape != new.shape or not np.can_cast(new.dtype, old.dtype, "same_kind"):
            raise refusal(*(f"{kind.dtype}{list(kind.shape)}" for kind in (old, new)))
        return jnp.asarray(leaf, old.dtype)

    if len({jax.tree.structure(before), jax.tree.structure(state)}) > 1:
        raise refusal(*(jax.tree.map(jax.typeof, tree) for tree in (before, state)))
    return jax.tree.map(as_before, before, state)


def answer(part: Any, method: str, what: str, returned: Any, before: Any) -> tuple[Any, Any]:
    """Check that a method returned a pair (`what`, state), and return the pair."""
    if type(returned) not in (tuple, list) or len(returned) != 2:
        raise ValueError(f"{type(part).__name__}.{method} must return the pair ({what}, state)")
    return returned[0], next_state(part, method, returned[1], before)


def choice(teacher: Any, returned: Any, before: Any) -> tuple[Example, Any]:
    """Check that a teacher's `choose` returned an example and a state, and return the pair."""
    example, state = answer(teacher, "choose", "example", returned, before)
    if not isinstance(example, Example):
        raise ValueError(
            f"{type(teacher).__name__}.choose must return an ft.examples.Example(x, y) first, "
            f"not a {type(example).__name__}"
        )
    return example, state


def require_shape(name: str, found: tuple[int, ...], shape: tuple[int, ...]) -> None:
    """Refuse a wrong shape, which broadcasting would otherwise hide."""
    if found != shape:
        raise ValueError(f"{name} must have shape {shape}, not {found}")
