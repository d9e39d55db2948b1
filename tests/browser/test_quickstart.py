import shutil
from pathlib import Path

import numpy as np
from playwright.sync_api import expect

from tests.browser.driver import run_module

NOTEBOOK = Path(__file__).parents[2] / "example_notebooks/01_quickstart.ipynb"


def test_add_wire_tune_and_export_a_rotation(jupyter):
    shutil.copy(NOTEBOOK, jupyter.root)
    jupyter.visit().open(NOTEBOOK.name)
    jupyter.run_all()
    editor = jupyter.editor
    expect(jupyter.page.locator(".jp-OutputArea-output").last).to_contain_text("(3, 512, 512)")

    editor.add_loose("T.Rotate", across=0.25)
    expect(editor.node("rotate")).to_contain_text("nothing is wired")
    editor.drag(editor.output("read"), editor.input("rotate"))
    editor.drag(editor.output("rotate"), editor.input("random_resized_crop"))
    assert jupyter.python("repr(lab.graph)").startswith("<Graph: read, rotate, random_resized_crop")

    editor.select("rotate")
    before = editor.pixels(editor.cell(0))
    assert all(-15 <= float(angle) <= 15 for angle in editor.column("argument angle"))
    editor.type("angle high", 50)
    editor.type("angle low", 40)
    angles = np.array(editor.column("argument angle"), float)
    assert len(set(angles)) == 8
    assert ((angles >= 40) & (angles <= 50)).all()

    # The first image is 480x640. Turned, its canvas grows, and the corners are black.
    sin, cos = np.sin(np.radians(angles[0])), np.cos(np.radians(angles[0]))
    shape = [int(side) for side in editor.column("image shape")[0].split("x")]
    np.testing.assert_allclose(shape, [640 * sin + 480 * cos, 640 * cos + 480 * sin, 3], atol=2)
    editor.tab("Batch")
    after = editor.pixels(editor.cell(0))
    fill = 1 - 480 * 640 / (shape[0] * shape[1])
    assert abs((after.max(axis=2) < 12).mean() - fill) < 0.02
    assert (before.max(axis=2) < 12).mean() < fill - 0.1

    editor.export("turned.py")
    exported = run_module(jupyter.root / "turned.py")
    previewed = jupyter.python("[boxes.tolist() for boxes in lab.graph.run()['boxes']]")
    assert [boxes.tolist() for boxes in exported["boxes"]] == previewed
    assert "T.Rotate(angle=(40, 50))" in (jupyter.root / "turned.py").read_text()
