"""The best examples for f(w, x) = W·x with the squared loss, where Δ = W − W*.

An example x = s·v along a right singular vector v of Δ, with its truthful label, multiplies Δv by
1 − ηs² and leaves the rest of Δ alone. A batch of k has a gradient of rank k at most, so none does
better than xⱼ = √(k·q*)·vⱼ, which leaves ‖Δ‖² − (1 − ρ²)·Σσⱼ² over the k largest singular values.
"""

from typing import cast

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from ..core.checks import Number
from ..core.spectra import least_squares, right_singular
from ..core.vectors import epsilon, nonzero
from .forecast import Forecast
from .score import removed

Inputs = Float[Array, "size features"]


def hold_for(forecast: Forecast) -> bool:
    """Say whether this module's closed forms apply to the student and the forecast."""
    student = forecast.student
    is_linear = student.predictor.weight_matrix(forecast.w) is not None
    is_squared = student.closed_form_name == "squared"
    return is_linear and is_squared and student.only_descends and forecast.is_exact


def best_inputs(forecast: Forecast, radius: Number, size: int) -> Inputs:
    """Choose `size` inputs greedily, each along the vⱼ where it removes the most error.

    If the radius is below √(k·q*), several may share a vⱼ. Those that are not needed are 0.
    """
    error = (forecast.w - forecast.target) / forecast.unit
    values, vectors = right_singular(forecast.student.predictor.weight_matrix(error))
    score, weights = forecast.score, jnp.where(values > 8 * epsilon(values), values**2, 0)
    best = jnp.asarray(score.best_gain, values.dtype)
    most = jnp.minimum(radius, jnp.sqrt(2 * size * best)) ** 2 / size

    def show(gains: Array, _: None) -> tuple[Array, tuple[Int[Array, ""], Array]]:
        added = jnp.where(
            gains < best * (1 - 8 * epsilon(best)), jnp.minimum(most, best - gains), 0
        )
        merits = weights * (removed(score.progress(gains + added)) - removed(score.progress(gains)))
        j = jnp.argmax(merits)
        gain = jnp.where(merits[j] > 0, added[j], 0)
        return gains.at[j].add(gain), (j, gain)

    _, (places, gains) = jax.lax.scan(show, jnp.zeros_like(values), length=size)
    lengths = jnp.where(gains > 0, jnp.sqrt(size * nonzero(gains)), 0)
    return lengths[:, None] * vectors[places]


def best_labels(forecast: Forecast, x: Inputs) -> Float[Array, "size *outputs"]:
    """Return the labels that make the gradient q* times Δ's part in the span of the rows x.

    For one row, y = Wx − q*·Δx/‖x‖².
    """
    student, size = forecast.student, len(x)
    error, own = forecast.w - forecast.target, student.scores(forecast.w, x)
    if size == 1:
        solved = student.scores(error, x) / nonzero(jnp.sum(x * x))
    else:
        delta = cast(Array, student.predictor.weight_matrix(error))
        solved = least_squares(x.T, delta.T).reshape(own.shape)
    return own - size * forecast.score.best_gain * solved
