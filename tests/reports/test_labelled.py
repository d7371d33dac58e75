"""Choosing runs, and their forms for pandas and xarray."""

import pickle

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fuzzy_teach_jax as ft

PLACES = st.integers(-40, 39)


@given(st.one_of(PLACES, st.slices(40), st.lists(PLACES, max_size=3)))
def test_an_index_chooses_as_numpy_does(runs, index):
    chosen = runs[index]
    assert chosen.shape == np.arange(40)[index].shape
    assert chosen.origin is runs.origin
    for part, whole in zip(jax.tree.leaves(chosen), jax.tree.leaves(runs), strict=True):
        assert_array_equal(part, np.asarray(whole)[index])


def test_a_mask_chooses_and_a_bad_index_is_refused(runs):
    slow = runs[runs.steps_taken > 5]
    assert 0 < len(slow) == np.sum(runs.steps_taken > 5) < len(runs)
    for index in (40, (0, 1), "a"):
        with pytest.raises(IndexError, match=r"cannot choose from runs of shape \(40,\)"):
            runs[index]
    with pytest.raises(IndexError, match="single run"):
        runs[0][0]
    assert runs[0] and not runs[:0]


def test_runs_stay_a_pytree_and_can_be_pickled(runs):
    assert jax.jit(lambda batch, i: batch[i].final_distance)(runs, 3) == runs.final_distance[3]
    assert_array_equal(jax.vmap(lambda run: run.distance[1])(runs), runs.distance[:, 1])
    copy = pickle.loads(pickle.dumps(runs))
    assert jax.tree.structure(copy) == jax.tree.structure(runs)
    assert copy.to_xarray().identical(runs.to_xarray())
    with pytest.raises(ValueError, match="traced"):
        jax.jit(lambda batch: batch.to_pandas())(runs)


def test_steps_not_taken_enter_no_mean(runs):
    table = runs.to_xarray()
    assert runs.rate.mean() < 0.2
    assert table["rate"].mean() == pytest.approx(0.3, abs=0.025)
    for name in ("rate", "y", "factor", "gamma", "gain"):
        assert_array_equal(table[name].count("lesson"), runs.steps_taken)
    for name in ("distance", "measure_rate"):
        assert_array_equal(table[name].count("step"), runs.steps_taken + 1)
    assert table["weights"].count() == 3 * (runs.steps_taken + 1).sum()


def test_gamma_and_the_gain_are_those_of_the_closed_form(runs):
    """With the squared loss, q = γ²‖δ‖², and the minimax teacher makes it 2/(L + U)."""
    table, best = runs.to_xarray(), 2 / 0.6
    is_taken = table["rate"].notnull().values
    assert_allclose(table["gain"].values[is_taken], best, rtol=2e-4)
    distance = table["distance"].values[:, :-1][is_taken]
    assert_allclose(table["gamma"].values[is_taken], np.sqrt(best) / distance, rtol=1e-4)


def test_a_table_has_a_row_for_each_run_and_no_minus_one(teach):
    runs = teach(tol=1e-5)
    table, arrived = runs.to_pandas(), np.asarray(runs.status == ft.Status.CONVERGED)
    assert 0 < arrived.sum() < len(table) == 40
    assert_array_equal(table["status_name"] == "CONVERGED", arrived)
    assert table["steps_to_tol"].mean() == pytest.approx(np.mean(runs.steps_to_tol[arrived]))
    assert_array_equal(table["final_measure_rate"], runs.final_measures["rate"])
    assert len(runs[0].to_pandas()) == 1


def test_each_student_of_a_class_has_its_own_gain(classrooms):
    table = classrooms.to_xarray()
    assert table["gain"].dims == ("run", "student", "lesson")
    assert table["x"].dims == ("run", "lesson", "feature")
    error = (table["weights"] - table["target"]).isel(step=0)
    along = np.einsum("rsd,rd->rs", error, table["x"].isel(lesson=0))
    squares = (error**2).sum("weight").values
    assert_allclose(table["gamma"].isel(lesson=0), along / squares, rtol=1e-4)
    assert_allclose(table["gain"].isel(lesson=0), along**2 / squares, atol=1e-5)
    assert_array_equal(table["rate"].count("lesson"), classrooms.steps_taken)
    assert classrooms.to_pandas().index.names == ["run", "student"]
    assert classrooms[1].to_xarray().equals(table.isel(run=1, drop=True))


def test_a_mini_batch_has_a_gamma_for_each_example_and_one_gain(from_pool):
    table = from_pool.to_xarray()
    assert table["gamma"].dims == table["row"].dims == ("lesson", "member")
    w, y = table["weights"].values[:-1], table["y"].values
    x = np.pad(table["x"].values, ((0, 0), (0, 0), (0, 1)), constant_values=1)
    slope = -y / (1 + np.exp(y * np.einsum("td,tkd->tk", w, x)))
    assert_allclose(table["gain"], (table["gamma"] * slope).mean("member"), atol=1e-5)
