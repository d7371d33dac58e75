import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.extend.random import threefry_2x32
from numpy.testing import assert_allclose, assert_array_equal
from problems import SQUARED
from scipy.special import erfinv

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.engine import draws

where_jax_uses_giles = pytest.mark.skipif(
    jax.__version_info__ >= (0, 12, 2), reason="JAX has another erf_inv from 0.12.2 on"
)


def test_the_hash_is_jax_s_threefry():
    key, first, second = np.random.default_rng(0).integers(2**32, size=(3, 64), dtype=np.uint32)
    ours = draws.threefry(tuple(jnp.asarray(key[:2])), first, second)
    assert_array_equal(
        np.concatenate(ours), threefry_2x32(key[:2], np.concatenate([first, second]))
    )


def test_a_normal_vector_is_the_quantile_of_jax_s_uniform_numbers():
    where, least = (jax.random.key(5), draws.Stream.STARTS, 12), -1 + 2.0**-24
    uniform = jax.random.uniform(draws.subkey(*where), (10_000,), jnp.float32, least, 1)
    # Rounding x² in float32 costs up to 6e-6 in the far tails.
    exact = 2**0.5 * erfinv(np.asarray(uniform, float))
    assert_allclose(draws.normal(*where, 10_000), exact, rtol=7e-6)


def test_the_inverse_error_function_keeps_the_values_of_jax_0_10():
    x = np.float32([-1 + 2.0**-24, -0.99971, -0.9, -0.3, 0.5, 0.9966, 0.9967, 0.99993])
    kept = [-3.8325067, -2.5626132, -1.1630870, -0.27246276, 0.47693628, 2.0711493, 2.0777032]
    assert_allclose(jax.jit(draws.inverse_erf)(x), [*kept, 2.8117108], rtol=3e-7)


@where_jax_uses_giles
def test_a_normal_vector_is_jax_s_own_for_the_same_key():
    where = jax.random.key(5), draws.Stream.STARTS, 12
    theirs = jax.random.normal(draws.subkey(*where), (10_000,), jnp.float32)
    assert_allclose(draws.normal(*where, 10_000), theirs, rtol=1e-6, atol=1e-7)


def rates(runs=3000, steps=6, dtype=np.float32, **options):
    # On [1, 2] the rate shows the noise unrounded but for its last bit.
    parts = ft.teachers.Omniscient(50.0), SQUARED, ft.rates.Uniform(1, 2)
    w0 = np.ones(3, dtype)
    return np.asarray(
        ft.simulate(*parts, w0, -w0, runs=runs, steps=steps, record="full", **options).rate
    )


def test_a_draw_depends_only_on_the_key_the_run_and_the_step(x64):
    everything = rates()
    assert_array_equal(rates(runs=5), everything[:5])
    assert_array_equal(rates(runs=700, first_run=1234), everything[1234:1934])
    assert_array_equal(rates(steps=17)[:, :6], everything)
    assert_array_equal(rates(reduce=False), everything)
    assert_array_equal(rates(dtype=np.float64).astype(np.float32), everything)
    assert_array_equal(rates(key=jax.random.PRNGKey(0)), everything)
    assert np.mean(rates(key=jax.random.key(1)) == everything) < 0.001


@pytest.mark.parametrize("record", ["summary", "distance"])
@pytest.mark.slow
def test_the_record_does_not_change_the_runs(record):
    parts = ft.teachers.Omniscient(50.0), SQUARED, ft.rates.Uniform(1, 2)
    runs = ft.simulate(*parts, np.ones(3), -np.ones(3), runs=3000, steps=6, record=record)
    assert_allclose(runs.final_distance, 12**0.5 * np.prod(1 - rates() / 50, axis=1), rtol=1e-5)


def test_a_teacher_s_key_is_new_for_each_run_and_step():
    class Guessing(ft.teachers.Teacher):
        def choose(self, state, student, w, target, key):
            return ft.examples.Example(0 * w, jax.random.uniform(key, dtype=w.dtype)), state

    runs = ft.simulate(
        Guessing(), SQUARED, ft.rates.Uniform(1, 2), [1.0], [0.0], runs=20, steps=10, record="full"
    )
    assert len(np.unique(runs.y)) == 200
    assert abs(np.corrcoef(np.ravel(runs.y), np.ravel(runs.rate))[0, 1]) < 0.25


def test_the_noise_is_never_zero_and_is_otherwise_the_hash_s_first_24_bits():
    class Noise(ft.rates.Rates):
        def draw(self, state, t, noise, outcome):
            return noise, state

    key, run, steps = jax.random.key(0), 461_937, np.arange(24)
    bits, _ = draws.threefry(
        draws.stream_words(jax.random.key_data(key), draws.Stream.RATES), run, steps
    )
    expected = np.asarray(bits >> 8) / 2**24
    assert expected[20] == 0
    expected[20] = 2**-25
    parts = ft.teachers.Omniscient(50.0), SQUARED, Noise()
    runs = ft.simulate(*parts, [1.0], [0.0], first_run=run, steps=24, record="full")
    assert_array_equal(runs.rate, expected)


@where_jax_uses_giles
def test_the_inverse_error_function_is_jax_s_on_every_number_that_is_drawn():
    x = np.arange(2**23, dtype=np.float32) * 2.0**-22 - (1 - 2.0**-24)
    np.testing.assert_array_equal(jax.jit(draws.inverse_erf)(x), jax.jit(jax.lax.erf_inv)(x))
