"""`plan`, which tries the greedy sequence and then shorter ones, and replays each as a check."""

import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike, Float

from ..core import checks
from ..core.checks import Number
from ..core.printing import counted
from ..engine.status import Limits
from ..examples import ExampleSet, Ray
from ..rates import Constant
from ..runtime.simulation import simulate
from ..students import Student
from ..teachers import Omniscient
from .course import Bound, Course
from .request import HostVector, Replay, Request
from .result import Plan
from .search import Optimiser, shorten


def plan(
    student: Student,
    rate: Number,
    w0: Float[ArrayLike, "d"] | Sequence[float],
    target: Float[ArrayLike, "d"] | Sequence[float],
    examples: ExampleSet,
    tol: Number,
    *,
    max_steps: int = 1000,
    restarts: int = 1,
    seed: int = 0,
    greedy: bool = True,
) -> Plan:
    """Find a short sequence of examples that brings a student to within `tol` of the target.

    The rate is known and constant. All the examples are optimised together, through the student's
    own update, which can beat the greedy teacher when the radius binds. The optimisation is local,
    so a shorter sequence may exist. It runs in float64, and cannot run under `jit`.

    Args:
        student: any student without noise or a model.
        rate: the student's learning rate η.
        w0: the starting weights, of shape (d,). Its dtype sets the precision of the plan.
        target: the target weights, of shape (d,).
        examples: a `Ball`, `Ray` or `Span`, with its radius and labels.
        tol: the distance ‖w − target‖ to reach.
        max_steps: the longest sequence to try, at most 10,000.
        restarts: the number of random starts at each length, from 1 to 100. The best sequences of
            the neighbouring lengths are tried as well.
        seed: the seed of the random starts.
        greedy: whether to try the sequence of `Omniscient` on the ray too, so that the plan is
            never longer than that. False saves the time that this teacher takes to compile.

    Returns:
        The shortest sequence found that meets `tol` when replayed in the precision of `w0`, or an
        account of why none was found.

    Raises:
        ValueError: for bad input. Finding no plan is not an error: see `Plan.found`.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> student, ball = ft.students.SGD(ft.losses.squared), ft.examples.Ball(radius=1)
        >>> ft.plan(student, 0.5, [2.0, 0.0], [1.0, 0.0], ball, tol=0.1).steps  # each halves δ
        4
    """
    restarts, seed = checks.count("restarts", restarts, 1, 100), checks.count("seed", seed)
    greedy = checks.flag("greedy", greedy)
    request = Request.checked(student, rate, w0, target, examples, tol, max_steps)
    tol, dtype, features = request.tol, request.w0.dtype, len(student.split(request.w0)[0])
    best = request.replay(np.zeros((0, features)), np.zeros(0))

    def answer(failure: str = "") -> Plan:
        x, y, distance = map(jnp.asarray, best)
        if _length(best, tol) is None:
            message = f"No plan was found. {failure}"
            return Plan(message, request.labels, distance, None)
        message = (
            f"A plan of {counted(len(best.y), 'example')} with {request.labels!r} "
            f"labels takes the distance from {best.distance[0]:.6g} to {best.distance[-1]:.3g} in "
            f"{dtype}; tol is {tol:g}."
        )
        return Plan(message, request.labels, distance, (x, y))

    def consider(replay: Replay) -> int | None:
        nonlocal best
        best = min(best, replay, key=lambda one: (max(float(one.distance[-1]), tol), len(one.y)))
        return _length(replay, tol)

    if consider(best) == 0:
        return answer()
    untried = f"Nothing was tried, and the distance stays {best.distance[0]:.6g}"
    if tol < (floor := float(Limits.of(best.distance[0], _norm(request.target), tol).floor)):
        return answer(
            f"{untried}: tol = {tol:g} is below the precision of {dtype}, which is {floor:.3g} at "
            f"this target. {_for_precision(request)}"
        )
    unteachable = _unteachable(request)
    if (beyond := _norm(unteachable)) > tol:
        return answer(
            f"{untried}: a part of w0 − target of length {beyond:.6g} lies outside the span of the "
            "examples, where none can move the student. Widen the span, or raise tol above that."
        )

    tol_in_span = tol * math.sqrt(1 - (beyond / tol) ** 2)
    # Only a plain student keeps its ray within a span.
    if greedy and (request.basis is None or student.is_plain):
        consider(_greedy(request, request.target + unteachable, tol_in_span))
    course, frame = _course(request)
    optimiser = Optimiser(course, request.max_steps, restarts, seed)
    size = max(_norm(request.w0), _norm(request.target))
    spoilt = []  # These are the lengths at which rounding alone kept a sequence from tol.

    def replayed(x: np.ndarray, y: np.ndarray) -> Replay:
        return request.replay(x if frame is None else x @ frame, y)

    def teach_in(steps: int) -> int | None:
        # Aim inside tol by what rounding is likely to add, in this replay or in the user's own.
        aim = max(tol_in_span - request.eps * size * steps**0.5, tol_in_span / 4)
        for lessons in optimiser.attempts(steps, aim):
            if found := consider(replayed(*lessons)):
                return found
            spoilt.append(steps)
        return None

    shorten(teach_in, _length(best, tol), request.max_steps)
    if _length(best, tol) is None:
        if any(map(teach_in, optimiser.skipped_lengths())):
            shorten(teach_in, len(best.y), request.max_steps)
        else:
            consider(replayed(*optimiser.closest()))
    return answer(_account(request, best, bool(spoilt)))


