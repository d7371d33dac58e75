"""The interface of the workers that run chunks, and workers on this process's own devices."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from queue import SimpleQueue
from typing import NamedTuple

import jax

from ..core import hardware
from ..runtime import devices
from ..runtime.stopping import Stop, threads
from .chunks import Chunk
from .job import Job

Submit = Callable[[Chunk], Future[bytes]]


class Workers(NamedTuple):
    """Threads or processes that run the chunks of a sweep."""

    on_cpu: bool
    slots: Callable[[], int]
    """A function that says how many chunks they can run at once, which may change."""
    assign: Callable[[Job], Submit]
    """A function that gives them a job, and returns a function that starts one of its chunks."""

    def run(self, job: Job, chunks: Iterable[Chunk]) -> Iterator[tuple[Chunk, bytes]]:
        """Yield each chunk's content as it finishes. Few start ahead, to bound the memory."""
        submit, waiting = self.assign(job), iter(chunks)
        started: dict[Future[bytes], Chunk] = {}
        while True:
            room = max(0, 2 * max(self.slots(), 1) - len(started))
            started |= {submit(chunk): chunk for chunk in itertools.islice(waiting, room)}
            if not started:
                return
            for future in wait(started, timeout=5, return_when=FIRST_COMPLETED).done:
                yield started.pop(future), future.result()


def local_slots() -> list[jax.Device]:
    """List a device for each thread. A GPU gets two, so that it works while the host saves."""
    found = hardware.usable_devices()
    count = max(len(found), devices.cores()) if devices.on_cpu() else 2 * len(found)
    return list(itertools.islice(itertools.cycle(found), count))


@contextmanager
def local() -> Iterator[Workers]:
    """Start threads on all local devices. An exception stops the chunks that they are running."""
    slots, stop = local_slots(), Stop()
    devices.keep_freed_memory()
    free: SimpleQueue[jax.Device] = SimpleQueue()
    for device in slots:
        free.put(device)

    @devices.with_these_settings
    def run(job: Job, chunk: Chunk) -> bytes:
        device = free.get()
        try:
            with jax.default_device(device):
                return job.run(chunk, stop)
        finally:
            free.put(device)

    with threads(len(slots)) as pool, stop:
        yield Workers(
            devices.on_cpu(),
            lambda: len(slots),
            lambda job: lambda chunk: pool.submit(run, job, chunk),
        )
