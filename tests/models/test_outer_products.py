import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fuzzy_teach_jax.core.outer_products import sum_of_squares

X = np.random.default_rng(0).normal(size=(2, 5))
USES = {
    "used twice": lambda w: w @ X[0] * (w @ X[1]),
    "on two vectors": lambda w: X @ w.T,
    "a batch of products": lambda w: jnp.einsum("ij,j->ij", w, X[0]),
    "scaled": lambda w: (2 * w) @ X[0],
    "unused": lambda w: X[0],
    "from the left": lambda w: w @ X[0],
    "from the right": lambda w: X[0] @ w.T,
    "on one row": lambda w: X[:1] @ w.T,
    "reshaped": lambda w: X[0, :3] @ w.reshape(3, 5) @ X[1],
    "on a matrix that it sums": lambda w: jnp.einsum("ij,j->i", w, X.sum(axis=0)),
}


@pytest.mark.parametrize("name", USES)
def test_the_square_is_that_of_the_explicit_gradient(name, x64):
    slope = jax.grad(lambda w: jnp.sum(jnp.sin(USES[name](w))))
    square = jax.jit(jax.vmap(lambda w: sum_of_squares(lambda: [slope(w), w[0]])))
    ws = np.random.default_rng(1).normal(size=(4, 3, 5))
    expected = [np.sum(np.asarray(slope(w)) ** 2) + w[0] @ w[0] for w in ws]
    np.testing.assert_allclose(square(ws), expected, rtol=1e-13)


def test_an_outer_product_is_never_made():
    def square(c, a):
        return sum_of_squares(lambda: [jax.grad(lambda w: c @ (w @ a))(np.zeros((7, 11), "f"))])

    assert "7x11" not in jax.jit(square).lower(jnp.ones(7), jnp.ones(11)).as_text()
    assert square(jnp.ones(7), jnp.ones(11)) == 77
