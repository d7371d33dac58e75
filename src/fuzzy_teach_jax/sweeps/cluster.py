"""Workers on Dask distributed, which reruns the chunks of any that it loses."""

import logging
import math
import os
import pickle
import uuid
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, ExitStack, contextmanager
from threading import Lock
from typing import Any

import dask.config
import distributed
import jax
from distributed.comm import CommClosedError

from ..core import activity, hardware
from ..runtime import devices
from ..runtime.stopping import Stop
from .chunks import Chunk
from .job import Job
from .shipping import packed
from .workers import Submit, Workers

_LOOPBACK = "127.0.0.1"
_PREALLOCATE = "XLA_PYTHON_CLIENT_PREALLOCATE"

log = logging.getLogger("fuzzy_teach_jax.sweeps")


def connected(workers: int | None, scheduler: Any) -> AbstractContextManager[Workers]:
    """Return a context for a new local cluster of `workers` processes, or the one at `scheduler`.

    Call it before the sweep is planned. Planning starts JAX, which would take three quarters of a
    GPU's memory from the workers. The cluster itself starts only when the context is entered.
    """
    os.environ.setdefault(_PREALLOCATE, "false")
    return _connected(workers, scheduler)


def _warn_if_memory_is_held() -> None:
    """Warn if this process holds most of a GPU, as it does if JAX started before the sweep."""
    for device in hardware.usable_devices():
        stats = device.memory_stats() or {}
        if (held := stats.get("pool_bytes", 0)) > stats.get("bytes_limit", math.inf) / 2:
            log.warning(
                "This process holds %.0f GB of %s, which its workers cannot use. Set %s=false "
                "before it first uses JAX.", held / 1e9, device, _PREALLOCATE,
            )  # fmt: skip


@contextmanager
def _connected(workers: int | None, scheduler: Any) -> Iterator[Workers]:
    if workers:
        _warn_if_memory_is_held()
    with ExitStack() as stack:
        # A fork of a process in which JAX has started can deadlock.
        stack.enter_context(dask.config.set({"distributed.worker.multiprocessing-method": "spawn"}))
        address = stack.enter_context(_local_cluster(workers)) if workers else scheduler
        try:
            client = stack.enter_context(distributed.Client(address, set_as_default=False))
        except (OSError, ValueError) as error:
            raise ValueError(f"cannot join a Dask scheduler at {address}: {error}") from None
        # A plugin reaches every worker once, and also those that join later.
        name = f"fuzzy-teach-{uuid.uuid4().hex}"
        executor = client.get_executor(pure=False)

        def assign(job: Job) -> Submit:
            client.subscribe_topic(name, lambda event: activity.relay(*event[1]))
            client.register_plugin(_JobPlugin(packed(job)), name)
            stack.callback(_withdraw, client, name)
            return lambda chunk: executor.submit(_run, name, chunk)

        try:
            on_cpu = client.submit(devices.on_cpu, pure=False).result()
            yield Workers(on_cpu, lambda: sum(client.nthreads().values()), assign)
        except distributed.KilledWorker:
            raise OSError(
                "one chunk has killed several workers, most likely for want of memory; give them "
                "more and run the same command again"
            ) from None
        except (CancelledError, CommClosedError):
            raise OSError(
                "the Dask scheduler was lost; what was saved is kept, so run the same command again"
            ) from None


def _local_cluster(workers: int) -> distributed.LocalCluster:
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        processes=True,
        memory_limit=0,  # Dask would pause a worker for memory that it cannot spill
        # The dashboards' servers start even when they are off, by default on every interface.
        host=_LOOPBACK,
        dashboard_address=f"{_LOOPBACK}:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.CRITICAL,
        env={_PREALLOCATE: "false"},  # each sees all GPUs, and uses one
    )


def _withdraw(client: distributed.Client, name: str) -> None:
    if client.status == "running":
        client.unsubscribe_topic(name)
        client.unregister_worker_plugin(name)


class _JobPlugin(distributed.WorkerPlugin):
    """A Dask plugin that holds the job. A worker unpacks it once, so that it compiles once."""

    def __init__(self, content: bytes) -> None:
        self._content = content

    def setup(self, worker: distributed.Worker) -> None:
        self._lock = Lock()
        self._job: Job | None = None
        self.stop = Stop()

    def teardown(self, worker: distributed.Worker) -> None:
        self.stop.set()

    def job(self) -> Job:
        with self._lock:
            if self._job is None:
                self._job = pickle.loads(self._content)
            return self._job


def _run(name: str, chunk: Chunk) -> bytes:
    worker: Any = distributed.get_worker()
    watch = activity.Watch(lambda doing: worker.log_event(name, (str(worker.name), doing)))
    with jax.default_device(device_of(worker.name)), watch:
        plugin = worker.plugins[name]
        return plugin.job().run(chunk, plugin.stop)


def device_of(worker_name: int | str) -> jax.Device:
    """Choose a worker's device by its number, so that a local cluster shares out the devices.

    dask-cuda numbers its workers too, but also rotates each one's `CUDA_VISIBLE_DEVICES`. So the
    GPUs are counted in the order of their names, which is the same for every worker.
    """
    found = hardware.usable_devices()
    if not isinstance(worker_name, int):
        return found[0]
    names = [name.strip() for name in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")]
    places = list(range(len(found)))
    if len(names) == len(found):
        places.sort(key=lambda place: (len(names[place]), names[place]))
    return found[places[worker_name % len(found)]]
