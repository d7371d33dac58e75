import re
from pathlib import Path

import nbformat
import public_names
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted(Path(__file__).parents[1].glob("notebooks/*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def figures(notebook):
    """How many each cell shows."""
    return [
        sum("image/png" in output.get("data", ()) for output in cell.get("outputs", ()))
        for cell in notebook.cells
    ]


@each_notebook
def test_a_notebook_is_small_has_figures_and_keeps_to_the_public_names(path):
    notebook = nbformat.read(path, as_version=4)
    code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    assert path.stat().st_size < 250_000
    assert any(figures(notebook))
    assert "from fuzzy_teach_jax" not in code
    assert set(re.findall(r"\bft(?:\.\w+)+", code)) <= dict(public_names.objects()).keys()


@pytest.mark.slow
@each_notebook
def test_a_notebook_runs_from_any_folder_and_leaves_nothing_there(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    stored = figures(notebook)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    assert figures(notebook) == stored
    assert list(tmp_path.iterdir()) == []
