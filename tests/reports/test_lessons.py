"""The pictures of one run."""

import io

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.reports.trajectory import plane_of

VECTORS = st.lists(st.integers(-2, 2), min_size=4, max_size=4).map(lambda v: np.array(v, float))


def drawn(plot, *arguments, **options):
    axes = Figure().subplots()
    plot(arguments[0], axes, *arguments[1:], **options)
    return axes


def test_the_path_and_the_examples_keep_their_lengths_and_angles(runs):
    run = runs[0]
    axes, steps = drawn(ft.reports.plot_trajectory, run), int(run.steps_taken)
    path, goal = axes.lines[0].get_xydata(), axes.lines[-1].get_xydata()[0]
    assert_allclose(goal, [np.linalg.norm(run.target), 0], atol=1e-6)
    assert_allclose(np.linalg.norm(path - goal, axis=1), run.distance[: steps + 1], atol=1e-5)
    assert [text.get_text() for text in axes.get_legend().texts][1] == "examples $x_t$"
    examples = np.asarray(axes.collections[-1].get_offsets())
    expected = np.asarray(run.x[:steps]) @ np.asarray(run.weights[: steps + 1]).T
    assert_allclose(examples @ path.T, expected, atol=1e-3)
    assert "projected" not in axes.get_xlabel()


@given(VECTORS, VECTORS, VECTORS)
def test_the_plane_holds_the_start_and_the_target_even_if_they_are_parallel(start, target, later):
    basis = plane_of(start, target, np.array([start, later]))
    assert_allclose(basis @ basis.T, np.eye(2), atol=1e-12)
    for point in (start, target):
        assert_allclose(point @ basis.T @ basis, point, atol=1e-12)


def test_a_path_that_leaves_the_plane_says_so(from_pool):
    assert "projected from $d = 3$" in drawn(ft.reports.plot_trajectory, from_pool).get_xlabel()


def test_a_diverging_path_does_not_set_the_scale(teach):
    run = teach(rates=ft.rates.Uniform(1.5, 2.0))[0]
    axes = drawn(ft.reports.plot_trajectory, run)
    axes.figure.draw_without_rendering()
    assert run.status == ft.Status.DIVERGED
    assert np.ptp(axes.get_xlim()) < 30 * run.initial_distance


def test_the_rates_end_with_the_run_and_lie_over_the_interval(runs):
    axes = drawn(ft.reports.plot_history, runs[0], "rate")
    rates, low, high = (line.get_ydata() for line in axes.lines)
    assert_array_equal(rates, runs.rate[0, : runs.steps_taken[0]])
    assert_allclose([low[0], high[0]], [0.1, 0.5])


@pytest.mark.slow
def test_a_known_schedule_scales_the_interval_and_an_oracle_has_none(teach):
    cosine = ft.rates.Cosine(12)
    rates = ft.rates.Schedule(cosine, ft.rates.Uniform(0.1, 0.5))
    run = teach(ft.teachers.Scheduled(ft.teachers.Minimax(0.1, 0.5), cosine), rates)[0]
    _, _, high = drawn(ft.reports.plot_history, run, "rate").lines
    t = high.get_xdata()
    assert_allclose(high.get_ydata(), 0.25 * (1 + np.cos(np.pi * t / 12)), rtol=1e-5)
    gain, best = drawn(ft.reports.plot_history, run, "gain").lines
    assert_allclose(gain.get_ydata(), best.get_ydata(), rtol=1e-3)
    oracle = teach(ft.teachers.Oracle(), rates)
    assert len(drawn(ft.reports.plot_history, oracle[0], "rate").lines) == 1
    for figure in (ft.reports.lesson_figure(oracle[0]), ft.reports.convergence_figure(oracle)):
        figure.savefig(io.BytesIO(), dpi=40)


