import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import minimize
from scipy.special import rel_entr

from fuzzy_teach_jax.geometry import Ball, Box, Entropy, Euclidean, Geometry, L1Ball, PNorm, Simplex

DIM = 4
SCALES = np.array([1.0, 2, 5, 9])


class Stretched(Geometry):
    """A user's geometry."""

    sigma = 1.0

    def potential(self, w):
        return jnp.sum(SCALES * w**2) / 2

    def conjugate(self, theta):
        return jnp.sum(theta**2 / SCALES) / 2


def within(p, radius):
    return {"constraints": {"type": "ineq", "fun": lambda w: radius**p - np.sum(np.abs(w) ** p)}}


def half_square(p):
    return lambda w: np.linalg.norm(w, p) ** 2 / 2


SIGNS = np.array(np.meshgrid(*[[-1.0, 1.0]] * DIM)).reshape(DIM, -1).T
ON_SIMPLEX = {"bounds": [(0, 1)] * DIM, "constraints": {"type": "eq", "fun": lambda w: w.sum() - 1}}
IN_L1_BALL = {"constraints": {"type": "ineq", "fun": lambda w: 1.5 - SIGNS @ w}}
# Each geometry, with its potential and its set as SciPy takes them.
CASES = {
    "ball": (Euclidean(1.5), half_square(2), within(2, 1.5)),
    "box": (Euclidean(domain=Box(0.2, 1)), half_square(2), {"bounds": [(0.2, 1)] * DIM}),
    "l1": (Euclidean(domain=L1Ball(1.5)), half_square(2), IN_L1_BALL),
    "simplex": (Euclidean(domain=Simplex()), half_square(2), ON_SIMPLEX),
    "entropy": (Entropy(), lambda w: rel_entr(w, 1 / DIM).sum(), ON_SIMPLEX),
    "p=1.3": (PNorm(1.3, 1.5), half_square(1.3), within(1.3, 1.5)),
    "p=2": (PNorm(2, 1.5), half_square(2), within(2, 1.5)),
    "own": (Stretched(domain=Ball(1.5)), lambda w: SCALES @ w**2 / 2, within(2, 1.5)),
}
each_case = pytest.mark.parametrize("name", CASES)
duals = arrays(float, (3, DIM), elements=st.floats(-4, 4).map(lambda a: round(a, 6)))


@jax.jit
def look(geometry, thetas, rate):
    """Everything that the tests need, in one compilation for each kind of geometry."""
    zero, gradient = jnp.zeros(DIM), thetas[2]
    (u, v, _), (_, theta, _) = jax.vmap(geometry.step, (0, None))(thetas, zero)
    w, after = geometry.step(theta, -rate * gradient)
    free = geometry.from_dual(thetas[0])
    pairs = jnp.stack([u, u, w]), jnp.stack([v, w, v])
    return {
        "points": (u, v, w),
        "duals": (theta, after),
        "gradient at w": geometry.to_dual(w),
        "divergences": jax.vmap(geometry.divergence)(*pairs),
        "distance": geometry.norm(u - v),
        "slope": geometry.dual_norm(gradient),
        "projected": geometry.project(free),
        "solved": geometry.argmin(thetas[0], v),
        "back": jax.grad(geometry.potential)(free),
        "fenchel": geometry.potential(free) + geometry.conjugate(thetas[0]) - free @ thetas[0],
        "extreme": geometry.domain.extreme(gradient),
    }


def seen(name, thetas, rate=1.0):
    return jax.tree.map(np.asarray, look(CASES[name][0], thetas, rate))


@each_case
@given(thetas=duals, rate=st.floats(0.01, 3))
@pytest.mark.slow("own")
def test_the_identities_and_inequalities_behind_the_regret_bound(x64, name, thetas, rate):
    at, sigma = seen(name, thetas, rate), CASES[name][0].sigma
    (u, v, w), (theta, after), (uv, uw, wv) = at["points"], at["duals"], at["divergences"]
    assert (theta - after) @ (w - u) == pytest.approx(uv - uw - wv, abs=1e-10)
    assert uv >= sigma / 2 * at["distance"] ** 2 - 1e-10
    assert rate * thetas[2] @ (v - u) <= uv - uw + (rate * at["slope"]) ** 2 / (2 * sigma) + 1e-10
    np.testing.assert_allclose(after, at["gradient at w"], atol=1e-10)
    np.testing.assert_allclose(at["back"], thetas[0], atol=1e-10)
    assert at["fenchel"] == pytest.approx(0, abs=1e-10)
    np.testing.assert_allclose(at["projected"], u, atol=1e-10)
    np.testing.assert_allclose(at["solved"], u, atol=1e-10)


