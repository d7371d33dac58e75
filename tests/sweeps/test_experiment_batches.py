"""Cells of an experiment that share a batch give what each gives in a call of its own."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.core import hardware
from fuzzy_teach_jax.sweeps.chunks import Cutting, cut
from fuzzy_teach_jax.sweeps.plan import make_plan

CLOUDS = {"kind": "clouds", "rows": 30}


def batches_of(config, on_cpu=True):
    groups, chunks = cut(make_plan(config), Cutting(on_cpu, None))
    return [(len(group.cells), group.width, group.depth) for group in groups], len(chunks)


class Noisy(ft.online.Perceptron):
    """Its mistakes depend on its number and on the run's draws."""

    noise: float

    def score(self, state, x, key):
        return state @ x + self.noise * jnp.sin(jax.random.key_data(key)[0].astype(x.dtype) % 7)


@pytest.mark.slow
def test_each_cell_of_a_regret_grid_has_its_own_numbers_and_draws():
    config = {"experiment": "regret", "runs": 4, "rounds": 9, "dim": 2, "seed": [0, 5]}
    config |= {"rate": [0.1, 0.7], "geometry": {"radius": [1, 3]}}
    assert batches_of(config) == ([(8, 8, 4)], 1)
    results = ft.sweep(config)
    for seed, rate, radius in itertools.product([0, 5], [0.1, 0.7], [1, 3]):
        geometry, key = ft.geometry.Euclidean(radius), jax.random.key(seed)
        alone = ft.online.regret_experiment(geometry, "coins", 2, 9, runs=4, key=key, rate=rate)
        cell = results.sel(seed=seed, rate=rate, geometry_radius=radius)
        assert_allclose(cell["regret"], alone.regret, atol=1e-6)
        assert_allclose(cell["bound"], radius**2 / (2 * rate * 9) + rate / 2, rtol=1e-6)


def test_each_game_has_its_own_learner_coins_and_bound():
    etas, adversary = [0.1, 0.4, 0.9], ft.online.HadamardAdversary(16, 0.25, "coin")
    config = {"experiment": "mistakes", "runs": 4, "dim": 16, "seed": [1, 2, 3]}
    config |= {"learner": {"kind": "winnow", "margin": etas}}
    config |= {"adversary": {"kind": "hadamard", "labels": "coin"}}
    results = ft.sweep(config, chunk_runs=8)  # two cells a batch, so the last one is repeated
    for seed, eta in itertools.product([1, 2, 3], etas):
        alone = ft.online.play(ft.online.Winnow(eta), adversary, runs=4, key=jax.random.key(seed))
        cell = results.sel(seed=seed, learner_margin=eta)
        assert_array_equal(cell["mistakes"], alone.mistakes)
        assert_array_equal(cell["bound"], alone.bound)
    unbounded = results["above_bound_share"].isnull().all("seed")
    assert unbounded.values.tolist() == [False, False, True]  # Winnow's bound needs η < 2γ


def test_each_fit_has_its_own_learner_rows_and_passes():
    config = {"experiment": "fit", "runs": 4, "learner": {"kind": Noisy, "noise": [0.5, 50.0]}}
    config |= {"passes": [1, 3], "data": CLOUDS | {"seed": [0, 1]}}
    assert batches_of(config) == ([(2, 2, 4)] * 4, 4)
    results = ft.sweep(config)
    for noise, passes, seed in itertools.product([0.5, 50.0], [1, 3], [0, 1]):
        alone = ft.online.fit(Noisy(noise), *ft.data.clouds(30, seed=seed), passes=passes, runs=4)
        cell = results.sel(learner_noise=noise, passes=passes, data_seed=seed)
        assert_array_equal(cell["mistakes"], alone.mistakes)


def test_cells_that_differ_in_a_shape_or_in_their_instances_are_kept_apart():
    assert len(batches_of({"experiment": "erm", "sample_size": [5, 6], "beta": [1, 2]})[0]) == 2
    assert len(batches_of({"experiment": "mistakes", "margin": [0.5, 0.3], "seed": [1, 2]})[0]) == 2


def test_a_batch_is_as_large_as_suits_the_device():
    config = {"experiment": "erm", "runs": 100, "beta": [0.1, 0.2, 0.3, 0.4]}
    assert batches_of(config, on_cpu=False) == ([(4, 4, 100)], 1)
    (((_, width, depth),), chunks), floats = batches_of(config), 4 * 1000 * 16
    assert width * depth * floats <= hardware.CPU.large_tile_floats
    assert chunks >= 4  # so that several cores have work


def test_a_learner_may_hold_a_random_key():
    class Keyed(ft.online.Perceptron):
        key: jax.Array

    config = {"experiment": "fit", "data": CLOUDS, "learner": Keyed(jax.random.key(1))}
    assert batches_of(config | {"seed": [0, 1]}) == ([(2, 2, 1)], 1)


class Steep(ft.online.LossSequence):
    slope: float

    def draw(self, geometry, centre, key, t):
        return self.slope * jnp.ones_like(centre)

    def loss(self, w, datum):
        return w @ datum

    def lipschitz(self, geometry, centre):
        return 1.0


class Overstating(ft.online.L2Adversary):
    def separators(self, y):
        return super().separators(y) / 2


@pytest.mark.parametrize(
    ("config", "error", "cause"),
    [
        (
            {"experiment": "regret", "dim": 1, "rounds": 2}
            | {"sequence": {"kind": Steep, "slope": [0.5, 3.0, 1.0]}},
            ValueError,
            "lipschitz is 1, but a gradient has the dual norm 3",
        ),
        (
            {"experiment": "fit", "data": CLOUDS}
            | {"learner": {"kind": Noisy, "noise": [1.0, np.inf]}},
            ValueError,
            "score is not finite in float32",
        ),
        (
            {"experiment": "mistakes", "dim": 4, "margin": 0.5}
            | {"learner": {"kind": Noisy, "noise": [1.0, np.inf]}},
            ValueError,
            "score is NaN or infinite in float32",
        ),
        (
            {"experiment": "mistakes", "dim": 4, "margin": 0.5, "adversary": Overstating}
            | {"seed": [0, 1]},
            ft.online.SeparatorError,
            "margin 0.25, below 0.5",
        ),
    ],
    ids=["regret", "fit", "mistakes", "separator"],
)
@pytest.mark.slow
def test_a_fault_in_any_cell_of_a_batch_is_named(config, error, cause):
    with pytest.raises(error, match=cause):
        ft.sweep(config | {"runs": 2, "keep": "statistics"})
