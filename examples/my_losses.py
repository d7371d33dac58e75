"""Losses as plain functions of (prediction, label). A config sets any further parameters."""

import jax.numpy as jnp


def pseudo_huber(prediction, label):
    return jnp.sqrt(1 + (prediction - label) ** 2) - 1


def cauchy(prediction, label, width=1.0):
    return width**2 / 2 * jnp.log1p(((prediction - label) / width) ** 2)
