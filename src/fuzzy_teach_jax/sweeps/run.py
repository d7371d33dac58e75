"""The one path of a sweep: config → plan → chunks → results."""

import importlib.util
import logging
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import xarray as xr

from ..core import checks
from ..runtime import devices
from . import workers as local
from .chunks import Cutting, cut
from .config import Source
from .estimate import Estimate
from .folder import Folder, locked
from .job import Job
from .plan import make_plan
from .timing import timing

_RUN_AGAIN = "The chunks in %s are damaged or from another version, so the sweep starts again."

log = logging.getLogger("fuzzy_teach_jax.sweeps")

Progress = Callable[[int, int], None]


def sweep(
    config: Source,
    out: str | PathLike[str] | None = None,
    *,
    overwrite: bool = False,
    workers: int | None = None,
    scheduler: Any = None,
    chunk_runs: int | None = None,
    progress: Progress | None = None,
) -> xr.Dataset:
    """Run every cell of a grid of experiments, on all local devices or on a Dask cluster.

    Each list that stands in the config where one value is expected is an axis of the grid.

    Args:
        config: the path of a TOML file, or a dict with the same keys. A dict may also hold
            functions, classes and parts, and arrays in place of lists. **A Python file that the
            config names is run.**
        out: a folder for `results.nc`. The same call continues a sweep that was interrupted there,
            and loads one that was finished. None keeps nothing on disk.
        overwrite: whether to replace another sweep in `out`, which is otherwise refused.
        workers: the number of processes of a local Dask cluster to start.
        scheduler: the address of a Dask scheduler to join, or a Dask cluster object.
        chunk_runs: about how many runs are saved together. A resumed sweep keeps its own number.
        progress: a function of the number of runs that are saved and the number in all. It is
            called at the start and after each chunk, unless the sweep was already finished.

    Returns:
        An `xarray.Dataset` of the results, with a dimension for each axis of the grid.

    Raises:
        ValueError: for bad input, before any run.

    Example:
        >>> import fuzzy_teach_jax as ft
        >>> config = {"runs": 10, "teacher": {"low": 0.1, "high": [0.3, 0.9]}, "rates": "worst"}
        >>> ft.sweep(config)["measured_rate"].round(2).values.tolist()  # ρ for each interval
        [0.5, 0.8]
    """
    chosen_workers, chunk_runs = _chosen_workers(workers, scheduler), _chunk_runs(chunk_runs)
    plan = make_plan(config)
    with ExitStack() as stack:
        path = Path(stack.enter_context(tempfile.TemporaryDirectory()) if out is None else out)
        if out is not None:  # no other command knows of a temporary folder
            stack.enter_context(locked(path))
        folder = Folder(path, plan, overwrite)
        if (dataset := folder.finished()) is not None:
            return dataset
        begun = folder.cutting()
        with chosen_workers as started:
            cutting = begun or Cutting(started.on_cpu, chunk_runs, max(started.slots(), 1))
            groups, chunks = cut(plan, cutting)
            # With no usable chunk the manifest is written again, in case another version began the
            # sweep.
            if not (begun and any(map(folder.holds, chunks))):
                if begun and folder.has_work:
                    log.warning(_RUN_AGAIN, path)
                folder.begin(cutting)
            job, missing = Job(plan, groups), [one for one in chunks if not folder.holds(one)]
            total, tell = len(plan.cells) * plan.runs, progress or (lambda saved, total: None)
            tell(saved := total - sum(chunk.size for chunk in missing), total)
            for chunk, content in started.run(job, missing):
                folder.save(chunk, content)
                tell(saved := saved + chunk.size, total)
        dataset = job.gather(chunks, folder.read)
        if out is not None:
            folder.finish(dataset)
        return dataset


def dry_run(config: Source, *, chunk_runs: int | None = None, trial: bool = True) -> Estimate:
    """Check `config`, and estimate what `sweep` would take on this machine. Nothing is saved.

    Args:
        config: the path of a TOML file, or a dict, as for `sweep`.
        chunk_runs: about how many runs would be saved together, as for `sweep`.
        trial: whether to estimate the time too, by compiling and running a few batches. An error
            that the user's own parts cause in those is raised.

    Returns:
        An `Estimate` of the counts, the memory, the disk space and the time.
    """
    plan, slots = make_plan(config), len(local.local_slots())
    groups, chunks = cut(plan, Cutting(devices.on_cpu(), _chunk_runs(chunk_runs), slots))
    estimate = Estimate.of(plan, groups, chunks, slots)
    if not trial:
        return estimate
    return replace(estimate, **timing(config, plan, groups, chunks)._asdict())


def _chunk_runs(asked: int | None) -> int | None:
    return None if asked is None else checks.count("chunk_runs", asked, least=1)


def _chosen_workers(workers: int | None, scheduler: Any) -> AbstractContextManager[local.Workers]:
    """Check the choice of workers, and return a context that starts them when it is entered."""
    if workers is None and scheduler is None:
        return local.local()
    if workers is not None and scheduler is not None:
        raise ValueError("give workers to start a cluster or scheduler to join one, not both")
    if workers is not None:
        workers = checks.count("workers", workers, least=1, most=max(16, 4 * devices.cores()))
    if importlib.util.find_spec("distributed") is None:
        raise ValueError('a cluster needs Dask: pip install distributed, or the extra "[cluster]"')
    from .cluster import connected

    return connected(workers, scheduler)
