import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

from fuzzy_teach_jax.claims import mistakes as claims
from fuzzy_teach_jax.online import (
    HadamardAdversary,
    L1Adversary,
    L2Adversary,
    Learner,
    LogarithmicAdversary,
    Perceptron,
    ProductAdversary,
    SeparatorError,
    Winnow,
    fit,
    play,
)
from fuzzy_teach_jax.online.adversaries.product import distinct_xors


def widest_l1_margin(x, y):
    """1/min ‖w‖₁ subject to y⟨w, x⟩ ≥ 1, with w = u − v."""
    signed = y[:, None] * x
    program = linprog(np.ones(2 * x.shape[1]), np.hstack([-signed, signed]), -np.ones(len(y)))
    return 1 / program.fun


class Contrary(Learner):
    """A user's random learner, with a state of its own."""

    def init(self, zeros, key):
        return {"last": jax.random.rademacher(key, (), zeros.dtype)}

    def score(self, state, x, key):
        return jax.random.normal(key, dtype=jnp.float32) - state["last"]

    def update(self, state, x, y, key):
        return {"last": y}


@pytest.mark.parametrize("precise", [False, True], ids=["float32", "float64"])
@pytest.mark.parametrize("learner", [Perceptron(), Winnow(0.25)], ids=["perceptron", "winnow"])
@pytest.mark.slow("float64", "winnow")
def test_the_headline_counts_hold_and_replay(learner, precise):
    with jax.enable_x64(precise):
        l1, l2 = play(learner, L1Adversary(256, 0.25)), play(learner, L2Adversary(256, 0.1))
        assert (l1.mistakes, l1.construction, l2.mistakes) == (30, "product", 100)
        assert fit(learner, l1.x, l1.y).mistakes == 30
    assert l1.separator.dtype == l2.separator.dtype == np.float64
    np.testing.assert_allclose(l2.y * (l2.x @ l2.separator), 0.1, rtol=1e-15)
    assert np.linalg.norm(l2.separator) == pytest.approx(1, rel=1e-15)


def test_rounding_does_not_decide_winnow_s_ties():
    # Against a learner that breaks each tie toward −1, both precisions get the same labels.
    for margin in (0.25, 0.1):
        single = play(Winnow(margin), L1Adversary(256, margin))
        with jax.enable_x64(True):
            double = play(Winnow(margin), L1Adversary(256, margin))
        np.testing.assert_array_equal(single.y, double.y)


@pytest.mark.parametrize("labels", ["opposite", "coin"])
@pytest.mark.parametrize(
    ("kind", "margin", "rounds"),
    [
        (HadamardAdversary, 0.25, 16),
        (HadamardAdversary, 0.1, 100),
        (LogarithmicAdversary, 1, 9),
        (ProductAdversary, 1, 9),
        (ProductAdversary, 0.5, 16),
        (ProductAdversary, 0.25, 30),
    ],
)
def test_an_independent_linear_program_finds_the_margin(kind, margin, rounds, labels):
    game = play(Contrary(), kind(300, margin, labels), runs=2)
    assert game.x.shape == (rounds, 300)
    assert np.abs(game.x).max() == 1
    assert labels == "coin" or game.mistakes.tolist() == [rounds] * 2
    for y, w, reported in zip(game.y, game.separator, game.margin, strict=True):
        assert np.abs(w).sum() <= 1 + 1e-12
        assert reported == pytest.approx(min(y * (game.x @ w)), rel=1e-12)
        assert margin - 1e-12 <= reported <= widest_l1_margin(game.x, y) + 1e-9


