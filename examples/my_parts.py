"""A teacher and a rate process. A config sets their fields."""

import jax
import jax.numpy as jnp

import fuzzy_teach_jax as ft


class ByCoordinate(ft.teachers.Teacher):
    """Shows the axis along which the student is most wrong."""

    length: float

    def choose(self, state, student, w, target, key):
        x = self.length * jax.nn.one_hot(jnp.argmax(jnp.abs(w - target)), len(w), dtype=w.dtype)
        return ft.examples.Example(x, student.predict(jnp.sum(target * x))), state


class Drifting(ft.rates.Rates):
    """A random walk in [low, high], whose state is the last rate."""

    low: float
    high: float
    stride: float = 0.05

    def init(self):
        return (self.low + self.high) / 2

    def draw(self, last, t, noise, outcome):
        rate = jnp.clip(last + self.stride * (2 * noise - 1), self.low, self.high)
        return rate, rate
