import jax
import jax.numpy as jnp
import pytest
from numpy.testing import assert_allclose

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.students import SGD, Example


def test_a_step_worked_by_hand():
    example = Example(x=jnp.array([1.0, 2.0]), y=1.0)
    w, _ = SGD(ft.losses.squared).update(None, jnp.array([1.0, 1.0]), example, 0.25)
    assert_allclose(w, [0.5, 0.0])


@pytest.mark.parametrize("activation", [jax.nn.sigmoid, jnp.tanh, jax.nn.leaky_relu])
def test_a_step_with_an_activation_follows_the_gradient_in_w(activation):
    w, x, y = jnp.array([0.3, -0.8, 0.1]), jnp.array([1.0, 2.0, -0.5]), 0.4
    gradient = jax.grad(lambda w: (activation(jnp.sum(w * x)) - y) ** 2 / 2)(w)
    stepped, _ = SGD(ft.losses.squared, activation).update(None, w, Example(x, y), 0.5)
    assert_allclose(stepped, w - 0.5 * gradient, rtol=1e-6)


def test_a_nan_in_an_untaken_branch_does_not_reach_the_slope():
    student = SGD(lambda p, y: jnp.where(p > y, jnp.sqrt(p - y), (p - y) ** 2))
    assert student.slope(jnp.float32(-1), 0.0) == -2


@pytest.mark.parametrize(
    ("loss", "cause"), [("squared", "must be a function"), (ft.losses.Huber, "call it")]
)
def test_what_is_not_a_loss_is_refused(loss, cause):
    with pytest.raises(ValueError, match=cause):
        SGD(loss)
