"""The `fuzzy-teach` command. Heavy imports wait until they are needed, so --help is quick."""

import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    import xarray as xr

    from .sweeps.plan import Plan

RESULTS, FIGURE = "results.nc", "convergence.png"
_WAYS_OUT = "choose another folder with --out, or replace it with --overwrite"

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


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
) -> None:
    """Run a sweep, print a row per cell, and save results.nc and convergence.png."""
    from .sweeps.config import EXAMPLE
    from .sweeps.plan import make_plan

    config = config or EXAMPLE
    out = out or Path("results") / config.stem
    try:
        plan = make_plan(config)
        results = None if overwrite else _finished(plan, out)
        if results is None:
            results = _sweep(plan, out)
        else:
            print(f"{out / RESULTS} already holds this sweep, so it was not run again.\n")
        _draw(results, out / FIGURE)
    except (ValueError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        raise typer.Exit(2) from None
    _print(results, out)


def _finished(plan: "Plan", out: Path) -> "xr.Dataset | None":
    """This sweep's results if `out` holds them, and None if nothing is in the way."""
    from .sweeps.results import load_finished

    if (out / RESULTS).exists():
        try:
            return load_finished(plan, out / RESULTS)
        except ValueError as error:
            raise ValueError(f"{error}; {_WAYS_OUT}") from None
    if (out / FIGURE).exists():
        raise ValueError(f"{out / FIGURE} already exists; {_WAYS_OUT}")
    return None


def _sweep(plan: "Plan", out: Path) -> "xr.Dataset":
    from rich.console import Console
    from rich.progress import Progress

    from .sweeps.results import save
    from .sweeps.run import run_plan

    try:
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    except OSError as error:
        raise ValueError(f"cannot write into the folder {out}: {error.strerror}") from None
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Teaching", total=len(plan.cells) * plan.runs)
        results = run_plan(plan, lambda runs: progress.advance(task, runs))
    save(results, out / RESULTS)
    (out / FIGURE).unlink(missing_ok=True)  # it shows the results that were just replaced
    return results


def _draw(results: "xr.Dataset", path: Path) -> None:
    from .reports.figures import convergence_figure

    if not path.exists():
        convergence_figure(results).savefig(path, dpi=150)


def _print(results: "xr.Dataset", out: Path) -> None:
    from rich.console import Console

    from .reports.table import notes, summary_table

    # Wider than any table, so that no number is ever cut to fit a narrow window.
    Console(width=10_000).print(summary_table(results))
    for line in notes(results):
        print(f"\n{line}")
    print(f"\n{results.sizes['run']:,} runs per cell. Saved: {out / RESULTS} and {out / FIGURE}")