@pytest.mark.parametrize("k", [1, 2, 3, 4, 5, 6, 7, 9])
def test_every_labelling_of_a_phase_has_a_separator_at_the_proved_margin(k):
    adversary = ProductAdversary(4096, 1 / math.sqrt(3 * k - 2))
    x = adversary.instances()
    assert len(x) == k * (13 - distinct_xors(6)[k - 1].bit_length())
    # Up to a common sign. For k = 7 many of them need the linear program.
    phases = np.array([(1, *signs) for signs in itertools.product([-1.0, 1], repeat=k - 1)])
    y = np.hstack([np.roll(phases, phase, axis=0) * (-1) ** phase for phase in range(len(x) // k)])
    w = adversary.separators(y)
    assert np.abs(w).sum(axis=1).max() <= 1 + 1e-12
    assert np.min(y * (w @ x.T)) >= adversary.margin - 1e-12


def test_the_greedy_numbers_have_distinct_xors():
    s = distinct_xors(12)
    assert s[:9] == (0, 1, 2, 4, 8, 15, 16, 32, 51)
    assert len({a ^ b for a, b in itertools.combinations(s, 2)}) == math.comb(len(s), 2)


@given(dim=st.integers(1, 2**48), margin=st.floats(1e-6, 1))
def test_the_strongest_count_is_monotone_and_between_the_known_bounds(dim, margin):
    forced = L1Adversary(dim, margin).forced
    assert max(math.log2(dim), min(dim / 2, 1 / margin**2 - 1)) <= forced
    assert forced <= min(dim, 2 * math.log(2 * dim) / margin**2)
    assert L1Adversary(dim // 2 + 1, margin).forced <= forced <= L1Adversary(dim, margin / 2).forced


@given(bits=st.integers(1, 48), inverse=st.floats(1, 30))
def test_the_count_that_the_manual_states_for_large_dimensions(bits, inverse):
    k = (math.floor(inverse**2) + 2) // 3
    forced = ProductAdversary(2**bits, 1 / inverse).forced
    assert forced >= k * (bits - 3 * math.log2(k))


@pytest.mark.parametrize(
    ("dim", "margin", "name", "forced"),
    [(1, 0.1, "hadamard", 1), (256, 1, "logarithmic", 9), (100, 1e-200, "hadamard", 64)],
)
def test_the_strongest_says_which_it_is(dim, margin, name, forced):
    adversary = L1Adversary(dim, margin)
    assert (adversary.construction, adversary.forced) == (name, forced)
    assert play(Perceptron(), adversary).mistakes == forced


def test_the_floor_forgives_rounding_and_nothing_more():
    for k in range(1, 2000):
        assert L2Adversary(k, 1 / math.sqrt(k)).forced == L2Adversary(k, k**-0.5).forced == k
        assert Perceptron().mistake_bound(k, k**-0.5) >= k
    assert L2Adversary(100, jnp.float32(0.1)).forced == 100
    assert L2Adversary(100, 0.1 + 1e-13).forced == 99


def test_coins_are_fair_and_depend_on_the_key_the_run_and_the_round_alone():
    adversary = L2Adversary(300, 0.1, labels="coin")
    game = play(Contrary(), adversary, runs=200)
    assert game.forced == 50
    assert abs(game.mistakes.mean() - 50) < 4 * 5 / math.sqrt(200)
    assert 4 < game.mistakes.std() < 6
    part = play(Contrary(), adversary, runs=2, first_run=198)
    np.testing.assert_array_equal(part.mistakes, game.mistakes[198:])
    np.testing.assert_array_equal(
        play(Perceptron(), L2Adversary(256, 0.25, "coin")).y, game.y[0, :16]
    )
    assert (play(Contrary(), adversary, runs=2, key=jax.random.key(1)).y != game.y[:2]).any()


def test_a_game_states_the_bound_only_in_the_learner_s_norm():
    assert math.isnan(play(Winnow(0.25), L2Adversary(256, 0.25)).bound)
    assert math.isnan(play(Perceptron(), L1Adversary(256, 0.25)).bound)
    assert str(play(Winnow(0.25), HadamardAdversary(256, 0.25))).splitlines() == [
        "1 run(s) of 16 round(s) in d = 256: hadamard construction, opposite labels",
        "mistakes: 16; forced: 16; the learner's bound: 199.626",
        "checked: a separator with ‖w‖₁ ≤ 1 has margin 0.25",
    ]


@pytest.mark.parametrize("kind", [L2Adversary, HadamardAdversary])
@pytest.mark.parametrize(
    ("instances", "separators", "message"),
    [
        (1 + 1e-9, 1, "an instance has norm"),
        (1, 1 + 1e-9, "separator has norm"),
        (1, 1 - 1e-9, "separator has margin"),
        (1, -1, "separator has margin -"),
        (1, np.nan, "separator has norm nan"),
    ],
)
def test_a_faulty_proof_is_caught(kind, instances, separators, message):
    class Faulty(kind):
        def instances(self):
            return instances * super().instances()

        def separators(self, y):
            return separators * super().separators(y)

    with pytest.raises(SeparatorError, match=message):
        play(Perceptron(), Faulty(256, 1))  # where both meet every limit exactly


class Lost(Perceptron):
    def score(self, w, x, key):
        return jnp.nan


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: L1Adversary(8, 0), "margin must be positive"),
        (lambda: L2Adversary(8, 1.01), r"margin must lie in \(0, 1\]"),
        (lambda: L1Adversary(8, np.nan), "margin is NaN"),
        (lambda: L1Adversary(0, 0.5), "dim must be at least 1"),
        (lambda: L1Adversary(2.5, 0.5), "dim must be a whole number"),
        (lambda: L1Adversary(8, 0.5, "coins"), "did you mean 'coin'"),
        (lambda: L2Adversary(99, 0.1), "dim = 99 is too small for margin = 0.1.* dim ≥ 100"),
        (lambda: L2Adversary(99, 1e-200), "too small for margin"),
        (lambda: HadamardAdversary(127, 0.1), "too small for margin = 0.1.* dim ≥ 128"),
        (lambda: play(Perceptron(), L1Adversary(2**40, 0.1)), "too many to play"),
        (lambda: play(Perceptron(), L1Adversary(256, 0.1), runs=10**9), "GB of memory"),
        (lambda: play(Perceptron(), L1Adversary), "instance of ft.online.Adversary"),
        (lambda: play(Lost(), L1Adversary(2, 1)), "score is NaN"),
        (lambda: jax.jit(lambda m: play(Winnow(m), L1Adversary(2, 1)))(0.5), "cannot be traced"),
        (lambda: jax.jit(lambda: play(Perceptron(), L1Adversary(2, 1)))(), "cannot be traced"),
    ],
)
def test_bad_input_is_refused_by_name(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_claims_hold(x64):
    found = [claim for experiment in claims.EXPERIMENTS for claim in experiment()]
    assert {claim.verdict for claim in found} == {"holds"}
