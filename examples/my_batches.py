"""A way to fill a mini-batch that ignores how its rows act together."""

import jax

import fuzzy_teach_jax as ft


class BestSingleRows(ft.examples.Pool):
    """A pool whose batch is the rows that would each be best if shown alone."""

    def best_batch(self, state, forecast, solver, key, size):
        changes = jax.vmap(lambda x, y: forecast.change(forecast.candidate(x, y)))(self.x, self.y)
        _, rows = jax.lax.top_k(-changes, size)
        return forecast.shown(ft.examples.MiniBatch(self.x[rows], self.y[rows], row=rows)), state
