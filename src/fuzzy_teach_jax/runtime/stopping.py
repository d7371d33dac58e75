"""Responding to Ctrl-C while compiled loops are running.

Python handles a signal only in its main thread, and not while that thread is inside a compiled
loop. So long loops run in other threads, and the main thread only waits. When it is interrupted, it
stops the loops through memory that it shares with them.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Self

import numpy as np

from . import devices


class Stop:
    """A flag that ends the loops that were given its `switch`, on `set` or on an exception.

    On a CPU, JAX passes an aligned NumPy array to compiled code without copying it, so a running
    loop sees it change. JAX does not promise this, and no result depends on it: a loop that was
    given a copy, as on a GPU, runs to its end. Either way its answer is dropped.
    """

    def __init__(self) -> None:
        self.switch = devices.aligned((2,), np.dtype(bool))
        """Whether a loop goes on: entry 0 if all its runs have stopped, and entry 1 if not."""
        self.switch[:] = False, True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not None:  # After a normal exit, a loop that JAX has only queued must still run.
            self.set()

    def set(self) -> None:
        self.switch[1] = False

    def check(self) -> None:
        """Raise if the loops were stopped. Call it after waiting for an answer, before using it."""
        if not self.switch[1]:
            raise InterruptedError


@contextmanager
def threads(count: int) -> Iterator[ThreadPoolExecutor]:
    """Open a thread pool that cancels its queued work on exit.

    After Ctrl-C it does not wait for its threads either, since they may be compiling, which takes
    seconds and cannot be stopped.
    """
    pool, is_interrupted = ThreadPoolExecutor(count), False
    try:
        yield pool
    except KeyboardInterrupt:
        is_interrupted = True
        raise
    finally:
        pool.shutdown(wait=not is_interrupted, cancel_futures=True)
