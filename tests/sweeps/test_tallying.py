"""The device's tallies against NumPy on the same curves."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.sweeps import bins, statistics, tallies, tallying
from fuzzy_teach_jax.sweeps.tallying import Tallier

SHARES = (0.05, 0.25, 0.5, 0.75, 0.95)


def tallied(fields, target, kept, depth):
    """As a sweep does it: in batches of one size, of which the last reaches back."""
    runs = len(target)
    tallier = Tallier(kept, keeps_runs=True)
    for new in range(0, runs, depth):
        rows = slice(start := min(new, runs - depth), start + depth)
        batch = {name: values[rows] for name, values in fields.items()}
        batch["distance"] = batch["distance"].T
        tallier.add(batch, target[rows], range(depth), seen=new - start)
    return tallier.summaries(), tallies.from_arrays(tallies.as_arrays(tallier.tally()))


def of_curves(distance):
    runs, steps = len(distance), distance.shape[1] - 1
    return {
        "distance": distance,
        "initial_distance": distance[:, 0],
        "final_distance": distance[:, -1],
        "status": np.zeros(runs, np.int32),
        "steps_taken": np.full(runs, steps, np.int32),
        "steps_to_tol": np.full(runs, -1, np.int32),
    }


def every_value(counts):
    return np.repeat(counts.bins, counts.counts)


# With 300 runs the bands come to the host as a list of bins, and with 25,001 as a table.
@pytest.mark.parametrize(("runs", "depth"), [(300, 128), (25_001, 12_000)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.slow
def test_the_tallies_of_recorded_curves_are_numpy_s(x64, runs, depth, dtype):
    steps, rng = 24, np.random.default_rng(runs)
    w0, target = rng.standard_normal((2, runs, 2)).astype(dtype)
    w0[::50] = target[::50]
    parts = ft.teachers.Omniscient(0.1), ft.students.SGD(ft.losses.squared)
    taught = ft.simulate(
        *parts, ft.rates.TwoPoint(0.07, 0.9, 0.45), w0, target, steps=steps, tol=0.05
    )
    fields = {name: np.asarray(getattr(taught, name)) for name in of_curves(np.ones((1, 1)))}
    assert np.all(np.bincount(fields["status"])[:3] > 20), "running, converged and diverged"
    summaries, tally = tallied(fields, target, np.arange(steps + 1), depth)

    for name, values in summaries.items():
        assert_array_equal(values, fields[name], strict=True)
    endings = fields["status"] * (steps + 1) + fields["steps_taken"]
    assert_array_equal(every_value(tally["endings"]), np.sort(endings))
    distance = fields["distance"].astype(float)
    last = np.sort(distance[:, -1]).view(np.int64) >> 41
    assert_array_equal(every_value(tally["final_distance"]), last)

    logs = np.log(distance[distance[:, 0] > 0], order="F")  # whose columns NumPy sums pairwise
    assert len(logs) < runs
    rounding = 32 * np.finfo(dtype).eps  # of a logarithm, which may be as large as 16
    for name, values in (("log_distance", logs), ("log_relative_distance", logs - logs[:, :1])):
        assert tally[name].runs == len(logs)
        assert_allclose(tally[name].mean, values.mean(axis=0), rtol=1e-13, atol=rounding)
        spread = np.sqrt(tally[name].squares / len(logs))
        assert_allclose(spread, values.std(axis=0), rtol=1e-13, atol=rounding)

    # Every run's ratio, at every step, lies in the bin that has its rank.
    step, place = np.divmod(every_value(tally["relative_distance"]), bins.BINS)
    assert_array_equal(step, np.arange(steps + 1).repeat(len(logs)))
    ranked = np.sort(logs - logs[:, :1], axis=0).T.ravel()
    assert np.all(np.log(bins.ratio_of(place, -0.5)) <= ranked + 2 * rounding)
    assert np.all(np.log(bins.ratio_of(place, 0.5)) >= ranked - 2 * rounding)


@pytest.mark.parametrize("steps", [7, 3000])
def test_streamed_bands_are_within_their_stated_error(steps):
    distance = np.exp(np.random.default_rng(0).normal(0, 5, (301, steps + 1)))
    kept = statistics.kept_steps([steps])
    _, tally = tallied(of_curves(distance), np.ones((301, 1)), kept, 80)
    exact = np.quantile(distance / distance[:, :1], SHARES, axis=0, method="inverted_cdf")
    assert kept[-1] == steps
    assert_allclose(statistics.variables(tally, kept)["relative_distance"], exact[:, kept], 0.011)


def test_steps_after_all_runs_have_stopped_repeat_the_last_totals():
    runs, steps, taken = 4000, 99, 30  # enough for a CPU to take the steps one at a time
    distance = np.exp(np.random.default_rng(0).normal(0, 2, (runs, steps + 1)))
    distance[:, taken:] = distance[:, [taken]]
    arguments = np.ones((runs, 1)), np.arange(steps + 1), runs
    stopped = of_curves(distance) | {"steps_taken": np.full(runs, taken, np.int32)}
    _, tally = tallied(stopped, *arguments)
    assert_allclose(tally["log_distance"].mean, np.log(distance).mean(axis=0), atol=1e-13)
    exact = np.quantile(distance / distance[:, :1], SHARES, axis=0, method="inverted_cdf")
    assert_allclose(statistics.variables(tally, arguments[1])["relative_distance"], exact, 0.011)


def test_bins_that_are_counted_early_are_counted_once(monkeypatch):
    distance = np.exp(np.random.default_rng(0).normal(0, 5, (301, 8)))
    arguments = of_curves(distance), np.ones((301, 1)), np.arange(8), 80
    expected = tallied(*arguments)[1]
    monkeypatch.setattr(tallying, "_MOST_WAITING", 1000)
    np.testing.assert_equal(tallied(*arguments)[1], expected)


def test_a_run_that_lands_on_its_target_counts_as_one_rounding_short_of_it():
    distance = np.array([[2, 1, 0], [2, 0, 0], [4, 2, 1]], np.float32)
    target = np.array([[8, -16], [0, 0], [1, 1]], np.float32)
    _, tally = tallied(of_curves(distance), target, np.arange(3), 3)
    least = [2.0**-20, 2.0**-126]
    expected = np.log([[2, 1, least[0]], [2, least[1], least[1]], [4, 2, 1]]).mean(axis=0)
    assert_allclose(tally["log_distance"].mean, expected, rtol=1e-6)
    found = statistics.variables(tally, np.arange(3))
    assert_array_equal(found["relative_distance"][2], [1, 0.5, 0])
    assert found["final_distance_quantile"][2] == 0


def test_a_measure_s_large_mean_costs_no_digits_and_an_infinite_one_stays_infinite():
    measure = np.array([[1e6, 1e30, np.inf], [1e6 + 1, 3e30, 1], [1e6 + 2, 2e30, 1]], np.float32)
    fields = of_curves(np.ones((3, 3), np.float32)) | {"measures": {"objective": measure.T}}
    tallier = Tallier(np.arange(3), keeps_runs=False)
    tallier.add(fields, np.ones((3, 1), np.float32), range(3), seen=0)
    found = tallier.tally()["objective"]
    assert_allclose(found.mean, [1e6 + 1, 2e30, np.inf], rtol=1e-7)
    assert_allclose(found.squares[:2], [2, 2e60], rtol=1e-6)


def test_what_comes_to_the_host_is_far_smaller_than_the_curves(monkeypatch):
    fetched, really = [], jax.device_get

    def device_get(tree):
        fetched.extend(leaf.size for leaf in jax.tree.leaves(tree))
        return really(tree)

    monkeypatch.setattr(jax, "device_get", device_get)
    runs, steps = 2**19, 8
    distance = np.random.default_rng(0).uniform(1, 2, (runs, steps + 1)).astype(np.float32)
    fields = of_curves(distance) | {"distance": distance.T}
    tallier = Tallier(np.arange(steps + 1), keeps_runs=False)
    tallier.add(fields, np.ones((runs, 1), np.float32), range(runs), seen=0)
    assert tallier.tally()["final_distance"].counts.sum() == runs
    # A table for each step's band, and one for the last distances.
    assert (steps + 1) * bins.BINS + 2**19 < sum(fetched) < distance.size / 8
