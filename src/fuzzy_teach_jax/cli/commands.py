"""The subcommands and their options. Heavy imports are put off, so that --help is quick."""

import itertools
import json
import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    import xarray as xr
    from rich.table import Table

_MOST_PRINTED = 60
_INTERRUPTED = 130  # the shell's exit code for Ctrl-C

_NoCache = Annotated[
    bool,
    typer.Option(
        "--no-cache",
        envvar="FUZZY_TEACH_NO_CACHE",
        help="Neither read nor keep compiled code on disk.",
    ),
]


class _Command(typer.Typer):
    """What must surround the whole process, its help and its usage errors included."""

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        # A character that the terminal lacks is printed as its escape, as on stderr. A question
        # mark in its place could hide a minus sign or an exponent.
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
        try:
            return super().__call__(*arguments, **options)
        except SystemExit as ending:
            if ending.code == _INTERRUPTED:
                # All files are closed by now, and Python would wait for any thread that compiles.
                sys.stdout.flush()
                os._exit(_INTERRUPTED)
            raise


app = _Command(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def main() -> None:
    """Simulate machine teaching when the learning rate is known only to lie in an interval."""


@app.command()
def run(
    config: Annotated[
        Path | None, typer.Argument(help="A TOML config. Without one, the packaged example runs.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where to save.", show_default="results/CONFIG's name"),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the results already in DIR.")
    ] = False,
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="Estimate the cost from a short trial. Saves no results."),
    ] = False,
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="Start a local Dask cluster of N processes.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Join the Dask cluster at this address.")
    ] = None,
    chunk_runs: Annotated[
        int | None, typer.Option(metavar="N", help="About how many runs are saved together.")
    ] = None,
    no_cache: _NoCache = False,
) -> None:
    """Run or resume a sweep, print a row per cell, and save results.nc and a report.

    A config that names a Python file runs that file.
    """
    with _refusing_bad_input(), _pausing():
        from .. import sweeps
        from ..core.printing import counted
        from ..reports.options import options_of
        from ..sweeps.config import EXAMPLE
        from ..sweeps.folder import PAGE
        from ..sweeps.results import RESULTS
        from . import cache, progress

        cache.set_up(not no_cache)
        config = config or EXAMPLE
        out = out or Path("results") / config.stem
        options = options_of(config)
        if dry_run:
            with progress.counting("Trying a few batches"):
                estimate = sweeps.dry_run(config, chunk_runs=chunk_runs)
            print(estimate)
            return
        with progress.of_sweep() as status:
            results = sweeps.sweep(
                config, out, overwrite=overwrite, workers=workers, scheduler=scheduler,
                chunk_runs=chunk_runs, progress=status.tell,
            )  # fmt: skip
        if status.total is None:
            print(f"{out / RESULTS} already holds this sweep, so it was not run again.\n")
        _print(results)
        if options or not (out / PAGE).exists():
            from ..reports import write_report

            write_report(results, out, **options)
    runs = counted(int(results.attrs["runs"]), "run")
    print(f"\n{runs} per cell. Saved: {out / RESULTS} and {out / PAGE}")


@app.command()
def report(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A sweep's folder or results file.")
    ],
    x: Annotated[
        str | None,
        typer.Option("--x", metavar="AXIS", help="Across the heat maps.", show_default="longest"),
    ] = None,
    y: Annotated[
        str | None,
        typer.Option("--y", metavar="AXIS", help="Up the heat maps.", show_default="next longest"),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where to save.", show_default="beside the results"),
    ] = None,
    confidence: Annotated[
        bool, typer.Option("--confidence", help="Draw 95% confidence bands, not the runs' spread.")
    ] = False,
    width: Annotated[
        str | None,
        typer.Option(
            metavar="SIZE",
            help="Of the figures: one-column, two-column or inches.",
            show_default="by their panels",
        ),
    ] = None,
    names: Annotated[
        list[str] | None,
        typer.Option("--name", metavar="OLD=NEW", help="Rename an axis or a value. Repeatable."),
    ] = None,
) -> None:
    """Write one HTML page, PDF figures, and CSV and LaTeX tables. Runs no code of the sweep's."""
    from ..reports import write_report
    from ..reports.options import names_of
    from ..sweeps import load

    with _refusing_bad_input():
        results = load(folder)
        out = out or (folder if folder.is_dir() else folder.parent)
        written = write_report(results, out, x, y, confidence, width=width, names=names_of(names))
    _print(results)
    print("\nSaved:", *written, sep="\n  ")


