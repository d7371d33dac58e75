"""The round that `fit` and `play` share: predict, see the label, update."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray

from ..core.checks import Scalar
from ..core.forms import user_code
from ..core.gradients import select
from ..core.identity import Identity, identify
from ..core.vectors import Vector
from ..engine.draws import Index, Stream, subkey
from ..runtime import inputs
from ..students import contracts
from .learners import Learner

MOST_ROUNDS = 2**31 - 1
"""The counts are int32."""
_SCORE, _UPDATE, _INIT = range(3)  # These index the learner's random stream, so its keys differ.


class Progress(NamedTuple):
    state: Any
    counts: Int[Array, "3"]
    """The counts of mistakes, updates and faults.

    A fault is a score that is not finite or a label other than ±1. The counts share one array,
    because on a CPU each array that a loop carries costs a call in every round.
    """


def begin(learner: Learner, zeros: Vector, key: PRNGKeyArray, run: Index) -> Progress:
    state = learner.init(zeros, subkey(key, Stream.STUDENT, run, 0, _INIT))
    return Progress(contracts.first_state(state, zeros.dtype), jnp.zeros(3, jnp.int32))


def one_round(
    learner: Learner,
    progress: Progress,
    x: Vector,
    label: Callable[[Scalar], Scalar],
    key: PRNGKeyArray,
    run: Index,
    t: Index,
) -> tuple[Progress, Scalar]:
    """Play round t. Return the new state and the round's label, `label(prediction)`."""
    state = progress.state
    score = jnp.asarray(learner.score(state, x, subkey(key, Stream.STUDENT, run, t, _SCORE)))
    if score.shape:
        raise ValueError(f"the learner's score must be one number, but has shape {score.shape}")
    prediction = jnp.where(score > 0, 1, -1).astype(x.dtype)
    y = label(prediction)
    updates = jnp.asarray(learner.updates_on(score, y))
    updated = learner.update(state, x, y, subkey(key, Stream.STUDENT, run, t, _UPDATE))
    state = select(updates, contracts.next_state(learner, "update", updated, state), state)
    fault = ~jnp.isfinite(score) | (jnp.abs(y) != 1)
    return Progress(state, progress.counts + jnp.stack([prediction != y, updates, fault])), y


def ready(learner: Any, dtype: np.dtype) -> Learner:
    """Check the learner, and return it with its numbers as arrays of `dtype`."""
    inputs.require_part("learner", learner, Learner, dtype)
    return inputs.in_precision(learner, dtype)


def floats_of(dim: int) -> int:
    """Estimate the number of floats that one run works on in a round."""
    return 4 * dim


def tally(counts: Any) -> str:
    """Describe one run's count, or the mean and range of several."""
    least, most = np.min(np.asarray(counts)), np.max(np.asarray(counts))
    if least == most:
        return f"{least:,}"
    return f"{np.mean(np.asarray(counts)):,.2f} on average ({least:,} to {most:,})"


def learner_identity(learner: Learner, dim: int, dtype: np.dtype) -> Identity:
    """Identify a user's learner by the trace of one round."""
    if not user_code(learner):
        return Identity()
    x, y = (jax.ShapeDtypeStruct(shape, dtype) for shape in ((dim,), ()))
    return identify(_first_round, learner, x, y, jax.eval_shape(jax.random.key, 0))


def _first_round(learner: Learner, x: Vector, y: Scalar, key: PRNGKeyArray) -> Any:
    progress = begin(learner, jnp.zeros_like(x), key, 0)
    return progress, one_round(learner, progress, x, lambda _: y, key, 0, 0)
