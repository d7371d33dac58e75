"""The promises of the package as a whole: its names, its layers and its imports."""

import ast
import importlib.util
import subprocess
import sys
from pathlib import Path

import public_names
import pytest

import fuzzy_teach_jax as ft

SOURCE = Path(ft.__file__).parent
LAYERS = [
    "cli __main__",
    "reports claims bench",
    "sweeps data",
    "theory planning",
    "online",
    "runtime",
    "engine",
    "teachers",
    "examples observations",
    "solvers",
    "students measures rates",
    "geometry models",
    "losses",
    "core",
]
DEPTHS = {name: depth for depth, layer in enumerate(LAYERS) for name in layer.split()}


def test_the_public_names_and_signatures_are_those_pinned():
    pinned = Path(__file__).with_name("public_names.txt").read_text(encoding="utf-8").splitlines()
    present = list(public_names.lines())
    assert [line for line in pinned if line not in present] == [], "users' programs rely on these"
    assert [line for line in present if line not in pinned] == [], "pin these new names"


def imported(file):
    """The package's top-level modules that a file imports, at any place in it."""
    package = ".".join(file.parent.relative_to(SOURCE.parent).parts)
    for node in ast.walk(ast.parse(file.read_bytes())):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        if isinstance(node, ast.ImportFrom):
            home = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{home}.{alias.name}" for alias in node.names]
        yield from (name.split(".")[1] for name in names if name.startswith(f"{ft.__name__}."))


@pytest.mark.parametrize("name", DEPTHS)
def test_imports_run_downward(name):
    files = [*SOURCE.glob(f"{name}.py"), *SOURCE.glob(f"{name}/**/*.py")]
    used = {one for file in files for one in imported(file)} - {"__version__"}
    assert files
    # A function that is imported from the package itself counts as the top layer's.
    assert [one for one in used if DEPTHS.get(one, 0) < DEPTHS[name]] == []


def test_every_module_has_its_layer():
    found = {file.relative_to(SOURCE).with_suffix("").parts[0] for file in SOURCE.rglob("*.py")}
    assert found == {*DEPTHS, "__init__"}


def test_importing_changes_no_setting_and_starts_no_backend():
    script = """
import jax
before = dict(jax.config.values)
from fuzzy_teach_jax import *
import fuzzy_teach_jax.cli, fuzzy_teach_jax.sweeps.run
assert before.items() <= jax.config.values.items()
jax.config.update("jax_num_cpu_devices", 3)  # refused once a backend has started
assert len(jax.devices("cpu")) == 3
"""
    subprocess.run([sys.executable, "-c", script], check=True)
