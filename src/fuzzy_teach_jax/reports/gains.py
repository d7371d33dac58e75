"""The gain q(γ) along a line of examples: at one step of a run, or at a loss's worst point."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ..core import checks
from ..engine import Status
from ..runtime.result import Runs
from ..solvers.labels import LABELS, label_at, truthful
from ..students import Example, Student
from ..theory.verdict import Teachability
from .lessons import add_best_gain, belief_of, one_run, steps_of
from .style import COLOURS, Keys, add_own_legend, paper
from .text import literal

Samples = Float[np.ndarray, "samples"]

_SAMPLES = 801
_REACH = 2  # the curve runs to this multiple of the example shown, on either side of 0


def plot_gain(
    found: Teachability | Runs, axes: Axes, *, step: int = 0, student: Student | None = None
) -> None:
    """Draw the gain curve q(γ) = γ·ℓ′(⟨w, x⟩, y), with the example that the teacher chose.

    A step multiplies the error along δ = w − w* by 1 − ηq. So gains in (0, 2/U), which are shaded,
    help at every rate, and q* = 2/(L + U) is the best. For a run, the curve follows the multiples
    of the example shown, with γ = ⟨x, δ⟩/‖δ‖². Their labels are the target's if the run's were, and
    are else held at the one shown. At the step where a run stalled, it follows the ray x = γδ.

    Args:
        found: one run with the full record, or what `ft.teachability` found, which is drawn at its
            worst point.
        axes: where to draw.
        step: for a run, the step to draw, from 0.
        student: for a run that came out of `jit`, `vmap` or a pickle and so has no `origin`, the
            student who was taught.
    """
    with paper(axes):
        if isinstance(found, Teachability):
            add_own_legend(axes, at_witness(found, axes))
        else:
            add_own_legend(axes, _at_step(one_run(found, "target"), axes, step, student))


def why_no_curve(run: Runs) -> str:
    """Why a run's steps have no gain curve, or "" if they have."""
    if run.is_classroom or run.batch_size or run.has_model:
        return "a gain curve is for one student with no model, who is shown one example a step"
    return "" if steps_of(run) or run.status == Status.STALLED else "this run was shown no example"


def _at_step(run: Runs, axes: Axes, step: int, student: Student | None) -> Keys:
    if reason := why_no_curve(run):
        raise ValueError(reason)
    if student is None and run.origin is None:
        raise ValueError("this run has lost its parts to jit, vmap or pickling; pass student=")
    student = checks.part("student", student or run.origin.student, Student)  # type: ignore[union-attr]
    step = checks.count("step", step, most=steps_of(run) - int(run.status != Status.STALLED))
    radius, is_shown = run.origin.radius if run.origin else np.inf, step < steps_of(run)
    w, target = np.asarray(run.weights, float)[step], np.asarray(run.target, float)
    if is_shown:
        x, y = np.asarray(run.x, float)[step], float(np.asarray(run.y)[step])
        labels = run.labels if run.labels in ("value", "sign") else None
    else:
        along = np.asarray(student.split(w - target)[0])
        length = radius / 1.5 if radius < np.inf else 2 / np.linalg.norm(w - target)
        x, y = along * length / (np.linalg.norm(along) or 1), 1.0
        labels = truthful(student, run.labels if run.labels in LABELS else "free")
    multiples = np.append(np.linspace(-_REACH, _REACH, _SAMPLES), 1)
    gamma, gain = _along(student, w, target, multiples[:, None] * x, y, labels)
    (gamma, gain), chosen = (gamma[:-1], gain[:-1]), (gamma[-1], gain[-1])

    low, high = belief_of(run, step)
    is_permitted = np.abs(multiples[:-1]) * np.linalg.norm(x) <= radius * (1 + 1e-5)
    finite = gain[np.isfinite(gain)]
    top = min(finite.max(initial=0), 2 * abs(chosen[1]) if is_shown else np.inf)
    if high > 0 and student.is_plain and add_best_gain(axes, low, high, finite.max(initial=0)):
        axes.axhspan(0, 2 / high, color=COLOURS[2], alpha=0.1, linewidth=0)
        top = max(2 / high, chosen[1] * is_shown)
    top = top or -finite.min(initial=0) or 1
    gain, keys = _parted_at_jumps(gain, top), Keys()
    axes.plot(gamma, np.where(is_permitted, gain, np.nan), color=COLOURS[0])
    if not is_permitted.all():
        beyond = np.where(is_permitted, np.nan, gain)
        (keys[r"$\Vert x\Vert  > R$"],) = axes.plot(gamma, beyond, ":", color=COLOURS[0])
    if is_shown:
        keys["example shown"] = _mark(axes, *chosen)
    bottom = min(max(finite.min(initial=0), -top), chosen[1] * is_shown) - top / 20
    axes.set(ylim=(bottom, 1.35 * top), xlabel="$γ$", ylabel=f"gain $q(γ)$ at step {step}")
    axes.margins(x=0)
    axes.grid(alpha=0.3)
    return keys


