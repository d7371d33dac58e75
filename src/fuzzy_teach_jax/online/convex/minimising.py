"""Minimising a mean loss on W, with or without βF, with a duality gap as proof.

The method is block-coordinate Frank–Wolfe on the dual. Each loss keeps a cutting plane, an affine
function that lies below it. The mean cut plus βF is minimised by a mirror step, and its minimum is
a lower bound. A pass mixes each cut with the loss's tangent at the present point, by the share that
is sure to raise the bound most. It needs only subgradients, so a loss may have kinks.

Without β, a proximal term takes the place of F: the divergence from an anchor that follows the
point.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Integer

from ...core.checks import Scalar
from ...core.gradients import select
from ...core.vectors import Vector, dot, epsilon, nonzero
from ...geometry import Geometry
from .bounds import spread
from .objectives import Losses

MOST_CUTS = 2**13
"""Beyond this many losses, neighbours share a cut, so that memory stops growing."""


class StoppingRule(NamedTuple):
    """When the solver stops: at a small enough gap, or after so many passes."""

    tol: Scalar
    """The gap that is small enough, as a share of the objective's scale."""
    passes: Integer[Array, ""]


class Minimum(NamedTuple):
    point: Vector
    value: Scalar
    gap: Scalar
    """A bound on how far `value` is above the minimum. A negative one suggests non-convexity."""
    converged: Bool[Array, ""]
    steepest: Scalar
    """The largest dual norm of any cut's slope, which cannot exceed G."""


class _Cuts(NamedTuple):
    group: Integer[Array, "*cuts"]
    offset: Float[Array, "*cuts"]
    slope: Float[Array, "*cuts d"]


class _Search(NamedTuple):
    cuts: _Cuts
    anchor: Vector
    typical_slope: Scalar
    lower: Scalar
    best: Minimum
    passes: Integer[Array, ""]


def minimise(
    geometry: Geometry, losses: Losses, centre: Vector, beta: Scalar | None, accuracy: StoppingRule
) -> Minimum:
    """Minimise the mean loss + βF over W. Without `beta`, W must be bounded."""
    size = -(-losses.count // MOST_CUTS)
    groups = -(-losses.count // size)
    # Visiting the cuts in the data's own order can be very slow.
    shuffle = np.random.default_rng(0).permutation(groups)
    zero, domain = jnp.zeros((), centre.dtype), geometry.domain

    def group_loss(w: Vector, group: Integer[Array, ""]) -> Scalar:
        t = group * size + jnp.arange(size)
        values = jax.vmap(losses, (None, 0))(w, jnp.minimum(t, losses.count - 1))
        return jnp.sum(jnp.where(t < losses.count, values, 0)) * (groups / losses.count)

    def one_pass(search: _Search) -> _Search:
        cuts, first = search.cuts, search.passes == 0
        offset, slope = jnp.mean(cuts.offset), jnp.mean(cuts.slope, axis=0)
        if beta is None:
            reach = spread(geometry, len(centre))
            # This is about the tuned β, which balances the progress of the cuts and the anchor.
            weight = 2 * nonzero(search.typical_slope) / (geometry.sigma * reach * groups**0.5)
        else:
            weight = beta
        w, theta = geometry.step(search.anchor, -slope / weight)
        if beta is None:
            # A linear objective is least at an extreme point, which mirror steps only approach.
            points, anchor = jnp.stack([w, domain.extreme(-slope)]), theta
            penalty, lower = zero, offset - domain.support(-slope)
        else:
            points, anchor, reach = w[None], search.anchor, geometry.norm(w)
            penalty = beta * geometry.potential(w)
            lower = offset + dot(slope, w) + penalty - _miss(geometry, beta, slope, w, theta)

        def improve(slope: Vector, cut: _Cuts) -> tuple[Vector, tuple[_Cuts, Vector]]:
            w = jnp.where(first, centre, geometry.step(anchor, -slope / weight)[0])
            value, gradient = jax.value_and_grad(group_loss)(w, cut.group)
            turn, shortfall = gradient - cut.slope, value - cut.offset - dot(cut.slope, w)
            length = geometry.dual_norm(turn)
            share = shortfall / length * (geometry.sigma * weight * groups / length)
            # A NaN here is 0·∞, from a slope too small to matter.
            share = jnp.where(first | (length == 0) | jnp.isnan(share), 1, jnp.clip(share, 0, 1))
            offset = cut.offset + share * (value - dot(gradient, w) - cut.offset)
            mixed = _Cuts(cut.group, offset, cut.slope + share * turn)
            values = jax.vmap(group_loss, (0, None))(points, cut.group)
            return slope + share * turn / groups, (mixed, values)

        _, swept = jax.lax.scan(improve, slope, jax.tree.map(lambda a: a[shuffle], cuts))
        cuts, values = swept[0], jnp.mean(swept[1], axis=0) + penalty
        found = select(values[-1] < values[0], (points[-1], values[-1]), (points[0], values[0]))
        lower = jnp.where(first, -jnp.inf, lower)  # The first pass starts with no cuts.
        if beta is None:
            found = select(search.best.value < found[1], search.best[:2], found)
            lower = jnp.maximum(lower, search.lower)
        point, value = found
        lengths = jax.vmap(geometry.dual_norm)(cuts.slope)
        typical = jnp.where(first, jnp.mean(lengths), search.typical_slope)
        gap, scale = value - lower, jnp.abs(value) + typical * reach
        converged = (gap <= accuracy.tol * scale) & (gap >= -(epsilon(gap) ** 0.5) * scale)
        longest = jnp.max(lengths) * (losses.count / (groups * size))
        best = Minimum(point, value, gap, converged, jnp.maximum(search.best.steepest, longest))
        return _Search(cuts, anchor, typical, lower, best, search.passes + 1)

    def unfinished(search: _Search) -> Bool[Array, ""]:
        return ~search.best.converged & (search.best.gap > 0) & (search.passes < accuracy.passes)

    cuts = _Cuts(jnp.arange(groups), jnp.full(groups, zero), jnp.full((groups, len(centre)), zero))
    unknown = Minimum(centre, zero + jnp.inf, zero + jnp.inf, jnp.array(False), zero)
    search = _Search(cuts, jnp.zeros_like(centre), zero, zero - jnp.inf, unknown, jnp.array(0))
    return jax.lax.while_loop(unfinished, one_pass, search).best


def _miss(geometry: Geometry, beta: Scalar, slope: Vector, w: Vector, theta: Vector) -> Scalar:
    """Bound how far ⟨slope, w⟩ + βF(w) is above its minimum, in case the mirror step is inexact."""
    underflowed = jnp.abs(w) < jnp.finfo(w.dtype).tiny
    gradient = slope + beta * jnp.where(underflowed, theta, geometry.to_dual(w))
    length = geometry.dual_norm(geometry.tangent(gradient))
    by_curvature = length / (2 * geometry.sigma * beta) * length
    return jnp.fmin(by_curvature, dot(gradient, w) + geometry.domain.support(-gradient))
