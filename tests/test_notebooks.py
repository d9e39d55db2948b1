"""Each example notebook runs from top to bottom in a real kernel."""

import os
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

EXAMPLES = sorted((Path(__file__).parents[1] / "example_notebooks").glob("*.ipynb"))

# Run after a notebook's own cells, to hold it to what it says.
CHECKS = {
    "02_licence_plates": """
batch = graph.run(range(len(data)))
source = dl.Graph(dl.read(data)).run(range(len(data)))
for place, (image, quads) in enumerate(zip(batch["image"], batch["quads"])):
    assert len(quads) == (source["labels"][place] == plate).sum()
    assert ((quads > -0.01) & (quads < [image.shape[1] + 0.01, image.shape[0] + 0.01])).all()
gains = graph.inspect("darken", range(16)).args["brightness"]
assert {gain is None for gain in gains} == {True, False}
""",
    "08_train_yolo": "assert losses[-1] < losses[0], losses",
    "09_from_albumentations": "assert batch['image'].shape == (16, 320, 320, 3)",
    "10_from_torchvision": "assert batch['image'].shape == (16, 3, 224, 224)",
    "11_reading_plates": "assert strings == [train[n]['object_text'][0] for n in batch['index']]",
    "07_export_and_train": "assert errors['with'] < 0.6 * errors['without'], errors",
}


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
@pytest.mark.slow
def test_notebook(path, tmp_path, monkeypatch):
    if "yolo" in path.stem:
        pytest.importorskip("ultralytics")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    notebook.cells.append(nbformat.v4.new_code_cell(CHECKS.get(path.stem, "")))
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    assert all(cell.execution_count for cell in notebook.cells[:-1] if cell.cell_type == "code")
    nbformat.write(notebook, tmp_path / path.name)