def _along(
    student: Student,
    w: Float[np.ndarray, "d"],
    target: Float[np.ndarray, "d"],
    examples: Float[np.ndarray, "samples features"],
    y: float,
    labels: str | None,
) -> tuple[Samples, Samples]:
    """γ and q = ⟨g, δ⟩/‖δ‖² of each example. `labels` is the truthful kind, or None to keep y."""
    dual = (w - target) / np.sum((w - target) ** 2)

    def of_example(x: jax.Array, w: jax.Array) -> tuple[jax.Array, jax.Array]:
        features = student.features(x)
        label = label_at(student, labels or "free", features @ target, y)
        return features @ dual, student.gradient(w, Example(x, label)) @ dual

    # A new function each time, so that a loss which has changed is traced afresh.
    with jax.enable_x64():
        gamma, gain = jax.jit(jax.vmap(of_example, (0, None)))(examples, jnp.asarray(w))
    return np.asarray(gamma), np.asarray(gain)


def at_witness(found: Teachability, axes: Axes) -> Keys:
    """Draw q(γ) where the loss is hardest to teach, and return the legend's entries."""
    gamma, gains, best = found.curve
    best_gain, too_much = 2 / (found.low + found.high), 2 / found.high
    axes.set(xlim=(np.abs(gamma).min(), gamma.max() * 1.2), xscale="log")
    keys = _add_references(axes, found.low, found.high)
    for (name, gain), colour in zip(gains.items(), (COLOURS[0], COLOURS[3]), strict=False):
        gain = _parted_at_jumps(gain, too_much)
        for side, sign, line in ((gamma > 0, ">", "-"), (gamma < 0, "<", ":")):
            label = f"$γ {sign} 0$, {literal(name)}"
            (keys[label],) = axes.plot(np.abs(gamma[side]), gain[side], line, color=colour)
    if best:
        keys["best example"] = _mark(axes, abs(best[0]), best[1])

    # A gain far below q* would lie flat on a linear axis.
    shown = np.concatenate(list(gains.values()))
    shown = np.clip(shown[np.isfinite(shown)], -too_much, too_much)
    if best and best[1] < best_gain / 20:
        axes.set(yscale="log", ylim=(best[1] / 1e3, too_much * 3))
    else:
        axes.set(ylim=(np.min(shown, initial=0) - too_much / 20, too_much * 1.3))
    axes.set(xlabel="$|γ|$, where $x = γδ$", ylabel="gain $q(γ)$")
    axes.grid(alpha=0.3)
    return keys


def _add_references(axes: Axes, low: float, high: float) -> Keys:
    return {
        r"$q^{\!*} = 2/(L + U)$": axes.axhline(
            2 / (low + high), color="black", ls="--", linewidth=0.6
        ),
        "helps: $0 < q < 2/U$": axes.axhspan(0, 2 / high, color=COLOURS[2], alpha=0.1, linewidth=0),
    }


def _mark(axes: Axes, gamma: float, gain: float) -> Line2D:
    size = 1.4 * rcParams["lines.markersize"]
    return axes.plot(gamma, gain, "o", color=COLOURS[1], markersize=size, zorder=3)[0]


def _parted_at_jumps(gain: Samples, scale: float) -> Samples:
    """`gain` with a gap at each jump, where a joining line would suggest a root."""
    with np.errstate(invalid="ignore"):
        rise = np.abs(np.diff(gain, prepend=gain[0]))
        jumps = rise > scale / 100 + 10 * np.maximum(np.roll(rise, 1), np.roll(rise, -1))
    return np.where(jumps, np.nan, gain)
