import os
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.documents import file
from dali_lab.ui.canvas.detaching import reattached
from dali_lab.ui.storage.drafts import Drafts
from tests.helpers import noise

DATA = dl.from_records([{"image": noise(8, 8)}])
PLAIN, GRAY = dl.Graph(dl.read(DATA)), dl.Graph(T.Grayscale()(dl.read(DATA)))


def test_a_file_is_created_and_follows_assignments(tmp_path):
    lab = dl.Lab(tmp_path / "new.dalilab")
    seen = []
    lab.observe(lambda change: seen.append(change["new"]), "graph")
    lab.graph = GRAY
    assert dl.load(tmp_path / "new.dalilab") == lab.graph == seen[-1] == GRAY
    lab.close()


def test_edits_that_the_file_cannot_take_go_to_a_draft(tmp_path, drafts):
    path = tmp_path / "flow.dalilab"
    lab = dl.Lab(path)
    PLAIN.save(path)
    lab.graph = GRAY
    assert dl.load(path) == PLAIN
    assert [dl.load(draft) for draft in drafts.iterdir()] == [GRAY]
    lab.close()


def test_a_draft_leaves_the_records_out_and_newer_edits_leave_it_alone():
    Drafts(["cell"]).write(GRAY._model)
    second = Drafts(["cell", "other code"])
    second.write(PLAIN._model)
    (draft,) = Drafts(["cell"]).earlier(PLAIN._model)
    assert not file.load(draft).nodes["read"].args["data"].records
    assert reattached(file.load(draft), PLAIN._model).nodes["read"].args["data"].records
    assert not Drafts(["another cell"]).earlier(PLAIN._model)


def test_what_is_no_graph_is_refused():
    with pytest.raises(dl.GraphError, match=r"dl\.Lab\(dl\.Graph\(sample\)\)"):
        dl.Lab(dl.read(DATA))
    lab = dl.Lab(PLAIN)
    with pytest.raises(dl.GraphError, match=r"needs a dl\.Graph"):
        lab.graph = "flow.dalilab"
    assert lab.graph == PLAIN


def test_importing_the_package_leaves_the_editor_out():
    check = "import sys, dali_lab; sys.exit(bool({'anywidget', 'bokeh'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_the_quick_start_run_without_a_browser_has_a_picture_and_is_small(tmp_path):
    notebook = nbformat.read(Path(__file__).parents[2] / "example_notebooks/01_quickstart.ipynb", 4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    NotebookClient(notebook, timeout=600).execute(cwd=os.fspath(tmp_path))
    editor = next(cell for cell in notebook.cells if "dl.Lab" in cell.source)
    assert "image/jpeg" in editor.outputs[-1].data
    assert "widgets" in notebook.metadata
    assert len(nbformat.writes(notebook)) < 1_000_000
