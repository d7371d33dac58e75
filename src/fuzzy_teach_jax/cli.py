"""The `fuzzy-teach` command. Heavy imports wait until they are needed, so --help is quick."""

import itertools
import math
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    import xarray as xr
    from rich.table import Table

    from .sweeps.plan import Plan

RESULTS = "results.nc"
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
    """Run a sweep, print a row per cell, and save results.nc and a figure."""
    from .sweeps.config import EXAMPLE
    from .sweeps.plan import make_plan

    config = config or EXAMPLE
    out = out or Path("results") / config.stem
    with _refusing_bad_input():
        plan = make_plan(config)
        results = None if overwrite else _finished(plan, out)
        if results is None:
            results = _sweep(plan, out)
        else:
            print(f"{out / RESULTS} already holds this sweep, so it was not run again.\n")
        _draw(results, _figure(plan, out))
    _print(results, out / RESULTS, _figure(plan, out))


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
) -> None:
    """Say whether a loss can be taught robustly, how fast, and where it is worst."""
    from . import examples, reports, teachability
    from .sweeps.building import MissingKeyError
    from .sweeps.catalogue import plain
    from .sweeps.plan import make_student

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
        figure = _unused(_writable(out) / f"{name}.png")
        reports.teachability_figure(found, name).savefig(figure, dpi=150)
    print(f"\nSaved: {figure}")


@app.command()
def reproduce(
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also save the table there, as claims.csv.")
    ] = None,
) -> None:
    """Check each claim of the paper by simulation. Exits with 1 if one fails."""
    from .claims import run
    from .reports.claims import claims_frame, claims_summary, claims_table

    with _refusing_bad_input():
        folder = out and _writable(out)
    with _progress("Checking", len(run.EXPERIMENTS)) as advance:
        claims = run.reproduce(lambda: advance(1))
    _print_table(claims_table(claims))
    print(f"\n{claims_summary(claims)}")
    if folder:
        with _refusing_bad_input():
            table = _unused(folder / "claims.csv")
            claims_frame(claims).to_csv(table, index=False, encoding="utf-8-sig")
        print(f"Saved: {table}")
    if not all(claim.passed for claim in claims):
        raise typer.Exit(1)


@contextmanager
def _refusing_bad_input() -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        raise typer.Exit(2) from None


@contextmanager
def _progress(doing: str, total: int) -> Iterator[Callable[[int], None]]:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task(doing, total=total)
        yield lambda done: progress.advance(task, done)


def _setting(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name.strip(), float(value)
    except ValueError:
        raise ValueError(f"--set takes NAME=NUMBER, such as width=0.5, not {text!r}") from None


def _writable(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise ValueError(f"cannot write into the folder {folder}: {error.strerror}") from None
    return folder


def _unused(path: Path) -> Path:
    """`path`, or else it with the first number that replaces no file."""
    numbered = (path.with_stem(f"{path.stem}-{n}") for n in itertools.count(2))
    return next(one for one in itertools.chain([path], numbered) if not one.exists())


def _figure(plan: "Plan", out: Path) -> Path:
    return out / ("convergence.png" if plan.experiment == "teaching" else f"{plan.experiment}.png")


def _finished(plan: "Plan", out: Path) -> "xr.Dataset | None":
    """This sweep's results if `out` holds them, and None if nothing is in the way."""
    from .sweeps.results import load_finished

    if (out / RESULTS).exists():
        try:
            return load_finished(plan, out / RESULTS)
        except ValueError as error:
            raise ValueError(f"{error}; {_WAYS_OUT}") from None
    if (figure := _figure(plan, out)).exists():
        raise ValueError(f"{figure} already exists; {_WAYS_OUT}")
    return None


def _sweep(plan: "Plan", out: Path) -> "xr.Dataset":
    from .sweeps.results import save
    from .sweeps.run import run_plan

    _writable(out)
    with _progress("Running", len(plan.cells) * plan.runs) as advance:
        results = run_plan(plan, advance)
    save(results, out / RESULTS)
    _figure(plan, out).unlink(missing_ok=True)  # it shows the results that were just replaced
    return results


def _draw(results: "xr.Dataset", path: Path) -> None:
    from .reports.experiments import experiment_figure
    from .reports.figures import convergence_figure

    if not path.exists():
        draw = convergence_figure if "status" in results else experiment_figure
        draw(results).savefig(path, dpi=150)


def _print_table(table: "Table") -> None:
    from rich.console import Console

    # Wider than any table, so that no number is ever cut to fit a narrow window.
    Console(width=10_000).print(table)


def _print(results: "xr.Dataset", stored: Path, figure: Path) -> None:
    from .reports.experiments import experiment_notes, experiment_table
    from .reports.table import notes, summary_table

    is_teaching = "status" in results
    _print_table((summary_table if is_teaching else experiment_table)(results))
    for line in (notes if is_teaching else experiment_notes)(results):
        print(f"\n{line}")
    runs = results.sizes["run"]
    print(f"\n{runs:,} run{'s' * (runs > 1)} per cell. Saved: {stored} and {figure}")