def test_the_gain_curve_is_the_closed_form_and_passes_through_the_example(runs):
    axes = drawn(ft.reports.plot_gain, runs[0], step=1)
    best, curve, chosen = axes.lines
    distance = float(runs.distance[0, 1])
    assert_allclose(curve.get_ydata(), (curve.get_xdata() * distance) ** 2, rtol=1e-3, atol=1e-9)
    assert_allclose(chosen.get_xydata()[0], [(2 / 0.6) ** 0.5 / distance, 2 / 0.6], rtol=1e-3)
    assert best.get_ydata()[0] == pytest.approx(2 / 0.6)


@pytest.mark.slow
def test_the_curve_of_a_stalled_run_shows_that_no_example_helps():
    parts = ft.teachers.Minimax(0.1, 0.5), ft.students.SGD(ft.losses.hinge), ft.rates.Constant(0.5)
    run = ft.simulate(*parts, [0.2, 0.5], [1.0, 0.0], steps=3, record="full")
    axes = drawn(ft.reports.plot_gain, run, step=int(run.steps_taken))
    assert run.status == ft.Status.STALLED
    gain = axes.lines[1].get_ydata()
    assert np.nanmin(gain) < 0 == np.nanmax(gain)


def test_a_run_that_lost_its_parts_takes_the_student(runs):
    run = jax.tree.map(lambda field: field[0], runs)
    with pytest.raises(ValueError, match="pass student="):
        drawn(ft.reports.plot_gain, run)
    axes = drawn(ft.reports.plot_gain, run, student=ft.students.SGD(ft.losses.squared))
    assert axes.lines[-1].get_ydata() == pytest.approx(2 / 0.6, rel=1e-4)


def test_each_row_is_drawn_at_its_step_in_the_colour_of_its_label(from_pool, rows):
    shown = [(t, row) for t, batch in enumerate(from_pool.row.tolist()) for row in batch]
    axes = drawn(ft.reports.plot_rows, from_pool)
    for line, label in zip(axes.lines, (-1, 1), strict=True):
        assert [*map(tuple, line.get_xydata())] == [p for p in shown if rows[1][p[1]] == label]
    firsts = list(dict.fromkeys(row for _, row in shown))
    assert f"{len(firsts)} of 9 shown" in axes.get_ylabel()
    lines = drawn(ft.reports.plot_rows, from_pool, "first_shown").lines
    points = sorted(tuple(point) for line in lines for point in line.get_xydata())
    assert points == sorted((t, firsts.index(row) + 1) for t, row in shown)


@pytest.mark.slow
def test_every_kind_of_run_has_a_whole_figure(teach, ends, classrooms, from_pool):
    there = teach(w0=np.tile(ends[1], (40, 1)))[0]
    for run, width in ((there, None), (classrooms[0], None), (from_pool, "one-column")):
        figure = ft.reports.lesson_figure(run, width=width)
        figure.savefig(io.BytesIO(), dpi=40)
        assert ("rows of the pool" in figure.caption) == (run is from_pool)


def test_a_picture_that_cannot_be_made_says_why(runs, classrooms):
    brief = ft.Runs(**_ending(runs[0]))
    for plot, run, options, cause in (
        ("plot_trajectory", runs, {}, r"one run, not 40; pick one, as in runs\[0\]"),
        ("plot_trajectory", brief, {}, 'record="full"'),
        ("plot_trajectory", runs.to_xarray(), {}, "not a Dataset"),
        ("plot_history", runs[0], {"variable": "gama"}, "did you mean 'gamma'"),
        ("plot_gain", runs[0], {"step": 12}, "step"),
        ("plot_gain", classrooms[0], {}, "for one student"),
        ("plot_rows", runs[0], {}, "needs a pool"),
        ("plot_convergence", brief, {}, 'record="distance"'),
    ):
        with pytest.raises(ValueError, match=cause):
            drawn(getattr(ft.reports, plot), run, **options)


def _ending(run):
    names = "status final_distance initial_distance steps_to_tol steps_taken labels"
    return {name: getattr(run, name) for name in names.split()}
