import hashlib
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
from dali_lab.runtime.graph.data_ref import DataRef
from dali_lab.runtime.graph.model import Model, Node
from dali_lab.ui.canvas.detaching import reattached
from dali_lab.ui.canvas.graph_view import graph_view
from dali_lab.ui.inspector.sampling import Sampling
from dali_lab.ui.readiness import check_ready
from dali_lab.ui.storage.cells import Cell
from dali_lab.ui.storage.drafts import Drafts
from dali_lab.ui.storage.locations import CellLocation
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
    assert [dl.load(draft) for draft in drafts.glob("*.dalilab")] == [GRAY]
    lab.close()


def in_cell(notebook, cell="one"):
    location = CellLocation(PLAIN._model)
    location.cell = Cell(notebook, cell, "")
    return Drafts(location)


def test_a_draft_leaves_the_records_out_and_newer_edits_leave_it_alone(tmp_path):
    notebook = tmp_path / "a.ipynb"
    in_cell(notebook).write(GRAY._model)
    in_cell(notebook).write(PLAIN._model)
    (draft,) = in_cell(notebook).earlier(PLAIN._model)
    assert not file.load(draft).nodes["read"].args["data"].records
    assert reattached(file.load(draft), PLAIN._model).nodes["read"].args["data"].records
    assert not in_cell(notebook, "another").earlier(PLAIN._model)


def test_a_draft_moves_with_its_notebook_and_is_not_a_copys(tmp_path):
    first, copy = tmp_path / "a.ipynb", tmp_path / "copy.ipynb"
    for notebook in (first, copy):
        notebook.write_text('{"cells": [{"id": "one"}]}')
    in_cell(first).write(GRAY._model)
    assert not in_cell(copy).earlier(PLAIN._model)
    moved = first.rename(tmp_path / "b.ipynb")
    first.write_text('{"cells": [{"id": "of a new notebook"}]}')
    assert in_cell(moved).earlier(PLAIN._model)


def test_a_draft_of_the_last_release_is_offered(tmp_path, drafts):
    key = hashlib.sha256(f"{Path.cwd()} one".encode()).hexdigest()[:16]
    GRAY.save(drafts / f"0123456789abcdef-{key}-00ff00ff.dalilab")
    (draft,) = in_cell(tmp_path / "a.ipynb").earlier(PLAIN._model)
    assert dl.load(draft) == GRAY


def test_a_renamed_file_takes_the_edits_and_a_deleted_one_stays_away(tmp_path):
    old, new = tmp_path / "flow.dalilab", tmp_path / "final.dalilab"
    PLAIN.save(old)
    lab = dl.Lab(old)
    old.rename(new)
    lab.graph = GRAY
    assert (old.exists(), dl.load(new)) == (False, GRAY)
    (tmp_path / ".Trash-0").mkdir()
    trashed = new.rename(tmp_path / ".Trash-0" / new.name)
    lab.graph = PLAIN
    assert (new.exists(), dl.load(trashed)) == (False, GRAY)
    lab._commands["resolve_conflict"](load=False)
    assert dl.load(new) == PLAIN
    lab.close()


def test_an_export_opens_and_is_left_as_it_is(tmp_path):
    graph = dl.Graph(T.Grayscale()(dl.read(dl.demo_dataset())))
    graph.export(path := tmp_path / "export.py", runtime="installed")
    text, lab = path.read_text(), dl.Lab(path)
    assert lab.graph == graph
    lab.graph = PLAIN
    assert path.read_text() == text


@pytest.mark.parametrize(
    ("name", "advice"),
    [("my-pipe.py", "my_pipe.py"), ("numpy.py", "numpy_pipeline.py"), ("class.py", "class_pip")],
)
def test_an_export_needs_a_name_that_imports(tmp_path, name, advice):
    with pytest.raises(dl.LabError, match=f"Call it {advice}"):
        dl.Lab(PLAIN)._commands["write"]("module", str(tmp_path / name), False, [])
    assert not (tmp_path / name).exists()


def test_an_edited_runtime_is_named_before_it_is_replaced(tmp_path):
    GRAY.export(path := tmp_path / "gray.py")
    (edited,) = tmp_path.glob("dali_lab_runtime_*/errors.py")
    edited.write_text("MINE = 1\n")
    write = dl.Lab(PLAIN)._commands["write"]
    losses = write("module", str(path), False, ["gray.py exists already."])["losses"]
    assert "errors.py was written or edited by hand" in losses[0]
    assert edited.read_text() == "MINE = 1\n"


def test_a_crop_that_only_a_late_branch_fails_is_found():
    sides = [8] * 40 + [3] + [8] * 9
    data = dl.from_records([{"image": noise(side, side)} for side in sides])
    late = T.When(dl.epoch > 90, T.Compose([T.Flip(horizontal=True), T.Crop(crop=(4, 4))]))
    graph = dl.Graph(T.Resize(2)(late(dl.read(data))))
    with pytest.raises(dl.GraphError, match=r"^crop: .* 1 of 50 records, such as sample 40"):
        check_ready(graph._analyse(), Sampling())


def test_a_url_is_saved_as_it_is_and_waits_for_trust(tmp_path):
    path, url = tmp_path / "remote.dalilab", f"memory://{tmp_path.name}/pets"
    file.save(Model([Node("read", "read", {"data": DataRef("folder", url)})]), path)
    assert f'"{url}"' in path.read_text()
    lab = dl.Lab(path)
    view = graph_view(lab._editing.history.now)
    assert view["untrustedData"] == [url]
    assert any("only if you trust" in (node["problem"] or "") for node in view["nodes"])
    lab._commands["trust"]([url])
    view = graph_view(lab._editing.history.now)
    assert not any("if you trust" in (node["problem"] or "") for node in view["nodes"])
    lab.close()


def test_the_url_of_one_of_dalis_readers_waits_for_trust_too(tmp_path):
    """The graph is only analysed, which contacts nothing."""
    files, _ = dl.fn.readers.file(file_root=f"memory://{tmp_path.name}/pets")
    graph = dl.Graph(files=files)
    assert not graph._analyse().problems
    graph.save(path := tmp_path / "reader.dalilab")
    with pytest.raises(dl.GraphError, match=r"readers_file: .*trust=True"):
        dl.load(path).to_code()
    assert "memory://" in dl.load(path, trust=True).to_code()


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