@each_case
def test_projections_extreme_points_and_b_squared_match_scipy(x64, name):
    geometry, potential, allowed = CASES[name]

    def least(objective):
        options = {"ftol": 1e-14, "maxiter": 500}
        start = np.full(DIM, 1 / DIM)
        return minimize(objective, start, method="SLSQP", jac="3-point", options=options, **allowed)

    for thetas in np.random.default_rng(0).standard_normal((6, 3, DIM)) * [[2], [1], [1]]:
        at = seen(name, thetas)
        expected = least(lambda w, theta=thetas[0]: potential(w) - theta @ w).x
        np.testing.assert_allclose(at["projected"], expected, atol=1e-5)
        highest = -least(lambda w, v=thetas[2]: -v @ w).fun
        assert at["extreme"] @ thetas[2] == pytest.approx(highest, abs=1e-6)
        geometry.require_inside("w", np.stack(at["points"]))
    if name != "own":
        tops = [potential(seen(name, np.tile(v, (3, 1)))["extreme"]) for v in SIGNS]
        assert geometry.b_squared(DIM) == pytest.approx(max(tops) - least(potential).fun, abs=1e-8)


@pytest.mark.parametrize(
    ("domain", "w", "expected"),
    [
        (Simplex(), [1.37e8, 1.6e8, 0], [0, 1, 0]),
        (Simplex(), [0, 0.5, 1], [0, 0.25, 0.75]),
        (Simplex(), [-3e38, 3e38, 3e38], [0, 0.5, 0.5]),
        (L1Ball(2), [1.37e8, -1.6e8, 0], [0, -2, 0]),
        (L1Ball(2), [0, 0, 0], [0, 0, 0]),
        (Ball(1), [3e30, 4e30, 0], [0.6, 0.8, 0]),
        (Ball(1e-30), [3e-25, 4e-25, 0], [6e-31, 8e-31, 0]),
    ],
)
def test_projections_that_other_libraries_got_wrong(domain, w, expected):
    projected = jax.jit(Euclidean.project)(Euclidean(domain=domain), np.float32(w))
    np.testing.assert_allclose(projected, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("geometry", "p", "q"),
    [(Euclidean(), 2, 2), (Entropy(), 1, np.inf), (PNorm(1.05), 1.05, 21)],
)
def test_norms_work_at_every_scale_with_finite_gradients(geometry, p, q):
    def lengths(w):
        return jnp.stack([geometry.norm(w), geometry.dual_norm(w)])

    def stepped(theta):
        return geometry.step(theta, theta)[0]

    measure = jax.jit(lambda w: (lengths(w), jax.jacrev(lengths)(w), jax.jacrev(stepped)(w)))
    w = np.array([3.0, -4, 0])
    for scale in (0, 1e-30, 1, 1e30):
        found, *slopes = measure(np.float32(scale * w))
        expected = [scale * np.linalg.norm(w, order) for order in (p, q)]
        np.testing.assert_allclose(found, expected, rtol=2e-6)
        assert scale not in (0, 1) or all(np.isfinite(slope).all() for slope in slopes)


def test_a_weight_that_rounds_to_zero_comes_back():
    step, move = jax.jit(Entropy().step), np.float32([-500, 0])
    w, theta = step(np.float32([0, 0]), move)
    assert w[0] == 0
    np.testing.assert_allclose(step(theta, -move)[0], [0.5, 0.5], rtol=1e-4)


def test_only_the_simplex_ignores_a_constant_and_the_centre_keeps_its_precision(x64):
    v = np.float32([1, 2, 6])
    np.testing.assert_array_equal(Entropy().tangent(v), [-2, -1, 3])
    np.testing.assert_array_equal(PNorm(1.5).tangent(v), v)
    centre = jax.jit(lambda: Euclidean(domain=Simplex()).centre(2, np.float32))()
    assert (centre.dtype, centre.tolist()) == (np.float32, [0.5, 0.5])


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        *[(lambda p=p: PNorm(p), r"p must be in \(1, 2\]") for p in (1, 2.5, 0, -1, np.inf)],
        (lambda: PNorm(np.nan), "p is NaN"),
        (lambda: Euclidean(0), "radius must be positive"),
        (lambda: Euclidean(1, domain=Box()), "not both"),
        (lambda: Euclidean(domain="box"), "ft.geometry.Domain"),
        (lambda: Box(1, 1), "must be below"),
        (lambda: Stretched().b_squared(2), "must state b_squared"),
        (lambda: Euclidean(1).require_inside("w0", [[0, 0], [3, 4]]), "w0 is outside.*norm is 5"),
        (lambda: PNorm(1.5, 1).require_inside("w0", [0.7, 0.7]), "ℓ1.5 norm"),
        (lambda: Euclidean(domain=Box()).require_inside("w0", [0, -2]), "entry -2"),
        (lambda: Euclidean(domain=Simplex()).require_inside("w0", [2, -1]), "entry -1"),
        (lambda: Entropy().require_inside("w0", [0.5, 0.6]), "sums to 1.1"),
        (lambda: Entropy().require_inside("w0", [0, 1]), "above 0"),
        (lambda: Euclidean().require_inside("w0", [np.nan]), "NaN"),
    ],
)
def test_bad_input_is_named(attempt, cause):
    with pytest.raises(ValueError, match=cause):
        attempt()


def test_traced_numbers_and_points_pass_the_checks():
    def length(p, w):
        PNorm(p, 1.0).require_inside("w", w)
        return PNorm(p).norm(w)

    found = jax.jit(jax.vmap(length, (0, None)))(np.float32([1.5, 2]), np.float32([3, 4]))
    np.testing.assert_allclose(found, [np.linalg.norm([3, 4], 1.5), 5], rtol=1e-6)
