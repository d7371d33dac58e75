"""Derivative rules that wait until a derivative is asked for."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.tree_util import Partial
from numpy.testing import assert_allclose
from problems import HIGH, LOW, SQUARED

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.core.identity import Identity
from fuzzy_teach_jax.core.on_demand import differentiated_by
from fuzzy_teach_jax.core.programs import call_compiled

pytestmark = pytest.mark.usefixtures("x64")


def eagerly(work, *arguments):
    return call_compiled(work, *arguments, identity=Identity())


def test_a_rule_is_traced_only_for_a_derivative():
    traces = []

    def cube(x):
        traces.append(x)
        return x**3

    def seven(x):
        return differentiated_by(jnp.full_like(x, 7), cube, x)

    assert (eagerly(seven, 2.0), traces) == (7, [])
    assert eagerly(jax.grad(seven), 2.0) == 12
    assert eagerly(jax.grad(jax.grad(seven)), 3.0) == 18
    assert jax.grad(lambda x: eagerly(seven, x))(2.0) == 12


def test_a_function_that_closes_over_a_traced_value_keeps_its_derivative():
    def seven(x):
        return differentiated_by(jnp.full_like(x, 7), lambda f: f(), Partial(lambda: x**3))

    assert eagerly(jax.grad(seven), 2.0) == 12


def test_a_compiled_program_can_differentiate_a_teacher_s_choice():
    """For the squared loss x = √q*·δ/‖δ‖."""
    teacher, target = ft.teachers.Minimax(LOW, HIGH), np.array([1.0, 1.0])

    def x_at(w):
        state = teacher.init(SQUARED, w, target)
        return teacher.choose(state, SQUARED, w, target, jax.random.key(0))[0].x

    u = np.array([0.6, 0.8])
    slopes = eagerly(jax.vmap(jax.jacrev(x_at)), target + np.array([5 * u, 10 * u]))
    across = np.sqrt(2 / (LOW + HIGH)) * (np.eye(2) - np.outer(u, u))
    assert_allclose(slopes, [across / 5, across / 10], atol=1e-12)
