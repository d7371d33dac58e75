"""The starts and targets of a sweep, which are drawn from a distribution or given."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, cast

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, UInt32

from ..core import checks
from ..core.forms import user_code
from ..core.identity import Identity, identify
from ..core.programs import call_compiled
from ..engine import draws
from ..engine.draws import Stream
from ..models import Model
from ..runtime.compiling import compiler_options

Shape = tuple[int, ...]
"""The shape of one run's points: (d,), or (students, d)."""


@dataclass(frozen=True)
class Normal:
    """Independent N(mean, scale²) entries. The scale defaults to 1 for starts, 1/√d for targets."""

    scale: float | None = None
    mean: float = 0.0

    on_simplex: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if self.scale is not None:
            checks.number("scale", self.scale, zero=True)
        if type(self.mean) not in (int, float) or not math.isfinite(self.mean):
            raise ValueError(f"mean must be a finite number, not {self.mean!r}")

    @property
    def largest(self) -> float:
        """A practical bound on the size of an entry: six standard deviations from the mean."""
        return abs(self.mean) + 6 * (1 if self.scale is None else self.scale)

    def typical(self, stream: Stream, dim: int) -> Float[np.ndarray, "1 d"]:
        """Return a point in float64, one standard deviation from the mean in each entry."""
        side = 1 if stream == Stream.STARTS else -1
        return np.full((1, dim), self.mean + side * self._scale(stream, dim), float)

    def _scale(self, stream: Stream, dim: int) -> float:
        usual = 1 if stream == Stream.STARTS or self.on_simplex else dim**-0.5
        return usual if self.scale is None else self.scale

    def rows(
        self, seed: int, stream: Stream, runs: range, shape: Shape, dtype: np.dtype
    ) -> Float[Array, "runs *students d"]:
        """Draw the points of these runs on the device."""
        law = np.array([0 if self.on_simplex else self.mean, self._scale(stream, shape[-1])], dtype)
        indices = np.arange(runs.start, runs.stop, dtype=np.uint32)
        arguments = key_words(seed), indices, law, np.uint32(stream), shape
        options = compiler_options(len(runs), math.prod(shape), steps=1)
        drawn = call_compiled(_draw, *arguments, identity=Identity(), options=options)
        # The softmax is compiled apart, or its rounding would depend on the batch's size.
        return _softmax(drawn) if self.on_simplex else drawn


class OnSimplex(Normal):
    """The softmax of a `Normal` vector, whose scale defaults to 1: a point inside the simplex."""

    on_simplex = True


def key_words(seed: int) -> UInt32[np.ndarray, "2"]:
    """Split a seed into two 32-bit words. Without float64, `jax.random.key` drops the upper one."""
    return np.array(divmod(seed, 2**32), np.uint32)


_softmax = jax.jit(jax.nn.softmax)


def _draw(
    words: UInt32[Array, "2"],
    runs: UInt32[Array, "runs"],
    law: Float[Array, "2"],
    stream: UInt32[Array, ""],
    shape: Shape,
) -> Float[Array, "runs *students d"]:
    def draw(run: Array, seat: Array) -> Array:
        normal = draws.normal(draws.one_key(words), stream, run, shape[-1], seat).astype(law.dtype)
        return law[0] + law[1] * normal

    return _each(draw, runs, shape)


def _initialise(
    model: Model,
    words: UInt32[Array, "2"],
    runs: UInt32[Array, "runs"],
    scale: Float[Array, ""],
    stream: UInt32[Array, ""],
    shape: Shape,
) -> Float[Array, "runs *students d"]:
    def draw(run: Array, seat: Array) -> Array:
        key = draws.subkey(draws.one_key(words), cast(Stream, stream), run, 0, seat)
        return scale * _init(model, key).astype(scale.dtype)

    return _each(draw, runs, shape)


def _init(model: Model, key: PRNGKeyArray) -> Float[Array, "d"]:
    return model.init(key)


