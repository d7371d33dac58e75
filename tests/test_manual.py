import doctest
import importlib
import inspect
import re
import runpy
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import public_names
import pytest

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.sweeps.plan import make_plan

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
WITH_EXAMPLES = [
    ".".join(file.relative_to(ROOT / "src").with_suffix("").parts)
    for file in sorted(ROOT.glob("src/**/*.py"))
    if b">>>" in file.read_bytes()
]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
@pytest.mark.slow("recipes", "mirror")
def test_the_manual_s_python_prints_what_it_says(page, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "\n".join(blocks(page, "python"))
    exec(code, {"__name__": __name__})
    assert capsys.readouterr().out.splitlines() == re.findall(r"# prints: (.*)", code)


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_the_docstrings_examples_print_what_they_say(module):
    failed, tried = doctest.testmod(importlib.import_module(module))
    assert failed == 0 < tried


def test_the_api_page_has_every_public_name_with_its_signature():
    text = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    sections = dict(re.findall(r"^## `([\w.]+)`\n(.*?)(?=^## |\Z)", text, re.DOTALL | re.MULTILINE))
    for path, value in public_names.objects():
        module, _, name = path.rpartition(".")
        arguments = "" if inspect.isabstract(value) else public_names.arguments(value)
        assert f"`{name}{arguments}`" in sections[module], path


def test_the_command_page_has_every_option():
    sections = (ROOT / "docs/command.md").read_text(encoding="utf-8").split("\n## ")
    for name, option in public_names.commands():
        (section,) = (one for one in sections if one.startswith(f"`{name}`"))
        assert f"`{option}" in section or not option.startswith("--"), (name, option)


def test_the_shipped_and_documented_configs_are_valid(tmp_path):
    for file in ROOT.glob("examples/my_*.py"):
        (tmp_path / file.name).write_bytes(file.read_bytes())
    for number, text in enumerate(text for page in PAGES for text in blocks(page, "toml")):
        (tmp_path / f"{number}.toml").write_text(text, encoding="utf-8")
    for path in [*ROOT.glob("examples/*.toml"), *tmp_path.glob("*.toml")]:
        assert make_plan(path).cells


def test_the_documented_config_with_own_parts_teaches(tmp_path):
    (text,) = blocks(ROOT / "docs/recipes.md", "toml")
    config = tmp_path / "own.toml"
    config.write_text(text.replace("my_parts", (ROOT / "examples/my_parts").as_posix()))
    assert (ft.sweep(config)["status"].sel(teacher_length=2) == ft.Status.CONVERGED).all()


@pytest.mark.slow
def test_tuning_a_loss_by_gradient_finds_the_best_width_of_a_grid():
    example = runpy.run_path(ROOT / "examples/tune_loss.py")

    def cost(width):
        return example["measure"](jnp.log(jnp.float32(width)), *example["students"]())[0]

    costs = [cost(width) for width in np.geomspace(0.1, 10, 41)]
    assert cost(example["tune"]()) < min(costs) + 0.01 < min(costs[0], costs[-1]) - 1


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [*PAGES, *sorted(ROOT.glob("notebooks/*.ipynb"))], ids=lambda page: page.name
)
def test_the_manual_s_links_and_figures_exist(page):
    for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), (file, anchor)
