"""Checking the arguments of the convex learners, and running them over a batch."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np
from jaxtyping import Array, PRNGKeyArray, UInt32

from ...core import checks
from ...core.checks import Number, Scalar
from ...core.identity import Identity, identify
from ...core.parts import as_pytree
from ...core.vectors import Vector, nonzero
from ...engine.draws import one_key
from ...geometry import Geometry
from ...runtime import devices
from ...runtime.inputs import in_precision, require_in_range, run_indices
from ...runtime.tiles import over_runs, tile_size
from ...students import SGD
from ...students.labels import require_usable
from .minimising import MOST_CUTS, StoppingRule
from .objectives import OnRows, Stored

MOST_ROUNDS = 2**30
PASSES = 5000
_Part = TypeVar("_Part")


class LossTable(NamedTuple):
    """A user's loss and data, with a leading runs axis on each leaf of the data."""

    loss: Any
    data: Any
    runs: int
    rounds: int
    dim: int
    dtype: np.dtype
    identity: Identity


class Seeded(NamedTuple):
    """A checked experiment on seeded draws. One run is `work(run, key, *arguments)`."""

    work: Callable[..., dict[str, Any]]
    arguments: tuple[Any, ...]
    """The further arguments of `work`. Their floats are cast to `dtype` when they are used."""
    dtype: np.dtype
    rounds: int
    dim: int
    held: int = 0
    """The number of floats that a run holds besides the solver's."""
    kept: int = 0
    """The number of floats that a run records."""

    def fields(self, runs: Any, key: Any, first_run: Any) -> dict[str, Any]:
        indices, key = seeds(runs, key, first_run)
        shared = key, *in_precision(self.arguments, self.dtype)
        sizes: dict[str, Any] = {"dim": self.dim, "held": self.held, "kept": self.kept}
        return each_run(self.work, indices, shared, runs=len(indices), count=self.rounds, **sizes)


def table(loss: Any, data: Any, dim: Any, batched: Any) -> LossTable:
    loss, axes = as_pytree("loss", loss), 1 + checks.flag("batched", batched)
    data = jax.tree.map(
        lambda leaf: checks.real_array("data", leaf), data, is_leaf=lambda a: isinstance(a, list)
    )
    leaves = jax.tree.leaves(data)
    shapes = [leaf.shape for leaf in leaves]
    if len({s[:axes] for s in shapes}) != 1 or any(len(s) < axes or 0 in s for s in shapes):
        wanted = "(runs, rounds)" if batched else "(rounds,)"
        raise ValueError(f"the arrays of data must all lead with {wanted}, not be {shapes}")
    floats = [leaf.dtype for leaf in leaves if leaf.dtype.kind == "f"]
    dtype = precision(floats[0] if floats else None)
    if isinstance(loss, OnRows):
        data = _rows(loss, data, axes, dim)
        dim = data[0].shape[-1]
    elif dim is None:
        raise ValueError("give dim, the length of w; or wrap a loss on rows in ft.online.OnRows")
    dim = checks.count("dim", dim, least=1)
    loss, data = in_precision((loss, data), dtype)
    if not checks.is_traced(data) and not all(np.isfinite(a).all() for a in jax.tree.leaves(data)):
        raise ValueError(f"data has an entry that is NaN or infinite in {dtype}")
    data = data if batched else jax.tree.map(lambda leaf: leaf[None], data)
    w, datum = np.zeros(dim, dtype), jax.tree.map(lambda leaf: leaf[0, 0], data)
    identity = identify(_value, loss, w, datum, derivatives=_gradient)
    runs, count = jax.tree.leaves(data)[0].shape[:2]
    return LossTable(loss, data, runs, count, dim, dtype, identity)


def _rows(loss: OnRows, data: Any, axes: int, dim: Any) -> tuple[Any, Any]:
    if not isinstance(data, tuple) or [np.ndim(a) for a in data] != [axes + 1, axes]:
        raise ValueError(
            "OnRows takes the data (x, y), of shapes (rounds, d) and (rounds,); "
            "batched=True adds a leading runs axis to both"
        )
    x, y = (a if a.dtype.kind == "f" else a.astype(float) for a in data)
    if dim not in (None, x.shape[-1]):
        raise ValueError(f"w has {dim} entries, but the rows of x have {x.shape[-1]}")
    require_usable(SGD(loss.loss), y.reshape(-1))
    return x, y


def _gradient(loss: Any, w: Vector, datum: Any) -> Vector:
    return jax.grad(lambda w: loss(w, datum))(w)


def _value(loss: Any, w: Vector, datum: Any) -> Scalar:
    try:
        value = loss(w, datum)
    except Exception as error:  # The user's own code may raise anything.
        cause = str(error).partition("\n")[0]
        raise ValueError(
            "the loss failed when called as f(w, datum) on traced arrays; a loss of (prediction, "
            f"label) goes in ft.online.OnRows. {type(error).__name__}: {cause}"
        ) from error
    if getattr(value, "shape", None) != () or value.dtype != w.dtype:
        raise ValueError(
            f"the loss must return a {w.dtype} scalar, not {value}; a loss of (prediction, label) "
            "goes in ft.online.OnRows"
        )
    return value


