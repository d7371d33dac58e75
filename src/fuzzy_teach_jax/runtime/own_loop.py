"""The two functions with which a user writes the loop over time."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from ..core.checks import Number
from ..core.forms import user_code
from ..core.identity import Identity
from ..core.precision import full_precision
from ..core.programs import call_compiled
from ..core.tracing import reusing_traces, would_trace
from ..core.vectors import Vector
from ..engine import Lesson, State, draws
from ..engine.draws import Index, Stream
from ..engine.stepping import advance, begin
from ..rates import Rates
from ..students import Example, Student
from ..teachers.base import Teacher, next_example
from . import inputs
from .identities import of_parts
from .sizes import Sizes


@full_precision()
def init(
    teacher: Teacher,
    student: Student,
    rates: Rates,
    w0: Float[ArrayLike, "d"] | Sequence[Any],
    target: Float[ArrayLike, "d"] | Sequence[Any],
    tol: Number = 0.0,
) -> State:
    """Return the state of one run before its first `step`.

    Args:
        teacher: who chooses the examples.
        student: who learns from them.
        rates: the process that gives the student's rates.
        w0: the student's first weights. Their precision is the run's.
        target: the target weights w*.
        tol: the distance at which the run has converged.
    """
    w, goal = (jnp.asarray(vector) for vector in inputs.weights(w0, target, batches=False))
    teacher, student, rates = inputs.parts(teacher, student, rates, w.dtype)
    inputs.require_labels(teacher, student)
    inputs.require_held(student, w, goal)
    state = begin(teacher, student, rates, w, goal, inputs.tolerance(tol, w.dtype))
    inputs.require_finite(state.distance, w, goal)
    return state


@reusing_traces()
@full_precision()
def step(
    teacher: Teacher,
    student: Student,
    rates: Rates,
    state: State,
    t: Index,
    key: PRNGKeyArray,
    run: Index = 0,
) -> tuple[State, Lesson]:
    """Take one step of one run: choose an example, draw a rate, and update the student.

    A run that has stopped is left as it is.

    Args:
        teacher: who chooses the examples.
        student: who learns from them.
        rates: the process that gives the student's rates.
        state: what `init` or the last step returned.
        t: the step, from 0.
        key: a random key, which is the same at every step.
        run: the index of the run. The draws are those that `simulate` makes for this run.

    Returns:
        The next state, and what happened in the step.
    """
    teacher, student, rates = inputs.parts(teacher, student, rates, state.w.dtype)
    dtype, key = state.w.dtype, draws.one_key(key)
    arguments = student, rates, state, jnp.asarray(t), key, jnp.asarray(run, jnp.uint32)
    prepared = teacher.prepared_for(student, dtype, student_steps=1)
    if would_trace((teacher, arguments)):
        return _step(prepared, *arguments)
    # Outside `jit`, JAX would compile the loops of a search again at every step, and keep them all.
    # A user's class may rely on concrete values there, so with one, only the search is compiled.
    has_own_class = any(isinstance(code, type) for code in user_code((teacher, student, rates)))
    if has_own_class and not teacher.search_inputs(jnp.asarray(t)):
        return _step(prepared, *arguments)
    sizes = Sizes.of(teacher, student, {}, state.w.shape, 1, "full", reduce=False)
    traced_rates = None if has_own_class else rates
    identity = Identity.of_all(of_parts(teacher, student, traced_rates, {}, sizes, dtype).values())
    if has_own_class:
        return _step(_Compiled(prepared, identity), *arguments)
    return call_compiled(_step, prepared, *arguments, identity=identity)


class _Compiled(Teacher):
    """A teacher whose choice is compiled."""

    teacher: Teacher
    identity: Identity

    @property
    def knows_the_rate(self) -> bool:
        return bool(self.teacher.knows_the_rate)

    def choose(  # type: ignore[override]
        self,
        state: Any,
        student: Student,
        w: Vector,
        target: Vector,
        key: PRNGKeyArray,
        *,
        t: Int[Array, ""],
        rate: Number | None = None,
    ) -> tuple[Example, Any]:
        arguments = self.teacher, state, student, w, target, key, t, rate
        return call_compiled(next_example, *arguments, identity=self.identity)


def _step(
    teacher: Teacher,
    student: Student,
    rates: Rates,
    state: State,
    t: Int[Array, ""],
    key: PRNGKeyArray,
    run: Index,
) -> tuple[State, Lesson]:
    noise = draws.uniform(key, Stream.RATES, run, t)
    return advance(teacher, student, rates, state, t, noise, key, run)