def _each(
    draw: Callable[[Array, Array], Array], runs: UInt32[Array, "runs"], shape: Shape
) -> Float[Array, "runs *students d"]:
    """Call `draw(run, seat)` for each run, and for each student of a classroom."""
    if len(shape) == 1:
        return jax.vmap(draw, (0, None))(runs, jnp.uint32(0))
    seats = jnp.arange(shape[0], dtype=jnp.uint32)
    return jax.vmap(jax.vmap(draw, (None, 0)), (0, None))(runs, seats)


class Values:
    """One vector for all runs, or a row for each run, or for each student of a classroom."""

    def __init__(self, values: Any) -> None:
        self.values = np.atleast_2d(checks.real_array("values", values))
        if self.values.ndim != 2 or self.values.size == 0:
            raise ValueError(f"values must be a vector, not shape {self.values.shape}")
        if not np.isfinite(self.values).all():
            raise ValueError("values holds NaN or infinity")
        self.largest = float(np.abs(self.values).max())

    def typical(self, stream: Stream, dim: int) -> Float[np.ndarray, "rows d"]:
        return self.values

    def rows(
        self, seed: int, stream: Stream, runs: range, shape: Shape, dtype: np.dtype
    ) -> Float[np.ndarray, "#runs *students d"]:
        if len(shape) == 2:
            return np.broadcast_to(self.values, (1, *shape)).astype(dtype)
        rows = self.values if len(self.values) == 1 else self.values[runs.start : runs.stop]
        return rows.astype(dtype)


@dataclass(frozen=True)
class Init:
    """The model's own `init`, times `scale`. For a student with no model it is `Normal`."""

    scale: float | None = None

    def __post_init__(self) -> None:
        Normal(self.scale)

    def of(self, model: Model | None) -> "Normal | FromModel":
        if model is None:
            return Normal(self.scale)
        return FromModel(model, 1.0 if self.scale is None else self.scale)


@dataclass(frozen=True, eq=False)
class FromModel:
    """Points drawn by a model's `init`, with a separate key for each run and each student."""

    model: Model
    scale: float

    @property
    def largest(self) -> float:
        return Normal(self.scale).largest

    def typical(self, stream: Stream, dim: int) -> Float[np.ndarray, "1 d"]:
        return Normal(self.scale * dim**-0.25).typical(stream, dim)

    def identify(self) -> Identity:
        if not user_code(self.model):
            return Identity()
        return identify(_init, self.model, jax.eval_shape(jax.random.key, 0))

    def rows(
        self, seed: int, stream: Stream, runs: range, shape: Shape, dtype: np.dtype
    ) -> Float[Array, "runs *students d"]:
        indices = np.arange(runs.start, runs.stop, dtype=np.uint32)
        arguments = key_words(seed), indices, np.array(self.scale, dtype), np.uint32(stream), shape
        # Optimising `jax.random` takes seconds, and a model's steps cost far more than its start.
        how: Any = {"identity": self.identify(), "options": compiler_options(1, 1, steps=1)}
        return call_compiled(_initialise, self.model, *arguments, **how)


@dataclass(frozen=True)
class NearTarget:
    """The run's own target, plus independent N(0, scale²) entries."""

    scale: float

    def __post_init__(self) -> None:
        Normal(self.scale)


@dataclass(frozen=True)
class Shifted:
    """Points drawn around each run's target, which is what `NearTarget` becomes in a cell."""

    offset: Normal
    target: "Points"

    @property
    def largest(self) -> float:
        return self.offset.largest + self.target.largest

    def typical(self, stream: Stream, dim: int) -> Float[np.ndarray, "1 d"]:
        return self.offset.typical(stream, dim) + self.target.typical(Stream.TARGETS, dim)[:1]

    def rows(
        self, seed: int, stream: Stream, runs: range, shape: Shape, dtype: np.dtype
    ) -> Float[Array, "runs *students d"]:
        targets = self.target.rows(seed, Stream.TARGETS, runs, shape[-1:], dtype)
        offsets = self.offset.rows(seed, stream, runs, shape, dtype)
        return offsets + (targets[:, None] if len(shape) == 2 else targets)


Points = Normal | Values | FromModel | Shifted
