import ast
import re
import runpy
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import public_names
import pytest

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.sweeps.catalogue import ROLES
from fuzzy_teach_jax.sweeps.config import KEYS, top_keys
from fuzzy_teach_jax.sweeps.plan import make_plan

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "src/fuzzy_teach_jax"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
@pytest.mark.slow(but=["README", "tutorial"])
def test_the_manual_s_python_prints_what_it_says(page, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "\n".join(blocks(page, "python"))
    exec(code, {"__name__": __name__})
    assert capsys.readouterr().out.splitlines() == re.findall(r"# prints: (.*)", code)


def test_the_api_page_has_every_public_module():
    """`make docs` checks that the reference describes each name in these modules."""
    text = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    modules = {path.rpartition(".")[0] for path, _ in public_names.objects()}
    assert set(re.findall(r"`(ft(?:\.\w+)?)`", text)) == modules


def test_the_config_page_has_every_key_and_kind():
    text = (ROOT / "docs/configs.md").read_text(encoding="utf-8")
    named = set(re.findall(r"\w+", " ".join(re.findall(r"`[^`\n]+`", text))))
    keys = {key for experiment in KEYS for key in (experiment, *top_keys(experiment))}
    described_elsewhere = ("sequence", "problem")
    kinds = {
        kind for role in ROLES if role not in described_elsewhere for kind in ROLES[role].kinds
    }
    assert (keys | kinds) - named == set()


def test_the_command_page_has_every_option():
    sections = (ROOT / "docs/command.md").read_text(encoding="utf-8").split("\n## ")
    for name, option in public_names.commands():
        (section,) = (one for one in sections if one.startswith(f"`{name}`"))
        assert f"`{option}" in section or not option.startswith("--"), (name, option)


@pytest.fixture
def own_files(tmp_path):
    """A folder with the two files that the guide to one's own parts tells its reader to save."""
    code = ast.parse("\n".join(blocks(ROOT / "docs/own-parts.md", "python")))
    code.body = [one for one in code.body if not isinstance(one, ast.Assign | ast.Expr)]
    for name in ("my_losses.py", "my_parts.py"):
        (tmp_path / name).write_text(ast.unparse(code), encoding="utf-8")
    return tmp_path


def test_the_shipped_and_documented_configs_are_valid(own_files):
    for number, text in enumerate(text for page in PAGES for text in blocks(page, "toml")):
        (own_files / f"{number}.toml").write_text(text, encoding="utf-8")
    for path in [*ROOT.glob("examples/*.toml"), *own_files.glob("*.toml")]:
        assert make_plan(path).cells


def test_the_documented_config_with_own_parts_teaches(own_files):
    (text,) = blocks(ROOT / "docs/own-parts.md", "toml")
    (config := own_files / "own.toml").write_text(text, encoding="utf-8")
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


def test_the_files_that_the_manual_names_exist():
    text = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
    files = set(re.findall(r"`(\w[\w/-]*/[\w-]+\.(?:py|toml|ipynb))`", text))
    assert files
    assert [one for one in files if not ((ROOT / one).exists() or (SOURCE / one).exists())] == []


def test_the_walk_from_simulate_to_the_example_names_real_functions():
    text = (ROOT / "docs/method.md").read_text(encoding="utf-8")
    walk = re.findall(r"^\| `([\w/]+\.py)` \| (`.*?`) \|", text, re.MULTILINE)
    assert walk
    for file, functions in walk:
        for name in re.findall(r"\w+", functions):
            assert f"def {name}(" in (SOURCE / file).read_text(encoding="utf-8"), (file, name)
