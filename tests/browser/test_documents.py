import json
import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.ui.canvas.templates import TEMPLATES
from tests.browser.driver import centre, eventually, run_module

DIRTY = re.compile("jp-mod-dirty")


def holds(path, graph):
    """Jupyter's server writes in place, so the file may be caught empty."""
    try:
        return dl.load(path) == graph
    except dl.GraphError:
        return False


def write_coco(folder):
    """Eight grey images, each with a red box on its left."""
    (folder / "images").mkdir(parents=True)
    pixels = np.full((60, 100, 3), 90, np.uint8)
    pixels[10:40, 5:25] = (255, 0, 0)
    for number in range(8):
        Image.fromarray(pixels).save(folder / f"images/<i>{number}.png")
    coco = {
        "images": [
            {"id": n, "file_name": f"<i>{n}.png", "width": 100, "height": 60} for n in range(8)
        ],
        "annotations": [
            {"id": n + 1, "image_id": n, "category_id": 3, "bbox": [5, 10, 20, 30]}
            for n in range(8)
        ],
        "categories": [{"id": 3, "name": "brick"}],
    }
    (folder / "annotations.json").write_text(json.dumps(coco))


def test_from_the_launcher_to_a_running_export(jupyter):
    write_coco(jupyter.root / "bricks")
    page, editor = jupyter.visit().page, jupyter.editor
    page.locator(".jp-LauncherCard", has_text="DALI Pipeline").click()
    page.evaluate("jupyterapp.shell.collapseLeft()")
    tiles = editor.find(".dl-templates strong")
    expect(tiles).to_have_text(list(TEMPLATES))
    tiles.last.click()

    editor.select("read")
    editor.click("Choose data")
    editor.type("Path", "nowhere")
    expect(editor.find(".dl-dialog .dl-error")).to_contain_text("does not exist")
    editor.click("bricks")
    editor.click("Open")
    expect(editor.cell(0)).to_contain_text("<i>0.png")

    editor.add_after("read", "T.When")
    editor.click("Add node")
    editor.drag(centre(editor.offered("T.Flip")), editor.on_wire("read", "when", "then"))
    editor.press("l")
    editor.select("when")
    taken = editor.column("argument branch")
    assert set(taken) == {"then", "otherwise"}

    tab = page.locator(".lm-DockPanel-tabBar .jp-mod-current")
    expect(tab).to_have_class(DIRTY)
    editor.press("Control+s")
    expect(tab).not_to_have_class(DIRTY)
    sample = dl.read(dl.open_dataset(jupyter.root / "bricks"))
    branching = T.When(dl.Bernoulli(0.5), T.Flip(horizontal=True))
    assert dl.load(jupyter.root / "untitled.dalilab") == dl.Graph(branching(sample))

    jupyter.reload("untitled.dalilab")
    editor.show()
    assert editor.names() == ["read", "flip", "when", "output"]
    expect(tab).not_to_have_class(DIRTY)
    jupyter.command("dali-lab:export")
    editor.type("File", "bricks_pipeline.py")
    batch = run_module(jupyter.root / "bricks_pipeline.py")
    for image, boxes, branch in zip(batch["image"], batch["boxes"], taken, strict=True):
        left = 75 if branch == "then" else 5
        np.testing.assert_allclose(boxes, [(left, 10, left + 20, 40)], atol=1e-3)
        assert (image[10:40, left : left + 20] == (255, 0, 0)).all()


@pytest.mark.slow
def test_a_document_autosaves_moves_reverts_and_becomes_a_notebook(jupyter):
    write_coco(jupyter.root / "tiles")
    sample = dl.read(dl.open_dataset(jupyter.root / "tiles"))
    dl.Graph(sample).save(jupyter.root / "a.dalilab")
    (jupyter.root / "inner").mkdir()
    settings = {"autosave": True, "autosaveInterval": 1}
    jupyter.server.configure("@jupyterlab/docmanager-extension:plugin", settings)
    jupyter.visit().open("a.dalilab")
    editor, page = jupyter.editor, jupyter.page
    gray = dl.Graph(T.Grayscale()(sample))

    editor.show()
    editor.add_after("read", "T.Grayscale")
    eventually(lambda: holds(jupyter.root / "a.dalilab", gray))
    tab = page.locator(".lm-DockPanel-tabBar .jp-mod-current")
    expect(tab).not_to_have_class(DIRTY)
    jupyter.await_js(
        "() => jupyterapp.serviceManager.contents.rename('a.dalilab', 'inner/b.dalilab')"
    )
    moved = jupyter.root / "inner/b.dalilab"
    eventually(lambda: holds(moved, gray))  # its data is named by another path now

    expect(tab).not_to_have_class(DIRTY)
    dl.Graph(T.Transpose()(sample)).save(moved)
    jupyter.await_js("() => jupyterapp.shell.currentWidget.context.revert()")
    expect(editor.node("transpose")).to_be_visible()

    old = editor.root.element_handle()
    jupyter.restart_kernel()
    eventually(lambda: not old.is_visible())
    editor.show()
    assert editor.pixels(editor.cell(0)).shape == (100, 60, 3)

    jupyter.command("dali-lab:as-notebook")
    expect(tab).to_have_text("Untitled.ipynb")
    jupyter.run_all()
    assert jupyter.python("lab.graph == dl.load('b.dalilab')")


@pytest.mark.slow
def test_a_broken_file_says_what_is_wrong_and_is_left_alone(jupyter):
    (jupyter.root / "broken.dalilab").write_text('{"format": "dali-lab",')
    jupyter.visit().open("broken.dalilab")
    expect(jupyter.page.locator(".dl-document")).to_contain_text("not valid JSON")
    assert (jupyter.root / "broken.dalilab").read_text() == '{"format": "dali-lab",'
