"""Small sweeps and their reports, for `make test-lowest` to run on the lowest declared versions."""

import contextlib
import os
import sys
import tempfile
import tomllib
from importlib.metadata import version
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose
from packaging.requirements import Requirement
from packaging.version import Version

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.cli import app
from fuzzy_teach_jax.sweeps.folder import report_files

FILES = {
    "mine.py": "import jax.numpy as jnp\ndef loss(p, y): return jnp.sqrt(1 + (p - y) ** 2)",
    "grid.toml": """
        runs = 50
        steps = 8
        teacher = { low = [0.1, 0.2], high = [0.6, 0.9] }
        student = { loss = "mine.py:loss" }
        rates = "worst"
        start = { values = [1.01, 0.0] }
        target = { values = [1.0, 0.0] }
        tol = 0
        precision = "float64"
    """,
    "rows.csv": "a,b,label\n1,0,2\n0,1,-1\n1,1,1\n",
    "rows.svm": "2 1:1\n-1 2:1\n1 1:1 2:1\n",
    "pool.toml": """
        runs = 4
        steps = 200
        teacher = { low = 0.1, high = 0.5 }
        data = { file = ["rows.csv", "rows.svm"], test = 0, standardise = false }
    """,
}


def require_the_declared_floors():
    """The installer takes a later version if the lowest is missing or conflicts with another."""
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
    extras = project["project"]["optional-dependencies"]
    declared = [*project["project"]["dependencies"], *extras["cluster"], *extras["data"]]
    for requirement in map(Requirement, declared):
        (floor,), found = requirement.specifier, version(requirement.name)
        assert Version(found) == Version(floor.version), f"{requirement} gave {found}"


def swept(name, *options):
    assert not app(["run", f"{name}.toml", "--out", name, *options], standalone_mode=False)
    return ft.sweeps.load(name)


def main():
    if sys.version_info[:2] == (3, 11):  # some floors have no wheel for a later Python
        require_the_declared_floors()
    for name, text in FILES.items():
        Path(name).write_text(text, encoding="utf-8")

    grid = swept("grid", "--workers", "1")
    low, high = np.array([[0.1], [0.2]]), np.array([[0.6, 0.9]])
    assert_allclose(grid["measured_rate"], (high - low) / (high + low), rtol=1e-6)
    assert all(Path("grid", name).stat().st_size for name in report_files("teaching"))
    assert (swept("pool")["status"] == ft.Status.CONVERGED).all()
    print("\nThe lowest versions work.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ.update(HOME=folder, XDG_CACHE_HOME=folder)  # for the command's compiled code
        main()
