"""A sweep's folder, which has one writer at a time and in which every write is atomic."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import filelock
import xarray as xr

from .. import __version__
from . import results
from .chunks import Chunk, Cutting
from .plan import SweepPlan

PAGE = "report.html"
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_CHUNK_FORMAT = b"2"  # raise it when chunks change their content, so that older ones are run again
_WAYS_OUT = "choose another folder, or replace it with --overwrite (in Python, overwrite=True)"


def report_files(experiment: str) -> list[str]:
    """List the files that a report writes beside the results. The first is the main figure."""
    figures = ["convergence", "steps"] if experiment == "teaching" else [experiment]
    pdfs = [f"{name}.pdf" for name in (*figures, "heat_map")]
    return [f"{figures[0]}.png", *pdfs, "summary.csv", "summary.tex", "floats.tex", PAGE]


def writable(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise ValueError(f"cannot write into the folder {folder}: {error.strerror}") from None
    return folder


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Lock the folder against other sweeps. The system releases the lock if the process dies."""
    # Without `flock` the lock would be the file's existence, which outlasts a killed process.
    lock = filelock.FileLock(writable(folder) / ".lock", fallback_to_soft=False)
    try:
        held = lock.acquire(timeout=0)
    except filelock.Timeout:
        raise ValueError(
            f"another command is writing into {folder}; wait for it, or choose another folder"
        ) from None
    except OSError as error:
        raise ValueError(
            f"cannot lock the folder {folder}: {error.strerror}. A sweep needs a file system with "
            "flock, which some network drives lack; choose a folder on a local disk with --out "
            "(in Python, out=), and copy the results afterwards"
        ) from None
    with held:
        yield


def write(path: Path, content: bytes | memoryview) -> None:
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        advice = "what was saved is kept, so make room and run the same command again"
        raise OSError(error.errno, f"cannot write {path}: {error.strerror}; {advice}") from None
    finally:
        partial.unlink(missing_ok=True)


@dataclass(frozen=True)
class Folder:
    """The results and the chunks of one plan. Use it under `locked`."""

    path: Path
    plan: SweepPlan
    overwrite: bool

    def finished(self) -> xr.Dataset | None:
        """Load this sweep's results if they are here. Return None if it still has to be run.

        Unless `overwrite` is set, a folder that holds another sweep's results or report is refused.
        """
        if self.overwrite:
            return None
        if not (self.path / results.RESULTS).exists():
            for name in report_files(self.plan.experiment):
                if (self.path / name).exists():
                    raise ValueError(f"{self.path / name} already exists; {_WAYS_OUT}")
            return None
        try:
            dataset = results.load(self.path)
        except ValueError as error:
            raise ValueError(f"{error}; {_WAYS_OUT}") from None
        if changes := results.differences(dataset.attrs, self.plan):
            raise self._refusal(f"{self.path / results.RESULTS} holds another sweep", changes)
        return dataset

    def cutting(self) -> Cutting | None:
        """Return how this sweep was cut into chunks if it was begun here, and otherwise None."""
        if not self._manifest.exists():
            return None
        try:
            stored = json.loads(self._manifest.read_bytes())
            cutting, changes = Cutting(**stored["cutting"]), results.differences(stored, self.plan)
            changes = changes or [
                f"{key} was {stored.get(key)} and is now {value}"
                for key, value in self._layout.items()
                if stored.get(key) != value
            ]
        except (ValueError, KeyError, TypeError):
            changes = [f"{self._manifest} is damaged"]
        if changes and self.has_work and not self.overwrite:
            raise self._refusal(f"{self.path} holds another sweep that is not finished", changes)
        return None if changes else cutting

    @property
    def has_work(self) -> bool:
        """Whether a sweep that was begun here has saved any chunk, usable or not."""
        return any(file != self._manifest for file in self._chunks.iterdir())

    def begin(self, cutting: Cutting) -> None:
        self._clear()
        self._chunks.mkdir()
        manifest = results.identity(self.plan) | self._layout | {"cutting": cutting._asdict()}
        write(self._manifest, json.dumps(manifest).encode())
        vars(self).pop("_manifest_digest", None)

    def save(self, chunk: Chunk, content: bytes) -> None:
        write(self._chunks / chunk.name, content + self._checksum(chunk, content))

    def read(self, chunk: Chunk) -> bytes:
        stored = (file := self._chunks / chunk.name).read_bytes()
        content, checksum = stored[:-_CHECKSUM_BYTES], stored[-_CHECKSUM_BYTES:]
        if checksum != self._checksum(chunk, content):
            raise ValueError(f"{file} was changed after it was saved; run the same command again")
        return content

    def holds(self, chunk: Chunk) -> bool:
        """Say whether the chunk is here and whole, and was saved under this name by this sweep."""
        try:
            self.read(chunk)
        except (FileNotFoundError, ValueError):
            return False
        return True

    def finish(self, dataset: xr.Dataset) -> None:
        """Save the results in place of the chunks, and of an earlier sweep and its report."""
        for name in report_files(self.plan.experiment):
            (self.path / name).unlink(missing_ok=True)
        write(self.path / results.RESULTS, results.encoded(dataset))
        self._clear()

    def _checksum(self, chunk: Chunk, content: bytes) -> bytes:
        """Return a checksum of the content, the chunk's name and the sweep's manifest."""
        place = _CHUNK_FORMAT + self._manifest_digest + chunk.name.encode()
        return hashlib.sha256(place + content).digest()

    @cached_property
    def _manifest_digest(self) -> bytes:
        return hashlib.sha256(self._manifest.read_bytes()).digest()

    @property
    def _chunks(self) -> Path:
        return self.path / "unfinished.chunks"

    @property
    def _manifest(self) -> Path:
        return self._chunks / "sweep.json"

    @property
    def _layout(self) -> dict[str, Any]:
        """What decides, beside the config's values, which runs a chunk holds."""
        is_teaching = self.plan.experiment == "teaching"
        surveys = len({cell.surveyed for cell in self.plan.cells}) if is_teaching else 0
        return {
            "the number of surveys": surveys if surveys > 1 else None,
            "the order of the axes": [axis.name for axis in self.plan.axes],
            "the version of fuzzy-teach-jax": __version__,
        }

    def _clear(self) -> None:
        if self._chunks.exists():
            shutil.rmtree(self._chunks)

    def _refusal(self, found: str, changes: list[str]) -> ValueError:
        more = f"; and {len(changes) - 5} more" * (len(changes) > 5)
        return ValueError(f"{found} ({'; '.join(changes[:5])}{more}); {_WAYS_OUT}")
