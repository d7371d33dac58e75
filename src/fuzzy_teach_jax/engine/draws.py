"""Random draws that depend only on the key, the stream, the run, the step and a student's seat."""

from enum import IntEnum
from functools import partial
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Integer, PRNGKeyArray, UInt32

from ..core.fusion import computed_once

Word = UInt32[Array, ""]
Index = Integer[ArrayLike, ""]

# Keeps the streams apart from the keys that `split` and `fold_in` derive, whose first word is 0.
_STREAM_MARK = 0x7EAC4E12
MOST_SEATS = 2**24
"""A seat in a classroom shares a word with the stream. Seat 0 draws as a lone student does."""

# The two polynomials of M. Giles, "Approximating the erfinv function" (2011), highest power first.
_INVERSE_ERF = np.array(
    [
        (2.81022636e-08, -0.000200214257),
        (3.43273939e-07, 0.000100950558),
        (-3.5233877e-06, 0.00134934322),
        (-4.39150654e-06, -0.00367342844),
        (0.00021858087, 0.00573950773),
        (-0.00125372503, -0.0076224613),
        (-0.00417768164, 0.00943887047),
        (0.246640727, 1.00167406),
        (1.50140941, 2.83297682),
    ],
    np.float32,
)


class Stream(IntEnum):
    RATES = 0
    TEACHER = 1
    STARTS = 2
    TARGETS = 3
    STUDENT = 4
    RATES_KEY = 5


def uniform(
    key: PRNGKeyArray, stream: Stream, run: Index, t: Index, seat: Index = 0
) -> Float[Array, ""]:
    """A float32 on (0, 1) with 24 random bits, so that both precisions see the same number."""
    return uniform_under(stream_words(jax.random.key_data(key), stream, seat), run, t)


def uniform_under(stream_key: tuple[Word, Word], run: Index, t: Index) -> Float[Array, ""]:
    """`uniform`, for a loop that has computed its `stream_words` once."""
    bits, _ = threefry(stream_key, *(jnp.asarray(n, jnp.uint32) for n in (run, t)))
    whole = (bits >> 8).astype(jnp.int32).astype(jnp.float32)
    # A logarithm or a quantile function would turn 0 into an infinite rate.
    return jnp.maximum(whole, 0.5) * 2.0**-24


def normal(
    key: PRNGKeyArray, stream: Index, run: Index, size: int, seat: Index = 0
) -> Float[Array, "size"]:
    """A run's one vector from N(0, I), in float32 so that both precisions see the same numbers."""
    words = computed_once(_words(key, stream, run, 0, seat))
    first, second = threefry(words, 0, np.arange(size, dtype=np.uint32))
    whole = ((first ^ second) >> 9).astype(jnp.int32).astype(jnp.float32)
    return 2**0.5 * inverse_erf(whole * 2.0**-22 - (1 - 2.0**-24))  # of a number in (−1, 1)


def inverse_erf(x: Float[Array, "size"]) -> Float[Array, "size"]:
    """The inverse error function of float32 numbers, in three kernels.

    It equals `lax.erf_inv` bit for bit up to JAX 0.12.1, so a seed keeps its draws on later ones.
    On a CPU, any kernel that holds `log1p` gets vectors of half the width, so it has its own.
    """
    x = computed_once(x)
    w = computed_once(-jnp.log1p(-x * x))
    is_central = w < 5
    w, total = jnp.where(is_central, w - 2.5, jnp.sqrt(w) - 3), jnp.zeros_like(x)
    for central, in_tail in _INVERSE_ERF:
        total = jnp.where(is_central, central, in_tail) + total * w
    return total * x


def subkey(
    key: PRNGKeyArray, stream: Stream, run: Index, t: Index = 0, seat: Index = 0
) -> PRNGKeyArray:
    """A key for `jax.random`."""
    return jax.random.wrap_key_data(
        jnp.stack(_words(key, stream, run, t, seat)), impl="threefry2x32"
    )


def _words(
    key: PRNGKeyArray, stream: Index, run: Index, t: Index, seat: Index
) -> tuple[Word, Word]:
    stream_key = stream_words(jax.random.key_data(key), stream, seat)
    return threefry(stream_key, *(jnp.asarray(n, jnp.uint32) for n in (run, t)))


def stream_words(key: UInt32[Array, "words"], stream: Index, seat: Index = 0) -> tuple[Word, Word]:
    """The key under which a stream hashes (run, step)."""
    stream, seat = (jnp.asarray(n, jnp.uint32) for n in (stream, seat))
    return threefry((key[0], key[-1]), _STREAM_MARK, stream + 256 * seat)


@partial(jax.jit, inline=True)  # traced once, however many streams there are
def threefry(key: tuple[Word, Word], first: Index, second: Index) -> tuple[Word, Word]:
    """Threefry-2x32 with 20 rounds, the hash behind `jax.random`, of a two-word counter.

    JAX runs the rounds as a loop on a CPU. Unrolled, they fuse into the step, and a draw costs a
    fifth as much.
    """
    schedule = (*key, key[0] ^ key[1] ^ np.uint32(0x1BD11BDA))
    a = jnp.asarray(first).astype(jnp.uint32) + key[0]
    b = jnp.asarray(second).astype(jnp.uint32) + key[1]
    for group in range(1, 6):
        for turn in (13, 15, 26, 6) if group % 2 else (17, 29, 16, 24):
            a = a + b
            b = ((b << turn) | (b >> (32 - turn))) ^ a
        a, b = a + schedule[group % 3], b + (schedule[(group + 1) % 3] + np.uint32(group))
    return a, b


def words_of(key: Any) -> UInt32[Array | np.ndarray, "2"]:
    """The first and last 32-bit words of `key`, which are all that the draws depend on.

    A plain array is quicker than a typed key to make and to pass to compiled code.
    """
    if key is None:
        return np.zeros(2, np.uint32)
    data = jax.random.key_data(one_key(key))
    return data if len(data) == 2 else jnp.stack([data[0], data[-1]])


def one_key(key: Any) -> PRNGKeyArray:
    """`key` as a single typed key; None is `jax.random.key(0)`."""
    if key is None:
        return jax.random.key(0)
    if eqx.is_array(key) and key.dtype == np.uint32 and key.shape == (2,):
        return jax.random.wrap_key_data(key, impl="threefry2x32")
    if eqx.is_array(key) and jnp.issubdtype(key.dtype, jax.dtypes.prng_key) and not key.shape:
        return key
    raise ValueError("key must be one key, such as jax.random.key(0); runs= repeats over seeds")
