"""Tune a loss for the fastest robust teaching under a radius, by gradient through the simulation.

The loss's slope rises to 1 at a residual of `width` and then falls away. A narrow loss is deaf to a
distant student. A wide one is too flat for examples with ‖x‖ ≤ 1 to finish the job.
"""

import jax
import jax.numpy as jnp
import optax

import fuzzy_teach_jax as ft

LOW, HIGH, RADIUS, STEPS = 0.1, 0.5, 1.0, 24


def welsch(prediction, label, width):
    return -width * jnp.exp((1 - ((prediction - label) / width) ** 2) / 2)


def log_shrinkage(log_width, w0, target):
    """The mean of log(‖δ_T‖/‖δ₀‖) against the worst rates."""
    teacher = ft.teachers.Minimax(LOW, HIGH, ft.examples.Ray(RADIUS))
    student = ft.students.SGD(jax.tree_util.Partial(welsch, width=jnp.exp(log_width)))
    rates = ft.rates.Worst(LOW, HIGH)
    runs = ft.simulate(teacher, student, rates, w0, target, steps=STEPS, record="summary")
    return jnp.mean(jnp.log(runs.final_distance / runs.initial_distance))


measure = jax.jit(jax.value_and_grad(log_shrinkage))


def students():
    w0, target = jax.random.normal(jax.random.key(0), (2, 64, 8))
    return w0 / 2, target / 8**0.5


def tune(width=5.0, updates=60):
    problem = students()
    optimiser = optax.adam(optax.cosine_decay_schedule(0.3, updates))
    log_width = jnp.log(jnp.float32(width))
    state = optimiser.init(log_width)
    for update in range(updates):
        value, gradient = measure(log_width, *problem)
        if update % 10 == 0:
            print(f"width {jnp.exp(log_width):.3f}: {jnp.exp(value / STEPS):.4f} per step")
        change, state = optimiser.update(gradient, state)
        log_width = optax.apply_updates(log_width, change)
    return jnp.exp(log_width)


if __name__ == "__main__":
    print(f"The best width is {tune():.3f}.")