def precision(dtype: Any) -> np.dtype:
    """Return `dtype` if it is float32 or float64, or JAX's default float for None."""
    try:
        chosen = np.dtype(jax.dtypes.canonicalize_dtype(float if dtype is None else dtype))
    except (TypeError, ValueError):
        chosen = None
    if chosen is None or chosen not in (np.float32, np.float64):
        raise ValueError(f"the precision must be float32 or float64, not {dtype}")
    return chosen


def geometry(given: Any, dim: int, dtype: np.dtype, *, unbounded: bool = False) -> Geometry:
    """Return the geometry in that precision, refusing one whose bounds would mean nothing."""
    checked = checks.part("geometry", given, Geometry)
    sigma, b_squared = checked.sigma, checked.b_squared(dim)
    if not checks.is_traced((sigma, b_squared)):
        checks.number("sigma", sigma)
        if b_squared == 0:
            raise ValueError(f"B² is 0: with dim = {dim} the geometry's set is a single point")
        if not unbounded and math.inf in (b_squared, checked.domain.reach(dim)):
            raise ValueError(
                "the geometry's set is unbounded, so nothing can be tuned or guaranteed; "
                "give it a finite radius or a domain"
            )
        require_in_range("B²", float(checks.number("B²", b_squared, infinite=True)), dtype)
    return in_precision(checked, dtype)


def named(name: str, given: Any, options: Mapping[str, _Part], kind: type[_Part]) -> _Part:
    if isinstance(given, str):
        return options[checks.choice(name, given, options)]
    return checks.part(name, given, kind)


def optional(name: str, value: Number | None, dtype: np.dtype) -> Scalar | None:
    """Return a checked positive number in that precision, or None for None."""
    if value is None:
        return None
    value = checks.number(name, value)
    if isinstance(value, float):
        require_in_range(name, value, dtype)
    return in_precision(value, dtype)  # type: ignore[return-value]


def accuracy(tol: Number | None, passes: int, dtype: np.dtype) -> StoppingRule:
    tol = (2e-6 if dtype == np.float32 else 1e-9) if tol is None else tol
    most: Any = np.asarray(checks.count("passes", passes, least=2, most=MOST_ROUNDS), np.int32)
    return StoppingRule(in_precision(checks.number("tol", tol), dtype), most)  # type: ignore[arg-type]


def seeds(runs: Any, key: Any, first_run: Any) -> tuple[UInt32[Array, "runs"], PRNGKeyArray]:
    """Return the runs' indices and the key that they share."""
    runs = checks.count("runs", runs, least=1, most=2**32)
    devices.require_memory(64 * runs, "ask for fewer runs", host=True)
    return run_indices(runs, first_run), one_key(key)


def lipschitz(geometry: Geometry, losses: Stored, stated: Scalar | None) -> Scalar:
    """Return G as stated, or else that of the rows. If every gradient is 0, G is 1."""
    if stated is not None:
        return stated
    if not isinstance(losses.loss, OnRows):
        raise ValueError("give lipschitz: a bound on the dual norm of the loss's gradients")
    return nonzero(losses.loss.lipschitz(geometry, *losses.data))


def solver_floats(count: int, dim: int) -> int:
    """Count the floats in one run's cutting planes for `count` losses, with their copies."""
    return 4 * min(count, MOST_CUTS) * (dim + 2)


def each_run(
    work: Callable[..., dict[str, Any]],
    own: Any,
    shared: tuple[Any, ...],
    *,
    runs: int,
    count: int,
    dim: int,
    held: int = 0,
    kept: int = 0,
    known: Identity | None = None,
) -> dict[str, Any]:
    """Call `work(own[run], *shared)` for each run, if there is the memory for it.

    Besides the solver's, a run works on `held` floats and records `kept` floats.
    """
    floats = solver_floats(count, dim) + held + kept
    tile = None if checks.is_traced((own, shared)) else tile_size(runs, floats)
    at_once = min(runs, (tile or runs) * devices.tiles_at_once())
    needed = 8 * (floats * at_once + 2 * (kept + 2 * dim) * runs)
    devices.require_memory(needed, "ask for fewer runs, rounds or dimensions, or record less")
    return over_runs(work, (own, *shared), (0, *[None] * len(shared)), runs, tile, known=known)


def require_sound(fields: dict[str, Any]) -> None:
    """Refuse to report a bound whose premises the run itself has refuted."""
    if checks.is_traced(fields):
        return
    steepest, stated, gap = (np.asarray(fields[name]) for name in ("steepest", "lipschitz", "gap"))
    if not np.isfinite(steepest).all() or np.isnan(gap).any():
        raise ValueError("the loss or its gradient is NaN or infinite at a point of the set")
    if ((gap < 0) & ~np.asarray(fields["converged"])).any():
        raise ValueError("the loss is not convex in w: it goes below one of its tangents")
    if (broken := steepest > stated * (1 + np.finfo(gap.dtype).eps ** 0.5)).any():
        worst = np.argmax(np.where(broken, steepest, 0))  # Each run may have a G of its own.
        raise ValueError(
            f"lipschitz is {stated[worst]:g}, but a gradient has the dual norm "
            f"{steepest[worst]:g} or more. If you did not give lipschitz, the loss is not "
            "convex: it is steeper inside the set than at its edge"
        )
