"""Checking the engine's arguments and bringing them to one precision."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt32

from ..core import checks
from ..core.checks import Scalar
from ..core.parts import as_pytree
from ..engine.setting import Measures
from ..rates.base import Rates, require_process, unforeseeable
from ..students import Student
from ..students.identities import loss_identity
from ..students.labels import require_usable_in
from ..teachers import Teacher
from ..teachers.base import Instructor
from ..teachers.classroom import ClassroomTeacher
from . import rounding

Weights = Float[Array, "*runs d"]
Parts = tuple[Any, Student, Rates]


_Tree = TypeVar("_Tree")


def weights(
    w0: Any, target: Any, *, batches: bool, classroom: bool = False
) -> tuple[Weights, Weights]:
    """`w0` and `target` in `w0`'s precision, still on the host if they came from there."""
    w0, target = checks.real_array("w0", w0), checks.real_array("target", target)
    for name, array, one in (("w0", w0, 1 + classroom), ("target", target, 1)):
        if not one <= array.ndim <= one + batches or array.size == 0:
            shapes = ("(d,)", "(runs, d)") if one == 1 else ("(students, d)", "(runs, students, d)")
            wanted = " or ".join(shapes[: 1 + batches])
            raise ValueError(f"{name} must have shape {wanted} and not be empty, not {array.shape}")
    if w0.shape[-1] != target.shape[-1]:
        raise ValueError(
            f"w0 has shape {w0.shape} and target has shape {target.shape}: their dimensions differ"
        )
    dtype = jax.dtypes.canonicalize_dtype(w0.dtype if w0.dtype.kind == "f" else float)
    if dtype not in (np.float32, np.float64):
        raise ValueError(f"w0 must be float32 or float64, not {dtype}")
    if dtype == np.float32 and isinstance(w0, np.ndarray) and not checks.is_traced(target):
        _warn_of_rounding(w0, np.asarray(target)[..., None, :] if classroom else np.asarray(target))
    return _cast(w0, dtype), _cast(target, dtype)


def _warn_of_rounding(w0: np.ndarray, target: np.ndarray) -> None:
    # Numbers of runs that do not match are refused later, by `count_runs`.
    runs = zip(w0.shape[::-1], target.shape[::-1], strict=False)
    if w0.dtype == target.dtype == np.float32 or any(1 != m != n != 1 for m, n in runs):
        return
    if change := rounding.why_changed(w0, target):
        rounding.warn(change, rounding.IN_PYTHON)


def require_finite(distance: Float[Array, "*runs"], w0: Weights, target: Weights) -> None:
    """Refuse NaN and infinity. They show in the distance, which saves a pass over the weights."""
    if checks.is_traced(distance) or np.isfinite(distance).all():
        return
    for name, array in (("w0", w0), ("target", target)):
        if len(places := np.argwhere(~np.isfinite(array))):
            raise ValueError(
                f"{name}{places[0].tolist()} is NaN or infinite in {array.dtype}; "
                "every weight must be finite"
            )
    raise ValueError(f"‖w0 − target‖ overflows {distance.dtype}; rescale them or use float64")


def require_held(student: Student, w0: Weights, target: Weights) -> None:
    """Refuse weights outside the set that the student keeps to."""
    student.require_weights("w0", w0)
    student.require_weights("target", target)


def require_labels(teacher: Instructor, student: Student) -> None:
    """Refuse labels in the teacher's examples that the real or the believed loss cannot take."""
    _check_real_and_believed(partial(require_usable_in, teacher), teacher, student)


def require_losses(teacher: Instructor, student: Student, dtype: np.dtype) -> None:
    """Refuse a real or a believed loss that cannot be traced."""
    _check_real_and_believed(
        lambda one: loss_identity(in_precision(one, dtype), dtype), teacher, student
    )


def _check_real_and_believed(
    check: Callable[[Student], object], teacher: Instructor, student: Student
) -> None:
    check(student)
    if (believed := teacher.believed(student)) is not student:
        try:
            check(believed)
        except ValueError as error:
            raise ValueError(f"in the teacher's belief, {error}") from error


def count_runs(runs: Any, lengths: dict[str, int | None]) -> int | None:
    """The length of the runs axis that the inputs broadcast to, or None if none has one."""
    known = {name: length for name, length in lengths.items() if length is not None}
    if runs is not None:
        known["runs="] = runs = checks.count("runs", runs, least=1)
    total = runs or max(known.values(), default=None)
    if any(length not in (1, total) for length in known.values()):
        listed = ", ".join(f"{name} has {length}" for name, length in known.items())
        raise ValueError(f"the numbers of runs do not match: {listed}")
    return total


