"""How a loss meets a model's outputs and a label.

A loss that returns a value for each output, as `squared` does, is summed, and a class index is
made one-hot for it. Any other loss gets the label as it is: a float, or an integer if the loss
cannot take a float.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ..core import checks
from ..core.checks import Scalar
from ..core.forms import Flattened
from ..core.tracing import remembered
from ..losses import Loss, takes_signs

Outputs = Float[Array, "*outputs"]


class _Use(NamedTuple):
    is_summed: bool
    takes_integer: bool


def loss_on(loss: Loss, outputs: Outputs, label: Array) -> Scalar:
    """The loss of one example."""
    use = _use(loss, outputs, label)
    if use.takes_integer:
        label = jax.lax.stop_gradient(label).astype(jnp.int32)
    elif use.is_summed and _is_index(outputs, label):
        is_own = jnp.arange(outputs.size, dtype=label.dtype) == label
        label = jnp.where(is_own, 1, -int(takes_signs(loss))).astype(label.dtype)
    elif use.is_summed:
        label = label.reshape(outputs.shape)
    return jnp.sum(loss(outputs, label)).astype(outputs.dtype)


def truthful_label(loss: Loss, outputs: Outputs) -> Outputs:
    """The label of an example to which the target gives these `outputs`."""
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
    elif use.is_summed or use.takes_integer or getattr(loss, "takes_classes", False):
        require_classes(y, outputs.size)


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
    def shape_with(dtype: Any) -> Any:
        like = jax.ShapeDtypeStruct
        arguments = like(outputs.shape, outputs.dtype), like(label.shape, dtype)
        return jax.eval_shape(lambda *arguments: loss(*arguments), *arguments)  # never cached

    takes_integer = False
    try:
        value = shape_with(outputs.dtype)
    except Exception as error:  # the user's own code, which may raise anything
        try:
            value, takes_integer = shape_with(jnp.int32), True
        except Exception:
            cause = str(error).partition("\n")[0]
            raise ValueError(
                f"the loss failed when called as f(outputs, label) on the shapes {outputs.shape} "
                f"and {label.shape}. {type(error).__name__}: {cause}"
            ) from error
    if (shape := getattr(value, "shape", None)) == ():
        return _Use(False, takes_integer)
    if label.size != outputs.size and (label.shape or outputs.ndim != 1):
        raise ValueError(
            f"a label has shape {label.shape}, but the model's outputs have shape {outputs.shape}"
        )
    if shape not in (outputs.shape, label.shape):
        raise ValueError(f"the loss must return one number, or one for each output, not {value}")
    return _Use(True, takes_integer)
