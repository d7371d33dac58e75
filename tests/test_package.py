import re
import runpy
import subprocess
import sys
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

from fuzzy_teach_jax.sweeps.plan import make_plan

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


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


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_the_manual_s_python_prints_what_it_says(page, capsys):
    code = "\n".join(blocks(page, "python"))
    exec(code, {"__name__": __name__})
    assert capsys.readouterr().out.splitlines() == re.findall(r"# prints: (.*)", code)


def test_the_shipped_and_documented_configs_are_valid(tmp_path):
    (tmp_path / "my_losses.py").write_bytes((ROOT / "examples/my_losses.py").read_bytes())
    for number, text in enumerate(text for page in PAGES for text in blocks(page, "toml")):
        (tmp_path / f"{number}.toml").write_text(text, encoding="utf-8")
    for path in [*ROOT.glob("examples/*.toml"), *tmp_path.glob("*.toml")]:
        assert make_plan(path).cells


def test_tuning_a_loss_by_gradient_finds_the_best_width_of_a_grid():
    example = runpy.run_path(ROOT / "examples/tune_loss.py")

    def cost(width):
        return example["measure"](jnp.log(jnp.float32(width)), *example["students"]())[0]

    costs = [cost(width) for width in np.geomspace(0.1, 10, 41)]
    assert cost(example["tune"]()) < min(costs) + 0.01 < min(costs[0], costs[-1]) - 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manual_s_links_and_figures_exist(page):
    for link in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text(encoding="utf-8")):
        assert (page.parent / link).exists(), link
