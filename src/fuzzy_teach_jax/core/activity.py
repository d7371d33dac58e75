"""Tracking whether this process is compiling, surveying or running, by JAX's monitoring events."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import RLock, get_ident
from typing import Any, Self

from jax import monitoring

COMPILING, SURVEYING, RUNNING = "compiling", "surveying", "running"

_SURVEY, _RELAYED = "/fuzzy_teach_jax/survey_duration", "/fuzzy_teach_jax/worker_activity"
# JAX records each of its three events as a scalar when it begins, and as a duration when it ends.
_ACTIVITIES = {
    "/jax/core/compile/jaxpr_trace_duration": COMPILING,
    "/jax/core/compile/jaxpr_to_mlir_module_duration": COMPILING,
    "/jax/core/compile/backend_compile_duration": COMPILING,
    _SURVEY: SURVEYING,
}


@contextmanager
def surveying() -> Iterator[None]:
    """Announce a survey in the way that JAX announces a compilation."""
    monitoring.record_scalar(_SURVEY, began := time.time())
    try:
        yield
    finally:
        monitoring.record_event_duration_secs(_SURVEY, time.time() - began)


def relay(worker: str, activity: str) -> None:
    """Tell every `Watch` in this process what a worker process is doing."""
    monitoring.record_event(_RELAYED, worker=worker, activity=activity)


class Watch:
    """A context manager that tracks the present activity, and the seconds that each has taken.

    The activity is `RUNNING` only while no thread and no worker compiles or surveys.

    Args:
        changed: a function that is called with each new activity.
        clock: a function that gives the time in seconds.
    """

    def __init__(
        self,
        changed: Callable[[str], Any] = lambda activity: None,
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        self.activity = RUNNING
        self.last_pause = 0.0
        """The seconds of running that had passed at the last compilation or survey."""
        self._changed, self._clock, self._since, self._lock = changed, clock, clock(), RLock()
        self._seconds = defaultdict[str, float](float)
        # Open events are counted by thread, since traces may be nested.
        self._open = Counter[tuple[int, str]]()
        self._of_workers: dict[str, str] = {}

    def __enter__(self) -> Self:
        monitoring.register_event_duration_secs_listener(self._ended)
        monitoring.register_scalar_listener(self._began)
        monitoring.register_event_listener(self._relayed)
        return self

    def __exit__(self, *_: object) -> None:
        monitoring.unregister_event_listener(self._relayed)
        monitoring.unregister_scalar_listener(self._began)
        monitoring.unregister_event_duration_listener(self._ended)

    def seconds(self, activity: str) -> float:
        with self._lock:
            self._update()
            return self._seconds[activity]

    def forget_workers(self) -> None:
        """Count all workers as running until they report otherwise, which a lost one never does."""
        with self._lock:
            self._of_workers.clear()
            self._update()

    def _began(self, event: str, *_: Any, **details: Any) -> None:
        self._count(event, +1)

    def _ended(self, event: str, *_: Any, **details: Any) -> None:
        self._count(event, -1)

    def _count(self, event: str, change: int) -> None:
        if event in _ACTIVITIES:
            with self._lock:
                # Adding counters drops counts below 1, so the end of an event that began before
                # this watch is ignored.
                self._open += Counter({(get_ident(), _ACTIVITIES[event]): change})
                self._update()

    def _relayed(self, event: str, **details: Any) -> None:
        if event == _RELAYED:
            with self._lock:
                self._of_workers[details["worker"]] = details["activity"]
                self._update()

    def _update(self) -> None:
        now, before = self._clock(), self.activity
        self._seconds[before] += now - self._since
        self._since = now
        present = {*(activity for _, activity in self._open), *self._of_workers.values()}
        self.activity = next((one for one in (COMPILING, SURVEYING) if one in present), RUNNING)
        if self.activity != RUNNING:
            self.last_pause = self._seconds[RUNNING]
        if self.activity != before:
            self._changed(self.activity)
