"""Applying a loss to a model's outputs and a label.

A loss that returns a value for each output, as `squared` does, is summed, and a class index is
made one-hot for it. Any other loss gets the label as it is. If it fails on that, it gets an index
as an integer, or else one-hot.
"""

import math
from contextlib import suppress
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ..core import checks
from ..core.checks import Scalar
from ..core.forms import Flattened
from ..core.tracing import remembered
from ..losses import Loss, takes_classes, takes_signs

Outputs = Float[Array, "*outputs"]


class _Use(NamedTuple):
    """The form in which a loss takes its label."""

    takes_vector: bool
    """Whether its label must have the shape of the outputs."""
    takes_integer: bool = False


def loss_on(loss: Loss, outputs: Outputs, label: Array) -> Scalar:
    """Return the loss of one example."""
    use = _use(loss, outputs, label)
    if use.takes_integer:
        label = jax.lax.stop_gradient(label).astype(jnp.int32)
    elif use.takes_vector and _is_index(outputs, label):
        is_own = jnp.arange(outputs.size, dtype=label.dtype) == label
        label = jnp.where(is_own, 1, -int(takes_signs(loss))).astype(label.dtype)
    elif use.takes_vector:
        label = label.reshape(outputs.shape)
    return jnp.sum(loss(outputs, label)).astype(outputs.dtype)


def truthful_label(loss: Loss, outputs: Outputs) -> Outputs:
    """Return the label of an example to which the target gives these `outputs`."""
    return getattr(loss, "label_for", lambda outputs: outputs)(outputs)


def require_labels(loss: Loss, outputs: Any, y: Any) -> None:
    """Refuse the labels `y` of a data set if the loss cannot take them with such `outputs`."""
    label = jax.ShapeDtypeStruct(y.shape[1:], outputs.dtype)
    use = _use(loss, outputs, label)
    if checks.is_traced(y):
        return
    if not _is_index(outputs, label):
        getattr(loss, "require_vectors", lambda y: None)(np.asarray(y))
        if takes_signs(loss):
            checks.signs(np.ravel(y))
    elif use.takes_vector or use.takes_integer or takes_classes(loss):
        require_classes(y, outputs.size)
    elif not checks.is_traced(loss):
        _require_numbers(loss, outputs, y)


def _require_numbers(loss: Loss, outputs: Any, y: Any) -> None:
    """Check the labels for a user's loss, whose values show if it reads a float as a class."""
    z = np.linspace(0.1, 0.9, outputs.size, dtype=outputs.dtype).reshape(outputs.shape)

    def at(label: float, shape: tuple[int, ...] = ()) -> float:
        # The user's own code may raise anything.
        with suppress(Exception), jax.ensure_compile_time_eval():
            return float(loss(*map(jax.device_put, (z, np.full(shape, label, z.dtype)))))
        return math.nan

    low, high = at(0.2), at(0.3)
    if low == high:
        if at(0) != at(1):
            require_classes(y, outputs.size)
    elif np.isin(y, range(outputs.size)).all() and math.isclose(
        at(0.2, z.shape), low, rel_tol=1e-5
    ):
        raise ValueError(
            "the labels look like class indices, but this loss would compare every output with "
            f"the index itself. Give it one-hot labels, np.eye({outputs.size})[y]. If a label is "
            "really a number that all the outputs share, repeat it for each of them"
        )


def require_classes(y: Any, classes: int) -> None:
    """Refuse a label that is not the index of one of that many `classes`."""
    y = np.asarray(y)
    if len(odd := np.flatnonzero((y < 0) | (y >= classes) | (y % 1 != 0))):
        advice = "; turn −1 and +1 into 0 and 1 by (y + 1)/2" * bool((np.abs(y) == 1).all())
        raise ValueError(
            f"the label y[{odd[0]}] = {y[odd[0]]:g} is out of range: a model with {classes} "
            f"outputs takes the class indices 0 to {classes - 1}, or a vector for each row{advice}"
        )


def _is_index(outputs: Any, label: Any) -> bool:
    return label.shape == () and outputs.size > 1


def _use(loss: Loss, outputs: Any, label: Any) -> _Use:
    key = _use, Flattened.of(loss).exact_form, outputs.shape, label.shape, outputs.dtype
    return remembered(key, lambda: _find_use(loss, outputs, label))


def _find_use(loss: Loss, outputs: Any, label: Any) -> _Use:
    def value_for(use: _Use) -> Any:
        like = jax.ShapeDtypeStruct
        shape = outputs.shape if use.takes_vector else label.shape
        given = like(shape, jnp.int32 if use.takes_integer else outputs.dtype)
        # A new lambda gets past JAX's cache of traces.
        return jax.eval_shape(lambda *both: loss(*both), like(outputs.shape, outputs.dtype), given)

    is_vector_like = label.size == outputs.size or (not label.shape and outputs.ndim == 1)
    uses = [_Use(False)]
    if label.shape != outputs.shape:
        uses += [_Use(False, takes_integer=True)] + [_Use(True)] * is_vector_like
    errors = []
    for use in uses:
        try:
            value = value_for(use)
            break
        except Exception as error:  # The user's own code may raise anything.
            errors.append(error)
    else:
        cause = str(errors[0]).partition("\n")[0]
        raise ValueError(
            f"the loss failed when called as f(outputs, label) on the shapes {outputs.shape} "
            f"and {label.shape}. {type(errors[0]).__name__}: {cause}"
        ) from errors[0]
    if (shape := getattr(value, "shape", None)) == ():
        return use
    if not is_vector_like:
        raise ValueError(
            f"a label has shape {label.shape}, but the model's outputs have shape {outputs.shape}"
        )
    if shape not in (outputs.shape, label.shape):
        raise ValueError(f"the loss must return one number, or one for each output, not {value}")
    return use._replace(takes_vector=True)
