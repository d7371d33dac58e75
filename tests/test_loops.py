import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fuzzy_teach_jax.core.loops import batched_like, repeat_while
from fuzzy_teach_jax.solvers.local import bisect, pattern_search


def halved_below_one(value):
    return repeat_while(lambda value: jnp.sin(1 / value) < np.sin(1), lambda v: v / 2, value)


def test_each_run_stops_at_its_own_step():
    assert jax.vmap(halved_below_one)(jnp.array([0.75, 3.0, 80.0])).tolist() == [0.75, 0.75, 0.625]


def test_whether_any_run_goes_on_is_not_computed_a_second_time():
    program = jax.make_jaxpr(jax.vmap(halved_below_one))(jnp.ones(3))
    (loop,) = (one for one in program.eqns if one.primitive.name == "while")
    assert "sin" not in str(loop.params["cond_jaxpr"])
    assert str(loop.params["body_jaxpr"]).count("sin") == 1


def test_a_state_that_is_batched_like_a_number_keeps_its_values():
    state = jnp.float32(-jnp.inf), jnp.int32(3), jnp.bool_(True)
    numbers = jnp.array([-1.0, 2.0, jnp.nan])
    found = jax.vmap(lambda number: batched_like(number, state))(numbers)
    assert [leaf.tolist() for leaf in found] == [[-np.inf] * 3, [3] * 3, [True] * 3]


@pytest.mark.parametrize(
    "search",
    [
        lambda f, s: bisect(lambda at: f(at) < 2, s, 4 * s, jnp.bool_(True))[0],
        lambda f, s: pattern_search(lambda at: -abs(f(at) - 2), s, 4, 9 * s, jnp.bool_(True))[0],
    ],
    ids=["bisection", "pattern search"],
)
def test_vmap_traces_the_body_of_a_search_once(search):
    traces, square = [], jax.custom_batching.custom_vmap(jnp.square)

    @square.def_vmap
    def for_many(runs, batched, s):
        traces.append(runs)
        return s * s, True

    found = jax.vmap(lambda s: search(square, s))(jnp.array([0.75, 1.0, 1.25]))
    np.testing.assert_allclose(found, 2**0.5, rtol=1e-6)
    assert traces == [3]
