"""Redraw the manual's figures: python docs/figures.py [FOLDER]

The sweeps are kept in FOLDER, by default results/, so that a second call only draws.
"""

import contextlib
import re
import runpy
import sys
import tempfile
from pathlib import Path

import xarray as xr
from matplotlib.figure import Figure

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.sweeps.config import EXAMPLE

DOCS = Path(__file__).parent
EXAMPLES = DOCS.parent / "examples"
KEPT = Path(sys.argv[1] if len(sys.argv) > 1 else "results")


def swept(config: Path) -> xr.Dataset:
    return ft.sweep(config, KEPT / config.stem)


def save(name: str, figure: Figure) -> None:
    figure.savefig(DOCS / f"{name}.png", dpi=200)


def drawn_in(page: str, blocks: int) -> Figure:
    """Return the `figure` that the first Python blocks of a page make."""
    code = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        exec("\n".join(code[:blocks]), made := {"__name__": __name__})
    return made["figure"]


save("first_lesson", drawn_in("tutorial.md", 2))
save("examples_needed", drawn_in("sweeps.md", 1))

names = {
    "minimax": r"minimax: knows only that $0.1 \leq η \leq 0.5$",
    "guesses 0.5": "guesses $η = 0.5$",
    "guesses 0.1": "guesses $η = 0.1$",
}
save("convergence", ft.reports.convergence_figure(swept(EXAMPLE), width=5.8, names=names))
for name in ("classroom", "digits"):
    save(name, ft.reports.convergence_figure(swept(EXAMPLES / f"{name}.toml")))
for name in ("mistakes", "worst_erm"):
    save(name, ft.reports.experiment_figure(swept(EXAMPLES / f"{name}.toml"), width=4.4))

teacher, student = ft.teachers.Minimax(0.1, 0.5), ft.students.SGD(ft.losses.squared)
rest = ft.rates.Uniform(0.1, 0.5), [-1.0, 2.0, 1.0], [2.0, 0.0, 0.5]
runs = ft.simulate(teacher, student, *rest, runs=200, steps=30, tol=1e-3, record="full")
save("lesson", ft.reports.lesson_figure(runs[1]))

grid = {"centre": 0.5, "ratio": [2, 4, 8, 16, 32], "examples": {"radius": [0.5, 1, 2, 4]}}
results = ft.sweep({"runs": 100, "steps": 200, "teacher": grid, "rates": "worst"})
names = {"teacher_ratio": "spread $U/L$"}
save("heat_map", ft.reports.heat_map_figure(results, width="one-column", names=names))

cauchy = ft.students.SGD(runpy.run_path(str(EXAMPLES / "my_losses.py"))["cauchy"])
found = ft.teachability(cauchy, 0.1, 0.5, max_distance=10)
save("teachability", ft.reports.teachability_figure(found, "cauchy"))

worst = swept(EXAMPLES / "worst_rates.toml").sel(teacher_high=[0.08])
save("worst_rates", ft.reports.worst_rates_figure(worst))
save("tail_probability", ft.reports.tail_figure(swept(EXAMPLES / "tail_probability.toml")))
