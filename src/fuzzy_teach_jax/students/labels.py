"""Whether a student's loss can take the labels of a data set, judged by its values alone.

A loss that is given labels it was not made for still returns numbers. The cross-entropy of 0 and
1 falls for ever at the label −1, and the hinge is constant at the label 0. So the loss is
evaluated on a grid, and a label is refused if it has such a fault while another label does not.
A fault that all labels share is a property of the loss, and is no reason to refuse the data.
"""

import math
from typing import Any, cast

import jax
import numpy as np
from jaxtyping import Bool, Float

from ..core import checks
from ..core.forms import Flattened
from ..core.jaxprs import contents
from ..core.programs import MostRecent
from ..losses import formula_of
from ..models import Model
from . import outputs
from .base import Student
from .identities import loss_identity

Labels = Float[np.ndarray, "labels"]
Values = Float[np.ndarray, "labels points"]
Tails = Float[np.ndarray, "labels 2 sizes"]
"""The losses as the score goes toward −∞, and toward +∞."""

_USUAL = np.array([-1.0, 0.0, 1.0])
_TRIED = 13  # So many of the data's labels are tried. A fixed number compiles once.
_SIZES = 2.0 ** np.arange(61)
_FINER = np.append(2.0 ** np.arange(-10, 10, 1 / 4), _SIZES[10:])
_PREDICTIONS = np.concatenate([-_FINER, [0], _FINER])
_FAULTS = MostRecent[str | None](256)

_ADVICE = (
    "Give it the labels that it was made for. Loading turns two classes into −1 and +1, unless "
    "classes=False keeps them as they are (classes = false in a config). For a loss of the margin, "
    "pick two classes with `classes`, or turn 0 and 1 into ±1 by 2·y − 1."
)


def require_data(name: str, student: Student, x: Any, y: Any) -> None:
    """Refuse the labels of the rows `x` of `name`, if the student's loss cannot take them."""
    if student.model is not None:
        outputs.require_labels(student.loss, outputs_of(name, student.model, x.shape[1:]), y)
    elif y.ndim > 1:
        raise ValueError(
            f"x has {len(x)} rows, so y must have shape ({len(x)},), not {y.shape}; a vector "
            "for each row needs a student with a model"
        )
    else:
        require_usable(student, y)


def require_truthful(student: Student, model: Model) -> None:
    """Refuse a loss that is not least at the target when the label is the target's outputs."""
    if formula_of(student.loss) or hasattr(student.loss, "label_for") or checks.is_traced(student):
        return
    dtype, rng = jax.dtypes.canonicalize_dtype(float), np.random.default_rng(0)
    x: Any = rng.standard_normal(model.input_shape).astype(dtype)
    w, direction = rng.standard_normal((2, model.size)).astype(dtype) / math.sqrt(x.size)
    steps = np.array([0, 1e-1, -1e-1, 1e-2, -1e-2, 1e-3, -1e-3], dtype)
    with jax.ensure_compile_time_eval():
        nearby = jax.vmap(model.predict, (0, None))(w + steps[:, None] * direction, x)
        values = np.asarray(jax.vmap(student.loss_at, (0, None))(nearby, nearby[0]))
    if np.any(values < values[0] - 1e-4 * (1 + abs(values[0]))):
        raise ValueError(
            "a made-to-order label is the target's outputs, but with that label this loss is not "
            "least at the target, so it would teach the wrong thing. Use ft.losses.cross_entropy, "
            "or a Pool, or give your loss a method label_for(outputs) that returns the right label"
        )


def outputs_of(name: str, model: Model, shape: tuple[int, ...]) -> jax.ShapeDtypeStruct:
    """Return the shape and dtype of the model's outputs for an x of this shape, if it fits."""
    dtype = jax.dtypes.canonicalize_dtype(float)
    w, x = jax.ShapeDtypeStruct((model.size,), dtype), jax.ShapeDtypeStruct(shape, dtype)
    model.require_rows(name, shape, cast(Any, w))
    return jax.eval_shape(lambda w, x: model.predict(w, x), w, x)


def require_usable(student: Student, y: Any, advice: str = _ADVICE) -> None:
    """Refuse labels `y` that the student's loss cannot take. Traced input is not checked."""
    if student.needs_signs:
        checks.signs(y)
        return
    # A student with a slope of its own may read the labels in another way than its loss does.
    if getattr(student.loss, "takes_any_label", False) or not student.has_usual_slope:
        return
    if checks.is_traced((student, y)):
        return
    dtype = jax.dtypes.canonicalize_dtype(float)
    if (identity := loss_identity(student, dtype)).is_traced:
        return
    labels = np.concatenate([_sample(np.asarray(y)), _USUAL])

    def find_fault() -> str | None:
        with identity.tracing():
            losses = _evaluate(student, labels)
        return losses and _fault(labels, *losses)

    functions = student.loss, student.activation
    key = identity.key, Flattened.of(functions).form, contents(functions), labels.tobytes()
    if fault := _FAULTS.get(key, find_fault):
        raise ValueError(f"the loss {fault}. {advice}")


