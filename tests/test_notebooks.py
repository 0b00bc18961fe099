"""The notebooks run, and are committed with clean outputs."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


@each_notebook
def test_a_notebook_is_small_and_has_its_outputs_and_no_paths(path):
    notebook = nbformat.read(path, as_version=4)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert path.stat().st_size < 600_000
    text = str(
        [(each.get("text"), each.get("data", {}).get("text/plain")) for each in outputs(notebook)]
    )
    assert not re.search(r"site-packages|ipykernel|\.py:\d", text)


@pytest.mark.notebooks
@each_notebook
def test_a_notebook_runs_and_gives_outputs_of_the_same_kinds(path, tmp_path):
    committed, fresh = (nbformat.read(path, as_version=4) for _ in range(2))
    NotebookClient(fresh, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    shown = (
        [sorted(x["data"]) for x in outputs(each) if "data" in x] for each in (fresh, committed)
    )
    assert next(shown) == next(shown)
