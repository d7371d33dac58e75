"""Ctrl-C is heard while a loop runs, and ends it. Nothing here is timed."""

import signal
import sys
import threading

import jax
import numpy as np
import pytest
from problems import MINIMAX, SQUARED

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.engine import loop
from fuzzy_teach_jax.runtime import batches, devices

pytestmark = pytest.mark.skipif(
    sys.platform == "win32" or not devices.on_cpu(), reason="needs POSIX signals and a CPU"
)

STEPS, SIGNAL_AT = 32_000, 100
heard = threading.Event()


def press_ctrl_c():
    """The loop is held here until the main thread has answered, so the outcome is no race."""
    if not heard.is_set():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        assert heard.wait(60)


class Interrupting(ft.rates.Rates):
    """A rate of 0, with which a run never ends."""

    def draw(self, state, t, noise, outcome):
        jax.lax.cond(t == SIGNAL_AT, lambda: jax.debug.callback(press_ctrl_c), lambda: None)
        return 0.0, state


def lone(**options):
    ft.simulate(MINIMAX, SQUARED, Interrupting(), [2.0, 1.0], [1.0, 0.0], steps=STEPS, **options)


CALLS = {
    "summary": lambda: lone(record="summary"),
    "curves of full vectors": lambda: lone(reduce=False),
    "classroom": lambda: ft.teach_classroom(
        ft.teachers.Classroom(0.1, 0.5), SQUARED, Interrupting(), [[2.0]], [1.0], steps=STEPS
    ),
    "sweep": lambda: ft.sweep(
        {"runs": 1, "steps": STEPS, "teacher": {"low": 0.1, "high": 0.5}, "rates": Interrupting()}
    ),
}


@pytest.mark.parametrize("call", CALLS)
def test_ctrl_c_ends_the_loop_within_a_block_of_steps(call, monkeypatch):
    taken, ended = [], threading.Event()

    def compiled(work, *arguments, really=batches.call_compiled, **options):
        answer = really(work, *arguments, **options)
        if work in (loop.teach, loop.begin_and_teach):
            taken.append(int(np.max(answer["steps_taken"])))
            ended.set()
        return answer

    monkeypatch.setattr(batches, "call_compiled", compiled)
    heard.clear()
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    try:
        with pytest.raises(KeyboardInterrupt):
            CALLS[call]()
        assert not ended.is_set()
    finally:
        heard.set()
        signal.signal(signal.SIGINT, before)
    assert ended.wait(60)
    assert SIGNAL_AT < taken[0] <= SIGNAL_AT + 16