def require_usable_in(parts: Any, student: Student) -> None:
    """Have every part in the pytree `parts` that holds labels check them for this student."""

    def holds_labels(node: Any) -> bool:
        return hasattr(node, "require_labels")

    for part in filter(holds_labels, jax.tree.leaves(parts, is_leaf=holds_labels)):
        part.require_labels(student)


def _sample(y: Float[np.ndarray, "rows"]) -> Labels:
    """Pick the labels to try: an even spread of the distinct ones, and the one nearest 0."""
    distinct = np.unique(y)
    spread = np.linspace(0, len(distinct) - 1, _TRIED - 1).round().astype(int)
    return np.append(distinct[spread], distinct[np.argmin(np.abs(distinct))])


def _evaluate(student: Student, labels: Labels) -> tuple[Values, Tails] | None:
    """Evaluate the loss alone at rising predictions, and through the activation at large scores.

    It returns None if the loss fails, which the caller's own use of the loss will report.
    """
    column = labels[:, None]
    # A loss that levels off, such as Tukey's, varies only near its label.
    near = column * np.array([0.5, 1, 2])
    predictions = np.sort(np.hstack([np.tile(_PREDICTIONS, (len(labels), 1)), near]))
    try:
        with jax.ensure_compile_time_eval(), np.errstate(over="ignore"):
            outputs = np.append(-_SIZES, _SIZES)
            if student.activation is not None:
                outputs = np.asarray(jax.vmap(student.activation)(_on_device(outputs)))
            grid = np.hstack([predictions, np.tile(outputs, (len(labels), 1))])
            pairs = map(_on_device, np.broadcast_arrays(grid, column))
            losses = np.asarray(jax.vmap(student.loss)(*pairs), float).reshape(grid.shape)
    except Exception:  # The user's own code may raise anything.
        return None
    alone, tails = np.split(losses, [predictions.shape[1]], axis=1)
    return alone, tails.reshape(len(labels), 2, -1)


def _on_device(array: np.ndarray) -> jax.Array:
    return jax.device_put(array.ravel().astype(jax.dtypes.canonicalize_dtype(float)))


def _fault(labels: Labels, alone: Values, tails: Tails) -> str | None:
    """Say what is wrong with the first `_TRIED` labels, if anything. The rest are `_USUAL`."""
    finite = np.isfinite(alone).any(axis=1)
    rises, falls = _rises(alone), _rises(alone[:, ::-1])
    sloped = rises | falls
    # Scores at which the loss of some label is undefined are outside its domain, as the negative
    # ones are for the Poisson loss p − y·log p.
    outside = np.isnan(tails[sloped, :, 1:]).all(axis=2).any(axis=0)
    unbounded = (_falls_for_ever(tails) & ~outside).any(axis=1)
    # Clipping the probabilities of a cross-entropy ends its fall, but only far below 0.
    if np.allclose(np.fmin.reduce(tails[-2:], axis=(1, 2)), 0, atol=0.02):
        unbounded |= (labels == -1) & (tails[:, :, -1] < -1).any(axis=1)
    sound = sloped & ~unbounded & np.isin(labels, _USUAL)  # A tiny label would hide a fall.
    # The grid can miss the narrow dip of a bounded loss far from 0, so only the codes of classes
    # count as flat. Among many labels, a 0 that switches off a linear loss is no fault either.
    flat = ~sloped & np.isin(labels, (-1, 0, 1, 2))
    given = np.unique(labels[:_TRIED])

    for fault, faulty, spared in (
        ("is never finite", ~finite, finite),
        ("has no slope", flat, sloped if len(given) <= 2 else sound),
        ("has no lower bound", unbounded, sound),
    ):
        if faulty[:_TRIED].any() and spared.any():
            bad, good = labels[faulty][0], labels[spared][-1]
            return f"{fault} for the label {bad:g}, unlike for the label {good:g}"
    for toward, against in ((rises, falls), (falls, rises)):
        # The hinge does so for the labels 1 and 2, while its label −1 pulls the other way.
        if len(given) > 1 and (toward & ~against)[:_TRIED].all() and (sound & ~toward).any():
            return f"pulls the same way for every label, from {given[0]:g} to {given[-1]:g}"
    return None


def _rises(values: Values) -> Bool[np.ndarray, "labels"]:
    """Say for each label whether any value exceeds an earlier one. NaN is skipped."""
    return np.asarray((values > np.fmin.accumulate(values, axis=1)).any(axis=1))


def _falls_for_ever(tails: Tails) -> Bool[np.ndarray, "labels 2"]:
    """Say whether each tail falls at least linearly, by more than rounding, while it is finite."""
    known = tails > -np.inf  # An activation that rounds to its limit makes a logarithm −∞ or NaN.
    last = np.maximum(len(_SIZES) - 1 - np.argmax(known[..., ::-1], axis=2), 2)
    a, b, c = (np.take_along_axis(tails, last[..., None] - back, 2)[..., 0] for back in (2, 1, 0))
    with np.errstate(invalid="ignore"):  # The sizes double, so a linear fall doubles too.
        return (c < 0) & (b - c > 1.5 * (a - b)) & (a - b > 1e-5 * _SIZES[last])