def _length(replay: Replay, tol: float) -> int | None:
    """Return the number of examples if they meet `tol`, and otherwise None."""
    return len(replay.y) if float(replay.distance[-1]) <= tol else None


def _norm(v: HostVector) -> float:
    return math.hypot(*v.tolist())


def _unteachable(request: Request) -> HostVector:
    """Return the part of w₀ − w* outside the examples' span, which a plain student never loses."""
    delta = request.w0.astype(float) - request.target
    if request.basis is None or not request.student.is_plain:
        return np.zeros_like(delta)
    return delta - request.basis @ delta @ request.basis


def _greedy(request: Request, reachable: HostVector, tol: float) -> Replay:
    """Replay what the omniscient teacher shows on the ray to `reachable`."""
    student, rate = request.student, request.rate
    teacher = Omniscient(rate, Ray(request.radius, request.labels, request.label_bound))
    parts = teacher, student, Constant(rate), request.w0, reachable
    # It runs on full vectors and past tol, so that the replay, which rounds differently, still gets
    # there.
    run: Any = simulate(*parts, steps=request.max_steps, tol=tol / 2, record="full", reduce=False)
    x, y = (np.asarray(shown)[: int(run.steps_taken)] for shown in (run.x, run.y))
    return request.replay(x if request.basis is None else x @ request.basis.T @ request.basis, y)


def _course(request: Request) -> tuple[Course, Float[np.ndarray, "2 features"] | None]:
    """Return the problem in float64, and the basis of its plane if it was reduced to one."""
    w0, target = request.w0.astype(float), request.target.astype(float)
    basis, frame = request.basis, None
    if request.student.is_plain:
        # Only the plane of w₀ and w* matters. If they are parallel, QR adds a second direction.
        pair = np.column_stack([w0 - target, target])
        columns, coordinates = np.linalg.qr(pair if basis is None else basis @ pair)
        frame = columns.T if basis is None else columns.T @ basis
        w0, target, basis = coordinates.sum(axis=1), coordinates[:, 1], None

    # With x and y of these sizes, the squared loss is taught in one step.
    x_unit = min(request.radius, request.rate**-0.5)
    y_unit = max(x_unit * _norm(w0), _norm(w0 - target) / (request.rate * x_unit))
    course = Course(
        student=request.student,
        rate=request.rate,
        w0=w0,
        target=target,
        basis=basis,
        x_bound=Bound(request.radius, x_unit),
        y_bound=Bound(request.label_bound, min(request.label_bound, y_unit)),
        rounding_margin=request.eps**0.5,
        labels=request.labels,
        on_ray=request.on_ray,
    )
    return course, frame


def _account(request: Request, closest: Replay, spoilt: bool) -> str:
    """Say what was tried, how close it came and what to change."""
    if spoilt:
        advice = (
            "Sequences met tol while being optimised, but not when replayed in "
            f"{request.w0.dtype}: tol is below that precision here. {_for_precision(request)}"
        )
    else:
        advice = (
            "If the distance was still falling, raise max_steps or the bounds on the examples. If "
            'not, the target may be out of reach: allow other labels ("either" or "free") or a '
            "Ball, raise tol, or raise restarts."
        )
    return (
        f"Sequences with {request.labels!r} labels were tried, up to max_steps = "
        f"{request.max_steps:,}. From {closest.distance[0]:.6g}, the least distance reached was "
        f"{closest.distance[-1]:.6g}, at step {len(closest.y):,}; tol is {request.tol:g}. {advice}"
    )


def _for_precision(request: Request) -> str:
    if request.w0.dtype == np.float64:
        return "Raise tol."
    return 'Raise tol, or use a float64 w0 after jax.config.update("jax_enable_x64", True).'