def run_indices(runs: int | None, first_run: Any, xp: Any = np) -> UInt32[Array, "runs"]:
    """The indices that the runs' draws depend on, as an array of the module `xp`."""
    first_run, runs = checks.count("first_run", first_run), runs or 1
    checks.count("first_run + runs", first_run + runs, most=2**32)
    return xp.arange(runs, dtype=np.uint32) + np.uint32(first_run)


def measures(asked: Any, student: Student, dim: int, dtype: np.dtype) -> Measures:
    """The measures as arguments of `jax.jit`, each tried on the shape of w."""
    if not isinstance(asked, Mapping | None):
        raise ValueError(
            'measures must be a dict, such as {"accuracy": ft.measures.Accuracy(x, y)}'
        )
    ready = {str(name): as_pytree(f"the measure {name!r}", f) for name, f in (asked or {}).items()}
    ready = in_precision(checks.unmasked("a measure", ready), dtype)
    for name, measure in ready.items():
        try:
            require_usable_in(measure, student)
        except ValueError as error:
            raise ValueError(f"in the measure {name!r}, {error}") from error
        try:
            value = _shape_of(measure, student, np.zeros(dim, dtype))
        except TypeError as error:
            cause = str(error).partition("\n")[0]
            raise ValueError(
                f"the measure {name!r} failed when called as f(student, w): {cause}"
            ) from error
        if getattr(value, "shape", None) != ():
            raise ValueError(f"the measure {name!r} must return a JAX scalar, not {value}")
    return ready


def _shape_of(measure: Any, student: Student, w: Any) -> Any:
    return eqx.filter_eval_shape(lambda measure, *rest: measure(*rest), measure, student, w)


def tolerance(tol: Any, dtype: np.dtype) -> Scalar:
    return _cast(checks.number("tol", tol, zero=True), dtype)


def parts(
    teacher: Any, student: Any, rates: Any, dtype: np.dtype, kind: type[Instructor] = Teacher
) -> Parts:
    """The three parts, checked, with their numbers as arrays of `dtype`."""
    require_parts(teacher, student, rates, dtype, kind)
    return in_precision((teacher, student, rates), dtype)


def require_parts(
    teacher: Any, student: Any, rates: Any, dtype: np.dtype, kind: type[Instructor]
) -> None:
    """`require_part` for all three."""
    if kind is Teacher and isinstance(teacher, ClassroomTeacher):
        raise ValueError(
            f"{type(teacher).__name__} teaches a classroom: call ft.teach_classroom, or set "
            "students = N at the top of a config"
        )
    require_part("teacher", teacher, kind, dtype)
    require_part("student", student, Student, dtype)
    require_part("rates", require_process("rates", rates), Rates, dtype)
    if teacher.knows_the_rate and rates.is_adversary:
        raise ValueError(unforeseeable(rates))


def require_part(name: str, part: Any, kind: type, dtype: np.dtype) -> None:
    """Refuse a part of the wrong class, or with a number that `dtype` cannot hold."""
    for path, leaf in jax.tree.leaves_with_path(checks.part(name, part, kind)):
        if isinstance(leaf, np.ma.MaskedArray):
            checks.unmasked(name + jax.tree_util.keystr(path), leaf)
        if isinstance(leaf, float):
            require_in_range(name + jax.tree_util.keystr(path), leaf, dtype)
        elif isinstance(leaf, np.ndarray) and leaf.itemsize > dtype.itemsize and leaf.size:
            largest = max(1.0, float(leaf.max()), -float(leaf.min()))
            require_in_range(f"an entry of {name}{jax.tree_util.keystr(path)}", largest, dtype)


def require_in_range(name: str, value: float, dtype: np.dtype) -> None:
    """Refuse NaN, and a number that `dtype` would turn into 0 or infinity."""
    info = np.finfo(dtype)
    if math.isnan(value):
        raise ValueError(f"{name} is NaN")
    if abs(value) not in (0, math.inf) and not float(info.tiny) <= abs(value) <= float(info.max):
        raise ValueError(f"{name} is {value:g}, outside the range of {dtype}")


def in_precision(tree: _Tree, dtype: np.dtype) -> _Tree:
    """Every float in `tree` as an array of `dtype`, so that no new value causes a new trace."""

    def convert(leaf: Any) -> Any:
        if isinstance(leaf, float) or eqx.is_inexact_array(leaf):
            return _cast(leaf, dtype)
        return leaf

    return jax.tree.map(convert, tree)


def _cast(value: Any, dtype: np.dtype) -> Any:
    if isinstance(value, jax.Array):
        is_ready = value.dtype == dtype and not jax.typeof(value).weak_type
        return value if is_ready else jnp.asarray(value, dtype)
    with np.errstate(over="ignore"):  # a weight that overflows is reported by name
        return np.asarray(value, dtype)