@app.command()
def check_loss(
    loss: Annotated[
        str,
        typer.Argument(
            metavar="FILE.py:NAME",
            help="Your loss, or a built-in one such as huber. Runs the file.",
        ),
    ],
    low: Annotated[float, typer.Option(metavar="L", help="The lowest learning rate.")],
    high: Annotated[float, typer.Option(metavar="U", help="The highest learning rate.")],
    radius: Annotated[float, typer.Option(metavar="R", help="The largest ‖x‖.")] = math.inf,
    labels: Annotated[
        str | None,
        typer.Option(
            metavar="KIND", help="value, sign, either or free.", show_default="the loss's"
        ),
    ] = None,
    label_bound: Annotated[float, typer.Option(help="The largest free |y|.")] = math.inf,
    activation: Annotated[
        str, typer.Option(metavar="NAME", help="sigmoid, tanh, relu, leaky_relu or FILE.py:NAME.")
    ] = "none",
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="NAME=NUMBER",
            help="A parameter of the loss, or activation.NAME. Repeatable.",
        ),
    ] = None,
    max_distance: Annotated[float, typer.Option(help="The largest ‖w − w*‖ to try.")] = 1.0,
    max_target_norm: Annotated[float, typer.Option(help="The largest ‖w*‖ to try.")] = 1.0,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to save the figure.")] = Path(
        "results/check-loss"
    ),
    no_cache: _NoCache = False,
) -> None:
    """Say whether a loss can be taught robustly, how fast, and where it is worst."""
    from .. import examples, reports, teachability
    from ..sweeps.building import MissingKeyError
    from ..sweeps.catalogue import plain
    from ..sweeps.folder import writable
    from ..sweeps.plan import make_student
    from . import cache

    cache.set_up(not no_cache)
    with _refusing_bad_input():
        tables: dict[str, dict[str, Any]] = {
            "loss": {"kind": loss},
            "activation": {"kind": activation},
        }
        for name, value in map(_setting, settings or []):
            owner = "activation" if name.startswith("activation.") else "loss"
            tables[owner][name.removeprefix(f"{owner}.")] = value
        try:
            student = make_student(tables)
        except MissingKeyError as error:
            raise ValueError(
                f"{error}; use --set NAME=NUMBER or --set activation.NAME=NUMBER"
            ) from None
        ray = examples.Ray(radius, labels and plain(labels), label_bound)
        found = teachability(student, low, high, ray, max_distance, max_target_norm)
        print(found)
        name = loss.rpartition(":")[2].strip()
        figure = _unused(writable(out) / f"{name}.png")
        reports.teachability_figure(found, name).savefig(figure, dpi=200)
    print(f"\nSaved: {figure}")


@app.command()
def reproduce(
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also save the table there, as claims.csv.")
    ] = None,
    no_cache: _NoCache = False,
) -> None:
    """Check each claim of the paper by simulation. Exits with 1 if one fails."""
    from ..claims import run
    from ..reports.claims import claims_frame, claims_summary, claims_table
    from ..sweeps.folder import writable
    from . import cache, progress

    cache.set_up(not no_cache)
    with _refusing_bad_input():
        folder = out and writable(out)
    with progress.counting("Checking") as show:
        done = itertools.count(1)
        claims = run.reproduce(lambda: show(next(done), len(run.EXPERIMENTS)))
    _print_table(claims_table(claims))
    print(f"\n{claims_summary(claims)}")
    if folder:
        with _refusing_bad_input():
            table = _unused(folder / "claims.csv")
            claims_frame(claims).to_csv(table, index=False, encoding="utf-8-sig")
        print(f"Saved: {table}")
    if not all(claim.passed for claim in claims):
        raise typer.Exit(1)


@app.command()
def bench(
    workloads: Annotated[
        list[str] | None,
        typer.Argument(help="Any of A to D, H, H1 to H5, or S.", show_default="all"),
    ] = None,
    runs: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="C takes N/64, H takes N/4, and S takes 32·N.",
            show_default="131,072, or 4,194,304 on a GPU",
        ),
    ] = None,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where to save bench.json, or a .json file's name.")
    ] = Path("results/bench"),
) -> None:
    """Time the standard workloads on this machine's device, and save the figures as JSON."""
    from ..bench import run
    from ..reports.speeds import speeds_note, speeds_sheet
    from ..sweeps.folder import writable, write
    from . import progress

    with _refusing_bad_input():
        names, done = run.checked(workloads, runs), itertools.count(1)
        file = out if out.suffix.lower() == ".json" else out / "bench.json"
        writable(file.parent)
        with progress.counting("Timing") as show:
            measured = run.bench(names, runs, lambda: show(next(done), len(names)))
        _print_table(speeds_sheet(measured).for_terminal())
        print(f"\n{speeds_note(measured)}")
        write(file := _unused(file), json.dumps(measured, indent=2).encode() + b"\n")
    print(f"Saved: {file}")


@contextmanager
def _refusing_bad_input() -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        raise typer.Exit(2) from None
    except MemoryError:
        advice = "What was saved is kept; allow more memory and run the same command again."
        print(f"error: the memory ran out. {advice}", file=sys.stderr)
        raise typer.Exit(2) from None


@contextmanager
def _pausing() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        print("Interrupted. What was saved is kept; the same command continues.", file=sys.stderr)
        raise typer.Exit(_INTERRUPTED) from None


def _setting(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name.strip(), float(value)
    except ValueError:
        raise ValueError(f"--set takes NAME=NUMBER, such as width=0.5, not {text!r}") from None


def _unused(path: Path) -> Path:
    """`path`, or else it with the first number that replaces no file."""
    numbered = (path.with_stem(f"{path.stem}-{n}") for n in itertools.count(2))
    return next(one for one in itertools.chain([path], numbered) if not one.exists())


def _print_table(table: "Table") -> None:
    from rich.console import Console

    # Wider than any table, so that no number is ever cut to fit a narrow window.
    Console(width=10_000).print(table)


def _print(results: "xr.Dataset") -> None:
    from ..reports.table import notes, summary_sheet

    _print_table(summary_sheet(results, _MOST_PRINTED).for_terminal())
    if (cells := int(results["valid"].sum())) > _MOST_PRINTED:
        print(f"\nThese are the first {_MOST_PRINTED} of {cells:,} cells; summary.csv has all.")
    for line in notes(results):
        print(f"\n{line}")
