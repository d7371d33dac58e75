"""Loops that are safe under `vmap` and that suit the device."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np
from jaxtyping import Array, Bool

from . import hardware
from .gradients import select

_State = TypeVar("_State")


def batched_like(number: Array, state: _State) -> _State:
    """Return `state` unchanged, but make `vmap` batch it whenever it batches the scalar `number`.

    Use it on a loop's initial state. If that state is a constant, `vmap` traces the body, finds
    that the state becomes batched, and traces the body again. It traces a `while_loop`'s body a
    third time, which wrapping the body in `jax.jit` prevents.
    """
    return select(number > 0, state, state)


def few_times(count: int, step: Callable[[Array, _State], _State], state: _State) -> _State:
    """Run `lax.fori_loop` with an int32 counter. A GPU unrolls it, so that it is one kernel."""

    def turn(at: tuple[Array, _State], _: None) -> tuple[tuple[Array, _State], None]:
        return (at[0] + 1, step(*at)), None

    unroll = not hardware.current().is_cpu
    start: Any = np.int32(0), state
    return jax.lax.scan(turn, start, length=count, unroll=unroll)[0][1]


def repeat_while(
    test: Callable[[_State], Bool[Array, ""]], step: Callable[[_State], _State], state: _State
) -> _State:
    """Run `lax.while_loop` safely with a `test` that does arithmetic on floats.

    Under `vmap` JAX evaluates the test twice: to see if any run goes on, and to see which. XLA may
    round the two differently, and a run that passes one and fails the other loops for ever. So the
    test is evaluated once, and its answer is carried in the state.
    """

    def tested(state: _State) -> tuple[Bool[Array, ""], _State]:
        return test(state), state

    return jax.lax.while_loop(lambda at: at[0], lambda at: tested(step(at[1])), tested(state))[1]
