"""Making a loss's survey: every curve of its family is sampled, and its best points listed."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ..core import activity
from ..core.checks import Scalar
from ..core.conditionals import Flag
from ..core.forms import Flattened
from ..core.fusion import QUICK_COMPILING
from ..core.programs import MostRecent, call_compiled
from . import samples
from .family import Family
from .profile import HIGHEST_LEVEL, Profile, profile_of
from .survey import Survey

_SAMPLES_AT_ONCE = 2**16
_SAME_PEAK = 1.4  # from one surveyed line to the next, a peak's s changes by less than this ratio
SURVEYS = MostRecent[tuple[Any, ...]](32)


def survey_of(family: Family, points: int, most_peaks: int) -> Survey:
    """Return the survey of `family`, which is cached unless an outer trace reaches the loss."""
    if family.is_traced:
        fixed = jax.tree.map(lambda a: jax.lax.stop_gradient(a) if eqx.is_array(a) else a, family)
        return Survey(fixed, *jax.lax.stop_gradient(_tables(fixed, points, most_peaks)[0]))
    settings = points, most_peaks, jax.enable_x64.value, jax.default_device.value
    key = family.identity.key, Flattened.of(family).form, family.numbers, settings
    with jax.core.eval_context():
        return Survey(
            family, *SURVEYS.get(key, lambda: _concrete_survey(family, points, most_peaks))
        )


@activity.surveying()
def _concrete_survey(family: Family, points: int, most_peaks: int) -> tuple[Any, ...]:
    """Compute the tables eagerly. If they are exhaustive, drop the places that hold no peak."""
    # A small survey of a loss with no parameter runs once, so optimising its code would not pay.
    level = 1 if family.numbers or points > 1024 else 0
    # XLA would compile the kernels in 32 lots, each at a fixed cost.
    lots = {"xla_cpu_parallel_codegen_split_count": 4}
    options = QUICK_COMPILING | lots | {"xla_backend_optimization_level": level}
    (roots, maxima, plateau, rest), is_exhaustive, used = call_compiled(
        _tables, family, points, most_peaks, identity=family.identity, options=options
    )
    if is_exhaustive:
        unused = most_peaks - int(np.clip(int(used), 1, most_peaks))
        maxima = jax.device_put(tuple(np.asarray(table)[: len(table) - unused] for table in maxima))
    return roots, maxima, plateau, rest, bool(is_exhaustive)


def _tables(family: Family, points: int, most_peaks: int) -> tuple[tuple[Any, ...], Flag, Array]:
    """Return a `Survey`'s tables, whether they are exhaustive, and the most peaks of any line."""
    ratios = family.ratios
    sectors, n = np.repeat(np.arange(3, dtype=np.int32), len(ratios)), np.tile(ratios, 3)
    batch = max(k for k in range(1, _SAMPLES_AT_ONCE // points + 1) if len(n) % k == 0)

    def examine(place: tuple[Int[Array, ""], Scalar]) -> Profile:
        return profile_of(
            family.line(place[0], jnp.ones_like(place[1]), place[1]), points, most_peaks
        )

    rows = jax.lax.map(examine, (sectors, n), batch_size=batch)

    # The line with n = 0 covers only itself, and the last of each sector covers all beyond it.
    following = np.arange(len(n)) + ((n > 0) & (n < ratios[-1]))
    after = jax.tree.map(lambda leaf: leaf[following], rows._replace(roots=None))
    maxima, plateau, rest, is_exhaustive, used = jax.vmap(
        lambda *of: _between(family, *of), out_axes=-1
    )(sectors, n, n[following], rows, after)
    tables = jnp.unstack(rows.roots, axis=1), jnp.unstack(maxima, axis=1), plateau, tuple(rest)
    return tables, jnp.all(is_exhaustive), jnp.max(used)


def _between(
    family: Family, sector: Int[Array, ""], n0: Scalar, n1: Scalar, here: Profile, there: Profile
) -> tuple[Float[Array, "maxima 3 2"], Scalar, Float[Array, "2"], Flag, Int[Array, ""]]:
    """Interpolate the peaks of two neighbouring lines, at n/p = n0 and n1, for those between.

    It returns their entries of `maxima`, `plateau` and `rest`, whether those are exhaustive, and
    the number of peaks.
    """

    def chord(s0: Array, s1: Array) -> tuple[Array, Array]:
        """Return f and g of the straight line through 1/s0 at n0 and 1/s1 at n1."""
        slope = (1 / s1 - 1 / s0) * jnp.where(n1 > n0, (1 + n1) / (n1 - n0), 0)
        f, g = 1 / s0 - slope * n0, 1 / s0 + slope
        return jnp.where(s0 == 0, 0, f), jnp.where(s0 == 0, 0, g)

    def are_near(s0: Array, s1: Array) -> Array:
        return (s1 / s0 < _SAME_PEAK) & (s1 / s0 > 1 / _SAME_PEAK)

    # Each peak is joined to the nearest one on the next line. One that first appears on the next
    # line has no partner.
    ours, theirs = here.peaks, there.peaks
    pairs = are_near(ours.s[:, None], theirs.s[None]) & (ours.y[:, None] == theirs.y[None])
    partner = jnp.argmin(jnp.where(pairs, jnp.abs(ours.s[:, None] - theirs.s[None]), jnp.inf), 1)
    is_joined = pairs.any(axis=1)
    ends = jax.tree.map(lambda own, other: jnp.where(is_joined, other[partner], own), ours, theirs)
    is_taken = jnp.any(is_joined[:, None] & jax.nn.one_hot(partner, len(partner), dtype=bool), 0)
    new = jax.tree.map(lambda leaf: jnp.where(is_taken, 0, leaf), theirs)
    start, end = (jax.tree.map(jnp.append, peaks, new) for peaks in (ours, ends))
    f, g = chord(start.s, end.s)

    # A chord may cut across a curved jump. So its middle is tried on the real curve.
    n = (n0 + n1) / 2
    line = family.line(sector, jnp.ones_like(n), n)
    middle = 1 / (f + g * n) / (1 + 8 * line.tolerance)
    gains = jax.vmap(lambda s, y: line.gain(s, line.label(s, y)))(middle, start.y) * line.scale**2
    # A chord that fails is moved inward and counts as not listed, so that no step relies on it.
    expected = jnp.minimum(start.gain, end.gain) * jnp.where(start.s == end.s, 0.7, 0.9)
    is_sound = ~(gains * (1 + 32 * line.tolerance) < expected)
    heights = jnp.maximum(start.gain, end.gain)
    order = samples.highest(heights, len(ours.s))
    is_listed = is_sound & jnp.any(jax.nn.one_hot(order, len(f), dtype=bool), axis=0)
    is_rest = (heights > 0) & ~is_listed
    inward = jnp.where(is_sound, 1, 1.25).astype(n.dtype)
    peaks = jnp.stack([f * inward, g * inward, start.y], axis=1)[order]

    # If there is any peak, a step that finds no positive gain must count as incomplete.
    least = jnp.where(jnp.any(heights > 0), jnp.finfo(n.dtype).tiny, 0).astype(n.dtype)
    rest_gain = jnp.max(jnp.where(is_rest, heights, least))
    rest_s = jnp.min(jnp.where(is_rest, jnp.abs(start.s), jnp.inf))
    rest = (
        jnp.maximum(rest_gain, jnp.maximum(here.rest[0], there.rest[0])),
        jnp.minimum(rest_s, jnp.minimum(here.rest[1], there.rest[1])) / _SAME_PEAK,
    )

    # The ends of the half-lines come first. Without a radius they are left out, and a plateau is
    # represented by the least s that gets nearly to its level.
    signs, labels = line.half_lines
    inverse = signs / jnp.minimum(here.horizon, there.horizon)
    edges = jnp.stack([inverse, inverse, labels], axis=1)
    is_level = (here.plateau > 0) & (there.plateau > 0) & are_near(here.settled, there.settled)
    settled = jnp.stack([*chord(here.settled, there.settled), ours.y[0]])
    unbounded = peaks.at[0].set(jnp.where(is_level, settled, peaks[0]))
    maxima = jnp.concatenate([edges, peaks]), jnp.concatenate([jnp.zeros_like(edges), unbounded])

    # Near the rounding floor every curve is jagged, and a scan would do no better.
    is_jagged = line.residual_error > 2**-10
    is_exhaustive = is_jagged | (here.is_exhaustive & ~jnp.any(is_rest & (heights < HIGHEST_LEVEL)))
    used = jnp.where(is_jagged, 0, jnp.sum(heights > 0))
    plateau = jnp.where(is_level, here.plateau, 0)
    return jnp.stack(maxima, axis=-1), plateau, jnp.stack(rest), is_exhaustive, used
