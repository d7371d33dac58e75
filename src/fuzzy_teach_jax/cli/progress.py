"""What the command shows while it works: a bar on a terminal, and a few lines in a log."""

import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from ..core.activity import RUNNING, Watch
from ..core.printing import duration

_RECENT = 60.0  # the seconds of running that set the pace, since cells differ in their cost
_FIRST_LINE, _LONGEST_SILENCE = 15.0, 600.0  # in seconds; each wait for a line is twice the last


class SweepStatus:
    """Where a sweep stands. `tell` is its `progress` function."""

    def __init__(self, watch: Watch) -> None:
        self.saved = 0
        self.total: int | None = None
        """None until the runs begin, and for a sweep that was already finished."""
        self.seconds_per_run: float | None = None
        self._watch, self._began = watch, 0.0
        self._marks = deque[tuple[float, int]]()  # the seconds of running, and the runs they gave

    def tell(self, saved: int, total: int) -> None:
        self._watch.forget_workers()
        now = self._watch.seconds(RUNNING)
        if self.total is None:
            if saved:
                print(f"Resuming: {saved:,} of {total:,} runs are saved.", file=sys.stderr)
            self._began = now
        elif self._watch.activity == RUNNING:  # or else these runs were made with the clock stopped
            if not self._marks:  # until they had compiled, the workers were only starting
                self._marks.append((max(self._began, self._watch.last_pause), 0))
            self._marks.append((now, self._marks[-1][1] + saved - self.saved))
            while now - self._marks[1][0] > _RECENT:
                self._marks.popleft()
            (then, before), (_, after) = self._marks[0], self._marks[-1]
            self.seconds_per_run = (now - then) / (after - before)
        self.saved, self.total = saved, total

    @property
    def doing(self) -> str:
        if self.total is None:
            return "Preparing"
        if self.saved == self.total:
            return "Saving"
        has_begun = bool(self._marks) or self._watch.last_pause > self._began
        activity = self._watch.activity
        return activity.capitalize() if has_begun or activity != RUNNING else "Starting"

    @property
    def details(self) -> str:
        if self.total is None:
            return ""
        done = f"{100 * self.saved // self.total}% of {self.total:,} runs"
        if self.seconds_per_run is None or self.saved == self.total:
            return done
        left = duration(self.seconds_per_run * (self.total - self.saved))
        return f"{done}, about {left} of running left"


@contextmanager
def of_sweep() -> Iterator[SweepStatus]:
    """A status that is shown on stderr until the block ends."""
    console = Console(stderr=True)
    with Watch() as watch:
        status = SweepStatus(watch)
        with _bar(status, console) if console.is_terminal else _log(status):
            yield status


@contextmanager
def counting(doing: str) -> Iterator[Callable[[int, int], None]]:
    """A bar for a terminal, and the function that tells it the jobs done and the jobs in all."""
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task(doing, total=None)
        yield lambda done, total: progress.update(task, completed=done, total=total)


@contextmanager
def _bar(status: SweepStatus, console: Console) -> Iterator[None]:
    bar = Progress(
        TextColumn("{task.description:<9}"),
        BarColumn(bar_width=20),
        TimeElapsedColumn(),
        TextColumn("{task.fields[details]}"),
        console=console,
        transient=True,
        auto_refresh=False,
    )
    task = bar.add_task(status.doing, total=None, details="")

    def draw() -> None:
        bar.update(task, description=status.doing, details=status.details)
        bar.update(task, completed=status.saved, total=status.total, refresh=True)

    with bar, _repeating(draw, 0.2, 0.2):
        yield


@contextmanager
def _log(status: SweepStatus) -> Iterator[None]:
    def write() -> None:
        print(f"{status.doing}: {status.details}".removesuffix(": "), file=sys.stderr, flush=True)

    with _repeating(write, _FIRST_LINE, _LONGEST_SILENCE):
        yield


@contextmanager
def _repeating(show: Callable[[], None], first: float, longest: float) -> Iterator[None]:
    """Call `show` from another thread, after waits that double from `first` up to `longest`."""
    ended = Event()

    def repeat() -> None:
        wait = first
        while not ended.wait(wait):
            show()
            wait = min(2 * wait, longest)

    (thread := Thread(target=repeat, daemon=True)).start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
