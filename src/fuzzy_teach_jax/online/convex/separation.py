"""A problem on which some ERM fails and regularised ERM learns.

It is due to Shalev-Shwartz, Shamir, Srebro and Sridharan (2010). The loss is ‖α ⊙ (w − c)‖₂ on the
unit ball, with α uniform on {0, 1}ᵈ, c = e₁/2 and d = 2ᵐ. The least risk is 0, at c.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, PRNGKeyArray

from ...core import checks
from ...core.checks import Scalar
from ...core.vectors import Vector, norm
from ...engine.draws import Index, Stream, subkey
from ...geometry import Euclidean, Geometry
from . import erm, requests
from .minimising import StoppingRule
from .objectives import Stored
from .problems import random_words
from .results import Separation

MOST_EXAMPLES = 16


def separation_experiment(
    sample_size: int,
    *,
    runs: int,
    key: PRNGKeyArray | None = None,
    first_run: int = 0,
    dtype: Any = None,
) -> Separation:
    """Compare a bad empirical risk minimiser with the regularised one, on random samples.

    The problem is that of Shalev-Shwartz, Shamir, Srebro and Sridharan (2010). The loss is ‖α ⊙
    (w − c)‖₂ on the unit ball, with α uniform on {0, 1}ᵈ, c = e₁/2 and d = 2ᵐ. Some coordinate is
    usually 0 in every example, so some minimiser has a risk that does not fall with m.

    Args:
        sample_size: the number m of examples in each sample, at most 16.
        runs: the number of independent samples.
        key: the source of the draws; `jax.random.key(0)` if None. A draw depends only on the key,
            the run's index and the round.
        first_run: the index of the first run, for splitting one batch over several calls.
        dtype: float32 or float64; JAX's default float if None.

    Returns:
        The true risks of both minimisers in each run.
    """
    return Separation(**seeded_separation(sample_size, dtype).fields(runs, key, first_run))


def seeded_separation(sample_size: int, dtype: Any) -> requests.Seeded:
    """Check the arguments of `separation_experiment`, and return it ready to run."""
    count = checks.count("sample_size", sample_size, least=1)
    if count > MOST_EXAMPLES:
        raise ValueError(
            f"sample_size must be at most {MOST_EXAMPLES}, not {count}: the dimension is 2^{count}"
        )
    dim, dtype = 2**count, requests.precision(dtype)
    arguments = Euclidean(1.0), count, requests.accuracy(None, requests.PASSES, dtype)
    return requests.Seeded(_one_sample, arguments, dtype, count, dim, held=count * dim)


def _one_sample(
    run: Index, key: PRNGKeyArray, geometry: Geometry, count: int, accuracy: StoppingRule
) -> dict[str, Any]:
    dim, dtype = 2**count, accuracy.tol.dtype
    # Bit i of a coordinate's word is that coordinate of the i-th α.
    words = random_words(subkey(key, Stream.TEACHER, run), dim)
    alphas = (words[None] >> jnp.arange(count, dtype=jnp.uint32)[:, None]) & 1 == 1
    centre = jnp.zeros(dim, dtype)
    solved = erm.solve(geometry, Stored(_loss, alphas), jnp.ones((), dtype), centre, None, accuracy)

    unseen = ~jnp.any(alphas, axis=0) & (jnp.arange(dim) > 0)
    j = jnp.argmax(unseen)
    bad = _optimum(centre).at[j].add(jnp.where(unseen[j], 3**0.5 / 2, 0))
    share = jnp.mean(alphas[:, 0], dtype=dtype)
    closed_form = centre.at[0].set(jnp.minimum(0.5, share / solved["beta"]))
    return {
        "unseen": jnp.sum(unseen),
        "bad_risk": _risk(bad, j),
        "bad_empirical_risk": jnp.mean(jax.vmap(_loss, (None, 0))(bad, alphas)),
        "regularised_risk": _risk(solved["weights"], j),
        "closed_form_error": norm(solved["weights"] - closed_form),
        **{name: solved[name] for name in ("gap", "converged", "beta", "bound")},
    }


def _optimum(like: Vector) -> Vector:
    return jnp.zeros_like(like).at[0].set(0.5)


def _loss(w: Vector, alpha: Bool[Array, "d"]) -> Scalar:
    return norm(jnp.where(alpha, w - _optimum(w), 0))


def _risk(w: Vector, j: Index) -> Scalar:
    """Return the mean loss over α₁ and αⱼ, with every other entry of α at 1.

    That is the risk of w if its other entries are 0, and otherwise an upper bound.
    """
    first, other = np.array([[0, 0, 1, 1], [0, 1, 0, 1]], bool)
    alphas = jnp.ones((4, len(w)), bool).at[:, j].set(other).at[:, 0].set(first)
    return jnp.mean(jax.vmap(_loss, (None, 0))(w, alphas))
