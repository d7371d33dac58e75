import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fuzzy_teach_jax.core.conditionals import for_any, sparse_cond


@pytest.mark.parametrize("group", [1 / 4, 1])
@pytest.mark.parametrize("share", [0, 0.1, 0.5, 1])
@pytest.mark.parametrize("shape", [(), (3,), (70,), (3, 37)])
def test_it_is_a_conditional_under_any_batching(share, shape, group):
    rng = np.random.default_rng(0)
    needed, values = rng.random(shape) < share, rng.random(shape, np.float32)

    def function(needed, value, offset):
        return sparse_cond(needed, lambda _: 2 * value + offset, -value, group)

    for _ in shape:
        function = jax.vmap(function, in_axes=(0, 0, None))
    assert_array_equal(function(needed, values, 1.0), np.where(needed, 2 * values + 1, -values))


def test_runs_that_do_not_need_it_are_not_computed():
    seen = []

    def one(value):
        def compute(needed):
            jax.debug.callback(lambda *of: seen.append(tuple(map(float, of))), needed, value)
            return value + 1

        return sparse_cond((value == 17) | (value == 60), compute, value, 1 / 8, limits=(1, 2))

    jax.vmap(one)(jnp.arange(100.0)).block_until_ready()
    jax.effects_barrier()
    assert sorted(seen) == [(1, 17), (1, 60)]


@pytest.mark.parametrize("raised", [False, True])
def test_one_run_s_flag_is_seen_by_all(raised):
    flags = np.zeros((3, 4), bool)
    flags[2, 1] = raised
    assert_array_equal(jax.vmap(jax.vmap(for_any))(flags), raised)
