import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import linprog, minimize
from scipy.special import rel_entr, softmax

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.geometry import Box, Entropy, Euclidean, PNorm
from fuzzy_teach_jax.online import (
    PROBLEMS,
    OnRows,
    erm_experiment,
    mirror_descent,
    regret_experiment,
    regularised_erm,
    separation_experiment,
)

ROUNDS, DIM = 40, 4
KINDS = ("absolute", "hinge", "logistic", "linear")
GEOMETRIES = {"box": Euclidean(domain=Box(-1, 2)), "entropy": Entropy(), "p": PNorm(1.5, 2)}


def any_loss(kind, prediction, label):
    """The kind is a number, so that all the losses share a compilation."""
    known = [getattr(ft.losses, name)(prediction, label) for name in KINDS[:3]]
    return jnp.select([kind == k for k in range(4)], [*known, label * prediction], -(prediction**2))


def loss(kind):
    return OnRows(jax.tree_util.Partial(any_loss, (*KINDS, "concave").index(kind)))


def rows(seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((ROUNDS, DIM))
    return x, np.sign(x[:, 0] + rng.standard_normal(ROUNDS))


def descend(name, kind, data, **options):
    return mirror_descent(GEOMETRIES[name], loss(kind), data, record="full", **options)


@pytest.mark.parametrize("name", GEOMETRIES)
@given(seed=st.integers(0, 10**6), kind=st.sampled_from(KINDS), scale=st.floats(0.01, 3))
@pytest.mark.slow(but=["box"])
def test_the_regret_is_within_its_bound(x64, name, seed, kind, scale):
    (x, y), geometry = rows(seed), GEOMETRIES[name]
    run = descend(name, kind, (scale * x, y))
    bound = run.lipschitz * np.sqrt(2 * geometry.b_squared(DIM) / (geometry.sigma * ROUNDS))
    assert run.bound == pytest.approx(bound)
    assert run.regret + run.gap <= bound
    assert run.regret == pytest.approx(run.losses.mean() - run.best_loss)


@pytest.mark.slow
def test_entropic_descent_is_exponential_weights_and_new_numbers_compile_nothing(x64, compilations):
    x, y = rows(0)
    run = descend("entropy", "linear", (x, y))
    totals = np.cumsum(y[:, None] * x, axis=0)
    rate = np.sqrt(2 * np.log(DIM) / ROUNDS) / np.abs(x).max()
    np.testing.assert_allclose(run.weights[1:], softmax(-rate * totals[:-1], axis=1))
    assert run.best_loss == pytest.approx(totals[-1].min() / ROUNDS)
    assert f"average regret {run.regret:.4g}, bound {run.bound:.4g}" in str(run)

    descend("p", "linear", (x, y))
    compilations.clear()
    mirror_descent(PNorm(2, 7), loss("hinge"), rows(1), record="full", tol=1e-3, passes=9)
    assert not compilations


@pytest.mark.parametrize("name", ["entropy", "p"])
@pytest.mark.slow
def test_the_two_forms_agree(x64, name):
    solved, stepped = (descend(name, "logistic", rows(2), form=f) for f in ("argmin", "two-step"))
    np.testing.assert_allclose(solved.weights, stepped.weights, atol=1e-11)
    assert solved.step_gap < 1e-11


@pytest.mark.slow
def test_another_start_has_its_own_bound(x64):
    x, start = np.tile([-1.0, 1, 1, 1], (ROUNDS, 1)), np.array([1e-12, 0.2, 0.3, 0.5])
    run = mirror_descent(Entropy(), jnp.dot, x, lipschitz=1, start=start)
    assert run.bound == pytest.approx(np.sqrt(2 * np.log(1e12) / ROUNDS))
    assert np.sqrt(2 * np.log(DIM) / ROUNDS) < run.regret <= run.bound
    with pytest.raises(ValueError, match=r"lipschitz is 0\.5, but a gradient has the dual norm 1 "):
        mirror_descent(Entropy(), jnp.dot, x, lipschitz=0.5, start=start)


def epigraph(kind, x, y):
    """A and b such that each loss is the least t ≥ 0 with A·(w, t) ≤ b."""
    slack = -np.eye(ROUNDS)
    if kind == "hinge":
        return np.c_[-y[:, None] * x, slack], -np.ones(ROUNDS)
    return np.block([[x, slack], [-x, slack]]), np.r_[y, -y]


@pytest.mark.parametrize("kind", ["absolute", "hinge"])
@pytest.mark.parametrize("name", ["box", "entropy"])
@pytest.mark.slow("entropy")
def test_the_best_fixed_point_matches_a_linear_program(x64, name, kind):
    data, mean = rows(3), np.r_[np.zeros(DIM), np.full(ROUNDS, 1 / ROUNDS)]
    simplex = {"A_eq": [mean == 0], "b_eq": [1]}
    box = {"bounds": [(-1, 2)] * DIM + [(0, None)] * ROUNDS}
    least = linprog(mean, *epigraph(kind, *data), **(box if name == "box" else simplex)).fun
    run, hasty = descend(name, kind, data), descend(name, kind, data, passes=2)
    assert run.converged
    assert run.best_loss == pytest.approx(least, abs=1e-8)
    assert "NOT SOLVED" in str(hasty)
    assert hasty.best_loss - hasty.gap <= least < hasty.best_loss


@pytest.mark.parametrize("kind", ["absolute", "hinge", "logistic"])
@pytest.mark.parametrize("name", ["entropy", "p"])
@pytest.mark.slow(but=["entropy-logistic"])
def test_regularised_erm_matches_scipy(x64, name, kind):
    (x, y), geometry = rows(4), GEOMETRIES[name]
    run = regularised_erm(geometry, loss(kind), (x, y), lipschitz=5)
    beta = 5 * np.sqrt(2 / (geometry.sigma * geometry.b_squared(DIM) * ROUNDS))
    a, b = epigraph(kind, x, y)

    def objective(z):
        w, t = z[:DIM], z[DIM:]
        f = rel_entr(w, 1 / DIM).sum() if name == "entropy" else np.linalg.norm(w, 1.5) ** 2 / 2
        return np.mean(np.logaddexp(0, -y * (x @ w)) if kind == "logistic" else t) + beta * f

    inside = {
        "entropy": {"type": "eq", "fun": lambda z: z[:DIM].sum() - 1},
        "p": {"type": "ineq", "fun": lambda z: 2 - np.linalg.norm(z[:DIM], 1.5)},
    }
    expected = minimize(
        objective,
        np.r_[np.full(DIM, 1 / DIM), np.full(ROUNDS, 5)],
        method="SLSQP",
        bounds=[(0 if name == "entropy" else None, None)] * DIM + [(0, None)] * ROUNDS,
        constraints=[
            inside[name],
            {"type": "ineq", "fun": lambda z: b - a @ z, "jac": lambda z: -a},
        ],
        options={"ftol": 1e-14, "maxiter": 500},
    )
    assert run.converged
    assert (run.beta, run.bound) == pytest.approx((beta, 2 * beta * geometry.b_squared(DIM)))
    assert run.objective == pytest.approx(expected.fun, abs=1e-8)
    np.testing.assert_allclose(run.weights, expected.x[:DIM], atol=1e-4)


class Stretched(ft.geometry.Geometry):
    scales: jax.Array
    sigma = 1.0

    def potential(self, w):
        return jnp.sum(self.scales * w**2) / 2

    def conjugate(self, theta):
        return jnp.sum(theta**2 / self.scales) / 2

    def b_squared(self, dim):
        return np.inf


@pytest.mark.slow
def test_a_user_s_geometry_gives_ridge_regression_on_a_large_batch_under_jit(x64):
    rng, scales = np.random.default_rng(5), np.array([1.0, 2, 5, 9])
    x = rng.standard_normal((2, 9001, DIM))  # rows share their cuts, and the last has no partner
    y = x.sum(axis=-1) + rng.standard_normal((2, 9001))
    parts = Stretched(scales), OnRows(ft.losses.squared)
    runs = jax.jit(lambda *data: regularised_erm(*parts, data, beta=0.1, batched=True))(x, y)
    for a, b, found in zip(x, y, runs.weights, strict=True):
        ridge = np.linalg.solve(a.T @ a / len(a) + 0.1 * np.diag(scales), a.T @ b / len(a))
        np.testing.assert_allclose(found, ridge, atol=1e-4)
    assert runs.converged.all()


@pytest.mark.slow
def test_coins_come_near_the_bound_and_a_run_depends_only_on_its_index(x64):
    def play(**options):
        return regret_experiment(Euclidean(2), "coins", 16, 200, dtype="float32", **options)

    runs, later = play(runs=32), play(runs=30, first_run=2)
    assert runs.regret.dtype == np.float32
    assert runs.converged.all()
    assert 0.9 * runs.bound[0] < runs.regret.mean() < runs.regret.max() <= runs.bound[0] + 1e-7
    np.testing.assert_array_equal(later.regret, runs.regret[2:])
    assert not np.array_equal(play(runs=32, key=jax.random.key(1)).regret, runs.regret)


@pytest.mark.slow
def test_a_million_entropic_rounds_stay_right_in_float32():
    run = regret_experiment(Entropy(), "biased_coins", 2, 10**6, runs=1)
    assert (run.weights, run.losses, run.final.dtype) == (None, None, np.float32)
    np.testing.assert_array_equal(run.final, [[1, 0]])
    # The worse expert's weight falls as 1/(1 + exp(0.4ηt)), which costs ln 2/η in all.
    assert run.regret == pytest.approx(np.log(2) / run.rate / 10**6, rel=0.15)
    assert run.converged.all()


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_problem_s_risk_and_lipschitz_bound_are_those_of_its_draws(name):
    problem, geometry = PROBLEMS[name], Euclidean(2)
    centre, w = np.zeros(DIM, np.float32), np.float32([-1.5, 0.2, 0, 1])
    best = np.float32([3, 1, -1, -3] / np.sqrt(5) if name == "biased_coins" else [1, 0, 0, 0])

    def measure(words):
        datum = problem.draw(geometry, centre, jax.random.wrap_key_data(words), 0)
        value, gradient = jax.value_and_grad(problem.loss)(w, datum)
        risks = [problem.excess_risk(geometry, centre, point) for point in (w, best)]
        return value - problem.loss(best, datum), geometry.dual_norm(gradient), *risks

    words = np.random.default_rng(6).integers(2**32, size=(10**5, 2), dtype=np.uint32)
    excess, slopes, risk, least = map(np.asarray, jax.jit(jax.vmap(measure))(words))
    assert excess.mean() == pytest.approx(risk[0], abs=4 * float(stats.sem(excess)))
    assert least[0] == pytest.approx(0, abs=1e-6)
    assert slopes.max() <= problem.lipschitz(geometry, centre)


def test_the_sequences_without_a_risk_are_as_described():
    def draw(words, t):
        parts = PNorm(1.5, 1), np.zeros(8, np.float32), jax.random.wrap_key_data(words), t
        return [ft.online.SEQUENCES[name].draw(*parts) for name in ("alternating", "hinge")]

    words = np.random.default_rng(8).integers(2**32, size=(4000, 2), dtype=np.uint32)
    turns, (x, y) = jax.tree.map(np.asarray, jax.jit(jax.vmap(draw))(words, np.arange(4000)))
    np.testing.assert_array_equal(turns[:3], np.outer([1, -1, 1], np.eye(8)[0]))
    np.testing.assert_allclose(np.linalg.norm(x, 3, axis=1), 1, rtol=1e-6)
    assert stats.binomtest(np.count_nonzero(y * x[:, 0] < 0), 4000, 0.1).pvalue > 1e-3


@pytest.mark.slow
def test_the_excess_risk_is_below_its_bound_with_student_s_interval():
    runs = erm_experiment(Euclidean(1), "absolute", DIM, 400, runs=32)
    expected = stats.ttest_1samp(runs.excess_risk.astype(float), 0).confidence_interval(0.9)
    assert runs.interval(0.9) == pytest.approx(expected)
    assert runs.converged.all()
    assert runs.interval()[1] < runs.bound[0] == pytest.approx(0.1)
    assert f"to {runs.interval()[1]:.3g}), bound 0.1\nsolved in all 32 runs" in str(runs)


@pytest.mark.slow
def test_a_bad_erm_fails_where_regularised_erm_learns():
    size, runs = 6, separation_experiment(6, runs=1024)
    chance = 1 - (1 - 2.0**-size) ** (2**size - 1)
    assert stats.binomtest(np.count_nonzero(runs.unseen), 1024, chance).pvalue > 1e-3
    np.testing.assert_allclose(runs.bad_risk, (runs.unseen > 0) * 3**0.5 / 4, rtol=1e-6)
    assert not runs.bad_empirical_risk.any()
    assert runs.converged.all()
    assert runs.closed_form_error.max() < 1e-6
    seen = np.arange(size + 1)
    risks = np.maximum(0.5 - seen / size / (2 / size**0.5), 0) / 2
    expected, error = stats.binom.pmf(seen, size, 0.5) @ risks, stats.sem(runs.regularised_risk)
    assert runs.regularised_risk.mean() == pytest.approx(expected, abs=4 * float(error))


def test_a_loss_that_is_not_convex_or_not_finite_is_refused(x64):
    with pytest.raises(ValueError, match="not convex"):
        descend("box", "concave", rows(7))
    with pytest.raises(ValueError, match="NaN or infinite at a point"):
        descend("box", "linear", (np.full((ROUNDS, DIM), 1e308), np.ones(ROUNDS)))


X, Y = rows(0)
HINGE, BALL = OnRows(ft.losses.hinge), Euclidean(1)


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: mirror_descent(BALL, HINGE, (X, Y), start=[1, 1, 0, 0]), "start is outside"),
        (lambda: mirror_descent(BALL, HINGE, (X, Y), start=[0, 0]), "w has 2 entries"),
        (lambda: mirror_descent(Euclidean(), HINGE, (X, Y)), "unbounded"),
        (lambda: regularised_erm(PNorm(1.5), HINGE, (X, Y)), "unbounded"),
        (lambda: mirror_descent(BALL, HINGE, (X, (Y + 1) / 2)), "labels −1 and"),
        (lambda: mirror_descent(BALL, HINGE, (X, Y[1:])), "must all lead with"),
        (lambda: mirror_descent(BALL, HINGE, (X[None], Y[None])), "batched=True"),
        (lambda: mirror_descent(BALL, HINGE, (X * np.nan, Y)), "NaN"),
        (lambda: mirror_descent(BALL, HINGE, (X, Y), rate=0), "rate must be positive"),
        (lambda: mirror_descent(BALL, HINGE, (X, Y), form="argmn"), "did you mean 'argmin'"),
        (lambda: mirror_descent(BALL, ft.losses.hinge, (X, Y), dim=DIM), "OnRows"),
        (lambda: mirror_descent(BALL, jnp.dot, X), "give dim"),
        (lambda: mirror_descent(BALL, jnp.dot, X, dim=DIM), "give lipschitz"),
        (lambda: regularised_erm(BALL, HINGE, (X, Y), beta=-1), "beta must be positive"),
        (lambda: regret_experiment("ball", "coins", 2, 9, runs=1), "ft.geometry.Geometry"),
        (lambda: regret_experiment(Entropy(), "coins", 1, 9, runs=1), "single point"),
        (lambda: regret_experiment(BALL, "coin", 2, 9, runs=1), "did you mean 'coins'"),
        (lambda: regret_experiment(BALL, "coins", 2, 0, runs=1), "rounds must be at least 1"),
        (lambda: regret_experiment(BALL, "coins", 2, 9, runs=1, dtype=int), "float32 or float64"),
        (lambda: regret_experiment(BALL, "coins", 1e6, 1e9, runs=1, record="full"), "memory"),
        (lambda: erm_experiment(BALL, "alternating", 2, 9, runs=1), "unknown problem"),
        (lambda: separation_experiment(17, runs=1), "at most 16"),
    ],
)
def test_bad_input_is_named(attempt, cause):
    with pytest.raises(ValueError, match=cause):
        attempt()


@pytest.mark.slow
def test_slopes_that_underflow_are_not_taken_for_a_broken_loss():
    x, y = ft.data.bundled("breast_cancer")
    loss = ft.online.OnRows(ft.losses.logistic)
    run = mirror_descent(ft.geometry.Euclidean(radius=1), loss, (x.astype(np.float32), y))
    at_best = np.logaddexp(0, -y * (x @ np.asarray(run.best, float))).mean()
    assert run.best_loss == pytest.approx(at_best, rel=1e-4)
    assert at_best < np.log(2)
